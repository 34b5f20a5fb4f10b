"""The peers that read an organization, or a NetBox."""

import json
from pathlib import Path

from bench.ec2.stand_in import StandIn, role
from bench.estate import REGIONS, Counts
from bench.measure import Cost, measure, require
from bench.workbench import Workbench, check_counts
from emulators.netbox import NetBox

# Without transit gateway attachments, which c7n lists one gateway at a time: it does less than we.
_RESOURCES = ("vpc", "subnet", "route-table", "peering-connection")


def boto3_script(bench: Workbench, server: StandIn, *, all_regions: bool = False) -> Cost:
    script = Path(__file__).with_name("threaded_boto3.py").resolve()
    roles = map(role, server.estate.account_ids)
    run = measure(
        [bench.peers / "bin/python", script, "all" if all_regions else ",".join(REGIONS), *roles],
        *bench.room(server.environment),
    )
    found = run.json
    check_counts("boto3", Counts(len(found["Vpcs"]), len(found["Subnets"])), server.estate.counts)
    return run.cost


def c7n_org(bench: Workbench, server: StandIn) -> Cost:
    directory, env = bench.room(server.environment)
    accounts = [
        {"account_id": id_, "name": f"account-{id_}", "role": role(id_), "regions": list(REGIONS)}
        for id_ in server.estate.account_ids
    ]
    policies = [{"name": resource, "resource": f"aws.{resource}"} for resource in _RESOURCES]
    (directory / "accounts.yml").write_text(json.dumps({"accounts": accounts}))
    (directory / "policies.yml").write_text(json.dumps({"policies": policies}))

    arguments = ["run", "--config", "accounts.yml", "--use", "policies.yml", "--output-dir", "out"]
    run = measure([bench.peers / "bin/c7n-org", *arguments], directory, env, forks=True)

    def count(resource: str) -> int:
        files = directory.glob(f"out/*/*/{resource}/resources.json")
        return sum(len(json.loads(file.read_text())) for file in files)

    check_counts("c7n-org", Counts(count("vpc"), count("subnet")), server.estate.counts)
    return run.cost


def pynetbox(bench: Workbench, server: NetBox, *, threads: int) -> Cost:
    script = Path(__file__).with_name("list_prefixes.py").resolve()
    run = measure(
        [bench.peers / "bin/python", script, str(threads)], *bench.room(server.environment)
    )
    found, expected = len(set(run.json)), len(server.database.tables["prefixes"])
    require(found == expected, f"pynetbox found {found} of {expected} prefixes")
    return run.cost
