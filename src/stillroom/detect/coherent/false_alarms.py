"""Learns from a clip that raised a false alarm, without costing real walks."""

from collections.abc import Sequence

from stillroom.capture import Capture
from stillroom.detect.watch import watch
from stillroom.errors import LabelError
from stillroom.methods.examples import Example
from stillroom.methods.model import Model
from stillroom.methods.registry import find_method


def learn_false_alarms(clips: Sequence[Capture], walks: Sequence[Capture] = ()) -> Model:
    """A model for the one sensor that recorded `clips`, under which they raise no alarm.

    Give all of that sensor's false alarms, and any `walks` that it is known to have seen. A
    `LabelError` says why it refuses: a clip looks like a person, or a walk would be lost.
    """
    labelled = [(clips, "empty"), (walks, "motion")]
    examples = [Example(pairs=[one], label=label) for group, label in labelled for one in group]
    model = find_method("coherent").fit("intrusion", examples, None)
    if any(watch(clip, model=model).events() for clip in clips):
        raise LabelError("the clip looks like a person: its motion is as strong as a walk")
    if any(watch(walk).events() and not watch(walk, model=model).events() for walk in walks):
        raise LabelError("learning this would hide a walk that the sensor has seen")
    return model
