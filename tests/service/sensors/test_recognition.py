from dataclasses import replace

import pytest

from stillroom.errors import SettingError
from stillroom.service.sensors.recognition import RunningModel
from stillroom.sources import Batch
from tests.service.models import record, train_on_radio
from tests.service.stepped_system import QUIET, WALKING, SteppedSystem


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    train_on_radio(folder)
    models = {f"{task}_model": folder / f"{task}.model" for task in ("activity", "location")}
    return {"name": "hall", "source": "file:hall", **models}


def test_models_add_activity_and_position_until_the_sensor_is_lost(tmp_path, entry):
    system = SteppedSystem(tmp_path, [entry])
    for start_s, moving, expected in [
        (0, False, ("sitting", "sofa")),
        (15, True, ("walking", "door")),
    ]:
        (capture,) = record(moving=moving)
        capture = replace(capture, time_s=capture.time_s + start_s)
        for first in range(0, 1500, 10):
            system.steady_s += 0.1
            system.parts.tick([Batch("hall", [capture[first : first + 10]], 0)])
        hall = system.state.sensors["hall"]
        assert (hall.activity.label, hall.position.label) == expected
    assert hall.position.x_m == pytest.approx(4, abs=0.5)
    assert {cell.label: cell.x_m for cell in hall.cells} == {"door": 4, "sofa": 1}
    hall = system.run(5).sensors["hall"]
    assert (hall.activity, hall.position) == (None, None)


def test_a_model_of_another_radio_is_a_problem_but_the_alarm_works(new_system, entry):
    system = new_system([entry])
    system.command("arm_away")
    state = system.run(35, hall=WALKING)
    assert state.alarm == "triggered"
    assert "the activity model cannot be used" in state.problems[0]


def test_models_are_told_while_someone_is_present(new_system, entry, monkeypatch):
    told = []
    monkeypatch.setattr(RunningModel, "process", lambda *_, is_occupied: told.append(is_occupied))
    system = new_system([entry])
    for level in (QUIET, WALKING):
        system.run(3, hall=level)
        assert told[-1] == (level == WALKING)


def test_a_model_for_another_task_is_refused_at_the_start(new_system, entry):
    with pytest.raises(SettingError, match="is a model for location, not for activity"):
        new_system([entry | {"activity_model": entry["location_model"]}])
