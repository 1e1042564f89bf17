import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from playwright.sync_api import expect

from tests.service import loopback
from tests.service.web.running_service import ODD_NAME, PIN, TOKEN, eventually, running_service

PAINTED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.some(Boolean)"""


def sign_in(page, service):
    page.goto(f"{service.url}/#token={quote(TOKEN, safe='')}")
    expect(page.locator("#alarm-state")).to_have_text("Disarmed")


def test_signing_in_and_out(page, service):
    page.goto(service.url)
    page.get_by_label("Token").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not the token.")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    page.get_by_label("Token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    expect(page.locator(".sensor")).to_have_count(2)
    page.reload()
    expect(page.locator(".sensor")).to_have_count(2)
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_from_arming_to_a_marked_incident_on_a_phone(page, service):
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, service)
    assert "token" not in page.url
    page.get_by_role("button", name="Away").click()
    expect(page.locator("#alarm-state")).to_have_text("Armed away")
    service.moving.add(ODD_NAME)
    expect(page.locator("#alarm-state")).to_have_text("Alarm triggered")
    expect(page.locator(".sensor[data-state=confirmed] h2")).to_have_text(ODD_NAME)
    assert page.locator(".sensor .waterfall canvas").last.evaluate(PAINTED)
    service.moving.clear()

    page.get_by_role("button", name="Disarm").click()
    page.locator("#pin input").fill("1357")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Wrong PIN")).to_be_visible()
    page.locator("#pin input").fill(PIN)
    page.keyboard.press("Enter")
    expect(page.locator("#alarm-state")).to_have_text("Disarmed")
    expect(page.locator(".lane [data-state=triggered]").last).to_be_visible()

    incident = page.locator("#incidents li").first
    expect(incident).to_contain_text(ODD_NAME)
    incident.get_by_role("button", name="False").click()
    expect(incident.get_by_role("button", name="False")).to_have_attribute("aria-pressed", "true")
    assert service.api.get("/api/incidents").json()[0]["mark"] == "false"
    incident.get_by_role("button", name="Replay").click()
    expect(page.locator("#replay")).to_be_visible()
    assert page.locator("#replay .waterfall canvas").evaluate(PAINTED)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes().startswith(b"PK")

    assert page.locator("main img, dialog img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_sensitivity_and_a_silent_sensor(page, service):
    sign_in(page, service)
    hall = page.locator(".sensor").first
    hall.get_by_role("slider").fill("6.5")
    eventually(lambda: service.state()["sensors"]["hall"]["sensitivity"] == 6.5)
    service.silent.add("hall")
    expect(hall.locator(".pill")).to_have_text("No data")
    expect(page.locator("#alarm-detail")).to_contain_text("no data from 1 of 2")


def test_an_armed_alarm_asks_for_the_pin_only_to_be_weakened(page, service):
    def sensitivity():
        return service.state()["sensors"]["hall"]["sensitivity"]

    sign_in(page, service)
    before, slider = sensitivity(), page.locator(".sensor").first.get_by_role("slider")
    service.silent.add(ODD_NAME)
    page.get_by_role("button", name="Home").click()
    expect(page.locator("#alarm-state")).to_have_text("Armed home")
    page.get_by_role("button", name="Away").click()
    expect(page.locator("#alarm-state")).to_have_text("Armed away")
    expect(page.locator("#unguarded")).to_have_text(f"Not guarded: {ODD_NAME}")

    slider.fill("1")
    page.get_by_role("button", name="Cancel").click()
    expect(slider).to_have_value(f"{before:g}")
    slider.fill("4")
    page.locator("#pin input").fill(PIN)
    assert sensitivity() == before
    page.keyboard.press("Enter")
    eventually(lambda: sensitivity() == 4)


def test_accepting_replacing_and_forgetting_boards_on_a_phone(page, tmp_path, stillroom_command):
    def senders():
        return {
            name: sensor["link"]["sender"] for name, sensor in service.state()["sensors"].items()
        }

    page.set_viewport_size({"width": 360, "height": 740})
    page.on("dialog", lambda question: question.accept())
    with running_service(stillroom_command, tmp_path) as service:
        service.calm_down()
        sign_in(page, service)
        service.silent.add("hall")
        service.strangers = macs = [f"1a:00:00:00:01:0{number}" for number in range(4)]
        rows = page.locator("#new-senders li")
        expect(rows).to_have_count(4)
        rows.filter(has_text=macs[0]).get_by_role("button", name="Replaces hall").click()
        eventually(lambda: senders()["hall"] == macs[0])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        service.command("arm_away")
        rows.filter(has_text=macs[1]).get_by_role("button", name="Accept").click()
        page.locator("#pin input").fill(PIN)
        page.keyboard.press("Enter")
        expect(page.locator(".sensor")).to_have_count(3)
        service.command("disarm")
        page.get_by_role("button", name="Accept all 2 of hall").click()
        expect(page.locator("#new-senders")).to_be_hidden()

        page.locator(".sensor", has_text=macs[1]).get_by_role("button", name="Forget").click()
        expect(rows).to_contain_text([macs[1]])
        assert set(senders()) == {"hall", ODD_NAME, f"hall-{macs[2]}", f"hall-{macs[3]}"}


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
        expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#offline")).to_be_visible()


def test_a_test_alert_shows_how_each_recipient_fared(page, tmp_path, inbox):
    section = f"[notify]\nurls = ['{inbox.url}/phone', '{inbox.url}/pager']"
    with loopback.Server(tmp_path, more=section) as server:
        page.goto(f"http://127.0.0.1:{server.port}/#token={loopback.TOKEN}")
        page.get_by_role("button", name="Send a test alert").click()
        expect(page.get_by_text("notify.urls[1]: delivered")).to_be_visible()
        expect(page.get_by_text("notify.urls[2]: not delivered")).to_contain_text("503")
