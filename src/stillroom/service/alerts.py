"""What the owner is told, by notification and as an MQTT event."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from stillroom.service import wording
from stillroom.service.alarm.machine import ArmMode
from stillroom.service.storage.incidents import Incident

AlertKind = Literal[
    "intrusion",
    "tamper",
    "outage",
    "unguarded",
    "still_inside",
    "unheard",
    "silenced",
    "stopped",
    "damage",
    "wrong_pins",
    "refused",
    "test",
]

ALERT_TITLES: dict[AlertKind, str] = {
    "intrusion": "Motion",
    "tamper": "Sensor lost",
    "outage": "The alarm was off",
    "unguarded": "Not all rooms are guarded",
    "still_inside": "Someone may still be inside",
    "unheard": "Motion",
    "silenced": "The alarm was silenced",
    "stopped": "The alarm is off",
    "damage": "Stored state damaged",
    "wrong_pins": "Wrong PINs",
    "refused": "Command refused",
    "test": "Test",
}


@dataclass(frozen=True, kw_only=True)
class Alert:
    kind: AlertKind
    summary: str
    started_at: float
    mode: ArmMode | None
    is_alarm: bool = False
    """The alarm has gone off, which must wake whoever is told."""
    incident: int | None = None
    zones: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()
    simulated: bool = False

    @classmethod
    def of(cls, incident: Incident) -> "Alert":
        return cls(
            kind=incident.kind,
            summary=wording.summary(incident),
            started_at=incident.started_at,
            mode=incident.mode,
            is_alarm=incident.triggered,
            incident=incident.id,
            zones=incident.zones,
            sensors=incident.sensors,
            simulated=incident.simulated,
        )

    @classmethod
    def test(cls, now_at: float, mode: ArmMode | None = None) -> "Alert":
        return cls(
            kind="test", summary="An alarm would arrive like this", started_at=now_at, mode=mode
        )

    @property
    def title(self) -> str:
        text = "ALARM" if self.is_alarm else ALERT_TITLES[self.kind]
        return f"Stillroom: {text}{' (simulated)' if self.simulated else ''}"

    @property
    def message(self) -> str:
        """Dated, because an outage may deliver it late."""
        began = datetime.fromtimestamp(self.started_at).astimezone()
        state = f"armed {self.mode}" if self.mode else "disarmed"
        return f"{self.summary}, {state}, {began:%Y-%m-%d %H:%M:%S %Z}."
