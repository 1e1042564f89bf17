"""A real mosquitto that denies things, and a certificate authority made at home."""

import json
import signal
import ssl
import subprocess
from pathlib import Path

import pytest

from stillroom.service.config import load_config
from stillroom.service.runner import Service
from tests.service.loopback import Listener, Mosquitto, Server, wait_for

LOGIN = "username = 'stillroom'\n"
GUIDE = (Path(__file__).parents[3] / "docs/home/home-assistant.md").read_text("utf-8")
ACCESS_LIST = GUIDE.split("```text\n")[1].split("```")[0]


@pytest.fixture(autouse=True)
def quick_rechecks(monkeypatch):
    monkeypatch.setattr("stillroom.service.mqtt.broker.RECHECK_S", 0.3, raising=False)


@pytest.fixture
def guarded_broker(tmp_path, system_program):
    """Anonymous clients may do anything. `allow` says what Stillroom may."""

    def allow(rules):
        (tmp_path / "access").write_text(f"topic readwrite #\n{rules}")

    allow("")
    settings = f"allow_anonymous true\nacl_file {tmp_path / 'access'}"
    broker = Mosquitto(system_program("mosquitto"), tmp_path, settings)
    broker.allow = allow
    return broker


def new_service(folder, section):
    return Service(load_config(Server(folder, more=section).config))


def broker_problem(service):
    return " ".join(problem for problem in service.state().problems if "MQTT" in problem)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("readwrite stillroom/#", "read stillroom/#", "publishing to stillroom/alarm and more"),
        ("device/stillroom/config", "other", "stillroom/config (not authorized)"),
        ("readwrite stillroom/#", "write stillroom/#", "denies reading stillroom/alarm/set"),
    ],
)
def test_a_denial_is_a_problem_until_the_access_list_is_corrected(
    tmp_path, guarded_broker, right, wrong, cause
):
    guarded_broker.allow(ACCESS_LIST.replace(right, wrong))
    with (
        guarded_broker,
        Listener(guarded_broker.port) as mqtt,
        new_service(tmp_path, guarded_broker.section + LOGIN) as service,
    ):
        wait_for(lambda: cause in broker_problem(service), 20)
        guarded_broker.allow(ACCESS_LIST)
        guarded_broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not broker_problem(service))
        mqtt.wait_for("stillroom/status", "online")
        wait_for(lambda: mqtt.heard("homeassistant/device/stillroom/config"))
        mqtt.publish("stillroom/alarm/set", "ARM_AWAY")
        mqtt.wait_for("stillroom/alarm", "armed_away")
        assert not mqtt.events("refused")


def test_a_denied_event_is_kept(tmp_path, guarded_broker):
    guarded_broker.allow(ACCESS_LIST + "topic deny stillroom/event")
    with (
        guarded_broker,
        Listener(guarded_broker.port) as mqtt,
        new_service(tmp_path, guarded_broker.section + LOGIN) as service,
    ):
        mqtt.wait_for("stillroom/status", "online")
        mqtt.publish("stillroom/alarm/set", "no command")
        wait_for(lambda: "publishing to stillroom/event" in broker_problem(service), 20)
        guarded_broker.allow(ACCESS_LIST)
        guarded_broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: mqtt.events("refused") and not broker_problem(service))


def test_a_refused_subscription_is_a_problem(tmp_path, system_program):
    plugins = [*Path("/usr/lib").glob("*/mosquitto_dynamic_security.so")]
    if not plugins:
        pytest.skip("needs mosquitto's dynamic security plugin")
    access = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False}
    (tmp_path / "rules.json").write_text(json.dumps({"defaultACLAccess": access}))
    settings = (
        f"allow_anonymous true\nplugin {plugins[0]}\nplugin_opt_config_file {tmp_path}/rules.json"
    )
    with (
        Mosquitto(system_program("mosquitto"), tmp_path, settings) as broker,
        new_service(tmp_path, broker.section) as service,
    ):
        cause = "denies reading homeassistant/status and more (not authorized)"
        wait_for(lambda: cause in broker_problem(service), 20)


def test_the_birth_topic_does_not_follow_the_discovery_prefix(tmp_path, mosquitto):
    section = f"{mosquitto.section}discovery_prefix = 'found'"
    with Listener(mosquitto.port) as mqtt, new_service(tmp_path, section):
        mqtt.wait_for("stillroom/status", "online")
        mqtt.publish("homeassistant/status", "online")
        wait_for(lambda: len(mqtt.heard("found/device/stillroom/config")) == 2, 20)


def test_a_home_made_authority_is_trusted_under_the_rules_of_python_3_13(
    tmp_path, system_program, monkeypatch
):
    def strict_context(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {new_key} -subj /CN=home -keyout ca.key -out ca.crt",
        f"req {new_key} -subj /CN=broker -keyout broker.key -out broker.csr",
        "x509 -req -in broker.csr -CA ca.crt -CAkey ca.key -extfile names -out broker.crt",
    ):
        openssl = [system_program("openssl"), *command.split()]
        subprocess.run(openssl, cwd=tmp_path, check=True, capture_output=True)
    settings = (
        f"allow_anonymous true\ncertfile {tmp_path}/broker.crt\nkeyfile {tmp_path}/broker.key"
    )
    with (
        Mosquitto(system_program("mosquitto"), tmp_path, settings) as broker,
        Listener(broker.port, ca_file=tmp_path / "ca.crt") as mqtt,
        new_service(tmp_path, f"{broker.section}tls = true\nca_file = 'ca.crt'") as service,
    ):
        wait_for(lambda: mqtt.heard("stillroom/status") or broker_problem(service))
        assert not broker_problem(service)
