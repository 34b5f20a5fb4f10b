"""The commands that judge an estate, where each network could be compared with each other."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench.measure import Cost, Run, require
from bench.report import Row
from bench.scenarios.growth import (
    _AWS,
    _LIMIT,
    _REGION,
    _SHRINK,
    Case,
    Json,
    _block,
    _cost,
    _sandbox,
    _vpc,
)
from bench.workbench import Workbench, timed
from harness import Subnetctl

_RANGE = "10.0.0.0/16"
_ATTACHMENT = "aws_ec2_transit_gateway_vpc_attachment"

Shape = Callable[[int], list[Json]]


def analysis(bench: Workbench) -> Iterator[Row]:
    """`check`, the gate, `adopt`, `triage` and others on ten times the networks or subnets."""
    for work, full_size, case in _cases():
        size = 2 * _SHRINK if bench.small else full_size
        whole, part = case(bench, size), case(bench, size // _SHRINK)
        cpu, memory = whole.cpu / part.cpu, whole.mib / part.mib
        target = f"{_LIMIT} times the CPU and memory of a tenth"
        ratio = f"{cpu:.1f} and {memory:.1f} times"
        yield Row(work.format(size), target, whole, ratio, met=max(cpu, memory) <= _LIMIT)


def _cases() -> Iterator[tuple[str, int, Case]]:
    yield "`check --connect`, two gateways with {0:,} VPCs on one range", 3_000, _connect
    yield "The gate, {0:,} new VPCs on the range of {0:,} others", 3_000, _gate_one_range
    yield "The gate, {0:,} attachments to one gateway", 3_000, _gate_attachments
    yield "The gate, {0:,} attachments of VPCs on one range", 3_000, _gate_collisions
    yield "The gate, {0:,} modules that each make a VPC and a subnet", 3_000, _gate_modules
    yield "The gate, {0:,} new VPCs by `for_each`, each attached", 3_000, _gate_new_spokes
    yield "The gate, {0:,} VPCs go with their subnets and {0:,} come", 3_000, _gate_turnover
    yield "`adopt`, {0:,} subnets of one VPC", 5_000, _adopt_subnets
    for name, shape in [("on one gateway", _spokes), ("on one range", _twins)]:
        for command, case in [
            ("adopt --all", _adopt_all),
            ("triage --all", _triage),
            ("check", _check),
            ("report", _report),
            ("usage", _usage),
            ("history", _history),
        ]:
            yield f"`{command}`, {{0:,}} VPCs {name}", 3_000, partial(case, shape)


def _connect(bench: Workbench, size: int) -> Cost:
    vpcs = [{**vpc, "peers": [f"tgw-{n % 2}"]} for n, vpc in enumerate(_twins(size))]

    def verify(run: Run) -> None:
        sides = [(1 + len(it["more_a"]), 1 + len(it["more_b"])) for it in run.json["collisions"]]
        require(sides == [(size // 2, size // 2)], f"`--connect` found {sides[:3]}")

    return _cost(bench, _estate(bench, vpcs), verify, "check", "--connect", "tgw-0", "tgw-1")


def _gate_one_range(bench: Workbench, size: int) -> Cost:
    changes = [_change("aws_vpc", n, cidr_block=_RANGE) for n in range(size)]
    return _gate(bench, _twins(size), changes, planned_overlap=size)


def _gate_attachments(bench: Workbench, size: int) -> Cost:
    first, *others = _spokes(size + 1)
    return _attach(bench, first, others)


def _gate_collisions(bench: Workbench, size: int) -> Cost:
    first, *others = _twins(size + 1)
    return _attach(bench, first, others, planned_overlap=size)


def _attach(bench: Workbench, spoke: Json, others: Sequence[Json], **errors: int) -> Cost:
    changes = [
        _change(_ATTACHMENT, n, vpc_id=vpc["id"], transit_gateway_id="tgw-0")
        for n, vpc in enumerate(others)
    ]
    vpcs = [{**spoke, "peers": ["tgw-0"]}, *({**vpc, "peers": []} for vpc in others)]
    return _gate(bench, vpcs, changes, (), **errors)


def _gate_modules(bench: Workbench, size: int) -> Cost:
    """The plan has no configuration, so each subnet's VPC is told by its range."""
    changes = [
        _change(type_, n, cidr_block=vpc["cidr"])
        for n, vpc in enumerate(_spokes(size))
        for type_ in ("aws_vpc", "aws_subnet")
    ]
    return _gate(bench, [], changes)


def _gate_new_spokes(bench: Workbench, size: int) -> Cost:
    first, *others = _spokes(size + 1)
    changes = [
        {**change, "address": f'{change["type"]}.this["{n}"]', "module_address": None}
        for n, vpc in enumerate(others)
        for change in (
            _change("aws_vpc", n, cidr_block=vpc["cidr"]),
            _change(_ATTACHMENT, n, transit_gateway_id="tgw-0"),
        )
    ]
    expressions = {"vpc_id": {"references": ["aws_vpc.this", "each.key"]}}
    block = {"address": f"{_ATTACHMENT}.this", "expressions": expressions}
    return _gate(bench, [first], changes, [block])


def _gate_turnover(bench: Workbench, size: int) -> Cost:
    vpcs, changes = _spokes(size), []
    for n, vpc in enumerate(vpcs):
        subnet = _subnet(vpc, 0)
        changes += [
            _change("aws_vpc", n, "delete", id=vpc["id"], cidr_block=vpc["cidr"]),
            _change(
                "aws_subnet",
                n,
                "delete",
                id=subnet["id"],
                vpc_id=vpc["id"],
                cidr_block=subnet["cidr"],
            ),
            _change("aws_vpc", size + n, cidr_block=_block("10.128.0.0/24", n)),
        ]
    return _gate(bench, vpcs, changes)


def _gate(
    bench: Workbench,
    vpcs: Sequence[Json],
    changes: Sequence[Json],
    blocks: Sequence[Json] = (),
    **errors: int,
) -> Cost:
    subnetctl = _estate(bench, vpcs)
    code = {"root_module": {"resources": blocks}}
    subnetctl.write("tfplan.json", json.dumps({"resource_changes": changes, "configuration": code}))

    def verify(run: Run) -> None:
        found = Counter(it["rule"] for it in run.json["findings"])
        require(found == errors, f"the gate found {found}")

    return _cost(bench, subnetctl, verify, "check", "--terraform-plan", "tfplan.json")


def _adopt_subnets(bench: Workbench, size: int) -> Cost:
    vpc = _vpc(0, "10.0.0.0/14")
    subnets = [_subnet(vpc, n) for n in range(size)]
    return _text(bench, _sandbox(bench, [vpc], subnets, _AWS), subnets, "adopt", vpc["id"])


def _adopt_all(shape: Shape, bench: Workbench, size: int) -> Cost:
    vpcs = shape(size)
    return _text(bench, _estate(bench, vpcs), vpcs, "adopt", "--all")


def _triage(shape: Shape, bench: Workbench, size: int) -> Cost:
    def verify(run: Run) -> None:
        require(len(run.json["networks"]) == size, "`triage` did not judge every network")

    return _cost(bench, _estate(bench, shape(size)), verify, "triage", "--all")


def _check(shape: Shape, bench: Workbench, size: int) -> Cost:
    def verify(run: Run) -> None:
        named = {id_ for it in run.json["findings"] for id_ in it["resource_ids"]}
        require(len(named) >= size, "`check` did not name what has no owner")

    return _cost(bench, _estate(bench, shape(size)), verify, "check")


def _report(shape: Shape, bench: Workbench, size: int) -> Cost:
    vpcs = shape(size)
    subnetctl = _estate(bench, vpcs)
    cost = bench.median(lambda: timed(subnetctl, "report", "--out", "report.html").cost)
    page = (subnetctl.directory / "report.html").read_text()
    require(vpcs[-1]["id"] in page, "the report lacks a network")
    return cost


def _usage(shape: Shape, bench: Workbench, size: int) -> Cost:
    vpcs = shape(size)
    return _text(bench, _estate(bench, vpcs), [_subnet(vpcs[0], 0)], "usage", vpcs[0]["id"])


def _history(shape: Shape, bench: Workbench, size: int) -> Cost:
    """All networks have appeared since the first read."""
    vpcs = shape(size)
    subnetctl = _estate(bench, vpcs)
    estate = (subnetctl.directory / "estate.json").read_text()
    subnetctl.write("estate.json", json.dumps({"networks": []}))
    timed(subnetctl, "inventory")
    subnetctl.write("estate.json", estate)
    return _text(bench, subnetctl, vpcs, "history", "10.0.0.0/8")


def _text(bench: Workbench, subnetctl: Subnetctl, rows: Sequence[Json], *command: str) -> Cost:
    """The output must have the range of the last of `rows`."""

    def once() -> Cost:
        run = timed(subnetctl, *command)
        require(rows[-1]["cidr"].encode() in run.stdout, f"`{command[0]}` left out a range")
        return run.cost

    return bench.median(once)


def _spokes(count: int) -> list[Json]:
    vpcs = [_vpc(n, _block("10.0.0.0/24", n)) for n in range(count)]
    return [{**vpc, "name": f"app-{n}", "peers": ["tgw-0"]} for n, vpc in enumerate(vpcs)]


def _twins(count: int) -> list[Json]:
    return [{**_vpc(n, _RANGE), "name": "main"} for n in range(count)]


def _estate(bench: Workbench, vpcs: Sequence[Json]) -> Subnetctl:
    return _sandbox(bench, vpcs, [_subnet(vpc, 0) for vpc in vpcs], _AWS)


def _subnet(vpc: Json, number: int) -> Json:
    return {
        "network_id": vpc["id"],
        "id": f"subnet-{vpc['id'][-8:]}{number:09x}",
        "zone": _REGION + "abc"[number % 3],
        "cidr": _block(vpc["cidr"].split("/")[0] + "/28", number),
    }


def _change(type_: str, number: int, action: str = "create", **values: str) -> Json:
    module = f"module.team[{number}]"
    change = {"actions": [action], "before" if action == "delete" else "after": values}
    place = {"address": f"{module}.{type_}.this", "module_address": module}
    return {**place, "mode": "managed", "type": type_, "change": change}
