"""The routes for the PINs of family and guests. No PIN or hash is ever sent back."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from stillroom.service.runner import Service
from stillroom.service.web.api import PinRequest

UNNAMED = "Empty for the household's own PIN."


class PinView(BaseModel):
    name: str = Field(description=UNNAMED)


class NewPinRequest(PinRequest):
    name: str = Field("", description=UNNAMED)
    pin: str


def pin_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["PINs"])

    @routes.get("/api/pins")
    def list_pins() -> list[PinView]:
        """Who has a PIN."""
        return [PinView(name=name) for name in service.pins.names]

    @routes.put("/api/pins", status_code=204)
    def set_pin(request: NewPinRequest) -> None:
        """Give someone a PIN, or change theirs."""
        service.allow_change(request.code)
        service.pins.set(request.name, request.pin)

    @routes.delete("/api/pins", status_code=204)
    def remove_pin(
        name: Annotated[str, Query(description=UNNAMED)], request: PinRequest | None = None
    ) -> None:
        """Take someone's PIN away."""
        service.allow_change(request.code if request else None)
        service.pins.remove(name)

    return routes
