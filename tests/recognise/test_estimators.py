import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from stillroom.errors import SettingError
from stillroom.recognise.estimators import (
    CsiClassifier,
    KalmanFilter,
    MotionFeatures,
    ToneStatistics,
)
from tests.recognise.scenes import examples_of, record


@pytest.fixture(scope="module")
def data():
    examples = examples_of(record(1, trials=8))
    return [one.pairs[0] for one in examples], [one.label for one in examples]


@pytest.mark.parametrize(
    "steps",
    [
        (KalmanFilter(), ToneStatistics(), StandardScaler(), PCA(10), SVC(C=10)),
        (MotionFeatures(groups=("motion", "path")), RidgeClassifier(alpha=0.1)),
        (CsiClassifier(),),
    ],
)
def test_stages_work_in_pipelines(data, steps):
    assert (
        cross_val_score(make_pipeline(*steps), *data, cv=2, error_score="raise").mean() > 0.45
    )  # by chance, 0.25


def test_arrays_numeric_labels_and_a_grid_search(data):
    clips = np.stack([capture.amplitude[:70] for capture in data[0]])
    numbers = np.unique(data[1], return_inverse=True)[1] * 5  # 10 sorts before 5 as text
    grid = {"settings": [{"components": 1}, {"components": 10}]}
    search = GridSearchCV(CsiClassifier(method="pca-kalman", rate_hz=25), grid, cv=2)
    assert search.fit(clips, numbers).best_params_ == {"settings": {"components": 10}}
    assert search.score(clips, numbers) > 0.9
    with pytest.raises(SettingError, match="rate_hz"):
        CsiClassifier().fit(clips, numbers)


@pytest.mark.parametrize("stage", [KalmanFilter(), ToneStatistics(), MotionFeatures()])
def test_a_clone_is_unfitted(data, stage):
    with pytest.raises(NotFittedError):
        clone(stage.fit(data[0][:4])).transform(data[0])
