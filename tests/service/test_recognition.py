from dataclasses import replace

import pytest

from stillroom.errors import SettingError
from stillroom.sources import Batch
from tests.service.bench import WALKING, Bench
from tests.service.models import record, train_on_radio


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    train_on_radio(folder)
    models = {f"{task}_model": folder / f"{task}.model" for task in ("activity", "location")}
    return {"name": "hall", "source": "file:hall", **models}


def test_models_add_activity_and_position_until_the_sensor_is_lost(tmp_path, entry):
    bench = Bench(tmp_path, [entry])
    for start_s, moving, expected in [
        (0, False, ("sitting", "sofa")),
        (15, True, ("walking", "door")),
    ]:
        (capture,) = record(moving=moving)
        capture = replace(capture, time_s=capture.time_s + start_s)
        for first in range(0, 1500, 10):
            bench.steady_s += 0.1
            bench.engine.tick([Batch("hall", [capture[first : first + 10]], 0)])
        hall = bench.state.sensors["hall"]
        assert (hall.activity.label, hall.position.label) == expected
    assert hall.position.x_m == pytest.approx(4, abs=0.5)
    assert {cell.label: cell.x_m for cell in hall.cells} == {"door": 4, "sofa": 1}
    hall = bench.run(5).sensors["hall"]
    assert (hall.activity, hall.position) == (None, None)


def test_a_model_of_another_radio_is_a_problem_but_the_alarm_works(new_bench, entry):
    bench = new_bench([entry])
    bench.command("arm_away")
    state = bench.run(35, hall=WALKING)
    assert state.alarm == "triggered"
    assert "the activity model cannot be used" in state.problems[0]


def test_a_model_for_another_task_is_refused_at_the_start(new_bench, entry):
    with pytest.raises(SettingError, match="is a model for location, not for activity"):
        new_bench([entry | {"activity_model": entry["location_model"]}])
