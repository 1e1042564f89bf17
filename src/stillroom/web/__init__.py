"""The HTTP API and the dashboard."""

from stillroom.web.server import serve

__all__ = ["serve"]
