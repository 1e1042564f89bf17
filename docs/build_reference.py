"""Writes research/reference.md from the source's signatures and docstrings: `make docs`.

It prints signatures from the syntax tree, so the page is the same on every Python version.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path

PAGE = Path(__file__).parent / "research" / "reference.md"
WIDTH = 90

# Each module's names; with none given, its `__all__`.
MODULES = {
    "stillroom": "",
    "stillroom.signal": "",
    "stillroom.evaluate.run": "Evaluation Result",
    "stillroom.evaluate.intrusion_metrics": "IntrusionMetrics",
    "stillroom.evaluate.presence_metrics": "PresenceTime BreathingCount",
    "stillroom.evaluate.recognition": "RecognitionMetrics",
    "stillroom.evaluate.intervals": "Estimate",
    "stillroom.methods.contract": "Method Processor Tuning Output Answer",
    "stillroom.methods.settings": "Settings",
    "stillroom.methods.registry": "start_processor find_method method_names",
    "stillroom.detect.methods": "new_detector",
    "stillroom.detect.watch": "Watch",
    "stillroom.detect.verdicts": "Detector Verdicts State Presence",
    "stillroom.detect.windowed": "WindowMethod",
    "stillroom.recognise.timeline": "Timeline Sighting",
    "stillroom.recognise.estimators": (
        "ClipEstimator KalmanFilter ToneStatistics MotionFeatures CsiClassifier"
    ),
    "stillroom.store.fingerprints": "FingerprintDatabase",
    "stillroom.formats": "ReadOptions open_capture CaptureFile ByteDecoder DatagramDecoder",
    "stillroom.formats.decoders": "ReadCounts",
    "stillroom.formats.writing": "encode",
    "stillroom.sources": "open_source Hub Batch Source SourceHealth",
    "stillroom.simulate": (
        "simulate Recording Truth Simulation find_scene grid_scene campus_room SimulatedHome"
    ),
    "stillroom.signal.correlation": (
        "min_max_scale correlation_matrices link_instability select_link detail_feature "
        "general_feature"
    ),
    "stillroom.signal.outliers": "remove_outliers",
    "stillroom.signal.wavelets": "denoise",
    "stillroom.signal.svm": "SvmClassifier",
}


def page() -> str:
    parts = ["# API reference", "`make docs` builds this page from the docstrings."]
    for name, listed in MODULES.items():
        module = import_module(name)
        parts.append(f"## {name}")
        for member in listed.split() or module.__all__:
            parts += entry(member, getattr(module, member))
    return "\n\n".join(parts) + "\n"


def entry(name: str, thing: object) -> Iterator[str]:
    thing = getattr(thing, "py_func", thing)  # a compiled kernel
    node = ast.parse(inspect.getsource(thing)).body[0]
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{name} has no docstring")
    yield f"### {name}"
    yield f"```text\n{wrapped(signature(node))}\n```"
    yield re.sub(r"(?ms)^>>> .*?(?=\n\n|\Z)", r"```text\n\g<0>\n```", docstring)
    if isinstance(node, ast.ClassDef) and (lines := list(members(thing, node))):
        yield "\n".join(lines)


def signature(node: ast.ClassDef | ast.FunctionDef) -> str:
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {node.name}({bases})" if bases else f"class {node.name}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
    return f"{node.name}({arguments}) -> {ast.unparse(node.returns)}"


def wrapped(line: str) -> str:
    """Broken only before a parameter."""
    lines = [""]
    for part in re.split(r"(?<=,)(?= \**\w+:)", line):
        if lines[-1] and len(lines[-1] + part) > WIDTH:
            lines.append("   ")
        lines[-1] += part
    return "\n".join(lines)


def members(owner: type, node: ast.ClassDef) -> Iterator[str]:
    for item, following in pairwise([*node.body, None]):
        about = None
        if isinstance(item, ast.FunctionDef):
            name, shown = item.name, signature(item)
            if any("property" in ast.unparse(mark) for mark in item.decorator_list):
                shown = f"{name}: {ast.unparse(item.returns)}"
            # An override inherits its docstring, but only from our own classes.
            ours = (base for base in owner.__mro__ if base.__module__.startswith("stillroom."))
            versions = (getattr(base, name) for base in ours if name in vars(base))
            about = next(filter(None, (version.__doc__ for version in versions)), None)
        elif isinstance(item, ast.AnnAssign | ast.Assign):
            shown = ast.unparse(item)
            name = shown.partition(" ")[0]
            if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
                about = following.value.value
        else:
            continue
        if name == "__init__" or not name.startswith("_"):
            prose = " ".join((about or "").partition(">>>")[0].split())
            yield f"- `{shown}`" + (f": {prose}" if prose else "")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
