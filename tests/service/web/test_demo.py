import re
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

from playwright.sync_api import expect


def test_unattended_it_detects_serves_and_ends_even_if_its_port_is_taken(run_cli, tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", 8750)))
        done = run_cli("demo", cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stderr) == (0, "")
    assert "simulated break-in" in done.stdout
    assert "(simulated): 1 motion event " in done.stdout
    assert "stillroom detect CAPTURE" in done.stdout
    assert re.search(r"http://127\.0\.0\.1:\d+/#token=", done.stdout)
    assert list(tmp_path.iterdir()) == []


def test_an_intruder_sent_in_from_the_dashboard_raises_the_alarm(page, stillroom_command):
    command = [stillroom_command, "demo", "--seconds", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(line.split()[-1] for line in demo.stdout if "http://" in line))
            expect(page.locator("#simulated")).to_be_visible()
            expect(page.locator(".sensor .pill")).to_have_text("Quiet")
            page.get_by_role("button", name="Away").click()
            expect(page.locator("#alarm-state")).to_have_text("Armed away")
            page.get_by_role("button", name="Send in an intruder").click()
            expect(page.locator("#alarm-state")).to_have_text("Alarm triggered")
            expect(page.locator("#news li").first).to_contain_text("simulated")
            expect(page.locator(".whereabouts")).to_contain_text("Walking")
            expect(page.locator(".map .here")).to_have_count(1)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
