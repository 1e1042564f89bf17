"""A walk through every screen and dialog, in a home where much is wrong."""

from playwright.sync_api import expect

from stillroom.service.schemas import CellView, RecognitionView
from tests.service.stepped_system import FAINT, FROZEN, QUIET, WALKING
from tests.service.web.running_service import PIN
from tests.service.web.stepped_home import ROOMS, go_to

FLAT = {
    "front door": (0.4, 0.5),
    "coat rack": (0.9, 0.6),
    "kitchen sink": (3.1, 0.4),
    "dining table": (4.6, 2.2),
    "sofa by the window": (8.3, 1.1),
    "armchair": (9.0, 3.0),
    "desk": (11.8, 0.8),
    "bed": (11.2, 6.4),
    "wardrobe": (8.1, 7.0),
    "shower": (1.0, 6.6),
}
FORMS = {
    "#new-sensor": "Add a sensor",
    "#zone-settings": "Add a zone",
    "#delays": "Edit",
    "#broker": "Set a broker",
}


def place(state, cells, label, x_m, y_m):
    """Give the first sensor a model of both activity and position."""
    sensor = next(iter(state.sensors.values()))
    sensor.cells = [CellView(label=name, x_m=x, y_m=y) for name, (x, y) in cells.items()]
    sensor.activities = ["walking"]
    sensor.activity = RecognitionView(label="walking", confidence=0.91)
    sensor.position = RecognitionView(label=label, confidence=0.62, x_m=x_m, y_m=y_m)


def tour(page, new_home, count):
    """Yields the name of each view while the page shows it."""
    zones = [{"name": "Ground floor", "sensors": ROOMS[: min(count, 4)]}] if count > 1 else []
    delays = {"exit_delay_s": 1, "entry_delay_s": 2, "trigger_s": 2}
    home = new_home(count, alarm=delays, zone=zones)
    home.set_pin()
    home.system.parts.registry["Hall"].setup.can_learn = False
    home.edit = lambda state: place(state, FLAT, "dining table", 4.9, 2.0)
    title = page.locator("#alarm-state")
    levels = dict(zip(ROOMS[1:count], [FAINT, None, FROZEN], strict=False))

    page.goto(f"{home.url}#token=wrong")
    expect(page.locator("#sign-in .error")).to_be_visible()
    yield "sign-in"
    home.open(page)
    yield "disarmed"
    home.command("arm_away")
    home.run(7, levels | {"Hall": {"a": QUIET, "b": QUIET}})
    home.run(1, levels | {"Hall": WALKING})
    expect(title).to_have_text("Someone is inside")
    yield "entry"
    home.run(2, levels | {"Hall": WALKING})
    home.run(3, levels)
    expect(title).to_have_text("Armed away")
    yield "after-alarm"
    page.get_by_role("button", name="Disarm").click()
    page.locator("#pin input").fill("0000")
    page.keyboard.press("Enter")
    expect(page.locator("#pin .error")).to_contain_text("Wrong PIN")
    yield "pin"
    page.keyboard.press("Escape")

    go_to(page, "history")
    page.get_by_role("button", name="5 min").click()
    expect(page.locator(".ticks span")).not_to_have_count(0)
    page.locator(".lane > button").first.press("Enter")
    yield "history"
    home.command("disarm", PIN)
    page.get_by_role("link", name="Alarm: Motion").click()
    page.get_by_role("button", name="False").click()
    page.get_by_role("button", name="Learn to ignore").click()
    expect(page.get_by_text("Not learnt by Hall")).to_be_visible()
    yield "incident"
    go_to(page, "test")
    page.get_by_role("button", name="Walk: At the door").click()
    expect(page.get_by_text("Keep walking about.")).to_be_visible()
    home.run(16, levels)
    expect(page.get_by_text("Weak cover: At the door.")).to_be_visible()
    yield "test"
    go_to(page, "teach")
    page.get_by_role("button", name="Record it").click()
    expect(page.locator("#take")).to_contain_text("About to record")
    yield "teach-countdown"
    home.teaching.record("Hall", "empty", "", 0)
    home.run(25, levels)
    page.get_by_role("button", name="New place").click()
    page.get_by_label("Name", exact=True).fill("By the bookshelf in the corner")
    yield "new-place"
    page.get_by_role("button", name="Record", exact=True).click()
    expect(page.locator("#take")).to_contain_text("About to record")
    home.run(20.1, levels)
    home.teaching.stop()
    expect(page.get_by_text("Not tried yet")).to_be_visible()
    yield "teach"
    go_to(page, "settings")
    page.get_by_role("button", name="Send a test alert").click()
    expect(page.get_by_text("No phone is told")).to_be_visible()
    yield "settings"
    page.get_by_role("button", name="Sensitivity").first.click()
    yield "sensitivity"
    page.keyboard.press("Escape")
    for view, opener in FORMS.items():
        page.locator(view).get_by_role("button", name=opener).first.click()
        for summary in page.locator("dialog summary").all():
            summary.click()
        yield view.strip("#")
        page.keyboard.press("Escape")

    go_to(page, "status")
    page.route("**/api/**", lambda route: route.abort())
    page.evaluate("dispatchEvent(new Event('offline'))")
    page.get_by_role("button", name="Away").click()
    expect(page.locator("#toast")).to_be_visible()
    expect(title).to_have_text("No connection")
    yield "lost"
