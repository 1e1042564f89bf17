from collections import defaultdict
from dataclasses import replace

import pytest

from stillroom import compare
from tests.recognise.scenes import examples_of, record


def test_sweeps_cover_the_papers_settings():
    examples = [
        replace(example, groups={"split": side})
        for side, seed, trials in (("train", 1, 3), ("pass 2", 2, 4))
        for example in examples_of(record(seed, trials=trials))
    ]
    swept = defaultdict(dict)
    for point in compare(examples, "pca-kalman", task="activity", usual_sweeps=True).sweeps:
        swept[point.setting][point.value] = point.result.metrics.accuracy
    assert list(swept) == ["window_packets", "components", "packets", "subcarriers", "kalman"]
    assert 5 in swept["components"]
    assert 10 in swept["window_packets"]
    assert swept["packets"][5].value < swept["packets"][max(swept["packets"])].value


@pytest.mark.parametrize(
    ("task", "name", "floor"),
    [("activity", "activity-bjtu.csv", 0.98), ("location", "location-exp3-r1.csv", 0.9)],
)
def test_the_default_keeps_its_accuracy_on_real_recordings(real_recordings, task, name, floor):
    (result,) = compare(real_recordings / name, "ensemble", task=task).results
    assert result.metrics.accuracy.value >= floor
