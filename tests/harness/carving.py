"""Scope text for a network that is only reserved, and what Terraform would then build."""

from typing import Any

from harness.clouds import AwsCloud, AzureCloud, Cloud, GcpCloud
from harness.scope import table
from harness.subnetctl import Subnetctl

POOLS = table("[pools.eu]", cidrs=["10.16.0.0/12"]) + table(
    "[pools.pods]", cidrs=["100.64.0.0/10"], reused=True
)


def network_claim(cloud: Cloud, name: str, **fields: Any) -> str:
    """A /16 of the pool `eu`, unless fields differ."""
    place = {"account": cloud.account_id, "region": cloud.region}
    return table(f"[claims.{name}]", **{"pool": "eu", "prefix_length": 16, **place, **fields})


def extension(name: str, network: str, **fields: Any) -> str:
    """A /18 of the pool `pods`, unless fields differ."""
    fields = {"pool": "pods", "prefix_length": 18, **fields}
    return table(f"[claims.{name}]", extends=network, **fields)


def carved(cloud: Cloud, name: str, parent: str, **fields: Any) -> str:
    """One /24 for Terraform to build, unless fields differ. Its place is its parent's."""
    fields = {"mode": "allocate", "within": None, "region": None, **fields}
    return cloud.claim(name, f"claims.{parent}", **fields)


def zones(cloud: Cloud, letters: str) -> list[str] | None:
    """None on a cloud whose subnets have no zone."""
    return [cloud.region + letter for letter in letters] if cloud.provider == "aws" else None


def variable(subnetctl: Subnetctl, claim: str) -> Any:
    """What Terraform is given for a claim of one range."""
    (only,) = subnetctl("output", claim, "--format", "tfvars").json["subnetctl"][claim].values()
    return only


def module(subnetctl: Subnetctl, *args: str) -> Any:
    """What a Terraform module is given, by claim."""
    __tracebackhide__ = True
    return subnetctl("output", *args, "--format", "module").json["subnetctl_networks"]


def build_network(subnetctl: Subnetctl, cloud: Cloud, claim: str) -> str:
    given = variable(subnetctl, claim)
    if isinstance(cloud, GcpCloud):
        return cloud.api.estate.add_network(given["name"], description=_description(given))
    return cloud.add_network(given["name"], given["cidr"], given["tags"])


def build_subnet(subnetctl: Subnetctl, cloud: Cloud, network: str, claim: str) -> str:
    given = variable(subnetctl, claim)
    if isinstance(cloud, GcpCloud):
        return cloud.api.estate.add_subnet(
            network,
            given["name"],
            given["cidr"],
            secondary=given.get("secondary_ranges"),
            description=_description(given),
        )
    return cloud.add_subnet(network, given["name"], given["cidr"], given["tags"])


def add_range(cloud: Cloud, network: str, cidr: str) -> None:
    """Gives a VPC or a VNet a further range."""
    if isinstance(cloud, AwsCloud):
        cloud.api.client("ec2").associate_vpc_cidr_block(VpcId=network, CidrBlock=cidr)
    else:
        assert isinstance(cloud, AzureCloud)
        found = cloud.api.estate.network(network)
        found.properties["addressSpace"]["addressPrefixes"].append(cidr)
        found.touch()


def built(subnetctl: Subnetctl, *flags: str) -> dict[str, str | None]:
    """What `ledger list` shows on each claim's range."""
    rows = subnetctl.json("ledger", "list", *flags)["allocations"]
    return {row["claim"]: row["resource_id"] for row in rows}


def _description(given: Any) -> str:
    return f"hs-claim={given['tags']['hs-claim']}"
