import base64
import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.formats import ByteDecoder
from stillroom.formats.radios import tones
from stillroom.formats.writing import encode
from tests.formats.samples import assert_same, decode, esp32_line, only_stream, sample


def buffer_of(count, slots, used):
    """Values whose real parts are the numbers of the tones that they stand for."""
    pairs = np.zeros((count, 2), int)
    pairs[slots, 0], pairs[slots, 1] = 40, used
    return pairs.ravel()


CENTRED_LLTF = buffer_of(64, tones.LEGACY + 32, tones.LEGACY)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def each(template):
    return lambda lines: "".join(template.format(i, line) for i, line in enumerate(lines)).encode()


BOOT = "ets Jun  8 2016\nrst:0x1 [POWERON]\nRADAR_DADA,1,2\ntype,role,mac,len,CSI_DATA,timestamp\n"
WRAPPERS = {
    "columns around": each("2024-01-02 03:04:05.678,walk,{1},1700000000.25,[x]\n"),
    "index": each("{0},{1}\n"),
    "monitor prefix": each("12:00:{0}.123 -> {1}\r\n"),
    "colours": each("\x1b[0;32m{1}\x1b[0m\n"),
    "CR": each("{1}\r"),
    "CR CR LF": each("{1}\r\r\n"),
    "no last newline": lambda lines: "\n".join(lines).encode(),
    "boot messages": lambda lines: BOOT.join(["", *(line + "\n" for line in lines)]).encode(),
    "one quoted cell": lambda lines: as_csv(enumerate(lines)),
    "every cell quoted": lambda lines: as_csv(csv.reader(lines), quoting=csv.QUOTE_ALL),
    "split at commas": lambda lines: as_csv(line.split(",") for line in lines),
    "semicolons": lambda lines: as_csv(csv.reader(lines), delimiter=";"),
    "tabs": lambda lines: as_csv(csv.reader(lines), delimiter="\t"),
    "spaces after commas": lambda lines: "\n".join(lines).replace(",", ", ").encode(),
    "printed bytes": lambda lines: "\n".join(str(f"{x}\r\n".encode()) for x in lines).encode(),
    "printed lists": lambda lines: "\n".join(map(str, csv.reader(lines))).encode(),
    "JSON": lambda lines: json.dumps([{"line": line} for line in lines]).encode(),
    "BOM": lambda lines: "\n".join(lines).encode("utf-8-sig"),
    "UTF-16": lambda lines: "\r\n".join(lines).encode("utf-16"),
    "UTF-16 BE": lambda lines: "\r\n".join(lines).encode("utf-16-be"),
}


@pytest.mark.parametrize("format", ["esp_csi", "esp32_csi_tool"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_log_reads_like_a_clean_one(format, wrapper):
    capture = sample(format)
    data = WRAPPERS[wrapper](encode(capture, format).decode().splitlines())
    (found,), decoder = decode(data, range(0, len(data), 333))
    assert_same(found, capture)
    assert not decoder.skipped


@pytest.mark.parametrize("layout", [15, 25, 26, 27, 28, 30])
def test_every_layout(layout):
    clocks_us = (2**31 - 5000, 5000 - 2**31)
    capture = only_stream(
        b"".join(esp32_line(CENTRED_LLTF, layout=layout, clock_us=c) for c in clocks_us)
    )
    np.testing.assert_array_equal(capture.csi[:, 0], [tones.LEGACY + 40j] * 2)
    assert capture.time_s.tolist() == [0, 0.01]
    assert (capture.rssi_dbm[0], capture.stream.channel) == (-57, 11)


@pytest.mark.parametrize("layout", [28, 30])
def test_base64(layout):
    text = base64.b64encode(CENTRED_LLTF.astype(np.int8)).decode()
    lines = [esp32_line(CENTRED_LLTF, layout=layout, text=t) for t in (text, text[:40] + text[44:])]
    (capture,), decoder = decode(b"".join(lines))
    np.testing.assert_array_equal(capture.csi, [[tones.LEGACY + 40j]])
    assert decoder.skipped == 1


@pytest.mark.parametrize(
    ("layout", "count", "used", "centred_in", "kind"),
    [
        (25, 64, tones.LEGACY, None, "LLTF"),
        (25, 128, tones.HT40, None, "HT40"),
        (25, 121, tones.HT40, None, "HT40"),
        (25, 190, tones.LEGACY, 64, "LLTF"),
        (25, 128, tones.HT40, 128, "HT40"),
        (15, 53, tones.LEGACY, 53, "LLTF"),
        (15, 57, tones.HT20, 57, "HT20"),
        (15, 57, tones.HT20, None, "HT20"),
        (15, 114, tones.HT20, 57, "HT20"),
        (15, 117, tones.HT40, 117, "HT40"),
        (15, 234, tones.HT40, 117, "HT40"),
        (15, 245, tones.HE20, 245, "HE20"),
        (15, 128, tones.HT20, 64, "HT20"),
        (15, 128, tones.HT40, 128, "HT40"),
        (15, 256, tones.HE20, 256, "HE20"),
    ],
)
def test_each_slot_gets_its_tone(layout, count, used, centred_in, kind):
    values = buffer_of(count, used + centred_in // 2 if centred_in else used, used)
    capture = only_stream(esp32_line(values, layout=layout))
    np.testing.assert_array_equal(capture.csi[0, 0], capture.subcarriers + 40j)
    assert set(used) - set(capture.subcarriers) <= {1}
    assert capture.stream.kind == kind


@given(st.lists(st.integers(-32767, 32767) | st.integers(-99, 99), min_size=128, max_size=128))
def test_sixteen_bit_values_are_not_narrowed(values):
    capture = only_stream(esp32_line(values), raw=True)
    np.testing.assert_array_equal(
        capture.csi[0, 0], np.array(values[1::2]) + 1j * np.array(values[::2])
    )


@pytest.mark.parametrize("wrong", ["4-2", "-", "--3", "40000", "100000", "4.5", "x", "", "1,2"])
def test_a_garbled_value_drops_its_line(wrong):
    streams, decoder = decode(esp32_line([*CENTRED_LLTF[:50], wrong, *CENTRED_LLTF[51:]]))
    assert (streams, decoder.skipped) == ([], 1)


def test_lost_header_fields_never_pass_for_another_layout():
    fields = esp32_line(CENTRED_LLTF, clock_us=77_000).split(b",")
    for first in range(3, 24):
        for last in range(first + 1, 25):
            assert decode(b",".join(fields[:first] + fields[last:]))[0] == []


def test_printed_amplitudes_are_refused_with_their_cause():
    _, decoder = decode(esp32_line([20] * 128, layout=26, length=256))
    assert "amplitudes" in next(iter(decoder.skipped_causes))


def test_a_change_of_channel_starts_a_block_of_the_same_stream():
    data = b"".join(encode(sample(packets=5, channel=channel), "esp_csi") for channel in (1, 6, 1))
    decoder = ByteDecoder()
    blocks = decoder.feed(data) + decoder.finish()
    assert [(len(block), block.stream.channel) for block in blocks] == [(5, 1), (5, 6), (5, 1)]
    assert len({block.stream for block in blocks}) == 1
