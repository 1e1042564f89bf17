"""Strangers, new boards and new addresses, on `stillroom serve`."""

import time

import numpy as np
import pytest

from tests.service.loopback import Server, radio, wait_for
from tests.sources.radios import (
    MAC,
    channel,
    esp32_line,
    espectre_datagram,
    ruview_datagram,
    send_udp,
    transmitting,
)


def senders(server):
    return {name: sensor["link"]["sender"] for name, sensor in server.state()["sensors"].items()}


def wait_until_listed(server, sender):
    wait_for(lambda: sender in [new["sender"] for new in server.state()["new_senders"]])


def board(server, host, packet=esp32_line):
    return transmitting(lambda index: send_udp(server.udp_port, [packet(index)], host))


def line_from_another_room(index):
    tilted = channel(index) * np.repeat(np.linspace(0.5, 2, 64), 2)
    values = ",".join(map(str, tilted.round().astype(int)))
    return esp32_line(index).partition(b'"')[0] + f'"[{values}]"\r\n'.encode()


def test_a_stranger_raises_nothing_and_is_not_missed(tmp_path):
    with Server(tmp_path) as server, radio(server.udp_port):
        server.wait_for_sensor("quiet")
        with radio(server.udp_port, 2, "moving"):
            time.sleep(5)
            server.command("arm_away")
            time.sleep(2)
        time.sleep(5)
        assert (server.state()["alarm"], server.get("/api/incidents")) == ("armed_away", [])
        assert senders(server) == {"hall": "1"}
        wait_until_listed(server, "2")


def test_a_short_burst_does_not_take_a_free_name(tmp_path):
    with Server(tmp_path) as server:
        server.command("arm_away")
        with radio(server.udp_port, 9, "moving"):
            time.sleep(2)
        with radio(server.udp_port):
            server.wait_for_sensor("quiet")
            assert (senders(server), server.incidents("intrusion")) == ({"hall": "1"}, [])


def test_a_dead_board_is_replaced_only_by_its_owner(tmp_path):
    with Server(tmp_path) as server:
        with radio(server.udp_port):
            server.wait_for_sensor("quiet")
        server.http.put("/api/sensitivity", json={"sensor": "hall", "sensitivity": 3})
        server.wait_for_sensor("unavailable")
        with radio(server.udp_port, 2):
            time.sleep(5)
            hall = server.state()["sensors"]["hall"]
            assert (hall["state"], "a new sender" in hall["reason"]) == ("unavailable", True)
            body = {"sensor": "hall", "sender": "2"}
            server.http.post("/api/senders/replace", json=body).raise_for_status()
            server.kill()
            server.start()
            server.wait_for_sensor("quiet")
            assert senders(server) == {"hall": "2"}
            assert server.state()["sensors"]["hall"]["sensitivity"] == 3
            assert server.http.post("/api/senders/replace", json=body).status_code == 404


def test_the_first_sensor_can_be_forgotten_and_keeps_what_the_config_says(tmp_path):
    with Server(tmp_path) as server, radio(server.udp_port):
        server.wait_for_sensor("quiet")
        server.http.put("/api/sensitivity", json={"sensor": "hall", "sensitivity": 3})
        server.http.delete("/api/sensors", params={"sensor": "hall"}).raise_for_status()
        wait_until_listed(server, "1")
        hall = server.state()["sensors"]["hall"]
        assert (hall["state"], hall["sensitivity"]) == ("unavailable", 3)
        server.http.post("/api/senders/accept", json={"source": "hall", "sender": "1"})
        server.wait_for_sensor("quiet")


@pytest.mark.parametrize(("packet", "prefix"), [(esp32_line, f"{MAC}@"), (espectre_datagram, "")])
def test_boards_that_get_new_addresses_stay_themselves(tmp_path, packet, prefix):
    with Server(tmp_path) as server:
        with board(server, "127.0.0.2", packet):
            server.wait_for_sensor("quiet")
            time.sleep(1)
        server.stop()
        server.start()
        with board(server, "127.0.0.3", packet):
            server.wait_for_sensor("quiet")
            with board(server, "127.0.0.2", packet):  # Its old address is given to another.
                time.sleep(5)
                assert senders(server) == {"hall": f"{prefix}127.0.0.3"}


def test_another_board_that_hears_the_same_router_is_not_taken_for_a_dead_one(tmp_path):
    with Server(tmp_path) as server:
        with board(server, "127.0.0.2"):
            server.wait_for_sensor("quiet")
            with board(server, "127.0.0.3"):
                time.sleep(5)
        with board(server, "127.0.0.3"), board(server, "127.0.0.4", line_from_another_room):
            time.sleep(8)
            assert server.state()["sensors"]["hall"]["state"] == "unavailable"
            assert senders(server) == {"hall": f"{MAC}@127.0.0.2"}


def test_hundreds_of_one_packet_addresses_do_not_lock_the_board_out(tmp_path):
    with Server(tmp_path, more="[limits]\nsenders = 256") as server:
        with board(server, "127.0.0.2"):
            server.wait_for_sensor("quiet")
        server.stop()
        server.start()
        for number in range(520):
            host = f"127.0.{1 + number // 250}.{1 + number % 250}"
            send_udp(server.udp_port, [esp32_line(0)], host)
            time.sleep(0.002)
        wait_for(lambda: server.state()["sources"]["hall"]["received_bytes"])
        time.sleep(1)
        with board(server, "127.0.0.2"):
            server.wait_for_sensor("quiet")
            assert (list(senders(server)), server.state()["new_senders"]) == (["hall"], [])


def test_a_node_with_the_same_id_is_not_taken_for_a_dead_one(tmp_path):
    def hall():
        time.sleep(8)
        return server.state()["sensors"]["hall"]["state"]

    with Server(tmp_path) as server:
        with board(server, "127.0.0.2", ruview_datagram):
            server.wait_for_sensor("quiet")
            with board(server, "127.0.0.3", ruview_datagram):
                wait_until_listed(server, "1@127.0.0.3")
        with board(server, "127.0.0.3", ruview_datagram):
            assert hall() == "unavailable"
            server.stop()
            server.start()
            assert hall() == "unavailable"
            with board(server, "127.0.0.4", ruview_datagram):
                server.wait_for_sensor("quiet")
