"""Chooses the columns that hold a table's CSI, and turns their numbers into packets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.decoding.parser import Int64s
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.arrays import MAX_PACKET_VALUES
from stillroom.formats.tables.names import words_of
from stillroom.formats.tables.nulls import ESP32_SLOT_COUNTS, has_esp32_nulls, real_slots
from stillroom.formats.tables.text.columns import Column, chosen_columns
from stillroom.formats.tables.text.runs import (
    FEWEST_TONES,
    TONE_NAME,
    Run,
    named_runs,
    unnamed_run,
    without_other_fields,
)
from stillroom.formats.tables.values import (
    MOST_NEGATIVE,
    ValueForm,
    find_form,
    find_links,
    named_form,
    scale_form,
)

COUNTED = "counting from 0"
CSI_WORDS = {"csi", "raw", "data", "buf", "buffer", "iq", "values", "payload", "subcarriers"}
_TONE_WORDS = {"sc", "sub", "subcarrier", "tone", "carrier"}
_DERIVED_WORDS = {
    "mean", "avg", "std", "var", "variance", "diff", "delta", "min", "max", "norm", "normalized",
    "filtered", "smooth", "smoothed", "baseline", "pca", "fft", "rssi", "noise", "mask", "time",
}  # fmt: skip
_MAGNITUDES = ("amplitude", "db", "power")
_LETTER_PAIRS = {("i", "q"): "real-then-imag", ("r", "i"): "real-then-imag"}
_LETTER_PAIRS["a", "p"] = "amplitude-then-phase"


@dataclass(frozen=True)
class CsiColumns:
    """Where a row's CSI is, and how its numbers become `(link, slot)`."""

    run: Run
    form: ValueForm
    title: str
    axes: tuple[int, ...] = (1, -1)
    tones: Int64s | None = None
    """None for an ESP32's buffer, where each packet shows its own."""
    slots: Int64s | None = None
    tone_evidence: str = "an ESP32's null tones"

    @property
    def lengths(self) -> set[int]:
        """How many numbers a sound row may have."""
        if self.tones is None:
            return {count * self.form.numbers_per_value for count in ESP32_SLOT_COUNTS}
        return {self.run.numbers.shape[1]}

    def packets(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """`(packet, link, slot)`, of `(packet, number)`."""
        csi = self.form.csi(numbers).reshape(len(numbers), *self.axes)
        csi = np.moveaxis(csi, 1 + self.axes.index(-1), -1)
        return csi.reshape(len(csi), -1, csi.shape[-1])


def find_csi(columns: Sequence[Column], options: ReadOptions) -> CsiColumns | None:
    """None if no columns look like CSI; `CaptureError` names the option if they leave a doubt."""
    choice, values = options.get("csi_columns"), options.get("values")
    among = chosen_columns(columns, choice, "--csi-columns") if choice else columns
    runs = named_runs(among, check_signs=not choice)
    found = list(_candidates(runs))
    if choice:
        found = [each for each in found if len(each.run.columns) == len(among)]
        found = found or [_Candidate(Run(among), "", str(Run(among)))]
    elif not any(each.run.columns[0].list_spelling for each in found) and (
        run := unnamed_run(columns)
    ):
        found.append(_Candidate(run, "", str(run)))
    if not found:
        return None
    best = _the_best(found)
    if not choice and (level := {"rssi", "noise"} & set(best.run.words)):
        raise CaptureError(
            f"{best.title} holds {min(level)}, by its name; name the CSI with --csi-columns"
        )
    is_named = best.form or not _TONE_WORDS.isdisjoint(best.run.words)
    if not (choice or is_named or (values and len(best.run.columns) == 1)):
        run = without_other_fields(best.run)
        best = _Candidate(run, "", str(run))
    run, title = best.run, best.title
    if run.numbers.shape[1] > 2 * MAX_PACKET_VALUES:
        raise CaptureError(f"a packet of {run.numbers.shape[1]} values is past the limit")
    form = _form_of(best, values)
    sample = form.csi(run.numbers)
    links = options.get("links")
    axes = run.axes if run.axes and not links else find_links(sample, links)
    if sample.shape[1] % np.prod(axes):
        raise CaptureError(f"the links of {title} differ in length; check --values and --links")
    return _with_tones(CsiColumns(run, form, title, axes), columns, options)


@dataclass(frozen=True)
class _Candidate:
    run: Run
    form: str
    """What the names say that the values are."""
    title: str

    @property
    def merit(self) -> tuple[bool | int, ...]:
        words = set(self.run.words)
        is_named = bool(self.form or words & (CSI_WORDS | _TONE_WORDS))
        return (
            self.form not in ("phase", "real", "imag"),
            words.isdisjoint(_DERIVED_WORDS),
            is_named and self.run.numbers.shape[1] >= FEWEST_TONES,
            "real" in self.form or (not self.form and is_named),  # what the rest is made from
            "phase" in self.form,
            "csi" in words,
            "raw" in words,
            self.form != "power",
            self.form != "db",
            self.run.numbers.shape[1],
        )


def _candidates(runs: Sequence[Run]) -> Iterator[_Candidate]:
    for first in runs[:64]:
        part = first.part or ""
        for second in runs[:64]:
            if form := _form_of_pair(first, second):
                part = part or form.partition("-")[0]  # `I` is the real part only beside `Q`
                both = replace(first, columns=[*first.columns, *second.columns])
                if (
                    first.numbers.shape[1] == second.numbers.shape[1]
                    and first.tones == second.tones
                ):
                    yield _Candidate(both, form, f"{first} with {second}")
        yield _Candidate(first, part, str(first))


def _form_of_pair(first: Run, second: Run) -> str | None:
    own = [word for word in first.words if word not in second.words]
    other = [word for word in second.words if word not in first.words]
    if len(own) == len(other) == 1 and (form := _LETTER_PAIRS.get((own[0], other[0]))):
        return form
    if len(own) > 2 or len(other) > 2 or not _DERIVED_WORDS.isdisjoint(own + other):
        return None
    parts = (first.part, second.part)
    is_pair = parts == ("real", "imag") or (first.part in _MAGNITUDES and second.part == "phase")
    return f"{first.part}-then-{second.part}" if is_pair else None


def _the_best(found: Sequence[_Candidate]) -> _Candidate:
    best, *rest = sorted(found, key=lambda each: each.merit, reverse=True)
    if rivals := [each.title for each in rest if each.merit == best.merit]:
        raise CaptureError(
            f"the CSI could be {' or '.join([best.title, *rivals[:3]])};"
            " choose with --csi-columns, and add --links if they are antennas"
        )
    return best


def _form_of(found: _Candidate, values: str | None) -> ValueForm:
    run, named, title = found.run, found.form, found.title
    if values and "-then-" in named and "-" in values and "-then-" not in values:
        values = values.replace("-", "-then-")  # the names have put the parts apart already
    if values:
        return named_form(values, run.numbers, title)
    if named in ("phase", "real", "imag"):
        raise CaptureError(
            f"{title} holds only the {named} part, by its name; name the columns of both parts"
            " with --csi-columns, or say what they are with --values"
        )
    if run.spelling.kind == "complex":
        return ValueForm("complex")
    if "real" in named:
        return named_form(named, run.numbers, title)
    if run.is_ours:
        return ValueForm("amplitude")
    numbers = run.numbers[:, : run.numbers.shape[1] // 2] if "-" in named else run.numbers
    scale = named.partition("-")[0]
    if "rxtx" in run.words and np.abs(numbers[np.isfinite(numbers)]).max(initial=0) <= 2 * np.pi:
        scale = ""  # CSIKit gives its phases the same names
    if scale in ("db", "power"):
        form = scale_form(scale, numbers, title)
    elif scale == "amplitude" and (numbers < 0).mean() <= MOST_NEGATIVE:
        form = ValueForm("amplitude")
    else:
        form = find_form(numbers, title, are_pairs=run.are_pairs)
    if run.spelling.kind in ("hex", "base64") and not has_esp32_nulls(form.csi(numbers)):
        raise CaptureError(
            f"the bytes of {title} lack an ESP32's null tones; if they are signed bytes,"
            " give their order with --values imag-real or real-imag"
        )
    if "-" not in named:
        return form
    if form.numbers_per_value > 1:
        raise CaptureError(
            f"the amplitudes of {title} are negative; say what they are with --values"
        )
    return named_form(f"{form.name}-then-phase", run.numbers, title)


def _with_tones(found: CsiColumns, columns: Sequence[Column], options: ReadOptions) -> CsiColumns:
    sample = found.packets(found.run.numbers)
    sample = sample[np.isfinite(sample).all(axis=(1, 2))]
    count = sample.shape[2]
    named = found.run.tones or _listed_tones(columns, count)
    named = named if named and len(named) == count else None
    slots = np.arange(count)
    only_counts = not named or max(named) - min(named) == count - 1
    if only_counts and len(sample) and not found.run.is_ours:
        if sample.shape[1] == 1 and has_esp32_nulls(sample[:, 0]):
            return found
        if not options.get("raw"):
            numbers, slots = real_slots(sample.reshape(-1, count))
            if numbers is not None and not (named and min(named) < 0):
                return replace(found, tones=numbers, slots=slots, tone_evidence="the null tones")
    tones = np.array(named or range(count), np.int64)
    slots = slots[np.argsort(tones[slots])]
    evidence = "their names" if named else COUNTED
    return replace(found, tones=tones[slots], slots=slots, tone_evidence=evidence)


def _listed_tones(columns: Sequence[Column], count: int) -> tuple[int, ...] | None:
    """From a cell that lists them beside the values."""
    for column in columns:
        if column.list_spelling and TONE_NAME.fullmatch(" ".join(words_of(column.name))):
            listed = Run([column]).numbers.real
            tones = tuple(dict.fromkeys(listed[0].tolist()))
            if len(tones) == count and (listed == listed[0]).all() and not (listed % 1).any():
                return tuple(map(int, tones))
    return None
