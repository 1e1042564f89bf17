"""The file that an evaluation is written to."""

import os
from pathlib import Path
from typing import Any

from stillroom.evaluate.inspection import inspect_correlation
from stillroom.evaluate.recordings import Recordings
from stillroom.evaluate.report.intrusion import intrusion_sections
from stillroom.evaluate.report.page import write_page
from stillroom.evaluate.report.recognition import recognition_sections
from stillroom.evaluate.report.tables import write_spans
from stillroom.evaluate.run import Evaluation


def write_report(
    evaluation: Evaluation[Any, Any], path: str | os.PathLike[str], read: Recordings
) -> None:
    """One self-contained page or, under a name that ends in `.csv`, a row for each span."""
    if Path(path).suffix.lower() == ".csv":
        write_spans(evaluation, path)
        return
    if evaluation.task == "intrusion":
        sections = intrusion_sections(evaluation, inspect_correlation(evaluation, read))
    else:
        sections = recognition_sections(evaluation)
    title = f"{evaluation.task.capitalize()}: {Path(evaluation.folds[0].test[0].file).name}"
    write_page(path, title, [section for section in sections if section.parts])
