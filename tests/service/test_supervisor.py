"""The service as a Home Assistant app, behind a stand-in for the Supervisor."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from stillroom.errors import SettingError
from stillroom.service.control.access import set_pin
from stillroom.service.supervisor import Supervisor, resume_from_backup
from tests.service.loopback import TOKEN, Listener, Mosquitto, Server, wait_for
from tests.service.supervisor import ADDRESS, APP_TOKEN, MAX_READ_BYTES, PREFIX, StandInSupervisor
from tests.test_packaging import APP

PIN = "2468"
CLAIMS = {"X-Ingress-Path": PREFIX, "X-Remote-User-Id": "1", "X-Forwarded-For": ADDRESS}


@contextmanager
def running_app(folder, **options):
    server = Server(folder, **options)
    set_pin(server.data_dir, PIN)
    with StandInSupervisor(server.port) as supervisor:
        server.launcher = ["env", *map("=".join, supervisor.environment.items())]
        yield server, supervisor


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("app")) as (server, supervisor), server:
        yield server, supervisor


def client(base_url, address="127.0.0.1"):
    transport = httpx.HTTPTransport(local_address=address)
    return httpx.Client(base_url=base_url, transport=transport, trust_env=False, timeout=90)


def ancestors(answer):
    return answer.headers["content-security-policy"].partition("frame-ancestors ")[2]


def test_ingress_needs_no_token_but_still_the_pin(app):
    with client(app[1].ingress_url) as ingress:
        assert ancestors(ingress.get("")) == "'self'"
        assert ingress.post("api/alarm", json={"action": "arm_away"}).is_success
        assert ingress.post("api/alarm", json={"action": "disarm"}).status_code == 403
        assert ingress.post("api/alarm", json={"action": "disarm", "code": PIN}).is_success
        assert ingress.get("api/state", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401


def test_a_backup_of_any_size_passes_through_ingress(app):
    assert APP["ingress_stream"]
    with client(app[1].ingress_url) as ingress:
        assert ingress.post("api/backup").content.startswith(b"PK")
        upload = ingress.post("api/restore", content=bytes(MAX_READ_BYTES + 1))
        assert upload.json() == {"detail": "not a Stillroom backup"}


@pytest.mark.parametrize(
    ("address", "headers"), [("127.0.0.1", CLAIMS), ("127.0.0.3", CLAIMS), (ADDRESS, {})]
)
def test_anything_else_needs_the_token_and_cannot_be_framed(app, address, headers):
    with client(app[0].http.base_url, address) as direct:
        assert direct.get("/api/state", headers=headers).status_code == 401
        assert ancestors(direct.get("/", headers=headers)) == "'none'"
        signed = headers | {"Authorization": f"Bearer {TOKEN}"}
        assert direct.get("/api/state", headers=signed).is_success


def test_outside_the_app_no_address_is_trusted(tmp_path):
    with Server(tmp_path) as server, client(server.http.base_url, ADDRESS) as direct:
        assert direct.get("/api/state", headers=CLAIMS).status_code == 401
        assert ancestors(direct.get("/", headers=CLAIMS)) == "'none'"


def test_the_panel_opens_signed_in(app, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(app[1].panel_url)
        panel = page.frame_locator("iframe")
        expect(panel.locator("main")).to_contain_text("hall", timeout=90_000)
        expect(panel.locator("main")).to_be_visible()
        expect(panel.locator("#sign-in")).to_be_hidden()
        panel.get_by_role("link", name="Settings").click()
        expect(panel.locator("#browser")).to_be_visible()
        expect(panel.get_by_role("button", name="Sign out")).to_have_count(0)


def test_a_broker_that_is_installed_later_is_used_and_its_login_is_not_stored(
    app, system_program, tmp_path
):
    (server, supervisor), login = app, {"username": "addons", "password": "from-the-supervisor"}
    program = system_program("mosquitto")
    subprocess.run(
        [system_program("mosquitto_passwd"), "-c", "-b", tmp_path / "logins", *login.values()],
        check=True,
    )
    wait_for(lambda: "install the Mosquitto broker app" in server.log.read_text())
    with Mosquitto(program, tmp_path, f"password_file {tmp_path}/logins") as broker:
        supervisor.provide_broker(broker.port, **login)
        with Listener(broker.port, login.values()) as listener:
            listener.wait_for("stillroom/status", "online")
            wait_for(lambda: any(topic.startswith("homeassistant/") for topic in listener.latest))
    for path in filter(lambda path: path.is_file(), server.config.parent.rglob("*")):
        assert b"from-the-supervisor" not in path.read_bytes()


def test_a_broker_in_the_config_wins(mosquitto, tmp_path):
    with running_app(tmp_path, more=mosquitto.section) as (server, supervisor):
        supervisor.provide_broker(supervisor.server_port)  # which is no broker
        with server, Listener(mosquitto.port) as listener:
            wait_for(lambda: supervisor.times_asked)
            listener.wait_for("stillroom/status", "online")
            server.command("arm_away")
            wait_for(lambda: "armed_away" in listener.latest.values())
            assert listener.heard("stillroom/status") == ["online"]


def test_what_the_supervisor_answers_is_read_or_explained():
    with StandInSupervisor(0) as stand_in:
        supervisor = Supervisor(stand_in.url, ADDRESS, APP_TOKEN)
        stand_in.provide_broker("8883", ssl=True)
        broker = supervisor.find_broker()
        assert (broker.port, broker.tls, broker.username) == (8883, True, None)
        with pytest.raises(SettingError, match="HTTP 401"):
            replace(supervisor, token="another").find_broker()
        stand_in.provide_broker(None)
        with pytest.raises(SettingError, match="no usable broker"):
            supervisor.find_broker()
    with pytest.raises(SettingError, match="does not answer"):
        supervisor.find_broker()


def run_hook(name, folder):
    """One of the manifest's commands, as the Supervisor runs it in the container."""
    command = shlex.split(APP[name].replace("/data/", f"{folder}/"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})


def test_a_backup_leaves_the_alarm_armed_and_restores_though_the_live_files_tore(tmp_path):
    folder, archive = tmp_path / "data", tmp_path / "archive"
    folder.mkdir()
    with running_app(folder) as (server, _), server:
        server.command("arm_away")
        run_hook("backup_pre", folder)
        shutil.copytree(folder, archive, ignore=shutil.ignore_patterns(*APP["backup_exclude"]))
        run_hook("backup_post", folder)
        assert server.state()["alarm"] == "armed_away"
        assert not list(folder.glob("hot-backup*"))
        server.kill()

        shutil.rmtree(folder)
        archive.rename(folder)
        for name in ("state.db", "state.db-wal", "spare.db.gz"):
            (server.data_dir / name).write_bytes(b"torn")
        server.start()
        assert server.state()["alarm"] == "armed_away"
        assert not server.incidents("damage")
        assert server.command("disarm", PIN)["alarm"] == "disarmed"
        assert not list(folder.glob("hot-backup*"))


def test_an_interrupted_backup_does_not_turn_the_alarm_back(tmp_path):
    with running_app(tmp_path) as (server, _), server:
        run_hook("backup_pre", tmp_path)
        server.command("arm_away")
        server.kill()
        server.start()
        assert server.state()["alarm"] == "armed_away"
        assert not list(tmp_path.glob("hot-backup*"))


def test_a_damaged_copy_is_kept_aside_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "hot-backup.zip").write_bytes(b"cut short")
    resume_from_backup(tmp_path / "stillroom.toml")
    assert [path.name for path in tmp_path.iterdir()] == ["hot-backup-unused.zip"]
    assert "not a Stillroom backup" in caplog.text
