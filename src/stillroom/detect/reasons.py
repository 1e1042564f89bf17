"""Why a link could not be judged, and what a detector saw that is no person."""

from enum import IntEnum


class Reason(IntEnum):
    """Explains one verdict. Clips store the values, so they never change."""

    NONE = 0

    # The causes of `State.NO_DATA`.
    SILENCE = 1
    STARTING = 2
    TOO_FEW_PACKETS = 3
    NOISE = 4
    OLD_FRAMES = 5
    INVALID_VALUES = 6

    # What is seen in any other state.
    JOLT = 20
    RIPPLE = 21
    SWITCHING = 22
    INTERFERENCE = 23
    BURSTS = 24
    KNOWN_DISTURBANCE = 25

    @property
    def key(self) -> str:
        """
        >>> Reason.OLD_FRAMES.key
        'old_frames'
        """
        return self.name.lower()

    def explain(self, ripple_hz: float = 0.0) -> str:
        """In plain words; a cause also names its fix.

        >>> Reason.RIPPLE.explain(8.27)
        'a steady 8.3 Hz ripple: a fan?'
        """
        if self is Reason.RIPPLE and ripple_hz > 0:
            guess = "a fan" if ripple_hz > _FASTEST_SWING_HZ else "something that swings, or a fan"
            return f"a steady {ripple_hz:.2g} Hz ripple: {guess}?"
        return _WORDS[self]


_FASTEST_SWING_HZ = 2.5

_WORDS = {
    Reason.NONE: "",
    Reason.SILENCE: "no packets came: check that the sender and the receiver are on and in range",
    Reason.STARTING: "the stream had only just begun: it needs a second or two",
    Reason.TOO_FEW_PACKETS: (
        "packets came at too low a rate, or kept dropping out: send at least 2 a second, evenly"
    ),
    Reason.NOISE: (
        "noise would hide a walker: move the radios closer or change the channel, "
        "and look for a jammer if it began suddenly"
    ),
    Reason.OLD_FRAMES: "the same frames came again and again: restart the receiver",
    Reason.INVALID_VALUES: (
        "the packets held only zeros or values that are not numbers: "
        "check the receiver's firmware and the format"
    ),
    Reason.JOLT: "a single jolt: a door, or something that fell?",
    Reason.RIPPLE: "a steady ripple: a fan, or something that swings?",
    Reason.SWITCHING: (
        "jumps between steady shapes: a router that steers its beam or switches antennas, "
        "or several transmitters in one stream?"
    ),
    Reason.INTERFERENCE: "noise on some of the packets: a microwave oven, or Bluetooth?",
    Reason.BURSTS: "packets in bursts: a sender that saves power, or a busy channel?",
    Reason.KNOWN_DISTURBANCE: "a disturbance that was marked as a false alarm before",
}
