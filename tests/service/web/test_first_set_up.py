"""From no sensor to a triggered alarm, on a phone: no file is edited and nothing restarts.

The three boards replay simulated recordings, of an empty flat and of a walk through it.
"""

from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from stillroom.capture import concatenate
from stillroom.formats.writing import Encoder
from stillroom.service.config import load_config
from stillroom.simulate import SimulatedHome
from tests.service.loopback import TOKEN, Listener, Server, wait_for
from tests.service.supervisor import StandInSupervisor
from tests.sources.espectre_board import ORIGIN, EspectreBoard
from tests.sources.radios import Board, free_port, send_udp, transmitting

RATE_HZ = 50
SLOW = {"timeout": 60_000}
ROOMS = ["Hall", "Kitchen", "Study"]


@pytest.fixture(scope="module")
def recordings():
    home = SimulatedHome(rate_hz=RATE_HZ)
    empty = concatenate(home.advance(20))
    home.send_in_intruder()
    home.advance(2)
    return SimpleNamespace(empty=empty, walk=concatenate(home.advance(20)))


@pytest.fixture
def boards(recordings, tmp_path):
    """On a pty, on UDP and as an ESPectre 3 board. `play` changes what all three see."""
    usb, udp_port, playing = Board(tmp_path), free_port(), [recordings.empty]
    lines, datagrams = Encoder("esp_csi"), Encoder("ruview")

    def transmit(index):
        packet = playing[0][index % len(playing[0])]
        packet = replace(packet, time_s=np.array([index / RATE_HZ]), stream=recordings.empty.stream)
        usb.offer(b"".join(lines.records(packet)))
        send_udp(udp_port, datagrams.datagrams(packet))

    def play(recording):
        playing[0] = recording
        wifi.play(recording)

    with ExitStack() as stack:
        stack.callback(usb.unplug)
        wifi = stack.enter_context(EspectreBoard(recordings.empty))
        stack.enter_context(transmitting(transmit, RATE_HZ))
        yield SimpleNamespace(usb=usb, udp_port=udp_port, wifi=wifi, play=play)


def fill_in(page, opener, values, verb):
    opener.click()
    dialog = page.locator("dialog.form")
    for label, value in values.items():
        control = dialog.get_by_label(label).filter(visible=True).last
        if value is True:
            control.check()
        elif control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(str(value))
    dialog.get_by_role("button", name=verb, exact=True).click()
    return dialog


def save(page, opener, values, verb="Save"):
    expect(fill_in(page, opener, values, verb)).to_have_count(0, **SLOW)


def set_up_and_walk_in(page, server, boards, recordings, inbox):
    """`page` may be a frame."""

    def button(name, section="main"):
        return page.locator(section).get_by_role("button", name=name)

    page.get_by_role("link", name="Set up").click(**SLOW)
    usb = {"Name": "Hall", "Kind": "serial", "Serial port": server.config}
    refused = fill_in(page, button("Add a sensor"), usb, "Add")
    expect(refused.locator(".error")).to_contain_text("only in the config file")
    refused.get_by_role("button", name="Cancel").click()

    wifi = boards.wifi.bare_url.removeprefix("espectre://")
    for values in (
        usb | {"Serial port": boards.usb.path.resolve()},
        {"Name": "Kitchen", "Kind": "other", "Source": f"udp://127.0.0.1:{boards.udp_port}"},
        {"Name": "Study", "Kind": "espectre", "s address": wifi, "Origin": ORIGIN},
    ):
        save(page, button("Add a sensor"), values, "Add")
    zone = {"Name": "Front", "Hall": True, "Does anyone sleep": "no"}
    save(page, button("Add a zone"), zone, "Add")
    save(page, button("Edit", "#delays"), {"Time to leave": 0, "Time to disarm": 0})
    save(page, button("Add an address"), {"Address": f"{inbox.url}/phone"})
    button("Send a test alert").click()
    expect(page.get_by_text("Address 1: delivered")).to_be_visible(**SLOW)
    expect(page.locator(".finding")).to_contain_text(["packets/s"] * 3, **SLOW)
    assert "s3cret" not in page.locator("html").inner_html()

    for room in ROOMS:
        server.wait_for_sensor("quiet", room)
    page.get_by_role("link", name="Status").click()
    button("Away").click()
    expect(page.locator("#alarm-state")).to_have_text("Armed away", **SLOW)
    assert server.incidents("intrusion") == []
    boards.play(recordings.walk)
    server.wait_for_alarm("triggered")
    expect(page.locator("#alarm-state")).to_have_text("Alarm triggered", **SLOW)
    wait_for(lambda: sorted(server.incidents("intrusion")[0]["sensors"]) == ROOMS)
    inbox.wait_for("ALARM")

    assert server.process.poll() is None
    saved = load_config(server.config)
    assert [sensor.name for sensor in saved.sensor] == ROOMS
    assert [(zone.sensors, zone.nobody_sleeps) for zone in saved.zone] == [(("Hall",), True)]


def test_from_no_sensor_to_an_alarm(phone, tmp_path, boards, recordings, inbox):
    with Server(tmp_path, alarm="", sensors="# no sensor yet") as server:
        phone.goto(f"{server.http.base_url}/#token={TOKEN}")
        set_up_and_walk_in(phone, server, boards, recordings, inbox)


def test_the_same_inside_home_assistant(phone, tmp_path, boards, recordings, inbox, mosquitto):
    server = Server(tmp_path, alarm="", sensors="# no sensor yet")
    with StandInSupervisor(server.port) as supervisor, Listener(mosquitto.port) as listener:
        supervisor.provide_broker(mosquitto.port)
        server.launcher = ["env", *map("=".join, supervisor.environment.items())]
        with server:
            phone.goto(supervisor.panel_url)
            set_up_and_walk_in(phone.frame_locator("iframe"), server, boards, recordings, inbox)
            listener.wait_for("stillroom/alarm", "triggered")
    assert "mqtt" not in server.config.read_text()
