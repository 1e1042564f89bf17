"""The walk test and the quiet test, from a phone."""

from playwright.sync_api import expect

from tests.service.stepped_system import STIRRING, WALKING
from tests.service.web.running_service import PIN


def test_a_walk_fills_the_meter_and_says_where_the_cover_is_weak(phone, new_home):
    home = new_home(2)
    home.open(phone, "test")
    phone.get_by_label("Room").select_option("Kitchen")
    phone.get_by_role("button", name="Walk: At the door").tap()
    expect(phone.get_by_text("Keep walking about. Kitchen")).to_be_visible()
    home.run(16, {"Kitchen": WALKING})
    expect(phone.get_by_label("Motion at Kitchen")).to_have_js_property("value", 1)
    expect(phone.get_by_text("Every spot that you tried is covered.")).to_be_visible()

    phone.get_by_label("Another spot").fill("<b>Larder</b>")
    phone.get_by_role("button", name="Walk there").tap()
    expect(phone.get_by_text("Keep walking about. Kitchen, <b>Larder</b>")).to_be_visible()
    home.run(16, {"Kitchen": STIRRING})
    expect(phone.get_by_text("Weak only at home and at night: <b>Larder</b>.")).to_be_visible()
    phone.get_by_role("button", name="Clear them").tap()
    expect(phone.get_by_text("Not tried yet")).to_have_count(4)


def test_a_quiet_test_counts_false_alarms_and_needs_the_pin_while_armed(phone, new_home):
    home = new_home(1)
    home.set_pin()
    home.open(phone, "test")
    phone.get_by_role("button", name="Start, with nobody home").tap()
    expect(phone.get_by_text("It starts in")).to_be_visible()
    for seconds, levels in ((70, None), (1, {"Hall": WALKING}), (80, None)):
        home.run(seconds, levels)
    home.command("arm_away")
    expect(phone.get_by_text("1 false alarm in")).to_be_visible()
    phone.get_by_role("button", name="Stop the test").tap()
    phone.locator("#pin input").fill(PIN)
    phone.keyboard.press("Enter")
    expect(phone.get_by_text("Last run from")).to_be_visible()
