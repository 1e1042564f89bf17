import socket
import time

import numpy as np
import pytest

from stillroom.sources import Hub, hub, open_source, source, udp
from tests.sources import radios
from tests.sources.radios import MAC, free_port, listen_until, ruview_datagram, send_udp, times


def listener(query="", **options):
    port = free_port()
    return port, open_source(f"udp://127.0.0.1:{port}{query}", **options)


def senders(blocks):
    return {block.stream.sender for block in blocks}


@pytest.mark.parametrize(
    "build",
    [ruview_datagram, radios.espectre_datagram, radios.nexmon_datagram, radios.esp32_line],
)
def test_each_datagram_format_is_recognised(build):
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        send_udp(port, map(build, range(30)))
        blocks = listen_until(sources, lambda: radio.health.packets >= 29)
    assert len({block.stream for block in blocks}) == 1
    assert np.abs(blocks[0].csi).min() > 0
    assert radio.health.skipped == 0


def test_nodes_on_one_port_are_separate_streams():
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        send_udp(port, (ruview_datagram(i, node=i % 50) for i in range(200)))
        blocks = listen_until(sources, lambda: radio.health.packets == 200)
    assert len(senders(blocks)) == 50


def test_receivers_of_one_transmitter_are_told_apart_by_host():
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        for host in ("127.0.0.2", "127.0.0.3"):
            send_udp(port, map(radios.esp32_line, range(10)), host)
        send_udp(port, map(radios.espectre_datagram, range(10)), "127.0.0.4")
        blocks = listen_until(sources, lambda: radio.health.packets == 30)
    assert senders(blocks) == {f"{MAC}@127.0.0.2", f"{MAC}@127.0.0.3", "127.0.0.4"}


def test_a_node_keeps_its_name_at_a_new_address_but_a_twin_does_not_take_it(monkeypatch):
    port, radio = listener()

    def hear(host):
        wanted = radio.health.packets + 5
        send_udp(port, map(ruview_datagram, range(5)), host)
        return listen_until(sources, lambda: radio.health.packets == wanted)

    with Hub({"hall": radio}) as sources:
        monkeypatch.setattr(source, "GAP_S", 1000.0)
        first, twin = hear("127.0.0.2"), hear("127.0.0.3")
        monkeypatch.setattr(source, "GAP_S", 0.0)
        moved = hear("127.0.0.4")
    [name] = senders(first)
    assert (senders(twin), senders(moved)) == ({f"{name}@127.0.0.3"}, {name})
    assert np.all(np.diff(times(first + moved)) >= 0)


@pytest.mark.parametrize(
    ("query", "listed"), [("?from=127.0.0.2", []), ("", ["127.0.0.2"]), ("", [MAC.upper()])]
)
def test_only_listed_senders_are_heard(query, listed):
    port, radio = listener(query, senders=listed)
    with Hub({"hall": radio}) as sources:
        stranger = [radios.esp32_line(i, mac="02:00:00:00:00:09") for i in range(7)]
        send_udp(port, stranger, "127.0.0.3")
        assert listen_until(sources, lambda: radio.health.refused == 7) == []
        assert "not listed" in radio.why_no_packets()
        send_udp(port, map(radios.esp32_line, range(5)), "127.0.0.2")
        assert senders(listen_until(sources, lambda: radio.health.packets == 5)) == {
            f"{MAC}@127.0.0.2"
        }


def test_senders_that_stream_keep_their_places_at_the_limit(monkeypatch):
    monkeypatch.setattr("stillroom.sources.senders.MAX_SENDERS", 2)
    monkeypatch.setattr("stillroom.sources.senders.GAP_S", 600)
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        send_udp(port, [ruview_datagram(i, node=node) for i in range(20) for node in (200, 201)])
        known = senders(listen_until(sources, lambda: radio.health.packets == 40))
        send_udp(port, [ruview_datagram(20, node=node) for node in (*range(20), 200, 201)])
        later = senders(listen_until(sources, lambda: radio.health.packets >= 42))
    assert (later, radio.health.refused) == (known, 20)


def test_hosts_that_send_garbage_cannot_crowd_out_a_node(monkeypatch):
    monkeypatch.setattr("stillroom.sources.senders.MAX_SENDERS", 4)
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        for host in range(10, 30):
            send_udp(port, [b"noise"], f"127.0.0.{host}")
        send_udp(port, map(ruview_datagram, range(5)), "127.0.0.2")
        assert len(times(listen_until(sources, lambda: radio.health.packets == 5))) == 5


def test_a_flood_gets_a_bounded_share_of_each_tick(monkeypatch):
    monkeypatch.setattr(hub, "MAX_SLICES", 2)
    (flood_port, flooded), (port, radio) = listener(), listener()
    with Hub({"flooded": flooded, "hall": radio}) as sources:
        send_udp(flood_port, [b"x" * 100] * 300)
        send_udp(port, map(ruview_datagram, range(20)))
        [batch] = sources.poll()
    assert (batch.name, len(times(batch.blocks))) == ("hall", 20)
    assert flooded.health.bytes == 2 * udp.SLICE_DATAGRAMS * 100
    assert "none is CSI" in flooded.why_no_packets()


def test_every_datagram_is_either_delivered_or_counted_as_dropped(monkeypatch):
    monkeypatch.setattr(udp, "QUEUE_BYTES", 8192)
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        send_udp(port, map(ruview_datagram, range(500)))
        sources.poll()
        send_udp(port, [ruview_datagram(500)])
        listen_until(sources, lambda: radio.health.dropped)
    assert radio.health.dropped + radio.health.packets == 501
    assert radio.is_dropping


def test_packets_without_a_clock_are_stamped_when_they_arrive_and_not_when_read():
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        time.sleep(0.1)  # The kernel turns stamping on a moment after it is asked to.
        for index in range(5):
            send_udp(port, [ruview_datagram(index)])
            time.sleep(0.02)
        blocks = listen_until(sources, lambda: radio.health.packets == 5)
    assert np.diff(times(blocks)).min() > 0.015


@pytest.mark.parametrize("jump_s", [-3600, 3600])
def test_a_jump_of_the_wall_clock_does_not_reach_packet_time(monkeypatch, jump_s):
    port, radio = listener()
    started_s, real_time = time.monotonic(), time.time
    with Hub({"hall": radio}) as sources:
        send_udp(port, map(ruview_datagram, range(5)))
        blocks = listen_until(sources, lambda: radio.health.packets == 5)
        monkeypatch.setattr(time, "time", lambda: real_time() + jump_s)
        send_udp(port, map(ruview_datagram, range(5, 10)))
        blocks += listen_until(sources, lambda: radio.health.packets == 10)
    assert np.all(np.diff(times(blocks)) >= 0)
    assert times(blocks)[-1] < time.monotonic() - started_s


def test_a_busy_port_is_reported_and_taken_when_it_is_free():
    port, radio = listener()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as squatter:
        squatter.bind(("127.0.0.1", port))
        with Hub({"hall": radio}) as sources:
            assert "is in use" in radio.problem
            squatter.close()
            listen_until(sources, lambda: radio.health.connected)
            assert radio.health.error is None


def test_silence_on_nexmons_port_points_to_tcpdump():
    assert "tcpdump" in open_source("udp://127.0.0.1:5500").why_no_packets()


def test_feitcsi_is_asked_to_measure_and_told_to_stop():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as card:
        card.bind(("127.0.0.1", 0))
        card.settimeout(10)
        radio = open_source(f"feitcsi://127.0.0.1:{card.getsockname()[1]}?frequency=5180")
        with Hub({"laptop": radio}) as sources:
            sources.poll()
            command, client = card.recvfrom(1024)
            for index in range(10):
                card.sendto(radios.feitcsi_datagram(index), client)
            listen_until(sources, lambda: radio.health.packets == 10)
        assert command == b"feitcsi --frequency 5180 --channel-width 20 --format HT --mode measure"
        assert card.recv(1024) == b"stop"


def test_an_unknown_nexmon_chip_can_be_named_in_the_address():
    datagrams = [
        each[:16] + b"\x99\x99" + each[18:] for each in map(radios.nexmon_datagram, range(9))
    ]
    (port, unaided), (other_port, aided) = listener(), listener("?chip=43455c0")
    with Hub({"unaided": unaided, "aided": aided}) as sources:
        send_udp(port, datagrams)
        send_udp(other_port, datagrams)
        listen_until(sources, lambda: aided.health.packets and unaided.health.skipped)
    assert "?chip=" in unaided.why_no_packets()


def stray_line(number):
    return radios.esp32_line(0, mac=f"02:00:00:00:{number // 256:02x}:{number % 256:02x}")


@pytest.mark.parametrize(("strays", "hosts"), [(520, 520), (520, 1), (4200, 1)])
def test_one_packet_senders_cannot_keep_a_board_out(monkeypatch, strays, hosts):
    monkeypatch.setattr("stillroom.sources.senders.MAX_SENDERS", 512)
    port, radio = listener()
    with Hub({"hall": radio}) as sources:
        for number in range(strays):
            host = number % hosts
            send_udp(port, [stray_line(number)], f"127.0.{1 + host // 250}.{1 + host % 250}")
            if number % 100 == 99:
                sources.poll()
        heard = []
        with radios.transmitting(lambda i: send_udp(port, [radios.esp32_line(i)], "127.0.1.1")):
            deadline_s = time.monotonic() + 20
            while f"{MAC}@127.0.1.1" not in senders(heard):
                assert time.monotonic() < deadline_s
                heard = [block for batch in sources.poll() for block in batch.blocks]


def test_the_other_reports_of_a_ruview_node_are_not_damage():
    port, radio = listener()
    magics = [*range(0xC5110002, 0xC5110008), 0xC5118100, 0xC5118101, 0xC511A110]
    with Hub({"hall": radio}) as sources:
        send_udp(port, [magic.to_bytes(4, "little") + bytes(28) for magic in magics])
        send_udp(port, [ruview_datagram(0)[:-2], *map(ruview_datagram, range(5))])
        listen_until(sources, lambda: radio.health.packets == 5)
    assert radio.health.skipped == 1
