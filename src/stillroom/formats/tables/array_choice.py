"""Which of a file's variables holds the CSI, and which hold labels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import CaptureError
from stillroom.formats.tables.array_axes import shape_text
from stillroom.formats.tables.array_files import StoredArray, as_stored_array
from stillroom.formats.tables.array_values import is_named_phase
from stillroom.formats.tables.names import part_named, words_of

Variables = Mapping[str, StoredArray]

_LEVEL_WORDS = {"rssi", "rss", "noise", "agc", "perm", "mac"}
"""Other things that a packet may have for each antenna."""
_LABEL_NAME = re.compile(
    r"label|(?<![a-z])(?:y|class(?:es)?|targets?|activit(?:y|ies)|gestures?|actions?)(?![a-z])"
)


def csi_name(variables: Variables, chosen: str | None) -> str:
    """The one that is `chosen`, or named `csi`, or the only matrix but for what belongs to it."""
    if chosen is None:
        named = [name for name in variables if _own_name(name) == "csi"]
        chosen = "csi" if "csi" in named else named[0] if len(named) == 1 else None
    if chosen is not None and chosen in variables and _holds_numbers(variables[chosen]):
        return chosen
    numeric = [name for name, variable in variables.items() if _holds_numbers(variable)]
    grids = [name for name in numeric if _is_grid(variables[name])]
    likely = [name for name in grids if not _is_named_otherwise(name)]
    whole = [name for name in likely if variables[name].kind == "c"]
    rest = (part_named(words_of(_own_name(name))) for name in likely if name not in whole)
    is_source_of_the_rest = all(part in ("amplitude", "db", "power") for part in rest)
    candidates = (is_source_of_the_rest and whole) or likely or grids or numeric
    if chosen is None and len(candidates) == 1:
        return candidates[0]
    if chosen in variables or (variables and not numeric):
        raise CaptureError("holds text or pickled objects, and only numbers are read")
    if not variables:
        raise CaptureError("holds no arrays")
    choices = ", ".join(f"{name} ({shape_text(variables[name].shape)})" for name in candidates[:12])
    problem = f"has no variable {chosen!r}" if chosen else "has several arrays"
    raise CaptureError(f"{problem}; choose with --variable: {choices}")


def csi_and_neighbours(
    variables: Variables, chosen: str | None
) -> tuple[str, dict[str, StoredArray]]:
    """The CSI's name, and the variables of its group or struct and of the top, by their own names.

    Cells of CSI are joined, as a first axis.
    """
    variables = variables if chosen in variables else _with_parts_joined(variables)
    name = csi_name(variables, chosen)
    seen = {
        _own_name(key): variable
        for group in ("", name.rpartition("/")[0])
        for key, variable in variables.items()
        if key.rpartition("/")[0] == group
    }
    if cells := variables[name].cells:
        arrays = [cell for cell in cells() if isinstance(cell, np.ndarray) and cell.size]
        if not arrays:
            raise CaptureError(f"the structs of {name!r} are not the Intel tool's; save an array")
        if len(shapes := sorted({shape_text(array.shape) for array in arrays})) > 1:
            raise CaptureError(f"the cells of {name!r} differ in shape: {', '.join(shapes[:4])}")
        seen[_own_name(name)] = as_stored_array(np.stack(arrays))
    return _own_name(name), seen


def label_counts(variables: Variables, csi: str) -> dict[str, int]:
    """The variables that are named as labels, and how many each holds."""
    return {
        name: variable.shape[0] if _is_grid(variable) and not variable.cells else variable.size
        for name, variable in variables.items()
        if name != csi and _is_named_label(name) and variable.size
    }


def _with_parts_joined(variables: Variables) -> Variables:
    """`csi_re` and `csi_im` become `csi_re+csi_im`."""
    parts: dict[object, dict[str | None, str]] = defaultdict(dict)
    for name, variable in variables.items():
        words = words_of(_own_name(name))
        rest = tuple(word for word in words if not part_named([word]))
        if variable.kind in "iuf":
            parts[name.rpartition("/")[0], rest, variable.shape][part_named(words)] = name
    joined = dict(variables)
    for names in parts.values():
        if {"real", "imag"} <= set(names):
            real, imag = joined.pop(names["real"]), joined.pop(names["imag"])
            both = StoredArray(real.shape, "c", partial(_complex, real, imag))
            joined[f"{names['real']}+{_own_name(names['imag'])}"] = both
    return joined


def _complex(real: StoredArray, imag: StoredArray) -> NDArray[np.complex64]:
    values = np.empty(real.shape, np.complex64)
    with np.errstate(over="ignore"):
        values.real, values.imag = real.load(), imag.load()
    return values


def _is_named_otherwise(name: str) -> bool:
    is_level = not _LEVEL_WORDS.isdisjoint(words_of(_own_name(name)))
    return is_level or is_named_phase(name) or _is_named_label(name)


def _own_name(name: str) -> str:
    return name.rpartition("/")[2]


def _is_named_label(name: str) -> bool:
    return bool(_LABEL_NAME.search(_own_name(name).lower()))


def _is_grid(variable: StoredArray) -> bool:
    return bool(variable.cells) or sum(length > 1 for length in variable.shape) > 1


def _holds_numbers(variable: StoredArray) -> bool:
    if variable.cells is None:
        return variable.is_numeric
    return any(
        isinstance(cell, dict) or (cell.size > 1 and cell.dtype.kind in "iufc")
        for cell in variable.cells()
    )
