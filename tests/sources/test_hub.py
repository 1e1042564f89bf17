import math
from types import SimpleNamespace

from stillroom.sources import Hub, Source, hub, parse_address


class Backlog(Source):
    """Gains `per_tick` slices each tick. Decoding one moves a pretend processor clock on."""

    clock_s = 0.0

    def __init__(self, per_tick, cost_s):
        super().__init__(parse_address("stdin:"))
        self.per_tick, self.cost_s = per_tick, cost_s
        self.taken, self.history = 0, []

    def receive(self):
        self.taken += 1
        return self.taken < self.per_tick

    def decode(self):
        Backlog.clock_s += self.taken * self.cost_s
        self.history.append(self.taken)
        self.taken = 0
        return []

    def close(self):
        pass


def test_costly_floods_cannot_take_the_time_that_a_busy_port_needs(monkeypatch):
    def now_s():
        return Backlog.clock_s

    def sleep(seconds):
        Backlog.clock_s += seconds

    monkeypatch.setattr(
        hub, "time", SimpleNamespace(thread_time=now_s, monotonic=now_s, sleep=sleep)
    )
    busy = Backlog(per_tick=16, cost_s=0.0003)
    costly, cheap = Backlog(math.inf, cost_s=0.005), Backlog(math.inf, cost_s=0.00001)
    with Hub({"costly": costly, "cheap": cheap, "busy": busy}) as sources:
        for _ in range(10):
            sources.poll()
        started_s = Backlog.clock_s
        for _ in range(5):
            sources.poll()
    assert busy.history[-5:] == [16] * 5
    assert cheap.history[:2] == [hub.MAX_SLICES, 2 * hub.MAX_SLICES]
    assert Backlog.clock_s - started_s < 5 * 1.5 * hub.POLL_S


def test_a_pipe_that_is_always_full_gives_no_larger_blocks(monkeypatch):
    monkeypatch.setattr(hub, "BACKLOG_SHARE", 100)
    monkeypatch.setattr(Backlog, "may_be_thinned", False)
    pipe = Backlog(math.inf, cost_s=0.0)
    with Hub({"pipe": pipe}) as sources:
        for _ in range(3):
            sources.poll()
    assert pipe.history == [hub.MAX_SLICES] * 3


def test_a_decoder_that_fails_does_not_stop_the_other_sources(caplog):
    broken, healthy = Backlog(1, cost_s=None), Backlog(1, cost_s=0.0)
    with Hub({"broken": broken, "healthy": healthy}) as sources:
        for _ in range(3):
            sources.poll()
    assert (healthy.history, broken.health.skipped, len(caplog.records)) == ([1] * 3, 3, 1)
