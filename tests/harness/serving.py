"""`subnetctl serve` on a loopback port, and what it answers."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any

import pytest

from harness.programs import wait_until
from harness.subnetctl import Environment, Subnetctl

EXAMPLES = Path(__file__).parents[2] / "examples"

_SAMPLE = re.compile(r"^(\w+)\{(.*)\} (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


@dataclass(frozen=True)
class Sample:
    name: str
    labels: dict[str, str]
    value: float


class Server:
    """Starts the server, and waits until it is ready unless told otherwise."""

    def __init__(
        self, subnetctl: Subnetctl, *args: str, env: Environment | None = None, ready: bool = True
    ) -> None:
        self.process = subnetctl.start("serve", "--listen", "127.0.0.1:0", *args, env=env)
        self.port = int(self.wait_for_log(r"listening on http://127\.0\.0\.1:(\d+)\n")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        if ready:
            wait_until(lambda: self.get("/readyz").status == 200, "the first read", seconds=90)

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        def logged() -> re.Match[str] | None:
            if not self.process.running:
                pytest.fail(f"serve has ended: {self.process.wait(None)}")
            return re.search(pattern, self.process.stderr)

        return wait_until(logged, f"{pattern} in the log")

    def get(
        self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Answer:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, headers=headers or {})
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()

    def document(self, name: str) -> Any:
        # On a busy machine, the first plan comes after the first inventory.
        wait_until(lambda: "under way" not in self.get(f"/api/{name}").text, "the first plan")
        answer = self.get(f"/api/{name}")
        assert answer.status == 200, answer.text
        return answer.json

    def status(self) -> Any:
        return self.get("/api/status").json

    def wait_for_status(self, **fields: object) -> Any:
        """The first status that has these values."""

        def matching() -> Any:
            status = self.status()
            return status if all(status[key] == it for key, it in fields.items()) else None

        return wait_until(matching, f"a status with {fields}", seconds=60)

    def subnets(self) -> dict[str, Any]:
        """The inventory's rows, by id."""
        return {row["id"]: row for row in self.document("inventory")["subnets"]}

    def wait_for_subnet(self, subnet: str) -> Any:
        return wait_until(lambda: self.subnets().get(subnet), f"{subnet} in the inventory")

    def samples(self, name: str | None = None, /, **labels: str) -> list[Sample]:
        """The series of one scrape that have this name and these labels."""
        scraped = (
            Sample(metric, {k: json.loads(v) for k, v in _LABEL.findall(pairs)}, float(value))
            for metric, pairs, value in _SAMPLE.findall(self.get("/metrics").text)
        )
        return [
            sample
            for sample in scraped
            if name in (None, sample.name) and labels.items() <= sample.labels.items()
        ]

    def metric(self, name: str, /, **labels: str) -> float | None:
        """The sum of the matching series; None if there is none."""
        samples = self.samples(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    def wait_for_metric(self, name: str, value: float, /, **labels: str) -> None:
        wait_until(lambda: self.metric(name, **labels) == value, f"{name}{labels} to be {value}")


def copy_demo(subnetctl: Subnetctl, edit: Callable[[Any], object] = lambda _: None) -> None:
    """Puts the demo in the working directory. `edit` may change its inventory document."""
    shutil.copy(EXAMPLES / "demo/subnetctl.toml", subnetctl.directory)
    estate = json.loads((EXAMPLES / "demo/estate.json").read_text())
    edit(estate)
    subnetctl.write("estate.json", json.dumps(estate))
