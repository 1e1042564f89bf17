"""The recordings behind an evaluation's labels, be they files or examples in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from stillroom.capture import Capture, concatenate
from stillroom.labels import Label, column_name
from stillroom.methods.digests import Digest
from stillroom.methods.examples import TAKE, Example, take_names
from stillroom.store.digesting import Blocks, Wanted, digest_labels
from stillroom.store.recordings import (
    IN_MEMORY,
    RecordingReader,
    number_takes,
    span_of,
)

Recordings = Callable[[Label], Sequence[Capture]] | Mapping[Path, Sequence[Capture]]
"""Gives all streams of a label's recording, whole."""


def streams_of_row(read: Recordings, label: Label) -> Sequence[Capture]:
    return read(label) if callable(read) else read[label.path]


def blocks_of_row(read: Recordings, label: Label) -> Blocks:
    """Without holding the recording, where it comes from a file."""
    if isinstance(read, RecordingReader):
        return read.blocks(label)
    return enumerate(streams_of_row(read, label))


def start_of_span(read: Recordings, label: Label, length_s: float) -> list[Capture]:
    """Each stream's first `length_s` of the label's span, the busiest of the recording first."""

    def new_digest() -> Digest[Capture]:
        ends_s: list[float] = []

        def keep(block: Capture) -> Capture:
            ends_s[:] = ends_s or [block.time_s[0] + length_s]
            return block[block.time_s < ends_s[0]]  # a copy, so that the rest of the block goes

        return Digest(keep, concatenate)

    wanted = [Wanted(span_of(label), new_digest)]
    _, [streams] = digest_labels(blocks_of_row(read, label), [label], wanted)
    return [one.result for one in streams]


def as_recordings(examples: Sequence[Example], by: str | None) -> tuple[list[Label], Recordings]:
    """Examples that are already in memory, as the rows and recordings of a label file.

    Those that were cut from one file stay together wherever the split `by` keeps files whole.
    """
    columns = dict.fromkeys((column for one in examples for column in one.groups), "")
    labels = [
        Label(
            path=Path(f"example {row}"),
            label=one.label,
            x_m=one.x_m,
            y_m=one.y_m,
            groups={**columns, **one.groups, TAKE: take},
            row=row,
            file=IN_MEMORY,
        )
        for row, (one, take) in enumerate(zip(examples, take_names(examples), strict=True), 1)
    ]
    if column_name(by or "recording") in ("recording", "path") and (by or "split" not in columns):
        rows = [
            replace(label, path=one.row.path) if one.row else label
            for label, one in zip(labels, examples, strict=True)
        ]
        labels = [
            replace(label, groups={**label.groups, TAKE: labels[first].groups[TAKE]})
            for label, first in zip(labels, number_takes(rows, whole_files=True), strict=True)
        ]
    return labels, {label.path: one.pairs for label, one in zip(labels, examples, strict=True)}
