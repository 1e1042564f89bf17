"""The papers' experiments, on as little data as shows that they measure what they say."""

from dataclasses import replace

import pytest

from stillroom.evaluate.reproduce import correlation, grid
from stillroom.evaluate.reproduce.tables import PaperTable
from stillroom.simulate import simulate


def rows_of(finding):
    return {row[0]: dict(zip(finding.header, row, strict=True)) for row in finding.rows}


def short_study(played_as=None):
    """Two runs of 8 s. `played_as` swaps what some scenes really hold."""

    def read(label):
        scene = (played_as or {}).get(label.groups["scene"], label.groups["scene"])
        return simulate(scene, seconds=8, rate_hz=20, seed=int(label.groups["run"])).captures

    return replace(correlation.simulated_study(runs=2), read=read)


def test_each_case_is_scored_on_its_own_scenarios():
    # Nobody is really there in scenario 9: one slow intruder behind the wall.
    cases, rivals = correlation.intruders(short_study({"table2-9": "table2-8"}))
    fnr = {name: row["default"][1] for name, row in rows_of(cases).items()}
    expected = {"all": 12.5, "line of sight": 0, "through a wall": 25, "slow": 25, "fast": 0}
    expected |= {"one intruder": 25, "two intruders": 0, "one, slow": 50, "two, fast": 0}
    assert fnr == pytest.approx(expected, abs=4)
    assert rows_of(cases)["line of sight"]["paper"] == (98.96, 0.73)
    assert rivals.header[2:] == ["correlation-svm", "pads", "sied"]
    assert cases.simulated


def test_the_sleeper_experiment_shows_all_14_scenarios():
    _, scenarios = correlation.sleeper(short_study())
    flagged = [row["correlation-svm"] for row in rows_of(scenarios).values()]
    walking = [share > 70 for share in flagged]
    assert walking == [False, True, True, True, True, False, False] * 2


@pytest.fixture(scope="module")
def visits():
    return grid.visits(0)


def test_the_grid_tests_a_later_round_of_every_action_in_every_cell(visits):
    train, test = (
        [e for e in visits if (e.groups["split"] == "train") == t] for t in (True, False)
    )
    for part in (train, test):
        assert len({(e.groups["action"], e.groups["cell"]) for e in part}) == len(part) == 9 * 20
    assert train[-1].pairs[0].time_s[-1] < test[0].pairs[0].time_s[0]
    assert all(3 < example.pairs[0].duration_s < 4.1 for example in test)


def test_the_studies_of_the_grid_relabel_the_same_clips(visits):
    assert len({row.label for row in grid.by_cell(visits).labels}) == 20
    assert sum(row.label == "still" for row in grid.by_motion(visits).labels) == 2 * 2 * 20
    assert all(row.x_m is None for row in grid.by_action(visits).labels)


def test_pca_kalman_beats_chance_on_the_grid(visits):
    few = {"cell-01", "cell-08", "cell-15", "cell-17"}
    scores = grid.score_visits([example for example in visits if example.groups["cell"] in few])
    assert scores.present > 0.8
    assert scores.cell > 0.5


def test_users_text_stays_text_in_markdown():
    finding = PaperTable("p", "e", "Title", ["site"], [["<b>a|b</b>\n_c_"]], False, "[x].csv")
    assert finding.as_markdown().splitlines() == [
        r"**Title (real recordings, \[x\].csv)**",
        "",
        "| site |",
        "| --- |",
        r"| \<b\>a\|b\</b\> \_c\_ |",
    ]
