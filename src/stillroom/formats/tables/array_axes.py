"""Which axis of an array is which. An order is taken only on evidence, and else asked for."""

import math
from collections.abc import Collection
from typing import NamedTuple

from stillroom.errors import CaptureError, SettingError

CLIP, TIME, LINK, TRANSMITTER, SUBCARRIER = range(5)
_ROLES = {
    "clip": CLIP,
    "time": TIME,
    "packet": TIME,
    "link": LINK,
    "rx": LINK,
    "tx": TRANSMITTER,
    "subcarrier": SUBCARRIER,
    "tone": SUBCARRIER,
}
_MOST_LINKS = 16
_MOST_ANTENNAS = 4
_FEWEST_TONES = 6
_RADIO_TONES = {30, 52, 56, 64, 90, 114, 128, 242, 256, 342}
"""What radios report for a link, or for three."""


class AxisEvidence(NamedTuple):
    """What the rest of a file says about its CSI."""

    stamps: int | None = None
    """How many time stamps there are."""
    tones: int | None = None
    """How many tone numbers there are."""
    labels: Collection[int] = ()
    """The length of each list of labels."""
    has_our_names: bool = False
    """`csi` and `time_s`, which promise `(time, link, subcarrier)`."""


def shape_text(shape: tuple[int, ...]) -> str:
    """As in `200 x 3 x 30`."""
    return " x ".join(map(str, shape)) or "a single value"


def axis_roles(axes: str) -> list[int]:
    """What each axis that the option `axes` names stands for.

    >>> axis_roles("Tones, time") == [SUBCARRIER, TIME]
    True
    """
    words = [word.removesuffix("s") for word in axes.lower().replace(",", " ").split()]
    roles = [_ROLES[word] for word in words if word in _ROLES]
    if TIME not in roles or len(set(roles)) < len(words):
        raise SettingError(
            f"--axes {axes!r} must name time, and may name link (or rx and tx), subcarrier and clip"
        )
    return roles


def find_roles(shape: tuple[int, ...], evidence: AxisEvidence) -> list[int]:
    """The one order that fits, or `CaptureError`.

    >>> find_roles((100, 30, 3), AxisEvidence(stamps=100)) == [TIME, SUBCARRIER, LINK]
    True
    """
    plain = _of_one_capture(shape, evidence)
    if plain and evidence.stamps and evidence.has_our_names and len(shape) <= 3:
        return plain
    fitting = []
    for axis in (0, len(shape) - 1):
        if len(shape) > 2 and shape[axis] in evidence.labels and shape[axis] != evidence.stamps:
            if roles := _of_one_capture(shape[:axis] + shape[axis + 1 :], evidence):
                fitting.append([*roles[:axis], CLIP, *roles[axis:]])
            if plain and plain[axis] in (LINK, TRANSMITTER):
                plain = None  # Packets may have a label each, but antennas have none.
    fitting += [plain] if plain else []
    if len(fitting) == 1:
        return fitting[0]
    example = {2: "subcarrier,time", 4: "time,subcarrier,rx,tx or clip,link,subcarrier,time"}
    raise CaptureError(
        f"its array is {shape_text(shape)}; name the axes in order with --axes, such as "
        + example.get(len(shape), "link,subcarrier,time or clip,time,subcarrier")
    )


def _of_one_capture(shape: tuple[int, ...], evidence: AxisEvidence) -> list[int] | None:
    if not 2 <= len(shape) <= 4:
        return None
    is_timed = evidence.stamps in shape
    time = shape.index(evidence.stamps) if is_timed else 0
    packet = shape[:time] + shape[time + 1 :]
    roles = _of_a_packet(packet, evidence, is_promised=evidence.has_our_names and time == 0)
    if roles is None:
        return None
    if not (is_timed or evidence.has_our_names):
        tones = packet[roles.index(SUBCARRIER)]
        looks_turned = len(shape) == 2 and shape[0] in _RADIO_TONES and tones not in _RADIO_TONES
        if shape[0] <= max(packet) or looks_turned:
            return None
    return [*roles[:time], TIME, *roles[time:]]


def _of_a_packet(
    shape: tuple[int, ...], evidence: AxisEvidence, *, is_promised: bool
) -> list[int] | None:
    """The tones are the axis that the file numbers, or the one that is too long for antennas."""
    usual = [*[LINK, TRANSMITTER][: len(shape) - 1], SUBCARRIER]
    links = math.prod(shape[:-1])
    if shape[-1] == evidence.tones or _FEWEST_TONES <= shape[-1] >= links <= _MOST_LINKS:
        return usual
    if is_promised and len(shape) <= 2 and links <= max(shape[-1], _MOST_LINKS):
        return usual
    tone = shape.index(max(shape))
    antennas = shape[:tone] + shape[tone + 1 :]
    most = _MOST_ANTENNAS if len(antennas) > 1 else _MOST_LINKS
    if shape[tone] > _MOST_LINKS and max(antennas, default=1) <= most:
        return [*usual[:tone], SUBCARRIER, *usual[tone:-1]]
    return None
