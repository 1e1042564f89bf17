import socket

import numpy as np
import pytest

from stillroom.errors import SettingError
from stillroom.sources import Hub, espectre, open_source, parse_address
from tests.formats.samples import sample
from tests.sources.espectre_board import ORIGIN, EspectreBoard
from tests.sources.radios import free_port, listen_until, times

CAPTURE = sample("espectre3", 50)


@pytest.fixture
def board():
    with EspectreBoard(CAPTURE) as board:
        yield board


def listen_for_packets(hub, source, count=60):
    wanted = source.health.packets + count
    return listen_until(hub, lambda: source.health.packets >= wanted)


def test_the_stream_arrives_whole_and_goes_on_after_the_board_drops_it(board):
    source = open_source(board.url)
    with Hub({"": source}) as hub:
        blocks = listen_for_packets(hub, source)
        board.end_session()
        blocks += listen_until(hub, lambda: len(board.requests) > 1)
        blocks += listen_for_packets(hub, source)
    csi = np.concatenate([block.csi for block in blocks])[:60]
    first = (CAPTURE.csi == csi[0]).all(axis=(1, 2)).argmax()
    np.testing.assert_array_equal(csi, CAPTURE.csi[(first + np.arange(60)) % 50])
    assert {block.stream.sender for block in blocks} == {"0000020000000001"}
    assert (np.diff(times(blocks)) >= 0).all()
    assert (source.health.format, source.health.skipped) == ("espectre3", 0)


@pytest.mark.parametrize(
    ("setting", "sent", "words"),
    [
        ("", None, "sends none by itself"),
        ("?origin=https://other.example", "https://other.example", "not https://other.example"),
    ],
)
def test_only_the_owners_origin_is_sent_and_a_403_is_explained(board, setting, sent, words):
    source = open_source(board.bare_url + setting)
    with Hub({"": source}) as hub:
        listen_until(hub, lambda: len(board.requests) >= 3)
        assert words in source.problem
        assert "?origin=" in source.problem
    assert {request["Origin"] for request in board.requests} == {sent}
    assert (source.health.connected, source.health.bytes) == (False, 0)


def test_a_second_reader_is_told_why_and_takes_over_when_the_first_leaves(board):
    first, second = open_source(board.url), open_source(board.url)
    with Hub({"": first}) as hub:
        listen_for_packets(hub, first, 1)
        with Hub({"": second}) as other:
            listen_until(other, lambda: second.health.error)
            assert "one program at a time" in second.problem
            first.close()
            listen_for_packets(other, second, 1)
            assert second.problem is None


@pytest.mark.parametrize(
    ("fault", "value", "words"),
    [
        ("refusal", 503, "restarting"),
        ("refusal", 404, "no CSI stream"),
        ("refusal", 302, "HTTP 302"),
        ("is_silent", True, "sends no CSI"),
    ],
)
def test_a_fault_is_explained_until_it_is_over(board, monkeypatch, fault, value, words):
    monkeypatch.setattr(espectre, "RECONNECT_AFTER_S", 1.0)
    setattr(board, fault, value)
    source = open_source(board.url)
    with Hub({"": source}) as hub:
        listen_until(hub, lambda: words in (source.health.error or ""))
        setattr(board, fault, None)
        listen_for_packets(hub, source, 1)


def test_a_port_that_is_closed_or_speaks_no_http_is_explained():
    port = free_port(socket.SOCK_STREAM)
    source = open_source(f"espectre://127.0.0.1:{port}")
    with Hub({"": source}) as hub:
        listen_until(hub, lambda: "direct_api" in (source.health.error or ""))
        with socket.create_server(("127.0.0.1", port)) as listener, listener.accept()[0] as link:
            link.sendall(b"CSI_DATA,1,2,3\r\n\r\n")
            listen_until(hub, lambda: "not HTTP" in source.health.error)


def test_the_port_may_be_left_out_and_an_origin_is_tidied():
    address = parse_address("espectre://Board.local?origin=HTTPS://Maker.example/")
    assert (address.host, address.port, address.origin) == ("board.local", 62587, ORIGIN)
    assert parse_address("espectre://board.local").origin is None


@pytest.mark.parametrize("origin", ["", "maker.example", "https://a/b", "https://a%0D%0AX:%201"])
def test_an_origin_must_be_one(origin):
    with pytest.raises(SettingError, match="origin: write it as https://SITE"):
        parse_address(f"espectre://127.0.0.1?origin={origin}")
