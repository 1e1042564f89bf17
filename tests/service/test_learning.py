"""The real detector in the service: false alarms that it learns, and a link that drops out."""

import asyncio
import json
from dataclasses import replace

import httpx
import numpy as np
import pytest

from stillroom import watch
from stillroom.capture import Capture, Stream
from stillroom.detect.coherent.false_alarms import learn_false_alarms
from stillroom.service.config import load_config
from stillroom.service.runner import Service
from stillroom.service.storage.learnt import TaughtModels
from stillroom.service.web.app import build_web_app
from stillroom.sources import Batch
from stillroom.store.models import load_model
from tests.detect.test_coherent import recording
from tests.detect.test_coherent_learning import false_alarm
from tests.service.stepped_system import SteppedSystem

SENSORS = ("hall", "den")


def feed(system, is_up=lambda time_s: True, **captures):
    """Play each sensor its capture, or else an empty room. Returns the hall's states."""
    states = []
    seconds = round(max((one.duration_s for one in captures.values()), default=30))
    for from_s in np.arange(0, seconds, 0.2):
        batches = []
        for name in SENSORS:
            part = captures.get(name, recording("empty", seed=7)).between(from_s, from_s + 0.2)
            # Fresh noise, or a capture that is played twice would be a loop of old frames.
            csi = part.amplitude + system.random.normal(0, 0.01, part.csi.shape).astype("f4")
            time_s = system.steady_s + part.time_s - from_s
            block = Capture(
                csi=csi, time_s=time_s, subcarriers=part.subcarriers, stream=Stream(sender=name)
            )
            if len(block) and is_up(from_s):
                batches.append(Batch(name, [block], system.steady_s))
        system.wait(0.2)
        system.parts.tick(batches)
        system.parts.tidy()
        states.append(system.sensors["hall"])
    return states


def alarms(system, **captures):
    feed(system, hall=recording("empty", seconds=20, seed=7))
    system.command("arm_away")
    feed(system, **captures)
    raised = system.state.alarm == "triggered"
    system.command("disarm")
    system.parts.finish()
    return raised


def ask(system, method, path, **body):
    """The real routes, on the stepped system."""
    service = Service(load_config(system.path))
    service._system, service._store = system.parts, system.store
    client = httpx.AsyncClient(
        transport=httpx.ASGITransport(build_web_app(service, lambda: False)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {service.token}"},
    )
    return asyncio.run(client.request(method, path, json=body)).raise_for_status().json()


def mark(system, id, mark):
    ask(system, "PUT", f"/api/incidents/{id}/mark", mark=mark)


def learn(system, id):
    mark(system, id, "false")
    return ask(system, "POST", f"/api/incidents/{id}/learn")


@pytest.fixture
def system(tmp_path):
    system = SteppedSystem(tmp_path / "state", SENSORS)
    system.random = np.random.default_rng(0)
    feed(system)
    return system


@pytest.fixture(scope="module")
def disturbance():
    return false_alarm(5)


def test_one_sensor_learns_a_false_alarm_until_its_mark_goes(system, disturbance):
    assert alarms(system, hall=disturbance)
    assert learn(system, 1) == [{"sensor": "hall", "learnt": True, "reason": None}]
    assert not alarms(system, hall=disturbance)
    system.crash()
    assert not alarms(system, hall=disturbance)
    assert alarms(system, den=disturbance)
    assert alarms(system, hall=recording("walk", seconds=8))
    mark(system, 1, None)
    assert alarms(system, hall=disturbance)


def test_a_person_who_is_marked_as_false_is_refused(system):
    assert alarms(system, hall=recording("walk", seconds=8))
    (answer,) = learn(system, 1)
    assert not answer["learnt"]
    assert "looks like a person" in answer["reason"]
    assert system.parts.registry["hall"].model is None


def test_the_label_file_trains_each_sensors_own_disturbance(system, disturbance, tmp_path, run_cli):
    walk = recording("walk", seconds=8)
    played = [("hall", disturbance, "false"), ("hall", walk, "real"), ("den", walk, "false")]
    for id, (name, capture, verdict) in enumerate(played, 1):
        assert alarms(system, **{name: capture})
        mark(system, id, verdict)
    clips = [system.parts.clips.path(incident.clips[0]) for incident in system.incidents]
    labels, model = system.parts.clips.labels_path, tmp_path / "home.model"
    assert "looks like a person" in run_cli("train", "intrusion", labels, "--output", model).stdout
    assert load_model(model).settings["away_stricter_db"] == 0

    def fires(*options):
        lines = run_cli("detect", *clips, "--json", *options).stdout.splitlines()
        return [any(e["confirmed_s"] for e in json.loads(line)["events"]) for line in lines]

    assert (fires(), fires("--model", model)) == ([True, True, True], [False, True, True])
    evaluation = run_cli("evaluate", labels, "--method", "coherent", "--by", "incident")
    assert evaluation.returncode == 0, evaluation.stderr


def test_a_walk_at_night_is_caught_on_a_link_that_is_mostly_down(system):
    system.command("arm_night")
    states = feed(system, lambda time_s: time_s % 5.2 < 2, hall=recording("walk"))
    assert "intrusion" in {incident.kind for incident in system.incidents}
    assert "quiet" not in states[50:]
    assert system.state.problems


@pytest.mark.parametrize("before", ["disarm", "arm_home"])
def test_a_walk_that_is_over_when_it_is_armed_raises_nothing(tmp_path, before):
    zone = {"name": "upstairs", "sensors": ["hall"], "modes": ["away"]}
    system = SteppedSystem(tmp_path / "state", SENSORS, zone=[zone])
    system.random = np.random.default_rng(0)
    walk, empty = recording("walk", seconds=8), recording("empty", seconds=6)
    feed(system, hall=empty)
    system.command(before)
    feed(system, hall=walk)
    feed(system, hall=empty.between(0, 1.9))
    assert system.state.sensors["hall"].confirmed
    system.command("arm_away")
    feed(system, hall=empty)
    assert system.state.alarm == "armed_away"
    feed(system, hall=walk)
    assert system.state.alarm == "triggered"


def test_a_walk_that_goes_on_when_it_is_armed_counts_at_once(system):
    walk = recording("walk", seconds=8)
    feed(system, hall=walk.between(0, 6))
    system.command("arm_away")
    rest = walk.between(6, 7)
    feed(system, hall=replace(rest, time_s=rest.time_s - 6))
    assert system.state.alarm == "triggered"


def test_a_false_alarm_is_learnt_at_the_sensors_own_sensitivity(tmp_path):
    disturbance = false_alarm(4)
    hall = {"name": "hall", "source": "file:hall", "sensitivity": 8}
    system = SteppedSystem(tmp_path / "state", [hall, "den"])
    system.random = np.random.default_rng(0)
    assert alarms(system, hall=disturbance)
    assert learn(system, 1)[0]["learnt"]
    assert not alarms(system, hall=disturbance)


def test_a_learnt_false_alarm_follows_its_board_to_a_new_address(tmp_path):
    def heard_from(sender):
        return replace(false_alarm(1), stream=Stream(sender=sender))

    old, new = "02:00:00:00:00:01@192.0.2.7", "02:00:00:00:00:01@192.0.2.8"
    taught = TaughtModels(tmp_path)
    taught.keep("hall", learn_false_alarms([heard_from(old)]))
    assert watch(heard_from(new), model=taught.load("hall", old)).alarms()
    assert not watch(heard_from(new), model=taught.load("hall", new)).alarms()
