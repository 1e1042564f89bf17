"""state-v1 is the data folder of a simulated home, frozen at version 1. It must always open."""

import shutil
from pathlib import Path

import pytest

from stillroom.labels import read_labels
from stillroom.service.config import Config
from stillroom.service.errors import WrongPinError
from stillroom.service.runner import Service


def test_a_version_1_data_folder_opens_as_it_was_left(tmp_path):
    data_dir = shutil.copytree(Path(__file__).parents[1] / "state-v1", tmp_path / "state")
    config = {"data_dir": data_dir, "sensor": [{"name": "hall", "source": "file:hall"}]}
    with Service(Config.model_validate(config, context={"folder": tmp_path})) as service:
        state = service.state()
        assert (state.alarm, state.mode) == ("triggered", "night")
        assert state.remaining_s == pytest.approx(1798, abs=30)
        assert {n: s.sensitivity for n, s in state.sensors.items()} == {"hall": 5, "hall-2": 3}
        assert b"stillroom_outbox_notifications 1.0" in service.metrics()

        outage, intrusion = service.incidents()
        assert (outage.kind, intrusion.mark, intrusion.simulated) == ("outage", "real", True)
        assert sum(service.replay(1, "hall").motion) == pytest.approx(10, abs=1)
        spans = service.timeline(hours=1e6).sensors["hall"]
        assert "motion" in [span.state for span in spans]

        service.mark(1, "false")
        assert [label.label for label in read_labels(service.labels_path)] == ["resting"]
        with pytest.raises(WrongPinError):
            service.command("disarm", "2719")
        assert service.command("disarm", "2718").alarm == "disarmed"
