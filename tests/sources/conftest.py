import pytest

from tests.sources.radios import Board


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path)
    yield board
    board.unplug()
