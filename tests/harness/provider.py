"""The binary as a provider: a ledger in S3, a scope that publishes, and the teams' root modules."""

import json
import os
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emulators.aws import HUB, REGION, SPOKE, Aws
from emulators.faults import Fault
from emulators.messages import Json
from harness.aws import account, regions, zones
from harness.ledgers import in_s3
from harness.programs import find_program
from harness.scope import table
from harness.subnetctl import Process, Result, Subnetctl
from harness.tofu import hashicorp, overrides

SOURCE = "terraform.local/subnetctl/subnetctl"
EXAMPLES = Path(__file__).parents[2] / "examples/terraform"

NETWORK: Json = {
    "pool": "network/company",
    "prefix_length": 16,
    "account": SPOKE,
    "region": REGION,
    "owner": "team-shop",
    "env": "prod",
    "zones": zones("ab"),
    "subnets": {"private": 20, "public": 24},
}
"""What a claim asks for, unless a test says otherwise."""


def block(header: str, /, *inner: str, **arguments: object) -> str:
    """HCL with a line for each argument that is not None. `${...}` in a string is a reference."""
    lines = [f"{key} = {json.dumps(it)}" for key, it in arguments.items() if it is not None]
    return "\n  ".join([header + " {", *lines, *inner]) + "\n}\n"


def claim(label: str, /, *inner: str, offered: bool = False, **arguments: object) -> str:
    """A `subnetctl_claim` that is named like its label, and with `offered` its offer."""
    arguments = {"name": label, **NETWORK, **arguments}
    offer = ""
    if offered:
        offer = block(f'data "subnetctl_offer" "{label}"', **arguments)
        arguments["offer"] = f"${{data.subnetctl_offer.{label}.token}}"
    return offer + block(f'resource "subnetctl_claim" "{label}"', *inner, **arguments)


def built_on(label: str, *inner: str) -> str:
    """Stands for a VPC, without the AWS provider. It is replaced if the range may change."""
    cidr = f"${{subnetctl_claim.{label}.cidr}}"
    return block(f'resource "terraform_data" "{label}"', *inner, triggers_replace=cidr)


def importing(label: str, scope: str = "payments") -> str:
    return block("import", f"to = subnetctl_claim.{label}", id=f"{scope}/{label}")


def ranges(attributes: Json) -> set[str]:
    """The IPv4 ranges of a claim and its subnets, as far as they are known."""
    lists = attributes.get("subnet_cidrs", {}).values()
    return set(filter(None, [attributes.get("cidr"), *(it for each in lists for it in each)]))


@dataclass(frozen=True)
class Diagnostic:
    label: str
    """Of the block that it is in."""
    attribute: str | None
    """The argument that it points at. None for a whole block."""
    summary: str
    detail: str

    @property
    def text(self) -> str:
        return f"{self.summary}\n{self.detail}"


@dataclass(frozen=True)
class Run:
    """What a plan or an apply has reported."""

    result: Result

    @property
    def actions(self) -> dict[str, str]:
        """What is planned, by address."""
        changes = [it["change"] for it in self._messages("planned_change")]
        return {it["resource"]["addr"]: it["action"] for it in changes}

    @property
    def errors(self) -> list[Diagnostic]:
        return self._diagnostics("error")

    @property
    def error(self) -> Diagnostic:
        assert len(self.errors) == 1, self.errors
        return self.errors[0]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [it for it in self._diagnostics("warning") if "development over" not in it.text]

    def _messages(self, kind: str) -> list[Json]:
        messages = map(json.loads, self.result.stdout.splitlines())
        return [it for it in messages if it["type"] == kind]

    def _diagnostics(self, severity: str) -> list[Diagnostic]:
        def read(said: Json) -> Diagnostic:
            snippet = said.get("snippet", {})
            label = (snippet.get("context") or "").rstrip('"').rpartition('"')[2]
            key, is_argument, _ = snippet.get("code", "").partition(" = ")
            attribute = key.strip() if is_argument else None
            return Diagnostic(label, attribute, said["summary"], said["detail"])

        every = [it["diagnostic"] for it in self._messages("diagnostic")]
        return [read(it) for it in every if it["severity"] == severity]


class Root:
    """A root module with a state of its own."""

    def __init__(self, directory: Path, env: dict[str, str], provider: Json) -> None:
        self.directory = directory
        self.env = env
        self.provider = provider
        """The arguments of the provider, for the next `write`."""
        self._program = find_program(os.environ.get("SUBNETCTL_TERRAFORM", "tofu"))
        self._started: list[Process] = []
        directory.mkdir(parents=True)

    def write(self, *blocks: str) -> None:
        required = block("required_providers", subnetctl={"source": SOURCE})
        head = block("terraform", required), block('provider "subnetctl"', **self.provider)
        (self.directory / "main.tf").write_text("\n".join([*head, *blocks]))

    def start(self, *args: str) -> Process:
        process = Process([self._program, *args], self.directory, self.env, "", family=True)
        self._started.append(process)
        return process

    def __call__(self, *args: str, code: int | None = 0) -> Result:
        __tracebackhide__ = True
        return self.start(*args).wait(code)

    def plan(self, *args: str, code: int = 0) -> Run:
        """Saves it as `tfplan`."""
        return self._run("plan", "-out=tfplan", *args, code=code)

    def apply(self, *args: str, code: int | None = 0) -> Run:
        return self._run("apply", "-auto-approve", *args, code=code)

    def kill_at(self, hook: Callable[..., Fault], *args: str) -> bool:
        """Applies, and is killed with its providers when `hook`, a fault's `before` or `after`,
        calls back. False if it never does."""
        started: Future[Process] = Future()
        fault = hook(lambda: started.result().kill())
        started.set_result(self.start("apply", "-auto-approve", *args))
        result = started.result().wait(None)
        fault.lift()
        assert fault.hits or result.code == 0, result
        return bool(fault.hits)

    def show(self) -> Path:
        """The saved plan as JSON."""
        path = self.directory / "tfplan.json"
        path.write_text(self("show", "-json", "tfplan").stdout)
        return path

    def planned(self) -> dict[str, Json]:
        """By address, the attributes that the saved plan knows. An unknown in a list is None."""
        changes = json.loads(self.show().read_text())["resource_changes"]
        return {it["address"]: it["change"]["after"] for it in changes}

    def state(self) -> dict[str, Json]:
        """The attributes of each resource and data source, by address."""
        path = self.directory / "terraform.tfstate"
        found = {}
        for it in json.loads((path.exists() and path.read_text()) or "{}").get("resources", []):
            parts = it.get("module"), it["mode"] == "data" and "data", it["type"], it["name"]
            for instance in it["instances"]:
                index = f"[{instance['index_key']}]" if "index_key" in instance else ""
                found[".".join(filter(None, parts)) + index] = instance["attributes"]
        return found

    def __getitem__(self, label: str) -> Json:
        return self.state()[f"subnetctl_claim.{label}"]

    def assert_settled(self) -> None:
        run = self.plan()
        assert (run.actions, run.warnings) == ({}, [])

    def close(self) -> None:
        for process in self._started:
            process.close()

    def _run(self, command: str, *args: str, code: int | None) -> Run:
        run = Run(self(command, "-json", *args, code=None))
        assert code in (None, run.result.code), run.errors or run.result
        return run


class Platform:
    """The scope `network`, which reads the account SPOKE and has published its pools.

    `subnetctl` runs in that scope. A team is a user of HUB, who is denied all but S3.
    """

    def __init__(self, subnetctl: Subnetctl, aws: Aws, plugins: Path) -> None:
        self.subnetctl = subnetctl
        self.aws = aws
        self.ledger = in_s3(aws)
        self._plugins = {SOURCE: plugins}
        self._roots: list[Root] = []
        aws.remove_default_network(SPOKE)
        aws.on(account=HUB, where=lambda call: not call.operation.startswith("s3:")).deny()
        subnetctl.env |= aws.credentials(SPOKE)
        self.scope()
        subnetctl("ledger", "init")
        subnetctl("ledger", "refresh")

    def scope(self, *parts: str, **company: object) -> Path:
        """Writes the scope file, with these parts and these keys of the pool `company`."""
        return self.subnetctl.scope(
            regions(),
            account(SPOKE),
            table("[pools.company]", cidrs=["10.16.0.0/12", "2001:db8::/48"], **company),
            table("[pools.pods]", cidrs=["100.64.0.0/10"], reused=True),
            *parts,
            name="network",
            ledger=self.ledger.location,
        )

    def team(self, *blocks: str, scope: str = "payments") -> Root:
        """A new root module with these blocks."""
        directory = self.subnetctl.directory / f"team-{len(self._roots)}" / "root"
        env = self.subnetctl.env | self.aws.credentials(HUB)
        # Without the first, Terraform asks HashiCorp for its newest version.
        env |= {"CHECKPOINT_DISABLE": "1", "TF_INPUT": "false"}
        root = Root(directory, env, {"ledger": self.ledger.location, "scope": scope})
        self._roots.append(root)
        self._offer(root, self._plugins)
        root.write(*blocks)
        return root

    def example(self) -> Root:
        """A copy of examples/terraform/provider, whose user may build in SPOKE."""
        root = self.team()
        self._offer(root, self._plugins | hashicorp("aws"))
        root.env |= self.aws.credentials(SPOKE)
        shutil.copy(EXAMPLES / "provider/main.tf", root.directory)
        self.add_modules(root)
        return root

    def add_modules(self, root: Root) -> None:
        """For a root module that calls `../claim` or `../vpc`."""
        for module in ("claim", "vpc"):
            shutil.copytree(EXAMPLES / module, root.directory.parent / module)
        root("get")

    def entries(self, part: str = "allocations") -> list[Any]:
        return list(json.loads(self.ledger.read()).get(part, []))

    def held(self, scope: str = "payments") -> set[str]:
        return {it["cidr"] for it in self.entries() if it["scope"] == scope}

    def quarantined(self) -> set[str]:
        return {it["cidr"] for it in self.entries("quarantine")}

    def restore(self, ledger: bytes) -> None:
        """Puts an earlier version of the ledger back."""
        bucket, _, key = self.ledger.location.removeprefix("s3://").partition("/")
        self.aws.client("s3").put_object(Bucket=bucket, Key=key, Body=ledger)

    def close(self) -> None:
        for root in self._roots:
            root.close()

    def _offer(self, root: Root, plugins: dict[str, Path]) -> None:
        settings = root.directory.parent / "tofurc"
        settings.write_text(overrides(plugins))
        root.env["TF_CLI_CONFIG_FILE"] = str(settings)
