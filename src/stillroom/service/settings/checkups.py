"""`doctor`'s findings, for a service that holds the radios itself."""

from pathlib import Path

from pydantic import BaseModel

from stillroom.formats.diagnosis import StreamProblem
from stillroom.formats.meter import meter_streams
from stillroom.service import status
from stillroom.service.alarm_system import AlarmSystem
from stillroom.service.sensors.history import join_parts
from stillroom.service.settings.typed_addresses import check_source
from stillroom.sources import open_source
from stillroom.sources.checkup import Checkup, assess, examine, rightly_set_url

LISTEN_S = 3.0
RECENT_S = 5.0


class FindingView(BaseModel):
    name: str
    message: str
    fatal: bool


class CheckupView(BaseModel):
    source: str
    """For a serial port, at the baud rate that the board turned out to send at."""
    usable: bool
    rate_hz: float | None
    rssi_dbm: float | None
    findings: list[FindingView]


def check_sensor(system: AlarmSystem, name: str, now_s: float) -> CheckupView:
    """From the packets that it has just judged."""
    with system.lock:
        sensor = system.registry[name]
        source, url = system.sources[sensor.setup.source], sensor.setup.entry.source
        stream = None if sensor.is_silent(now_s) else sensor.main_stream(now_s)
        parts = stream.history.parts() if stream else ()
        reason = status.reason(sensor, system.admission, source, now_s)
    if not parts:
        silence = StreamProblem("no-packets", reason or source.why_no_packets(), is_fatal=True)
        return _view(url, Checkup(source.health, [], [silence]))
    recent = join_parts(parts, float(parts[-1].capture.time_s[-1]) - RECENT_S).capture
    return _view(url, assess(source, meter_streams([recent]), silence=None))


def check_new_source(url: str, folder: Path) -> CheckupView:
    """Listen for a few seconds to one that no sensor reads."""
    check_source(url, folder)
    source = open_source(url, base_dir=folder)
    checkup = examine(source, LISTEN_S)
    if better := rightly_set_url(source, checkup):
        url, checkup = better, examine(open_source(better, base_dir=folder), LISTEN_S)
    return _view(url, checkup)


def _view(url: str, checkup: Checkup) -> CheckupView:
    busiest = checkup.streams[0] if checkup.streams else None
    return CheckupView(
        source=url,
        usable=checkup.is_usable,
        rate_hz=busiest.rate_hz if busiest else None,
        rssi_dbm=busiest.rssi_dbm if busiest else None,
        findings=[
            FindingView(name=name, message=message, fatal=is_fatal)
            for name, message, is_fatal in checkup.problems
        ],
    )
