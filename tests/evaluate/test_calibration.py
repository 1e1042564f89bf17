from dataclasses import replace

import pytest

from stillroom.capture import concatenate
from stillroom.detect.watch import watch
from stillroom.errors import CaptureError
from stillroom.evaluate.calibration import (
    SENSITIVITIES,
    QuietRecording,
    calibrate,
    watch_empty_home,
)
from stillroom.evaluate.intrusion_metrics import count_alarms
from tests.detect.rooms import room, trained

RISING = [0, 0, 0, 0, 0, 0, 0, 1, 3, 30, 200]


def recording(hours, alarms):
    seconds = 3600 * hours
    return QuietRecording(
        duration_s=seconds,
        quiet_s=seconds,
        movements=[],
        alarms=alarms,
        alarms_in_all=alarms,
        motions=alarms,
    )


@pytest.mark.parametrize(
    ("hours", "alarms", "expected"),
    [
        (100, RISING, (8, True)),
        (40, RISING, (6, True)),
        (1, RISING, (5, False)),
        (1, RISING[4:] + 4 * [200], (2, False)),
        (1, 11 * [5], (None, False)),
    ],
)
def test_the_advice_goes_only_as_far_as_the_evidence(hours, alarms, expected):
    result = calibrate([recording(hours, alarms)], max_per_hour=0.1)
    assert (result.sensitivity, result.confirmed) == expected
    assert result.hours_to_confirm == pytest.approx(36.9, abs=0.05)


def test_recordings_are_pooled():
    result = calibrate([recording(1, RISING), recording(3, RISING)], max_per_hour=1)
    assert result.levels[8].per_hour.value == 6 / 4


def shifted(capture, by_s):
    return replace(capture, time_s=capture.time_s + by_s)


def test_a_walk_through_the_recording_is_noticed_and_left_out():
    parts = room("empty", seconds=30), shifted(room("walk"), 30.1), shifted(room("empty"), 50.2)
    found = watch_empty_home([concatenate(parts)])
    assert 30 <= found.movements[0].start_s < found.movements[-1].end_s < 56
    assert 20 < found.quiet_s < 40
    assert found.alarms[5] == 0 < found.alarms_in_all[5]


def test_silence_does_not_count_as_quiet_time():
    found = watch_empty_home([room("empty"), shifted(room("empty"), 1000)])
    assert (found.movements, found.quiet_s) == ([], pytest.approx(39, abs=3))
    with pytest.raises(CaptureError, match="were quiet"):
        calibrate([watch_empty_home([room("empty")[::200]])], 0.1)


@pytest.mark.parametrize("method", ["correlation-svm", "coherent"])
def test_sharing_features_between_sensitivities_changes_nothing(method):
    model, capture = trained(method), room("night-break-in", seconds=20)
    blocks = [capture[:333], capture[333:]]
    expected = [
        count_alarms(watch(blocks, model=model, sensitivity=level).alarms())
        for level in SENSITIVITIES
    ]
    assert any(expected)
    assert watch_empty_home(blocks, model=model).alarms_in_all == expected
