"""From a false alarm to a model that no longer raises it, with the real detector."""

import json

import numpy as np

from stillroom.capture import Capture
from stillroom.sources import Batch
from tests.service.stepped_system import SteppedSystem
from tests.sources.radios import walker

TONES = np.r_[-26:0, 1:27]
RANDOM = np.random.default_rng(0)


def feed(system, seconds, echo):
    """A simulated room at 50 packets/s, with a moving echo of the given strength."""
    for _ in range(seconds * 5):
        time_s = system.steady_s + np.arange(10) / 50
        moving = echo * walker(50 * time_s[:, None, None], TONES)
        noise = RANDOM.normal(0, 0.7, (10, 1, 104)).view(complex)
        csi = (30 + 8 * np.exp(0.2j * TONES) + moving + noise).astype(np.complex64)
        system.steady_s += 0.2
        system.parts.tick([Batch("hall", [Capture(csi=csi, time_s=time_s, subcarriers=TONES)], 0)])


def provoke(system, echoes, mark):
    feed(system, 35, 0)
    system.command("arm_away")
    for echo in echoes:
        feed(system, 4, echo)
        if system.state.alarm == "triggered":
            break
    feed(system, 8, echo)
    system.command("disarm")
    system.parts.finish()
    incident = system.parts.incidents.update(system.incidents[-1].id, mark=mark)
    system.parts.clips.write_labels()
    return system.parts.clips.path(incident.clips[0])


def test_marked_incidents_train_away_a_faint_disturbance_but_not_an_intruder(tmp_path, run_cli):
    system, model = SteppedSystem(tmp_path), tmp_path / "home.model"
    clips = provoke(system, np.geomspace(0.1, 12, 25), "false"), provoke(system, [12], "real")

    def fires(*options):
        lines = run_cli("detect", *clips, "--json", *options).stdout.splitlines()
        return [any(e["confirmed_s"] for e in json.loads(line)["events"]) for line in lines]

    labels = tmp_path / "labels.csv"
    assert run_cli("train", "intrusion", labels, "--output", model).returncode == 0
    assert (fires(), fires("--model", model)) == ([True, True], [False, True])
    evaluation = run_cli("evaluate", labels, "--method", "coherent", "--by", "incident")
    assert evaluation.returncode == 0, evaluation.stderr
