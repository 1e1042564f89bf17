"""Real captures, against the published counts and values and against csiread."""

import csv
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stillroom
from stillroom.formats import ReadOptions, open_capture
from stillroom.formats.decoding.parser import CLOCK_NS, Tally
from stillroom.formats.reader import collect
from stillroom.formats.registry import RADIO_FORMATS, find_parser
from tests.formats.samples import BINARY, only_stream

PACKED_FLOAT_MEANS = {"bcm4358": 1.28044, "bcm4366c0": 0.69517}
"""The table's means for these chips are after a normalising that discards the level."""


@pytest.fixture
def files(real_recordings):
    return real_recordings / "formats"


@pytest.fixture
def listed(real_recordings):
    with (real_recordings / "formats.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if int(row["packets"])]
    assert rows
    return [(real_recordings / row["path"], row) for row in rows]


def normalised(csi):
    """Each datagram as csiread scales packed floats: its largest part has 11 bits."""
    parts = csi.view(np.float32).astype(float)
    top = np.floor(np.log2(np.abs(parts).max(axis=-1, keepdims=True)))
    return np.trunc(parts * 2 ** (10 - top)).view(complex)


def test_counts_and_mean_amplitudes(listed):
    for path, row in listed:
        with open_capture(path, raw=True, timed=False) as file:
            values = np.concatenate([capture.amplitude.ravel() for capture in collect(file)])
        assert (file.format, file.records) == (row["format"], int(row["packets"])), path
        assert file.skipped == ("damaged" in row["note"]), path
        mean = PACKED_FLOAT_MEANS.get(row["chip"], float(row["mean_abs_raw"]))
        assert values.mean(dtype=float) == pytest.approx(mean, abs=1e-4), path


def test_no_format_claims_another_file(listed, real_recordings):
    starts = {
        "pico": "picoscenes",
        "iax.": "iax",
        "nex1": "nexmon",
        "nex2": "nexmon",
        "nexm": "nexmon",
    }
    wild = [(path, starts.get(path.name[:4])) for path in (real_recordings / "wild").iterdir()]
    for path, format in [*((path, row["format"]) for path, row in listed), *wild]:
        data = path.read_bytes()
        claims = [f.names for f in RADIO_FORMATS if find_parser(data, ReadOptions(), Tally(), [f])]
        if format:
            assert [format in names for names in claims] == [True], path
        else:  # a table or an array, which at most a reader of text may try
            assert not {names[0] for names in claims} & set(BINARY), path


def test_no_stream_keeps_a_null_tone(listed, real_recordings):
    recordings = (real_recordings / "recordings").glob("*/*-01.pcap")
    espectre = (real_recordings / "recordings/espectre").iterdir()
    for path in [*(path for path, _ in listed), *recordings, *espectre]:
        capture = stillroom.read(path)
        assert (np.diff(capture.subcarriers) > 0).all(), path
        level = np.median(capture.amplitude, axis=0)
        assert (level > 0).all(), path
        assert (level.max(axis=1) < 5 * np.median(level, axis=1)).all(), path


def test_intel_check_values(files):
    path = files / "intel5300/sample_0x1_ap.dat"
    capture = stillroom.read(path)
    assert capture.rssi_dbm[0] == pytest.approx(-37.41, abs=0.005)
    assert_array_equal(
        capture.csi[0, :, 0], [13 - 10j, 14 - 8j, -45 - 3j, -15 + 1j, -19 - 20j, -8 - 5j]
    )
    assert stillroom.read(path, scaled=True).csi[0, 0, 0] == pytest.approx(7.440 - 5.723j, abs=1e-3)


def test_atheros_check_values(files):
    def in_stored_order(name):
        return stillroom.read(files / "atheros" / name).csi[0, :, 0].reshape(3, 2).T.ravel()

    expected = [-177 + 84j, -33 + 103j, 41 - 21j, 60 + 196j, -36 - 59j, -126 - 177j]
    assert_array_equal(in_stored_order("ath_csi_1.dat"), expected)
    assert_array_equal(
        in_stored_order("sample_bigEndian.dat")[:3], [58 - 143j, -47 + 62j, -113 - 123j]
    )


@pytest.mark.parametrize(
    ("chip", "value"),
    [("43455c0", 25 + 1j), ("4358", -0.375 + 1.0234375j), ("4366c0", -0.0190277 - 0.0095062j)],
)
def test_nexmon_check_values(files, chip, value):
    capture = stillroom.read(files / f"nexmon/example_{chip}.pcap", raw=True)
    assert capture.csi[0, 0, 10] == pytest.approx(value, abs=1e-7)


def test_feitcsi_check_values(files):
    assert_array_equal(
        stillroom.read(files / "feitcsi/HT20_2452.csi").csi[0, :, 0], [99 - 70j, 73 - 94j]
    )


@pytest.mark.parametrize(
    ("name", "shape", "first", "mean", "clock_us"),
    [
        ("pico_ax200.csi", (20, 2, 56), [39 - 112j], 148.404, 147832169),
        ("pico_iwl5300.csi", (10, 2, 30), [1 - 13j, -6 - 7j], 25.387, 134709900285),
        ("pico_qca9300.csi", (10, 3, 56), [60 + 53j], 163.729, 5152882),
        ("iax.csi", (48, 2, 56), [-70 + 99j], 144.988, 332828014),
    ],
)
def test_picoscenes_and_iax_check_values(real_recordings, name, shape, first, mean, clock_us):
    path = real_recordings / "wild" / name
    with open_capture(path, raw=True) as file:
        (capture,) = collect(file)
    assert (capture.csi.shape, file.skipped) == (shape, 0)
    assert_array_equal(capture.csi[0, : len(first), 0], first)
    assert capture.amplitude.mean(dtype=float) == pytest.approx(mean, abs=5e-4)
    data = path.read_bytes()
    table = find_parser(data, ReadOptions(), Tally()).parse(data, final=True).table
    assert table[0, CLOCK_NS] == 1000 * clock_us


@pytest.mark.parametrize(("name", "room"), [("iwl5300", (30, 2, 1)), ("qca9300", (56, 3, 1))])
def test_picoscenes_agrees_with_csiread(csiread, real_recordings, name, room):
    path = real_recordings / f"wild/pico_{name}.csi"
    peer = csiread.Picoscenes(str(path), {"CSI": room}, if_report=False)
    peer.read()
    capture, basic = stillroom.read(path), peer.raw["RxSBasic"]
    theirs = peer.raw["CSI"]["CSI"][..., 0].swapaxes(1, 2)
    assert_array_equal(np.sort(capture.csi, axis=1), np.sort(theirs, axis=1))
    assert_array_equal(capture.rssi_dbm, basic["RSSI"])
    assert_array_equal(capture.reported["noise_dbm"], basic["NoiseFloor"])
    assert_allclose(capture.time_s, (basic["Timestamp"] - basic["Timestamp"][0]) / 1e6)


@pytest.mark.parametrize(
    ("name", "primary_centre"),
    [("esp32_csi_tool/ht40_host_timestamp.csv", -32), ("esp_csi/ht40_first_word.csv", 32)],
)
def test_the_ht_ltf_shows_the_same_channel_as_the_lltf(files, name, primary_centre):
    wide, legacy = stillroom.read(files / name, stream="HT-LTF"), stillroom.read(files / name)
    shared = np.isin(wide.subcarriers, legacy.subcarriers + primary_centre)
    profiles = wide.amplitude.mean(axis=(0, 1))[shared], legacy.amplitude.mean(axis=(0, 1))
    assert np.corrcoef(profiles)[0, 1] > 0.95


def test_echoes_follow_the_direct_path_when_an_ax_card_is_read_imaginary_first(files):
    data = (files / "feitcsi/HESU80_5500.csi").read_bytes()
    size = int.from_bytes(data[:4], "little")
    as_iax = struct.pack(">I", 272) + data[:272] + struct.pack(">I", size) + data[272:][:size]
    capture, spectrum = only_stream(as_iax), np.zeros(1024, complex)
    tones = np.arange(-500, 501)
    spectrum[tones] = np.interp(tones, capture.subcarriers, capture.csi[0, 0]) * np.blackman(1001)
    power = np.abs(np.fft.ifft(spectrum)) ** 2
    power = np.roll(power, -power.argmax())
    assert power[4:16].sum() > 10 * power[-15:-3].sum()


def test_feitcsi_drops_exactly_the_empty_pilots(files):
    for path in (files / "feitcsi").iterdir():
        capture, raw = stillroom.read(path), stillroom.read(path, raw=True)
        level = raw.amplitude.mean(axis=(0, 1))
        weakest = np.argsort(level)[: len(level) - len(capture.subcarriers)]
        assert_array_equal(capture.csi, np.delete(raw.csi, weakest, axis=2))


@pytest.mark.parametrize(
    ("name", "transmitters"),
    [("sample_0x1_ap.dat", 2), ("example.dat", 2), ("sample_0x5_64_3000.dat", 1)],
)
def test_intel_agrees_with_csiread(csiread, files, name, transmitters):
    path = files / "intel5300" / name
    peer = csiread.Intel(str(path), nrxnum=3, ntxnum=transmitters, if_report=False)
    peer.read()
    capture, scaled = stillroom.read(path), stillroom.read(path, scaled=True)
    assert_array_equal(capture.csi, peer.csi.reshape(peer.count, 30, -1).swapaxes(1, 2))
    assert_allclose(
        scaled.csi, peer.get_scaled_csi().reshape(peer.count, 30, -1).swapaxes(1, 2), 2e-4
    )
    assert_array_equal(capture.reported["agc_gain"], peer.agc)
    assert_array_equal(np.nan_to_num(capture.reported["noise_dbm"], nan=-127), peer.noise)
    levels_db = np.column_stack([peer.rssi_a, peer.rssi_b, peer.rssi_c])
    assert_array_equal(capture.reported["antenna_rssi_dbm"], levels_db - 44 - peer.agc[:, None])
    assert_allclose(capture.time_s, (peer.timestamp_low - peer.timestamp_low[0]) / 1e6)


def test_atheros_agrees_with_csiread_but_for_its_link_order(csiread, files):
    path = files / "atheros/ath_csi_1.dat"
    peer = csiread.Atheros(str(path), nrxnum=3, ntxnum=2, if_report=False)
    peer.read()
    capture = stillroom.read(path)
    stored_order = capture.csi.reshape(-1, 3, 2, 56).transpose(0, 3, 2, 1)
    assert_array_equal(stored_order.ravel(), peer.csi.ravel())
    assert_allclose(capture.time_s, (peer.timestamp - peer.timestamp[0]) / 1e6)


@pytest.mark.parametrize("chip", ["43455c0", "4339", "4358", "4366c0"])
def test_nexmon_agrees_with_csiread(csiread, files, chip):
    path = files / f"nexmon/example_{chip}.pcap"
    peer = csiread.Nexmon(str(path), chip=chip, bw=80, if_report=False)
    peer.read()
    ours = stillroom.read(path, raw=True).csi.reshape(-1, 256)
    assert_array_equal(normalised(ours) if chip in ("4358", "4366c0") else ours, peer.csi)


def test_esp32_agrees_with_csiread(csiread, files):
    path = files / "esp32_csi_tool/example_csi.csv"
    peer = csiread.ESP32(str(path), if_report=False)
    peer.read()
    capture = stillroom.read(path)
    assert_array_equal(capture.csi[:, 0], peer.csi[:, capture.subcarriers + 32])
    assert_array_equal(capture.rssi_dbm, peer.rssi)


@pytest.mark.parametrize(
    ("name", "lowest", "highest"),
    [("example_4339", -122, -70), ("example_4366c0", -122, -70), ("example_43455c0", -122, -6)],
)
def test_narrow_frames_keep_only_their_own_tones(files, name, lowest, highest):
    (capture,) = stillroom.read_streams(files / f"nexmon/{name}.pcap")
    assert capture.subcarriers[[0, -1]].tolist() == [lowest, highest]


def test_frame_kinds_of_one_sender_are_kept_apart(real_recordings):
    streams = stillroom.read_streams(real_recordings / "recordings/xaxm/empty-01.pcap")
    assert [(len(capture), len(capture.subcarriers)) for capture in streams] == [
        (1782, 52),
        (52, 55),
    ]


def test_a_capture_whose_datagrams_all_claim_core_0_has_four_links(real_recordings):
    assert stillroom.read(real_recordings / "wild/nex228_core0.pcap").csi.shape[:2] == (15, 4)
