"""The alarm in Home Assistant, over MQTT."""
