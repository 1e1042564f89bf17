"""The app's manifest, the Dockerfile and the compose file agree. `make image` runs the image."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import yaml

import stillroom
from stillroom.service.supervisor import VARIABLES
from tests.service.loopback import Server
from tests.sources.radios import free_port

ROOT = Path(__file__).parents[1]
APP = yaml.safe_load((ROOT / "config.yaml").read_text())
COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["stillroom"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_the_supervisor_finds_one_app_of_this_version():
    found = [
        path.relative_to(ROOT)
        for folder in ROOT.glob("[!.]*/")
        for path in folder.rglob("config.*")
        if path.suffix in (".yaml", ".yml", ".json")
    ]
    assert found == []
    assert {"name", "slug", "description", "arch"} <= set(APP)
    assert APP["version"] == stillroom.__version__
    assert yaml.safe_load((ROOT / "repository.yaml").read_text())["name"]


def test_the_app_gives_the_service_what_it_looks_for():
    assert {*APP["environment"], "SUPERVISOR_TOKEN"} == set(VARIABLES)
    assert APP["services"] == ["mqtt:want"]
    assert set(APP["ports"]) == set(APP["ports_description"])


def test_the_dashboard_is_on_one_port_which_the_app_keeps_closed():
    port = int(re.search(r"STILLROOM_WEB_PORT=(\d+)", DOCKERFILE)[1])
    assert APP["ingress_port"] == port
    assert APP["ports"][f"{port}/tcp"] is None
    assert f"{port}:{port}" in COMPOSE["ports"]


def test_what_the_dockerfile_copies_is_not_ignored():
    admitted = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)).split()
    assert sorted(copied) == sorted(admitted)
    assert all((ROOT / name).exists() for name in copied)


def test_the_health_check_passes_only_while_the_service_runs(tmp_path):
    def exit_code(port):
        module = re.search(r'HEALTHCHECK .+ "-m", "(.+)"', DOCKERFILE)[1]
        environment = {"STILLROOM_WEB_HOST": "0.0.0.0", "STILLROOM_WEB_PORT": str(port)}
        return subprocess.run([sys.executable, "-m", module], env=environment).returncode

    with Server(tmp_path) as server:
        assert (exit_code(server.port), exit_code(free_port(socket.SOCK_STREAM))) == (0, 1)


def test_the_images_command_starts_on_an_empty_folder_and_keeps_its_config(tmp_path):
    server = Server(tmp_path)
    server.config.unlink()
    *_, config, option = json.loads(re.search(r"^CMD (.+)$", DOCKERFILE, re.MULTILINE)[1])
    assert Path(config).name == server.config.name
    port = f"STILLROOM_WEB_PORT={server.port}"
    server.launcher = ["env", port, "sh", "-c", f'exec "$@" {option}', "sh"]
    with server:
        assert server.state()["sensors"] == {}
        sensor = {"name": "hall", "source": f"udp://127.0.0.1:{server.udp_port}"}
        server.http.post("/api/sensors", json=sensor).raise_for_status()
        server.stop()
        server.start()
        assert list(server.state()["sensors"]) == ["hall"]
    assert "web.port in the config is overruled" in server.log.read_text()
