"""`TrainingWindows`: windows with their classes, and the folds that check a choice on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stillroom.errors import LabelError
from stillroom.recognise.fitting.spacing import ENOUGH_VISITS, CellSpacing
from stillroom.recognise.inputs.frames import Frames, flat
from stillroom.recognise.inputs.shared_work import shared
from stillroom.signal.stored import Floats, Integers, Mask
from stillroom.signal.windows import spread_evenly

TRIAL_FOLDS = 4
MAX_SUBJECT_FOLDS = 8
MAX_WINDOWS = 2400
MIN_WINDOW_PACKETS = 10
LONGEST_CLIP_S = 20.0
"""Anything longer is a recording of many repetitions, not a clip of one."""
ACTION_WINDOW_S = 4.0
POSITION_WINDOW_S = 1.0

_MARKS = 1_048_573  # A prime.


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingWindows:
    windows: Sequence[Frames]
    targets: Integers
    """Class numbers from 0, none missing."""
    places: Floats | None
    """`(window, 2)` in metres, NaN where unknown."""
    window_packets: int
    is_position: bool
    is_repeated: bool
    """Whether most classes were recorded on several separate occasions."""
    trial_folds: Integers
    subject_folds: Integers | None
    take_of: Integers
    """The number of each window's take."""

    @classmethod
    def cut(
        cls,
        clips: Sequence[Frames],
        targets: Integers,
        *,
        classes: Sequence[str],
        subjects: Sequence[str],
        takes: Sequence[str],
        places: Floats | None,
        window_packets: int,
        is_position: bool,
    ) -> Self:
        pieces = [clip.windows(window_packets) for clip in clips]
        windows = [window for piece in pieces for window in piece]
        clip_of = np.repeat(np.arange(len(clips)), [len(piece) for piece in pieces])
        counts = np.bincount(targets[clip_of])
        if counts.min() < 2:
            name, seconds = classes[int(counts.argmin())], 2 * window_packets / clips[0].rate_hz
            raise LabelError(
                f"there is too little of {name!r}; record at least two clips "
                f"of each class, or one recording of {seconds:.3g} s or more"
            )
        # One long recording must not outweigh the other classes.
        budget = max(2, min(MAX_WINDOWS // len(counts), max(60, 2 * int(np.median(counts)))))
        members = [np.flatnonzero(targets[clip_of] == target) for target in range(len(counts))]
        kept = np.sort(np.concatenate([own[spread_evenly(len(own), budget)] for own in members]))
        clip_of = clip_of[kept]
        take_of = _takes(clips, takes)[clip_of]
        subject_of = np.unique(subjects, return_inverse=True)[1][clip_of]
        return cls(
            windows=[windows[index] for index in kept],
            targets=targets[clip_of],
            places=None if places is None else places[clip_of],
            window_packets=window_packets,
            is_position=is_position,
            is_repeated=_is_repeated(targets),
            trial_folds=_trial_folds(targets[clip_of], subject_of, take_of),
            subject_folds=_subject_folds(targets[clip_of], subject_of),
            take_of=take_of,
        )

    @property
    def class_count(self) -> int:
        return int(self.targets.max()) + 1

    @cached_property
    def spacing(self) -> CellSpacing:
        return CellSpacing.fit(self.windows, self.targets)

    @property
    def is_held_out_whole(self) -> Mask:
        """Windows whose take lies in one trial fold. The rest of a take would give them away."""
        takes = self.take_of * self.class_count + self.targets
        pieces = np.unique(np.c_[takes, self.trial_folds], axis=0)[:, 0]
        is_whole: Mask = np.bincount(pieces)[takes] == 1
        return is_whole

    @property
    def foldings(self) -> list[Integers]:
        """Each way of holding windows out: other trials, and other people where there are some."""
        return [folds for folds in (self.trial_folds, self.subject_folds) if folds is not None]


def held_out(folds: Integers) -> Iterator[Mask]:
    return (folds == fold for fold in np.unique(folds))


def choose_window(clips: Sequence[Frames], targets: Integers, *, is_position: bool) -> int:
    """In packets: as long as the clips where they hold one action each, else a piece of them."""
    rate_hz = clips[0].rate_hz
    lengths = np.array([len(clip) for clip in clips])
    typical = int(np.median(lengths))
    if is_position:
        packets = min(typical, round(POSITION_WINDOW_S * rate_hz))
    elif _is_repeated(targets) and typical <= LONGEST_CLIP_S * rate_hz:
        # Two digits, so that the folds of an evaluation agree and can share their features.
        packets = int(float(f"{typical:.2g}"))
    else:
        shortest_class = int(np.bincount(targets, lengths).min())
        packets = min(typical, round(ACTION_WINDOW_S * rate_hz), shortest_class // 2)
    return max(packets, MIN_WINDOW_PACKETS)


def _is_repeated(targets: Integers) -> bool:
    return bool(np.median(np.bincount(targets)) >= ENOUGH_VISITS)


def _takes(clips: Sequence[Frames], names: Sequence[str]) -> Integers:
    """Number the clips, with one number for those that share a take's name or any packet."""
    starts = {packet.tobytes(): n for n, clip in enumerate(clips) for packet in clip.amplitude[:3]}
    is_start = np.zeros(_MARKS, bool)
    is_start[np.concatenate([_marks(clip)[:3] for clip in clips])] = True
    _, firsts, name_of = np.unique(names, return_index=True, return_inverse=True)
    takes = firsts[name_of]
    for number, clip in enumerate(clips):
        suspects = clip.amplitude[is_start.take(_marks(clip)).nonzero()]
        for other in {starts.get(packet.tobytes(), number) for packet in suspects} - {number}:
            takes[takes == takes[other]] = takes[number]
    return takes


@shared
def _marks(clip: Frames) -> Integers:
    """A number for each packet that is the same for equal ones, and seldom for others."""
    values = flat(clip.amplitude)[:, ::5].view(np.uint32)
    marks: Integers = values @ np.arange(1, values.shape[1] + 1) ** 3 % _MARKS
    return marks


def _trial_folds(targets: Integers, subject_of: Integers, take_of: Integers) -> Integers:
    """Runs of consecutive takes of each class and person; of consecutive windows for one take."""
    folds = np.zeros(len(targets), int)
    for target in np.unique(targets):
        for turn, subject in enumerate(np.unique(subject_of[targets == target])):
            own = np.flatnonzero((targets == target) & (subject_of == subject))
            takes, order = np.unique(take_of[own], return_inverse=True)
            if len(takes) == 1:
                order = np.arange(len(own))
            folds[own] = (order * TRIAL_FOLDS // (order.max() + 1) + turn) % TRIAL_FOLDS
    return folds


def _subject_folds(targets: Integers, subject_of: Integers) -> Integers | None:
    folds = subject_of % MAX_SUBJECT_FOLDS
    fewest = min(len(np.unique(folds[targets == target])) for target in np.unique(targets))
    return folds if fewest > 1 and len(np.unique(folds)) > 2 else None
