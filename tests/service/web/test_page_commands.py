"""Signing in, commands, the PIN and settings, with a finger."""

import re

import httpx
from playwright.sync_api import expect

from tests.service.stepped_system import QUIET
from tests.service.web.running_service import PIN, TOKEN
from tests.service.web.stepped_home import go_to


def enter_pin(page, code):
    page.locator("#pin input").fill(code)
    page.keyboard.press("Enter")


def swipe_up(page, start):
    x, y = start["x"] + 8, start["y"] + start["height"] / 2
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 8))]:
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_a_swipe_scrolls_and_only_save_changes_a_sensitivity(phone, new_home):
    home = new_home(8)
    home.open(phone)
    expect(phone.get_by_role("slider")).to_have_count(0)
    go_to(phone, "settings")
    row = phone.locator("#sensor-settings li", has_text="Kitchen")
    button = row.get_by_role("button", name="Sensitivity")
    button.tap()
    swipe_up(phone, phone.get_by_role("slider").bounding_box())
    phone.get_by_role("slider").fill("2")
    phone.keyboard.press("Escape")
    expect(phone.get_by_role("dialog")).to_have_count(0)
    phone.evaluate("scrollTo(0, 0)")
    swipe_up(phone, button.bounding_box())
    phone.wait_for_function("() => scrollY > 0")
    assert {sensor.sensitivity for sensor in home.state().sensors.values()} == {5}

    home.set_pin()
    home.command("arm_away")
    for value, needs_pin in (("6.5", False), ("4", True)):
        button.click()
        phone.get_by_role("slider").fill(value)
        phone.get_by_role("button", name="Save").click()
        if needs_pin:
            enter_pin(phone, PIN)
        expect(row).to_contain_text(f"Sensitivity {value}")


def test_a_disarm_that_is_held_up_is_busy_then_fails_and_never_takes_effect(phone, new_home):
    home = new_home()
    home.command("arm_away")
    phone.clock.set_system_time(home.now_at + 3600)  # The phone's clock is wrong.
    home.open(phone)
    held = []
    phone.route("**/api/alarm", lambda route: held.append(route.request))
    disarm = phone.get_by_role("button", name="Disarm")
    disarm.tap()
    expect(disarm).to_have_attribute("aria-busy", "true")
    phone.get_by_role("button", name="Night").dispatch_event("click")
    expect(phone.locator("#toast p")).to_have_text("Not disarmed: Stillroom cannot be reached")
    expect(disarm).to_be_enabled()

    [request] = held
    home.run(10)
    late = httpx.post(
        request.url, content=request.post_data, headers=request.headers, trust_env=False
    )
    assert (late.status_code, home.state().alarm) == (409, "armed_away")
    expect(phone.locator("#toast")).to_be_visible()
    home.command("disarm")
    expect(phone.locator("#toast")).to_be_hidden()


def test_a_second_tap_does_not_press_what_the_first_put_under_the_finger(phone, new_home):
    home = new_home(alarm={"exit_delay_s": 30})
    home.open(phone)
    phone.evaluate("() => { window.nowMs = 0; performance.now = () => nowMs; }")
    sent = []
    phone.on("request", lambda request: request.post_data and sent.append(request.post_data_json))
    away = phone.get_by_role("button", name="Away").bounding_box()
    finger = away["x"] + away["width"] / 2, away["y"] + away["height"] / 2
    for title in ("Arming", "Disarmed"):
        phone.mouse.click(*finger)
        expect(phone.locator("#alarm-state")).to_have_text(title)
        expect(phone.locator("[aria-busy]")).to_have_count(0)
        phone.mouse.click(*finger)  # Each counts as a first tap, however soon it comes.
        phone.evaluate("nowMs += 1000")
    assert sent == [{"action": "arm_away"}, {"action": "disarm"}]


def test_a_pin_that_is_on_its_way_cannot_be_cancelled(phone, new_home):
    home = new_home()
    home.set_pin()
    home.command("arm_away")
    home.open(phone)
    phone.get_by_role("button", name="Disarm").tap()
    expect(phone.locator("#pin")).to_be_visible()
    held = []
    phone.route("**/api/alarm", lambda route: held.append(route))
    with phone.expect_request("**/api/alarm"):
        enter_pin(phone, PIN)
    phone.keyboard.press("Escape")
    expect(phone.get_by_role("button", name="Cancel")).to_be_disabled()
    held[0].abort()
    expect(phone.locator("#toast p")).to_have_text("Not disarmed: Stillroom cannot be reached")
    expect(phone.locator("#pin")).to_be_hidden()


def test_the_pin_dialog_counts_tries_and_the_wait_and_keeps_the_focus(phone, new_home):
    home = new_home()
    home.set_pin()
    home.command("arm_away")
    phone.clock.install()
    home.open(phone)
    phone.get_by_role("button", name="Disarm").tap()
    for left in ("4 tries", "3 tries", "2 tries", "1 try"):
        phone.locator("#pin input").fill("0000")
        phone.get_by_role("button", name="Confirm").click()
        expect(phone.locator("#pin .error")).to_have_text(f"Wrong PIN. {left} left before a wait.")
        expect(phone.locator("#pin input")).to_be_focused()
    enter_pin(phone, "0000")
    expect(phone.locator("#pin .wait")).to_have_text(re.compile(r"Try again in 2\d s"))
    expect(phone.get_by_role("button", name="Confirm")).to_be_disabled()
    home.run(31)
    phone.clock.fast_forward(30_000)
    expect(phone.get_by_role("button", name="Confirm")).to_be_enabled()
    enter_pin(phone, "0000")
    expect(phone.locator("#pin .wait")).to_have_text(re.compile(r"Try again in 5\d s"))


def test_the_pin_is_not_asked_for_once_it_is_not_needed(phone, new_home):
    home = new_home()
    home.set_pin()
    home.open(phone)
    for mode in ("Home", "Away"):
        phone.get_by_role("button", name=mode).tap()
        expect(phone.locator("#alarm-state")).to_have_text(f"Armed {mode.lower()}")
    phone.get_by_role("button", name="Night").tap()
    expect(phone.locator("#pin")).to_be_visible()
    home.command("disarm", PIN)
    expect(phone.locator("#pin")).to_be_hidden()
    expect(phone.locator("#toast p")).to_contain_text("Not armed night: the mode was changed")


def test_accepting_replacing_and_forgetting_boards(phone, new_home):
    def senders():
        return {name: sensor.link.sender for name, sensor in home.state().sensors.items()}

    home = new_home()
    home.set_pin()
    strangers = {"Hall": dict.fromkeys("bcde", QUIET)}
    home.run(6, strangers)
    home.open(phone)
    phone.get_by_role("link", name="Review").tap()
    rows = phone.locator("#new-senders li")
    expect(rows.locator("strong")).to_have_text(list("bcde"))
    rows.first.get_by_role("button", name="Replace a board").tap()
    phone.get_by_role("button", name="Replace", exact=True).tap()
    expect(rows).to_have_count(3)
    assert senders() == {"Hall": "b"}

    home.command("arm_away")
    rows.first.get_by_role("button", name="Accept").tap()
    enter_pin(phone, PIN)
    expect(rows).to_have_count(2)
    home.command("disarm", PIN)
    phone.get_by_role("button", name="Accept all 2 of Hall").tap()
    expect(phone.locator("#new-senders")).to_be_hidden()

    sent = []
    phone.on("request", lambda request: request.method == "DELETE" and sent.append(request))
    own = phone.locator("#sensor-settings li", has_text="Hall-c")
    own.get_by_role("button", name="Forget").tap()
    phone.get_by_role("button", name="Forget", exact=True).dblclick()
    expect(own).to_have_count(0)
    expect(phone.locator("#toast")).to_be_hidden()
    assert (len(sent), set(senders())) == (1, {"Hall", "Hall-d", "Hall-e"})


def test_a_bad_link_says_so_and_keeps_a_good_sign_in(phone, new_home):
    home = new_home()
    phone.goto(home.link[:-3])
    expect(phone.locator("#sign-in .error")).to_contain_text("cut short, old or wrong")
    home.open(phone)
    for token in ("", "old", "%E2%80%9C%"):
        phone.goto(f"{home.url}#token={token}")
        expect(phone.locator("#toast")).to_contain_text("Your earlier sign-in is kept")
        phone.get_by_role("button", name="Dismiss").click()
    phone.reload()
    expect(phone.locator("#alarm-state")).to_have_text("Disarmed")
    home.token = "a new one"
    phone.reload()
    expect(phone.locator("#sign-in .error")).to_contain_text("token has changed")


def test_the_field_takes_a_token_as_it_is_pasted(page, new_home):
    home = new_home()
    page.goto(f"{home.url}#settings")
    page.get_by_label("Token").fill("“a guess” 客")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in .error")).to_have_text("That is not the token.")
    for pasted in (f" {TOKEN} ", f"“{TOKEN}”", home.link, f"<{home.link}>"):
        page.get_by_label("Token").fill(pasted)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_empty()


def test_signing_out_ends_every_tab(page, new_home):
    home = new_home()
    home.open(page, "settings")
    other = page.context.new_page()
    other.goto(home.url)
    expect(other.locator("#alarm-state")).to_have_text("Disarmed")
    page.get_by_role("button", name="Sign out").click()
    expect(other.get_by_label("Token")).to_be_visible()
    expect(other.locator("#alarm")).to_be_hidden()
    expect(other).to_have_title("Stillroom")
