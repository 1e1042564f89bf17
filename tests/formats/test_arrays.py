import gzip
import io
import subprocess
import sys
import zipfile
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import stillroom
from stillroom.errors import CaptureError, SettingError, StoreError
from stillroom.files import write_atomically
from stillroom.formats import ByteDecoder, open_capture
from stillroom.formats.writing import encode, write
from tests.formats.samples import assert_same, sample
from tests.memory import peak_bytes

CSI = np.random.default_rng(0).integers(1, 90, (50, 3, 30)).astype(np.float32) / 4
TIME_S = np.arange(50) / 10


def skipped_in(path):
    with open_capture(path, timed=False) as file:
        return sum(map(len, file)), file.skipped


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".csv"])
def test_what_is_written_reads_back(tmp_path, suffix):
    capture = sample("intel5300", 3000, simulated=True, kind="3x2", channel=6)
    capture.csi[0] /= 3
    write(capture, tmp_path / f"a{suffix}")
    found = stillroom.read(tmp_path / f"a{suffix}")
    assert_same(found, capture)
    np.testing.assert_array_equal(found.rssi_dbm, capture.rssi_dbm)
    assert found.stream.simulated
    assert suffix == ".csv" or asdict(found.stream) == asdict(capture.stream)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f8", "c16"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_numeric_type(tmp_path, dtype, order):
    np.savez_compressed(tmp_path / "a", csi=CSI.astype(dtype, order), time_s=1.7e9 + TIME_S)
    found = stillroom.read(tmp_path / "a.npz")
    assert found.csi.dtype == (np.complex64 if dtype == "c16" else np.float32)
    np.testing.assert_array_equal(found.csi, CSI.astype(dtype))
    np.testing.assert_allclose(found.time_s, TIME_S, atol=1e-6)
    assert found.subcarriers.tolist() == list(range(30))


def test_each_missing_option_is_named(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"walk": CSI.transpose(1, 2, 0), "sit": CSI})
    options = {}
    for flag, option in [
        ("--variable", {"variable": "walk"}),
        ("--axes", {"axes": "link, tones, time"}),
        ("--rate", {"rate_hz": 10}),
    ]:
        with pytest.raises(CaptureError, match=flag):
            stillroom.read(path, **options)
        options |= option
    found = stillroom.read(path, **options)
    np.testing.assert_array_equal(found.csi, CSI)
    np.testing.assert_array_equal(found.time_s, TIME_S)
    with pytest.raises(SettingError, match="must name time"):
        stillroom.read(path, variable="walk", axes="a,b,c")


def test_antenna_axes_become_links(tmp_path):
    np.save(tmp_path / "a", np.stack([CSI, 2 * CSI], 1))
    found = stillroom.read(tmp_path / "a.npy", rate_hz=10, axes="time,tx,rx,subcarrier")
    np.testing.assert_array_equal(found.csi[:, ::2], CSI)
    assert found.stream.receive_antennas == 3


def test_stamps_of_an_unclear_unit_are_not_guessed(tmp_path):
    np.savez(tmp_path / "a", csi=CSI, timestamp=TIME_S * 1000)
    with pytest.raises(CaptureError, match=r"unit .*--rate"):
        stillroom.read(tmp_path / "a.npz")


def test_bad_packets_are_counted_and_a_restart_is_repaired(tmp_path):
    csi = CSI.repeat(200, 0)
    csi[7, 1, 1] = np.nan
    np.savez(tmp_path / "a", csi=csi, time_s=np.arange(10_000) % 7000 / 100)
    assert skipped_in(tmp_path / "a.npz") == (9999, 1)
    assert stillroom.read(tmp_path / "a.npz").time_s[-1] == pytest.approx(99.99)


def test_a_cut_array_keeps_its_whole_packets(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, CSI)
    path.write_bytes(path.read_bytes()[:-500])
    assert skipped_in(path) == (48, 2)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a", np.array([Trap()]))
    np.savez(tmp_path / "b", csi=np.array([Trap()]), time_s=[0])
    for name in ("a.npy", "b.npz"):
        with pytest.raises(CaptureError, match="pickled"):
            stillroom.read(tmp_path / name)
    np.savez(tmp_path / "c", csi=CSI, time_s=TIME_S, metadata=np.array([Trap()]))
    assert len(stillroom.read(tmp_path / "c.npz")) == 50


@pytest.mark.parametrize("shape", [(10**9, 3, 30), (10**6, 3, 30), (10**6, 1, 10**6 - 1)])
def test_a_huge_declared_size_is_refused_without_memory(tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": True, "shape": shape}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("csi.npy", header.getvalue())

    def refuse():
        with pytest.raises(CaptureError, match="limit"):
            stillroom.read(tmp_path / "a.npz", rate_hz=10)

    assert peak_bytes(refuse) < 5e6


def test_a_gzip_bomb_is_refused_and_a_cut_gzip_file_is_read(tmp_path):
    path, capture = tmp_path / "a.gz", sample("intel5300", 500)
    packed = gzip.compress(encode(capture, "intel5300"))
    path.write_bytes(packed + gzip.compress(bytes(1 << 24)) * 100)
    with pytest.raises(CaptureError, match="limit"):
        stillroom.read(path)
    path.write_bytes(packed[: len(packed) // 2])
    found = stillroom.read(path)
    assert len(found) > 200
    assert_same(found, capture[: len(found)])


def test_a_large_array_is_gone_through_in_flat_memory(tmp_path):
    np.savez(tmp_path / "a", csi=CSI.repeat(2000, 0), time_s=np.arange(100_000) / 100)
    assert peak_bytes(lambda: skipped_in(tmp_path / "a.npz")) < 8e6


def test_array_files_need_neither_numba_nor_scipy(tmp_path):
    np.savez(tmp_path / "a", csi=CSI, time_s=TIME_S)
    code = "import sys, stillroom; stillroom.read('a.npz')"
    code += "; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"set()\n"


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".csv"])
@given(seed=st.integers(0, 2**32))
def test_damaged_array_files_give_packets_or_one_error(tmp_path_factory, suffix, seed):
    path, random = tmp_path_factory.mktemp("a") / f"a{suffix}", np.random.default_rng(seed)
    write(sample(packets=3), path)
    data = np.fromfile(path, np.uint8)
    data[random.integers(0, len(data), 8)] = random.integers(0, 256, 8)
    data.tofile(path)
    try:
        outcome = len(stillroom.read(path)) in (1, 2, 3)
    except CaptureError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


def table_text(header, first_cells=lambda i: [], separator=",", decimal="."):
    rows = [[*first_cells(i), *map(str, row)] for i, row in enumerate(CSI[:, 0].tolist())]
    lines = [separator.join(row).replace(".", decimal) for row in rows]
    return "\n".join([separator.join(header), *lines])


NAMES = [f"sc{tone}" for tone in range(30)]
TIMED = table_text(["Time (s)", *NAMES], lambda i: [str(i / 10)])


@pytest.mark.parametrize(
    "data",
    [
        TIMED.encode(),
        TIMED.encode("utf-16"),
        ("Kitchen, run 3\n\n" + TIMED.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
        gzip.compress(TIMED.encode()),
        TIMED.replace("\n", "\ns" + ",dB" * 30 + "\n", 1).encode(),
        table_text(["time_ms", *NAMES], lambda i: [str(100 * i)], ";", ",").encode(),
        table_text(
            ["", "label", "t", *NAMES], lambda i: [str(i), "walk", str(i / 10)], "\t"
        ).encode(),
        table_text(["timestamp", *NAMES], lambda i: [f"2024-01-02 03:04:{i / 10:06.3f}"]).encode(),
    ],
    ids=["plain", "utf-16", "title", "gzip", "units", "semicolons", "other columns", "dates"],
)
def test_csv_as_people_save_it(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    found = stillroom.read(tmp_path / "a")
    np.testing.assert_array_equal(found.csi, CSI[:, :1])
    np.testing.assert_allclose(found.time_s, TIME_S, atol=1e-6)


def test_csv_without_names(tmp_path):
    path = tmp_path / "a.csv"
    for values, header, axes in [
        (CSI[:, 0], "", None),
        (CSI[:, 0], " ".join(map(str, range(30))), None),
        (CSI[:, 0] * (1 - 2j), "", None),
        (CSI[:, 0].T, "", "subcarrier,time"),
    ]:
        np.savetxt(path, values, header=header, comments="")
        found = stillroom.read(path, rate_hz=10, axes=axes)
        np.testing.assert_array_equal(found.csi[:, 0], values.T if axes else values)
    with pytest.raises(CaptureError, match="--axes"):
        stillroom.read(path, rate_hz=10)
    path.write_text(table_text([], lambda i: [str(i)]))
    np.testing.assert_array_equal(stillroom.read(path, rate_hz=10).csi, CSI[:, :1])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept"
    with write_atomically(path, private=True) as file:
        file.write(b"old")
    with pytest.raises(ZeroDivisionError), write_atomically(path) as file:
        file.write(b"half" * (1 // 0))
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(StoreError, match="absent"), write_atomically(tmp_path / "absent" / "file"):
        pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 10}, "'rate' is not an option for reading; use rate_hz"),
        ({"colour": 1}, "use sender, stream, rate_hz"),
        ({"rate_hz": "fast"}, "the rate must be"),
        ({"rate_hz": float("nan")}, "the rate must be"),
        ({"axes": (0, 1, 2)}, "axes must be text"),
    ],
)
def test_every_reader_refuses_a_wrong_option(tmp_path, options, message):
    write(sample(), tmp_path / "a.npz")
    for reader in (stillroom.read, stillroom.read_streams):
        with pytest.raises(SettingError, match=message):
            reader(tmp_path / "a.npz", **options)
    with pytest.raises(SettingError, match=message), open_capture(tmp_path / "a.npz", **options):
        pass
    with pytest.raises(SettingError, match=message):
        ByteDecoder(**options)


def test_what_could_not_be_read_back_is_not_written(tmp_path):
    for wrong in (sample()[:0], [sample()]):
        with pytest.raises(CaptureError):
            write(wrong, tmp_path / "a.npz")
    assert not list(tmp_path.iterdir())


def test_frequencies_are_not_taken_for_tone_numbers(tmp_path):
    np.savez(tmp_path / "a", csi=CSI, time_s=TIME_S, subcarriers=np.linspace(2.40, 2.42, 30))
    assert stillroom.read(tmp_path / "a.npz").subcarriers.tolist() == list(range(30))


def test_a_header_that_lost_its_minus_signs_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    write(capture := sample(), path)
    header, rows = path.read_text().split("\n", 1)
    path.write_text(header.replace("_tone", " Tone ") + "\n" + rows)
    assert_same(stillroom.read(path), capture)
    path.write_text(header.replace("-", " ") + "\n" + rows)
    with pytest.raises(CaptureError, match="minus signs"):
        stillroom.read(path)
