"""Where the real recordings are. They are other people's, so they are not part of the project."""

import os
import sys
from pathlib import Path

VARIABLE = "STILLROOM_RECORDINGS"


def label_file(name):
    if not (folder := os.environ.get(VARIABLE)):
        sys.exit(f"set {VARIABLE} to the folder that holds {name}")
    return Path(folder, name)
