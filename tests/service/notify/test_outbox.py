"""Notifications through the real apprise, to a web server on loopback."""

from tests.service.loopback import wait_for
from tests.service.stepped_system import QUIET, WALKING


def raise_alarm(system, sensor="hall"):
    system.parts.notifier.start()
    system.run(2, **{sensor: QUIET})
    system.command("arm_away")
    system.run(1, **{sensor: WALKING})


def test_an_outage_and_a_crash_delay_an_alert_but_do_not_lose_it(new_system, inbox, tmp_path):
    system = new_system(notify={"urls": [f"{inbox.url}/pager", f"{inbox.url}/phone"]})
    raise_alarm(system)
    wait_for(lambda: len(inbox.refused) >= 2 and len(system.parts.notifier.outbox) == 1)
    assert "notify.urls[1] does not take" in system.state.problems[0]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").glob("state.db*"))
    assert "s3cret" not in system.state.model_dump_json() + str(stored)

    system.parts.notifier.stop()
    system.crash()
    inbox.working.add("/pager")
    system.parts.notifier.start()
    wait_for(lambda: not len(system.parts.notifier.outbox))
    system.parts.notifier.stop()
    assert {path for path, _ in inbox.taken} == {"/phone", "/pager"}
    alarms = [message for _, message in inbox.taken if message["title"] == "Stillroom: ALARM"]
    assert len(alarms) == 2
    for message in alarms:
        assert message["message"].startswith("Motion in hall, armed away, 2027-01-1")


def test_an_alert_follows_a_corrected_address_and_names_stay_text(new_system, inbox):
    system = new_system(["<b>hall"], notify={"urls": [f"{inbox.url}/typo"]})
    raise_alarm(system, "<b>hall")
    system.parts.notifier.stop()
    system.values["notify"] = {"urls": [f"{inbox.url}/phone?format=html"]}
    system.crash()
    system.parts.notifier.start()
    _, message = wait_for(lambda: inbox.taken)[0]
    system.parts.notifier.stop()
    assert "&lt;b&gt;hall" in message["message"]
