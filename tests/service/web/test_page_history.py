"""The timeline, and an incident's screen."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

import stillroom
from stillroom.service.storage.timeline import ALARM, StateSpan
from tests.service.stepped_system import WALKING
from tests.service.web.conftest import PHONE
from tests.service.web.stepped_home import ROOMS

BERLIN = ZoneInfo("Europe/Berlin")
DAY_S = 24 * 3600
PAINTS = "paths => paths.map(path => getComputedStyle(path).fill)"


def lane(page, name):
    return page.locator(".lane").filter(has=page.get_by_text(name, exact=True))


def test_coming_home_in_time_is_an_entry_and_the_day_keeps_up(phone, new_home):
    home = new_home(alarm={"exit_delay_s": 2, "entry_delay_s": 30})
    home.open(phone, "history")
    expect(phone.get_by_role("button", name="24 h")).to_have_attribute("aria-pressed", "true")
    expect(phone.locator(".lane")).to_have_count(2)
    phone.route("**/api/timeline*", lambda route: route.abort())
    for step, name, state in [
        (lambda: home.command("arm_away"), "Alarm", "arming"),
        (lambda: home.run(3), "Alarm", "armed_away"),
        (lambda: home.run(1, {"Hall": WALKING}), "Hall", "confirmed"),
    ]:
        step()
        expect(lane(phone, name).locator(f"[data-state={state}]")).to_be_visible()
    home.command("disarm")
    expect(phone.locator("#incidents li")).to_have_text(re.compile("^Entry: .*disarmed in time"))
    lane(phone, "Alarm").get_by_role("button").first.press("Enter")
    expect(lane(phone, "Alarm").get_by_role("status")).to_contain_text("Entry: ")
    paints = lane(phone, "Alarm").locator("path").evaluate_all(PAINTS)
    red = phone.locator(".legend [data-state=triggered]").evaluate(
        "item => getComputedStyle(item, '::before').backgroundColor"
    )
    assert len({*paints, red}) == 5


@pytest.mark.parametrize("date", ["2027-03-28", "2027-10-31"])
def test_a_whole_day_across_midnight_and_a_change_of_the_clocks(new_page, new_home, date):
    def at(time):
        return datetime.fromisoformat(f"{date} {time}").replace(tzinfo=BERLIN).timestamp()

    def x_of(moment_at):
        return track["x"] + track["width"] * (moment_at - start_at) / DAY_S

    home = new_home(12)
    end_at = home.system.wall_at = at("14:55")
    start_at = end_at - DAY_S
    outage = at("09:00"), at("09:40")
    timeline = home.system.parts.controller.timeline
    for span in [
        ("disarmed", start_at - 99, at("00:00") - 3600),
        ("armed_night", at("00:00") - 3600, at("04:30")),
        ("triggered", at("04:30"), at("04:33")),
        ("disarmed", at("04:33"), outage[0]),
        ("blind", *outage),
        ("disarmed", outage[1], end_at - 3),
    ]:
        timeline.add(StateSpan(ALARM, *span))
    for name in ROOMS[:12]:
        for first_at in range(int(start_at), int(end_at) - 300, 300):
            if not outage[0] <= first_at < outage[1]:
                timeline.add(StateSpan(name, "motion", first_at, first_at + 10))
                timeline.add(StateSpan(name, "quiet", first_at + 10, first_at + 300))
    home.system.parts.finish()

    phone = new_page(**PHONE, timezone_id="Europe/Berlin")
    phone.clock.set_fixed_time(end_at)
    home.open(phone, "history")
    expect(phone.locator(".lane > button")).to_have_text(["Alarm", *ROOMS[:12]])
    expect(phone.locator(".lane [data-state=blind]")).to_have_count(13)

    track = phone.locator(".track").first.bounding_box()
    ticks = {tick.inner_text(): tick.bounding_box() for tick in phone.locator(".ticks span").all()}
    midnight = f"{datetime.fromisoformat(date):%d %b}"
    moments = {"18:00": at("00:00") - 6 * 3600, midnight: at("00:00")}
    moments |= {time: at(time) for time in ("06:00", "12:00")}
    assert list(ticks) == list(moments)
    for text, box in ticks.items():
        assert box["x"] + box["width"] / 2 == pytest.approx(x_of(moments[text]), abs=1)

    phone.touchscreen.tap(x_of(at("04:30")) + 6, track["y"] + 5)
    alarm = lane(phone, "Alarm")
    expect(alarm.get_by_role("status")).to_have_text("Alarm: 04:30:00, for 3 min")
    alarm.get_by_role("button", name="Earlier").tap()
    night = "4.5 h" if date == "2027-03-28" else "6.5 h"
    expect(alarm.get_by_role("status")).to_have_text(re.compile(f", 23:00:00, for {night}"))
    last = lane(phone, ROOMS[11])
    last.locator(".track").tap(position={"x": x_of(at("09:20")) - track["x"], "y": 5})
    expect(last.get_by_role("status")).to_have_text("Not running: 09:00:00, for 40 min")


def break_in(home):
    home.command("arm_away")
    home.run(2, {"Hall": WALKING})


def test_a_replay_shows_the_motion_so_far_and_then_the_rest(phone, new_home, tmp_path):
    home = new_home()
    break_in(home)
    home.open(phone)
    with phone.expect_response("**/replay*") as first:
        phone.get_by_role("link", name="Replay").tap()
    assert sum(first.value.json()["confirmed"]) >= 18
    download, slider = phone.get_by_role("button", name="Download"), phone.get_by_role("slider")
    expect(phone.get_by_text("Still recording")).to_be_visible()
    expect(download).to_be_disabled()
    home.run(5)
    expect(slider).to_have_value(re.compile(r"^(6\.[89]|7)"))
    home.run(9)
    with phone.expect_download() as saved:
        download.tap()
    expect(phone.get_by_text("Still recording")).to_be_hidden()
    saved.value.save_as(tmp_path / "clip.npz")
    assert stillroom.read(tmp_path / "clip.npz").duration_s > 15


def test_a_double_tap_keeps_a_mark_and_a_refusal_to_learn_stays_readable(phone, new_home):
    home = new_home()
    setup = home.system.parts.registry["Hall"].setup
    break_in(home)
    home.command("disarm")
    home.open(phone, "incident/1")
    learn = phone.get_by_role("button", name="Learn to ignore")
    for _ in range(2):
        with phone.expect_response("**/mark"):
            phone.get_by_role("button", name="False").dblclick()
    expect(learn).to_be_visible()
    assert home.incident(1).mark == "false"

    setup.can_learn = False
    learn.tap()
    refusal = phone.get_by_text("Not learnt by Hall: its config names a model")
    expect(refusal).to_be_in_viewport(ratio=1)
    home.run(15)
    expect(phone.get_by_role("button", name="Download")).to_be_enabled()
    expect(refusal).to_be_visible()
    home.system.parts.incidents.update(1, learnt_by=("Hall",))
    expect(phone.get_by_text("Ignored from now on by Hall")).to_be_visible()
    expect(learn).to_be_hidden()
    phone.get_by_role("button", name="Not sure").tap()
    expect(phone.get_by_role("button", name="Not sure")).to_have_attribute("aria-pressed", "true")
