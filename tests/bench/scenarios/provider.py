"""Networks with their subnets, reserved by OpenTofu through our provider, in Moto's S3."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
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


def hundred(bench: Workbench) -> Iterator[Row]:
    """100 networks with nine subnets each in one `tofu apply`, and a refresh of them."""
    yield from _in_empty_pool(bench, 10 if bench.small else 100, _TARGET)


def around_publication(bench: Workbench) -> Iterator[Row]:
    """The same around all that another scope has published."""
    publisher = Publisher(bench.estate, outside=2_000 if bench.small else 100_000)
    with open_stage(bench) as stage:
        publish(bench, stage, publisher)
        networks, account = 10 if bench.small else 100, publisher.estate.account_ids[0]
        team = _Team(bench, stage, networks, account, [*publisher.ranges()])
        yield from team.rows(f", around {publisher}", _TARGET)


def thousand(bench: Workbench) -> Iterator[Row]:
    """Ten times as many, once."""
    yield from _in_empty_pool(replace(bench, runs=1), 30 if bench.small else 1_000, None)


def _in_empty_pool(bench: Workbench, networks: int, target: int | None) -> Iterator[Row]:
    with open_stage(bench) as stage:
        parts = stage.cloud.account(writable=False), table("[pools.company]", cidrs=["10.0.0.0/8"])
        stage.subnetctl.scope(*parts, name="network", ledger=stage.bucket.location)
        stage.subnetctl("ledger", "refresh")
        yield from _Team(bench, stage, networks, stage.cloud.account_id, []).rows("", target)


@dataclass(frozen=True)
class _Team:
    """It has no scope file, and draws from the pool that the stage's ledger has been given."""

    bench: Workbench
    stage: Stage
    networks: int
    account: str
    taken: list[IPv4Network]

    def rows(self, where: str, target: int | None) -> Iterator[Row]:
        self.stage.subnetctl("provider", "install")
        empty = self.stage.bucket.read()
        for offers in (False, True):
            applies, refreshes = self._measure(empty, offers)
            how = "with offers" if offers else "without offers"
            work = f"`tofu apply` of {self.networks:,} networks {how}{where}"
            cost, result = _summary(applies)
            if target:
                yield Row(work, f"under {target} s", cost, result=result, met=cost.wall < target)
            else:
                yield Row(work, cost=cost, result=result)
            cost, result = _summary(refreshes)
            met = all((it.reads, it.writes) == (1, 0) for it in refreshes)
            yield Row("An empty plan of them", "reads the ledger once", cost, "", result, met)

    def _measure(self, empty: bytes, offers: bool) -> tuple[list["_Tofu"], list["_Tofu"]]:
        configuration = json.dumps(self._configuration(offers), indent=2)
        name, key = self._object()
        applies, refreshes = [], []
        for _ in range(self.bench.runs):
            self.stage.cloud.api.client("s3").put_object(Bucket=name, Key=key, Body=empty)
            directory, _ = self.bench.room({})
            (directory / "main.tf.json").write_text(configuration)
            self._tofu(directory, "init")
            applies.append(self._tofu(directory, "apply", "-auto-approve"))
            self._check(json.loads((directory / "terraform.tfstate").read_text()))
            refreshes.append(self._tofu(directory, "plan", "-detailed-exitcode"))
        return applies, refreshes

    def _configuration(self, offers: bool) -> dict[str, Any]:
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
        offer = {"offer": "${data.subnetctl_offer.net[count.index].token}"} if offers else {}
        return {
            "terraform": {"required_providers": {"subnetctl": source}},
            "provider": {"subnetctl": {"ledger": self.stage.bucket.location, "scope": "team"}},
            "resource": {"subnetctl_claim": {"net": arguments | offer}},
            **({"data": {"subnetctl_offer": {"net": arguments}}} if offers else {}),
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
        (claims,) = (it["instances"] for it in state["resources"] if it["mode"] == "managed")
        networks, subnets = [], []
        for claim in (it["attributes"] for it in claims):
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
