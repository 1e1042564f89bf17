"""The real page, routes and alarm, on a clock and with verdicts that a test turns by hand."""

import threading
import time
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect

from stillroom.service.control.access import set_pin
from stillroom.service.runner import Service
from stillroom.service.web.app import build_web_app
from stillroom.service.web.server import claim_port, dashboard_url, sign_in_url
from tests.service.stepped_system import QUIET
from tests.service.web.running_service import PIN, TOKEN

ROOMS = [
    f"{room}{floor}"
    for floor in ("", " upstairs", " in the annex")
    for room in ("Hall", "Kitchen", "Living room", "Bedroom", "Study", "Bath", "Stairs", "Store")
]


class SteppedHome(Service):
    def __init__(self, system, listener):
        self.system = self._clock = system
        self.token = TOKEN
        self.url, self.link = dashboard_url(listener), sign_in_url(listener, TOKEN)
        self.edit = lambda state: None
        """Changes each state on its way out, for what only a trained model would put there."""
        system.wall_at = system.parts.controller.changed_at = time.time()
        self.run(3)

    @property
    def _system(self):
        return self.system.parts

    @property
    def _store(self):
        return self.system.store

    @property
    def settings(self):
        return self.system.settings

    @property
    def teaching(self):
        return self.system.teaching

    def state(self):
        self.edit(state := super().state())
        return state

    def run(self, seconds, levels=None):
        """Every source is quiet unless `levels` gives it a level, or None for silence."""
        levels = dict.fromkeys(self._system.sources, QUIET) | (levels or {})
        return self.system.run(seconds, **{k: v for k, v in levels.items() if v is not None})

    def set_pin(self):
        set_pin(self.system.values["data_dir"], PIN)

    def open(self, page, screen="status"):
        page.goto(self.link)
        expect(page.locator("body")).to_have_attribute("data-link", "live")
        go_to(page, screen)


def go_to(page, screen):
    page.evaluate("screen => location.hash = screen", screen)


@contextmanager
def stepped_home(system):
    with claim_port("127.0.0.1", 0) as listener:
        home = SteppedHome(system, listener)
        app = build_web_app(home, lambda: server.should_exit)
        server = uvicorn.Server(uvicorn.Config(app, ws="none", lifespan="off", log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield home
        finally:
            server.should_exit = True
            thread.join()
