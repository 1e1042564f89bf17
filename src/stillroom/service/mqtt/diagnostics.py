"""Each sensor's signal and rate, seldom enough to leave Home Assistant's database small."""

import json
from math import inf

from stillroom.service.sensors.chart import finite
from stillroom.service.sensors.sensor import Sensor

PUBLISH_EVERY_S = 60.0
CHANGE_EVERY_S = 5.0
"""For a sensor that has fallen silent, or is back."""


class LinkReport:
    def __init__(self) -> None:
        self._payload, self._made_s, self._was_heard = "", -inf, False

    def payload(self, sensor: Sensor, now_s: float) -> str:
        is_heard = not sensor.is_silent(now_s)
        if now_s - self._made_s >= (
            PUBLISH_EVERY_S if is_heard == self._was_heard else CHANGE_EVERY_S
        ):
            stream = sensor.main_stream(now_s) if is_heard else None
            levels = stream.history.newest.rssi_dbm if stream else None
            rssi_dbm = None if levels is None else finite(float(levels.mean()))
            figures = {
                "rssi_dbm": None if rssi_dbm is None else round(rssi_dbm),
                "rate_hz": round(stream.history.rate_hz) if stream else 0,
            }
            self._payload, self._made_s, self._was_heard = json.dumps(figures), now_s, is_heard
        return self._payload
