"""Training in a process of its own, so that it can neither slow the alarm nor bring it down."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from stillroom.errors import ModelError, StoreError
from stillroom.service.teaching.lessons import Lessons, TakeKind

TRAINING_LIMIT_S = 1800.0
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


class TrainingRun:
    """It writes a draft, so a run that is stopped or out of date changes nothing."""

    def __init__(self, key: str, lessons: Lessons, kind: TakeKind, edition: str) -> None:
        self.key, self.kind, self.edition = key, kind, edition
        self._path = lessons.model_path(kind)
        self._draft = self._path.with_suffix(".draft")
        self._deadline_s = time.monotonic() + TRAINING_LIMIT_S
        program = [sys.executable, "-P", "-m", f"{__package__}.examination"]
        try:
            self._said = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                [*program, lessons.path, kind, edition, self._path, self._draft],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._said,
                env=os.environ | _ONE_CORE,
            )
        except OSError as error:
            raise ModelError(f"training could not start: {error.strerror}") from error
        if sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)

    def result(self) -> Path | None:
        """The model's file, once it is in place. Raises if there will be none."""
        if self._process.poll() is None:
            if time.monotonic() < self._deadline_s:
                return None
            raise ModelError(f"training took over {TRAINING_LIMIT_S / 60:g} min; delete something")
        if self._process.returncode:
            self._said.seek(0)
            lines = self._said.read().decode(errors="replace").splitlines()
            raise ModelError(lines[-1] if lines else "training was killed, perhaps for its memory")
        try:
            return self._draft.replace(self._path)
        except OSError as error:
            raise StoreError(f"{self._path}: {error.strerror}") from error

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._said.close()
        self._draft.unlink(missing_ok=True)
