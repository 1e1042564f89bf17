"""PINs, rooms left out, another panel and backups, from the page."""

import json
import shutil
import zipfile

import httpx
import pytest
from playwright.sync_api import expect

from stillroom.service.control.access import set_pin
from tests.accessibility import serious_violations
from tests.service.loopback import TOKEN, Server, wait_for
from tests.service.test_backup import repack

PIN = "2718"
GUEST = "<b>Guest</b> & co"
KITCHEN = "[[sensor]]\nname = 'kitchen'\nsource = 'file:kitchen'\n"


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    set_pin(folder / "state", PIN)
    with Server(folder, more=KITCHEN) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.command("disarm", PIN)
    return shared_server


@pytest.fixture
def press(phone, server):
    phone.goto(f"{server.http.base_url}/#token={TOKEN}")

    def press(name, within="body"):
        place = phone.locator(within).last
        place.get_by_role("button", name=name, exact=True).or_(
            place.get_by_role("link", name=name, exact=True)
        ).first.click()

    return press


def type_pin(page, pin=PIN):
    page.locator("#pin input").fill(pin)
    page.keyboard.press("Enter")


def look(page, name):
    assert serious_violations(page) == [], name


def test_a_guest_gets_a_pin_and_is_named_when_disarming(phone, press, server):
    press("Settings")
    press("Add a PIN…")
    phone.get_by_label("Whose").fill(GUEST)
    phone.get_by_label("New PIN").fill("3141")
    phone.get_by_label("The same again").fill("3142")
    press("Save")
    expect(phone.locator("dialog.form .error")).to_contain_text("differ")
    look(phone, "new-pin")
    phone.get_by_label("The same again").fill("3141")
    press("Save")
    expect(phone.locator("#pins")).to_contain_text(GUEST)
    look(phone, "settings")
    press("Status")
    press("Away")
    expect(phone.locator("#alarm-state")).to_have_text("Armed away")
    press("Disarm")
    type_pin(phone, "3141")
    expect(phone.locator("#alarm-detail")).to_contain_text(f"by {GUEST}")
    press("Settings")
    press("Remove…", "#pins li")
    press("Remove", "dialog.form")
    wait_for(lambda: server.get("/api/pins") == [{"name": ""}])


def test_a_room_is_left_out_and_taken_back(phone, press, server):
    press("Arm with a room left out…")
    phone.get_by_label("kitchen", exact=True).check()
    look(phone, "leave-out")
    press("Arm")
    expect(phone.locator("#alarm-facts")).to_contain_text("Left out until disarmed: kitchen")
    look(phone, "left-out")
    press("Change what is left out…")
    phone.get_by_label("kitchen", exact=True).uncheck()
    press("Save")
    expect(phone.locator("#alarm-facts")).not_to_contain_text("Left out")
    assert server.state()["alarm"] == "armed_away"


def test_the_buttons_say_who_is_in_charge(phone, press, server):
    press("Settings")
    press("Follow another panel…")
    look(phone, "follow")
    press("Follow")
    expect(phone.locator("#follow")).to_contain_text("Alarmo is in charge")
    press("Status")
    expect(phone.locator("#alarm")).to_contain_text("Alarmo is in charge")
    expect(phone.get_by_role("button", name="Away")).to_be_disabled()
    expect(phone.locator("#alarm-facts")).to_contain_text("cannot be heard", timeout=30_000)
    look(phone, "following")
    assert server.http.post("/api/alarm", json={"action": "arm_away"}).status_code == 409
    press("Settings")
    press("Stop…", "#follow")
    press("Stop", "dialog.form")
    expect(phone.locator("#follow")).to_contain_text("Stillroom is in charge")


def test_every_change_needs_the_pin_while_armed(server):
    server.command("arm_away")
    for method, path, body in [
        ("PUT", "/api/pins", {"pin": "0000"}),
        ("DELETE", "/api/pins?name=", None),
        ("PUT", "/api/left-out", {"zones": ["hall"]}),
        ("PATCH", "/api/setup/follow", {}),
        ("POST", "/api/backup", None),
        ("POST", "/api/restore", None),
    ]:
        assert server.http.request(method, path, json=body).status_code == 403, path


def test_a_backup_is_downloaded_and_restored_while_armed(phone, press, server, run_cli, tmp_path):
    server.command("arm_night")
    press("Settings")
    press("Download")
    with phone.expect_download() as download:
        type_pin(phone)
    backup = shutil.copy(download.value.path(), tmp_path / download.value.suggested_filename)
    assert "is running" in run_cli("restore", server.config, backup).stderr  # It kept its lock.
    server.command("arm_away")
    server.http.put("/api/pins", json={"name": "Later", "pin": "1618", "code": PIN})

    phone.locator("#backup input").set_input_files(backup)
    look(phone, "restore")
    press("Restore", "dialog.question")
    type_pin(phone)

    expect(phone.locator("#backup")).to_contain_text("is restored", timeout=90_000)
    look(phone, "restored")
    assert (server.state()["alarm"], server.get("/api/pins")) == ("armed_night", [{"name": ""}])
    assert "Later" in next(server.data_dir.glob("before-restore-*/pin")).read_text()


def test_a_bad_upload_changes_nothing(server, tmp_path):
    def upload(config):
        repack(backup, {"stillroom.toml": config, "named/0": "no model"})
        return server.http.post("/api/restore", content=backup.read_bytes())

    def outcome():
        try:
            return (view := server.get("/api/restore"))["finished"] > finished and view["error"]
        except httpx.TransportError:
            return None

    (backup := tmp_path / "b").write_bytes(server.http.post("/api/backup").content)
    with zipfile.ZipFile(backup) as archive:
        manifest = json.loads(archive.read("stillroom-backup.json"))
    manifest["files"].append("named/0")
    repack(backup, {"stillroom-backup.json": json.dumps(manifest)})
    config, finished = server.config.read_text(), server.get("/api/restore")["finished"]

    assert "not a Stillroom" in server.http.post("/api/restore", content=b"x" * 9999).text
    assert "only in the config file" in upload(KITCHEN.replace("file:kitchen", "file:other")).text
    assert upload(f"{KITCHEN}model = 'kitchen.model'").status_code == 202
    assert "kitchen.model" in wait_for(outcome)
    assert server.config.read_text() == config
    assert not [
        *server.data_dir.parent.rglob(".restoring-*"),
        *server.config.parent.glob("*.model"),
    ]
    assert list(server.state()["sensors"]) == ["hall", "kitchen"]
