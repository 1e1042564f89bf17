"""`RadioSetup`: the radios that a model was trained on, and how their captures become `Frames`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, LabelError, ModelError
from stillroom.methods.examples import Example
from stillroom.recognise.inputs.frames import TINY, Frames, pool
from stillroom.signal.stored import Floats, Integers
from stillroom.signal.windows import spread_evenly

MAX_RATE_HZ = 200.0
MIN_RATE_HZ = 1.0
MAX_TONES = 64
MAX_LINKS = 64
MAX_PAUSE_S = 1.0
"""A longer silence is cut down to this."""

# Readers drop the tones that are dead in a file, and two files may disagree on a few.
_STRAY_TONES = 0.05
# A sender this much quieter than the busiest is a passer-by, not one of the pairs.
_MIN_SHARE_OF_PACKETS = 0.25


@dataclass(frozen=True, kw_only=True)
class Pair:
    sender: str
    kind: str
    links: int
    subcarriers: Sequence[int]
    has_phase: bool

    @classmethod
    def of(cls, capture: Capture) -> Self:
        return cls(
            sender=capture.stream.sender,
            kind=capture.stream.kind,
            links=capture.csi.shape[1],
            subcarriers=tuple(capture.subcarriers.tolist()),
            has_phase=np.iscomplexobj(capture.csi),
        )

    def __str__(self) -> str:
        content = "with phase" if self.has_phase else "without phase"
        tones = f"tones {self.subcarriers[0]} to {self.subcarriers[-1]}"
        return f"{self.links} x {len(self.subcarriers)} (links x {tones}) {content}"

    def fits(self, capture: Capture) -> bool:
        if capture.csi.shape[1] != self.links:
            return False
        if self.has_phase and self.links > 1 and not np.iscomplexobj(capture.csi):
            return False
        stray = set(self.subcarriers) ^ set(capture.subcarriers.tolist())
        return len(stray) <= _STRAY_TONES * len(self.subcarriers)

    def sent(self, capture: Capture) -> bool:
        return (capture.stream.sender, capture.stream.kind) == (self.sender, self.kind)


@dataclass(frozen=True, kw_only=True)
class RadioSetup:
    pairs: Sequence[Pair]
    tones: int
    """Per link, evenly spaced over those it has."""
    rate_hz: float

    @classmethod
    def learn(cls, examples: Sequence[Example], *, tones: int | None = None) -> Self:
        """The commonest busiest stream, and every other sender that all examples heard well."""
        busiest = Counter(Pair.of(example.pairs[0]) for example in examples).most_common(1)[0][0]
        heard = [_well_heard(example.pairs) for example in examples]
        pairs = [busiest]
        for pair in heard[0]:
            is_new = pair.sender not in {known.sender for known in pairs}
            senders = {pair.sender, busiest.sender}
            if is_new and all(senders <= {other.sender for other in found} for found in heard):
                pairs.append(pair)
        if sum(pair.links for pair in pairs) > MAX_LINKS:
            raise LabelError(f"a model takes at most {MAX_LINKS} links; choose one with --sender")
        rates_hz = [rate for example in examples if (rate := _rate_hz(example.pairs[0].time_s))]
        if not rates_hz:
            raise LabelError("no example has two packets and a running clock; record for longer")
        return cls(
            pairs=pairs,
            tones=min(tones or MAX_TONES, *(len(pair.subcarriers) for pair in pairs)),
            rate_hz=float(f"{np.clip(np.median(rates_hz), MIN_RATE_HZ, MAX_RATE_HZ):.3g}"),
        )

    def to_settings(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        setup = cls(**{**settings, "pairs": [Pair(**pair) for pair in settings["pairs"]]})
        links = sum(pair.links for pair in setup.pairs)
        if not (MIN_RATE_HZ <= setup.rate_hz <= MAX_RATE_HZ and 0 < links <= MAX_LINKS):
            raise ValueError("its packet rate or its number of links is out of range")
        return setup

    def kept_tones(self, pair: Pair) -> Integers:
        return np.asarray(pair.subcarriers)[spread_evenly(len(pair.subcarriers), self.tones)]

    def select(self, streams: Sequence[Capture]) -> list[Capture]:
        """The stream of each pair. With one pair, any sender of the right shape will do."""
        streams = [stream for stream in streams if len(stream)]
        if not streams:
            raise CaptureError("there are no packets to classify")
        chosen = []
        for pair in self.pairs:
            fitting = [stream for stream in streams if pair.fits(stream)]
            if not fitting:
                raise ModelError(
                    f"the capture is {Pair.of(streams[0])}, but the model's examples are {pair}; "
                    "record them all with the same radios, antennas and bandwidth"
                )
            own = [stream for stream in fitting if pair.sent(stream)]
            if not own and len(self.pairs) > 1:
                raise ModelError(f"the model needs packets from {pair.sender}, and there are none")
            chosen.append((own or fitting)[0])
        return chosen

    def frames(self, streams: Sequence[Capture]) -> Frames:
        return self.align(self.select(streams))

    def align(self, captures: Sequence[Capture]) -> Frames:
        """`captures` holds the stream of each pair, none empty."""
        clock_s = captures[0].time_s
        per_frame = max(1, round((_rate_hz(clock_s) or 0) / self.rate_hz))
        instants_s = _even_instants(clock_s, self.rate_hz * per_frame, at_least=per_frame)
        amplitudes, ratios = [], []
        for pair, capture in zip(self.pairs, captures, strict=True):
            if capture.duration_s:
                packets = nearest(capture.time_s, instants_s)
            else:  # a stuck clock: take the packets to be evenly spaced
                packets = np.arange(len(instants_s) if len(captures) > 1 else len(capture))
            tones = nearest(capture.subcarriers, self.kept_tones(pair))
            csi = capture.csi[packets % len(capture)][:, :, tones]
            if not np.isfinite(csi).all():
                csi = np.where(np.isfinite(csi), csi, 0)
            amplitudes.append(pool(np.abs(csi).astype(np.float32, copy=False), per_frame))
            if pair.has_phase and pair.links > 1:
                ratios.append(pool(_antenna_ratio(csi), per_frame))
        return Frames(
            amplitude=np.concatenate(amplitudes, axis=1),
            ratio=np.concatenate(ratios, axis=1) if ratios else None,
            pair_of_link=np.repeat(range(len(self.pairs)), [pair.links for pair in self.pairs]),
            rate_hz=self.rate_hz,
        )


def _well_heard(streams: Sequence[Capture]) -> list[Pair]:
    most = max(map(len, streams))
    return [Pair.of(stream) for stream in streams if len(stream) >= _MIN_SHARE_OF_PACKETS * most]


def _elapsed_s(time_s: Floats) -> Floats:
    return np.concatenate([[0.0], np.minimum(np.diff(time_s), MAX_PAUSE_S).cumsum()])


def _rate_hz(time_s: Floats) -> float | None:
    elapsed_s = float(_elapsed_s(time_s)[-1])
    return (len(time_s) - 1) / elapsed_s if elapsed_s else None


def _even_instants(time_s: Floats, rate_hz: float, *, at_least: int) -> Floats:
    elapsed_s = _elapsed_s(time_s)
    count = max(at_least, round(elapsed_s[-1] * rate_hz) + 1)
    return np.interp(np.arange(count) / rate_hz, elapsed_s, time_s)


def nearest(ascending: NDArray[Any], wanted: NDArray[Any]) -> Integers:
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, wanted)


def _antenna_ratio(csi: NDArray[Any]) -> NDArray[np.complex64]:
    product = csi * np.roll(csi, 1, axis=1).conj()
    ratio: NDArray[Any] = product / (np.abs(product).mean(axis=2, keepdims=True) + TINY)
    return ratio.astype(np.complex64, copy=False)
