"""Arrays as other programs and public data sets lay them out."""

import gzip
from itertools import permutations

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import stillroom
from stillroom.errors import CaptureError
from stillroom.formats import open_capture
from stillroom.formats.radios import tones
from stillroom.formats.writing import encode
from tests.formats.home_made_logs import PACKETS, UNIX_S, Packet, truth
from tests.formats.samples import assert_same, sample

RANDOM = np.random.default_rng(0)
CSI = (RANDOM.integers(1, 90, (50, 3, 30)) + 1j * RANDOM.integers(1, 90, (50, 3, 30))).astype("c8")
TIME_S = np.arange(50) / 10


def save_v73(path, variables):
    """As MATLAB does: axes reversed, complex numbers as two fields, cells as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            for field, part in value.items():
                put(group.require_group(name), field, part)
            return group[name]
        if isinstance(value, np.ndarray) and value.dtype == object:
            store = file.require_group("#refs#")
            references = [[put(store, str(len(store)), cell).ref for cell in value]]
            return group.create_dataset(name, data=references, dtype=h5py.ref_dtype)
        is_text = isinstance(value, str)
        array = np.atleast_2d(np.array([*map(ord, value)], "u2") if is_text else value)
        if not array.size:
            group[name] = np.zeros(2, "u8")
            group[name].attrs["MATLAB_empty"] = 1
            return group[name]
        if array.dtype.kind == "c":
            array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
        group[name] = array.T
        group[name].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
        return group[name]

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        for name, value in variables.items():
            file.create_dataset(f"run/{name}", data=value, compression="gzip")


def save_npz(path, variables):
    with path.open("wb") as file:
        np.savez(file, **variables)


def cells(items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def intel_structs(capture):
    """What the Intel tool's `read_bf_file` gives."""
    receivers = capture.stream.receive_antennas
    return [
        {
            "timestamp_low": round(time_s * 1e6) + 2.0**31,
            "bfee_count": number,
            "Nrx": receivers,
            "Ntx": len(csi) // receivers,
            "rssi_a": 40,
            "rssi_b": 0,
            "rssi_c": 0,
            "noise": -92,
            "agc": 30,
            "perm": np.arange(receivers, 0, -1),
            "rate": 256,
            "csi": csi.reshape(receivers, -1, 30).swapaxes(0, 1).astype(complex),
        }
        for number, (time_s, csi) in enumerate(zip(capture.time_s, capture.csi, strict=True))
    ]


every_matlab = pytest.mark.parametrize("save", [savemat, save_v73])
every_container = pytest.mark.parametrize("save", [save_npz, savemat, save_v73, save_hdf5])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.mat"


@every_container
def test_every_container_reads_back_plain_or_compressed(path, save):
    save(
        path, {"csi": CSI, "time_s": TIME_S, "rssi_dbm": -TIME_S, "subcarriers": np.arange(30) * 2}
    )
    for data in (path.read_bytes(), gzip.compress(path.read_bytes())):
        path.write_bytes(data)
        found = stillroom.read(path)
        np.testing.assert_array_equal(found.csi, CSI)
        np.testing.assert_array_equal(found.time_s, TIME_S)
        np.testing.assert_allclose(found.rssi_dbm, -TIME_S)
        assert found.subcarriers[-1] == 58


@every_matlab
def test_the_fields_of_a_struct_are_variables(path, save):
    save(path, {"walk": {"h": CSI, "time_s": TIME_S}, "sit": {"h": CSI[:40], "note": "chair"}})
    with pytest.raises(CaptureError, match=r"--variable: .*walk/h \(50 x 3 x 30\)"):
        stillroom.read(path)
    np.testing.assert_array_equal(stillroom.read(path, variable="walk/h").time_s, TIME_S)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_time_stamps_and_sizes_tell_any_order(path, order):
    save_npz(path, {"csi": CSI.transpose(order), "time_s": TIME_S})
    np.testing.assert_array_equal(stillroom.read(path).csi, CSI)


@pytest.mark.parametrize("stamps", [{"time_s": TIME_S}, {}])
@pytest.mark.parametrize("streams", [1, 2])
def test_the_order_of_csiread(path, stamps, streams):
    expected = np.stack([CSI * 2**x for x in range(streams)], axis=2)
    save_npz(path, {"csi": expected.transpose(0, 3, 1, 2), **stamps})
    found = stillroom.read(path, rate_hz=10)
    np.testing.assert_array_equal(found.csi, expected.reshape(50, -1, 30))
    assert found.stream.receive_antennas == 3


@pytest.mark.parametrize(
    "shape", [(342, 2000), (256, 100), (3, 114, 10), (300, 250, 90), (200, 30, 3, 20), (500, 1)]
)
def test_a_shape_that_leaves_doubt_asks_for_the_axes(path, shape):
    save_npz(path, {"data": np.ones(shape, "u1")})
    with pytest.raises(CaptureError, match="--axes"):
        stillroom.read(path, rate_hz=10)


AMPLITUDE = abs(CSI[:, 0])
NO_CSI = {
    "from -3.14 to 3.14, like phases": RANDOM.uniform(-np.pi, np.pi, (500, 30)),
    "6.28, like phases": RANDOM.uniform(0, 2 * np.pi, (500, 30)),
    "like labels": np.eye(7)[np.arange(50) % 7],
    "standardised features": (AMPLITUDE - AMPLITUDE.mean()) / AMPLITUDE.std(),
    "like features": AMPLITUDE * np.logspace(-4, 4, 30),
    "value 0 of each packet counts upwards": np.column_stack([TIME_S, AMPLITUDE]),
}


@pytest.mark.parametrize(("seen", "values"), NO_CSI.items(), ids=NO_CSI)
def test_values_that_are_no_csi_are_refused_until_they_are_named(path, seen, values):
    save_npz(path, {"data": values})
    with pytest.raises(CaptureError, match=f"{seen}.*--values"):
        stillroom.read(path, rate_hz=10)
    found = stillroom.read(path, rate_hz=10, values="amplitude")
    np.testing.assert_allclose(found.csi[:, 0], values, rtol=1e-6)


def test_phases_are_passed_over_by_name_and_refused_under_any(path):
    save_npz(path, {"csi_phase": AMPLITUDE / 50, "csi_amp": AMPLITUDE, "time_s": TIME_S})
    np.testing.assert_array_equal(stillroom.read(path).csi[:, 0], AMPLITUDE)
    with pytest.raises(CaptureError, match="named as phases"):
        stillroom.read(path, variable="csi_phase")
    save_npz(path, {"csi": RANDOM.uniform(-np.pi, np.pi, CSI.shape), "time_s": TIME_S})
    with pytest.raises(CaptureError, match="like phases"):
        stillroom.read(path)
    save_npz(path, {"csi": RANDOM.integers(-40, 40, (50, 1, 128)), "time_s": TIME_S})
    with pytest.raises(CaptureError, match="like I and Q"):
        stillroom.read(path)


@pytest.mark.parametrize(
    ("values", "stored", "expected"),
    [
        ("real-imag", np.stack([CSI.real, CSI.imag], -1), CSI),
        ("imag-then-real", np.concatenate([CSI.imag, CSI.real], -1), CSI),
        ("db", 20 * np.log10(abs(CSI)), abs(CSI)),
    ],
)
def test_the_values_may_be_in_another_form(path, values, stored, expected):
    save_npz(path, {"data": stored, "time_s": TIME_S})
    np.testing.assert_allclose(stillroom.read(path, values=values).csi, expected, rtol=1e-5)


SIGNED = CSI - (45 + 45j)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"csi_re": CSI.real, "csi_im": CSI.imag}, CSI),
        ({"h": np.stack([SIGNED.real, SIGNED.imag], -1)}, SIGNED),
        ({"h": np.stack([abs(SIGNED), np.angle(SIGNED)], -1)}, SIGNED),
        ({"h": CSI, "amplitude": abs(CSI), "rssi": np.ones((50, 3))}, CSI),
        ({"amp_db": 20 * np.log10(abs(CSI))}, abs(CSI)),
    ],
    ids=["parts", "pairs", "polar", "complex first", "decibels"],
)
@pytest.mark.parametrize("save", [save_npz, save_hdf5])
def test_names_and_contents_tell_the_form_of_the_values(path, save, variables, expected):
    save(path, {**variables, "time_s": TIME_S})
    np.testing.assert_allclose(stillroom.read(path).csi, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", ["i1", "u1", "f8"])
def test_an_array_of_esp32_buffers_gives_their_tones(path, dtype):
    true = truth("esp32")
    buffers = np.array([Packet(true, number).buffer for number in range(PACKETS)])
    save_npz(path, {"raw": buffers.astype(dtype), "t": true.time_s})
    found = stillroom.read(path)
    np.testing.assert_array_equal(found.csi, true.csi)
    np.testing.assert_array_equal(found.subcarriers, true.subcarriers)


@pytest.mark.parametrize("save", [save_npz, save_hdf5])
def test_the_fields_of_records_are_variables(path, save):
    records = np.rec.fromarrays([TIME_S, CSI], dtype=[("t", "f8"), ("csi", "c8", (3, 30))])
    save(path, {"packets": records})
    found = stillroom.read(path)
    np.testing.assert_array_equal(found.csi, CSI)
    np.testing.assert_array_equal(found.time_s, TIME_S)


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("Time", TIME_S),
        ("ts_ms", TIME_S * 1e3),
        ("timestamp_low", TIME_S * 1e6),
        ("timestamp", (UNIX_S + TIME_S) * 1e3),
        ("time", np.rint(TIME_S * 1e3).astype("i8").astype("M8[ms]")),
    ],
)
def test_a_clocks_name_or_size_tells_its_unit(path, name, stamps):
    save_npz(path, {"csi": CSI.T, name: stamps, "start_time": [7]})
    np.testing.assert_allclose(stillroom.read(path).time_s, TIME_S, atol=1e-6)


def test_an_unclear_unit_is_asked_for(path):
    save_npz(path, {"csi": CSI, "time": TIME_S * 1e3})
    with pytest.raises(CaptureError, match="--time-unit"):
        stillroom.read(path)
    np.testing.assert_allclose(stillroom.read(path, time_unit="ms").time_s, TIME_S)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_links_that_share_the_tone_axis_are_parted(path, order):
    smooth = 40 + 9 * np.sin(np.arange(30) / 5 + 2 * np.arange(3)[:, None]) + abs(CSI) / 200
    save_npz(path, {"data": smooth.transpose(order).reshape(50, 90), "time_s": TIME_S})
    np.testing.assert_allclose(stillroom.read(path).csi, smooth, rtol=1e-6)
    assert stillroom.read(path, links=1).csi.shape == (50, 1, 90)


@pytest.mark.parametrize("shape", [(5, 30, 3), (40, 1, 1), (3, 40, 2)])
def test_what_we_wrote_keeps_its_axes_whatever_its_shape(tmp_path, shape):
    capture = stillroom.Capture(
        csi=RANDOM.normal(size=shape), time_s=range(shape[0]), subcarriers=range(shape[2])
    )
    stillroom.write(capture, tmp_path / "a.npz")
    assert_same(stillroom.read(tmp_path / "a.npz"), capture)


@every_matlab
@pytest.mark.parametrize("scaled", [False, True])
def test_the_intel_tools_cells_read_as_its_log(path, save, scaled):
    capture, structs = sample("intel5300"), intel_structs(sample("intel5300"))
    structs[3]["csi"] = structs[3]["csi"][:1]
    structs[3]["Ntx"] = 1
    del structs[5]["agc"]
    save(path, {"csi_trace": cells([*structs, np.empty((0, 0))])})
    found, other = stillroom.read_streams(path, scaled=scaled)
    whole = ~np.isin(np.arange(len(capture)), (3, 5))
    expected = stillroom.Capture(
        csi=capture.csi, time_s=capture.time_s, subcarriers=capture.subcarriers
    )[whole]
    np.testing.assert_allclose(found.time_s, expected.time_s, atol=1e-6)
    np.testing.assert_array_equal(found.subcarriers, expected.subcarriers)
    np.testing.assert_allclose(np.angle(found.csi), np.angle(expected.csi), atol=1e-5)
    assert np.array_equal(found.csi, expected.csi) != scaled
    assert (found.stream.format, found.rssi_dbm[0], len(other)) == ("intel5300", -34, 1)
    with open_capture(path) as file:
        assert (sum(map(len, file)), file.skipped) == (len(capture) - 1, 1)


@every_matlab
def test_cells_of_matrices_are_packets(path, save):
    save(path, {"scaled": cells(list(CSI))})
    np.testing.assert_array_equal(stillroom.read(path, rate_hz=10).csi, CSI)
    save(path, {"scaled": cells([*CSI, CSI[0, :2]])})
    with pytest.raises(CaptureError, match="differ in shape: 2 x 30, 3 x 30"):
        stillroom.read(path, rate_hz=10)


def test_hdf5_never_opens_another_file(tmp_path):
    (tmp_path / "secret").write_bytes(encode(sample("intel5300", 100), "intel5300"))
    save_hdf5(tmp_path / "other.h5", {"csi": CSI})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("csi", (100, 1, 30), "u1", external=[(tmp_path / "secret", 0, 3000)])
        file["linked"] = h5py.ExternalLink(tmp_path / "other.h5", "run/csi")
    with pytest.raises(CaptureError, match="holds no arrays"):
        stillroom.read(tmp_path / "a.h5", rate_hz=10)


def test_a_huge_declared_data_set_is_refused(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("csi", (10**6, 3, 30), "f8", chunks=True)
    with pytest.raises(CaptureError, match="limit"):
        stillroom.read(path, rate_hz=10)


def test_long_chunks_are_read_whole_and_once(path):
    csi = np.tile(CSI, (200, 1, 1))
    with h5py.File(path, "w") as file:
        file.create_dataset("csi", data=csi, chunks=(7000, 1, 30))
        file["time_s"] = np.arange(len(csi)) / 10
    found = stillroom.read(path)
    np.testing.assert_array_equal(found.csi, csi)
    assert found.duration_s == pytest.approx(999.9)


def test_a_wrong_type_of_element_does_not_reach_scipy(path):
    savemat(path, {"csi": CSI})
    data = bytearray(path.read_bytes())
    data[data.index(b"csi") + 4] = 200
    path.write_bytes(data)
    with pytest.raises(CaptureError, match="lacks the parts"):
        stillroom.read(path)


@pytest.mark.parametrize(
    ("save", "variables"),
    [
        (save_hdf5, {"csi": CSI[:5], "time_s": TIME_S[:5]}),
        (save_v73, {"csi": CSI[:5], "time_s": TIME_S[:5]}),
        (save_v73, {"csi": cells(intel_structs(sample("intel5300", 5)))}),
        (savemat, {"csi": cells(intel_structs(sample("intel5300", 5)))}),
    ],
)
@given(seed=st.integers(0, 2**32), is_cut=st.booleans())
def test_damage_gives_packets_or_one_error(tmp_path_factory, save, variables, seed, is_cut):
    path, random = tmp_path_factory.mktemp("a") / "a.mat", np.random.default_rng(seed)
    save(path, variables)
    data = np.fromfile(path, np.uint8)
    if is_cut:
        data = data[: random.integers(0, len(data))]
    else:
        data[random.integers(0, len(data), 8)] = random.integers(0, 256, 8)
    data.tofile(path)
    try:
        outcome = 1 <= len(stillroom.read(path)) <= 5
    except CaptureError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


@pytest.mark.parametrize("is_named", [False, True])
def test_null_tones_may_be_nan(path, is_named):
    nulls, numbers = [0, 14, 29], np.arange(30) - 14
    holed = np.where(np.isin(np.arange(30), nulls), np.nan, CSI)
    save_npz(
        path, {"csi": holed, "time_s": TIME_S} | ({"subcarriers": numbers} if is_named else {})
    )
    found = stillroom.read(path)
    np.testing.assert_array_equal(found.csi, np.delete(CSI, nulls, 2))
    np.testing.assert_array_equal(
        found.subcarriers, np.delete(numbers + 14 * (not is_named), nulls)
    )


def whole_fft(count, slots):
    """As Nexmon reports it: noise where the frame is not, and status words in some nulls."""
    random = np.random.default_rng(count)
    csi = random.normal(0, 8, (300, count, 2)).view(complex)[..., 0]
    csi[:, slots] += random.uniform(400, 700, len(slots)) * np.exp(1j * np.arange(300))[:, None]
    csi[:, [0, count // 2 - 1, count // 2]] = 36_000, 9000j, 20_000
    return csi.astype("c8")


LEGACY40 = tones.two_halves(tones.LEGACY, 32)
FRAMES = {
    "20 MHz": (64, tones.HT20, 0),
    "80 MHz": (256, tones.VHT80, 0),
    "legacy 80 MHz": (256, tones.two_halves(LEGACY40, 64), 0),
    "20 of 40 MHz": (128, tones.LEGACY, 32),
    "20 of 80 MHz": (256, tones.LEGACY, -96),
    "40 of 80 MHz": (256, LEGACY40, 64),
}


@pytest.mark.parametrize(("count", "used", "centre"), FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("is_table", [False, True])
def test_a_whole_fft_gives_the_frames_tones(path, count, used, centre, is_table):
    amplitude, time_s = abs(whole_fft(count, used + centre)), np.arange(300) / 10
    if is_table:
        header = "time_s," + ",".join(f"amp{slot}" for slot in range(count))
        np.savetxt(path, np.c_[time_s, amplitude], "%.9g", ",", header=header, comments="")
    else:
        save_npz(path, {"csi": amplitude, "time_s": time_s})
    found = stillroom.read(path)
    np.testing.assert_array_equal(found.subcarriers, used)
    np.testing.assert_array_equal(found.csi[:, 0], amplitude[:, used + centre])


def test_an_array_stays_whole_if_it_names_its_tones_or_only_fades(path):
    csi, time_s = whole_fft(256, tones.LEGACY + 32), np.arange(300) / 10
    save_npz(path, {"csi": csi, "time_s": time_s})
    assert stillroom.read(path, raw=True).csi.shape[2] == 256
    save_npz(path, {"csi": csi, "time_s": time_s, "subcarriers": np.arange(256)})
    np.testing.assert_array_equal(stillroom.read(path).csi[:, 0], csi)
    hill = 1 + 7 * np.exp(-(((np.arange(256) - 96) / 32) ** 4))
    save_npz(path, {"csi": hill * RANDOM.uniform(0.9, 1.1, (300, 256)), "time_s": time_s})
    assert stillroom.read(path).csi.shape[2] == 256


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("csi_db", CSI, CSI),
        ("csi_db", abs(CSI), abs(CSI)),
        ("csi_db", 7.3 * abs(CSI), 7.3 * abs(CSI)),
        ("csi_db", 20 * np.log10(0.73 * abs(CSI)), 0.73 * abs(CSI)),
        ("csi_power", abs(CSI) ** 2, abs(CSI)),
        ("csi_power", 20 * np.log10(abs(CSI)), abs(CSI)),
    ],
)
def test_a_scale_in_the_name_holds_unless_the_values_deny_it(path, name, stored, expected):
    save_npz(path, {name: stored, "time_s": TIME_S})
    np.testing.assert_allclose(stillroom.read(path).csi, expected, rtol=1e-4)


def test_values_too_far_apart_for_decibels_are_asked_about(path):
    save_npz(path, {"csi_db": RANDOM.uniform(1, 100, CSI.shape), "time_s": TIME_S})
    with pytest.raises(CaptureError, match="--values db or --values amplitude"):
        stillroom.read(path)


def test_signed_column_names_number_a_narrow_frames_tones(path):
    amplitude = np.fft.fftshift(abs(whole_fft(256, tones.LEGACY + 32)), axes=1)
    header = "time_s," + ",".join(map(str, range(-128, 128)))
    np.savetxt(path, np.c_[np.arange(300) / 10, amplitude], "%.9g", ",", header=header, comments="")
    np.testing.assert_array_equal(stillroom.read(path).subcarriers, tones.LEGACY + 32)
