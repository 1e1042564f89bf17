"""Commands in a Python that lacks what Windows lacks. No test here runs on Windows itself."""

import os
import subprocess
import sys

import pytest

from tests.sources.radios import esp32_lines

LIKE_WINDOWS = """
import os, signal, socket, sys, time
import asyncio, multiprocessing.util, serial.tools.list_ports  # these have a Windows part

class Missing:
    def __get__(self, *_):
        raise AttributeError("recvmsg")

socket.socket.recvmsg = Missing()
for module, names in [
    (os, "O_NONBLOCK O_NOCTTY mkfifo fchmod getuid statvfs pread"),
    (signal, "SIGHUP SIGPIPE SIGKILL"),
    (socket, "AF_UNIX CMSG_SPACE"),
    (time, "clock_gettime"),
]:
    for name in names.split():
        delattr(module, name)
from stillroom.cli.app import main
main()
"""


@pytest.fixture
def run_like_windows(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", LIKE_WINDOWS, *arguments]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, encoding="cp1252"
        )

    return run


@pytest.mark.parametrize("source", ["udp://127.0.0.1:5005", "stdin:", "file:log.csv"])
def test_a_source_that_cannot_work_here_gets_one_line(run_like_windows, source):
    done = run_like_windows("doctor", source, "--seconds", "1")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "needs Linux or macOS" in line


def test_file_commands_work_whatever_the_name_of_the_file(run_like_windows, tmp_path):
    (tmp_path / "走廊.csv").write_bytes(esp32_lines(300))
    for command in (
        ["convert", "走廊.csv", "走廊.npz"],
        ["info", "走廊.npz"],
        ["detect", "走廊.npz"],
    ):
        done = run_like_windows(*command)
        assert done.returncode == 0, done.stderr
