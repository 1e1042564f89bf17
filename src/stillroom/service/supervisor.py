"""Running as a Home Assistant app, under its Supervisor."""

import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from stillroom.errors import SettingError, StillroomError
from stillroom.service.backup.restoring import restore
from stillroom.service.config import MqttConfig

log = logging.getLogger(__name__)

VARIABLES = ("STILLROOM_SUPERVISOR_URL", "STILLROOM_SUPERVISOR_ADDRESS", "SUPERVISOR_TOKEN")
"""The app's manifest sets the first two, and the Supervisor the last."""
ASK_EVERY_S = 10.0
ANSWER_LIMIT_S = 5.0


@dataclass(frozen=True)
class Supervisor:
    url: str
    address: str
    """Where its ingress connects from."""
    token: str = field(repr=False)

    def find_broker(self) -> MqttConfig:
        """The broker that another app provides. `SettingError` says why there is none."""
        import requests  # 5 MB that only the app needs

        try:
            with requests.Session() as session:
                session.trust_env = False  # The token is for no proxy.
                answer = session.get(
                    f"{self.url}/services/mqtt",
                    headers={"Authorization": f"Bearer {self.token}"},
                    timeout=ANSWER_LIMIT_S,
                    allow_redirects=False,
                )
        except requests.RequestException:
            raise SettingError("the Supervisor does not answer") from None
        if answer.status_code == 400:
            raise SettingError("install the Mosquitto broker app, or set a broker of your own")
        if answer.status_code != 200:
            raise SettingError(f"the Supervisor answers HTTP {answer.status_code}")
        try:
            # Its `protocol` is left aside: it says 3.1.1 of a Mosquitto that speaks 5.
            broker = answer.json()["data"]
            return MqttConfig(
                host=broker["host"],
                port=int(broker["port"]),
                tls=broker.get("ssl", False),
                username=broker.get("username"),
                password=broker.get("password"),
            )
        except (KeyError, TypeError, ValueError, ValidationError):
            raise SettingError("the Supervisor's answer names no usable broker") from None

    @contextmanager
    def offering_broker(self, offer: Callable[[MqttConfig], None]) -> Iterator[None]:
        """Keep asking, since the broker's app may be installed later, or again with a new login."""
        stopping = threading.Event()

        def keep_asking() -> None:
            told = ""
            while not stopping.is_set():
                try:
                    broker, told = self.find_broker(), ""
                    if not stopping.is_set():
                        offer(broker)
                except SettingError as error:
                    if str(error) != told:
                        log.info("Home Assistant offers no MQTT broker: %s", error)
                    told = str(error)
                stopping.wait(ASK_EVERY_S)

        thread = threading.Thread(target=keep_asking, name="supervisor", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(1.0)


def find_supervisor() -> Supervisor | None:
    """None outside the app."""
    url, address, token = (os.environ.get(name, "").strip() for name in VARIABLES)
    return Supervisor(url, address, token) if url and address and token else None


def resume_from_backup(config_path: Path) -> None:
    """If the Supervisor has just restored this folder, take the state from the copy in it.

    The Supervisor copies files while they change, so the app's manifest first makes a whole copy.
    Beside it goes a mark that backups leave out. A copy that still has its mark was never
    restored: it is left from an interrupted backup, and would turn the alarm back in time.
    """
    copy, mark = (config_path.with_name(f"hot-backup.{end}") for end in ("zip", "live"))
    if copy.exists() and not mark.exists():
        try:
            for folder in restore(config_path, copy).set_aside:
                shutil.rmtree(folder, ignore_errors=True)
            log.info("restored the state from Home Assistant's backup")
        except StillroomError as error:
            log.error("going on with the files as the Supervisor restored them: %s", error)
            copy.replace(copy.with_stem("hot-backup-unused"))
    copy.unlink(missing_ok=True)
    mark.unlink(missing_ok=True)
