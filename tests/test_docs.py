"""Runs each page's examples in order, in an empty folder, and follows its links.

A block that cannot run here has `<!-- needs: WHAT -->` on the line before it.
"""

import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

from docs import build_reference

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
RELEASED = (ROOT / "tests" / "examples-v1.md").read_text().split("\n## ")[1:]
BLOCK = re.compile(r"^( *<!-- needs: .+ -->\n)? *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE)


def examples(text):
    blocks = BLOCK.findall(text)
    return [(kind, code) for needs, kind, code in blocks if kind in ("sh", "python") and not needs]


def run_examples(text, folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert examples(text)
    earlier_python = ""
    for kind, blocks in groupby(examples(text), key=lambda block: block[0]):
        code = "".join(code for _, code in blocks)
        if kind == "python":
            earlier_python += code
        command = ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", earlier_python]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    run_examples(page.read_text(), tmp_path)


@pytest.mark.parametrize("section", RELEASED, ids=lambda section: section.split()[0])
def test_the_released_examples_still_run(section, tmp_path):
    run_examples(section, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    for page in ROOT.glob("docs/**/*.md"):
        assert f"]({page.relative_to(ROOT).as_posix()})" in readme


def test_the_api_reference_is_current():
    assert build_reference.PAGE.read_text() == build_reference.page(), "run `make docs`"
