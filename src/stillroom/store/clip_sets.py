"""Examples from array files that hold clips and their labels."""

from collections.abc import Mapping
from pathlib import Path

from stillroom.formats import ReadOptions
from stillroom.formats.clips import holds_arrays, read_clips
from stillroom.labels.patterns import is_pattern, matching_files
from stillroom.methods.examples import Example


def clip_files(path: Path) -> dict[Path, dict[str, str]]:
    """The array file, or those of a pattern without `{label}`, each with the pattern's fields."""
    if not is_pattern(path):
        return {path: {}} if holds_arrays(path) else {}
    found = matching_files(path)
    has_label = any(name.lower() == "label" for name in next(iter(found.values())))
    return found if not has_label and all(map(holds_arrays, found)) else {}


def clip_examples(files: Mapping[Path, Mapping[str, str]], options: ReadOptions) -> list[Example]:
    """Each clip is a take. A file's fields are groups, and fill in those of `clip_labels`."""
    examples = []
    for path, fields in files.items():
        labels = options.get("clip_labels") or ""
        for name, value in fields.items():
            labels = labels.replace(f"{{{name}}}", value).replace(f"{{{name}:d}}", value)
        examples += [
            Example(
                pairs=[clip.capture],
                label=clip.label,
                groups={**clip.groups, **fields},
                origin=f"{path}: clip {number}",
            )
            for number, clip in enumerate(read_clips(path, **options | {"clip_labels": labels}))
        ]
    return examples
