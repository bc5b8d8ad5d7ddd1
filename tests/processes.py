"""Runs commands in processes of their own, forked from one that has imported TensorFlow."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["spanreader.training.run", "tests.processes"])


def skip_graph_optimizer():
    """It would take longer than these tiny runs. The interpreters of `python` keep it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


def _main(arguments, folder, environment, prepare):
    from spanreader.__main__ import main
    from spanreader.preprocessing import downloads

    multiprocessing.current_process().daemon = False  # A command may start processes too.
    downloads.OFFICIAL.clear()
    os.environ.update(environment)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(folder / name, os.O_WRONLY), number)
    skip_graph_optimizer()
    if prepare:
        prepare()
    sys.argv = ["spanreader", *arguments]
    sys.exit(main())


class Started:
    """`spanreader ARGUMENTS`. `prepare` is called in the new process first."""

    def __init__(self, *arguments, environment=None, prepare=None):
        self._scratch = tempfile.TemporaryDirectory()
        self._folder = Path(self._scratch.name)
        for name in ("stdout", "stderr"):
            (self._folder / name).touch()
        given = (list(map(str, arguments)), self._folder, environment or {}, prepare)
        self.process = _FORKS.Process(target=_main, args=given, daemon=True)
        self.process.start()

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    @property
    def status(self):
        return self.process.exitcode

    def wait_until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.is_alive() or condition(), self.stderr
            assert time.monotonic() < deadline, self.stderr
            time.sleep(0.005)

    def finish(self, seconds=240):
        self.process.join(seconds)
        if self.process.is_alive():
            self.process.kill()
            raise AssertionError(f"still running: {self.stderr}")
        return self


def succeed(*arguments, **options):
    command = Started(*arguments, **options).finish()
    assert command.status == 0, command.stderr
    return command


def refusal(*arguments, **options):
    """The one line of a command that must fail."""
    command = Started(*arguments, **options).finish()
    assert command.status == 1, command.stderr
    assert command.stdout == ""
    assert "Traceback" not in command.stderr
    assert command.stderr.count("Error: ") == 1
    last_line = command.stderr.splitlines()[-1]
    assert last_line.startswith("Error: ")
    return last_line


def python(*arguments, environment=None, cwd=ROOT):
    """A wholly new interpreter."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **(environment or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result
