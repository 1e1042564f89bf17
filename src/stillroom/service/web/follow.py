"""The routes that put another alarm panel in charge."""

from fastapi import APIRouter

from stillroom.service.config import FollowConfig
from stillroom.service.runner import Service
from stillroom.service.web.api import PinRequest
from stillroom.service.web.setup import EditRequest, Text


class FollowRequest(EditRequest):
    name: Text | None = None
    topic: Text | None = None
    alerts: bool | None = None


def follow_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["set-up"])

    @routes.get("/api/setup/follow")
    def get_followed_panel() -> FollowConfig | None:
        return service.config.follow

    @routes.patch("/api/setup/follow", status_code=204)
    def follow_panel(request: FollowRequest) -> None:
        """Follow Alarmo, or the panel that publishes its state on this topic."""
        name = (service.config.follow or FollowConfig()).name
        values = request.given() | {"name": request.name or name}  # An empty table is not written.
        service.settings.edit(lambda edit: edit.document.set("follow", values), request.code)

    @routes.delete("/api/setup/follow", status_code=204)
    def stop_following(request: PinRequest | None = None) -> None:
        """Stillroom takes over, in the state that the panel was in."""
        code = request.code if request else None
        service.settings.edit(lambda edit: edit.document.drop("follow"), code)

    return routes
