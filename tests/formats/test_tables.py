"""Home-made logs give the simulator's truth, or a refusal that names the option to settle it."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillroom
from stillroom.errors import CaptureError, SettingError
from stillroom.formats import chunks, open_capture, read_streams
from stillroom.formats.tables.text import batches
from tests.formats.home_made_logs import LOGS, PACKETS, UNIX_S, Log, Packet, joined, names, truth
from tests.formats.samples import MAC
from tests.memory import peak_bytes

BOOT = (
    "ets Jun  8 2016 00:22:57\nrst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\n"
    "\x1b[0;32mI (312) wifi: mode : sta [core 0], channel 6\x1b[0m\n"
    "mode:DIO, clock div:2\nConnected, CSI is on, starting\n"
)
every_log = pytest.mark.parametrize("name", LOGS)
ONE_LINE_A_PACKET = [name for name, log in LOGS.items() if log.lines()[0].count("\n") == 1]
ONE_LINE_A_PACKET.remove("named by options")  # its damage would fall in a column that is not read


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "log"


def read(path, text, log=None, **options):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    if log:
        options |= log.options | ({} if "time" in log.has else {"rate_hz": 100})
    return stillroom.read(path, **options)


def assert_true(found, log, rows=slice(None)):
    true = truth(log.radio)[rows]
    np.testing.assert_allclose(
        found.csi, true.csi if "phase" in log.has else true.amplitude, atol=0.01
    )
    if log.radio == "esp32":
        np.testing.assert_array_equal(found.subcarriers, true.subcarriers)
    if "time" in log.has:
        np.testing.assert_allclose(found.time_s, true.time_s - true.time_s[0], atol=2e-6)
    if "rssi" in log.has:
        np.testing.assert_array_equal(found.rssi_dbm, true.rssi_dbm)
    assert found.stream.sender == log.sender


@every_log
def test_a_log_gives_the_truth(path, name):
    log = LOGS[name]
    assert_true(read(path, log.text(), log), log)
    with open_capture(path, timed=False, **log.options) as file:
        assert (sum(map(len, file)), file.records, file.skipped) == (PACKETS, PACKETS, 0)


@every_log
def test_messages_repeated_headers_and_encodings_change_nothing(path, name, monkeypatch):
    log = LOGS[name]
    lines = log.lines()
    monkeypatch.setattr(batches, "_BATCH_ROWS", 7)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", len(log.text()))
    text = BOOT + log.text(lines[:25]) + "\n" + BOOT + log.text(lines[25:])
    data = gzip.compress(text.replace("\n", "\r\n").encode("utf-16"), 1)
    assert_true(read(path, data, log), log)


@pytest.mark.parametrize("name", ONE_LINE_A_PACKET)
@pytest.mark.parametrize("seed", range(2))
def test_damage_leaves_exactly_the_intact_rows(path, name, seed):
    log, random = LOGS[name], np.random.default_rng(seed)
    lines, intact = log.lines(), np.ones(PACKETS, bool)
    for index in range(random.integers(5), PACKETS, 6):
        line = lines[index]
        place = random.integers(110, min(len(line) - 60, 280))
        lines[index] = random.choice(
            [
                line[:place] + "\n",
                line[place:],
                line[:place] + BOOT + line[place:],
                line[:place] + line[place + 50 :],
            ]
        )
        intact[index] = False
    assert_true(read(path, log.text(lines), log), log, intact)
    with open_capture(path, timed=False, **log.options) as file:
        assert sum(map(len, file)) == intact.sum()
        assert file.skipped > 0


@settings(max_examples=150)
@given(name=st.sampled_from(list(LOGS)), seed=st.integers(0, 2**32))
def test_arbitrary_bytes_give_packets_or_one_error(path, name, seed):
    log, random = LOGS[name], np.random.default_rng(seed)
    data = np.frombuffer(log.text(log.lines()[: random.integers(1, 12)]).encode(), np.uint8).copy()
    places = random.integers(0, len(data), random.integers(1, 12))
    data[places] = random.choice([*range(256), *b'[]{}",;-e\n' * 20], len(places))
    try:
        found = read(path, data.tobytes(), log)
        outcome = np.isfinite(found.csi).all() and (np.diff(found.time_s) >= 0).all()
    except CaptureError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


def test_a_log_may_start_and_end_in_mid_line(path):
    log = LOGS["no header"]
    assert_true(read(path, log.text()[4:-30]), log, slice(1, -1))


def test_fused_objects_are_all_kept_and_fused_rows_are_skipped(path):
    log = LOGS["JSON"]
    assert_true(read(path, log.text().replace("\n", "")), log)
    log = LOGS["spaces in the last cell"]
    lines = log.lines()
    lines[8] = lines[8][:-1]
    assert_true(read(path, log.text(lines)), log, ~np.isin(np.arange(PACKETS), [8, 9]))


def test_a_row_cut_to_another_chips_length_is_skipped(path):
    log = Log(
        "ms,rssi,csi",
        lambda p: f"{p.ms},{p.rssi},{joined(p.buffer[: 114 if p.n == 9 else 128], ' ')}",
    )
    assert_true(read(path, log.text()), log, np.arange(PACKETS) != 9)


def test_a_packet_that_lost_a_tones_row_is_skipped(path):
    log = LOGS["a row for each tone"]
    lines = log.lines()
    lines[5] = lines[5].split("\n", 1)[1]
    assert_true(read(path, log.text(lines)), log, np.arange(PACKETS) != 5)


def test_senders_and_nodes_are_kept_apart_each_on_its_own_clock(path):
    def line(p):
        sources = [(MAC, "a", 0), (MAC, "b", 3_864_800_000), ("02:00:00:00:00:02", "a", 0)]
        return "\n".join(
            f"{mac},ff:ff:ff:ff:ff:ff,{node},{(p.us + ahead) % 2**32},{p.rssi},{p.spaces}"
            for mac, node, ahead in sources
        )

    log = Log("src,dst,node,time_us,rssi,csi", line, sender=MAC)
    path.write_text(log.text())
    found = read_streams(path)
    assert [capture.stream.name for capture in found] == [
        f"{MAC} node a LLTF",
        f"{MAC} node b LLTF",
        "02:00:00:00:00:02 node a LLTF",
    ]
    for capture in found:
        np.testing.assert_allclose(capture.time_s, truth("esp32").time_s, atol=0.01)
    assert len(read_streams(path, sender=MAC, stream="b")) == 1
    assert [len(each) for each in read_streams(path, sender_column="node")] == [120, 60]


def test_ids_that_take_turns_are_senders_and_labels_are_not(path):
    for header in ("", "id,t,csi"):
        path.write_text(Log(header, lambda p: f"rx{p.n % 2},{p.unix},[{p.commas}]").text())
        assert [each.stream.sender for each in read_streams(path)] == ["rx0", "rx1"]
    path.write_text(Log("", lambda p: f"pose{p.n // 30},{p.unix},[{p.commas}]").text())
    assert len(read_streams(path)) == 1


def test_a_list_of_packets_in_one_object_is_not_one_packet(path):
    log = LOGS["JSON"]
    assert_true(read(path, '{"packets": [' + ",".join(log.lines()).replace("\n", "") + "]}"), log)
    with pytest.raises(CaptureError, match="60 x 64, which is no one packet"):
        read(path, json.dumps({"csi": np.arange(3840).reshape(60, 64).tolist()}), rate_hz=1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (lambda p: f"{p.s},({-p.rssi}),{joined(p.amp)}", "leading minus sign"),
        (lambda p: f"{p.s},{-p.rssi}-,{joined(p.amp)}", "leading minus sign"),
        (lambda p: f"{p.s} s,{p.rssi},{joined(p.amp)}", "t holds neither.* s'.*--rate"),
        (lambda p: f"{p.s},{p.rssi},x,{joined(p.amp[1:])}", "a0 holds 'x'.*--csi-columns"),
    ],
)
def test_cells_that_are_not_plain_numbers_are_named(path, cells, message):
    with pytest.raises(CaptureError, match=message):
        read(path, packet_rows(f"t,rssi,{names('a#', 64)}", cells))


def test_unnamed_fields_alone_are_no_tones(path):
    with pytest.raises(CaptureError, match="--csi-columns"):
        read(path, packet_rows("", lambda p: f"{p.unix},{p.n},{-p.rssi},11,1,7,1,95,1,{p.us},128"))


def test_an_esp32s_own_clock_is_preferred_and_the_hosts_is_kept(path):
    log = Log(
        "real_timestamp,local_timestamp,host_ms,csi",
        lambda p: f"{p.n / 9},{5000 + p.n // 2 * 2000},{UNIX_S * 1000 + p.n},{p.spaces}",
    )
    found, numbers = read(path, log.text()), np.arange(PACKETS)
    np.testing.assert_allclose(found.time_s, numbers // 2 * 0.002, atol=1e-6)
    np.testing.assert_allclose(found.reported["wall_clock_s"] - UNIX_S, numbers / 1e3, atol=1e-5)


def test_the_guard_bands_of_two_halves_are_not_taken_for_a_buffers(path):
    def line(p):
        slots = np.fft.fftshift([0, p.slots[2], *p.slots[2:]])
        return f"{p.unix},{joined([slots.real, slots.imag])}"

    found = read(path, Log("", line).text())
    np.testing.assert_array_equal(found.csi[:, :, found.subcarriers != 1], truth("esp32").csi)


def packet_rows(header, cells):
    return Log(header, cells).text()


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (
            packet_rows(
                "t,idx,rate,mcs,bw,noise,channel,n", lambda p: f"{p.s},{p.n},11,7,1,95,1,9"
            ),
            "no list of numbers.*idx, rate.*--csi-columns",
            {"csi_columns": "rate:"},
        ),
        (
            packet_rows(f"t,{names('phase#', 64)}", lambda p: f"{p.s},{joined(p.phase)}"),
            "only the phase.*--values",
            {"values": "amplitude"},
        ),
        (
            packet_rows(f"t,{names('sc#', 64)}", lambda p: f"{p.s},{joined(p.phase)}"),
            "from -3.1.*like phases.*--values",
            {"values": "amplitude"},
        ),
        (
            packet_rows(f"t,{names('sc#', 20)}", lambda p: f"{p.s},{joined(p.db[2:22] - 80)}"),
            "100% are negative.*--values",
            {"values": "db"},
        ),
        (
            packet_rows(f"t,{names('v#', 20)}", lambda p: f"{p.s},{joined(p.phase[2:22] % 6.283)}"),
            "to 6.2.*like phases.*--values",
            {"values": "amplitude"},
        ),
        (
            packet_rows("t,left,right", lambda p: f"{p.s},{p.spaces},{p.spaces}"),
            "could be left or right.*--csi-columns",
            {"csi_columns": "left,right", "links": 2},
        ),
        (
            packet_rows("timestamp,csi", lambda p: f"{p.n},{p.spaces}"),
            "unit of 'timestamp' is unclear.*--time-unit",
            {"time_unit": "ms"},
        ),
        (
            packet_rows("time,csi", lambda p: f"{45_000 + p.s / 86_400},{p.spaces}"),
            "unit of 'time' is unclear.*--rate",
            {"rate_hz": 100},
        ),
        (
            packet_rows(
                f"t,{names('I#', 30)},{names('Q#', 29)}",
                lambda p: f"{p.s},{joined(p.re[2:32])},{joined(p.im[2:31])}",
            ),
            "I0 to I29 holds only the real part.*--csi-columns",
            {"csi_columns": "I0:I28,Q*"},
        ),
        (
            packet_rows(f"t,{names('rssi_#', 8)}", lambda p: f"{p.s},{joined(p.amp[2:10])}"),
            "holds rssi.*--csi-columns",
            {"csi_columns": "rssi*"},
        ),
        (
            packet_rows("when,csi", lambda p: f"{p.ms},{p.spaces}"),
            "no time stamps.*--time-column",
            {"time_column": "when"},
        ),
        (
            packet_rows("", lambda p: f"{p.s},{p.rssi},6,{joined(p.amp[2:25])}"),
            "unlike the others.*--csi-columns, such as 4:26",
            {"csi_columns": "4:26"},
        ),
    ],
    ids=[
        "no CSI",
        "phases",
        "unnamed phases",
        "dBm",
        "to 2 pi",
        "two lists",
        "unit",
        "days",
        "lost Q",
        "levels",
        "clock",
        "unnamed",
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(path, text, message, options):
    with pytest.raises(CaptureError, match=message):
        read(path, text)
    assert len(read(path, text, **options)) == PACKETS


@pytest.mark.parametrize("template", ["#", "link0_tone#", "sc#"])
@pytest.mark.parametrize(
    "tones", [range(-10, 11), range(-30, -9), [*range(-22, -1, 2), *range(1, 11)]]
)
def test_a_header_that_lost_its_minus_signs_is_refused(path, template, tones):
    header = "time_s," + ",".join(template.replace("#", str(tone)) for tone in tones)
    text = packet_rows(header, lambda p: f"{p.s},{joined(p.amp[2:23])}")
    if template != "sc#" or max(tones) > 0:
        assert read(path, text).subcarriers.tolist() == list(tones)
    with pytest.raises(CaptureError, match="minus signs"):
        read(path, text.replace("-", ""))


@pytest.mark.parametrize("axes", ["time,subcarrier", "subcarrier,time", None])
def test_decibels_are_undone_once_whichever_way_the_table_lies(path, axes):
    amplitude = truth("esp32").amplitude[:, 0, :20] + 1
    db = 20 * np.log10(amplitude) - 70
    np.savetxt(path, db.T if axes == "subcarrier,time" else db)
    found = stillroom.read(path, rate_hz=10, axes=axes, values="db")
    np.testing.assert_allclose(found.csi[:, 0], amplitude * 10**-3.5, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-3, 0.16, 1, 6.5])
def test_amplitudes_of_any_scale_are_not_taken_for_decibels_or_phases(path, scale):
    amplitude = truth("esp32").amplitude[:, 0, :50] * scale
    text = packet_rows(f"t,{names('v#', 50)}", lambda p: f"{p.s},{joined(amplitude[p.n])}")
    np.testing.assert_allclose(read(path, text).csi[:, 0], amplitude)


def test_unnamed_pairs_are_found_where_the_phase_turns_quickly(path):
    csi = truth("intel").csi[:, 0] * np.exp(1.4j * np.arange(30))
    text = packet_rows("", lambda p: f"{p.s},{p.rssi},{joined(csi[p.n].view(float))}")
    np.testing.assert_allclose(read(path, text).csi[:, 0], csi, rtol=1e-6)


def test_status_words_are_dropped_where_no_guard_band_shows(path):
    log = Log("", lambda p: f"{p.s},{p.rssi},30000,{joined(np.resize(p.amp[2:27], 127))}")
    assert read(path, log.text()).subcarriers.tolist() == list(range(1, 128))


def test_wrong_options_are_named(path):
    text = LOGS["unquoted list"].text()
    with pytest.raises(
        CaptureError, match="no column 'amp' for --csi-columns; it has millis, rssi"
    ):
        read(path, text, csi_columns="amp")
    with pytest.raises(CaptureError, match="do not divide into 5 links"):
        read(path, text, links=5)
    for options in ({"values": "iq"}, {"time_unit": "h"}, {"links": 0}, {"time_column": 1}):
        with pytest.raises(SettingError):
            read(path, text, **options)


def test_memory_does_not_grow_with_the_table(path):
    spaces, peaks = Packet(truth("esp32"), 0).spaces, []

    def go_through():
        with open_capture(path) as file:
            assert sum(map(len, file)) == count

    for count in (6000, 24_000):
        path.write_text("ms,csi\n" + "".join(f"{10 * n},{spaces}\n" for n in range(count)))
        peaks.append(peak_bytes(go_through))
    assert peaks[1] < 1.3 * peaks[0]


def test_info_says_how_it_read_the_table(path, run_cli):
    path.write_text(LOGS["spaces in the last cell"].text())
    assert json.loads(run_cli("info", path, "--json").stdout)["table"] == {
        "rows": "cells between commas",
        "csi": "csi",
        "values": "imag-real",
        "tones": "an ESP32's null tones",
        "time": "local_us",
        "time_unit": "us",
        "time_unit_evidence": "by its name",
        "sender": None,
        "rssi": "rssi",
    }
    assert "pc_time, s as Unix time" in run_cli("info", path, "--time-column", "pc_time").stdout


@pytest.mark.parametrize("name", ["antA_#", "rx_a_sc#"])
def test_links_may_be_named_by_letters(path, name):
    amplitude = truth("intel").amplitude[:, :2]
    header = f"t,{names(name, 30)},{names(name.replace('A', 'B').replace('_a', '_b'), 30)}"
    text = packet_rows(header, lambda p: f"{p.s},{joined(amplitude[p.n])}")
    np.testing.assert_array_equal(read(path, text).csi, amplitude)


@pytest.mark.parametrize("layout", ["lists", "by row number", "split"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_document_may_be_stored_by_column(path, layout, indent, monkeypatch):
    packets = [Packet(truth("esp32"), number) for number in range(PACKETS)]
    columns = {
        "csi": [p.buffer.tolist() for p in packets],
        "millis": [p.ms for p in packets],
        "rssi": [p.rssi for p in packets],
    }
    document = {
        "lists": {"room": "hall", **columns},
        "by row number": {name: dict(enumerate(own)) for name, own in columns.items()},
        "split": {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))},
    }[layout]
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 8000)
    assert_true(read(path, json.dumps(document, indent=indent)), Log("", None))


def test_phases_of_which_half_fall_short_of_a_turn_are_no_amplitudes(path):
    phase = np.random.default_rng(0).uniform(0, np.repeat([6.0, 6.28], 10), (PACKETS, 20))
    with pytest.raises(CaptureError, match="like phases"):
        read(path, packet_rows(f"t,{names('v#', 20)}", lambda p: f"{p.s},{joined(phase[p.n])}"))
