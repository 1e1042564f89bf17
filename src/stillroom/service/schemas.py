"""What the service shows of itself. Fields that end in `_at` are Unix times in seconds."""

from typing import Literal

from pydantic import BaseModel

from stillroom.service.alarm.machine import AlarmState, ArmMode
from stillroom.service.alarm.zones import SensorState
from stillroom.service.storage.incidents import IncidentKind, IncidentMark

OccupancyState = Literal["occupied", "clear", "unavailable"]


class CellView(BaseModel):
    """A class that a model knows. A location model's have a place where its labels gave one."""

    label: str
    x_m: float | None = None
    y_m: float | None = None


class RecognitionView(CellView):
    """The activity or position that a model recognises now."""

    confidence: float


class DeliveryView(BaseModel):
    """How a test alert fared with one recipient."""

    recipient: str
    """Its place in the config."""
    delivered: bool
    cause: str | None


class LearningView(BaseModel):
    """What one sensor made of a false alarm."""

    sensor: str
    learnt: bool
    reason: str | None
    """Why it refused."""


class LinkView(BaseModel):
    sender: str
    format: str
    rate_hz: float
    rssi_dbm: float | None
    packets: int
    skipped: int
    """Damaged records that can only be its own. The rest count in its source alone."""
    silent_s: float | None
    """Since the last packet; null if none has come."""


class SensorView(BaseModel):
    state: SensorState
    reason: str | None
    """Why it is unavailable, for people."""
    confirmed: bool
    """Its motion was taken for a person. Only this raises the alarm."""
    presence: OccupancyState
    """Whether someone is there, moving or not. It raises no alarm."""
    breaths_per_min: float | None
    """Only while it can be trusted. This is no medical device."""
    seen: str | None
    """What it sees that is no person, for people."""
    score: float | None
    level: float | None
    """The score from 0, which is calm, to 1, which confirms a person."""
    threshold: float
    sensitivity: float
    method: str
    source: str
    """Its key in `sources`."""
    link: LinkView
    simulated: bool
    removable: bool
    """It has a sender, which can be forgotten."""
    activity: RecognitionView | None
    position: RecognitionView | None
    activities: list[str]
    """Empty without an activity model."""
    cells: list[CellView]
    """Empty without a location model."""


class NewSenderView(BaseModel):
    """A steady sender that is no sensor. It counts for nothing until the owner accepts it."""

    source: str
    sender: str
    rate_hz: float
    is_silent: bool
    may_replace: list[str]
    """The sensors of its source that are unavailable."""


class ZoneView(BaseModel):
    state: SensorState
    confirmed: bool
    presence: OccupancyState
    """Occupied if any of its sensors says so, and clear only if all do."""
    breaths_per_min: float | None
    """Only while its sensors that have one agree. This is no medical device."""
    sensors: list[str]
    modes: list[ArmMode]
    armed: bool


class SourceView(BaseModel):
    connected: bool
    error: str | None
    received_bytes: int
    dropped: int
    """Datagrams or reads lost because they came faster than they were taken."""
    thinned: int
    """Packets left out, evenly over its sensors, because the service could not keep up."""
    kept_share: float
    """Of its packets at present; 1 unless they are being thinned."""
    skipped: int
    """Records that could not be decoded."""
    ignored: int
    """Packets of senders that are not listed, or past the limit on senders."""


class Outage(BaseModel):
    """The last time in which the service was not running, or hung."""

    ended_at: float
    blind_s: float


class ClipView(BaseModel):
    sensor: str
    duration_s: float
    onset_s: float
    """Where in the clip the incident began."""


class IncidentView(BaseModel):
    id: int
    kind: IncidentKind
    summary: str
    started_at: float
    ended_at: float | None
    mode: ArmMode
    triggered: bool
    """False for an entry that was disarmed in time."""
    zones: list[str]
    sensors: list[str]
    mark: IncidentMark | None
    simulated: bool
    clips: list[ClipView]
    learnt_by: list[str]
    """The sensors that were taught to ignore its cause."""
    acknowledged: bool
    ignored: bool
    """The panel in charge did not react to it."""
    disarmed_by: str | None
    """Whose PIN ended it, if that PIN has a name."""


class StateView(BaseModel):
    alarm: AlarmState
    mode: ArmMode | None
    remaining_s: float | None
    """Of the exit delay, the entry delay or the time triggered."""
    changed_at: float
    changed_by: str
    changed_by_name: str | None
    """Whose PIN made that change, if it took one that has a name."""
    in_charge: str | None
    """The name of the panel that Stillroom follows, and where the arming is done."""
    in_charge_unheard: bool
    """That panel's state is not known, so `alarm` is the last that it told."""
    left_out: list[str]
    """The zones that do not count until the alarm is disarmed."""
    pin_set: bool
    """If so, whatever would weaken an armed alarm needs it."""
    unguarded: list[str]
    """The sensors that the mode relies on and that cannot see."""
    still_inside: list[str]
    """The zones in which someone seems to have stayed when it was armed away, while occupied."""
    simulated: bool
    sensors: dict[str, SensorView]
    zones: dict[str, ZoneView]
    new_senders: list[NewSenderView]
    sources: dict[str, SourceView]
    problems: list[str]
    outage: Outage | None
    unacknowledged: list[IncidentView]
    """Alarms first, then lost sensors and outages while armed; at most 20."""
    incidents_revision: int
    """Changes whenever the list of incidents does."""
    now_at: float


class ChartRows(BaseModel):
    """A sensor's packets and scores at ten rows per second of packet time. Gaps have no rows."""

    time_s: list[float]
    amplitude_db: list[list[float]]
    """`(row, column)`: at most 64 columns across the band, against the packet's mean power."""
    score: list[float | None]
    motion: list[bool]
    confirmed: list[bool]
    threshold: float


class ReplayRows(ChartRows):
    is_growing: bool
    """The clip is still being recorded, and its file is not whole yet."""


class TimelineSpan(BaseModel):
    state: AlarmState | SensorState | Literal["blind"]
    confirmed: bool = False
    """Of motion: it was taken for a person."""
    by_name: str | None = None
    """Of an alarm state: whose PIN brought it about."""
    start_at: float
    end_at: float


class TimelineView(BaseModel):
    start_at: float
    end_at: float
    alarm: list[TimelineSpan]
    """Alarm states, and `blind` where the service was not running."""
    sensors: dict[str, list[TimelineSpan]]
    incidents: list[IncidentView]
