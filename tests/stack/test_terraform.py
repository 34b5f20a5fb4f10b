"""examples/terraform as it is shipped: applied with OpenTofu against Moto, or else validated."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Subnetctl, find_program, table
from harness.carving import extension
from harness.ledgers import DEFAULT_LEDGER
from harness.tofu import tofu_environment

EXAMPLES = Path(__file__).parents[2] / "examples/terraform"
ACCOUNT = "123456789012"
OUTPUT = ("output", "shop", "shop-*", "--format", "tfvars")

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


def test_a_vpc_is_built_in_one_round_and_grows(subnetctl: Subnetctl, aws: Aws):
    tofu = copy_example(subnetctl, ".", "aws")
    subnetctl.env |= aws.credentials(ACCOUNT)
    aws.add_network("10.16.0.0/16", {"Name": "old"}, account=ACCOUNT)
    scope = subnetctl.directory / "subnetctl.toml"

    def built() -> dict[str, tuple[str, str]]:
        rows = subnetctl.json("inventory", "--owner", "team-shop")["subnets"]
        return {row["id"]: (row["zone"], row["cidr"]) for row in rows}

    subnetctl.apply()
    assert aws.calls(writes=True) == []
    tofu("plan", "-out", "tfplan")
    subnetctl.write("tfplan.json", tofu("show", "-json", "-plan=tfplan"))
    assert subnetctl.json("check", "--terraform-plan", "tfplan.json")["findings"] == []
    assert "11 added, 0 changed, 0 destroyed" in tofu("apply", "-auto-approve")
    first = built()
    tiers = [
        ["0.0/24", "1.0/24", "2.0/24"],
        ["16.0/20", "32.0/20", "48.0/20"],
        ["3.0/24", "4.0/24", "5.0/24"],
    ]
    assert set(first.values()) == {
        (f"eu-central-1{zone}", f"10.17.{rest}")
        for tier in tiers
        for zone, rest in zip("abc", tier, strict=True)
    }
    assert_fulfilled(subnetctl)
    tofu("plan", "-detailed-exitcode")

    # A tier in each of the first range, the pod range and a further one.
    tier = {"mode": "allocate", "prefix_length": 24, "owner": "team-shop"}
    append(
        scope,
        extension("shop-more", "claims.shop", pool="prod-eu"),
        table("[claims.shop-batch]", network="claims.shop-more", zones=["eu-central-1a"], **tier),
        table("[claims.shop-cache]", network="claims.shop", zones=["eu-central-1b"], **tier),
        table("[claims.shop-nodes]", network="claims.shop-pods", zones=["eu-central-1a"], **tier),
    )
    subnetctl.apply()
    assert "4 added, 0 changed, 0 destroyed" in tofu("apply", "-auto-approve")
    (zone_id,) = subnetctl(*OUTPUT).json["subnetctl"]["shop-batch"]

    # A zone that is put first shifts nothing, and a rename changes only tags.
    edit(scope, 'zones = ["eu-central-1b"]', 'zones = ["eu-central-1a", "eu-central-1b"]')
    edit(scope, "[claims.shop-batch]", '[claims.shop-jobs]\npreviously = "shop-batch"')
    old, new = (f'aws_subnet.shop["shop-{name}/{zone_id}"]' for name in ("batch", "jobs"))
    append(subnetctl.directory / "main.tf", f"moved {{\n  from = {old}\n  to = {new}\n}}\n")
    subnetctl.apply()
    assert "1 added, 1 changed, 0 destroyed" in tofu("apply", "-auto-approve")
    assert first.items() < built().items()
    assert_fulfilled(subnetctl)

    # The markers that Terraform set bring a lost ledger back.
    before = subnetctl(*OUTPUT).stdout
    (subnetctl.directory / DEFAULT_LEDGER).unlink()
    subnetctl.apply()
    assert subnetctl(*OUTPUT).stdout == before


def test_the_google_example(subnetctl: Subnetctl, gcp: Gcp):
    tofu = copy_example(subnetctl, "google", "google")
    subnetctl.apply()
    tofu("validate")

    shop, subnetworks = evaluate(tofu, "[local.network, local.subnetworks]")
    assert set(subnetworks["shop-gke"]["secondary_ranges"]) == {"pods", "services"}
    network = gcp.estate.add_network("shop", description=f"hs-claim={shop['tags']['hs-claim']}")
    for given in subnetworks.values():
        gcp.estate.add_subnet(
            network,
            given["name"],
            given["cidr"],
            region="europe-west3",
            secondary=given["secondary_ranges"],
            description=f"hs-claim={given['tags']['hs-claim']}",
        )
    assert_fulfilled(subnetctl)


def test_the_azure_example(subnetctl: Subnetctl, azure: Azure):
    tofu = copy_example(subnetctl, "azure", "azurerm")
    subnetctl.apply()
    tofu("validate")

    ranges, tags, subnets = evaluate(
        tofu,
        '[[for claim in local.ranges : var.subnetctl[claim]["default"].cidr], '
        "merge(local.network.tags, local.subnet_tags), local.subnets]",
    )
    assert ranges == ["10.16.0.0/16", "100.64.0.0/18"]
    network = azure.estate.add_network("shop", ranges, tags)
    for given in subnets.values():
        azure.estate.add_subnet(network, given["name"], given["cidr"])
    assert_fulfilled(subnetctl)
