"""Networks with their subnets, reserved by OpenTofu through our provider, in Moto's S3."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from ipaddress import IPv4Network
from pathlib import Path
from statistics import median_low
from typing import Any

from bench.estate import ZONES
from bench.measure import Cost, measure, require
from bench.publisher import Publisher
from bench.report import Row, duration
from bench.stage import Stage, check_apart, open_stage, publish
from bench.workbench import Workbench
from emulators.aws import REGION
from harness import find_program, table

_TARGET = 10
"""Seconds for the apply of 100 networks, with its plan."""
_TIERS = {"private": 24, "public": 26, "database": 26}
_MODULE = Path(__file__).parents[3] / "examples/terraform/claim"


class _Form(Enum):
    """How the networks are written, each under `count`."""

    PLAIN = "without offers"
    MODULE = "with offers, by the module"
    PAIR = "with offers, by index"
    """OpenTofu decodes all the offers for each claim that refers to one, which is quadratic."""


def hundred(bench: Workbench) -> Iterator[Row]:
    """100 networks with nine subnets each in one `tofu apply`, and a refresh of them."""
    yield from _in_empty_pool(bench, 10 if bench.small else 100, _Form, _TARGET)


def around_publication(bench: Workbench) -> Iterator[Row]:
    """The same around all that another scope has published."""
    publisher = Publisher(bench.estate, outside=2_000 if bench.small else 100_000)
    with open_stage(bench) as stage:
        publish(bench, stage, publisher)
        networks, account = 10 if bench.small else 100, publisher.estate.account_ids[0]
        team = _Team(bench, stage, networks, account, [*publisher.ranges()])
        yield from team.rows(_Form, _TARGET, f", around {publisher}")


def thousand(bench: Workbench) -> Iterator[Row]:
    """Ten times as many, once."""
    forms = _Form.PLAIN, _Form.MODULE
    yield from _in_empty_pool(replace(bench, runs=1), 30 if bench.small else 1_000, forms, None)


def _in_empty_pool(
    bench: Workbench, networks: int, forms: Iterable[_Form], target: int | None
) -> Iterator[Row]:
    with open_stage(bench) as stage:
        parts = stage.cloud.account(writable=False), table("[pools.company]", cidrs=["10.0.0.0/8"])
        stage.subnetctl.scope(*parts, name="network", ledger=stage.bucket.location)
        stage.subnetctl("ledger", "refresh")
        yield from _Team(bench, stage, networks, stage.cloud.account_id, []).rows(forms, target)


@dataclass(frozen=True)
class _Team:
    """It has no scope file, and draws from the pool that the stage's ledger has been given."""

    bench: Workbench
    stage: Stage
    networks: int
    account: str
    taken: list[IPv4Network]

    def rows(self, forms: Iterable[_Form], target: int | None, where: str = "") -> Iterator[Row]:
        self.stage.subnetctl("provider", "install")
        empty = self.stage.bucket.read()
        for form in forms:
            applies, refreshes = self._measure(empty, form)
            work = f"`tofu apply` of {self.networks:,} networks {form.value}{where}"
            cost, result = _summary(applies)
            if target:
                yield Row(work, f"under {target} s", cost, result=result, met=cost.wall < target)
            else:
                yield Row(work, cost=cost, result=result)
            cost, result = _summary(refreshes)
            met = all((it.reads, it.writes) == (1, 0) for it in refreshes)
            yield Row("An empty plan of them", "reads the ledger once", cost, "", result, met)

    def _measure(self, empty: bytes, form: _Form) -> tuple[list["_Tofu"], list["_Tofu"]]:
        configuration = json.dumps(self._configuration(form), indent=2)
        name, key = self._object()
        applies, refreshes = [], []
        for _ in range(self.bench.runs):
            self.stage.cloud.api.client("s3").put_object(Bucket=name, Key=key, Body=empty)
            directory, _ = self.bench.room({})
            (directory / "main.tf.json").write_text(configuration)
            shutil.copytree(_MODULE, directory / "claim")
            self._tofu(directory, "init")
            applies.append(self._tofu(directory, "apply", "-auto-approve"))
            self._check(json.loads((directory / "terraform.tfstate").read_text()))
            refreshes.append(self._tofu(directory, "plan", "-detailed-exitcode"))
        return applies, refreshes

    def _configuration(self, form: _Form) -> dict[str, Any]:
        arguments = {
            "count": self.networks,
            "name": "net${count.index}",
            "pool": "network/company",
            "prefix_length": 20,
            "account": self.account,
            "region": REGION,
            "owner": "web",
            "zones": [REGION + letter for letter in ZONES],
            "subnets": _TIERS,
        }
        source = {"source": "terraform.local/subnetctl/subnetctl"}
        offer = {"offer": "${data.subnetctl_offer.net[count.index].token}"}
        blocks: dict[_Form, dict[str, Any]] = {
            _Form.PLAIN: {"resource": {"subnetctl_claim": {"net": arguments}}},
            _Form.MODULE: {"module": {"net": arguments | {"source": "./claim"}}},
            _Form.PAIR: {
                "data": {"subnetctl_offer": {"net": arguments}},
                "resource": {"subnetctl_claim": {"net": arguments | offer}},
            },
        }
        return {
            "terraform": {"required_providers": {"subnetctl": source}},
            "provider": {"subnetctl": {"ledger": self.stage.bucket.location, "scope": "team"}},
            **blocks[form],
        }

    def _object(self) -> tuple[str, str]:
        """The ledger's bucket and key."""
        name, _, key = self.stage.bucket.location.removeprefix("s3://").partition("/")
        return name, key

    def _tofu(self, directory: Path, *args: str) -> "_Tofu":
        bucket, path = self.stage.bucket, "/{}/{}".format(*self._object())
        bucket.api.log.clear()
        command = [find_program("tofu"), *args, "-input=false", "-no-color"]
        cost = measure(command, directory, self.stage.subnetctl.env, plugins=True).cost
        made = [call.operation for call in bucket.api.log if call.path == path]
        return _Tofu(cost, made.count(bucket.get_operation), made.count(bucket.put_operation))

    def _check(self, state: Any) -> None:
        managed = (it["instances"] for it in state["resources"] if it["mode"] == "managed")
        networks, subnets = [], []
        for claim in (it["attributes"] for instances in managed for it in instances):
            network = IPv4Network(claim["cidr"])
            own = [IPv4Network(it) for tier in claim["subnet_cidrs"].values() for it in tier]
            require(len(own) == len(_TIERS) * len(ZONES), f"{network} has {len(own)} subnets")
            require(all(it.subnet_of(network) for it in own), f"a subnet is outside {network}")
            networks.append(network)
            subnets += own
        require(len(networks) == self.networks, f"the state has {len(networks)} networks")
        check_apart([*networks, *self.taken])
        check_apart(subnets)
        entries = json.loads(self.stage.bucket.read())["allocations"]
        stored = sorted(IPv4Network(entry["cidr"]) for entry in entries)
        require(stored == sorted(networks + subnets), "the ledger and the state differ")


@dataclass(frozen=True)
class _Tofu:
    """A run, and its calls for the ledger itself."""

    cost: Cost
    reads: int
    writes: int


def _summary(runs: list[_Tofu]) -> tuple[Cost, str]:
    cost = Cost.median([run.cost for run in runs])
    reads, writes = median_low(it.reads for it in runs), median_low(it.writes for it in runs)
    calls = f"ledger reads: {reads}, writes: {writes}"
    return cost, f"the provider takes {duration(cost.plugin_cpu)} of the CPU; {calls}"
