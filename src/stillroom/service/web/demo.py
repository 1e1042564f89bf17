"""The routes behind the buttons of `stillroom demo`."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from stillroom.service.web.api import RequestBody
from stillroom.simulate import SimulatedHome

DemoAction = Literal["intruder", "bed", "empty"]


class DemoRequest(RequestBody):
    action: DemoAction


class Button(BaseModel):
    action: DemoAction
    title: str


def demo_routes(home: SimulatedHome) -> APIRouter:
    routes = APIRouter(tags=["demo"])
    actions = {
        "intruder": home.send_in_intruder,
        "bed": home.put_someone_to_bed,
        "empty": home.empty,
    }

    @routes.get("/api/demo")
    async def list_buttons() -> list[Button]:
        return [
            Button(action="intruder", title="Send in an intruder"),
            Button(action="bed", title="Let someone nap on the sofa"),
            Button(action="empty", title="Everyone leaves"),
        ]

    @routes.post("/api/demo", status_code=204)
    def steer(steering: DemoRequest) -> None:
        """Make something happen in the simulated home."""
        actions[steering.action]()

    return routes
