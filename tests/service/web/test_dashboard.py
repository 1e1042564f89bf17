"""The page on a real `stillroom serve`, with stand-in radios."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from playwright.sync_api import expect

from tests.service import loopback
from tests.service.web.running_service import ODD_NAME, PIN, TOKEN, running_service

PAINTED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.some(Boolean)"""


def sign_in(page, service):
    page.goto(f"{service.url}/#token={quote(TOKEN, safe='')}")
    expect(page.locator("#alarm-state")).to_have_text("Disarmed")


def test_from_arming_to_a_marked_incident_on_a_phone(page, service):
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, service)
    assert "token" not in page.url
    page.get_by_role("button", name="Away").click()
    expect(page.locator("#alarm-state")).to_have_text("Armed away")
    service.moving.add(ODD_NAME)
    expect(page.locator("#alarm-state")).to_have_text("Alarm triggered")
    expect(page.locator(".sensor[data-tone=confirmed] h2")).to_have_text(ODD_NAME)
    assert page.locator(".sensor .waterfall canvas").last.evaluate(PAINTED)
    service.moving.clear()

    page.get_by_role("button", name="Disarm").click()
    page.locator("#pin input").fill("1357")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Wrong PIN")).to_be_visible()
    page.locator("#pin input").fill(PIN)
    page.keyboard.press("Enter")
    expect(page.locator("#alarm-state")).to_have_text("Disarmed")

    page.get_by_role("link", name="History").click()
    expect(page.locator(".lane [data-state=triggered]")).to_be_visible()
    page.locator("#incidents li").first.get_by_role("link", name=ODD_NAME).click()
    page.get_by_role("button", name="False").click()
    expect(page.get_by_role("button", name="False")).to_have_attribute("aria-pressed", "true")
    assert service.api.get("/api/incidents").json()[0]["mark"] == "false"
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("button", name="Download").click(timeout=90_000)
    assert download.value.path().read_bytes().startswith(b"PK")
    assert page.locator("#replay .waterfall canvas").evaluate(PAINTED)

    for screen in ("Status", "History", "Settings"):
        page.get_by_role("link", name=screen, exact=True).click()
        expect(page.locator("nav [aria-current]")).to_have_text(screen)
        expect(page.locator("main")).to_contain_text(ODD_NAME)
        assert page.locator("main img, #dock img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_another_sites_page_cannot_arm_while_the_user_is_signed_in(page, service, tmp_path):
    sign_in(page, service)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other_site:
        threading.Thread(target=other_site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other_site.server_port}/")
        with page.expect_event("requestfailed"):
            page.evaluate(
                """url => Promise.allSettled(["no-cors", "cors"].map(mode => fetch(url, {
                    method: "POST", mode, credentials: "include",
                    headers: {"Content-Type": "application/json"},
                    body: JSON.stringify({action: "arm_away"}),
                })))""",
                f"{service.url}/api/alarm",
            )
        page.goto(service.url)
        other_site.shutdown()
    assert service.state()["alarm"] == "disarmed"


def test_a_lost_service_never_looks_like_a_quiet_home(page, tmp_path, stillroom_command):
    with running_service(stillroom_command, tmp_path) as service:
        service.calm_down()
        sign_in(page, service)
    expect(page.locator("#alarm-state")).to_have_text("No connection")
    expect(page.locator("#sensors")).to_be_hidden()


def test_a_test_alert_shows_how_each_recipient_fared(page, tmp_path, inbox):
    section = f"[notify]\nurls = ['{inbox.url}/phone', '{inbox.url}/pager']"
    with loopback.Server(tmp_path, more=section) as server:
        page.goto(f"http://127.0.0.1:{server.port}/#token={loopback.TOKEN}")
        page.get_by_role("link", name="Settings").click()
        page.get_by_role("button", name="Send a test alert").click()
        expect(page.get_by_text("Address 1: delivered")).to_be_visible()
        expect(page.get_by_text("Address 2: not delivered")).to_contain_text("503")
