"""Builds the image, runs the service in it and sends it a simulated break-in. It needs Linux.

python -m checks.image [--engine docker|podman|buildah] [--base IMAGE] [--no-build]
"""

import argparse
import json
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import stillroom
from stillroom.formats.writing import datagrams
from stillroom.jit import FIRST_RUN
from tests.service.loopback import TOKEN, is_listening, wait_for
from tests.sources.espectre_board import EspectreBoard
from tests.sources.radios import free_port

TAG = "localhost/stillroom"
ENGINES = ("docker", "podman", "buildah")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build(engine, base):
    # The OCI format, which the other two prefer, has no health check.
    options = [] if engine == "docker" else ["--format", "docker"]
    options += ["--build-arg", f"BASE={base}"] if base else []
    subprocess.run([engine, "build", *options, "--tag", TAG, Path(__file__).parents[1]], check=True)


class Container:
    """One container of the image, on this computer's loopback. Its volume outlasts a restart."""

    def __init__(self, engine, environment):
        self._engine = engine
        settings = [word for pair in environment.items() for word in ("--env", "=".join(pair))]
        if engine == "buildah":
            self.image = json.loads(output_of(engine, "inspect", TAG))["Docker"]["config"]
            self._name = output_of(engine, "from", "--pull-never", TAG)
            self._inside = [engine, "run", "--network", "host", *settings, self._name, "--"]
            self.start_command = [*self._inside, *self.image["Entrypoint"], *self.image["Cmd"]]
        else:
            self.image = json.loads(output_of(engine, "image", "inspect", TAG))[0]["Config"]
            self._name = output_of(engine, "create", "--network", "host", *settings, TAG)
            self._inside = [engine, "exec", self._name]
            self.start_command = [engine, "start", "--attach", self._name]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        options = [] if self._engine == "buildah" else ["--force", "--volumes"]
        output_of(self._engine, "rm", *options, self._name)

    def run(self, *command):
        return output_of(*self._inside, *command)


@contextmanager
def serving(container, port, log):
    with log.open("ab") as file:
        process = subprocess.Popen(container.start_command, stderr=file, start_new_session=True)
    try:
        wait_for(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, log.read_text()
        yield
    finally:
        with suppress(ProcessLookupError):
            process.send_signal(signal.SIGTERM)
        process.wait(30)
        wait_for(lambda: not is_listening(port), 30)


def send(capture, port, is_done):
    """In the capture's own time, as a RuView node would."""
    started_s = time.monotonic() - capture.time_s[0]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        packets = zip(capture.time_s, datagrams(capture, "ruview"), strict=True)
        for number, (time_s, datagram) in enumerate(packets):
            time.sleep(max(started_s + time_s - time.monotonic(), 0))
            link.sendto(datagram, ("127.0.0.1", port))
            if number % 20 == 0 and is_done():
                return time_s
    raise AssertionError("the recording ended, and nothing came of it")


def check(engine, folder):
    output_of("stillroom", "simulate", "break-in", "--output", folder)
    capture = stillroom.read(folder / "simulated-break-in.csv")
    onset_s = stillroom.watch(capture).events()[0].start_s
    port, udp_port, log = free_port(socket.SOCK_STREAM), free_port(), folder / "log"
    environment = {
        "STILLROOM_TOKEN": TOKEN,
        "STILLROOM_WEB_HOST": "127.0.0.1",
        "STILLROOM_WEB_PORT": str(port),
    }
    api = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api/",
        headers={"Authorization": f"Bearer {TOKEN}"},
        trust_env=False,
        timeout=30,
    )

    def state():
        return api.get("state").raise_for_status().json()

    def add_sensor(name, source):
        api.post("sensors", json={"name": name, "source": source}).raise_for_status()

    def wait_for_verdict():
        wait_for(lambda: state()["sensors"]["porch"]["state"] != "unavailable")

    empty_room = capture[capture.time_s < onset_s - 2]
    with api, Container(engine, environment) as container, EspectreBoard(empty_room) as board:
        started_s = time.monotonic()
        with serving(container, port, log):
            assert state()["sensors"] == {}
            add_sensor("porch", board.url)
            wait_for_verdict()
            print(f"First verdict, from an empty volume: {time.monotonic() - started_s:.1f} s")

            add_sensor("hall", f"udp://127.0.0.1:{udp_port}")
            send(capture, udp_port, lambda: state()["sensors"]["hall"]["state"] == "motion")
            assert container.run("id", "-u") != "0"
            container.run(*container.image["Healthcheck"]["Test"][1:])
        started_s = time.monotonic()
        with serving(container, port, log):
            wait_for_verdict()
            print(f"First verdict, after a restart: {time.monotonic() - started_s:.1f} s")
    assert FIRST_RUN not in log.read_text(), "the service had to compile"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, help="by default the first that works")
    parser.add_argument("--base", help="a Debian image to build on")
    parser.add_argument("--no-build", action="store_true", help="check the image that is there")
    options = parser.parse_args()
    if not (engine := options.engine or next(filter(works, ENGINES), None)):
        parser.error("install Docker, Podman or buildah")
    if not options.no_build:
        build(engine, options.base)
    with tempfile.TemporaryDirectory() as folder:
        check(engine, Path(folder))
    print(output_of(engine, "images", TAG), "It works.", sep="\n")


def works(engine):
    """Docker's client may be there without its engine."""
    return (
        shutil.which(engine)
        and not subprocess.run([engine, "info"], capture_output=True).returncode
    )


if __name__ == "__main__":
    main()
