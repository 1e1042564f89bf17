"""Model files: a plain `.npz` of numeric arrays, and one entry of JSON. Nothing in it is run."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from stillroom.errors import ModelError
from stillroom.files import write_atomically
from stillroom.model import Model, Task

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 512 * 2**20

_HEADER = "stillroom-model.json"
_ARRAYS = "arrays/"
_NUMERIC_KINDS = "biufc"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    MemoryError,
    OSError,
)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the whole model or leave the old file in place. Equal models give equal bytes."""
    header = {
        "format_version": FORMAT_VERSION,
        "task": model.task,
        "method": model.method,
        "settings": dict(model.settings),
        "summary": dict(model.summary),
        "arrays": list(model.arrays),
    }
    if sum(array.nbytes for array in model.arrays.values()) > MAX_MODEL_BYTES:
        raise ModelError(f"{path}: a model may hold at most {MAX_MODEL_BYTES // 2**20} MiB")
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False, indent=1))
        for name, array in model.arrays.items():
            if array.dtype.kind not in _NUMERIC_KINDS:
                raise TypeError(f"the array {name} is not numeric")
            with archive.open(zipfile.ZipInfo(f"{_ARRAYS}{name}.npy"), "w") as entry:
                np.save(entry, array, allow_pickle=False)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model, or say why not: missing, foreign, damaged, too large or too new."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - a later OSError is a seek to a damaged offset
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    try:
        with file:
            if file.read(2) != b"PK":
                raise ModelError(f"{path}: this is not a Stillroom model")
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, str(path))
    except _DAMAGE as error:
        raise ModelError(f"{path}: the model is damaged ({error}); train it again") from error


def _read_archive(archive: zipfile.ZipFile, path: str) -> Model:
    if _HEADER not in archive.namelist():
        raise ModelError(f"{path}: this is not a Stillroom model")
    if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES + 2**20:
        raise ModelError(f"{path}: a model may hold at most {MAX_MODEL_BYTES // 2**20} MiB")
    if broken := archive.testzip():
        raise ValueError(f"bad checksum in {broken}")
    match json.loads(archive.read(_HEADER)):
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise ModelError(
                f"{path}: the model has format {version} and this Stillroom reads up to "
                f"{FORMAT_VERSION}; upgrade Stillroom or train it again"
            )
        case {
            "format_version": 1,
            "task": task,
            "method": str(method),
            "settings": dict(settings),
            "summary": dict(summary),
            "arrays": list(names),
        } if task in get_args(Task):
            arrays = {str(name): _read_array(archive, f"{_ARRAYS}{name}.npy") for name in names}
            return Model(
                task=task, method=method, settings=settings, arrays=arrays, summary=summary
            )
    raise ValueError("its header is incomplete")


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as entry:
        array: NDArray[Any] = np.lib.format.read_array(entry, allow_pickle=False)
    if array.dtype.kind not in _NUMERIC_KINDS:
        raise ValueError(f"{name} is not numeric")
    return array
