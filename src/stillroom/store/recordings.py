"""The recordings that a label file points to."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from stillroom.capture import Capture, Stream
from stillroom.errors import CaptureError, LabelError
from stillroom.formats import CaptureFile, ReadOptions, open_capture
from stillroom.formats.reader import collect, timed_blocks
from stillroom.labels import Label
from stillroom.methods.examples import TAKE, TOGETHER, Example, side_by_side

OnRead = Callable[[CaptureFile], None]
"""Told of each file once it has been read, so that it can report skipped records."""

IN_MEMORY = "examples"
"""The `file` of rows that stand for examples, which hold all of their radios already."""

# A label typed as 0.3 means the packet stamped 0.29999999.
_ROUNDING_S = 1e-6


def number_takes(labels: Sequence[Label], *, whole_files: bool = False) -> list[int]:
    """Each row's take, as the position of that take's first row.

    Rows are of one take if they share a value of `take` or `together`, or overlap in one file. With
    `whole_files`, sharing a file is enough.
    """
    from scipy.cluster.hierarchy import DisjointSet

    takes = DisjointSet(range(len(labels)))
    files = {path: os.path.realpath(path) for path in {label.path for label in labels}}
    marked: dict[tuple[str, str], int] = {}
    latest: dict[str, tuple[float, int]] = {}
    for row in sorted(range(len(labels)), key=lambda row: span_of(labels[row])):
        label = labels[row]
        for column in (TAKE, TOGETHER):
            if value := label.groups.get(column):
                takes.merge(row, marked.setdefault((column, value), row))
        (start_s, end_s), file = span_of(label), files[label.path]
        until_s, other = latest.get(file, (-math.inf, row))
        if whole_files or start_s < until_s - _ROUNDING_S:
            takes.merge(row, other)
        latest[file] = max((until_s, other), (end_s, row))
    firsts: dict[int, int] = {}
    return [firsts.setdefault(takes[row], row) for row in range(len(labels))]


def simultaneous_rows(labels: Sequence[Label], senders: Sequence[str]) -> list[list[int]]:
    """The rows in sets that different radios recorded at the same time; most stand alone.

    Those of a set overlap in time and have one label. Either they share `TOGETHER` and name
    different files, or they share `TAKE` and have different senders.
    """
    sets: list[dict[object, int]] = []
    by_mark: dict[object, list[dict[object, int]]] = defaultdict(list)
    for row, (label, sender) in enumerate(zip(labels, senders, strict=True)):
        together, take = label.groups.get(TOGETHER), label.groups.get(TAKE)
        radio, (start_s, end_s) = label.path if together else sender, span_of(label)
        # Examples in memory are whole already.
        may_join = (together or take) and label.file != IN_MEMORY
        candidates = by_mark[together, None if together else take, label.label] if may_join else []
        for members in candidates:
            from_s, to_s = span_of(labels[min(members.values())])
            if radio not in members and start_s < to_s and from_s < end_s:
                members[radio] = row
                break
        else:
            sets.append({radio: row})
            candidates.append(sets[-1])
    return [list(members.values()) for members in sets]


def examples_of(labels: Sequence[Label], spans: Sequence[Sequence[Capture]]) -> list[Example]:
    """From each row and the streams of its span. Radios that recorded together give one."""
    examples = [
        Example(
            pairs=pairs,
            label=label.label,
            take=f"{labels[take].path} from {labels[take].start_s}",
            x_m=label.x_m,
            y_m=label.y_m,
            groups=label.groups,
            origin=f"{label.where} ({label.path.name})",
            row=label,
        )
        for label, pairs, take in zip(labels, spans, number_takes(labels), strict=True)
    ]
    return [
        replace(examples[first], pairs=side_by_side([spans[row] for row in (first, *rest)]))
        if rest
        else examples[first]
        for first, *rest in simultaneous_rows(labels, [pairs[0].stream.sender for pairs in spans])
    ]


def prepared_examples(
    labels: Sequence[Label], recordings: Mapping[Path, Sequence[Capture]]
) -> list[Example]:
    """From recordings in memory. Trimming a span clear of a test can leave a sliver, which goes."""
    spans = [[one.between(*span_of(label)) for one in recordings[label.path]] for label in labels]
    kept = [row for row, own in enumerate(spans) if any(len(span) > 1 for span in own)]
    return examples_of([labels[row] for row in kept], [[*filter(len, spans[row])] for row in kept])


def load_spans(
    labels: Sequence[Label], on_read: OnRead | None = None, **options: Unpack[ReadOptions]
) -> list[list[Capture]]:
    """The streams of each label's span, on its recording's clock. Each file is read once."""
    spans: dict[int, list[Capture]] = {}
    for rows in rows_by_file(labels).values():
        streams = read_recording(labels[rows[0]], on_read, **options)
        spans.update({row: cut_span(streams, labels[row]) for row in rows})
    return [spans[row] for row in range(len(labels))]


def rows_by_file(labels: Sequence[Label]) -> dict[Path, list[int]]:
    rows: dict[Path, list[int]] = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label.path].append(row)
    return rows


@dataclass(frozen=True)
class RecordingReader:
    """Reads the file that a label names. An error names the row."""

    options: ReadOptions = field(default_factory=ReadOptions)
    on_read: OnRead | None = None

    def __call__(self, label: Label) -> list[Capture]:
        """All its streams, whole and busiest first."""
        with self._opened(label) as file:
            return collect(file)

    def blocks(self, label: Label) -> Iterator[tuple[Stream, Capture]]:
        with self._opened(label) as file:
            yield from ((block.stream, block) for block in timed_blocks(file))

    @contextmanager
    def _opened(self, label: Label) -> Iterator[CaptureFile]:
        try:
            with open_capture(label.path, **self.options) as file:
                yield file
        except CaptureError as error:
            raise LabelError(f"{label.where}: {error}") from error
        if self.on_read:
            self.on_read(file)


def read_recording(
    label: Label, on_read: OnRead | None = None, **options: Unpack[ReadOptions]
) -> list[Capture]:
    """All streams of the label's file, whole and busiest first."""
    return RecordingReader(options, on_read)(label)


def span_of(label: Label) -> tuple[float, float]:
    """The arguments for `Capture.between`."""
    start_s = -math.inf if label.start_s is None else label.start_s - _ROUNDING_S
    return start_s, math.inf if label.end_s is None else label.end_s - _ROUNDING_S


def cut_span(streams: Sequence[Capture], label: Label) -> list[Capture]:
    """The label's span of each stream that has packets in it; at least one does."""
    spans = [span for stream in streams if len(span := stream.between(*span_of(label)))]
    if not spans:
        raise no_packets_error(label, streams)
    return spans


def no_packets_error(label: Label, streams: Sequence[Capture]) -> LabelError:
    last_s = max(stream.time_s[-1] for stream in streams)
    return LabelError(
        f"{label.where}: {label.path.name} has no packets in this span; "
        f"its last is at {last_s:.1f} s"
    )


def with_bounds(label: Label, streams: Sequence[Capture]) -> Label:
    """The label with both ends given, and neither beyond the recording."""
    first_s = min(float(stream.time_s[0]) for stream in streams)
    last_s = max(float(stream.time_s[-1]) for stream in streams) + 2 * _ROUNDING_S
    return replace(
        label, start_s=max(label.start_s or 0.0, first_s), end_s=min(label.end_s or last_s, last_s)
    )
