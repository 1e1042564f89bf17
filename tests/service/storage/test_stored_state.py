"""state-v1 is the data folder of a simulated home, frozen at version 1. It must always open."""

import os
import shutil
from pathlib import Path

import pytest

from stillroom.labels import read_labels
from stillroom.service.config import load_config
from stillroom.service.control.access import FREE_GUESSES
from stillroom.service.errors import LockedOutError, WrongPinError
from stillroom.service.runner import Service


@pytest.fixture
def config(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "state-v1", tmp_path / "state")
    (path := tmp_path / "stillroom.toml").write_text("[[sensor]]\nname='hall'\nsource='file:hall'")
    return load_config(path)


def test_a_version_1_data_folder_opens_as_it_was_left(config):
    with Service(config) as service:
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


def test_its_senders_and_its_one_wrong_guess_outlast_the_migration_and_a_restart(config):
    with Service(config):
        pass
    with Service(load_config(config.path)) as service:
        state = service.state()
        assert {n: s.link.sender for n, s in state.sensors.items()} == {"hall": "1", "hall-2": "2"}
        assert not list(config.data_dir.glob("damaged-*"))
        for _ in range(FREE_GUESSES - 1):
            with pytest.raises(WrongPinError):
                service.command("disarm", "0000")
        with pytest.raises(LockedOutError):
            service.command("disarm", "2718")


@pytest.mark.parametrize(
    ("size", "alarm", "outcome"), [(8192, "triggered", "only the"), (0, "disarmed", "nothing")]
)
def test_cut_short_and_with_no_spare_it_keeps_what_is_left(config, size, alarm, outcome):
    labels = (config.data_dir / "labels.csv").read_text()
    os.truncate(config.data_dir / "state.db", size)
    with Service(config) as service:
        assert service.state().alarm == alarm
        assert outcome in " ".join(service.state().problems)
        assert b'stillroom_alerts_total{kind="damage"} 1.0' in service.metrics()
        assert [incident.id for incident in service.incidents()] == ([2] if size else [])
    assert [path.read_text() for path in config.data_dir.glob("labels-until-*")] == [labels]
