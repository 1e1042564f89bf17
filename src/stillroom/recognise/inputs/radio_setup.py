"""`RadioSetup`: the radios that a model was trained on, and how their captures become `Frames`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, LabelError, ModelError
from stillroom.jit import vector_kernel
from stillroom.methods.examples import Example
from stillroom.recognise.inputs.frames import TINY, Frames, pool
from stillroom.recognise.inputs.shared_work import shared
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
_FRAMES_AT_A_TIME = 4096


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

    def has_tones_of(self, capture: Capture) -> bool:
        return list(self.subcarriers) == list(capture.subcarriers.tolist())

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
        rates_hz = [rate for one in examples if (rate := _rate_hz(_elapsed_s(one.pairs[0].time_s)))]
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
        return _aligned(self.select(streams), self)

    def align(self, captures: Sequence[Capture], *, with_phase: bool = True) -> Frames:
        """`captures` holds the stream of each pair, none empty."""
        clock_s = captures[0].time_s
        elapsed_s = _elapsed_s(clock_s)
        per_frame = max(1, round(_rate_hz(elapsed_s) / self.rate_hz))
        rate_hz = self.rate_hz * per_frame
        count = max(per_frame, round(elapsed_s[-1] * rate_hz) + 1)
        instants_s = np.interp(np.arange(count) / rate_hz, elapsed_s, clock_s)
        amplitudes, ratios = [], []
        for pair, capture in zip(self.pairs, captures, strict=True):
            if capture.duration_s:
                packets = nearest(capture.time_s, instants_s)
            else:  # a stuck clock: take the packets to be evenly spaced
                packets = np.arange(len(instants_s) if len(captures) > 1 else len(capture))
            amplitude, ratio = self._pooled(pair, capture, packets, per_frame, with_phase)
            amplitudes.append(amplitude)
            if ratio is not None:
                ratios.append(ratio)
        return Frames(
            amplitude=_side_by_side(amplitudes),
            ratio=_side_by_side(ratios) if ratios else None,
            pair_of_link=np.array(
                [n for n, one in enumerate(self.pairs) for _ in range(one.links)]
            ),
            rate_hz=self.rate_hz,
        )

    def _pooled(
        self, pair: Pair, capture: Capture, packets: Integers, per_frame: int, with_phase: bool
    ) -> tuple[Floats, NDArray[np.complex64] | None]:
        """One pair's amplitude and ratio, in pieces so that a long recording is not copied."""
        shape = len(packets) // per_frame, pair.links, self.tones
        has_ratio = with_phase and pair.has_phase and pair.links > 1
        amplitude = np.empty(shape, np.float32)
        ratio = np.empty(shape, np.complex64) if has_ratio else None
        for first in range(0, len(amplitude), _FRAMES_AT_A_TIME):
            end = first + _FRAMES_AT_A_TIME
            own = packets[first * per_frame : end * per_frame] % len(capture)
            csi = np.ascontiguousarray(capture.csi[own])
            if len(capture.subcarriers) != self.tones or not pair.has_tones_of(capture):
                csi = csi.take(nearest(capture.subcarriers, self.kept_tones(pair)), axis=2)
            sizes = np.abs(csi).astype(np.float32, copy=False)
            if not np.isfinite(sizes.max()):
                is_lost = ~np.isfinite(sizes)
                csi[is_lost] = sizes[is_lost] = 0
            amplitude[first:end] = pool(sizes, per_frame)
            if ratio is not None:
                turns = _antenna_ratio(csi.astype(np.complex64, copy=False), sizes)
                ratio[first:end] = pool(turns, per_frame)
        return amplitude, ratio


@shared
def _aligned(captures: Sequence[Capture], setup: RadioSetup) -> Frames:
    return setup.align(captures)


def _side_by_side(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]


def _well_heard(streams: Sequence[Capture]) -> list[Pair]:
    most = max(map(len, streams))
    return [Pair.of(stream) for stream in streams if len(stream) >= _MIN_SHARE_OF_PACKETS * most]


def _elapsed_s(time_s: Floats) -> Floats:
    elapsed_s = np.zeros(len(time_s))
    np.minimum(time_s[1:] - time_s[:-1], MAX_PAUSE_S).cumsum(out=elapsed_s[1:])
    return elapsed_s


def _rate_hz(elapsed_s: Floats) -> float:
    """Zero for a stuck clock."""
    return (len(elapsed_s) - 1) / float(elapsed_s[-1]) if elapsed_s[-1] else 0.0


def nearest(ascending: NDArray[Any], wanted: NDArray[Any]) -> Integers:
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, wanted)


@vector_kernel
def _antenna_ratio(csi: NDArray[np.complex64], amplitude: Floats) -> NDArray[np.complex64]:
    packets, links, tones = csi.shape
    ratio = np.empty_like(csi)
    for packet in range(packets):
        for link in range(links):
            other, total = (link - 1) % links, np.float32(0)
            for tone in range(tones):
                total += amplitude[packet, link, tone] * amplitude[packet, other, tone]
            scale = np.float32(1 / (total / tones + TINY))
            for tone in range(tones):
                product = csi[packet, link, tone] * csi[packet, other, tone].conjugate()
                ratio[packet, link, tone] = product * scale
    return ratio
