"""Which of a file's variables holds the CSI, and which hold labels."""

import re
from collections.abc import Mapping

import numpy as np

from stillroom.errors import CaptureError
from stillroom.formats.tables.array_axes import shape_text
from stillroom.formats.tables.array_files import StoredArray, as_stored_array
from stillroom.formats.tables.array_values import is_named_phase

Variables = Mapping[str, StoredArray]

_LABEL_NAME = re.compile(
    r"label|(?<![a-z])(?:y|class(?:es)?|targets?|activit(?:y|ies)|gestures?|actions?)(?![a-z])"
)


def csi_name(variables: Variables, chosen: str | None) -> str:
    """The one that is `chosen`, or named `csi`, or the only matrix but for phases and labels."""
    if chosen is None:
        named = [name for name in variables if _own_name(name) == "csi"]
        chosen = "csi" if "csi" in named else named[0] if len(named) == 1 else None
    if chosen is not None and chosen in variables and _holds_numbers(variables[chosen]):
        return chosen
    numeric = [name for name, variable in variables.items() if _holds_numbers(variable)]
    grids = [name for name in numeric if _is_grid(variables[name])]
    likely = [name for name in grids if not (is_named_phase(name) or _is_named_label(name))]
    candidates = likely or grids or numeric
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
