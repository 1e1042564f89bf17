import json
import re
import signal

import httpx
import pytest

import stillroom
from tests.service.web.running_service import ODD_NAME, PIN, TOKEN, eventually, running_service


def test_the_fixed_surface(service):
    state = service.state()
    assert (state["alarm"], state["sensors"]["hall"]["state"]) == ("disarmed", "quiet")
    assert (
        service.api.post("/api/alarm", json={"action": "arm_home"}).json()["alarm"] == "armed_home"
    )
    assert service.command("disarm", None).status_code == 403
    assert service.command("disarm", "0000").status_code == 403
    assert service.command("disarm", int(PIN)).json()["alarm"] == "disarmed"


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", b"Bearer \xe9"]
)
def test_every_route_but_healthz_needs_the_token(service, header):
    paths = service.api.get("/openapi.json").json()["paths"]
    assert {"/metrics", "/api/stream", "/api/alarm"} < set(paths)
    paths |= {"/openapi.json": ["get"], "/not/there": ["get"], "/static/%2e%2e/api/state": ["get"]}
    headers = {"Authorization": header} if header else {}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as stranger:
        answers = {
            (path, stranger.request(method, re.sub("{.*}", "1", path)).status_code)
            for path, methods in paths.items()
            for method in methods
        }
    opened = {(path, status) for path, status in answers if status != 401}
    assert opened == {("/healthz", 200), ("/static/%2e%2e/api/state", 404)}


def test_it_listens_on_loopback_and_logs_no_secret(service):
    log = (service.folder / "log").read_text()
    assert f"Dashboard: {service.url}/\n" in log
    assert "for+tests" not in log
    assert "token=" not in log


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"action": "explode", "code": PIN}, 422, "arm_away"),
        ({"action": "arm_away", "pin": PIN}, 422, "pin"),
        ({"code": PIN}, 422, "action"),
        (b'{"action": "arm_away", "code": ' + PIN.encode(), 422, "JSON"),
        ({"action": "arm_away", "code": "1" * 5000}, 413, "at most"),
        (iter([b'{"action": "arm_away"', b" " * 5000, b"}"]), 413, "at most"),
    ],
    ids=range(6),
)
def test_a_bad_command_changes_nothing_and_never_echoes_the_pin(service, body, status, cause):
    content = json.dumps(body) if isinstance(body, dict) else body
    answer = service.api.post("/api/alarm", content=content)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert PIN not in answer.text
    assert service.state()["alarm"] == "disarmed"


def test_deep_nesting_is_a_bad_request(service):
    # Whether the parser runs out of depth or of text first depends on the Python version.
    assert service.api.post("/api/alarm", content=b"[" * 4000).status_code in (400, 422)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/trace?sensor=attic", 404),
        ("/api/trace?sensor=hall&after_s=nan", 422),
        ("/api/incidents/999", 404),
        ("/api/incidents/99999999999999999999", 422),
        ("/api/timeline?hours=inf", 422),
        ("/api/stream?" + "sensor=hall&" * 13, 422),
    ],
)
def test_a_bad_query_gets_a_reason(service, path, status):
    answer = service.api.get(path)
    assert (answer.status_code, type(answer.json()["detail"])) == (status, str)


def test_the_stream_sends_each_row_once(service):
    rows = []
    with service.api.stream("GET", "/api/stream", params={"sensor": [ODD_NAME, "attic"]}) as stream:
        events = (json.loads(line[6:]) for line in stream.iter_lines() if line)
        for _, event in zip(range(5), events, strict=False):
            assert event["state"]["alarm"] == "disarmed"
            rows += event["traces"].get(ODD_NAME, {"time_s": []})["time_s"]
    assert len(rows) > 5
    assert rows == sorted(set(rows))


def test_an_incident_can_be_replayed_downloaded_and_marked(service, tmp_path):
    path, sensor = f"/api/incidents/{service.break_in(ODD_NAME)['id']}", {"sensor": ODD_NAME}
    assert any(service.api.get(f"{path}/replay", params=sensor).json()["motion"])
    (tmp_path / "clip.npz").write_bytes(service.api.get(f"{path}/clip", params=sensor).content)
    assert stillroom.read(tmp_path / "clip.npz").rate_hz == pytest.approx(50, rel=0.1)
    assert service.api.put(f"{path}/mark", json={"mark": "real"}).json()["mark"] == "real"
    assert "motion" in service.api.get("/api/labels").text
    assert "triggered" in [
        span["state"] for span in service.api.get("/api/timeline").json()["alarm"]
    ]
    assert 'sensor="hall"' in service.api.get("/metrics").text


def test_guesses_are_limited_and_an_open_stream_does_not_hold_up_a_stop(
    tmp_path, stillroom_command
):
    with running_service(stillroom_command, tmp_path) as service:
        eventually(lambda: service.command("arm_away").is_success)
        assert [service.command("disarm", "1111").status_code for _ in range(6)][-2:] == [403, 429]
        assert int(service.command("disarm").headers["Retry-After"]) > 0
        with service.api.stream("GET", "/api/stream") as stream:
            lines = stream.iter_lines()
            assert "armed_away" in next(lines)
            service.process.send_signal(signal.SIGTERM)
            list(lines)  # It raises unless the stream is ended in good order.
        assert service.process.wait(30) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()
