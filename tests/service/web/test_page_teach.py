"""Teaching from a phone, with the real detector and recogniser on a simulated home."""

import pytest
from playwright.sync_api import expect

from stillroom.service.demo_home import STOPS
from stillroom.service.teaching.lessons import MAX_TAKES, Take
from stillroom.service.teaching.progress import lesson_views
from tests.service.simulated_system import WALK_S, SimulatedSystem
from tests.service.web.running_service import ODD_NAME
from tests.service.web.stepped_home import stepped_home

PLACES = {"Window": STOPS["window"], "Shelves": STOPS["shelves"], ODD_NAME: STOPS["desk"]}


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr("stillroom.service.teaching.recording.AWAY_FOR_S", 30)
    # A busy machine would starve the training.
    monkeypatch.setattr("os.setpriority", lambda *_: None, raising=False)
    system = SimulatedSystem(tmp_path / "state")
    system.run(10)
    yield system
    system.stop()


def test_three_places_are_taught_and_outlast_a_restart_and_drift(phone, system):
    def see_it_through(name):
        expect(phone.locator("#take")).to_contain_text(f"About to record {name}")
        system.run(10 + (24 if name == "the empty room" else 10))
        expect(phone.locator("#take")).to_contain_text(f"Recorded {name}")

    def advice():
        if not system.teaching.view("hall").next_take:
            system.finish_training()
        return system.teaching.view("hall").next_take

    def said():
        return {name: system.said_at(place) for name, place in {"empty": None, **PLACES}.items()}

    right = {name: {name} for name in ("empty", *PLACES)}
    with stepped_home(system) as home:
        home.open(phone, "teach")
        phone.get_by_role("button", name="Record it").tap()
        see_it_through("the empty room")
        for name, place in PLACES.items():
            phone.get_by_role("button", name="New place").tap()
            phone.get_by_label("Name", exact=True).fill(name)
            phone.keyboard.press("Enter")
            system.room.send_to(place)
            see_it_through(f"“{name}”")
        while asked := advice():
            place = PLACES.get(asked.name)
            name = asked.name if place else "the empty room"
            expect(phone.locator("#next-take")).to_contain_text(f"Next: {name}")
            phone.get_by_role("button", name="Record it").tap()
            system.room.send_to(place) if place else system.room.empty()
            see_it_through(f"“{name}”" if place else name)
        expect(phone.get_by_text("Nothing more needs recording")).to_be_visible()
        expect(phone.get_by_text("Well known: ")).to_have_count(3)
        expect(phone.locator(".whereabouts")).to_contain_text("Position")
        phone.goto("about:blank")
    taught_at = system.teaching.view("hall").empty_at

    system.stop()
    system.start()
    assert not system.teaching.view("hall").is_training
    assert said() == right

    system.room.empty()
    system.run(WALK_S)
    system.ripple = 0.6
    system.run(5)
    assert said() != right, "the drift is too slight to test"

    system.room.empty()
    system.run(WALK_S + 5)
    system.command("arm_away")
    for _ in range(30):
        if system.run(10) and system.teaching.view("hall").empty_at > taught_at:
            break
    assert system.teaching.view("hall").empty_at > taught_at
    system.finish_training()
    system.command("disarm")
    assert said() == right


def test_a_place_that_more_takes_will_not_mend_is_not_called_done(phone, system, monkeypatch):
    takes = [Take("place", name, 0, ()) for name in ("Sofa", "Desk") * MAX_TAKES]
    held_out = {"Sofa": ["Sofa", "Desk"] * (MAX_TAKES // 2), "Desk": ["Desk"] * MAX_TAKES}
    lessons = lesson_views(takes, {"place": {"held_out": held_out}})
    view = system.teaching.view("hall").model_copy(update={"lessons": lessons, "next_take": None})
    monkeypatch.setattr(system.teaching, "view", lambda _: view)
    with stepped_home(system) as home:
        home.open(phone, "teach")
        expect(phone.locator("#next-take")).to_contain_text("More takes will not mend “Sofa”.")
        expect(phone.locator("#lessons")).to_contain_text("5 of 10 recognised. Taken for Desk.")
        phone.goto("about:blank")
