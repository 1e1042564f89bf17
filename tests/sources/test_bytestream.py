import os
import socket
import termios
import threading
import time
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import stillroom
from stillroom.capture import concatenate
from stillroom.detect.methods import new_detector
from stillroom.detect.watch import watch
from stillroom.formats import open_capture
from stillroom.sources import Hub, bytestream, open_source
from tests.sources.radios import esp32_lines, free_port, listen_until, times


def test_an_unplugged_board_is_reported_and_resumes_after_a_gap(board):
    radio = open_source(board.url)
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        board.write(b"\xff\xfeets Jun  8 2016\r\nI (344) boot: ok\r\n" + esp32_lines(50, first=900))
        before = listen_until(hub, lambda: radio.health.packets == 50)
        board.unplug()
        listen_until(hub, lambda: "does not exist" in (radio.problem or ""))
        board.plug_in()
        listen_until(hub, lambda: radio.health.connected)
        board.write(esp32_lines(50))
        after = listen_until(hub, lambda: radio.health.packets == 100)
    assert times(after)[0] - times(before)[-1] > bytestream.RECONNECT_S
    assert radio.health.error is None


def test_garbage_on_a_serial_port_names_the_baud_rate(board):
    radio = open_source(board.url)
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        board.write(np.random.default_rng(0).bytes(20_000))
        assert listen_until(hub, lambda: radio.health.bytes == 20_000) == []
    assert "921600 baud" in radio.why_no_packets()


def test_a_serial_port_is_read_while_the_hub_stalls_and_losses_are_counted(board, monkeypatch):
    monkeypatch.setattr(bytestream, "QUEUE_PIECES", 4)
    radio = open_source(board.url)
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        board.write(esp32_lines(400))  # Far more than a pty holds: it blocks unless it is read.
        listen_until(hub, lambda: radio.health.packets)
    assert radio.health.dropped > 0


def test_a_port_that_is_in_use_is_not_shared(board):
    first, second = open_source(board.url), open_source(board.url)
    with Hub({"first": first}) as hub:
        listen_until(hub, lambda: first.health.connected)
        with Hub({"second": second}) as other:
            listen_until(other, lambda: second.health.error)
    assert "is in use" in second.problem


def test_tcp_waits_for_its_server_and_reconnects():
    port = free_port(socket.SOCK_STREAM)
    radio = open_source(f"tcp://127.0.0.1:{port}")
    blocks = []
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: "nothing listens" in (radio.problem or ""))
        with socket.create_server(("127.0.0.1", port)) as server:
            server.settimeout(30)
            for total in (10, 20):
                with server.accept()[0] as link:
                    for byte in esp32_lines(10):
                        link.sendall(bytes([byte]))
                blocks += listen_until(hub, lambda total=total: radio.health.packets == total)
    assert np.all(np.diff(times(blocks)) > 0)
    assert radio.health.skipped == 0


def test_a_second_caller_cannot_displace_a_connected_sensor():
    port = free_port(socket.SOCK_STREAM)
    radio = open_source(f"tcp-listen://127.0.0.1:{port}")
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        with socket.create_connection(("127.0.0.1", port)) as sensor:
            with socket.create_connection(("127.0.0.1", port)):
                listen_until(hub, lambda: radio.health.refused == 1)
            sensor.sendall(esp32_lines(10))
        listen_until(hub, lambda: radio.health.packets == 10)
        with socket.create_connection(("127.0.0.1", port)) as successor:
            successor.sendall(esp32_lines(10))
            assert len(times(listen_until(hub, lambda: radio.health.packets == 20))) == 10


def test_a_fifo_is_followed_from_writer_to_writer_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(bytestream, "QUEUE_PIECES", 2)
    fifo = tmp_path / "csi"
    os.mkfifo(fifo)
    radio = open_source(f"file:{fifo}")
    with Hub({"hall": radio}) as hub:
        for total in (500, 1000):
            writer = threading.Thread(target=fifo.write_bytes, args=[esp32_lines(500)], daemon=True)
            writer.start()
            listen_until(hub, lambda total=total: radio.health.packets == total)
            writer.join()
    assert (radio.health.dropped, radio.health.skipped) == (0, 0)


@pytest.mark.parametrize("old_lines", [20, 1000])
def test_a_growing_file_gives_only_what_is_new(tmp_path, old_lines):
    log = tmp_path / "log.csv"
    log.write_bytes(esp32_lines(old_lines, rssi=-70))
    radio = open_source(str(log))
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        with log.open("ab") as file:
            file.write(esp32_lines(30, first=old_lines))
        blocks = listen_until(hub, lambda: radio.health.packets >= 30)
        log.unlink()
        log.write_bytes(esp32_lines(5))
        blocks += listen_until(hub, lambda: radio.health.packets >= 35)
    assert concatenate(blocks).rssi_dbm.tolist() == [-50] * 35
    assert np.all(np.diff(times(blocks)) > 0)


def test_a_growing_pcap_is_joined_in_the_middle(tmp_path, real_recordings):
    data = (real_recordings / "formats/nexmon/pi_output-40.pcap").read_bytes()
    log = tmp_path / "log.pcap"
    log.write_bytes(data[: len(data) // 2])
    radio = open_source(str(log))
    with Hub({"pi": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        with log.open("ab") as file:
            file.write(data[len(data) // 2 :])
        listen_until(hub, lambda: radio.health.packets >= 990)
    assert radio.health.packets <= 1002


def test_a_replay_keeps_time_and_loops_with_a_gap(tmp_path):
    (tmp_path / "log.csv").write_bytes(esp32_lines(200))
    radio = open_source("replay:log.csv?speed=10&loop=true", base_dir=tmp_path)
    with Hub({"hall": radio}) as hub:
        started_s = time.monotonic()
        played_s = times(listen_until(hub, lambda: radio.health.packets >= 400))
    assert time.monotonic() - started_s >= played_s[-1] / 10
    assert np.flatnonzero(np.diff(played_s[:400]) > 3).tolist() == [199]


def test_a_replay_of_a_missing_file_says_so(tmp_path):
    radio = open_source("replay:missing.csv", base_dir=tmp_path)
    with Hub({"hall": radio}) as hub:
        hub.poll()
    assert "missing.csv" in radio.problem


RECORDINGS = {
    "intel": "recordings/bjtu/bedroom/walk-s1-01.dat",
    "esp32": "recordings/living/motion-06.txt",
    "nexmon": "recordings/xaxm/motion-01.pcap",
}


@pytest.mark.parametrize(
    ("radio_name", "transport"),
    [("esp32", "serial"), ("intel", "tcp"), ("nexmon", "fifo"), ("nexmon", "replay")],
)
def test_a_real_recording_gives_the_same_events_live_as_from_its_file(
    radio_name, transport, real_recordings, board, tmp_path
):
    path = real_recordings / RECORDINGS[radio_name]
    data, packets = path.read_bytes(), sum(map(len, stillroom.read_streams(path)))
    port, fifo = free_port(socket.SOCK_STREAM), tmp_path / "fifo"
    os.mkfifo(fifo)

    def send_tcp(data):
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(data)

    url, send = {
        "serial": (board.url, board.write),
        "tcp": (f"tcp-listen://127.0.0.1:{port}", send_tcp),
        "fifo": (str(fifo), fifo.write_bytes),
        "replay": (f"replay:{path}?speed=200", len),
    }[transport]
    radio = open_source(url)
    with Hub({"hall": radio}) as hub:
        blocks = listen_until(hub, lambda: radio.health.connected)
        threading.Thread(target=send, args=[data], daemon=True).start()
        blocks += listen_until(hub, lambda: radio.health.packets >= packets)
    with open_capture(path) as from_file:
        expected = watch(from_file, new_detector).events()
    assert expected
    assert watch(blocks, new_detector).events() == expected


@pytest.mark.parametrize(
    ("form", "speed"),
    [("{}", termios.B921600), ("file:{}", termios.B921600), ("{}?baud=115200", termios.B115200)],
)
def test_a_link_to_a_serial_port_is_one_even_if_it_appears_later(board, form, speed):
    board.unplug()
    radio = open_source(form.format(board.path))
    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.error)
        board.plug_in()
        listen_until(hub, lambda: radio.health.connected)
        assert termios.tcgetattr(board.slave)[4] == speed
        board.write(esp32_lines(10))
        listen_until(hub, lambda: radio.health.packets == 10)


def test_a_silent_connection_gives_way_to_a_radio():
    port = free_port(socket.SOCK_STREAM)
    radio = open_source(f"tcp-listen://127.0.0.1:{port}")

    def dial_again():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(esp32_lines(10))
        return radio.health.packets

    with Hub({"hall": radio}) as hub:
        listen_until(hub, lambda: radio.health.connected)
        with socket.create_connection(("127.0.0.1", port)):
            assert listen_until(hub, dial_again, 20)


@pytest.mark.parametrize(("url", "share"), [("tcp://127.0.0.1:9", 0.25), ("stdin:", 1)])
def test_a_live_link_can_be_thinned_but_a_pipe_cannot(url, share, monkeypatch):
    clock = SimpleNamespace(monotonic=count(0, 0.3).__next__, thread_time=float, sleep=float)
    monkeypatch.setattr("stillroom.sources.hub.time", clock)  # Each poll is 0.6 s after the last.
    radio = open_source(url)  # It is never opened.
    hub = Hub({"hall": radio}, thins=True)
    for _ in range(10):
        hub.poll()
    assert radio.thinning.kept_share == pytest.approx(share)
    radio._offer(esp32_lines(102))
    [batch] = hub.poll()
    kept = int(102 * share)
    assert (len(times(batch.blocks)), radio.health.thinned) == (kept, 102 - kept)
