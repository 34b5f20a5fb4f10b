"""Reading many large Terraform states from files."""

import json
import shutil
from collections.abc import Iterator

from bench.measure import Cost, require
from bench.report import Row
from bench.workbench import Workbench, timed
from harness import table
from harness.states import resource, state

_SUBNETS = 10
_PLACEHOLDER = "NUMBER"


def states(bench: Workbench) -> Iterator[Row]:
    """`inventory` with 500 Terraform states of 5 MiB each. It needs 2.5 GiB of disk."""
    count, size = (8, 64 << 10) if bench.small else (500, 5 << 20)
    subnetctl = bench.subnetctl({}, table("[[terraform]]", state="states/*.tfstate"))
    template = _state_of(size)
    networks, subnets = [], []
    for number in range(count):
        subnetctl.write(f"states/{number}.tfstate", template.replace(_PLACEHOLDER, str(number)))
        start, network = f"10.{number // 16}", f"vpc-{number}"
        place = {"provider": "aws", "account": "111111111111", "region": "eu-central-1"}
        networks.append({**place, "id": network, "cidr": f"{start}.{number % 16 * 16}.0/20"})
        for n in range(_SUBNETS):
            cidr = f"{start}.{number % 16 * 16 + n}.0/24"
            subnets.append({"network_id": network, "id": f"subnet-{number}-{n}", "cidr": cidr})
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets}))

    def read() -> Cost:
        run = timed(subnetctl, "inventory", "--json", "--sandbox", "estate.json")
        managed = sum(row["managed_by"] is not None for row in run.json["subnets"])
        require(managed == len(subnets), f"the states hold {len(subnets)} subnets, not {managed}")
        return run.cost

    cost = bench.median(read)
    shutil.rmtree(subnetctl.directory / "states")
    work = f"`inventory --json`, {count} Terraform states of {size / 2**20:.2g} MiB"
    yield Row(work, "10 s, 200 MiB", cost, met=cost.wall < 10 and cost.mib < 200)


def _state_of(size: int) -> str:
    """A network and its subnets, among small resources of many short values, as real ones are."""
    own = [resource("aws_vpc.main", f"vpc-{_PLACEHOLDER}")]
    own += [resource(f"aws_subnet.s{n}", f"subnet-{_PLACEHOLDER}-{n}") for n in range(_SUBNETS)]
    policy = json.dumps({"Statement": [{"Effect": "Allow", "Action": ["s3:GetObject"]}] * 5})
    kinds: list[object] = [None, True, 443, "eu-central-1a", []]
    values = {f"setting_{n}": kinds[n % len(kinds)] for n in range(40)}
    other = resource("aws_instance.worker", "i-0123456789abcdef0", policy=policy, **values)
    each = len(state(other)) - len(state())
    return state(*own, *[other] * (size // each))
