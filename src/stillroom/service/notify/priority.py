"""The settings that make a notification as urgent as its service allows."""

from collections.abc import Mapping
from typing import Any

PRIORITY_KEYS = ("priority", "level", "urgency", "severity", "critical", "urgent")
TOP_PRIORITIES = ("emergency", "critical", "max", "now", "fatal", "urgent", "time_sensitive")
LESSER_PRIORITIES = ("P1", "high")
"""The top of a scale that has none of the above."""

URGENT_MAIL_HEADERS = {"X-Priority": "1", "Importance": "high"}
PUSHOVER_REPEAT_S = 60
"""Until it is acknowledged. Apprise would wait a quarter of an hour."""


def most_urgent(settings: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` is a parsed address, and `options` the `template_args` of its service.

    >>> most_urgent({"schema": "gotify"}, {"priority": {"values": {5: "normal", 10: "emergency"}}})
    {'schema': 'gotify', 'priority': 10}
    """
    tops = {key: _top(options[key]) for key in PRIORITY_KEYS if key in options}
    urgent = {**settings} | {key: top for key, top in tops.items() if top is not None}
    if settings["schema"] in ("mailto", "mailtos"):
        urgent["headers"] = URGENT_MAIL_HEADERS | (settings.get("headers") or {})
    elif settings["schema"] == "pover":
        urgent.setdefault("interval", PUSHOVER_REPEAT_S)
    return urgent


def _top(option: Mapping[str, Any]) -> object:
    if option.get("type") == "bool":
        return True
    scale = option.get("values", ())
    by_name = {(scale[value] if isinstance(scale, dict) else value): value for value in scale}
    for name in TOP_PRIORITIES + LESSER_PRIORITIES:
        if name in by_name:
            return by_name[name]
    return max(scale) if option.get("type") == "choice:int" else option.get("max")
