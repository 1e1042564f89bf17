import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from stillroom.errors import ModelError
from stillroom.signal.svm import SvmClassifier, SvmRegressor


def clusters(class_count, seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(class_count, size=200)
    return (rng.normal(size=(200, 3)) + classes[:, None]) * [1, 10, 100], classes


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_classifier_matches_scikit_learn(class_count, balanced):
    features, classes = clusters(class_count, seed=0)
    unseen, _ = clusters(class_count, seed=1)
    svc = SVC(C=8, gamma=0.5, break_ties=True, class_weight="balanced" if balanced else None)
    plain = make_pipeline(StandardScaler(), svc).fit(features, classes)
    fitted = SvmClassifier.fit(features, classes, c=8, gamma=0.5, balanced=balanced)
    svm = SvmClassifier.from_arrays(fitted.to_arrays("svm"), "svm")

    scores = svm.margin(unseen) if class_count == 2 else svm.scores(unseen)
    assert_allclose(scores, plain.decision_function(unseen), atol=1e-8)
    assert_array_equal(svm.predict(unseen), plain.predict(unseen))
    assert svm.predict(unseen[:0]).shape == (0,)


def test_regressor_matches_scikit_learn():
    features, classes = clusters(4, seed=0)
    targets = np.column_stack([classes, classes % 2])
    fitted = SvmRegressor.fit(features, targets, c=2, gamma=1e-3, standardise=False)
    predicted = SvmRegressor.from_arrays(fitted.to_arrays("x"), "x").predict(features + 1)
    for column, target in enumerate(targets.T):
        plain = SVR(C=2, gamma=1e-3).fit(features, target)
        assert_allclose(predicted[:, column], plain.predict(features + 1), atol=1e-8)


def test_any_missing_or_misshapen_array_is_refused():
    arrays = SvmClassifier.fit(*clusters(3, seed=0), c=1, gamma=1).to_arrays("svm")
    for name, array in arrays.items():
        without = {key: value for key, value in arrays.items() if key != name}
        for damaged in (without, {**without, name: array[None]}, {**without, name: array * np.nan}):
            with pytest.raises(ModelError, match="damaged"):
                SvmClassifier.from_arrays(damaged, "svm")
