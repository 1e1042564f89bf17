"""Going through recordings block by block, and keeping only a digest of each span."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillroom.capture import Capture, concatenate
from stillroom.labels import Label
from stillroom.methods.digests import Digest
from stillroom.methods.examples import Example
from stillroom.store.recordings import (
    RecordingReader,
    examples_of,
    no_packets_error,
    rows_by_file,
    simultaneous_rows,
    span_of,
)

Blocks = Iterable[tuple[Hashable, Capture]]
"""A recording's blocks, each after its stream. Whole streams come after their places, from 0."""


class Wanted(NamedTuple):
    span_s: tuple[float, float]
    new_digest: Callable[[], Digest[Any]] = lambda: Digest(len, sum)


class Digested(NamedTuple):
    """One stream during one span."""

    ends: Capture
    """Its first packet and its last."""
    result: Any


WHOLE = Wanted((-np.inf, np.inf))


class _Open:
    def __init__(self, first: Capture, digest: Digest[Any]) -> None:
        self._first = self._last = first[0]
        self._digest = digest

    def add(self, block: Capture) -> None:
        self._last = block[-1:]
        self._digest.add(block)

    def close(self) -> Digested:
        return Digested(concatenate([self._first, self._last]), self._digest.result())


def digest_spans(blocks: Blocks, wanted: Sequence[Wanted]) -> list[list[Digested]]:
    """For each span, the streams that have packets in it: by place, or else the busiest first."""
    spans_s = np.array([one.span_s for one in wanted])
    packets: Counter[Hashable] = Counter()
    running: dict[Hashable, dict[int, _Open]] = defaultdict(dict)
    done: list[dict[Hashable, Digested]] = [{} for _ in wanted]
    for stream, block in blocks:
        packets[stream] += len(block)
        own, (firsts, ends) = running[stream], np.searchsorted(block.time_s, spans_s).T
        for span in sorted({*own, *np.flatnonzero(firsts < ends).tolist()}):
            if len(inside := block[firsts[span] : ends[span]]):
                if span not in own:
                    own[span] = _Open(inside, wanted[span].new_digest())
                own[span].add(inside)
            if ends[span] < len(block):
                done[span][stream] = own.pop(span).close()
    for stream, own in running.items():
        while own:
            span, last = own.popitem()
            done[span][stream] = last.close()
    order = sorted(packets, key=lambda one: one if isinstance(one, int) else -packets[one])
    return [[own[stream] for stream in order if stream in own] for own in done]


def digest_labels(
    blocks: Blocks, labels: Sequence[Label], wanted: Sequence[Wanted]
) -> tuple[list[Capture], list[list[Digested]]]:
    """The ends of a recording's streams, and `digest_spans`. Each label must hold a packet."""
    spans = [Wanted(span_of(label)) for label in labels]
    whole, *found = digest_spans(blocks, [WHOLE, *spans, *wanted])
    ends = [one.ends for one in whole]
    for label, streams in zip(labels, found, strict=False):
        if not streams:
            raise no_packets_error(label, ends)
    return ends, found[len(labels) :]


def digest_examples(
    labels: Sequence[Label], new_digest: Callable[[], Digest[Any]], read: RecordingReader
) -> tuple[list[Example], list[list[Any]]]:
    """The arguments for `DigestingMethod.fit_digested`. Each file is read once."""
    spans: list[list[Digested]] = [[] for _ in labels]
    for rows in rows_by_file(labels).values():
        own = [labels[row] for row in rows]
        wanted = [Wanted(span_of(label), new_digest) for label in own]
        _, found = digest_labels(read.blocks(own[0]), own, wanted)
        for row, streams in zip(rows, found, strict=True):
            spans[row] = streams
    together = simultaneous_rows(labels, [streams[0].ends.stream.sender for streams in spans])
    pairs = ([spans[row][0] for row in rows] if rows[1:] else spans[rows[0]] for rows in together)
    examples = examples_of(labels, [[one.ends for one in streams] for streams in spans])
    return examples, [[one.result for one in own] for own in pairs]
