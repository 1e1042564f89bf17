"""Backups: taken beside a running service, and restored without harm to what is there."""

import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from stillroom.errors import StillroomError
from stillroom.service.backup import archive
from stillroom.service.backup.restoring import restore
from stillroom.service.backup.writing import back_up
from stillroom.service.config import load_config
from stillroom.service.storage.state import StateStore
from tests.service.stepped_system import QUIET, WALKING, SteppedSystem

SENSOR = "[[sensor]]\nname = 'hall'\nsource = 'file:hall'\n"
MADE_AGAIN = {"state.db-wal", "spare.db.gz", "reserve", "compiled"}


def contents(folder):
    paths = Path(folder).rglob("*")
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in paths}


@pytest.fixture
def home(tmp_path):
    """The config of a stopped service of version 1, with a model beside it."""
    shutil.copytree(Path(__file__).with_name("state-v1"), tmp_path / "home/state")
    (tmp_path / "home/state/token").write_text("the old token\n")
    (tmp_path / "home/hall.model").write_text("a model")
    config = tmp_path / "home/stillroom.toml"
    config.write_text(f"# Our flat\n{SENSOR}model = 'hall.model'\n")
    return config


@pytest.fixture
def backup(home, tmp_path):
    back_up(home, tmp_path / "home.backup")
    return tmp_path / "home.backup"


def repack(backup, changes):
    """None takes a file out."""
    with zipfile.ZipFile(backup) as old:
        files = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(backup, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in files.items():
            if data is not None:
                new.writestr(name, data)


def test_a_backup_taken_while_armed_restores_whole_on_an_empty_folder(
    new_system, tmp_path, run_cli
):
    shutil.copy(Path(__file__).with_name("state-v1") / "pin", tmp_path)
    (config := tmp_path / "stillroom.toml").write_text(SENSOR)
    system, data_dir = new_system(), tmp_path / "state"
    (tmp_path / "pin").rename(data_dir / "pin")
    (data_dir / "token").write_text("a token")
    system.run(3, hall=QUIET)
    system.command("arm_away")
    system.run(20, hall=WALKING)
    system.parts.incidents.update(1, mark="real")
    system.parts.clips.write_labels()
    system.parts.finish()
    (data_dir / "models").mkdir()
    (data_dir / "models/0a1b.model").write_text("taught")

    assert run_cli("backup", config, "--output", tmp_path / "b").returncode == 0
    refused = run_cli("restore", config, tmp_path / "b")
    assert run_cli("restore", tmp_path / "new/home.toml", tmp_path / "b").returncode == 0

    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "is running" in refused.stderr
    assert system.run(1, hall=QUIET).problems == []
    assert (tmp_path / "b").stat().st_mode & 0o077 == 0
    assert (tmp_path / "new/home.toml").read_text() == SENSOR
    old, new = contents(data_dir), contents(tmp_path / "new/state")
    assert {"pin", "token", "learnt.npz", "labels.csv", "clips/000001-1.npz"} < new.keys()
    assert old.keys() - MADE_AGAIN == new.keys()
    assert all(new[name] == old[name] for name in new.keys() - {"state.db"})
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "new").rglob("*"))
    again = SteppedSystem(tmp_path / "new/state")
    assert (again.state.alarm, again.state.sensors["hall"].link.sender) == ("triggered", "a")
    assert again.incidents[0] == system.incidents[0]
    spans = again.parts.controller.timeline.saved(0)
    assert {"quiet", "armed_away"} <= {span.state for span in spans}
    assert not any("damaged" in problem for problem in again.state.problems)


WRITER = """
import pathlib, sys
from stillroom.service.storage.state import ADD_SPAN, StateStore
store = StateStore(pathlib.Path(sys.argv[1]))
store._connection.execute("PRAGMA wal_autocheckpoint = 200")
for count in range(1, 20_000):
    with store.together():
        store.put("count", count, routine=True)
        store.stage_timeline(count, ADD_SPAN, "x" * 2000, "quiet", count, count)
    if count == 1:
        print(flush=True)
"""


def test_a_backup_is_of_one_moment_however_fast_another_process_writes(tmp_path):
    (config := tmp_path / "stillroom.toml").write_text(SENSOR)
    (tmp_path / "state").mkdir()
    command, counts = [sys.executable, "-c", WRITER, tmp_path / "state"], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for number in range(10):
                back_up(config, tmp_path / "b")
                store = StateStore(restore(tmp_path / f"{number}/c.toml", tmp_path / "b").data_dir)
                [[spans]] = store.query_timeline("SELECT count(*) FROM span")
                assert (spans, store.damage) == (store.get("count"), [])
                counts.append(spans)
                store.close()
        finally:
            writer.kill()
    assert counts[0] < counts[-1]


def test_what_was_there_is_set_aside(home, backup):
    (home.parent / "state/clips/000009-1.npz").write_text("a later clip")
    (home.parent / "hall.model").write_text("a later model")
    home.write_text(SENSOR)
    before = contents(home.parent)

    done = restore(home, backup)

    assert home.read_text().startswith("# Our flat")
    assert (home.parent / "hall.model").read_text() == "a model"
    assert not (home.parent / "state/clips/000009-1.npz").exists()
    kept = {data for folder in done.set_aside for data in contents(folder).values()}
    assert kept == set(before.values())


def test_paths_that_lead_out_of_the_folder_are_brought_inside(home, tmp_path):
    model, data_dir = home.with_name("hall.model"), home.with_name("state")
    home.write_text(f"data_dir = '{data_dir}'  # big disk\n{SENSOR}model = '{model}'\n")
    back_up(home, tmp_path / "b")
    before = contents(home.parent)

    restore(tmp_path / "new/stillroom.toml", tmp_path / "b")

    config = load_config(tmp_path / "new/stillroom.toml")
    assert config.data_dir == tmp_path / "new/state"
    assert config.sensor[0].model.is_relative_to(tmp_path / "new")
    assert config.sensor[0].model.read_text() == "a model"
    assert "# big disk" in (tmp_path / "new/stillroom.toml").read_text()
    assert contents(home.parent) == before


@pytest.mark.parametrize("name", ["../x.model", ".config/x.model", "stillroom.service", "~/x.npz"])
def test_a_model_cannot_be_restored_over_some_other_file(backup, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    repack(backup, {"stillroom.toml": f"{SENSOR}model = '{name}'"})
    restore(tmp_path / "new/stillroom.toml", backup)
    [sensor] = load_config(tmp_path / "new/stillroom.toml").sensor
    assert sensor.model == tmp_path / "new/state/named/0.model"


def flip_a_bit(backup):
    data = bytearray(backup.read_bytes())
    data[len(data) // 2] ^= 1
    backup.write_bytes(data)


def foreign_database():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE recipe (name)")
    image = database.serialize()
    database.close()
    return image


FAULTS = [
    (lambda backup: backup.write_bytes(b""), "not a Stillroom backup"),
    (lambda backup: backup.write_bytes(backup.read_bytes()[:-30]), "damaged"),
    (lambda backup: backup.unlink(), "No such file"),
    (flip_a_bit, "damaged"),
    ({archive.MANIFEST: None, "stillroom.toml": None}, "not a Stillroom backup"),
    ({archive.MANIFEST: json.dumps({"version": 2})}, "newer Stillroom"),
    ({"data/pin": None}, "incomplete"),
    ({"data/../../escaped": "x"}, "which no backup does"),
    ({"data/clips/../token": "x"}, "which no backup does"),
    ({"data/learnt.npz": bytes(20 << 20)}, "far more"),
    ({"data/state.db": foreign_database()}, "something else"),
    ({"data/state.db": b""}, "damaged"),
    ({"stillroom.toml": "colour = 1"}, "its config: unknown key"),
    ({"stillroom.toml": f"{SENSOR}model = 'a'\nactivity_model = 'b'"}, "incomplete"),
]


@pytest.mark.parametrize(("fault", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_a_bad_backup_is_refused_and_changes_nothing(home, backup, tmp_path, fault, words):
    fault(backup) if callable(fault) else repack(backup, fault)
    before = contents(tmp_path)
    for config in (home, tmp_path / "new/deeper/stillroom.toml"):
        with pytest.raises(StillroomError, match=f"^{backup}: .*{words}"):
            restore(config, backup)
    assert contents(tmp_path) == before


def test_a_restore_that_fails_half_way_is_undone(home, backup, monkeypatch):
    before, rename = contents(home.parent), Path.rename

    def fail_at_the_model(path, target):
        if target == home.with_name("hall.model"):
            raise PermissionError(13, "Permission denied", str(target))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_at_the_model)
    with pytest.raises(StillroomError, match=r"hall\.model: Permission denied"):
        restore(home, backup)
    assert contents(home.parent) == before


def test_a_backup_is_not_written_over_what_it_saves_nor_without_a_model(home, tmp_path):
    for name in ("stillroom.toml", "hall.model", "state/state.db"):
        with pytest.raises(StillroomError, match="would replace"):
            back_up(home, home.parent / name)
    home.with_name("hall.model").unlink()
    with pytest.raises(StillroomError, match=r"hall\.model: No such file"):
        back_up(home, tmp_path / "b")
    assert not (tmp_path / "b").exists()
