import pytest

from tests.service.bench import Bench, LevelDetector


@pytest.fixture
def new_bench(tmp_path, monkeypatch):
    monkeypatch.setattr("stillroom.service.recipe.new_detector", LevelDetector)
    return lambda *args, **sections: Bench(tmp_path / "state", *args, **sections)
