"""Many boards on a real port and the real detector, on a clock that only pretend work moves."""

import logging
import time
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from stillroom.detect.methods import new_detector
from stillroom.detect.verdicts import State
from stillroom.detect.watch import watch
from stillroom.formats import DatagramDecoder
from stillroom.service import status
from stillroom.service.metrics import PrometheusMetrics
from stillroom.service.sensors.history import join_parts
from stillroom.service.wording import listing
from stillroom.sources import Hub, hub, source, udp
from tests.service.stepped_system import QUIET, SteppedSystem
from tests.sources.radios import MAC, esp32_line, free_port, send_udp

RATE_HZ = 100
WALK_S = 5


@cache
def line(index, *, moving):
    return esp32_line(index, moving=moving)


class BusyHouse:
    """The boards start one by one. `tick_s` and `packet_s` are what the work costs."""

    def __init__(self, folder, monkeypatch, boards, *, one_host, thins):
        self.port, self.names = free_port(), [f"s{board}" for board in range(boards)]
        self.macs = [f"1a:00:00:00:01:{board:02x}" for board in range(boards)]
        self.hosts = [f"127.0.0.{1 if one_host else 2 + board}" for board in range(boards)]
        url = f"udp://127.0.0.1:{self.port}"
        pairs = zip(self.names, self.macs, strict=True)
        self.system = SteppedSystem(
            folder, [{"name": name, "source": url, "sender": mac} for name, mac in pairs]
        )
        self.tick_s = self.packet_s = 0.0
        self.walks_from_s = np.inf
        self.sent, self.turns, self._started_s = 0, 0, self.system.steady_s
        clock = SimpleNamespace(
            monotonic=lambda: self.system.steady_s,
            thread_time=lambda: self.system.steady_s,
            time=lambda: 0.0,  # so that the kernel's stamps give way to the time of reading
            sleep=self.system.wait,
        )
        for module in (hub, source, udp):
            monkeypatch.setattr(module, "time", clock)
        feed = DatagramDecoder.feed

        def costly_feed(decoder, datagrams, arrivals_s):
            self.turns += 1
            self.system.wait(self.packet_s * len(datagrams))
            return feed(decoder, datagrams, arrivals_s)

        monkeypatch.setattr(DatagramDecoder, "feed", costly_feed)
        self.source = self.system.parts.sources["s0"]
        self.hub = Hub({"s0": self.source}, thins=thins)

    @property
    def now_s(self):
        return self.system.steady_s - self._started_s

    def lines(self, first, after):
        return [line(i, moving=i >= self.walks_from_s * RATE_HZ) for i in range(first, after)]

    def run(self, seconds, *, silent=()):
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            before, self.sent = self.sent, int(self.now_s * RATE_HZ)
            for board, (mac, host) in enumerate(zip(self.macs, self.hosts, strict=True)):
                own = self.lines(max(before - 7 * board, 0), self.sent - 7 * board)
                if board not in silent:
                    send_udp(self.port, [x.replace(MAC.encode(), mac.encode()) for x in own], host)
                    self.source.receive()  # The kernel's queue may be small, and is not the point.
            self.system.parts.tick(self.hub.poll())
            self.system.wait(self.tick_s)
        return self.system.state

    def judged(self, name, last_s=np.inf):
        history = self.system.parts.registry[name].streams[0].history
        return join_parts(history.parts(), history.newest.time_s[-1] - last_s)


@pytest.fixture
def new_house(tmp_path, monkeypatch):
    houses = []

    def start(boards=8, *, one_host=False, thins=True):
        house = BusyHouse(tmp_path / "state", monkeypatch, boards, one_host=one_host, thins=thins)
        houses.append(house)
        house.hub.__enter__()
        return house

    yield start
    for house in houses:
        house.hub.__exit__()
        house.system.stop()


def test_packets_that_are_held_give_the_verdicts_of_a_file_and_no_later(new_house):
    house = new_house(boards=3)
    house.walks_from_s = WALK_S
    [whole] = DatagramDecoder().feed(house.lines(0, 900), np.zeros(900))
    [event] = watch(whole).events()
    sensor = house.system.parts.registry
    for time_s, shows in (event.start_s, "moved_at_s"), (event.confirmed_s, "confirmed_at_s"):
        house.run(time_s - 2 * hub.POLL_S - house.now_s)
        assert getattr(sensor["s0"], shows) == -np.inf
        house.run(time_s + 3 * hub.POLL_S - house.now_s)
        assert getattr(sensor["s0"], shows) > -np.inf
    house.run(9 - house.now_s)
    assert house.turns < 3 * 9 * 10  # where a turn in every tick would be 33 a second
    expected = new_detector().process(whole)
    for name in house.names:
        verdicts = house.judged(name).verdicts
        count = len(verdicts.state)
        assert verdicts.state[-1] == State.CONFIRMED
        assert verdicts.state.tolist() == expected.state[:count].tolist()
        np.testing.assert_allclose(verdicts.score, expected.score[:count], atol=1e-6)


@pytest.mark.parametrize("one_host", [False, True])
def test_past_its_limit_every_sensor_is_thinned_alike_and_evenly(new_house, one_host, caplog):
    house = new_house(one_host=one_host)
    assert house.run(5).problems == []
    house.tick_s = 0.6
    with caplog.at_level(logging.WARNING):
        state = house.run(12)
    assert state.sources["s0"].kept_share == pytest.approx(0.25, abs=0.01)
    for name in house.names:
        steps = np.diff(house.judged(name, last_s=3).capture.time_s) * RATE_HZ
        assert steps.mean() == pytest.approx(4, abs=0.2)
        assert np.ptp(steps.round()) <= 1
    assert {sensor.state for sensor in state.sensors.values()} == {"quiet"}
    assert state.problems == [f"{listing(house.names)}: {status.THINNED}"]
    assert caplog.text.count(status.THINNED) == 1
    metrics = PrometheusMetrics(lambda: state, lambda: 0).text().decode()
    assert f'source_thinned_total{{source="s0"}} {state.sources["s0"].thinned}.0' in metrics

    house.walks_from_s = house.now_s
    assert {sensor.state for sensor in house.run(5).sensors.values()} == {"motion"}
    house.tick_s = 0.0
    assert house.run(source.RECENT_S + 4).problems == []
    sent = sum(house.sent - 7 * board for board in range(8))
    state = house.run(0.5, silent=range(8))
    judged = sum(sensor.link.packets for sensor in state.sensors.values())
    assert judged + state.sources["s0"].thinned == sent


def test_twice_the_work_that_fits_leaves_it_under_half_a_second_behind(new_house):
    house = new_house()
    house.run(5)
    house.packet_s = 2 / (8 * RATE_HZ)
    house.run(15)
    for _ in range(50):
        assert {sensor.state for sensor in house.run(0.1).sensors.values()} == {"quiet"}
        assert house.source.waited_s < 0.5


@pytest.mark.parametrize("kept_share", [0.02, 0.002])
def test_a_sensor_that_is_thinned_until_it_cannot_see_is_unavailable(new_house, kept_share):
    house = new_house()
    house.run(5)
    house.source.thinning.note_wait = lambda *_: None
    house.source.thinning.kept_share = kept_share
    house.run(8, silent=[7])
    for _ in range(20):
        sensors = house.run(0.5, silent=[7]).sensors
        assert {sensor.state for sensor in sensors.values()} == {"unavailable"}
    reasons = [sensor.reason for sensor in sensors.values()]
    assert reasons == [*[status.THINNED_BLIND] * 7, status.STOPPED]


def test_what_queued_up_in_one_stall_is_judged_whole(new_house):
    house = new_house(boards=2)
    house.run(5)
    house.system.wait(1.5)
    assert house.run(2).sources["s0"].thinned == 0
    assert np.diff(house.judged("s0").capture.time_s).max() < 1.5 / RATE_HZ


def test_a_hub_thins_only_if_it_is_asked_to(new_house):
    house = new_house(thins=False)
    house.tick_s = 0.6
    assert house.run(8).sources["s0"].thinned == 0


def test_a_slow_link_is_trusted_again_as_soon_as_it_keeps_all_its_packets(new_system):
    system = new_system()
    system.run(3, hall=QUIET)
    port = system.parts.sources["hall"]
    for kept_share, expected in (0.5, "unavailable"), (1.0, "quiet"):
        port.thinning.kept_share, port.health.last_thinning_s = kept_share, time.monotonic()
        for _ in range(4):
            system.run(0.9)
            system.run(0.1, hall=QUIET)
        assert system.sensors == {"hall": expected}


def test_a_full_queue_is_a_problem_of_every_sensor_on_its_source(new_system):
    shared = [{"name": name, "source": "file:hall", "sender": name} for name in ("hall", "den")]
    system = new_system([*shared, "loft"])
    system.parts.sources["hall"].health.last_drop_s = time.monotonic()
    assert system.state.problems == [f"hall, den: {status.DROPPED}"]
