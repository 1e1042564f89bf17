"""The first screen: is the home guarded, did anything happen, and what needs me?"""

import re

import pytest
from playwright.sync_api import expect

from tests.service.stepped_system import FAINT, FROZEN, QUIET, WALKING
from tests.service.web.running_service import PIN
from tests.service.web.stepped_home import ROOMS, go_to
from tests.service.web.tour import FLAT, place

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
    return document.title + document.body.innerText;
}"""


def test_a_page_that_returns_shows_nothing_as_live_until_it_has_heard(phone, new_home):
    home = new_home(2)
    home.open(phone)
    expect(phone).to_have_title("Disarmed · Stillroom")
    assert "Quiet" in phone.inner_text("body")
    assert not re.search("Disarmed|Quiet", phone.evaluate(SET_HIDDEN, True))
    home.command("arm_away")
    home.run(1, {"Hall": WALKING})
    held = []
    phone.route("**/api/stream*", lambda route: held.append(route))
    with phone.expect_request("**/api/stream*"):
        assert not re.search("Disarmed|Quiet|No motion", phone.evaluate(SET_HIDDEN, False))
    expect(phone.locator("#alarm-state")).to_have_text("Connecting…")
    expect(phone.locator("#alarm [aria-pressed=true]")).to_have_count(0)
    expect(phone).to_have_title("No connection · Stillroom")
    phone.unroute("**/api/stream*")
    expect(phone).to_have_title("Alarm triggered · Stillroom")


def test_history_does_not_pass_for_the_present_until_the_page_has_heard(phone, new_home):
    home = new_home()
    home.open(phone, "history")
    expect(phone.get_by_text("None so far")).to_be_visible()
    phone.evaluate(SET_HIDDEN, True)
    phone.route("**/api/stream*", lambda route: None)
    shown = phone.evaluate(SET_HIDDEN, False)
    assert "Connecting…" in shown
    assert not re.search("None so far|Hall", shown)


def test_no_dialog_hides_a_countdown(phone, new_home):
    home = new_home(alarm={"entry_delay_s": 30})
    home.set_pin()
    home.command("arm_away")
    home.open(phone, "settings")
    phone.get_by_role("button", name="Add a zone").tap()
    expect(phone.get_by_role("dialog")).to_be_visible()
    home.run(1.5, {"Hall": WALKING})
    expect(phone.get_by_role("dialog")).to_have_count(0)
    phone.locator("#banner").get_by_role("button", name="Disarm").tap()
    expect(phone.locator("#pin")).to_contain_text("Disarm within 29 s")
    home.run(30)
    expect(phone.get_by_role("dialog")).to_contain_text("Alarm triggered")


def test_a_break_in_stays_in_view_until_it_is_acknowledged(phone, new_home):
    home = new_home(alarm={"trigger_s": 2})
    home.set_pin()
    home.command("arm_away")
    home.run(1, {"Hall": WALKING})
    home.run(3)
    home.open(phone, "settings")
    expect(phone).to_have_title("Alarm went off · Armed away · Stillroom")
    phone.locator("#banner").get_by_role("link", name="View").tap()
    expect(phone.locator("#alarm")).to_have_attribute("data-tone", "danger")
    expect(phone.locator("#news").get_by_text("Alarm: Motion in Hall")).to_be_in_viewport()
    phone.get_by_role("button", name="Acknowledge").tap()
    phone.locator("#pin input").fill(PIN)
    phone.keyboard.press("Enter")
    expect(phone.locator("#calm")).to_be_in_viewport()
    expect(phone.locator("#alarm")).to_have_attribute("data-tone", "armed")
    expect(phone.locator("#alarm-facts")).to_contain_text("The sensor is on guard")


def test_a_countdown_and_an_alarm_follow_to_any_place_with_disarm(phone, new_home):
    home = new_home(4, alarm={"exit_delay_s": 2, "entry_delay_s": 3})
    home.open(phone)
    banner = phone.locator("#banner")
    home.command("arm_away")
    expect(phone.locator("#alarm .primary")).to_have_text("Disarm")
    expect(banner).to_be_hidden()
    phone.locator(".sensor").last.scroll_into_view_if_needed()
    expect(banner.get_by_text("Leave now: armed in 2 s")).to_be_in_viewport(ratio=1)
    go_to(phone, "settings")
    home.run(2.5)
    expect(banner).to_be_hidden()
    phone.get_by_role("button", name="Sensitivity").last.tap()
    home.run(1.5, {"Hall": WALKING})
    expect(banner.get_by_text("Disarm within 2 s")).to_be_in_viewport(ratio=1)
    expect(phone.get_by_role("dialog")).to_have_count(0)
    home.run(2)
    expect(banner).to_contain_text("Alarm triggered")
    banner.get_by_role("button", name="Disarm").tap()
    expect(phone).to_have_title(re.compile("Disarmed"))


def test_a_zone_that_has_lost_sensors_is_partly_blind(phone, new_home):
    home = new_home(5, zone=[{"name": "Downstairs", "sensors": ROOMS[:5]}])
    home.open(phone)
    expect(phone.locator("#zones .pill")).to_have_text("Quiet")
    home.command("arm_away")
    home.run(6, dict.fromkeys(ROOMS[1:5]))
    expect(phone.locator("#zones .pill")).to_have_text("Partly blind")
    expect(phone.locator("#zones")).to_contain_text("no data from 4 of 5")
    expect(phone.locator("#alarm-facts")).to_contain_text("Partly guarded: no data from Kitchen")
    home.run(6, dict.fromkeys(ROOMS[:5]))
    expect(phone.locator("#alarm-facts")).to_have_text("Not guarded: no sensor can see")


def test_motion_a_person_and_what_is_ignored_are_told_apart(phone, new_home):
    home = new_home(2)
    home.run(1, {"Hall": FAINT, "Kitchen": WALKING})
    home.open(phone)
    expect(phone.locator(".sensor .pill")).to_have_text(["Motion", "Person"])
    expect(phone.locator(".sensor .note").first).to_contain_text("Ignoring a steady ripple: a fan")
    expect(phone.locator("#alarm-facts li")).to_contain_text(
        ["Person at Kitchen", "Motion at Hall"]
    )


def test_many_sensors_and_problems_are_all_shown_in_words(phone, new_home):
    home = new_home(24)
    home.edit = lambda state: state.problems.extend(["one", "two", "three"])
    home.run(6, {ROOMS[3]: None, ROOMS[4]: FROZEN})
    home.open(phone)
    home.run(0.5, {ROOMS[3]: None, ROOMS[4]: FROZEN, ROOMS[-1]: WALKING})
    expect(phone.get_by_text(f"Person at {ROOMS[-1]}")).to_be_in_viewport(ratio=1)
    words = ["Quiet"] * 3 + ["No data"] * 2 + ["Quiet"] * 18 + ["Person"]
    expect(phone.locator("#tiles span")).to_have_text(words)
    expect(phone.locator("#problems li")).to_have_count(5)
    assert phone.locator("#rooms, #rooms *, #problems, #problems *").evaluate_all(
        "nodes => nodes.every(node => getComputedStyle(node).overflow === 'visible')"
    )
    phone.get_by_role("button", name=ROOMS[4]).first.tap()
    expect(phone.locator(".sensor .note")).to_have_text(re.compile("same frames; restart"))
    expect(phone.locator(".sensor h2")).to_be_in_viewport()


def test_a_dead_board_and_damage_are_put_down_to_their_own_node(phone, new_home):
    def junk_from_b(state):
        state.sensors["b"].link.skipped = state.sources["a"].skipped = 309

    entries = [{"name": name, "source": "udp://127.0.0.1:5005", "sender": name} for name in "ab"]
    home = new_home(entries)
    home.edit = junk_from_b
    home.run(3, {"a": {"a": QUIET, "b": QUIET}})
    home.run(6)
    home.open(phone)
    expect(phone.locator("#problems li")).to_have_text(re.compile("^b: .*check the board's power"))
    expect(phone.locator(".sensor", has_text="309 damaged").locator("h2")).to_have_text("b")
    go_to(phone, "settings")
    expect(phone.locator("#sources li")).to_have_text("The source of a, b309 damaged")


@pytest.mark.parametrize("action", ["disarm", "arm_away"])
def test_an_outage_has_one_length(phone, new_home, action):
    home = new_home()
    home.command(action)
    home.system.parts.finish()
    home.system.crash(down_s=42.3)
    home.run(3)
    home.open(phone)
    expect(phone.locator("#news li")).to_have_count(1)
    assert re.findall(r"\d+ s", phone.inner_text("#news")) == ["42 s"]
    go_to(phone, "history")
    phone.locator(".lane > button").first.press("Enter")
    expect(phone.locator(".readout").first).to_contain_text(re.compile("Not running.*for 42 s"))


def test_the_map_of_a_real_flat_is_legible_and_its_dot_is_in_the_lit_cell(phone, new_home):
    home = new_home()
    home.edit = lambda state: place(state, FLAT, "desk", 1.0, 6.0)
    home.open(phone)
    expect(phone.locator(".whereabouts dd")).to_have_text(["Walking 91%", "Desk 62%"])
    expect(phone.locator(".map-key li")).to_have_text(list(FLAT))
    expect(phone.locator(".map .here")).to_have_text(str(list(FLAT).index("desk") + 1))
    cell, dot = (phone.locator(part).bounding_box() for part in (".map .here", ".map i"))
    for start, size in (("x", "width"), ("y", "height")):
        assert cell[start] <= dot[start] <= cell[start] + cell[size] - dot[size]
    tiles = dict(
        zip(FLAT, (t.bounding_box() for t in phone.locator(".map > *").all()), strict=True)
    )
    assert len({(tile["x"], tile["y"]) for tile in tiles.values()}) == len(FLAT)
    assert min(tile["width"] for tile in tiles.values()) > 30
    assert tiles["shower"]["x"] < tiles["bed"]["x"]
    assert tiles["bed"]["y"] < tiles["desk"]["y"]

    corridor = {f"door {number}": (0, 2.0 * number) for number in range(9)}
    home.edit = lambda state: place(state, corridor, "door 0", 0, 0)
    expect(phone.locator(".map > *")).to_have_text(list(corridor))
    assert phone.locator(".map").bounding_box()["height"] > 9 * 40
