import pytest

from tests.service.web.running_service import running_service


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
def page(browser):
    """A fresh profile. A script error, or a request to another host, fails the test."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        yield page
    assert faults == []
