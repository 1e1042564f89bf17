import pytest

from tests.service.notify.servers import Push, serving


@pytest.fixture
def push(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("stillroom.service.notify.notifier.FIRST_RETRY_S", 0.05)
    with serving(Push) as server:
        server.ntfy = lambda topics: f"ntfy://{server.host}/{topics}?mode=private"
        yield server
