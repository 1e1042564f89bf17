"""Incidents in words, for the dashboard and for notifications."""

from collections.abc import Sequence

from stillroom.service.storage.incidents import Incident

MAX_NAMES = 5


def summary(incident: Incident) -> str:
    match incident.kind:
        case "intrusion":
            return f"Motion in {listing(incident.zones) or 'an unknown zone'}"
        case "tamper":
            return f"Lost {listing(incident.sensors)}"
        case "outage":
            return f"Blind for {duration((incident.ended_at or 0) - incident.started_at)}"


def listing(names: Sequence[str]) -> str:
    """
    >>> listing("abcdefg")
    'a, b, c, d, e and 2 more'
    """
    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def duration(seconds: float) -> str:
    """
    >>> duration(7.2), duration(600), duration(9000)
    ('7 s', '10 min', '2.5 h')
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
