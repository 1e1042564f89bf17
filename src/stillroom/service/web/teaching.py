"""The routes by which a sensor is taught places and actions."""

from typing import Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from stillroom.service.config import Name
from stillroom.service.runner import Service
from stillroom.service.teaching.lessons import TakeKind
from stillroom.service.teaching.progress import TeachingView
from stillroom.service.web.api import PinRequest, SensorName


class TakeRequest(PinRequest):
    sensor: str
    kind: TakeKind
    name: Name | None = Field(None, description="Of the place or action.")
    countdown_s: float = Field(10, ge=0, le=300, description="The time to get there.")

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.kind != "empty" and self.name is None:
            raise ValueError(f"give the {self.kind} a name")
        return self


class LessonRenaming(PinRequest):
    sensor: str
    name: str
    new_name: Name


def teaching_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/teaching", tags=["teaching"])

    @routes.get("")
    def get_teaching(sensor: SensorName) -> TeachingView:
        """What the sensor was taught, how well it knows each, and what to record next."""
        return service.teaching.view(sensor)

    @routes.delete("", status_code=204)
    def forget_teaching(sensor: SensorName, request: PinRequest | None = None) -> None:
        """Delete all that the sensor was taught here, with its empty room."""
        service.allow_change(request.code if request else None)
        service.teaching.remove(sensor, None)

    @routes.post("/take", status_code=204)
    def record_take(request: TakeRequest) -> None:
        """Record after the countdown, in place of any take that is under way."""
        service.allow_change(request.code)
        name = request.name or ""
        service.teaching.record(request.sensor, request.kind, name, request.countdown_s)

    @routes.delete("/take", status_code=204)
    def cancel_take(request: PinRequest | None = None) -> None:
        """Nothing is kept of the take that is under way."""
        service.allow_change(request.code if request else None)
        service.teaching.cancel()

    @routes.patch("/lesson", status_code=204)
    def rename_lesson(request: LessonRenaming) -> None:
        """Give a place or action another name."""
        service.allow_change(request.code)
        service.teaching.rename(request.sensor, request.name, request.new_name)

    @routes.delete("/lesson", status_code=204)
    def remove_lesson(
        sensor: SensorName, name: str, only_latest: bool = False, request: PinRequest | None = None
    ) -> None:
        """Delete a place or action, or only its latest take."""
        service.allow_change(request.code if request else None)
        service.teaching.remove(sensor, name, only_latest=only_latest)

    return routes
