"""Runs Home Assistant's core with MQTT and one automation, for `checks.home_assistant`.

It runs in Home Assistant's own environment. Each line of standard input is a service call as
JSON, or null, and is answered by one line with the state of every entity. It uses Home
Assistant's internals, so the check names the release that it was written for.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import parse_yaml

GUIDE = Path(__file__).parents[1] / "docs/home/home-assistant.md"


async def start(folder, broker_port):
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    for component in ("http", "file_upload", "websocket_api"):
        hass.config.components.add(component)  # as if loaded, so that no server opens
    await hass.async_start()
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="loopback",
        data={"broker": "127.0.0.1", "port": broker_port, "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    await add_siren(hass)
    return hass


async def add_siren(hass):
    """A stand-in for a siren, driven by the automation in the guide."""

    @core.callback
    def switch(call):
        hass.states.async_set(call.data["entity_id"][0], call.service.removeprefix("turn_"))

    for service in ("turn_on", "turn_off"):
        hass.services.async_register("siren", service, switch)
    automation = parse_yaml(GUIDE.read_text("utf-8").split("```yaml")[1].split("```")[0])
    assert await async_setup_component(hass, "automation", {"automation": [automation]})


async def main(folder, broker_port):
    hass = await start(folder, int(broker_port))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {
            state.entity_id: {**state.attributes, "state": state.state}
            for state in hass.states.async_all()
        }
        print(json.dumps(states, default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig()
    asyncio.run(main(*sys.argv[1:]))
