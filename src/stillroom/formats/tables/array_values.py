"""What a real array's numbers are. Phases, labels and features look like CSI by their shape."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.options import ReadOptions
from stillroom.formats.tables.array_files import StoredArray, as_stored_array, rows_of
from stillroom.formats.tables.names import part_named, words_of
from stillroom.formats.tables.nulls import has_esp32_nulls, used_slots
from stillroom.formats.tables.values import (
    MOST_NEGATIVE,
    ValueForm,
    find_form,
    named_form,
    scale_form,
    why_no_amplitudes,
)

SAMPLE_VALUES = 1 << 15
"""So many of an array's first values are judged."""

_PHASE_NAME = re.compile(r"phase|(?<![a-z])(?:pha|phs|ang|angles?)(?![a-z])", re.IGNORECASE)
_PROMISED_NEGATIVE_SHARE = 0.3
_FEATURE_SPREAD = 1e3
_COUNTING_PACKETS = 20
_JUDGED_PACKETS = 200
_MOST_TONES = 2048


def is_named_phase(name: str) -> bool:
    """Such as `CSIphase` or `csi_ang`."""
    return bool(_PHASE_NAME.search(name)) and "amp" not in name.lower()


def with_csi(
    name: str, variables: Mapping[str, StoredArray], options: ReadOptions
) -> dict[str, StoredArray]:
    """The variables, with amplitudes or complex values in place of the numbers of `name`.

    Pairs lie along the last axis, which is gone if it held just one pair.
    """
    stored, values = variables[name], options.get("values")
    is_ours = {"metadata", "subcarriers"} <= set(variables)
    if values == "amplitude" or not (stored.size and stored.shape) or (is_ours and not values):
        return dict(variables)
    first = next(rows_of(stored, SAMPLE_VALUES * stored.shape[0] // stored.size + 1), None)
    if first is None:
        return dict(variables)
    sample = _rows(first.reshape(-1, first.shape[-1])[:SAMPLE_VALUES])
    form = named_form(values, sample, repr(name)) if values else _evident_form(name, sample)
    if not form:
        return dict(variables)
    csi = form.csi(_rows(stored.load())).reshape(*stored.shape[:-1], -1)
    if stored.shape[-1] == 2 == form.numbers_per_value:
        csi = csi[..., 0]
    slots = csi.reshape(-1, csi.shape[-1])[:_JUDGED_PACKETS]
    is_buffer = form.is_complex and "subcarriers" not in variables and has_esp32_nulls(slots)
    if is_buffer and not options.get("raw") and (used := used_slots(slots[:, :64])):
        tones, places = (each[used[1] >= 2] for each in used)  # after the junk first word
        found = {name: csi[..., places], "subcarriers": tones}
        return {**variables, **{key: as_stored_array(array) for key, array in found.items()}}
    return {**variables, name: as_stored_array(csi)}


def _rows(array: NDArray[Any]) -> NDArray[Any]:
    numbers = array.reshape(-1, array.shape[-1])
    return numbers.astype(np.result_type(numbers, np.float32), copy=False)


def _evident_form(name: str, numbers: NDArray[Any]) -> ValueForm | None:
    """Less is taken for evidence than in a table, as the last axis need not be a packet's."""
    if numbers.dtype.kind == "c" or numbers.shape[1] > 2 * _MOST_TONES:
        return None
    if (scale := part_named(words_of(name))) in ("db", "power"):
        return scale_form(str(scale), numbers, repr(name))
    is_one_pair = numbers.shape[1] == 2 and (numbers < 0).mean() > 0.3 and not (numbers % 1).any()
    try:
        form = find_form(numbers, repr(name), are_pairs=is_one_pair)
    except CaptureError:
        return None
    is_buffer = form.name == "imag-real" and has_esp32_nulls(form.csi(numbers))
    return form if is_buffer or is_one_pair or form.name.endswith("phase") else None


def check_amplitudes(name: str, packets: NDArray[Any], *, is_promised: bool) -> None:
    """Refuse real `(packet, value)` that cannot be amplitudes.

    If the file `is_promised` to hold amplitudes, only phases and signed values are refused.
    """
    rows = packets[np.isfinite(packets).all(axis=1)].astype(np.float64)
    if not rows.size:
        return
    seen: str | None
    if is_named_phase(name):
        seen = "it is named as phases"
    elif seen := why_no_amplitudes(
        rows, _PROMISED_NEGATIVE_SHARE if is_promised else MOST_NEGATIVE
    ):
        seen = f"its values {seen}"
    elif not is_promised:
        seen = _unlike_amplitudes(rows)
    if seen:
        raise CaptureError(
            f"{name!r} does not look like CSI: {seen}; choose another array with --variable,"
            " or say what they are with --values, such as amplitude, db or real-imag"
        )


def _unlike_amplitudes(rows: NDArray[np.float64]) -> str | None:
    if np.array_equal(np.unique(rows), (0, 1)):
        return "its values are all 0 or 1, like labels"
    counting = (np.diff(rows, axis=0) > 0).all(axis=0)
    if len(rows) >= _COUNTING_PACKETS and 0 < counting.sum() <= 3 < rows.shape[1]:
        return f"value {counting.argmax()} of each packet counts upwards, like a clock or an index"
    levels = np.median(rows, axis=0)
    if (levels > 0).any():
        # Quartiles, since null tones can hold anything.
        small, large = np.percentile(levels[levels > 0], [25, 75])
        if large > _FEATURE_SPREAD * small:
            return f"some columns lie near {small:.2g} and others near {large:.2g}, like features"
    return None
