"""The routes of the walk test and the quiet test."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import StringConstraints

from stillroom.methods.contract import Mode
from stillroom.service.coverage.tester import CoverageView
from stillroom.service.runner import Service
from stillroom.service.web.api import PinRequest


class WalkRequest(PinRequest):
    zone: str
    spot: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    keeps_still: bool = False


class QuietRequest(PinRequest):
    mode: Mode = "away"


def coverage_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/coverage", tags=["coverage"])

    @routes.get("")
    def get_coverage() -> CoverageView:
        """The walk that is running, each spot's cover, and the last quiet test."""
        return service.coverage.view()

    @routes.post("/walk", status_code=204)
    def start_walk(request: WalkRequest) -> None:
        """Someone now walks about at one spot of a zone, or keeps still on a seat or a bed."""
        service.allow_change(request.code)
        service.coverage.start_walk(request.zone, request.spot, keeps_still=request.keeps_still)

    @routes.delete("/walk", status_code=204)
    def clear_walks(zone: str, request: PinRequest | None = None) -> None:
        """Forget a zone's walks, as after moving a board."""
        service.allow_change(request.code if request else None)
        service.coverage.clear_walks(zone)

    @routes.post("/quiet", status_code=204)
    def start_quiet_test(request: QuietRequest) -> None:
        """Count false alarms, from a minute from now."""
        service.allow_change(request.code)
        service.coverage.start_quiet(request.mode)

    @routes.delete("/quiet", status_code=204)
    def stop_quiet_test(request: PinRequest | None = None) -> None:
        """Its last minute does not count."""
        service.allow_change(request.code if request else None)
        service.coverage.stop_quiet()

    return routes
