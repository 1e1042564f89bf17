"""Fixtures for every test: the real recordings, system programs, and the installed command."""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from benchmarks.recordings import VARIABLE
from stillroom.jit import FIRST_RUN

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def unavailable(reason):
    """Skip on a contributor's machine, but never silently in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def real_recordings():
    if not (folder := os.environ.get(VARIABLE)):
        pytest.skip(f"{VARIABLE} does not name a folder of real recordings")
    assert Path(folder).is_dir(), f"{VARIABLE} is not a folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def csiread():
    if not find_spec("csiread"):
        unavailable("csiread has no wheel for this Python or processor")
    return import_module("csiread")


@pytest.fixture(scope="session")
def system_program():
    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        return path or unavailable(f"{name} is not installed")

    return find


@pytest.fixture(scope="module")
def browser(system_program):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=system_program("chromium"), args=QUIET_BROWSER
        )


@pytest.fixture(scope="session")
def stillroom_command():
    return str(Path(sys.executable).with_name("stillroom"))


@pytest.fixture(scope="session")
def run_cli(stillroom_command):
    """Run `stillroom ARGS...` as a user would, and return the finished process."""

    def run(*args, **options):
        command = [stillroom_command, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        # Which test happens to compile a kernel is chance.
        done.stderr = done.stderr.replace(f"{FIRST_RUN}\n", "")
        return done

    return run
