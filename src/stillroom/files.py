"""Writing a file so that a failure never leaves half of it, nor harms the one it replaces."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stillroom.errors import SettingError, StoreError

_HEAD_BYTES = 128


def checked_path(path: object) -> Path:
    """`SettingError` for what cannot name a file, as when two arguments are swapped."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise SettingError(f"expected the name of a file, not {path!r:.60}")
    return Path(path)


@contextmanager
def write_atomically(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends without an error.

    A `private` file is readable by its owner only. A replaced file's permissions are kept.
    """
    try:
        if checked_path(path).is_char_device() or Path(path).is_fifo():
            with Path(path).open("wb") as device:
                yield device
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".stillroom-{secrets.token_hex(6)}.part")
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
        mode = 0o600 if private else mode
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    draft.chmod(mode)  # in spite of the umask
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"{path}: cannot be written: {error.strerror or error}") from error


def check_output(
    output: Path, inputs: Iterable[Path], suffixes: Sequence[str] = (), *, mark: bytes = b""
) -> None:
    """Refuse, before the long work, an output that cannot be written or would destroy an input.

    Where the name does not show what a file is, `mark` is what outputs of this kind have near
    their start. A file without it, such as a capture that a wildcard named, is never replaced.
    """
    if suffixes:
        check_suffix(output, suffixes)
    if output.is_dir() or not output.parent.is_dir():
        raise SettingError(f"{output}: the output must be a file in a folder that exists")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise SettingError(f"{output}: the output would replace one of the inputs")
    if mark and holds_data(output):
        try:
            with output.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except OSError as error:
            raise StoreError(f"{output}: {error.strerror}") from error
        if mark not in head:
            raise SettingError(
                f"{output}: exists, and is no earlier output of this command; "
                "choose another name, or delete it first"
            )


def check_suffix(output: Path, suffixes: Sequence[str]) -> None:
    if output.suffix.lower() not in suffixes:
        *others, last = suffixes
        choices = f"{', '.join(others)} or {last}" if others else last
        raise SettingError(f"{output}: the name must end in {choices}")


def holds_data(path: Path) -> bool:
    """Whether writing there would lose something: not so for a device or an empty file."""
    return path.is_file() and path.stat().st_size > 0
