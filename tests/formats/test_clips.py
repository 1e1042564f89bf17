"""Clips along an axis, in the layouts of SignFi, UT-HAR and NTU-Fi. The values are made up."""

import json

import numpy as np
import pytest
from scipy.io import savemat

import stillroom
from stillroom.errors import CaptureError
from stillroom.formats import read_clips
from tests.formats.test_array_layouts import cells, every_matlab, save_hdf5, save_npz

LABELS = np.arange(12) % 2 + 1


def clips(packets=100, seed=0):
    """`(clip, time, link, subcarrier)`: class 1 swings slowly, and class 2 quickly."""
    random, time = np.random.default_rng(seed), np.arange(packets)[:, None, None]
    tones = np.sin(np.arange(90).reshape(3, 30) / 4)
    return np.float32(
        [30 + 8 * tones * np.sin(time * label**3 / 20) for label in LABELS]
        + random.normal(size=(12, packets, 3, 30))
    )


CLIPS = clips()
AS_SIGNFI = (CLIPS * 1j).transpose(1, 3, 2, 0)


@every_matlab
def test_signfi_needs_only_a_rate(tmp_path, save):
    save(path := tmp_path / "a.mat", {"csid_lab": AS_SIGNFI, "label_lab": LABELS[:, None] * 1.0})
    found = read_clips(path, rate_hz=100)
    np.testing.assert_array_equal([clip.capture.csi.imag for clip in found], CLIPS)
    assert [clip.label for clip in found] == ["1", "2"] * 6
    np.testing.assert_array_equal(stillroom.read(path, clip=7, rate_hz=100).csi.imag, CLIPS[7])
    with pytest.raises(CaptureError, match="--rate"):
        read_clips(path)


@pytest.mark.parametrize("count", [2, 12])
def test_clips_are_never_taken_for_antennas(tmp_path, count):
    savemat(path := tmp_path / "a.mat", {"csi": AS_SIGNFI[..., :count], "label": LABELS[:count]})
    for options in ({}, {"clip": count}):
        with pytest.raises(CaptureError, match=f"holds {count} clips; .*--clip"):
            stillroom.read(path, rate_hz=100, **options)


def test_a_label_for_each_packet_makes_no_clips(tmp_path):
    save_npz(path := tmp_path / "a.npz", {"data": CLIPS[0], "labels": np.zeros(100)})
    np.testing.assert_array_equal(stillroom.read(path, rate_hz=100).csi, CLIPS[0])
    with pytest.raises(CaptureError, match="is one recording"):
        read_clips(path, rate_hz=100)


def test_several_arrays_may_share_one_list(tmp_path):
    parts = {"csi1": AS_SIGNFI[..., :5], "csi2": AS_SIGNFI[..., 5:], "label": LABELS}
    savemat(path := tmp_path / "a.mat", parts)
    with pytest.raises(CaptureError, match=r"12 labels .*--variable A,B"):
        read_clips(path, rate_hz=100, variable="csi1")
    found = read_clips(path, rate_hz=100, variable="csi1,csi2")
    np.testing.assert_array_equal([clip.capture.csi.imag for clip in found], CLIPS)
    assert [(clip.label, clip.groups["variable"]) for clip in found[4:6]] == [
        ("1", "csi1"),
        ("2", "csi2"),
    ]


NAMES = ["sit", "walk"] * 6


@pytest.mark.parametrize(
    ("save", "labels", "expected"),
    [
        (save_npz, np.array(NAMES), NAMES),
        (save_npz, np.eye(2)[LABELS - 1], ["0", "1"] * 6),
        (save_hdf5, np.array(NAMES, "S"), NAMES),
        (savemat, np.array(NAMES), NAMES),
        *((save, cells(NAMES), NAMES) for save in every_matlab.args[1]),
    ],
)
def test_labels_of_every_kind_and_other_lists_as_groups(tmp_path, save, labels, expected):
    save(path := tmp_path / "a.mat", {"X": CLIPS, "y": labels, "Subject": np.arange(12) // 6})
    found = stillroom.read_examples(path, rate_hz=100)
    assert [one.label for one in found] == expected
    assert [one.groups for one in found[5:7]] == [{"subject": "0"}, {"subject": "1"}]
    np.testing.assert_array_equal(found[3].pairs[0].csi, CLIPS[3])


def test_labels_that_do_not_fit_are_refused(tmp_path):
    path, axes = tmp_path / "a.npz", "clip,time,link,subcarrier"
    for variables, message in [
        ({}, "has no labels; .*--clip-labels"),
        ({"y": LABELS, "label": LABELS}, "several lists of labels"),
        ({"y": LABELS / 7}, "one name or whole number"),
        ({"y": np.ones(100)}, "12 clips but 100 labels"),
    ]:
        save_npz(path, {"X": CLIPS, **variables})
        with pytest.raises(CaptureError, match=message):
            read_clips(path, rate_hz=100, axes=axes)


def test_ut_har_is_evaluated_on_its_own_split(tmp_path, run_cli):
    for seed, split in enumerate(["train", "test"]):
        arrays = {"data/X": clips(250, seed).reshape(12, 250, 90), "label/y": LABELS}
        for name, array in arrays.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            with (tmp_path / f"{name}_{split}.csv").open("wb") as file:
                np.save(file, array)
    line = "evaluate data/X_{split}.csv --clip-labels label/y_{split}.csv --rate 125"
    line += " --task activity --method pca-kalman --json"
    result = json.loads(run_cli(*line.split(), cwd=tmp_path).stdout)
    assert list(result["folds"]) == ["test"]
    assert result["accuracy"]["value"] == 1


def test_ntu_fi_is_labelled_by_its_folders(tmp_path):
    for number, (label, clip) in enumerate(zip(NAMES, CLIPS, strict=True)):
        (folder := tmp_path / "train_amp" / label).mkdir(parents=True, exist_ok=True)
        amplitude = clip.reshape(100, 90).T
        savemat(folder / f"{number}.mat", {"CSIamp": amplitude, "CSIphase": np.sin(amplitude)})
    pattern = tmp_path / "{split}_amp/{label}/*.mat"
    found = stillroom.read_examples(pattern, axes="subcarrier,time", rate_hz=100)
    assert (found[0].label, found[0].groups) == ("sit", {"split": "train"})
    np.testing.assert_array_equal(found[0].pairs[0].csi, CLIPS[0])


def test_a_model_learns_from_clips_and_names_one(tmp_path, run_cli):
    savemat(tmp_path / "a.mat", {"csi": AS_SIGNFI, "label": LABELS})
    line = "train activity a.mat --rate 100 --method pca-kalman --output a.model"
    assert run_cli(*line.split(), cwd=tmp_path).returncode == 0
    line = "classify a.model a.mat --clip 3 --rate 100 --json"
    assert json.loads(run_cli(*line.split(), cwd=tmp_path).stdout)["label"] == "2"
