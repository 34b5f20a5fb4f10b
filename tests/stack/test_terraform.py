"""examples/terraform as it is shipped: applied with OpenTofu against Moto, or else validated."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from botocore.exceptions import ClientError

from emulators.aws import REGION, Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Subnetctl, find_program, table
from harness.carving import extension
from harness.ledgers import DEFAULT_LEDGER
from harness.tofu import run_tofu, tofu_environment

EXAMPLES = Path(__file__).parents[2] / "examples/terraform"
ACCOUNT = "123456789012"
OUTPUT = ("output", "shop", "--format", "module")

DUAL_STACK = """
provider "aws" {
  region = "eu-central-1"
}
variable "subnetctl_networks" {}
locals {
  shop = var.subnetctl_networks["shop"]
}
resource "aws_vpc" "shop" {
  cidr_block        = local.shop.cidr
  ipv6_cidr_block   = local.shop.ipv6_cidr
  ipv6_ipam_pool_id = "ipam-pool-0123456789abcdef0"
  tags              = local.shop.network_tags
}
resource "aws_subnet" "private" {
  count             = length(local.shop.zones)
  vpc_id            = aws_vpc.shop.id
  availability_zone = local.shop.zones[count.index]
  cidr_block        = local.shop.subnet_cidrs.private[count.index]
  ipv6_cidr_block   = local.shop.subnet_ipv6_cidrs.private[count.index]
  tags              = local.shop.subnet_tags.private
}
"""

Tofu = Callable[..., str]


def copy_example(subnetctl: Subnetctl, directory: str, provider: str) -> Tofu:
    """Gives OpenTofu in a copy of an example, run on what `subnetctl output` has at the time."""
    program = find_program("tofu")
    for name in ("main.tf", "subnetctl.toml"):
        shutil.copy(EXAMPLES / directory / name, subnetctl.directory)

    def run(*args: str, stdin: str = "") -> str:
        subnetctl.write("subnetctl.auto.tfvars.json", subnetctl(*OUTPUT).stdout)
        done = subprocess.run(
            [program, *args, "-no-color"],
            cwd=subnetctl.directory,
            env=tofu_environment(subnetctl, provider),
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if (module := EXAMPLES / directory / "vpc").exists():
        shutil.copytree(module, subnetctl.directory / "vpc")
        run_tofu(subnetctl, provider, "get")
    return run


def evaluate(tofu: Tofu, expression: str):
    """`validate` ignores the variable's value; this reads it, and calls no cloud."""
    printed = tofu("console", stdin=f"jsonencode({expression})")
    return json.loads(json.loads(printed.splitlines()[-1]))


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def append(path: Path, *parts: str) -> None:
    path.write_text("\n".join([path.read_text(), *parts]))


def assert_fulfilled(subnetctl: Subnetctl) -> None:
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []
    assert {row["built"] for row in subnetctl.json("ledger", "list")["allocations"]} == {True}


def zones(letters: str) -> str:
    return json.dumps([REGION + letter for letter in letters])


def destroyed(subnetctl: Subnetctl, tofu: Tofu) -> set[str]:
    """The ranges of what Terraform's plan destroys or replaces. Its JSON is left in tfplan.json."""
    tofu("plan", "-out", "tfplan", "-refresh=false")
    shown = subnetctl.write("tfplan.json", tofu("show", "-json", "-plan=tfplan"))
    changes = [it["change"] for it in json.loads(shown.read_text())["resource_changes"]]
    return {it["before"]["cidr_block"] for it in changes if "delete" in it["actions"]}


def shifted(subnetctl: Subnetctl) -> set[str]:
    """The ranges of what subnetctl's plan says that Terraform would replace."""
    warnings = subnetctl.json("plan", "--allow-release")["warnings"]
    (warning,) = [it for it in warnings if it["reason"] == "list_shifts"]
    return set(re.findall(r"[\d.]+/\d+", warning["message"]))


def test_a_vpc_is_built_grows_and_is_released(subnetctl: Subnetctl, aws: Aws):
    tofu = copy_example(subnetctl, ".", "aws")
    subnetctl.env |= aws.credentials(ACCOUNT)
    aws.add_network("10.16.0.0/16", {"Name": "old"}, account=ACCOUNT)
    scope = subnetctl.directory / "subnetctl.toml"
    without_claims = scope.read_text().partition("[claims.")[0]

    def built() -> dict[str, tuple[str, str]]:
        rows = subnetctl.json("inventory", "--owner", "team-shop")["subnets"]
        return {row["id"]: (row["name"], row["cidr"]) for row in rows}

    edit(scope, zones("abc"), zones("ba"))
    subnetctl.apply()
    assert aws.calls(writes=True) == []
    assert destroyed(subnetctl, tofu) == set()
    assert subnetctl.json("check", "--terraform-plan", "tfplan.json")["findings"] == []
    assert "10 added, 0 changed, 0 destroyed" in tofu("apply", "tfplan")
    first = built()
    tiers = {
        "database": ["10.17.0.0/24", "10.17.1.0/24"],
        "private": ["10.17.16.0/20", "10.17.32.0/20"],
        "public": ["10.17.2.0/24", "10.17.3.0/24"],
        "intra": ["100.64.0.0/20", "100.64.16.0/20"],
    }
    assert dict(first.values()) == {
        f"shop-{tier}-{REGION}{zone}": cidr
        for tier, cidrs in tiers.items()
        for zone, cidr in zip("ba", cidrs, strict=True)
    }
    assert_fulfilled(subnetctl)

    # A zone at the end and a further range replace nothing, and a rename changes only tags.
    edit(scope, zones("ba"), zones("bac"))
    edit(scope, "[claims.shop-pods]", '[claims.shop-nodes]\npreviously = "shop-pods"')
    append(scope, extension("shop-more", "claims.shop", pool="prod-eu"))
    assert "list_shifts" not in [it["reason"] for it in subnetctl.json("plan")["warnings"]]
    subnetctl.apply()
    assert "5 added, 2 changed, 0 destroyed" in tofu("apply", "-auto-approve")
    assert first.items() < built().items()
    assert_fulfilled(subnetctl)

    # The markers that Terraform set bring a lost ledger back. A further range has none.
    before = subnetctl(*OUTPUT).json
    (more,) = subnetctl.json("output", "shop-more")["allocations"]
    (subnetctl.directory / DEFAULT_LEDGER).unlink()
    scope.write_text(scope.read_text().partition("[claims.shop-more]")[0])
    subnetctl.apply()
    pinned = {"extends": "claims.shop", "pool": "prod-eu", "cidrs": [more["cidr"]]}
    append(scope, table("[claims.shop-more]", **pinned))
    subnetctl.apply()
    assert subnetctl(*OUTPUT).json == before

    # Terraform replaces just what the plan names when two zones change places.
    edit(scope, zones("bac"), zones("abc"))
    said = shifted(subnetctl)
    subnetctl.apply()
    assert said == destroyed(subnetctl, tofu) == {cidr for _, cidr in first.values()}

    # And when one is dropped from the middle.
    edit(scope, zones("abc"), zones("bac"))
    subnetctl.apply()
    edit(scope, zones("bac"), zones("bc"))
    said = shifted(subnetctl)
    subnetctl.apply("--allow-release")
    assert said == destroyed(subnetctl, tofu)

    def releases(wording: str) -> set[bool]:
        assert wording in subnetctl("plan", "--allow-release").stdout
        return {it["built"] for it in subnetctl.json("plan", "--allow-release")["actions"]}

    scope.write_text(without_claims)
    assert releases("(in use)") == {True}
    assert "15 destroyed" in tofu("destroy", "-auto-approve", "-refresh=false")
    assert releases("(nothing is built on it)") == {False}
    subnetctl.apply("--allow-release")
    assert subnetctl.json("ledger", "list")["allocations"] == []


def test_ipv6_is_built_in_the_same_round(subnetctl: Subnetctl, aws: Aws):
    subnetctl.env |= aws.credentials(ACCOUNT)
    subnetctl.scope(
        table("[[aws.accounts]]", id=ACCOUNT, regions=[REGION]),
        table("[pools.company]", cidrs=["10.16.0.0/12", "2001:db8::/48"]),
        table("[claims.shop]", pool="company", prefix_length=16, ipv6_pool="company"),
        f"zones = {zones('ba')}\nsubnets.private = 20",
    )
    subnetctl.apply()
    subnetctl.write("main.tf", DUAL_STACK)
    subnetctl.write("subnetctl.auto.tfvars.json", subnetctl(*OUTPUT).stdout)
    run_tofu(subnetctl, "aws", "plan", "-out", "tfplan")
    shown = run_tofu(subnetctl, "aws", "show", "-json", "tfplan")
    gate = subnetctl.json("check", "--terraform-plan", subnetctl.write("tfplan.json", shown))
    assert (gate["findings"], gate["coverage"]["ranges_checked"]) == ([], 6)

    # The provider waits in vain for Moto to associate a /64, so the test builds what was planned.
    *subnets, shop = (it["change"]["after"] for it in json.loads(shown)["resource_changes"])
    assert shop["ipv6_cidr_block"] == "2001:db8::/56"
    vpc = aws.add_network(shop["cidr_block"], shop["tags"], account=ACCOUNT)
    ec2 = aws.client("ec2", account=ACCOUNT)
    # Moto adds the block, and then refuses its own route to it.
    with suppress(ClientError):
        ec2.associate_vpc_cidr_block(VpcId=vpc, CidrBlock=shop["ipv6_cidr_block"])
    for subnet in subnets:
        tags = [{"Key": key, "Value": value} for key, value in subnet["tags"].items()]
        ec2.create_subnet(
            VpcId=vpc,
            AvailabilityZone=subnet["availability_zone"],
            CidrBlock=subnet["cidr_block"],
            Ipv6CidrBlock=subnet["ipv6_cidr_block"],
            TagSpecifications=[{"ResourceType": "subnet", "Tags": tags}],
        )

    rows = subnetctl.json("inventory", "--network", vpc)["subnets"]
    assert {row["zone"]: row["cidrs"] for row in rows} == {
        f"{REGION}b": ["10.16.0.0/20", "2001:db8::/64"],
        f"{REGION}a": ["10.16.16.0/20", "2001:db8:0:1::/64"],
    }
    assert_fulfilled(subnetctl)


def test_the_google_example(subnetctl: Subnetctl, gcp: Gcp):
    tofu = copy_example(subnetctl, "google", "google")
    subnetctl.apply()
    tofu("validate")

    shop = evaluate(tofu, "local.shop")
    secondary = shop["subnet_secondary_ranges"]
    assert set(secondary["gke"]) == {"pods", "services"}
    marker = shop["network_tags"]["hs-claim"]
    network = gcp.estate.add_network("shop", description=f"hs-claim={marker}")
    for key, (cidr,) in shop["subnet_cidrs"].items():
        gcp.estate.add_subnet(
            network,
            shop["subnet_names"][key],
            cidr,
            region=shop["subnet_regions"][key],
            secondary=secondary.get(key, {}),
            description=f"hs-claim={shop['subnet_tags'][key]['hs-claim']}",
        )
    assert_fulfilled(subnetctl)


def test_the_azure_example(subnetctl: Subnetctl, azure: Azure):
    tofu = copy_example(subnetctl, "azure", "azurerm")
    subnetctl.apply()
    tofu("validate")

    shop, subnet_tags = evaluate(tofu, "[local.shop, local.subnet_tags]")
    ranges = [shop["cidr"], *shop["further_cidrs"]]
    assert ranges == ["10.16.0.0/16", "100.64.0.0/18"]
    network = azure.estate.add_network("shop", ranges, shop["network_tags"] | subnet_tags)
    for key, (cidr,) in shop["subnet_cidrs"].items():
        azure.estate.add_subnet(network, shop["subnet_names"][key], cidr)
    assert_fulfilled(subnetctl)
