import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stillroom.errors import ModelError
from stillroom.methods.model import Model
from stillroom.store import models
from stillroom.store.models import load_model, save_model

MODEL = Model(
    task="intrusion",
    method="pads",
    settings={"window_s": 2.0},
    arrays={"svm.dual": np.arange(6.0).reshape(2, 3), "gamma": np.array(0.5)},
    summary={"windows": 3},
)


@pytest.fixture
def path(tmp_path):
    save_model(MODEL, tmp_path / "home.model")
    return tmp_path / "home.model"


def assert_is_the_model(model):
    assert (model.task, model.method) == (MODEL.task, MODEL.method)
    assert (model.settings, model.summary) == (MODEL.settings, MODEL.summary)
    assert model.arrays.keys() == MODEL.arrays.keys()
    for name, array in MODEL.arrays.items():
        assert_array_equal(model.arrays[name], array, strict=True)


def test_a_model_comes_back_and_numpy_alone_opens_it(path):
    assert_is_the_model(load_model(path))
    with np.load(path) as plain:
        assert plain["arrays/gamma"] == 0.5


def test_a_cut_or_changed_byte_is_refused_or_harmless(path):
    whole = path.read_bytes()
    for position in range(0, len(whole), 3):
        path.write_bytes(whole[:position])
        with pytest.raises(ModelError):
            load_model(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :])
        try:
            model = load_model(path)
        except ModelError:
            continue
        assert_is_the_model(model)


def test_a_newer_format_says_to_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(models, "MODEL_FORMAT_VERSION", models.MODEL_FORMAT_VERSION + 1)
        save_model(MODEL, path)
    with pytest.raises(ModelError, match="upgrade"):
        load_model(path)


def test_a_pickled_array_is_never_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**entries, "arrays/gamma.npy": pickled.getvalue()}.items():
            archive.writestr(name, data)
    with pytest.raises(ModelError, match="damaged"):
        load_model(path)


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "capture.npz", csi=np.ones(3))
    (tmp_path / "labels.csv").write_text("path,label\n")
    for name in ("capture.npz", "labels.csv"):
        with pytest.raises(ModelError, match="not a Stillroom model"):
            load_model(tmp_path / name)
    with pytest.raises(ModelError, match="No such file"):
        load_model(tmp_path / "none")


def test_a_model_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arrays/extra.npy", bytes(2**21))
    monkeypatch.setattr(models, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(ModelError, match="at most"):
        load_model(path)


def test_a_failed_save_leaves_the_old_model(path):
    with pytest.raises(ModelError):
        save_model(Model(task="intrusion", method="pads", arrays={"a": np.array(["text"])}), path)
    assert_is_the_model(load_model(path))
    assert list(path.parent.iterdir()) == [path]
