"""Methods from outside the package: by entry point, and as scikit-learn estimators."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import stillroom
from stillroom.errors import SettingError
from stillroom.labels import write_labels
from stillroom.recognise.estimators import MotionFeatures
from stillroom.signal.windows import normalise_gain
from tests.detect.rooms import examples
from tests.recognise.scenes import examples_of, record

SPREAD = """
import numpy as np
from stillroom.detect.windowed import WindowMethod

class Spread(WindowMethod):
    def features(self, window, settings):
        return np.log(window.std(axis=0).mean())
"""


@pytest.fixture
def installed(tmp_path):
    """The environment of a Python in which another package has been installed."""
    (tmp_path / "spread.py").write_text(SPREAD)
    (about := tmp_path / "spread-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: spread\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[stillroom.methods]\nspread = spread:Spread\n")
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
    shuffled = [
        replace(c, label=name)
        for c, name in zip(
            clips, np.random.default_rng(0).choice(["a", "b"], 30).tolist(), strict=True
        )
    ]
    (result,) = stillroom.compare(
        shuffled, RandomForestClassifier(20, random_state=0), task="activity"
    ).results
    assert result.metrics.accuracy.value < 0.8


@pytest.mark.parametrize("wrong", [StandardScaler(), SVC, 3, "ensemble", SVC(C=-1)])
def test_what_is_no_method_for_the_task_is_refused(wrong):
    with pytest.raises(SettingError):
        stillroom.compare(examples(), [wrong])
