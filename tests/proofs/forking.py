"""Starts daemons by forking one process that has loaded the model, so that a proof spends its time on kills."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from support.daemons import Process

_RUN = "import sys, streamsde.cli; sys.exit(streamsde.cli.main())"


@contextmanager
def launcher(folder, config, setup):
    """Gives a function that starts `streamsde run`, one daemon at a time. `setup` is code to run before."""
    if not hasattr(os, "fork"):
        yield lambda: Process(folder, "-c", config, command=[sys.executable, "-c", f"{setup}\n{_RUN}"])
        return
    command = [sys.executable, "-c", f"{setup}\nfrom proofs.forking import serve; serve({str(config)!r})"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        (folder / "daemon.log").open("ab") as log,
        subprocess.Popen(command, cwd=folder, stderr=log, **pipes) as parent,
    ):
        yield lambda: Forked(parent, folder / "daemon.log")


def serve(config):
    """For each line of input, run a daemon, and print its process id and later its exit code."""
    from pathlib import Path

    import streamsde.cli
    import streamsde.daemon.service
    from streamsde.config.file import load_config
    from streamsde.daemon.streams.precompile import precompile

    costs = precompile(load_config(Path(config)))
    streamsde.daemon.service.precompile = lambda _: costs
    while sys.stdin.readline():
        if not (child := os.fork()):
            os._exit(streamsde.cli.main(["run", "-c", config]))
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


class Forked:
    """As much of `Process` as the proofs use."""

    def __init__(self, parent, log):
        self._answers, self.log, self.returncode = parent.stdout, log.read_text, None
        parent.stdin.write(b"\n")
        answer = self._answers.readline()
        assert answer, self.log()
        self.pid = int(answer)

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._answers], [], [], timeout)[0]:
            self.returncode = int(self._answers.readline())
        return self.returncode

    def wait(self):
        return self.poll(None)

    def _signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def stop(self):
        self._signal(signal.SIGTERM)

    def reload(self):
        self._signal(signal.SIGHUP)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._signal(signal.SIGKILL)
        self.wait()
