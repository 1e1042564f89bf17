"""Path patterns such as `{subject}/{label}_*.dat`, which find files and read their names."""

import glob
import os
import re
from pathlib import Path

from stillroom.errors import LabelError

_FIELD = r"\{([^{}/:]*)(:d)?\}"
_TOKEN = re.compile(rf"(?P<folders>(?<![^/])\*\*/)|(?P<any>\*+)|(?P<one>\?)|{_FIELD}|[^*?]", re.S)


def is_pattern(path: Path) -> bool:
    """Whether it has a field or a wildcard, and is not simply a file's odd name."""
    return bool(re.search(rf"{_FIELD}|\*", str(path))) and not os.path.lexists(path)


def matching_files(pattern: Path) -> dict[Path, dict[str, str]]:
    """The files that fit, in order of their names, each with the values of the fields.

    A name that fits in two ways is refused, since either could merge or split classes.
    """
    text = Path(os.path.expanduser(pattern)).as_posix()  # noqa: PTH111 (it never raises)
    wildcards, longest, names = _translated(text, lazy=False)
    shortest = _translated(text, lazy=True)[1]
    found = {}
    # Unlike Path.glob, this leaves out hidden files, such as macOS puts beside each one.
    for path in sorted(map(Path, glob.iglob(wildcards, recursive=True))):  # noqa: PTH207
        one, other = (each.fullmatch(path.as_posix()) for each in (shortest, longest))
        if not (one and other and path.is_file()):
            continue
        for name, short, long in zip(names, one.groups(), other.groups(), strict=True):
            if short != long:
                raise LabelError(
                    f"{pattern}: in {path}, {{{name}}} could be {short!r} or {long!r}; spell out "
                    "more of the name, with {:d} for a number and ? for one character"
                )
        found[path] = dict(zip(names, one.groups(), strict=True))
    if not found:
        raise LabelError(f"{pattern}: no file fits this pattern")
    return found


def _translated(pattern: str, *, lazy: bool) -> tuple[str, re.Pattern[str], list[str]]:
    """For `glob`, as an expression with a group for each field, and the fields' names."""
    wildcards, parts, mode = "", [], "?" * lazy
    names: list[str] = []
    for token in _TOKEN.finditer(pattern):
        name, is_number = token.groups()[-2:]
        if token["folders"]:
            wildcards += "**/"
            parts.append(f"(?:[^/]+/)*{mode}")
        elif token["any"]:
            wildcards += "*" * (not wildcards.endswith("?*"))
            parts.append(f"[^/]*{mode}")
        elif token["one"]:
            wildcards += "?"
            parts.append("[^/]")
        elif name is None:
            wildcards += glob.escape(token[0])
            parts.append(re.escape(token[0]))
        else:
            wildcards += "?*"
            # A number takes all of its digits, so that `{label}{:d}` reads walk12 in one way.
            value = r"(?<![0-9])[0-9]++" if is_number else f"[^/]+{mode}"
            if name in names:
                value = f"(?P=field{names.index(name)})"
            elif name:
                value = f"(?P<field{len(names)}>{value})"
                names.append(name)
            parts.append(value)
    return wildcards, re.compile("".join(parts)), names
