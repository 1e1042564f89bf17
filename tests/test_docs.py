"""Runs each page's examples in order, in an empty folder, and follows its links.

A block that cannot run here has `<!-- needs: WHAT -->` on the line before it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *<!-- needs: .+ -->\n)? *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE)


def examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [(kind, code) for needs, kind, code in blocks if kind in ("sh", "python") and not needs]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    earlier_python = ""
    for kind, code in examples(page):
        if kind == "python":
            earlier_python += code
        command = ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", earlier_python]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
