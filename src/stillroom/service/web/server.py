"""Running the web application."""

import errno
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from urllib.parse import quote

import uvicorn
from fastapi import APIRouter

from stillroom.errors import SettingError
from stillroom.service.config import load_config
from stillroom.service.control.access import TOKEN_VARIABLE
from stillroom.service.install.warmup import warm_up
from stillroom.service.runner import Service
from stillroom.service.supervisor import find_supervisor
from stillroom.service.web.app import build_web_app
from stillroom.service.web.backup import PendingRestore, backup_routes

log = logging.getLogger(__name__)

SHUTDOWN_S = 3
GC_THRESHOLDS = 5_000, 2, 1_000
"""Blocks live for seconds and form no cycles. Python's own thresholds would go through all of them
every few seconds, which holds up hundreds of sensors for a tenth of a second."""


def claim_port(host: str, port: int) -> socket.socket:
    """Claim the dashboard's port; 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        fix = "; stop the other program, or set another `port` under [web]"
        hint = fix if error.errno == errno.EADDRINUSE else ""
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SettingError(f"cannot listen on {host}:{port}: {cause}{hint}") from None
    # asyncio sets this only on sockets of its own; without it every answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def dashboard_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def sign_in_url(listener: socket.socket, token: str) -> str:
    return f"{dashboard_url(listener)}#token={quote(token, safe='')}"


def serve_config(path: Path, host: str | None = None, port: int | None = None) -> None:
    """Run the service of this config, and start it anew for each backup that is uploaded."""
    pending = PendingRestore()
    while True:
        with ExitStack() as running:
            service = _start_restored(path, pending, running) or _start(path, running)
            if not os.environ.get(TOKEN_VARIABLE):
                log.info("sign in with the token in %s", service.config.data_dir / "token")
            gc.freeze()  # a full collection of everything imported would stall a tick
            gc.set_threshold(*GC_THRESHOLDS)
            serve(service, path, pending, host, port)
        if not pending.restoration:
            return
        gc.unfreeze()


def _start(path: Path, running: ExitStack) -> Service:
    service = Service(load_config(path))
    warm_up(service.config.data_dir)
    return running.enter_context(service)


def _start_restored(path: Path, pending: PendingRestore, running: ExitStack) -> Service | None:
    """A backup with which the service does not start is taken back."""
    if not (restoration := pending.restoration):
        return None
    with restoration:
        try:
            restoration.put_in_place()
            service = _start(path, running)
        except Exception as error:  # Whatever is wrong with it, the alarm must run again.
            log.error("the backup was not restored: %s", error)
            restoration.undo()
            pending.finish(str(error))
            return None
    log.info("restored a backup")
    pending.finish(None)
    return service


def serve(
    service: Service, path: Path, pending: PendingRestore, host: str | None, port: int | None
) -> None:
    """Serve the API and dashboard until a signal or a restore, by default where the config says."""
    web, supervisor = service.config.web, find_supervisor()
    for key, given in (("host", host), ("port", port)):
        if key in web.model_fields_set and given not in (None, getattr(web, key)):
            log.warning("web.%s in the config is overruled: it is %s", key, given)
    with (
        claim_port(host or web.host, port or web.port) as listener,
        supervisor.offering_broker(service.offer_broker) if supervisor else nullcontext(),
    ):
        # Only a person at a terminal gets the link that signs in; a log file does not.
        url = (
            sign_in_url(listener, service.token) if sys.stderr.isatty() else dashboard_url(listener)
        )
        print(f"Dashboard: {url}", file=sys.stderr, flush=True)
        run(
            service,
            listener,
            extra_routes=[backup_routes(service, path, pending)],
            until=lambda: pending.restoration is not None,
            ingress_address=supervisor.address if supervisor else None,
        )


def run(
    service: Service,
    listener: socket.socket,
    *,
    extra_routes: Sequence[APIRouter] = (),
    seconds: float | None = None,
    until: Callable[[], bool] = lambda: False,
    ingress_address: str | None = None,
) -> None:
    """Answer requests until a signal comes, `seconds` have passed or `until` holds."""
    app = build_web_app(service, lambda: server.should_exit, extra_routes, ingress_address)

    async def look_up() -> None:
        server.should_exit |= until()

    server: uvicorn.Server = uvicorn.Server(
        uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,  # or a header could pass for the Supervisor's address
            timeout_graceful_shutdown=SHUTDOWN_S,
            callback_notify=look_up,
            timeout_notify=0,  # which is once a second
        )
    )

    def stop(*cause: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again when it has stopped, which would cut the service's stop short.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # Its terminal was closed.
    handlers = {number: signal.signal(number, stop) for number in numbers}
    timer = threading.Timer(seconds or 0.0, stop)
    if seconds is not None:
        timer.start()
    try:
        server.run([listener])
    finally:
        timer.cancel()
        for number, handler in handlers.items():
            signal.signal(number, handler)
