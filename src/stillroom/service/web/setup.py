"""The routes that show and change settings. The config's own rules check the values."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field, StringConstraints

from stillroom.service.alarm.machine import ArmMode
from stillroom.service.config import Name, Sender
from stillroom.service.runner import Service
from stillroom.service.settings.checkups import CheckupView
from stillroom.service.settings.edits import ConfigEdit
from stillroom.service.settings.views import SetupView
from stillroom.service.web.api import PinRequest, RequestBody, SensorName

Text: TypeAlias = Annotated[str, StringConstraints(max_length=2048), AfterValidator(str.strip)]
Number: TypeAlias = Annotated[float, Field(strict=True)]
WholeNumber: TypeAlias = Annotated[int, Field(strict=True)]
ZoneName = Annotated[str, Query(description="The name of one of `zones` in /api/setup.")]


class EditRequest(PinRequest):
    """A key that is left out stays as it is, and null gives it its default."""

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"code"})


class SourceRequest(PinRequest):
    source: Text


class NewSensorRequest(SourceRequest):
    name: Name
    sender: Sender | None = None


class SensorEditRequest(EditRequest):
    name: Name = ""
    source: Text = ""
    sender: Sender | None = None


class ZoneRequest(EditRequest):
    name: Name
    sensors: list[Name]
    modes: list[ArmMode] | None = None
    agree: WholeNumber | None = None
    agree_within_s: Number | None = None
    instant: bool | None = None
    nobody_sleeps: bool | None = None


class ModeDelaysRequest(RequestBody):
    exit_delay_s: Number | None = None
    entry_delay_s: Number | None = None


class DelaysRequest(EditRequest, ModeDelaysRequest):
    trigger_s: Number | None = None
    tamper_triggers: bool | None = None
    away: ModeDelaysRequest = ModeDelaysRequest()
    home: ModeDelaysRequest = ModeDelaysRequest()
    night: ModeDelaysRequest = ModeDelaysRequest()


class BrokerRequest(EditRequest):
    host: Text
    port: WholeNumber | None = None
    username: Text | None = None
    password: Annotated[str, StringConstraints(max_length=2048)] | None = None
    tls: bool = False
    panel: bool = True


class UrlRequest(PinRequest):
    url: Text


def setup_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["set-up"])

    def code_of(request: PinRequest | None) -> str | None:
        return request.code if request else None

    @routes.get("/api/setup")
    def get_setup() -> SetupView:
        """The settings, without their secrets, and the serial ports that are free."""
        return service.setup()

    @routes.post("/api/sensors")
    def add_sensor(request: NewSensorRequest) -> SetupView:
        """Add a sensor on a serial port or the network. It is saved, and works at once."""
        service.settings.edit(
            lambda edit: edit.add_sensor(request.name, request.source, request.sender), request.code
        )
        return service.setup()

    @routes.patch("/api/setup/sensors", status_code=204)
    def change_sensor(sensor: SensorName, request: SensorEditRequest) -> None:
        """Rename a sensor, or give it another board. Its history and its entities stay."""
        service.settings.edit(lambda e: e.change_sensor(sensor, request.given()), request.code)

    @routes.delete("/api/setup/sensors", status_code=204)
    def remove_sensor(sensor: SensorName, request: PinRequest | None = None) -> None:
        """Take a sensor out of the config and its zones."""
        service.settings.remove_sensor(sensor, code_of(request))

    @routes.get("/api/setup/checkup")
    def check_sensor(sensor: SensorName) -> CheckupView:
        """What `stillroom doctor` would say of a sensor's last seconds."""
        return service.check_sensor(sensor)

    @routes.post("/api/setup/checkup")
    def check_source(request: SourceRequest) -> CheckupView:
        """Listen for a few seconds to a source that is no sensor's yet."""
        return service.check_new_source(request.source, request.code)

    @routes.post("/api/setup/zones", status_code=204)
    def add_zone(request: ZoneRequest) -> None:
        service.settings.edit(lambda edit: edit.add_zone(request.given()), request.code)

    @routes.patch("/api/setup/zones", status_code=204)
    def change_zone(zone: ZoneName, request: ZoneRequest) -> None:
        service.settings.edit(lambda edit: edit.change_zone(zone, request.given()), request.code)

    @routes.delete("/api/setup/zones", status_code=204)
    def remove_zone(zone: ZoneName, request: PinRequest | None = None) -> None:
        """Its sensors stay, armed in every mode unless they are in another zone."""
        service.settings.edit(lambda edit: edit.remove_zone(zone), code_of(request))

    @routes.patch("/api/setup/alarm", status_code=204)
    def change_delays(request: DelaysRequest) -> None:
        service.settings.edit(lambda edit: edit.set_delays(request.given()), request.code)

    @routes.patch("/api/setup/mqtt", status_code=204)
    def change_broker(request: BrokerRequest) -> None:
        service.settings.edit(lambda edit: edit.set_broker(request.given()), request.code)

    @routes.delete("/api/setup/mqtt", status_code=204)
    def remove_broker(request: PinRequest | None = None) -> None:
        service.settings.edit(lambda edit: edit.document.drop("mqtt"), code_of(request))

    @routes.post("/api/setup/alerts", status_code=204)
    def add_alert_address(request: UrlRequest) -> None:
        service.settings.edit(lambda edit: edit.add_alert_url(request.url), request.code)

    @routes.delete("/api/setup/alerts", status_code=204)
    def remove_alert_address(
        number: Annotated[int, Query(description="Its place in `alert_kinds`, from 1.")],
        request: PinRequest | None = None,
    ) -> None:
        service.settings.edit(lambda edit: edit.remove_alert_url(number), code_of(request))

    @routes.put("/api/setup/heartbeat", status_code=204)
    def set_heartbeat(request: UrlRequest) -> None:
        def change(edit: ConfigEdit) -> None:
            edit.document.set("heartbeat", {"url": request.url})

        service.settings.edit(change, request.code)

    @routes.delete("/api/setup/heartbeat", status_code=204)
    def remove_heartbeat(request: PinRequest | None = None) -> None:
        service.settings.edit(lambda edit: edit.document.drop("heartbeat"), code_of(request))

    return routes
