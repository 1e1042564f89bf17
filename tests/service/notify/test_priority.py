"""Services whose address is fixed. Nothing is sent."""

import pytest
from apprise import Apprise
from apprise.plugins import N_MGR, url_to_dict

from stillroom.service.notify.priority import PRIORITY_KEYS, most_urgent


@pytest.mark.parametrize(
    ("address", "settings"),
    [
        ("pover://user@token", ["priority=emergency", "interval=60"]),
        ("pover://user@token?interval=45", ["priority=emergency", "interval=45"]),
        ("psafers://key", ["priority=emergency"]),
        (f"prowl://{'a' * 40}", ["priority=emergency"]),
        (f"join://{'a' * 32}/group.all", ["priority=emergency"]),
        ("opsgenie://key/@me", ["priority=emergency"]),
        ("pagerduty://integration@key", ["severity=critical"]),
    ],
)
def test_apprise_takes_the_top_priority(address, settings):
    options = Apprise.instantiate(address).template_args
    url = Apprise.instantiate(most_urgent(url_to_dict(address), options)).url()
    assert all(setting in url for setting in settings), url


def test_every_named_scale_of_priorities_has_a_top():
    scales = [
        (plugin.__name__, key, most_urgent({"schema": ""}, plugin.template_args))
        for plugin in N_MGR.plugins()
        for key in PRIORITY_KEYS
        if "values" in plugin.template_args.get(key, {})
    ]
    assert len(scales) > 30
    assert [(name, key) for name, key, urgent in scales if key not in urgent] == []
