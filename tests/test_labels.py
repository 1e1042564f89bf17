import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom import labels as label_files
from stillroom.errors import LabelError
from stillroom.labels import Label, append_labels, read_labels, write_labels

CLEAN = "path,label,start_s,end_s,site\nday/a.dat,motion,1.5,1200.25,hall\nb.dat,empty,,,hall\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200.25", "1200,25")
SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1200", "1.200"),
    "thousands with a space": SEMICOLONS.replace("1200", "1\N{NARROW NO-BREAK SPACE}200"),
    "three decimals": SEMICOLONS.replace("1,5", "1,500"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1200.25", '"1200,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace(
        "path,label,start_s,end_s,site", "Path, LABEL ,Start (s),End S,Site"
    ),
    "other titles in seconds": CLEAN.replace("start_s,end_s", "Start time (s),stop_sec"),
    "blank rows": "\n" + CLEAN.replace("hall\n", "hall\n,,,,\n\n"),
    "title": "My flat, day one\n\n" + SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "windows paths": CLEAN.replace("day/a", "day\\a"),
    "spaces": CLEAN.replace(",", " , "),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "value case": CLEAN.replace(",,hall", ",,Hall"),
    "a full stop": CLEAN.replace("25,hall", "25,hall."),
    "full-width letters": CLEAN.replace("25,hall", "25,\N{FULLWIDTH LATIN SMALL LETTER H}all"),
    "padded with NUL": CLEAN.replace("motion", "motion\0\0"),
    "repeated header": CLEAN.replace("b.dat", "path,label,start_s,end_s,site\nb.dat"),
}


def saved(folder, text):
    path = folder / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_labels(tmp_path, text):
    groups = {"site": "hall"}
    assert read_labels(saved(tmp_path, text)) == [
        Label(
            path=tmp_path / "day/a.dat", label="motion", start_s=1.5, end_s=1200.25, groups=groups
        ),
        Label(path=tmp_path / "b.dat", label="empty", groups=groups),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("file,class\na,b\n", "no header row"),
        ("path,label\n", "no rows"),
        ("path,label,Label\na,b,c\n", "row 1: two columns"),
        ("path,label,start,end\na,b,1,2\n", "column start would not select a span; give start_s"),
        ("path,label,start_time,end_time\na,b,1,2\n", "column start_time would not"),
        ("path,label,StartFrame\na,b,1\n", "give start_s"),
        ("path,label,start_s,Stop (ms)\na,b,1,2000\n", "column stop_ms .* give end_s"),
        ("path,label,from,to\na,b,0:01,0:02\n", "give start_s"),
        ("path,label,start_s,duration\na,b,1,2\n", "column duration .* give end_s"),
        ("path,label,debut,fin\na,b,0,5\na,b,7,9\n", "row 3: all of a .* debut and fin"),
        ("path,label,zeit\na,b,0\na,c,7\n", "row 3: all of a .* zeit"),
        ("title\npath,label\n\na,\n", "row 4: label is empty"),
        ("path,per_min\na.dat,12\nTotal,12\n", "row 3: 'Total' is no recording"),
        ("path,label,per_min\na.dat,,12\nAvg. (all),,12\n", "row 3: .* row of totals"),
        ("path,label,start_s\na,b,1,5\n", "row 2: more cells"),
        ("path,label,start_s\na,b,1:30\n", "row 2: start_s '1:30' is not a plain number"),
        ("path,label,start_s\na,b,1e999\n", "row 2: start_s '1e999' is not a plain number"),
        ("path,label,start_s\na,b,-1\n", "row 2: start_s is negative"),
        ("path,label,start_s,end_s\na,b,5,5\n", "row 2: end_s 5 is not after"),
        ('path,label,start_s\na,b,"1,200"\n', "row 2: .* thousands"),
        ("path;label;start_s;end_s\na;b;0,5;1.200\n", "row 2: .* thousands"),
        ("path,label,x_m\na,b,1\n", "row 2: give both"),
        ('path,label\na,b\n"c,d\ne,f\n', "row 3: broken quotes"),
        ("path,label\nC:\\data\\a.dat,b\n", "row 2: .* Windows"),
        ("path,label\na,küche\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, message):
    with pytest.raises(LabelError, match=message):
        read_labels(saved(tmp_path, text))


def test_groups_that_only_sound_like_a_span_are_kept(tmp_path):
    text = "path,label,from,to,duration,weekend\na,walk,hall,door,30,1\nb,walk,door,hall,20,0"
    assert list(read_labels(saved(tmp_path, text))[0].groups.values()) == [
        "hall",
        "door",
        "30",
        "1",
    ]


def test_accents_have_one_spelling_in_every_file(tmp_path):
    assert read_labels(saved(tmp_path, "path,label\na,ku\u0308che"))[0].label == "k\xfcche"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_row_with_a_rate_needs_no_label(tmp_path):
    touch(tmp_path, "no-suffix")
    rows = read_labels(saved(tmp_path, "path;label;per_min\na.dat;;12,5\nno-suffix;;9\nb;empty;"))
    assert [(row.label, row.breaths_per_min) for row in rows] == [
        ("still", 12.5),
        ("still", 9),
        ("empty", None),
    ]


def test_a_pattern_labels_the_files_that_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(
        tmp_path, "b[1]/Walk_2.dat", "a/walk_1.dat", "a/._walk_1.dat", "a/walk_1.txt", "sit_1.dat"
    )
    assert read_labels("{Subject}/{label}_*.dat") == [
        Label(path=tmp_path / "a/walk_1.dat", label="walk", groups={"subject": "a"}),
        Label(path=tmp_path / "b[1]/Walk_2.dat", label="walk", groups={"subject": "b[1]"}),
    ]
    assert [row.label for row in read_labels(tmp_path / "**/{label}_1.dat")] == ["walk", "sit"]
    assert [row.label for row in read_labels("b[1]/{label}_?.*")] == ["Walk"]


@pytest.mark.parametrize(
    ("name", "pattern", "cells"),
    [
        ("sit_down_12.dat", "{label}_{trial:d}.dat", ("sit_down", None, {"trial": "12"})),
        ("walk_2024_01.dat", "{label}_{:d}_*.dat", ("walk", None, {})),
        ("walk12.dat", "{label}{:d}.dat", ("walk", None, {})),
        ("run/a_run_b.dat", "{label}/*_{label}_*.dat", ("run", None, {})),
        ("sofa@1.5,2.dat", "{label}@{x_m},{y_m}.dat", ("sofa", 1.5, {})),
    ],
)
def test_the_fields_of_a_pattern(tmp_path, name, pattern, cells):
    touch(tmp_path, name)
    [row] = read_labels(tmp_path / pattern)
    assert (row.label, row.x_m, row.groups) == cells


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{label}_*.dat", "could be 'sit' or 'sit_down'"),
        ("{label}.csv", "no file fits"),
        ("{action}_1.dat", "needs {label}"),
    ],
)
def test_a_pattern_that_leaves_doubt_is_refused(tmp_path, pattern, message):
    touch(tmp_path, "sit_down_1.dat")
    with pytest.raises(LabelError, match=message):
        read_labels(tmp_path / pattern)


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(LabelError, match="No such file"):
        read_labels(tmp_path / "none.csv")
    monkeypatch.setattr(label_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(LabelError, match="at most"):
        read_labels(saved(tmp_path, CLEAN))


def test_only_known_labels_say_whether_there_was_motion(tmp_path):
    moving, resting, other = read_labels(saved(tmp_path, "path,label\na,Motion\na,resting\na,cat"))
    assert (moving.motion, resting.motion) == (True, False)
    with pytest.raises(LabelError, match="row 4: the label 'cat'"):
        _ = other.motion


words = st.text("ab=+-@'\",; \n1ü", min_size=1).map(str.strip).filter(bool)


@given(label=words, note=words, x_m=st.floats(-1e4, 1e4))
def test_written_text_comes_back_and_is_never_a_formula(label, note, x_m):
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "labels.csv"
        row = Label(path=Path(name) / "=a", label=label, x_m=x_m, y_m=1.234, groups={"note": note})
        write_labels([row], path)
        assert read_labels(path) == [row]
        (cells,) = csv.DictReader(path.read_text().splitlines(keepends=True))
    for cell in (cells["path"], cells["label"], cells["note"]):
        assert cell[0] not in "=+-@" or cell[1:].isdigit()


def test_appending_keeps_the_users_title_and_style(tmp_path):
    path = saved(tmp_path, "My flat\n" + SEMICOLONS)
    append_labels(
        [Label(path=tmp_path / "c", label="still", end_s=2.125, groups={"Day": "2"})], path
    )
    assert path.read_text().splitlines() == [
        "My flat",
        "path;label;start_s;end_s;site;day",
        *SEMICOLONS.splitlines()[1:],
        "c;still;;2,125;;2",
    ]
    assert read_labels(path)[-1].end_s == 2.125


def test_appending_starts_a_file(tmp_path):
    label = Label(path=Path("/elsewhere/a.dat"), label="empty")
    append_labels([label], tmp_path / "new.csv")
    append_labels([label], tmp_path / "new.csv")
    assert read_labels(tmp_path / "new.csv") == [label, label]
