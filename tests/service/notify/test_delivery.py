"""Delivered means delivered, to each recipient, and a failure says why."""

import socket
import sqlite3
import threading
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from shutil import copytree

import pytest

from tests.service.loopback import wait_for
from tests.service.notify.servers import Mail, serving
from tests.service.stepped_system import QUIET, WALKING
from tests.sources.radios import free_port

ALARM, SILENCED = "Stillroom: ALARM", "Stillroom: The alarm was silenced"


@pytest.fixture
def alarmed(new_system):
    """A system that has had an alarm and was then disarmed, which makes two alerts."""
    systems = []

    def start(*urls):
        systems.append(system := new_system(notify={"urls": urls}))
        system.parts.notifier.start()
        system.run(2, hall=QUIET)
        system.command("arm_away")
        system.run(1, hall=WALKING)
        system.command("disarm")
        return system

    yield start
    for system in systems:
        system.parts.notifier.stop()


def problem(system):
    return wait_for(lambda: " ".join(p for p in system.state.problems if "notify" in p), 20)


def titles(server, topic):
    return [message["title"] for message in server.taken if message["topic"] == topic]


@pytest.mark.parametrize("statuses", [[301], [302], [303], [308, 302]])
def test_a_redirect_that_drops_the_message_is_no_delivery(push, alarmed, statuses):
    push.answer = lambda path, _: [statuses[path.count("x")], f"{path}x"]
    system = alarmed(push.ntfy("alarm"))
    assert f"redirects (HTTP {statuses[-1]})" in problem(system)
    push.answer = lambda *_: [200]
    wait_for(lambda: sorted(titles(push, "alarm")) == [ALARM, SILENCED])


def test_a_redirect_that_keeps_the_message_is_followed(push, alarmed):
    push.answer = lambda path, _: [200] if path == "/new" else [308, "/new"]
    alarmed(push.ntfy("alarm"))
    wait_for(lambda: titles(push, "alarm") == [ALARM, SILENCED])


def test_a_hook_that_redirects_once_it_has_the_message_can_say_so(push, alarmed):
    push.answer = lambda *_: [302, "/thanks"]
    system = alarmed(f"json://{push.host}/hook?redirect=yes")
    wait_for(lambda: not len(system.parts.notifier.outbox))
    assert len(push.refused) == 2


@pytest.mark.parametrize(
    "entry",
    [
        lambda push: push.ntfy("good/s3cret"),
        lambda push: push.ntfy("good/s3cret") + "&optional=yes",
        lambda push: push.ntfy("good") + "&to=s3cret",
        lambda push: f"{push.ntfy('good')}, {push.ntfy('s3cret')}",
    ],
)
def test_a_refused_recipient_holds_up_no_other(push, alarmed, entry):
    push.answer = lambda _, message: [200 if message["topic"] == "good" else 403]
    system = alarmed(entry(push))
    wait_for(lambda: len(push.refused) > 3 and len(push.taken) >= 2)
    assert titles(push, "good") == [ALARM, SILENCED]
    assert problem(system).startswith("notify.urls[1], recipient 2 does not")
    assert "403" in problem(system)
    assert "s3cret" not in problem(system)

    push.answer = lambda *_: [200]
    wait_for(lambda: len(titles(push, "s3cret")) == 2 and not system.parts.notifier.problems)
    assert len(titles(push, "good")) == 2


def test_a_recipient_that_hangs_holds_up_no_other(push, alarmed):
    released = threading.Event()
    push.answer = lambda _, message: [200] if message["topic"] == "b" or released.wait(30) else []
    alarmed(push.ntfy("a/b/c") + "&rto=30")
    wait_for(lambda: len(titles(push, "b")) == 2, 20)
    released.set()


def test_a_message_that_is_refused_holds_up_no_later_one(push, alarmed):
    push.answer = lambda _, message: [400 if message["title"] == ALARM else 200]
    system = alarmed(push.ntfy("alarm"))
    wait_for(lambda: titles(push, "alarm") == [SILENCED], 20)
    assert "400" in problem(system)


@pytest.mark.parametrize("others", [",gone@example.org", "&cc=gone@example.org"])
def test_each_mailbox_is_a_recipient(push, alarmed, others):
    with serving(Mail) as mail:
        system = alarmed(f"mailto://{mail.host}?from=a@example.org&to=me@example.org{others}")
        assert "no such mailbox" in problem(system)
        wait_for(lambda: len(mail.taken) >= 2)
    assert "gone" not in problem(system)
    assert [(to, "X-Priority: 1" in text) for to, text in mail.taken] == [
        (["me"], True),
        (["me"], False),
    ]


def test_a_failed_connection_names_its_cause(push, alarmed):
    system = alarmed(f"json://me:s3cret@127.0.0.1:{free_port(socket.SOCK_STREAM)}/s3cret")
    assert problem(system).endswith("the server cannot be reached: Connection refused")


@pytest.mark.parametrize(
    ("address", "field", "priorities"),
    [
        ("ntfy://HOST/topic?mode=private", "X-Priority", ["max", None]),
        ("ntfy://HOST/topic?mode=private&priority=low", "X-Priority", ["max", "low"]),
        ("gotify://HOST/token", "priority", [10, 5]),
        ("bark://HOST/key", "level", ["critical", None]),
        ("json://HOST", "type", ["failure", "warning"]),
    ],
)
def test_only_an_alarm_has_the_highest_priority(push, alarmed, address, field, priorities):
    alarmed(address.replace("HOST", push.host))
    wait_for(lambda: len(push.taken) == 2)
    assert [message.get(field) for message in push.taken] == priorities


def test_an_alarm_left_by_version_1_goes_to_the_recipients_of_its_address(
    push, new_system, tmp_path
):
    url = push.ntfy("a/b")
    copytree(Path(__file__).parents[1] / "state-v1", tmp_path / "state")
    with closing(sqlite3.connect(tmp_path / "state/state.db")) as database, database:
        database.execute("UPDATE notice SET target = ?", [sha256(url.encode()).hexdigest()[:16]])
    notifier = new_system(notify={"urls": [url, push.ntfy("other")]}).parts.notifier
    notifier.start()
    wait_for(lambda: not len(notifier.outbox))
    notifier.stop()
    alarms = [(m["topic"], m["X-Priority"]) for m in push.taken if m["title"].startswith(ALARM)]
    assert sorted(alarms) == [("a", "max"), ("b", "max")]
