import pytest

from stillroom.errors import StoreError
from stillroom.store.database import open_database, transaction

FIRST = ["CREATE TABLE room (name TEXT PRIMARY KEY)"]
SECOND = ["ALTER TABLE room ADD COLUMN floor INTEGER DEFAULT 0"]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "rooms.db"
    database = open_database(path, kind="room", migrations=[FIRST])
    with transaction(database):
        database.execute("INSERT INTO room VALUES ('hall')")
    database.close()
    return path


def test_an_old_file_is_migrated_and_keeps_its_rows(path):
    database = open_database(path, kind="room", migrations=[FIRST, SECOND])
    assert dict(database.execute("SELECT * FROM room").fetchone()) == {"name": "hall", "floor": 0}


def test_the_file_and_its_journal_are_private(path):
    database = open_database(path, kind="room", migrations=[FIRST, SECOND])
    assert [file.stat().st_mode & 0o777 for file in path.parent.iterdir()] == [0o600] * 3
    database.close()


def test_a_newer_or_foreign_file_is_refused(path, tmp_path):
    open_database(path, kind="room", migrations=[FIRST, SECOND]).close()
    with pytest.raises(StoreError, match="newer Stillroom"):
        open_database(path, kind="room", migrations=[FIRST])
    with pytest.raises(StoreError, match="something else"):
        open_database(path, kind="door", migrations=[FIRST, SECOND])
    (text := tmp_path / "notes.txt").write_text("some notes, long enough for a header\n" * 9)
    with pytest.raises(StoreError, match="not a database"):
        open_database(text, kind="room", migrations=[FIRST])
    with pytest.raises(StoreError, match="no such room database"):
        open_database(tmp_path / "absent.db", kind="room", migrations=[FIRST], create=False)


def test_a_failed_transaction_leaves_nothing(path):
    database = open_database(path, kind="room", migrations=[FIRST])
    with pytest.raises(StoreError, match="UNIQUE"), transaction(database):
        database.executemany("INSERT INTO room VALUES (?)", [("attic",), ("hall",)])
    assert database.execute("SELECT count(*) FROM room").fetchone()[0] == 1
