import pytest

from tests.service.loopback import Inbox, Mosquitto
from tests.service.stepped_system import LevelDetector, SteppedSystem


@pytest.fixture
def new_system(tmp_path, monkeypatch):
    monkeypatch.setattr("stillroom.service.sensors.setup.new_detector", LevelDetector)
    monkeypatch.setattr("stillroom.service.sensors.senders.STEADY_S", 1.0)
    systems = []

    def start(*args, **sections):
        systems.append(SteppedSystem(tmp_path / "state", *args, **sections))
        return systems[-1]

    yield start
    for system in systems:
        system.teaching.stop()


@pytest.fixture
def inbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("stillroom.service.notify.notifier.FIRST_RETRY_S", 0.05)
    with Inbox() as server:
        yield server


@pytest.fixture
def mosquitto(system_program, tmp_path):
    with Mosquitto(system_program("mosquitto"), tmp_path) as broker:
        yield broker
