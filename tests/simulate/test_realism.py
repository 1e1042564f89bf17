"""The simulator's levels stay near those of the real recordings."""

from benchmarks.realism import ROWS, compare, summary

# The rhythm of packets belongs to each site's traffic, and one Nexmon site drifts unusually fast.
UNMATCHED = {("esp32", "jitter"), ("nexmon", "jitter"), ("nexmon", "drift")}


def test_every_level_is_within_a_factor_of_two(real_recordings):
    found = compare(real_recordings / "motion.csv")
    ratios = {
        (title, radio): summary(simulated, statistic)[0] / summary(real, statistic)[0]
        for title, wanted, statistic in ROWS
        for (radio, kind), (real, simulated) in found.items()
        if kind == wanted and (radio, statistic) not in UNMATCHED
    }
    assert len(ratios) > 20
    assert {case: ratio for case, ratio in ratios.items() if not 0.5 < ratio < 2} == {}
