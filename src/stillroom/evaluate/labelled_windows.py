"""A label file's recordings as arrays, for a model that is trained outside Stillroom."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from statistics import median_low
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture
from stillroom.errors import CaptureError, LabelError, ModelError
from stillroom.formats import ReadOptions
from stillroom.methods.examples import Example, take_names
from stillroom.recognise.inputs.radio_setup import RadioSetup
from stillroom.signal.checks import require_packets, require_positive, require_room
from stillroom.signal.fixed import Windows, fixed_windows
from stillroom.signal.phase import drop_phase
from stillroom.signal.resampling import default_rate_hz, resample
from stillroom.store.fingerprints import Labelled, read_examples
from stillroom.store.recordings import number_takes


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelledWindows(Windows):
    """`Windows` of many recordings, with what is needed to train and to split."""

    targets: NDArray[np.int64]
    """`(window,)`: places in `classes`."""
    classes: list[str]
    """The labels, sorted."""
    takes: NDArray[np.int64]
    """`(window,)`: equal for windows of one file, or of files that were recorded together. They
    look alike, so a split must keep them on one side: pass this as scikit-learn's `groups`."""
    groups: Mapping[str, NDArray[np.str_]]
    """`(window,)` for each other column of the labels, such as `subject`."""


def read_windows(
    labelled: Labelled,
    window_s: float,
    *,
    step_s: float | None = None,
    resample_hz: float | None = None,
    max_gap_s: float | None = None,
    prepare: Callable[[Capture], Capture] = drop_phase,
    **options: Unpack[ReadOptions],
) -> LabelledWindows:
    """Every labelled span, cut as by `signal.fixed_windows`, in one array.

    `labelled` and `options` are those of `read_examples`. Each span first goes through `prepare`,
    which by default leaves amplitudes without the receiver's gain. `resample_hz` is by default the
    median of the spans' rates. Only the tones that all spans have are kept, and senders that all
    of them heard stand side by side, as links. Spans that give no window are warned of.

    >>> from stillroom.simulate import simulate
    >>> examples = [
    ...     Example(pairs=simulate(scene, seconds=6, faults="noise").captures, label=scene)
    ...     for scene in ("walk", "empty")
    ... ]
    >>> windows = read_windows(examples, 2, resample_hz=25)
    >>> windows.values.shape, windows.classes, windows.targets.tolist(), windows.takes.tolist()
    ((6, 50, 1, 52), ['empty', 'walk'], [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1])
    """
    require_positive(
        window_s=window_s or 0, step_s=step_s, resample_hz=resample_hz, max_gap_s=max_gap_s
    )
    examples = read_examples(labelled, **options)
    setup = RadioSetup.learn(examples)
    spans = [_prepared(example, setup, prepare) for example in examples]
    usable = [pairs for pairs in spans if pairs]
    if not usable:
        raise LabelError("no span has two packets from each of its senders")
    tones = reduce(np.intersect1d, (pair.subcarriers for pairs in usable for pair in pairs))
    if not len(tones):
        raise LabelError("the streams have no tone in common; choose one with sender or stream")
    rates_hz = [default_rate_hz(pairs[0].time_s) for pairs in usable]
    rate_hz = resample_hz or float(f"{median_low(rates_hz):.4g}")

    parts: dict[int, Windows] = {}
    values = left_out = 0
    for number, pairs in enumerate(spans):
        try:
            joined = _side_by_side(pairs, tones, rate_hz, max_gap_s)
        except CaptureError as error:
            raise LabelError(f"{examples[number].name}: {error}") from error
        if joined is None:
            continue
        # Its gaps are settled, and none of them may be bridged now.
        own = fixed_windows(
            joined, window_s, step_s=step_s, rate_hz=rate_hz, max_gap_s=1.5 / rate_hz
        )
        left_out += own.left_out
        require_room(values := values + own.values.size, "lengthen step_s, or lower resample_hz")
        if len(own.values):
            parts[number] = own
    _account_for([one for number, one in enumerate(examples) if number not in parts], examples)

    owners = np.repeat(list(parts), [len(part.values) for part in parts.values()])
    classes, targets = np.unique([example.label for example in examples], return_inverse=True)
    columns = dict.fromkeys(column for example in examples for column in example.groups)
    return LabelledWindows(
        values=np.concatenate([part.values for part in parts.values()]),
        start_s=np.concatenate([part.start_s for part in parts.values()]),
        rate_hz=rate_hz,
        subcarriers=tones,
        left_out=left_out,
        targets=targets[owners].astype(np.int64),
        classes=classes.tolist(),
        takes=_take_numbers(examples)[owners],
        groups={c: np.array([one.groups.get(c, "") for one in examples])[owners] for c in columns},
    )


def _prepared(
    example: Example, setup: RadioSetup, prepare: Callable[[Capture], Capture]
) -> list[Capture]:
    """Empty for a span that is over in an instant."""
    try:
        pairs = setup.select(example.pairs)
        pairs = [prepare(pair) for pair in pairs] if all(p.duration_s for p in pairs) else []
        for pair in pairs:
            require_packets(pair)
    except (CaptureError, ModelError) as error:
        reason = str(error).replace("the model's examples are", "most are")
        raise LabelError(f"{example.name}: {reason}") from error
    return pairs


def _side_by_side(
    pairs: Sequence[Capture], tones: NDArray[Any], rate_hz: float, max_gap_s: float | None
) -> Capture | None:
    """On one even clock, where all of them have begun and none has ended."""
    if not pairs:
        return None
    evens = [resample(pair, rate_hz, max_gap_s=max_gap_s) for pair in pairs]
    time_s = reduce(np.intersect1d, (even.time_s for even in evens))
    links = [
        even.csi[np.isin(even.time_s, time_s)][:, :, np.isin(even.subcarriers, tones)]
        for even in evens
    ]
    csi = np.concatenate(links, axis=1)
    if np.isfinite(csi).all(axis=(1, 2)).sum() < 2:
        return None
    return Capture(csi=csi, time_s=time_s, subcarriers=tones)


def _account_for(unused: Sequence[Example], examples: Sequence[Example]) -> None:
    if not unused:
        return
    kept = {example.label for example in set(examples) - set(unused)}
    remedy = "shorten window_s, or raise max_gap_s"
    if lost := next((example for example in unused if example.label not in kept), None):
        raise LabelError(f"no span of {lost.label!r} holds a window without a gap; {remedy}")
    logging.getLogger("stillroom").warning(
        f"stillroom: {len(unused)} of {len(examples)} spans hold no window without a gap, "
        f"such as {unused[0].name}; {remedy}"
    )


def _take_numbers(examples: Sequence[Example]) -> NDArray[np.int64]:
    """As a split by recording has them: a file is never parted."""
    from scipy.cluster.hierarchy import DisjointSet

    takes = DisjointSet(range(len(examples)))
    firsts: dict[str, int] = {}
    for number, name in enumerate(take_names(examples)):
        takes.merge(number, firsts.setdefault(name, number))
    rows = {number: one.row for number, one in enumerate(examples) if one.row}
    numbers = list(rows)
    for number, first in zip(rows, number_takes([*rows.values()], whole_files=True), strict=True):
        takes.merge(number, numbers[first])
    roots = [takes[number] for number in range(len(examples))]
    return np.unique(roots, return_inverse=True)[1].astype(np.int64)
