import pytest

from tests.service.bench import Bench, LevelDetector
from tests.service.rig import Mosquitto


@pytest.fixture
def new_bench(tmp_path, monkeypatch):
    monkeypatch.setattr("stillroom.service.recipe.new_detector", LevelDetector)
    return lambda *args, **sections: Bench(tmp_path / "state", *args, **sections)


@pytest.fixture
def mosquitto(system_program, tmp_path):
    with Mosquitto(system_program("mosquitto"), tmp_path) as broker:
        yield broker
