import json

from tests.service.loopback import Listener, Server, wait_for


def test_the_command_and_the_api_say_how_each_recipient_fared(tmp_path, push, mosquitto, run_cli):
    push.answer = lambda _, message: [200 if message["topic"] == "good" else 403]
    section = f"[notify]\nurls = ['{push.ntfy('good/s3cret')}']\n{mosquitto.section}"
    with Listener(mosquitto.port) as mqtt, Server(tmp_path, more=section) as server:
        good, bad = server.http.post("/api/test-alert").raise_for_status().json()
        wait_for(lambda: mqtt.events("test"))
        assert "stillroom_outbox_notifications 0" in server.http.get("/metrics").text
        done = run_cli("test-alert", server.config, "--json")
    assert "s3cret" not in server.log.read_text() + done.stdout + done.stderr
    assert good == {"recipient": "notify.urls[1], recipient 1", "delivered": True, "cause": None}
    assert (bad["delivered"], "403" in bad["cause"]) == (False, True)
    assert (done.returncode, [*map(json.loads, done.stdout.splitlines())]) == (2, [good, bad])
    assert [(m["title"], m["X-Priority"]) for m in push.taken] == [("Stillroom: Test", "max")] * 2


def test_the_command_succeeds_only_if_somebody_was_told(tmp_path, push, run_cli):
    done = run_cli("test-alert", Server(tmp_path).config)
    assert (done.returncode, "nobody to tell" in done.stderr) == (2, True)
    section = f"[notify]\nurls = ['{push.ntfy('good')}']"
    done = run_cli("test-alert", Server(tmp_path, more=section).config)
    assert (done.returncode, done.stdout) == (0, "notify.urls[1]: delivered\n")
