"""Restarts of `stillroom serve` that skip the imports, by forking a process that has done them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.service.loopback import TOKEN, Server, is_listening, wait_for


class ForkedServer(Server):
    def __enter__(self):
        with self.log.open("ab") as log:
            self._parent = subprocess.Popen(
                [sys.executable, "-m", "tests.service.forked_server", "serve", self.config],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"STILLROOM_TOKEN": TOKEN, "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        return super().__enter__()

    def __exit__(self, *exception):
        self._parent.communicate()
        self.http.close()

    def launch(self):
        self._tell()

    def start(self):
        self.launch()
        wait_for(lambda: is_listening(self.port))

    def kill(self):
        assert self._tell() == f"{-signal.SIGKILL}\n", self.log.read_text()

    def _tell(self):
        print(file=self._parent.stdin, flush=True)
        return self._parent.stdout.readline()


def main():
    """Lines of standard input start and kill the service by turns."""
    import stillroom.service.web.server  # noqa: F401
    from stillroom.cli import app
    from stillroom.service.install.warmup import exercise

    exercise()
    while sys.stdin.readline():
        if not (pid := os.fork()):
            try:
                app.main()
            finally:
                os._exit(1)
        print("started", flush=True)
        sys.stdin.readline()
        os.kill(pid, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
