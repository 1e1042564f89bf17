"""The routes under /api, and /metrics. They only translate between HTTP and the service."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, ConfigDict, Field

from stillroom.methods.contract import MAX_SENSITIVITY
from stillroom.service.alarm.machine import Action
from stillroom.service.errors import NotFoundError
from stillroom.service.runner import Service
from stillroom.service.schemas import (
    ChartRows,
    DeliveryView,
    IncidentView,
    LearningView,
    ReplayRows,
    StateView,
    TimelineView,
)
from stillroom.service.storage.incidents import IncidentMark

MAX_ID = 2**63 - 1
IncidentId = Annotated[int, Path(ge=0, le=MAX_ID)]
SensorName = Annotated[str, Query(description="A key of `sensors` in /api/state.")]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class PinRequest(RequestBody):
    code: str | None = Field(
        None, max_length=64, description="The PIN, if this would weaken an armed alarm."
    )


class AlarmRequest(PinRequest):
    action: Action
    leave_out: list[str] | None = Field(None, description="Zones to leave out until disarming.")


class LeaveOutRequest(PinRequest):
    zones: list[str]


class MarkRequest(RequestBody):
    mark: IncidentMark | None


class SensitivityRequest(PinRequest):
    sensor: str
    sensitivity: float = Field(ge=0, le=MAX_SENSITIVITY)


class AcceptRequest(PinRequest):
    source: str
    sender: str | None = Field(None, description="Leave it out for all that are listed.")


class ReplaceRequest(PinRequest):
    sensor: str
    sender: str


class AcknowledgeRequest(PinRequest):
    ids: list[int]


class ErrorBody(BaseModel):
    detail: str


class PinErrorBody(ErrorBody):
    tries_left: int | None
    """Before the next wait; null where no PIN can be right."""
    retry_after_s: int


def api_routes(service: Service) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/state", tags=["alarm"])
    def get_state() -> StateView:
        """The alarm, its sensors, zones and sources, and any problems."""
        return service.state()

    @routes.post(
        "/api/alarm",
        tags=["alarm"],
        responses={
            403: {"model": PinErrorBody, "description": "The PIN is missing or wrong"},
            429: {"model": ErrorBody, "description": "Too many wrong PINs; see Retry-After"},
        },
    )
    def command_alarm(command: AlarmRequest) -> StateView:
        """Arm or disarm."""
        return service.command(command.action, command.code, "web", command.leave_out)

    @routes.put("/api/left-out", tags=["alarm"])
    def leave_out(request: LeaveOutRequest) -> StateView:
        """While armed, leave exactly these zones out until disarming. One more needs the PIN."""
        return service.leave_out(request.zones, request.code)

    @routes.post("/api/test-alert", tags=["alarm"])
    def send_test_alert() -> list[DeliveryView]:
        """Send a test to every recipient, at an alarm's priority, and say how each fared."""
        return service.send_test_alert()

    @routes.get("/api/timeline", tags=["alarm"])
    def get_timeline(hours: Annotated[float, Query(gt=0, le=24 * 7)] = 24) -> TimelineView:
        """The states of the alarm and of each sensor over the last hours."""
        return service.timeline(hours)

    @routes.get("/api/trace", tags=["sensors"])
    def get_trace(
        sensor: SensorName, after_s: Annotated[float | None, Query(allow_inf_nan=False)] = None
    ) -> ChartRows:
        """A sensor's last 30 s of amplitudes and scores, or only the rows after `after_s`."""
        return service.trace(sensor, after_s)

    @routes.put("/api/sensitivity", tags=["sensors"], status_code=204)
    def set_sensitivity(tuning: SensitivityRequest) -> None:
        """Set a sensor's sensitivity, from 0 (strong motion only) to 10."""
        service.set_sensitivity(tuning.sensor, tuning.sensitivity, tuning.code)

    @routes.delete("/api/sensors", tags=["sensors"], status_code=204)
    def forget_sensor(sensor: SensorName, request: PinRequest | None = None) -> None:
        """Forget a sensor's sender and settings. A name from the config is free again."""
        service.forget_sensor(sensor, request.code if request else None)

    @routes.post("/api/senders/accept", tags=["sensors"], status_code=204)
    def accept_senders(request: AcceptRequest) -> None:
        """Make sensors of `new_senders` in /api/state."""
        service.accept_senders(request.source, request.sender, request.code)

    @routes.post("/api/senders/replace", tags=["sensors"], status_code=204)
    def replace_board(request: ReplaceRequest) -> None:
        """Give a sensor's name, zones and sensitivity to a new sender."""
        service.replace_board(request.sensor, request.sender, request.code)

    @routes.get("/api/incidents", tags=["incidents"])
    def list_incidents(
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
        before: Annotated[int | None, Query(ge=0, le=MAX_ID, description="An id.")] = None,
    ) -> list[IncidentView]:
        """Incidents, newest first."""
        return service.incidents(limit, before)

    @routes.post("/api/incidents/acknowledge", tags=["incidents"], status_code=204)
    def acknowledge_incidents(request: AcknowledgeRequest) -> None:
        """Take incidents out of `unacknowledged` in /api/state."""
        service.acknowledge(request.ids, request.code)

    @routes.get("/api/incidents/{id}", tags=["incidents"])
    def get_incident(id: IncidentId) -> IncidentView:
        return service.incident(id)

    @routes.put("/api/incidents/{id}/mark", tags=["incidents"])
    def mark_incident(id: IncidentId, marking: MarkRequest) -> IncidentView:
        """Say whether an incident was real, which adds its clips to the label file."""
        return service.mark(id, marking.mark)

    @routes.post("/api/incidents/{id}/learn", tags=["incidents"])
    def learn_incident(id: IncidentId, request: PinRequest | None = None) -> list[LearningView]:
        """Teach the sensors of a false alarm to ignore its cause. Each may refuse, and says why."""
        return service.learn(id, request.code if request else None)

    @routes.get("/api/incidents/{id}/replay", tags=["incidents"])
    def replay_incident(id: IncidentId, sensor: SensorName) -> ReplayRows:
        """The amplitudes and scores of one sensor's clip, as far as it has been recorded."""
        return service.replay(id, sensor)

    @routes.get("/api/incidents/{id}/clip", tags=["incidents"], response_class=FileResponse)
    def download_clip(id: IncidentId, sensor: SensorName) -> FileResponse:
        """One sensor's clip, as a capture that every command reads."""
        path = service.clip_path(id, sensor)
        return FileResponse(path, filename=f"incident-{id}{path.suffix}")

    @routes.get("/api/labels", tags=["incidents"], response_class=FileResponse)
    def download_labels() -> FileResponse:
        """The label file of the marked incidents."""
        if not service.labels_path.exists():
            raise NotFoundError("no incident has been marked yet")
        return FileResponse(service.labels_path, filename="labels.csv", media_type="text/csv")

    @routes.get("/metrics", tags=["monitoring"], response_class=Response)
    def get_metrics() -> Response:
        """Prometheus metrics."""
        return Response(service.metrics(), media_type=CONTENT_TYPE_LATEST)

    return routes
