"""From the service's working parts to the views that it hands out."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

from stillroom.service.control.controller import AlarmController
from stillroom.service.schemas import (
    IncidentView,
    LinkView,
    NewSenderView,
    SensorView,
    SourceView,
    TimelineSpan,
    TimelineView,
    ZoneView,
)
from stillroom.service.sensors.admission import Admission
from stillroom.service.sensors.chart import finite
from stillroom.service.sensors.health import MAX_SILENCE_S
from stillroom.service.sensors.occupancy import OccupancyReading, sensor_occupancy, zone_occupancy
from stillroom.service.sensors.registry import SensorRegistry
from stillroom.service.sensors.sensor import Sensor, WatchedStream
from stillroom.service.storage.incidents import Incident
from stillroom.service.storage.timeline import ALARM, StateSpan
from stillroom.service.wording import listing, summary
from stillroom.sources import Source

NEW_BOARD = "silent, but a new sender is heard; if that replaces it, say so on the dashboard"
REASONS = {
    "frozen": "it repeats the same frames; restart the radio",
    "patchy": "it keeps going blind; move the radios closer, or change the channel",
    "undecided": "warming up; if this lasts, have the radio send more packets a second",
}
THINNED = (
    "this computer cannot keep up, so packets are thinned evenly: "
    "lower the radios' packet rate, or use fewer sensors"
)
THINNED_BLIND = "too few of its packets are left after thinning, since this computer cannot keep up"
DROPPED = (
    "packets are lost because the source's queue is full: lower the packet rate, "
    "or for UDP raise net.core.rmem_max"
)
STARTING = "waiting for its first packets"
STOPPED = "no packets are coming any more: check the board's power, and that it is in range"
NEVER_HEARD = (
    "no packets have come from it, though its source works: check the board's power, "
    "where it sends to, and its `sender` in the config"
)


def reason(sensor: Sensor, admission: Admission, source: Source, now_s: float) -> str | None:
    fault = sensor.fault(now_s)
    if fault is None:
        return None
    if source.is_thinned and sensor.sender is not None and source.hears(sensor.sender):
        return THINNED_BLIND
    if fault != "silent":
        stream = sensor.main_stream(now_s)
        return (stream and fault == "undecided" and stream.explanation) or REASONS[fault]
    heard = [
        n for n in admission.new_senders() if n.setup is sensor.setup and not n.is_silent(now_s)
    ]
    if sensor.sender is None and (hopefuls := [n for n in heard if not admission.is_stranger(n)]):
        trial = max(hopefuls, key=lambda new: new.packets).trial
        return (trial and reason(trial, admission, source, now_s)) or REASONS["undecided"]
    if any(new.is_steady for new in heard):
        return NEW_BOARD
    has_worked = sensor.sender is not None  # perhaps before a restart
    if source.problem:
        return source.why_no_packets(has_worked=has_worked)
    if not sensor.packets and now_s - sensor.created_s < MAX_SILENCE_S:
        return STARTING
    return STOPPED if has_worked else NEVER_HEARD


def source_problems(registry: SensorRegistry, sources: Mapping[str, Source]) -> list[str]:
    """Each names the sensors that it touches. They hold no figures, so that each is logged once."""
    thinned = {name for name, source in sources.items() if source.is_thinned}
    dropping = {name for name, source in sources.items() if source.is_dropping}
    return [
        f"{listing([n for n, s in registry.sensors.items() if s.setup.source in own])}: {fault}"
        for own, fault in ((thinned, THINNED), (dropping, DROPPED))
        if own
    ]


def new_sender_views(
    registry: SensorRegistry, admission: Admission, now_s: float
) -> list[NewSenderView]:
    lost = registry.lost()
    return [
        NewSenderView(
            source=new.setup.source,
            sender=new.sender,
            rate_hz=round(new.rate_hz, 1),
            is_silent=new.is_silent(now_s),
            may_replace=[
                name
                for name in lost
                if registry[name].setup is new.setup or admission.is_tied_to_another(name, new)
            ],
        )
        for new in admission.new_senders()
        if new.is_steady
    ]


def sensor_problems(
    registry: SensorRegistry, admission: Admission, sources: Mapping[str, Source], now_s: float
) -> list[str]:
    """Sensors that share a fault share a line."""
    names: dict[str, list[str]] = {}
    for name in registry.lost():
        sensor = registry[name]
        is_starting = not sensor.has_worked and now_s - sensor.created_s < MAX_SILENCE_S
        if not is_starting and (
            fault := reason(sensor, admission, sources[sensor.setup.source], now_s)
        ):
            names.setdefault(fault, []).append(name)
    for name, models in registry.recognising.items():
        for model in models.running:
            if fault := model.problem:
                names.setdefault(fault, []).append(name)
    return [f"{listing(sensors)}: {fault}" for fault, sensors in names.items()]


def sensor_view(
    name: str, registry: SensorRegistry, admission: Admission, source: Source, now_s: float
) -> SensorView:
    sensor = registry[name]
    setup, stream = sensor.setup, sensor.deciding_stream(now_s)
    main = None if sensor.is_silent(now_s) else sensor.main_stream(now_s)
    rssi_dbm = main.history.newest.rssi_dbm if main else None
    occupancy = sensor_occupancy(sensor, now_s)
    return SensorView(
        state=sensor.state,
        reason=reason(sensor, admission, source, now_s),
        confirmed=sensor.is_confirmed,
        presence=occupancy.state,
        breaths_per_min=_breaths_per_min(occupancy),
        seen=stream.explanation if stream and sensor.state != "unavailable" else None,
        level=_level(stream) if stream and sensor.state != "unavailable" else None,
        score=finite(stream.score) if stream and sensor.state != "unavailable" else None,
        threshold=stream.detector.threshold if stream else setup.threshold,
        sensitivity=registry.sensitivity(name),
        method=setup.method,
        source=setup.source,
        link=LinkView(
            sender=sensor.sender or "",
            format=stream.history.newest.stream.format if stream else "",
            rate_hz=round(main.history.rate_hz, 1) if main else 0.0,
            rssi_dbm=None if rssi_dbm is None else finite(rssi_dbm.item(-1)),
            packets=sensor.packets,
            skipped=0 if sensor.sender is None else source.skipped_of(sensor.sender),
            silent_s=finite(now_s - sensor.heard_at_s),
        ),
        simulated=sensor.simulated,
        removable=sensor.sender is not None,
        activity=registry.answer(name, "activity"),
        position=registry.answer(name, "position"),
        activities=[cell.label for cell in registry.classes(name, "activity")],
        cells=registry.classes(name, "position"),
    )


def _breaths_per_min(occupancy: OccupancyReading) -> float | None:
    return occupancy.breaths_per_min and round(occupancy.breaths_per_min, 1)


def _level(stream: WatchedStream) -> float | None:
    # One unit of score under its threshold is as calm as any method gets.
    calm = stream.detector.threshold - 1
    share = (stream.score - calm) / (stream.detector.confirming_threshold - calm)
    return finite(min(max(share, 0.0), 1.0))


def zone_views(
    registry: SensorRegistry, controller: AlarmController, now_s: float
) -> dict[str, ZoneView]:
    return {
        zone.name: ZoneView(
            state=reading.state,
            confirmed=bool(reading.witnesses),
            presence=occupancy.state,
            breaths_per_min=_breaths_per_min(occupancy),
            sensors=list(zone.sensors),
            modes=list(zone.modes),
            armed=controller.guards(zone, controller.panel.guarded_mode),
        )
        for zone in registry.zones
        for reading in [zone.judge(registry.sensors, now_s)]
        for occupancy in [zone_occupancy(zone, registry.sensors, now_s)]
    }


def source_view(source: Source, ignored: int) -> SourceView:
    health = source.health
    return SourceView(
        connected=health.connected,
        error=source.problem,
        received_bytes=health.bytes,
        dropped=health.dropped,
        thinned=health.thinned,
        kept_share=round(source.thinning.kept_share, 3),
        skipped=health.skipped,
        ignored=health.refused + ignored,
    )


def incident_view(incident: Incident) -> IncidentView:
    return IncidentView.model_validate(asdict(incident) | {"summary": summary(incident)})


def timeline_view(
    spans: Iterable[StateSpan],
    sensors: Mapping[str, str],
    incidents: Iterable[Incident],
    start_at: float,
    end_at: float,
) -> TimelineView:
    """`sensors` has the lasting id of each name, which is what spans go by."""
    lines: dict[str, list[TimelineSpan]] = {id: [] for id in (ALARM, *sensors.values())}
    for sensor, signed, first_at, last_at in sorted(set(spans), key=lambda span: span.start_at):
        if sensor in lines and last_at > start_at and first_at < end_at:
            cut = {"start_at": max(first_at, start_at), "end_at": min(last_at, end_at)}
            state, _, person = signed.partition(" ")
            what: dict[str, object] = {"state": state, "by_name": person or None}
            if state == "confirmed":
                what = {"state": "motion", "confirmed": True}
            lines[sensor].append(TimelineSpan.model_validate(what | cut))
    return TimelineView(
        start_at=start_at,
        end_at=end_at,
        alarm=lines[ALARM],
        sensors={name: lines[id] for name, id in sensors.items()},
        incidents=[incident_view(incident) for incident in incidents],
    )
