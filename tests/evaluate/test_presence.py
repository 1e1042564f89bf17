"""Presence and breathing in evaluations and plots, from made-up verdicts."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from stillroom import compare, read_labels
from stillroom.errors import LabelError
from stillroom.evaluate import intrusion
from stillroom.evaluate.intrusion_metrics import score_span, summarise
from stillroom.evaluate.report.capture_plot import plot_capture
from stillroom.evaluate.report.tables import presence_tables
from stillroom.labels import Label
from tests.detect.test_watched_presence import Parrot, block


def scored(label, start_s, end_s, *streams, **groups):
    row = Label(path=Path("a"), label=label, start_s=start_s, end_s=end_s, groups=groups)
    return score_span(row, [Parrot().process(block(marks)) for marks in streams], 2)


@pytest.fixture
def parroted(monkeypatch, tmp_path):
    """Writes a label file beside recordings that say what the detector is to find in them."""
    monkeypatch.setattr(intrusion, "new_detector", lambda *_, **__: Parrot())
    for name, marks in {"slow": "b" * 51, "fast": "B" * 51, "out": "h" * 35 + "." * 16}.items():
        block(marks).write(tmp_path / f"{name}.npz")

    def labels(text):
        (tmp_path / "labels.csv").write_text(text)
        return tmp_path / "labels.csv"

    return labels


def test_presence_figures_of_a_case_worked_by_hand():
    marks = "s" * 40 + "b" * 10 + "?" * 5 + "." * 45 + "h" * 30 + "." * 11 + " " * 19 + "." * 20
    spans = [("still", 0, 100), ("Empty", 100, 170), ("motion", 0, 30)]
    metrics = summarise([scored(*span, marks) for span in spans])
    assert metrics.presence == {"still": (70, 20, 5, 10), "empty": (40, 0, 20, 0)}
    assert json.loads(json.dumps(metrics.as_json()))["presence"]["empty"]["unavailable_s"] == 20


def test_a_span_is_held_as_detect_holds_it_and_by_any_stream():
    held = "h" * 35 + " " * 20 + "h" * 10
    assert scored("still", 0, 50, held).presence == (20, 20, 0, 0)
    assert scored("still", 0, 50, "?" * 60, "." * 40 + "h" * 20).presence == (20, 10, 0, 0)
    assert scored("empty", 0, 50).presence == (20, 0, 20, 0)


def test_each_site_has_its_rows_and_the_report_shows_them(parroted, tmp_path):
    labels = parroted("path,label,site\nslow.npz,still,<den>\nout.npz,empty,hall\n")
    evaluation = compare(labels, ["coherent"], output=tmp_path / "report.html")
    [table] = presence_tables(evaluation)
    assert table.rows == [
        ["<den>", "coherent", "still", "20", "100.0", "0.0", "100.0"],
        ["hall", "coherent", "empty", "20", "25.0", "0.0", "0.0"],
        ["(all)", "coherent", "empty", "20", "25.0", "0.0", "0.0"],
        ["(all)", "coherent", "still", "20", "100.0", "0.0", "100.0"],
    ]
    assert "occupied %" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "path,per_min\nslow.npz,14.3\nfast.npz,17.5\nout.npz,12\n",
        "Rates\nPath;Per min\nslow.npz;14,3\n\nPath;Per min\nfast.npz;17,500\nout.npz;12\n",
        "path,label,per_min\nslow.npz,resting,14.3\nfast.npz,,17.5\nout.npz,still,12\n",
    ],
)
def test_a_file_of_rates_gets_right_wrong_and_none(parroted, text):
    evaluation = compare(parroted(text))
    [result] = evaluation.results
    assert result.metrics.breathing._asdict() == {"right": 1, "wrong": 1, "none": 1}
    assert presence_tables(evaluation)[-1].rows == [["coherent", "1", "1", "1"]]


@pytest.mark.parametrize("cell", ["fast", "0", "12-14"])
def test_a_rate_that_is_no_positive_number_is_refused_with_its_row(parroted, cell):
    with pytest.raises(LabelError, match="row 3: per_min"):
        compare(parroted(f"path,label,per_min\nout.npz,empty,\nslow.npz,still,{cell}\n"))


def test_a_row_with_neither_a_label_nor_a_rate_is_refused(parroted):
    with pytest.raises(LabelError, match="row 3: give a label, or a rate"):
        read_labels(parroted("path,per_min\nslow.npz,12\nout.npz,\n"))


def test_the_panel_shows_who_is_there_what_cannot_be_told_and_the_whole_recording():
    capture = block("....??hhbbbbb......")
    capture = replace(capture, time_s=capture.time_s + 100)
    [axes] = plot_capture([capture], Parrot, "", None, ["presence"], {})[0].axes
    shaded = {
        bars.get_label(): [tuple(path.get_extents().intervalx) for path in bars.get_paths()]
        for bars in axes.collections
    }
    assert shaded == {"someone there": [(106, 113)], "cannot tell": [(104, 106)]}
    assert axes.lines[0].get_xydata().tolist() == [[108, 12.3], [110, 12.3]]
    assert axes.get_xlim() == (100, 118)


def test_a_silence_at_the_edge_of_a_span_is_unavailable():
    assert scored("empty", 0, 50, "." * 49 + " " * 60 + ".").presence == (20, 0, 2, 0)
