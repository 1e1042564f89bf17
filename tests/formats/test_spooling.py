import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from stillroom import npz
from stillroom.capture import Stream, concatenate
from stillroom.formats.spooling import spool
from stillroom.formats.tables.mat_writing import DATED_BYTES, write_mat
from stillroom.formats.writing import is_written, write, write_packets
from stillroom.simulate import simulate


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(npz, "_BLOCK_BYTES", 5000)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".csv"])
def test_a_spooled_capture_is_written_as_the_whole_one(tmp_path, suffix):
    capture = simulate("walk", seconds=2, radio="intel").capture
    gains = {name: np.arange(len(capture)) for name in ("agc_gain", "fft_gain")}
    capture = replace(capture, reported={**gains, "antenna_rssi_dbm": np.ones((len(capture), 3))})
    blocks = [capture[first : first + 7] for first in range(0, len(capture), 7)]
    blocks[3].reported.pop("fft_gain")
    stranger = replace(capture[:1], stream=Stream(sender="other"))
    write(concatenate(blocks), whole := tmp_path / f"whole{suffix}")
    with spool((one for block in blocks for one in (stranger, block)), tmp_path) as streams:
        assert list(map(len, streams)) == [len(capture), len(blocks)]
        assert [is_written(one, whole) for one in streams] == [True, False]
        write_packets(streams[0], spooled := tmp_path / f"spooled{suffix}")
    assert spooled.read_bytes()[DATED_BYTES:] == whole.read_bytes()[DATED_BYTES:]
    assert {*tmp_path.iterdir()} == {whole, spooled}


@pytest.mark.parametrize("packets", [1, 3, 500])
def test_a_mat_file_has_the_bytes_that_scipy_writes(tmp_path, packets):
    values = np.random.default_rng(0).normal(size=(packets, 3, 5))
    arrays = {
        "csi": (values + 1j / values).astype(np.complex64),
        "time_s": values[:, 0, 0],
        "rssi": values[:, 0, 1].astype(np.float32),
        "subcarriers": np.arange(5),
    }
    write_mat(ours := io.BytesIO(), arrays, {"metadata": "text"}, tmp_path)
    savemat(theirs := io.BytesIO(), {**arrays, "metadata": "text"}, oned_as="column")
    assert ours.getvalue()[DATED_BYTES:] == theirs.getvalue()[DATED_BYTES:]
