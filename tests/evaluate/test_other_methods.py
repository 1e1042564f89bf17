"""Methods from outside the package: by entry point, and as scikit-learn estimators."""

import json
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import stillroom
from stillroom.detect.windowed import WindowMethod
from stillroom.errors import SettingError
from stillroom.labels import write_labels
from stillroom.recognise.estimators import MotionFeatures
from stillroom.signal.windows import normalise_gain
from tests.detect.rooms import examples
from tests.recognise.scenes import examples_of, record

SPREAD = """
import numpy as np
from stillroom.detect.windowed import WindowMethod
from stillroom.methods.contract import Answer, Method
from stillroom.methods.model import Model

class Spread(WindowMethod):
    def features(self, window, settings):
        return np.log(window.std(axis=0).mean())

class First(Method):
    tasks = ("activity",)

    def fit(self, task, examples, settings):
        return Model(task=task, method=self.name, settings={"label": examples[0].label})

    def classify(self, model, clips):
        return (Answer(**model.settings, confidence=1, probabilities={}) for _ in clips)

    def start(self, model, tuning):
        raise NotImplementedError
"""


@pytest.fixture
def installed(tmp_path):
    """The environment of a Python in which another package has been installed."""
    (tmp_path / "spread.py").write_text(SPREAD)
    (about := tmp_path / "spread-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: spread\nVersion: 1.0\n")
    points = ["spread = spread:Spread", "first = spread:First", "broken = spread:Missing"]
    (about / "entry_points.txt").write_text("\n".join(["[stillroom.methods]", *points]))
    return {**os.environ, "PYTHONPATH": str(tmp_path)}


def test_an_installed_method_is_evaluated_trained_and_run(run_cli, installed, tmp_path):
    def run(*words, env=installed):
        return run_cli(*words, cwd=tmp_path, env=env)

    labels = []
    for number, example in enumerate(examples()):
        stillroom.write(example.pairs[0], path := tmp_path / f"{number}.npz")
        labels.append(stillroom.Label(path=path, label=example.label))
    write_labels(labels, tmp_path / "labels.csv")

    done = run("evaluate", "labels.csv", "--method", "spread", "--output", "report.html", "--json")
    result = json.loads(done.stdout)
    assert (result["precision"]["value"], result["events_caught"]["value"]) == (1, 1)
    assert ">spread</th>" in (tmp_path / "report.html").read_text()

    run("train", "intrusion", "labels.csv", "--method", "spread", "--output", "model")
    lines = run("detect", "0.npz", "3.npz", "--model", "model", "--json").stdout.splitlines()
    assert [bool(json.loads(line)["events"]) for line in lines] == [False, True]
    assert "another package" in run("detect", "0.npz", "--model", "model", env=None).stderr


def test_an_installed_method_classifies_in_its_own_way(run_cli, installed, tmp_path):
    stillroom.write(examples()[0].pairs[0], tmp_path / "clip.npz")
    (tmp_path / "labels.csv").write_text("path,label\nclip.npz,wave\n")
    run = partial(run_cli, cwd=tmp_path, env=installed)
    run("train", "activity", "labels.csv", "--method", "first", "--output", "model")
    assert json.loads(run("classify", "model", "clip.npz", "--json").stdout)["label"] == "wave"

    # Another package's broken method is named, and hides neither the others nor a typing slip.
    told = run("train", "activity", "labels.csv", "--method", "frist", "--output", "model").stderr
    assert "broken (spread:Missing) cannot be loaded" in told
    assert "choose from ensemble, pca-kalman, first" in told


def test_methods_passed_as_objects_need_no_name_but_cannot_share_one():
    class Deviation(WindowMethod):
        def features(self, window, settings):
            return np.log(window.std(axis=0).mean())

    assert stillroom.compare(examples(), Deviation()).results[0].candidate.name == "Deviation"
    with pytest.raises(SettingError, match="same name"):
        stillroom.compare(examples(), [Deviation(), Deviation()])


def test_features_that_an_svm_cannot_take_are_refused():
    class PerLink(WindowMethod):
        def features(self, window, settings):
            return window.std(axis=0).mean(axis=1)

    class NotANumber(WindowMethod):
        def features(self, window, settings):
            return np.nan

    with pytest.raises(stillroom.StillroomError, match="not finite"):
        stillroom.train("intrusion", examples(), NotANumber())
    (capture,) = examples()[0].pairs
    wider = replace(capture, csi=np.tile(capture.csi, (1, 2, 1)))
    model = stillroom.train("intrusion", examples(), PerLink())
    with pytest.raises(stillroom.StillroomError, match="this kind of radio"):
        stillroom.watch(wider, method=PerLink(), model=model)
    with pytest.raises(stillroom.StillroomError, match="number of features"):
        stillroom.train(
            "intrusion", [*examples(), replace(examples()[0], pairs=[wider])], PerLink()
        )


def test_a_grid_search_gets_what_its_pipeline_takes():
    search = GridSearchCV(pipelines()["windows"], {"logisticregression__C": [1]}, cv=2)
    assert stillroom.compare(examples(), search).results[0].metrics.events_caught.value == 1


def spreads(windows):
    return [np.log(normalise_gain(window).std(axis=0).mean(axis=1)) for window in windows]


def pipelines():
    return {
        "table": make_pipeline(StandardScaler(), SVC()),
        "forest": RandomForestClassifier(20, random_state=0),
        "windows": make_pipeline(
            FunctionTransformer(spreads), StandardScaler(), LogisticRegression()
        ),
        "clips": make_pipeline(MotionFeatures(groups=("motion",)), RidgeClassifier(alpha=0.1)),
    }


def test_estimators_are_compared_on_actions(tmp_path):
    clips = examples_of(record(1, actions=("empty", "jump"), trials=8))
    report = tmp_path / "report.html"
    found = stillroom.compare(clips, pipelines(), task="activity", output=report)
    assert [result.candidate.name for result in found.results] == list(pipelines())
    for result in found.results:
        accuracy = result.metrics.accuracy
        assert accuracy.low < accuracy.value >= 0.75, result
        assert f">{result.candidate.name}</th>" in report.read_text()


def test_estimators_are_compared_with_our_detectors(tmp_path):
    report = tmp_path / "report.html"
    found = stillroom.compare(examples(), ["coherent", *pipelines().values()], output=report)
    for result in found.results:
        assert result.metrics.events_caught.value == 1, result
        assert result.metrics.fp_rate.value < 0.2, result
    assert ">RandomForestClassifier</th>" in report.read_text()


def test_an_estimator_never_sees_the_clips_it_is_tested_on():
    clips = examples_of(record(1, actions=("empty",), trials=30))
    # In turn, since the room drifts: a run of one label could be learnt from its neighbours.
    shuffled = [replace(clip, label="ab"[number % 2]) for number, clip in enumerate(clips)]
    (result,) = stillroom.compare(
        shuffled, RandomForestClassifier(20, random_state=0), task="activity"
    ).results
    assert result.metrics.accuracy.value < 0.8


@pytest.mark.parametrize(
    "wrong",
    [StandardScaler(), SVC, 3, "ensemble", SVC(C=-1), KMeans(2), KNeighborsClassifier(10**6)],
)
def test_what_is_no_method_for_the_task_is_refused(wrong):
    with pytest.raises(SettingError):
        stillroom.compare(examples(), [wrong])
