"""What the service keeps and refuses so that the dashboard can tell the truth."""

import socket
import time
from contextvars import copy_context

import pytest

from stillroom.methods.examples import Example
from stillroom.recognise.methods import train
from stillroom.service.control.access import set_pin
from stillroom.service.deadline import deadline_at
from stillroom.service.errors import TooLateError, WrongPinError
from stillroom.service.sensors.recognition import RunningModel, SensorModels
from stillroom.sources import Hub, open_source
from tests.service.models import record
from tests.service.stepped_system import QUIET, WALKING
from tests.service.web.running_service import PIN, eventually
from tests.sources.radios import free_port, ruview_datagram


def test_a_sensitivity_that_the_config_overruled_never_returns(new_system):
    system = new_system()
    system.settings.set_sensitivity("hall", 1, None)
    system.crash()
    seen = [system.state.sensors["hall"].sensitivity]
    for configured in (7, 5):
        system.values["sensor"][0]["sensitivity"] = configured
        system.crash()
        seen.append(system.state.sensors["hall"].sensitivity)
    assert seen == [1, 7, 5]


def test_a_break_in_outlasts_rearming_and_restarts_until_it_is_acknowledged(new_system, tmp_path):
    system = new_system(alarm={"trigger_s": 2})
    set_pin(tmp_path / "state", PIN)
    system.run(4, hall=QUIET)
    system.command("arm_away")
    system.run(1, hall=WALKING)
    assert system.run(4, hall=QUIET).alarm == "armed_away"
    system.crash(down_s=20)
    news = system.state.unacknowledged
    assert [each.kind for each in news] == ["intrusion", "outage"]
    with pytest.raises(WrongPinError):
        system.parts.acknowledge([news[0].id], None)
    system.parts.acknowledge([each.id for each in news], PIN)
    system.command("disarm", PIN)
    system.crash()
    assert system.state.unacknowledged == []


def test_an_entry_that_is_disarmed_in_time_needs_no_acknowledgement(new_system):
    system = new_system(alarm={"entry_delay_s": 30})
    system.run(4, hall=QUIET)
    system.command("arm_away")
    assert system.run(1, hall=WALKING).alarm == "pending"
    assert (system.command("disarm").unacknowledged, len(system.incidents)) == ([], 1)


def test_a_command_that_is_held_up_inside_the_service_has_no_effect(
    new_system, tmp_path, monkeypatch
):
    def disarm_within(seconds):
        deadline_at.set(system.wall_at + seconds)
        system.command("disarm", PIN)

    system = new_system()
    set_pin(tmp_path / "state", PIN)
    system.command("arm_away")
    monkeypatch.setattr(system.parts.pin, "check", lambda code, by: system.wait(1))
    with pytest.raises(TooLateError):
        copy_context().run(disarm_within, 0.5)
    assert system.state.alarm == "armed_away"
    copy_context().run(disarm_within, 1.5)
    assert system.state.alarm == "disarmed"


def test_a_mark_that_has_waited_past_its_deadline_has_no_effect(new_home):
    def mark_late():
        deadline_at.set(home.now_at - 1)
        home.mark(1, "false")

    home = new_home()
    home.command("arm_away")
    home.run(1, {"Hall": WALKING})
    with pytest.raises(TooLateError):
        copy_context().run(mark_late)
    assert home.incident(1).mark is None


def test_a_refusal_tells_the_tries_left_and_the_wait(new_system, tmp_path):
    system = new_system()
    set_pin(tmp_path / "state", PIN)
    system.command("arm_away")
    told = []
    for code in (None, *["0000"] * 5, None):
        with pytest.raises(WrongPinError) as refusal:
            system.command("disarm", code)
        told.append((refusal.value.tries_left, refusal.value.retry_after_s))
    assert told == [(5, 0), (4, 0), (3, 0), (2, 0), (1, 0), (1, 30), (1, 30)]


def test_one_model_gives_activity_and_position_each_its_own_confidence():
    quiet, moving = record(moving=False), record(moving=True)
    # Nothing tells the two seats apart, so it is sure of the sitting and not of the place.
    examples = [
        Example(pairs=quiet, label="sitting", x_m=1.0, y_m=2.0),
        Example(pairs=quiet, label="sitting", x_m=3.0, y_m=2.0),
        Example(pairs=moving, label="walking", x_m=4.0, y_m=0.0),
    ]
    models = SensorModels(RunningModel(train("activity", examples)))
    models.running[0].process([quiet[0][:800]], quiet[0].stream.sender, 0.0)
    assert models.answer("activity").confidence > 0.8 > models.answer("position").confidence > 0


def test_each_kind_of_silence_gets_its_own_fix(new_system):
    url = "udp://127.0.0.1:5005"  # never opened
    system = new_system([{"name": name, "source": url, "sender": name} for name in "abc"])

    def reasons(*, is_port_busy):
        system.parts.sources["a"].health.last_packet_s = time.monotonic() + (
            60 if is_port_busy else -60
        )
        system.parts.sources["a"].health.opened_s = time.monotonic() - 60
        return {name: sensor.reason for name, sensor in system.state.sensors.items()}

    system.run(5, a={"a": QUIET, "b": QUIET})
    system.run(6, a={"a": QUIET})
    shared = reasons(is_port_busy=True)
    assert shared["a"] is None
    assert "any more: check the board's power" in shared["b"]
    assert "its `sender` in the config" in shared["c"]
    system.crash()
    system.run(6)
    restarted = reasons(is_port_busy=False)
    assert "any more: check the board's power, and that the router" in restarted["a"]
    assert "use 0.0.0.0" in restarted["c"]


def test_damage_counts_against_the_node_that_sent_it():
    port = free_port()
    source = open_source(f"udp://127.0.0.1:{port}")
    with Hub({"nodes": source}) as hub:
        for host, node, junk in [(2, 1, 0), (3, 2, 7), (4, 3, 2), (4, 4, 0)]:
            whole = [ruview_datagram(index, node=node) for index in range(10)]
            with socket.socket(type=socket.SOCK_DGRAM) as board:
                board.bind((f"127.0.0.{host}", 0))
                for datagram in whole + [whole[0][:-9]] * junk:
                    board.sendto(datagram, ("127.0.0.1", port))
        senders = set()

        def has_all():
            senders.update(block.stream.sender for batch in hub.poll() for block in batch.blocks)
            return len(senders) == 4 and source.health.skipped == 9

        eventually(has_all, 20)
    assert [source.skipped_of(sender) for sender in sorted(senders)] == [0, 7, 0, 0]
