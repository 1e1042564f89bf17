"""Someone who keeps still, on the page."""

import pytest
from playwright.sync_api import expect

from tests.accessibility import serious_violations
from tests.service.stepped_system import ASLEEP, HELD, UNSURE
from tests.service.web.stepped_home import go_to
from tests.service.web.test_page_accessibility import LAYOUT_FAULTS

RATE = "breathing 14 a minute (not a medical device)"


def test_presence_and_the_rate_show_while_known_and_arming_away_names_the_room(phone, new_home):
    home = new_home(2, zone=[{"name": "Flat", "sensors": ["Hall", "Kitchen"]}])
    home.open(phone)
    zone, cards = phone.locator("#zones li"), phone.locator(".sensor .presence")
    expect(zone).to_contain_text("nobody seen")
    home.run(1, {"Hall": UNSURE})
    expect(cards).to_have_text(["Cannot tell if someone is keeping still", "Nobody seen"])
    expect(zone).not_to_contain_text("nobody seen")
    home.run(1, {"Hall": ASLEEP})
    expect(cards.first).to_have_text(f"Someone is here, {RATE}")
    expect(zone).to_contain_text(f"{RATE}Occupied")
    home.run(1, {"Hall": HELD})
    expect(cards.first).to_have_text("Someone is here")
    expect(phone.locator("#alarm-facts")).to_contain_text("No motion, but occupied: Hall")

    home.command("arm_away")
    home.run(70, {"Hall": ASLEEP})
    expect(phone.locator("#alarm-facts")).to_contain_text("Someone still seems to be in Flat")
    expect(phone.locator("#alarm-state")).to_have_text("Armed away")
    expect(phone.locator("#calm")).to_be_hidden()


def test_a_seat_gets_a_plain_answer(phone, new_home):
    home = new_home(1)
    home.open(phone, "test")
    phone.get_by_label("Seat or bed").fill("<b>Sofa</b>")
    phone.get_by_role("button", name="Keep still there").tap()
    running, result = phone.locator("#seats .notice"), phone.locator("#seats li")
    expect(running).to_contain_text("Hall, <b>Sofa</b>: 1 min 10 s left")
    expect(phone.get_by_text("Keep walking about.")).to_be_hidden()
    home.run(71, {"Hall": HELD})
    expect(result).to_contain_text("Not covered. The room may count as empty")
    phone.get_by_role("button", name="Try again: <b>Sofa</b>").tap()
    expect(running).to_be_visible()
    home.run(71, {"Hall": ASLEEP})
    expect(result).to_contain_text("Covered. Your breathing was seen.")


@pytest.mark.parametrize("width_px", [390, 1280])
def test_axe_finds_nothing_serious_with_someone_asleep(new_page, new_home, width_px):
    page = new_page(viewport={"width": width_px, "height": 800}, reduced_motion="reduce")
    home = new_home(2, zone=[{"name": "Flat", "sensors": ["Hall", "Kitchen"]}])
    home.command("arm_away")
    home.coverage.start_walk("Flat", "Sofa", keeps_still=True)
    home.run(71, {"Hall": ASLEEP, "Kitchen": UNSURE})
    home.coverage.start_walk("Flat", "Bed", keeps_still=True)
    home.open(page)
    for screen, words in (("status", "Someone still seems"), ("test", "Your breathing was seen")):
        go_to(page, screen)
        expect(page.get_by_text(words)).to_be_visible()
        assert page.evaluate(LAYOUT_FAULTS) == [], screen
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            page.locator(f"html[data-theme={theme}]").wait_for()
            assert serious_violations(page) == [], (screen, theme)
