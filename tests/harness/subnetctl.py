"""Running the binary as a user would, with no way to reach a real cloud."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pytest

from harness.scope import table

Environment = Mapping[str, str | None]
"""Variables to set for one run; None unsets one."""


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    def __str__(self) -> str:
        return f"exit {self.code}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}"


class Process:
    """A run in the background. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(
        self, command: list[str], cwd: Path, env: dict[str, str], stdin: str, family: bool = False
    ) -> None:
        """With `family`, a kill also takes the processes that it has started."""
        self.command = command
        self._family = family
        self._streams = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        source, out, err = self._streams
        os.pwrite(source.fileno(), stdin.encode(), 0)
        self._child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=source,
            stdout=out,
            stderr=err,
            start_new_session=family,
        )
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def stdout(self) -> str:
        """What it has printed so far."""
        return _read(self._streams[1])

    @property
    def stderr(self) -> str:
        return _read(self._streams[2])

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        """`kill -9`, returning once the process is gone."""
        if self._family and self.running:
            os.killpg(self.pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()

    def wait(self, code: int | None = 0, timeout: float = 120) -> Result:
        """Fails the test unless the run ends with this exit code; None allows any but a panic."""
        __tracebackhide__ = True
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"{self.command[1:]} still ran after {timeout} s:\n{self.stderr}")
        result = Result(self._child.returncode, self.stdout, self.stderr)
        if "panicked at" in result.stderr:
            pytest.fail(f"{self.command[1:]} panicked: {result}")
        if code not in (None, result.code):
            pytest.fail(f"{self.command[1:]} should exit {code}, but gave {result}")
        return result

    def close(self) -> None:
        self.kill()
        for stream in self._streams:
            stream.close()


class Subnetctl:
    """The binary, with a working directory and an environment of its own."""

    def __init__(self, binary: Path, directory: Path, env: dict[str, str]) -> None:
        self.binary = binary
        self.directory = directory
        self.env = env
        self._started: list[Process] = []

    def scope(self, *parts: str, file: str = "subnetctl.toml", **settings: object) -> Path:
        """Writes a scope file: top-level settings, by default `name = "acme"`, then the parts."""
        return self.write(file, "\n".join([table("", **{"name": "acme", **settings}), *parts]))

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def __call__(
        self,
        *args: str | Path,
        code: int | None = 0,
        env: Environment | None = None,
        stdin: str = "",
        timeout: float = 120,
    ) -> Result:
        """Runs a command to its end, and fails the test unless it exits with `code`."""
        __tracebackhide__ = True
        return self.start(*args, env=env, stdin=stdin).wait(code, timeout)

    def json(self, *args: str | Path, code: int | None = 0, env: Environment | None = None) -> Any:
        """The document that a command prints with `--json`."""
        __tracebackhide__ = True
        return self(*args, "--json", code=code, env=env).json

    def apply(self, *args: str, code: int | None = 0, env: Environment | None = None) -> Result:
        __tracebackhide__ = True
        return self("apply", "--auto-approve", *args, code=code, env=env)

    def start(self, *args: str | Path, env: Environment | None = None, stdin: str = "") -> Process:
        """Starts a command. If it still runs when the test ends, it is killed."""
        changed = {**self.env, **(env or {})}
        variables = {name: value for name, value in changed.items() if value is not None}
        process = Process([str(self.binary), *map(str, args)], self.directory, variables, stdin)
        self._started.append(process)
        return process

    def close(self) -> None:
        for process in self._started:
            process.close()


def _read(stream: IO[bytes]) -> str:
    # The child shares this file's position, so it must not be moved.
    descriptor = stream.fileno()
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")
