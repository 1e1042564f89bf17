"""A real `stillroom serve` with stand-in radios."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from stillroom.service.control.access import set_pin
from tests.sources.radios import esp32_line, free_port, send_udp, transmitting

TOKEN = "a token/for+tests"
PIN = "2468"
ODD_NAME = """<img src=x onerror="alert(1)"> a/b&c"""


def eventually(check, limit_s=90):
    deadline_s = time.monotonic() + limit_s
    while time.monotonic() < deadline_s:
        with suppress(httpx.TransportError):
            if result := check():
                return result
        time.sleep(0.05)
    raise AssertionError("it never happened")


class RunningService:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port(socket.SOCK_STREAM)
        self.url = f"http://127.0.0.1:{self.port}"
        self.radio_ports = {"hall": free_port(), ODD_NAME: free_port()}
        self.moving, self.silent = set(), set()
        self.process = None
        self.strangers = []
        """MAC addresses that also send on the hall's port."""
        self.api = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=30,
            trust_env=False,
        )

    def transmit(self, index):
        for name, port in self.radio_ports.items():
            if name not in self.silent:
                send_udp(port, [esp32_line(index, rate_hz=50, moving=name in self.moving)])
        lines = [esp32_line(index, rate_hz=50, mac=mac) for mac in self.strangers]
        send_udp(self.radio_ports["hall"], lines)

    def state(self):
        return self.api.get("/api/state").json()

    def command(self, action, code=PIN):
        return self.api.post("/api/alarm", json={"action": action, "code": code})

    def calm_down(self):
        self.moving.clear()
        self.silent.clear()
        eventually(lambda: self.command("disarm").is_success)
        eventually(
            lambda: {each["state"] for each in self.state()["sensors"].values()} == {"quiet"}
        )

    def break_in(self, sensor):
        """Returns the incident, once its clip is saved."""
        self.command("arm_away")
        self.moving.add(sensor)
        eventually(lambda: self.state()["alarm"] == "triggered")
        time.sleep(0.5)  # So that the clip holds more than the first instant of the motion.
        self.calm_down()
        return eventually(
            lambda: (new := self.api.get("/api/incidents").json()[0])["clips"] and new
        )


@contextmanager
def running_service(stillroom_command, folder):
    service = RunningService(folder)
    config = f"[web]\nport = {service.port}\n[alarm]\nexit_delay_s = 0\nentry_delay_s = 0\n"
    for name, port in service.radio_ports.items():
        config += f'[[sensor]]\nname = {json.dumps(name)}\nsource = "udp://127.0.0.1:{port}"\n'
    (folder / "stillroom.toml").write_text(config)
    (folder / "state").mkdir()
    set_pin(folder / "state", PIN)
    command = [stillroom_command, "serve", folder / "stillroom.toml"]
    with (
        service.api,
        (folder / "log").open("w") as log,
        transmitting(service.transmit, rate_hz=50, limit_s=900),
        subprocess.Popen(command, stderr=log, env=os.environ | {"STILLROOM_TOKEN": TOKEN}) as serve,
    ):
        service.process = serve
        try:
            eventually(lambda: serve.poll() is not None or service.api.get("/healthz"))
            assert serve.poll() is None, (folder / "log").read_text()
            yield service
        finally:
            serve.terminate()
