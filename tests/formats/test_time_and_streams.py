import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillroom.formats import ByteDecoder, DatagramDecoder
from stillroom.formats.decoding.sorter import MAX_LAYOUTS
from stillroom.formats.writing import datagrams, encode
from tests.formats.samples import assert_same, by_stream, decode, only_stream, pieces, sample

STEADY_S = np.arange(60) / 100


def times_of(stamps_s, format="intel5300"):
    data = encode(sample(format, time_s=stamps_s), format)
    (chunked,), _ = decode(data, range(0, len(data), 150))
    np.testing.assert_array_equal(chunked.time_s, only_stream(data).time_s)
    return chunked.time_s


@pytest.mark.parametrize("format", ["intel5300", "esp_csi", "nexmon"])
@pytest.mark.parametrize("uptime_s", [0.1, 100, 3000])
def test_a_reboot_continues_one_interval_later(format, uptime_s):
    stamps_s = [*(uptime_s + STEADY_S[:20]), *(0.05 + STEADY_S[:40])]
    np.testing.assert_allclose(times_of(stamps_s, format), STEADY_S, atol=1e-6)


@pytest.mark.parametrize("offset_s", [-0.015, -0.5, -900, 900])
@pytest.mark.parametrize("records", [1, 5])
def test_a_brief_excursion_is_repaired(offset_s, records):
    stamps_s = 1000 + STEADY_S
    stamps_s[20 : 20 + (records if offset_s < -0.1 else 1)] += offset_s
    np.testing.assert_allclose(times_of(stamps_s), STEADY_S, atol=1e-6)


def test_swapped_records_shift_no_later_one():
    stamps_s = STEADY_S[[*range(20), 21, 20, *range(22, 60)]]
    np.testing.assert_allclose(times_of(stamps_s)[22:], STEADY_S[22:], atol=1e-6)


def test_a_gap_is_kept_even_over_a_wrap_and_at_the_end():
    stamps_s = np.array([4200, 4200.01, 4320, 4320.01, 5000])
    np.testing.assert_allclose(times_of(stamps_s), stamps_s - 4200, atol=1e-6)


@given(st.lists(st.floats(0, 4294) | st.floats(0, 1), min_size=1, max_size=30))
def test_time_never_decreases(stamps_s):
    time_s = times_of(stamps_s)
    assert (len(time_s), time_s[0]) == (len(stamps_s), 0)
    assert (np.diff(time_s) >= 0).all()


def test_arrival_stands_in_for_a_stuck_clock_and_measures_a_restart():
    def live_times_s(stamps_s, arrivals_s):
        decoder, (_, lines) = ByteDecoder(), pieces(sample(time_s=stamps_s), "esp_csi")
        fed = [
            b
            for line, at_s in zip(lines, arrivals_s, strict=True)
            for b in decoder.feed(line, at_s)
        ]
        return by_stream(fed)[0].time_s.tolist()

    assert live_times_s([7, 7, 7], [50, 50.5, 51.5]) == [0, 0.5, 1.5]
    assert live_times_s([2, 2.5, 0.25, 0.5], [50, 50.4, 60.4, 60.7]) == [0, 0.5, 10.5, 10.75]


def test_choosing_a_sender_keeps_the_files_clock():
    first, second = sample(), sample(time_s=1 + STEADY_S, sender="02:00:00:00:00:AB", seed=1)
    data = encode(first, "esp_csi") + encode(second, "esp_csi")
    for options in ({"sender": "02-00-00-00-00-AB"}, {"stream": "lltf 02:00:00:00:00:ab"}):
        found = only_stream(data, **options)
        np.testing.assert_array_equal(found.csi, second.csi)
        assert found.time_s[0] == 1


def test_a_flood_of_senders_is_capped_until_they_fall_silent():
    (datagram,), decoder = datagrams(sample("nexmon", 1), "nexmon"), DatagramDecoder()
    flood = [
        datagram[:4] + sender.to_bytes(6) + datagram[10:] for sender in range(MAX_LAYOUTS + 11)
    ]
    assert len(decoder.feed(flood, [100.0] * len(flood)) + decoder.finish()) == MAX_LAYOUTS
    assert decoder.skipped == 11
    assert len(decoder.feed([datagram], [200.0]) + decoder.finish()) == 1
    assert len(decoder.streams) == 1


def test_other_reports_of_a_ruview_node_are_no_damage():
    capture, decoder = sample("ruview", channel=36), DatagramDecoder()
    sent = [*datagrams(capture, "ruview"), b"\x02\x00\x11\xc5" + bytes(28)]
    (found,) = decoder.feed(sent, [*capture.time_s, 1])
    assert_same(found, capture)
    assert (decoder.skipped, found.stream.channel, found.stream.sender) == (0, 36, "1")
    np.testing.assert_array_equal(found.rssi_dbm, capture.rssi_dbm)
