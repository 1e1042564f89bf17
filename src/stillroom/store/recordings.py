"""The recordings that a label file points to."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stillroom.capture import Capture
from stillroom.detect.verdicts import Example
from stillroom.errors import CaptureError, LabelError
from stillroom.formats import CaptureFile, ReadOptions, open_capture
from stillroom.formats.reader import collect
from stillroom.labels import Label

OnRead = Callable[[CaptureFile], None]
"""Told of each file once it has been read, so that it can report skipped records."""

# A label typed as 0.3 means the packet stamped 0.29999999.
_ROUNDING_S = 1e-6


def load_spans(labels: Sequence[Label], options: ReadOptions | None = None) -> list[Capture]:
    """Each label's span, on its recording's clock, of the busiest stream with packets in it."""
    spans: dict[int, Capture] = {}
    for indices, streams in load_recordings(labels, options):
        spans.update({index: cut_span(streams, labels[index])[0] for index in indices})
    return [spans[index] for index in range(len(labels))]


def load_examples(
    labels: Sequence[Label], options: ReadOptions | None = None, on_read: OnRead | None = None
) -> list[Example]:
    """What an intrusion method trains on: every stream's part of every label."""
    motion = [label.motion for label in labels]
    return [
        Example(span, motion[index], str(labels[index].path))
        for indices, streams in load_recordings(labels, options, on_read)
        for index in indices
        for span in cut_span(streams, labels[index])
    ]


def load_recordings(
    labels: Sequence[Label], options: ReadOptions | None = None, on_read: OnRead | None = None
) -> Iterator[tuple[list[int], list[Capture]]]:
    """Read each file once: the positions of its labels, and its streams, busiest first."""
    by_path: dict[Path, list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        by_path[label.path].append(index)
    for indices in by_path.values():
        yield indices, read_recording(labels[indices[0]], options, on_read)


def read_recording(
    label: Label, options: ReadOptions | None = None, on_read: OnRead | None = None
) -> list[Capture]:
    """All streams of the label's file, whole and busiest first. An error names the row."""
    try:
        with open_capture(label.path, **(options or {})) as file:
            streams = collect(file)
    except CaptureError as error:
        raise LabelError(f"{label.where}: {error}") from error
    if on_read:
        on_read(file)
    return streams


def span_of(label: Label) -> tuple[float, float]:
    """The arguments for `Capture.between`."""
    start_s = -math.inf if label.start_s is None else label.start_s - _ROUNDING_S
    return start_s, math.inf if label.end_s is None else label.end_s - _ROUNDING_S


def cut_span(streams: Sequence[Capture], label: Label) -> list[Capture]:
    """The label's span of each stream that has packets in it; at least one does."""
    spans = [span for stream in streams if len(span := stream.between(*span_of(label)))]
    if not spans:
        last_s = max(stream.time_s[-1] for stream in streams)
        raise LabelError(
            f"{label.where}: {label.path.name} has no packets in this span; "
            f"its last is at {last_s:.1f} s"
        )
    return spans


def with_bounds(label: Label, streams: Sequence[Capture]) -> Label:
    """The label with both ends given, and neither beyond the recording."""
    cut_span(streams, label)
    first_s = min(float(stream.time_s[0]) for stream in streams)
    last_s = max(float(stream.time_s[-1]) for stream in streams) + 2 * _ROUNDING_S
    return replace(
        label, start_s=max(label.start_s or 0.0, first_s), end_s=min(label.end_s or last_s, last_s)
    )
