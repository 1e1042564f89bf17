"""Finds the sets of columns that may hold CSI: lists in a cell, numbered columns, unnamed ones."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.names import part_named
from stillroom.formats.tables.nulls import esp32_span, has_esp32_nulls, used_slots
from stillroom.formats.tables.text.cells import Spelling, nesting_of
from stillroom.formats.tables.text.columns import Column, describe_columns

FEWEST_COLUMNS = 6
"""A narrower table is something else."""
TONE_NAME = re.compile(
    r"(csi )?(sub ?carriers?|tones?|sc|sub|carrier|k)( (ind\w+|idx|no|nr|ids?|num\w*))?"
)
_LINK_WORDS = {"link", "ant", "antenna", "rx", "tx", "rxtx", "core", "stream", "chain"}
_LETTERED_LINK = re.compile(r"\b(ant|antenna|rx|tx|chain|link) ?([a-d])\b")
_USUAL_TONE_COUNTS = (
    30,
    48,
    51,
    52,
    53,
    55,
    56,
    57,
    64,
    90,
    108,
    114,
    117,
    128,
    192,
    234,
    242,
    256,
)
_USUAL_SIZES = sorted({parts * count for count in _USUAL_TONE_COUNTS for parts in (1, 2)})
_MOST_LINKS = 16
FEWEST_TONES = 24
"""Of any radio."""
_MOST_OTHER_COLUMNS = 40


@dataclass(frozen=True, eq=False)
class Run:
    """Columns whose cells, joined in this order, are a packet's numbers."""

    columns: Sequence[Column]
    words: tuple[str, ...] = ()
    """What their names have in common."""
    axes: tuple[int, ...] | None = None
    """The packet's shape, with -1 for the tones, if names or brackets tell it."""
    tones: tuple[int, ...] | None = None
    are_pairs: bool = False

    def __str__(self) -> str:
        return describe_columns(self.columns)

    @property
    def is_ours(self) -> bool:
        """Whether it is named as `write` names columns."""
        return self.words[:2] == ("link", "tone") and set(self.words[2:]) <= {"re", "im"}

    @property
    def part(self) -> str | None:
        """As `part_named` gives it."""
        return part_named(self.words)

    @cached_property
    def texts(self) -> list[str]:
        """Of the first rows."""
        return [" ".join(cells) for cells in zip(*(c.cells for c in self.columns), strict=True)]

    @cached_property
    def spelling(self) -> Spelling:
        text = " ".join(self.texts[:: len(self.texts) // 9 + 1])
        spelling = self.columns[0].list_spelling
        return spelling or Spelling.of(f"[{text}]", decimal_comma=True)

    @cached_property
    def groups(self) -> list[tuple[NDArray[np.intp], NDArray[Any]]]:
        """The first rows by length, as `Spelling.parse` gives them, the commonest first."""
        return sorted(self.parse(self.texts), key=lambda g: (-len(g[0]), -g[1].shape[1]))

    @cached_property
    def _nulls(self) -> dict[int, NDArray[np.bool_]]:
        """For each length, the few places that are NaN in every row: null tones."""
        groups = self.spelling.parse(self.texts[:20])
        nulls = (np.isnan(numbers).all(axis=0) for rows, numbers in groups if len(rows) > 2)
        return {len(null): null for null in nulls if 0 < null.mean() < 0.3}

    def parse(self, texts: Sequence[str]) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        """As `Spelling.parse`, of rows' joined cells."""
        for rows, numbers in self.spelling.parse(texts):
            if numbers.shape[1] in self._nulls:
                numbers[np.isnan(numbers) & self._nulls[numbers.shape[1]]] = 0
            yield rows, numbers

    @property
    def numbers(self) -> NDArray[Any]:
        """`(packet, number)`, of the first rows that have the usual length."""
        if not self.groups:
            raise CaptureError(f"{self} does not hold numbers alone; check --csi-columns")
        return self.groups[0][1]


def named_runs(columns: Sequence[Column], *, check_signs: bool = True) -> list[Run]:
    """Columns whose names differ only in their numbers, and cells that hold lists."""
    families: dict[tuple[str, ...], list[tuple[tuple[int, ...], Column]]] = defaultdict(list)
    runs, with_text = [], {}
    for column in columns:
        own = _with_links_numbered(column.words)
        numbers = tuple(int(word) for word in own if word[-1].isdecimal())
        words = tuple(word for word in own if not word[-1].isdecimal())
        if column.list_spelling and _LINK_WORDS.isdisjoint(words):
            runs.append(_list_run([column], words))
        elif column.list_spelling or (numbers and column.is_numeric):
            families[words].append((numbers, column))
        elif numbers and words and all(column.some_cells):
            with_text[words] = column
    for words, members in families.items():
        if members[0][1].list_spelling:
            runs.append(_list_run([column for _, column in members], words))
        elif len(members) >= FEWEST_COLUMNS:
            if odd := with_text.get(words):
                raise CaptureError(
                    f"{odd} holds {odd.some_cells[-1][:40]!r}, where the columns named like it"
                    " hold numbers; name those of the CSI with --csi-columns"
                )
            runs.append(_numbered_run(words, members, check_signs))
    return [run for run in runs if run.groups and not _lists_tones(run)]


def _with_links_numbered(words: Sequence[str]) -> list[str]:
    """`antB` is `ant 1`."""
    text = " ".join(words)
    return _LETTERED_LINK.sub(lambda found: f"{found[1]} {'abcd'.index(found[2])}", text).split()


def _lists_tones(run: Run) -> bool:
    """Tone numbers and frequencies are the same in every row, and rise."""
    numbers = run.numbers.real
    is_fixed = len(run.columns) == 1 and (numbers == numbers[0]).all()
    return bool(is_fixed and (numbers[0, 1:] > numbers[0, :-1]).mean() > 0.9)


def _list_run(columns: Sequence[Column], words: tuple[str, ...]) -> Run:
    run = Run(columns, words)
    if not run.groups:
        return run
    outer = (len(columns), *nesting_of(columns[0].cells[run.groups[0][0][0]]))
    sizes = [*outer, run.numbers.shape[1] // math.prod(outer)]
    are_pairs = sizes[-1] == 2 and run.spelling.kind == "real" and not run.part
    sizes = [size for size in sizes[: len(sizes) - are_pairs] if size > 1]
    if len(sizes) < 2 or run.numbers.shape[1] % math.prod(outer):
        return replace(run, are_pairs=True) if are_pairs else run
    if math.prod(sizes) > _MOST_LINKS * max(sizes):
        shape = " x ".join(map(str, sizes))
        raise CaptureError(f"{run} is {shape}, which is no one packet; save a line for each packet")
    sizes[sizes.index(max(sizes))] = -1
    return replace(run, axes=tuple(sizes), are_pairs=are_pairs)


def _numbered_run(
    words: tuple[str, ...], members: list[tuple[tuple[int, ...], Column]], check_signs: bool
) -> Run:
    as_written = Run([column for _, column in members], words)
    depth = min(len(numbers) for numbers, _ in members)
    places = list(zip(*(numbers[:depth] for numbers, _ in members), strict=True))
    tone_place = 1 if as_written.is_ours and depth == 2 else _most_varied(places)
    tones = list(places.pop(tone_place))
    links = list(zip(*places, strict=True)) or [()] * len(tones)
    has_tones = as_written.is_ours or not words or min(tones) < 0 < max(tones)
    if not has_tones:  # a hyphen is no minus sign
        tones = [abs(tone) for tone in tones]
    keys = list(zip(links, tones, strict=True))
    steps = np.diff([tone for link, tone in keys if link == links[0]])
    falls_first = len(steps) > 2 and (steps[:2] < 0).all() and min(tones) >= 0
    is_reversed = (steps < 0).all() and min(tones) <= 1 and not as_written.is_ours
    is_grid = len(keys) == len(set(keys)) == len(set(links)) * len(set(tones))
    lost_signs = falls_first and not is_reversed and _falls_then_rises(steps)
    if lost_signs or not is_grid:
        is_fraction = depth > 1 and _LINK_WORDS.isdisjoint(words)  # such as 2.412 GHz
        if not check_signs or (is_fraction and not lost_signs):
            return as_written
        raise CaptureError(
            f"the numbers of {as_written} repeat, fall or leave out some links' tones; check that"
            " the header has kept its minus signs, or take them in order with --csi-columns"
        )
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return Run(
        [members[index][1] for index in order],
        words,
        (len(set(links)), -1) if depth > 1 else None,
        tuple(sorted(set(tones))) if has_tones else None,
    )


def _most_varied(places: Sequence[Sequence[int]]) -> int:
    return max(range(len(places)), key=lambda place: (len(set(places[place])), place))


def _falls_then_rises(steps: NDArray[Any]) -> bool:
    return bool((np.diff(np.sign(steps)) >= 0).all())


def unnamed_run(columns: Sequence[Column]) -> Run | None:
    """The longest stretch of columns of numbers that have no names."""
    stretches: list[list[Column]] = [[]]
    for column in columns:
        if column.is_numeric and not column.name:
            stretches[-1].append(column)
        elif stretches[-1]:
            stretches.append([])
    longest = max(stretches, key=len)
    return Run(longest) if len(longest) >= FEWEST_COLUMNS else None


def without_other_fields(run: Run) -> Run:
    """A run whose names say nothing, less the clocks, counters and levels at its ends."""
    numbers = run.numbers[np.isfinite(run.numbers).all(axis=1)]
    if not numbers.any() or run.axes or run.are_pairs:
        return run
    start, end = _csi_span(numbers)
    count = numbers.shape[1]
    if (start, end) == (0, count):
        return run
    if len(run.columns) != count:
        raise CaptureError(
            f"{run} holds other fields beside the CSI, which seems to be its values"
            f" {start + 1} to {end}; save them as columns, or say what all are with --values"
        )
    return Run(run.columns[start:end], run.words)


def _csi_span(numbers: NDArray[Any]) -> tuple[int, int]:
    count = numbers.shape[1]
    if span := esp32_span(numbers):
        return span
    real = numbers.real
    rises = (np.diff(real, axis=0) > 0).sum(axis=0)
    falls = (np.diff(real, axis=0) < 0).sum(axis=0)
    is_clock = (rises >= 8) & (falls <= rises // 20) | (np.abs(real).min(axis=0) > 1e9)
    start, end = _inside(_unlike_the_middle(is_clock))
    body = numbers[:, start:end]
    pairs = body[:, ::2] + 1j * body[:, 1::2] if body.shape[1] % 2 == 0 else body
    if any(has_esp32_nulls(each) or used_slots(each) for each in (body, pairs)):
        return start, end
    is_other = _unlike_the_middle(is_clock)
    for trait in _traits(numbers):
        is_other |= _unlike_the_middle(trait) & numbers.any(axis=0)
    inner = _inside(is_other)
    size = inner[1] - inner[0]
    # A few columns of which most never change, or beside a clock, are a packet's other fields.
    is_fixed = (numbers == numbers[0]).all(axis=0)
    is_telling = inner != (0, count) or (len(numbers) >= 10 and 0.5 <= is_fixed.mean() < 1)
    is_sure = inner == (start, end) and not (size < FEWEST_TONES and is_telling)
    if is_sure or size in _USUAL_SIZES:
        return inner
    if end - start in _USUAL_TONE_COUNTS and not (real[:, is_other] < 0).any():
        return start, end  # the odd ones are faint or frozen tones
    # Tones can be odd too, such as nulls and a firmware's status words.
    is_field = is_clock | ((real >= -100) & (real <= -5) & (numbers == real)).all(axis=0)
    for size in _USUAL_SIZES:
        if 0 <= count - size <= inner[0] and is_field[: count - size].all():
            return count - size, count
    raise CaptureError(
        f"some of the {count} numbers in each row are unlike the others, and no name tells which"
        f" are CSI; name them with --csi-columns, such as {inner[0] + 1}:{inner[1]}"
    )


def _traits(numbers: NDArray[Any]) -> Iterator[Any]:
    """For each column: ways in which a counter, a level or a label differs from CSI."""
    real = numbers.real
    yield np.median(np.abs(numbers), axis=0) > 50 * np.median(np.abs(numbers[numbers != 0]))
    if (real < 0).mean() < 0.1:
        yield (real < 0).all(axis=0)
    if numbers.dtype.kind == "c":
        yield ~numbers.imag.any(axis=0)
    if len(numbers) >= 10:
        yield (real < 0).all(axis=0)
        yield (real >= 0).all(axis=0)
        yield (real % 1 == 0).all(axis=0)
        yield (numbers == numbers[0]).all(axis=0)


def _unlike_the_middle(trait: NDArray[np.bool_]) -> NDArray[np.bool_]:
    middle = trait[len(trait) // 4 : len(trait) - len(trait) // 4]
    return trait if middle.mean() < 0.3 else np.zeros_like(trait)


def _inside(is_other: NDArray[np.bool_]) -> tuple[int, int]:
    """The span between the odd columns at either end, which stand close together."""

    def reach(flags: NDArray[np.bool_]) -> int:
        end = 0
        for place in np.flatnonzero(flags[: min(_MOST_OTHER_COLUMNS, len(flags) // 3)]).tolist():
            end = place + 1 if place - end <= 6 else end
        return end

    return reach(is_other), len(is_other) - reach(is_other[::-1])
