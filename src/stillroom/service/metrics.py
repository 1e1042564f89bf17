"""The service's state in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar, get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stillroom.service.alarm.machine import AlarmState
from stillroom.service.alerts import AlertKind
from stillroom.service.schemas import SensorView, StateView, ZoneView

View = TypeVar("View")

TICK_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.1, 0.25, 1.0)


class PrometheusMetrics(Collector):
    def __init__(self, state: Callable[[], StateView], unsent: Callable[[], int]) -> None:
        self._state, self._unsent = state, unsent
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.alerts = Counter(dict.fromkeys(get_args(AlertKind), 0))
        self.tick_seconds = Histogram(
            "stillroom_tick_seconds",
            "Time to judge one tick's packets and publish the result",
            buckets=TICK_BUCKETS_S,
            registry=self._registry,
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        state = self._state()
        states = {name.value: name is state.alarm for name in AlarmState}
        yield _family("alarm_state", "1 for the present state", "state", states, float)
        yield _family("alerts_total", "Alerts since the start", "kind", self.alerts, float)
        yield _gauge("problems", "Things that need attention", len(state.problems))
        yield _gauge("outbox_notifications", "Notifications not yet delivered", self._unsent())
        blind_s = state.outage.blind_s if state.outage else 0
        yield _gauge("blind_seconds", "Length of the last outage", blind_s)

        sensors, zones, sources = state.sensors, state.zones, state.sources
        for name, meaning, read in _ROOM_METRICS:
            yield _family(f"zone_{name}", meaning, "zone", zones, read)
        for name, meaning, read in _ROOM_METRICS + _SENSOR_METRICS:
            yield _family(f"sensor_{name}", meaning, "sensor", sensors, read)
        for name, meaning, read in _SOURCE_METRICS:
            yield _family(f"source_{name}", meaning, "source", sources, read)


# No sample while unavailable: a 0 would read as quiet.
_MOTION = {"motion": 1, "quiet": 0, "unavailable": None}
_OCCUPIED = {"occupied": 1, "clear": 0, "unavailable": None}


def _confirmed(view: SensorView | ZoneView) -> bool | None:
    return None if view.state == "unavailable" else view.confirmed


# Of zones and of sensors alike.
_ROOM_METRICS: list[tuple[str, str, Callable[..., float | None]]] = [
    ("motion", "1 during motion", lambda s: _MOTION[s.state]),
    ("confirmed", "1 while its motion is taken for a person", _confirmed),
    ("occupied", "1 while someone is there, moving or not", lambda s: _OCCUPIED[s.presence]),
    ("breaths_per_minute", "The breathing rate; no medical device", lambda s: s.breaths_per_min),
]
_SENSOR_METRICS: list[tuple[str, str, Callable[..., float | None]]] = [
    ("available", "1 while it can tell quiet from motion", lambda s: s.state != "unavailable"),
    ("score", "The detector's latest score", lambda s: s.score),
    ("threshold", "The score at which motion begins", lambda s: s.threshold),
    ("rate_hertz", "Packets per second", lambda s: s.link.rate_hz),
    ("rssi_dbm", "Signal strength", lambda s: s.link.rssi_dbm),
    ("packets_total", "Packets decoded", lambda s: s.link.packets),
]
_SOURCE_METRICS: list[tuple[str, str, Callable[..., float | None]]] = [
    ("connected", "1 while it is open", lambda s: s.connected),
    ("bytes_total", "Bytes received", lambda s: s.received_bytes),
    ("dropped_total", "Datagrams or reads lost to a full queue", lambda s: s.dropped),
    ("thinned_total", "Packets left out, evenly, to keep up", lambda s: s.thinned),
    ("kept_ratio", "The share of packets that thinning now keeps", lambda s: s.kept_share),
    ("skipped_total", "Records that could not be decoded", lambda s: s.skipped),
    ("ignored_total", "Packets of senders not listed, or past the limit", lambda s: s.ignored),
]


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"stillroom_{name}", meaning, value=value)


def _family(
    name: str,
    meaning: str,
    label: str,
    views: Mapping[str, View],
    read: Callable[[View], float | None],
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"stillroom_{name}", meaning, labels=[label])
    for key, view in views.items():
        if (value := read(view)) is not None:
            family.add_metric([key], float(value))
    return family
