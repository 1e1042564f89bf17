from contextlib import ExitStack

import pytest

from tests.service.web.running_service import running_service
from tests.service.web.stepped_home import ROOMS, stepped_home

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory, stillroom_command):
    with running_service(stillroom_command, tmp_path_factory.mktemp("service")) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """`stillroom serve`, disarmed and quiet, with two radios on UDP."""
    shared_service.calm_down()
    return shared_service


@pytest.fixture
def new_home(new_system):
    """Takes a number of sensors or their entries, and sections of the config."""
    with ExitStack() as stack:

        def start(sensors=1, **sections):
            entries = ROOMS[:sensors] if isinstance(sensors, int) else sensors
            return stack.enter_context(stepped_home(new_system(entries, **sections)))

        yield start


@pytest.fixture
def new_page(browser):
    """Each has a fresh profile. A script error, or a request to another host, fails the test."""
    faults = []

    def note_console(line):
        is_swallowed = line.type == "warning" and "TypeError: Cannot" in line.text
        if "Content Security" in line.text or is_swallowed:
            faults.append(line.text)

    def start(**options):
        context = stack.enter_context(browser.new_context(locale="en-GB", **options))
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", note_console)
        context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        return context.new_page()

    with ExitStack() as stack:
        yield start
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def phone(new_page):
    return new_page(**PHONE)
