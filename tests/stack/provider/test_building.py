"""With the AWS provider: examples/terraform/provider as it is shipped, and the gate on its plan."""

import json
from pathlib import Path

from emulators.aws import SPOKE
from harness.aws import zones
from harness.provider import NETWORK, Platform, block, claim, ranges


def built(platform: Platform) -> dict[str, str]:
    """The id of what is on each range."""
    ec2 = platform.aws.client("ec2", SPOKE)
    vpcs, subnets = ec2.describe_vpcs()["Vpcs"], ec2.describe_subnets()["Subnets"]
    return {it["CidrBlock"]: it.get("SubnetId", it["VpcId"]) for it in vpcs + subnets}


def gate(platform: Platform, *plans: Path) -> set[str]:
    """The rules that these plans break."""
    flags = [word for plan in plans for word in ("--terraform-plan", plan)]
    result = platform.subnetctl("check", *flags, "--json", code=None)
    assert result.json["coverage"]["ranges_checked"] > 0, result
    rules = {it["rule"] for it in result.json["findings"] if it["severity"] != "info"}
    assert result.code == (2 if rules else 0), result
    return rules


def plan_of_vpc(platform: Platform, cidr: str, *others: dict) -> Path:
    """The JSON of a plan that builds a VPC on a range, beside other changes."""
    change = {"actions": ["create"], "before": None, "after": {"cidr_block": cidr}}
    vpc = {"address": "aws_vpc.new", "mode": "managed", "type": "aws_vpc", "change": change}
    name = f"vpc-{len(others)}.json"
    return platform.subnetctl.write(name, json.dumps({"resource_changes": [*others, vpc]}))


def test_the_example_is_built_in_one_apply_and_destroyed(platform: Platform):
    platform.scope(reserved_only=True)
    platform.subnetctl("ledger", "refresh")
    root, empty = platform.example(), platform.ledger.read()

    root.plan()
    shown = {it["cidr_block"] for it in root.planned().values() if "cidr_block" in it}
    assert len(shown) == 5
    assert platform.ledger.read() == empty
    plan = root.directory / "tfplan.json"
    assert gate(platform, plan) == set()
    assert gate(platform, plan, plan_of_vpc(platform, "10.16.0.0/16")) == {"planned_overlap"}

    root.apply("tfplan")
    made = built(platform)
    assert made.keys() == shown == platform.held()
    root.assert_settled()
    rows = platform.subnetctl.json("ledger", "list", "--refresh")["allocations"]
    assert {row["cidr"]: row["resource_id"] for row in rows} == made

    root.apply("-destroy", "-refresh=false")
    assert (built(platform), platform.held()) == ({}, set())
    assert "10.16.0.0/16" in platform.quarantined()


def test_the_gate_takes_an_offer_back_from_quarantine_for_its_own_plan(platform: Platform):
    root = platform.team(claim("shop", offered=True))
    root.apply()
    cidr = root["shop"]["cidr"]
    root.apply("-destroy")
    assert gate(platform, plan_of_vpc(platform, cidr)) == {"planned_overlap"}

    root.plan()
    changes = json.loads(root.show().read_text())["resource_changes"]
    with_offer = plan_of_vpc(platform, cidr, *changes)
    assert gate(platform, with_offer) == set()

    # A rival has built on it since the plan was made.
    platform.aws.add_network(cidr, account=SPOKE)
    assert gate(platform, with_offer) == {"planned_overlap"}


def test_cidrs_adopts_a_built_vpc(platform: Platform):
    aws, private = platform.aws, ["10.20.64.0/20", "10.20.16.0/20"]
    vpc = aws.add_network("10.20.0.0/16", {"Name": "shop"}, account=SPOKE)
    for zone, cidr in zip(zones("ab"), private, strict=True):
        aws.add_subnet(vpc, cidr, zone=zone, account=SPOKE)
    platform.subnetctl("ledger", "refresh")
    subnets = {"private": {"cidrs": private}, "public": 24}
    pinned = {"prefix_length": None, "cidrs": ["10.20.0.0/16"], "subnets": subnets}
    root = platform.team(claim("shop", offered=True, **pinned))

    root.apply()

    shop = root["shop"]
    assert (shop["cidr"], shop["subnet_cidrs"]["private"]) == ("10.20.0.0/16", private)
    assert platform.held() == ranges(shop) > built(platform).keys()
    assert aws.calls("ec2:*", writes=True) == []
    root.assert_settled()


def test_the_module_passes_on_every_argument_and_output(platform: Platform):
    pods = {"pool": "network/pods", "prefix_length": 18, "zones": zones("ab")}
    root = platform.team(
        block('module "shop"', source="../claim", name="shop", **NETWORK),
        block(
            'module "pods"',
            source="../claim",
            name="pods",
            extends="claims.${module.shop.name}",
            subnets={"eks": 20},
            **pods,
        ),
        block('output "shop"', value="${module.shop}"),
    )
    platform.add_modules(root)

    root.plan()
    shown = set().union(*map(ranges, root.planned().values()))
    root.apply("tfplan")
    assert shown == platform.held()
    assert "100.64.0.0/18" in shown

    (schemas,) = root("providers", "schema", "-json").json["provider_schemas"].values()
    offer, allocation = (
        set(schemas["data_source_schemas"][f"subnetctl_{it}"]["block"]["attributes"])
        for it in ("offer", "allocation")
    )
    module = root.directory.parent / "claim"
    for argument in offer - {"token"}:
        assert (module / "main.tf").read_text().count(f"= var.{argument}\n") == 2, argument
    assert set(root("output", "-json", "shop").json) == allocation - {"scope"}
