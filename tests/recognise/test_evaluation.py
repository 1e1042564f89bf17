import pytest

from stillroom.evaluate.recognition import Split, evaluate, load_splits, sweep
from stillroom.labels import read_labels
from tests.recognise.scenes import examples_of, record


def test_sweeps_cover_the_papers_settings():
    split = Split("pass 2", examples_of(record(1, trials=3)), examples_of(record(2, trials=4)))
    swept = {one.setting: one.accuracies for one in sweep("activity", [split])}
    assert list(swept) == ["window_packets", "components", "packets", "subcarriers", "kalman"]
    assert 5 in swept["components"]
    assert 10 in swept["window_packets"]
    assert swept["packets"][5].value < swept["packets"][max(swept["packets"])].value


@pytest.mark.parametrize(
    ("task", "name", "floor"),
    [("activity", "activity-bjtu.csv", 0.98), ("location", "location-exp3-r1.csv", 0.9)],
)
def test_the_default_keeps_its_accuracy_on_real_recordings(shared_data, task, name, floor):
    _, splits = load_splits(read_labels(shared_data / name))
    assert evaluate(task, splits, "ensemble").accuracy().value >= floor
