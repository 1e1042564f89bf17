"""The reports as a reader sees them, on a phone and on a desk."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from stillroom import Candidate, Capture, Example, compare
from stillroom.evaluate.ranking import rank
from tests.accessibility import serious_violations
from tests.detect.rooms import examples

LONG = "standing beside the kitchen table, facing the "
PLACES = {f"{LONG}window": (0, 0), f"{LONG}door": (0.05, 0), "客厅": (4, 3), "卧室": (8, 0)}
MANY_SETTINGS = {"variant": "svm", "window_s": 1.5, "debounce_s": 0.5, "normalise_gain": True}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, random, clips = tmp_path_factory.mktemp("reports"), np.random.default_rng(0), []
    for name, (x_m, y_m) in PLACES.items():
        look = random.uniform(10, 30, 30)
        for _ in range(5):
            csi = look + random.normal(0, 1, (20, 1, 30))
            capture = Capture(csi=csi, time_s=np.arange(20) / 20, subcarriers=np.arange(30))
            clips.append(Example(pairs=[capture], label=name, x_m=x_m, y_m=y_m))
    clips[0] = replace(clips[0], pairs=clips[-1].pairs)
    methods = {"guess": DummyClassifier(), "nearest": KNeighborsClassifier(3), "ours": "ensemble"}
    compare(clips, methods, output=folder / "location.html")
    del methods["ours"]
    compare(clips, methods, output=folder / "cells.html")
    detectors = ["coherent", Candidate("sied", MANY_SETTINGS)]
    compare(examples(), detectors, sweeps={"rate_hz": [10, 50]}, output=folder / "intrusion.html")
    return folder


def opened(browser, path, width_px):
    page = browser.new_page(viewport={"width": width_px, "height": 800})
    page.goto(path.as_uri())
    return page


def pictures(page):
    sources = page.locator("img").evaluate_all("images => images.map(image => image.src)")
    return [base64.b64decode(source.partition(",")[2]).decode() for source in sources]


def test_it_says_who_won_and_whether_that_is_chance(browser, reports):
    first = opened(browser, reports / "location.html", 1280).locator("main p").first.inner_text()
    assert first.startswith("nearest erred least, in 1 of 20 clips.")
    assert re.search(
        r"more than chance over guess \(15 of 20.*apart from ensemble \(\d of 20", first
    )


def test_methods_that_give_no_coordinates_get_their_maps(browser, reports):
    page = opened(browser, reports / "cells.html", 390)
    assert ["accuracy %" in svg for svg in pictures(page)] == [True, True]
    assert "guess (15 of 20, p < 0.001)" in page.locator("main p").first.inner_text()


def test_clips_that_fail_together_count_once():
    def errors(takes):
        return {
            name: [(n % takes, name == "poor") for n in range(100)] for name in ("good", "poor")
        }

    assert [rank(errors(takes))[1].is_clearly_behind for takes in (3, 20)] == [False, True]


def test_equal_methods_are_seldom_told_apart():
    random = np.random.default_rng(0)
    rounds = (
        rank({name: list(enumerate(random.random(40) < 0.3)) for name in "abcd"}) for _ in range(60)
    )
    assert sum(standings[-1].is_clearly_behind for standings in rounds) <= 4


def test_class_names_are_whole_text_and_wrong_clips_are_listed(browser, reports):
    page = opened(browser, reports / "location.html", 1280)
    names = page.locator(".matrix").first.locator("tbody th").all_inner_texts()
    assert names == [f"{number}. {name}" for number, name in enumerate(sorted(PLACES), 1)]
    wrong = page.locator("details", has_text="nearest: 1 of 1 wrong").locator("tbody tr > *")
    assert wrong.all_text_contents()[:5] == ["example 1", "1", "0.0", f"{LONG}window", "卧室"]


def test_only_cells_with_room_for_it_get_a_number(browser, reports):
    cell_map = next(
        svg
        for svg in pictures(opened(browser, reports / "location.html", 1280))
        if ">nearest<" in svg
    )
    assert cell_map.count(">100<") == 2 + 1, "two far cells, and the colour bar's end"


@pytest.mark.parametrize("name", ["location.html", "intrusion.html"])
def test_on_a_phone_no_plot_shrinks_and_the_page_does_not_slide(browser, reports, name):
    page = opened(browser, reports / name, 390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    scales = page.locator("img").evaluate_all("all => all.map(one => one.width / one.naturalWidth)")
    sizes_px = [
        float(size)
        for svg in pictures(page)
        for size in re.findall(r"font(?:-size)?: ([\d.]+)px", svg)
    ]
    assert min(scales) * min(sizes_px) * 96 / 72 >= 10


def test_a_method_with_many_settings_leaves_every_column_in_view(browser, reports):
    tables = opened(browser, reports / "intrusion.html", 1024).locator("#section-1 .scroll")
    assert tables.evaluate_all("all => all.map(one => one.scrollWidth - one.clientWidth)") == [
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("width_px", [390, 1280])
@pytest.mark.parametrize("name", ["location.html", "intrusion.html"])
def test_axe_finds_nothing_serious(browser, reports, name, width_px):
    page = opened(browser, reports / name, width_px)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert serious_violations(page) == []
