"""Reading an AWS organization from the stand-in."""

import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from statistics import median
from typing import NamedTuple

from bench.ec2.stand_in import StandIn, accounts
from bench.ec2.traffic import LATENCY, Conditions, Traffic, busiest
from bench.estate import ALL_REGIONS, Counts, Estate
from bench.measure import Cost
from bench.peers import readers
from bench.report import Row, duration
from bench.workbench import Workbench, check_inventory, check_plan, timed
from harness import table

FLOOR = 2 * LATENCY
"""One round trip to assume the roles, and one to describe."""
HANDFUL = 6
STS_QUOTA = 600
"""Calls a second, for an account in a region."""

_CALM = Conditions()


class _Setup(NamedTuple):
    tls: bool = False
    all_regions: bool = False


_PLAIN = _Setup()
_TLS = _Setup(tls=True)
_TLS_ALL_REGIONS = _Setup(tls=True, all_regions=True)


class _Reading(NamedTuple):
    cost: Cost
    traffics: list[Traffic]
    """One for each run."""

    @property
    def calls(self) -> int:
        return max(traffic.actions.total() for traffic in self.traffics)

    @property
    def connections(self) -> float:
        return median(traffic.connections for traffic in self.traffics)

    @property
    def summary(self) -> str:
        unused = median(each.connections - each.used_connections for each in self.traffics)
        return f"{self.calls:,} calls on {self.connections:,.0f} connections, {unused:.0f} unused"

    def finished(self, but: frozenset[str]) -> float:
        """When the last reply went out, leaving some accounts aside."""
        return median(
            max(at for target, at in traffic.answered_at.items() if target.account not in but)
            for traffic in self.traffics
        )


def inventory(bench: Workbench) -> Iterator[Row]:
    """`inventory --json` of the estate, with default settings, over plain HTTP."""
    reading = _baseline(bench, _PLAIN)
    cost = reading.cost
    yield Row(
        f"`inventory --json`, {len(bench.estate.targets)} targets, plain HTTP",
        f"2 times the floor of {FLOOR:.2f} s, 200 MiB",
        cost,
        f"{cost.wall / FLOOR:.1f} times the floor",
        f"{bench.estate.counts}; {reading.summary}",
        cost.wall <= 2 * FLOOR and cost.mib < 200,
    )
    yield _manners("Its calls", reading)


def tls(bench: Workbench) -> Iterator[Row]:
    """The same over TLS."""
    reading = _baseline(bench, _TLS)
    times = reading.cost.wall / FLOOR
    yield Row(
        f"`inventory --json`, {len(bench.estate.targets)} targets, TLS",
        f"2.5 times the floor of {FLOOR:.2f} s",
        reading.cost,
        f"{times:.1f} times the floor",
        reading.summary,
        times <= 2.5,
    )


def all_regions(bench: Workbench) -> Iterator[Row]:
    """`regions = "all"`, where 13 of 17 regions are empty: a first run, and later ones."""
    most_calls = 40 * bench.estate.accounts
    floor = FLOOR + LATENCY  # Each account is asked for its regions.
    for protocol, named in (("TLS", _TLS), ("plain HTTP", _PLAIN)):
        setup = named._replace(all_regions=True)
        work = f'`regions = "all"`, {len(ALL_REGIONS)} an account, {protocol}'
        first = _read(bench, bench.estate, setup=setup, first_run=True)
        later = _baseline(bench, setup)
        yield Row(
            f"{work}, first run",
            f"{most_calls:,} calls",
            first.cost,
            f"{first.cost.wall / floor:.1f} times the floor",
            first.summary,
            first.calls <= most_calls,
        )
        yield Row(
            f"{work}, after an earlier run",
            f"2 times the floor of {floor:.2f} s",
            later.cost,
            f"{later.cost.wall / floor:.1f} times the floor",
            later.summary,
            later.cost.wall <= 2 * floor,
        )


def four_at_a_time(bench: Workbench) -> Iterator[Row]:
    """`inventory --json` at `--parallelism 4`."""
    cost = _read(bench, bench.estate, "--parallelism", "4").cost
    ratio = f"{cost.wall / _baseline(bench, _PLAIN).cost.wall:.1f} times the default"
    yield Row("`inventory --json --parallelism 4`", "", cost, ratio, str(bench.estate.counts))


def against_boto3(bench: Workbench) -> Iterator[Row]:
    """A threaded boto3 script on the same estate, over plain HTTP."""
    yield _peer(bench, "A threaded boto3 script, plain HTTP", readers.boto3_script)


def against_boto3_over_tls(bench: Workbench) -> Iterator[Row]:
    """The script over TLS."""
    yield _peer(bench, "A threaded boto3 script, TLS", readers.boto3_script, _TLS)


def against_boto3_in_all_regions(bench: Workbench) -> Iterator[Row]:
    """The script over TLS, in all regions."""
    script = partial(readers.boto3_script, all_regions=True)
    yield _peer(bench, "A threaded boto3 script, TLS, all regions", script, _TLS_ALL_REGIONS)


def against_c7n_org(bench: Workbench) -> Iterator[Row]:
    """Cloud Custodian's c7n-org on the same estate."""
    yield _peer(bench, "c7n-org", readers.c7n_org)


def large(bench: Workbench) -> Iterator[Row]:
    """Ten times the estate."""
    estate = bench.estate.times(10)
    reading = _read(bench, estate)
    yield Row(
        f"Ten times the estate, {len(estate.targets):,} targets",
        "10 s, 400 MiB",
        reading.cost,
        "",
        f"{estate.counts}; {reading.summary}",
        reading.cost.wall <= 10 and reading.cost.mib < 400,
    )
    yield _manners("Its calls", reading)


def throttled(bench: Workbench) -> Iterator[Row]:
    """A tenth of the accounts throttled twice on each call."""
    slow = frozenset(bench.estate.account_ids[::10])
    reading = _read(bench, bench.estate, conditions=Conditions(throttled=slow))
    others, usual = reading.finished(but=slow), _baseline(bench, _PLAIN).finished(but=slow)
    yield Row(
        "A tenth of the accounts throttled twice on each call",
        "complete, 10 s; the others at most one call later",
        reading.cost,
        f"the others take {others / usual:.2f} times as long",
        f"complete; the others in {duration(others)}",
        reading.cost.wall < 10 and others <= usual + LATENCY,
    )


def few_files(bench: Workbench) -> Iterator[Row]:
    """With 256 as the soft and hard limit on open files."""
    cost = _read(bench, bench.estate, files=256).cost
    ratio = f"{cost.wall / _baseline(bench, _PLAIN).cost.wall:.1f} times the default"
    yield Row("With `ulimit -n 256`", "complete", cost, ratio, "complete", met=True)


def hung(bench: Workbench) -> Iterator[Row]:
    """One target never answers."""
    estate, timeout, grace = bench.estate, 5, 4 * FLOOR
    conditions = Conditions(hung=estate.targets[len(estate.targets) // 2])
    # After an earlier run, the target would still have its rows.
    flags = ("--timeout", f"{timeout}s")
    cost = _read(bench, estate, *flags, conditions=conditions, first_run=True).cost
    yield Row(
        f"One target never answers, `--timeout {timeout}s`",
        f"two time-outs, as a read is tried twice, plus {grace:.0f} s; the rest complete",
        cost,
        f"{cost.wall / timeout:.1f} times the time-out",
        "the rest complete",
        cost.wall <= 2 * timeout + grace,
    )


def plan_target(bench: Workbench) -> Iterator[Row]:
    """`plan --target` for one claim, where every target has one."""
    networks = list({network.target: network for network in bench.estate}.values())
    claims = [
        table(
            f"[claims.in-{network.name}]",
            network=network.id,
            account=network.target.account,
            region=network.target.region,
            zones=[network.target.zone(0)[0]],
            prefix_length=26,
            owner="team-bench",
        )
        for network in networks
    ]
    chosen = networks[len(networks) // 2]

    with StandIn(bench.estate) as server:
        subnetctl = bench.subnetctl(server.environment, accounts(bench.estate), *claims)

        def plan() -> Cost:
            server.begin(_CALM)
            run = timed(subnetctl, "plan", "--json", "--target", f"claims.in-{chosen.name}")
            check_plan(run, creates=1)
            return run.cost

        # The first run has to ask every target whether it has routes.
        plan()
        cost = bench.median(plan)
        traffic = server.traffic()
    yield Row(
        f"`plan --target` for one of {len(claims)} claims",
        "reads one target",
        cost,
        f"{cost.wall / FLOOR:.1f} times the floor",
        f"read {len(traffic.calls)} of {len(networks)} targets",
        set(traffic.calls) == {chosen.target},
    )


@cache
def _baseline(bench: Workbench, setup: _Setup) -> _Reading:
    return _read(bench, bench.estate, setup=setup)


def _stand_in(bench: Workbench, estate: Estate, setup: _Setup) -> StandIn:
    return StandIn(estate, bench.authority() if setup.tls else None)


def _read(
    bench: Workbench,
    estate: Estate,
    *flags: str,
    setup: _Setup = _PLAIN,
    conditions: Conditions = _CALM,
    files: int | None = None,
    first_run: bool = False,
) -> _Reading:
    """Each run has the state directory of the one before, or with `first_run`, none."""
    expected = Counts.of(network for network in estate if network.target != conditions.hung)
    unread, code = (1, 3) if conditions.hung else (0, 0)
    traffics = []
    with _stand_in(bench, estate, setup) as server:
        scope = accounts(estate, all_regions=setup.all_regions)
        subnetctl = bench.subnetctl(server.environment, scope)
        if not first_run:
            server.begin(Conditions(latency=0))
            timed(subnetctl, "inventory", "--json")

        def read() -> Cost:
            if first_run:
                shutil.rmtree(subnetctl.directory / ".subnetctl", ignore_errors=True)
            server.begin(conditions)
            run = timed(subnetctl, "inventory", "--json", *flags, codes=[code], files=files)
            traffics.append(server.traffic())
            check_inventory(run, expected, unread=unread)
            return run.cost

        return _Reading(bench.median(read), traffics)


def _manners(work: str, reading: _Reading) -> Row:
    calls = max(max(traffic.calls.values()) for traffic in reading.traffics)
    at_once = max(traffic.most_at_once for traffic in reading.traffics)
    rate = max(busiest(traffic.assumed_at, 1) for traffic in reading.traffics)
    return Row(
        work,
        f"{HANDFUL} at once in a target; {STS_QUOTA} AssumeRole a second",
        result=f"{calls} a target, {at_once} at once; {rate} AssumeRole a second",
        met=at_once <= HANDFUL and rate <= STS_QUOTA,
    )


def _peer(
    bench: Workbench,
    name: str,
    read: Callable[[Workbench, StandIn], Cost],
    setup: _Setup = _PLAIN,
) -> Row:
    ours = _baseline(bench, setup).cost
    with _stand_in(bench, bench.estate, setup) as server:
        theirs = read(bench, server)
        summary = _Reading(theirs, [server.traffic()]).summary
    return Row(
        name,
        "",
        theirs,
        f"we are {theirs.wall / ours.wall:.1f} times as fast",
        f"the same counts; {summary}",
    )
