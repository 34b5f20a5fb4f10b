"""The migration guide and the gate's recipes, with OpenTofu and the AWS provider against Moto."""

import json
import re
import shutil
import subprocess
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest
import yaml

from emulators.aws import HUB, REGION, SPOKE, Aws
from harness import Subnetctl, find_program, table
from harness.tofu import run_tofu

EXAMPLES = Path(__file__).parents[2] / "examples"
ACCOUNT = "123456789012"
PROVIDER = f'provider "aws" {{\n  region = "{REGION}"\n}}\n'

BEFORE = """
locals {
  zones  = ["eu-central-1a", "eu-central-1b"]
  ranges = cidrsubnets("10.20.0.0/16", 4, 4, 8, 8)
}
resource "aws_vpc" "main" {
  cidr_block = "10.20.0.0/16"
  tags       = { Name = "shop" }
}
resource "aws_subnet" "private" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  availability_zone = local.zones[count.index]
  cidr_block        = local.ranges[count.index]
  tags              = { Name = "Private ${count.index + 1}", "hs/owner" = "team-shop" }
}
resource "aws_subnet" "public" {
  for_each          = { for at, zone in local.zones : zone => local.ranges[at + 2] }
  vpc_id            = aws_vpc.main.id
  availability_zone = each.key
  cidr_block        = each.value
  tags              = { Name = "shop-public-${each.key}", "kubernetes.io/role/elb" = "1" }
}
"""

# The addresses that `adopt --format moved` leads to.
KEYED = """
variable "subnetctl" {}
resource "aws_vpc" "shop" {
  cidr_block = var.subnetctl["shop"]["default"].cidr
  tags       = var.subnetctl["shop"]["default"].tags
}
resource "aws_subnet" "shop" {
  for_each = merge([
    for claim, zones in var.subnetctl : {
      for id, subnet in zones : "${claim}/${id}" => subnet if id != "default"
    }
  ]...)
  vpc_id            = aws_vpc.shop.id
  availability_zone = each.value.zone
  cidr_block        = each.value.cidr
  tags              = each.value.tags
}
"""

# Neither the zones nor any list is sorted.
MODULE = """
module "vpc" {
  source                = "./vpc"
  name                  = "shop"
  cidr                  = "10.20.0.0/16"
  secondary_cidr_blocks = ["100.64.0.0/16"]
  azs                   = ["eu-central-1c", "eu-central-1a", "eu-central-1b"]
  public_subnets        = ["10.20.9.0/24", "10.20.200.0/24", "10.20.1.0/24"]
  private_subnets       = ["10.20.64.0/20", "10.20.32.0/20", "10.20.128.0/19"]
  database_subnets      = ["10.20.7.0/24", "10.20.5.0/24"]
  intra_subnets         = ["100.64.128.0/18", "100.64.0.0/18"]
  vpc_tags              = { "hs/owner" = "team-shop", backup = "daily" }
  public_subnet_tags    = { "kubernetes.io/role/elb" = "1" }
}
"""

COLLIDING = """
resource "aws_vpc" "staging" {
  cidr_block = "10.20.0.0/16"
}
resource "aws_subnet" "staging" {
  vpc_id     = aws_vpc.staging.id
  cidr_block = cidrsubnet(aws_vpc.staging.cidr_block, 8, 0)
}
"""

TEMPLATE_KEYS = """
resource "aws_vpc" "main" {
  for_each   = toset(["$${env}"])
  cidr_block = "10.20.0.0/16"
  tags       = { Name = "shop" }
}
resource "aws_subnet" "private" {
  for_each          = { "a-$${zone}" = 0, "%%{ if b }" = 1, "c\\"$${" = 2 }
  vpc_id            = one(values(aws_vpc.main)).id
  availability_zone = "eu-central-1${["a", "b", "c"][each.value]}"
  cidr_block        = cidrsubnet("10.20.0.0/16", 8, each.value)
  tags              = { Name = "shop-private-${each.value}" }
}
"""

Tofu = Callable[..., str]


@pytest.fixture
def tofu(subnetctl: Subnetctl) -> Tofu:
    return partial(run_tofu, subnetctl, "aws")


def plan(subnetctl: Subnetctl, tofu: Tofu) -> list[dict]:
    tofu("plan", "-out", "tfplan")
    shown = subnetctl.write("tfplan.json", tofu("show", "-json", "tfplan"))
    return json.loads(shown.read_text())["resource_changes"]


def adopt(subnetctl: Subnetctl, account: str) -> str:
    """Writes a scope file with the claims for the network `shop`, and returns those."""
    scope = subnetctl.scope(
        table("[[aws.accounts]]", id=account, regions=[REGION]),
        table("[[terraform]]", state="terraform.tfstate"),
    )
    claims = subnetctl("adopt", "shop").stdout
    subnetctl.write(scope.name, scope.read_text() + claims)
    return claims


def build_and_adopt(subnetctl: Subnetctl, aws: Aws, tofu: Tofu, code: str) -> str:
    subnetctl.env |= aws.credentials(ACCOUNT)
    aws.remove_default_network(ACCOUNT)
    subnetctl.write("main.tf", PROVIDER + code)
    tofu("get")
    tofu("apply", "-auto-approve")
    return adopt(subnetctl, ACCOUNT)


def test_a_team_keeps_its_module(subnetctl: Subnetctl, aws: Aws, tofu: Tofu):
    shutil.copytree(EXAMPLES / "terraform/vpc", subnetctl.directory / "vpc")
    assert "moved" not in build_and_adopt(subnetctl, aws, tofu, MODULE)
    assert {action["kind"] for action in subnetctl.json("plan")["actions"]} == {"record"}
    assert subnetctl.apply().stdout.count("lacks the claim marker") == 1

    example = (EXAMPLES / "terraform/main.tf").read_text()
    subnetctl.write("main.tf", example.replace(".eks", ".intra"))
    variables = subnetctl("output", "shop", "--format", "module").stdout
    subnetctl.write("subnetctl.auto.tfvars.json", variables)
    changes = [resource["change"] for resource in plan(subnetctl, tofu)]

    updates = [change for change in changes if change["actions"] != ["no-op"]]
    assert [change["actions"] for change in updates] == [["update"]] * 11
    for change in updates:
        assert change["after"]["tags"].pop("hs/claim").startswith("acme/shop")
        assert change["after"]["tags"] == change["before"]["tags"]
    assert "0 added, 11 changed, 0 destroyed" in tofu("apply", "-no-color", "tfplan")
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []


def test_further_ranges_keep_the_order_of_the_state(subnetctl: Subnetctl, aws: Aws):
    """Terraform associates them at once, so EC2 lists them in any order."""
    vpc = aws.add_network("10.20.0.0/16", {"Name": "shop"})
    counted = ["100.66.0.0/16", "100.64.0.0/16", "100.65.0.0/16"]
    instances = []
    for cidr in sorted(counted):
        reply = aws.client("ec2").associate_vpc_cidr_block(VpcId=vpc, CidrBlock=cidr)
        association = reply["CidrBlockAssociation"]["AssociationId"]
        attributes = {"id": association, "vpc_id": vpc, "cidr_block": cidr}
        instances.append({"index_key": counted.index(cidr), "attributes": attributes})
    blocks = {
        "aws_vpc": [{"attributes": {"id": vpc, "cidr_block": "10.20.0.0/16"}}],
        "aws_vpc_ipv4_cidr_block_association": instances,
    }
    resources = [
        {"module": "module.vpc", "mode": "managed", "type": kind, "name": "this", "instances": its}
        for kind, its in blocks.items()
    ]
    subnetctl.write("terraform.tfstate", json.dumps({"version": 4, "resources": resources}))

    adopt(subnetctl, HUB)
    subnetctl.apply()

    printed = subnetctl("output", "shop", "--format", "module").json
    assert printed["subnetctl_networks"]["shop"]["further_cidrs"] == counted


def test_bare_resources_are_neither_rebuilt_nor_renamed(subnetctl: Subnetctl, aws: Aws, tofu: Tofu):
    claims = build_and_adopt(subnetctl, aws, tofu, BEFORE)
    assert list(tomllib.loads(claims)["claims"]["shop"]["subnets"]) == ["private", "public"]
    assert [action["kind"] for action in subnetctl.json("plan")["actions"]] == ["record"] * 5
    subnetctl.apply()
    assert aws.calls("ec2:CreateTags") == []

    subnetctl.write("main.tf", PROVIDER + KEYED)
    subnetctl.write("moved.tf", subnetctl("adopt", "shop", "--format", "moved").stdout)
    subnetctl.write("subnetctl.auto.tfvars.json", subnetctl("output", "--format", "tfvars").stdout)
    changes = [resource["change"] for resource in plan(subnetctl, tofu)]

    assert [change["actions"] for change in changes] == [["update"]] * 5
    for change in changes:
        assert change["after"]["tags"].pop("hs/claim").startswith("acme/shop")
        assert change["after"]["tags"] == change["before"]["tags"]
    assert subnetctl.json("check", "--terraform-plan", "tfplan.json")["findings"] == []

    def reported() -> set[str]:
        findings = subnetctl.json("check", code=None)["findings"]
        strays = [found for found in findings if found["rule"] == "not_in_code"]
        return {resource for found in strays for resource in found["resource_ids"]}

    assert reported() == set()
    network = subnetctl.json("inventory")["networks"][0]["id"]
    by_hand = aws.add_subnet(network, "10.20.200.0/24", account=ACCOUNT)
    assert by_hand in reported()


def test_keys_that_look_like_templates_are_moved(subnetctl: Subnetctl, aws: Aws, tofu: Tofu):
    subnetctl.env |= aws.credentials(ACCOUNT)
    subnetctl.write("main.tf", PROVIDER + TEMPLATE_KEYS)
    tofu("apply", "-auto-approve")
    shown = subnetctl.write("shown.json", tofu("show", "-json"))
    resources = json.loads(shown.read_text())["values"]["root_module"]["resources"]
    assert {it["index"] for it in resources} == {"${env}", "a-${zone}", "%{ if b }", 'c"${'}
    subnetctl.write("main.tf", PROVIDER + KEYED)

    for state in ("terraform.tfstate", shown.name):
        subnetctl.scope(
            table("[[aws.accounts]]", id=ACCOUNT, regions=[REGION]),
            table("[[terraform]]", state=state),
        )
        moved = subnetctl("adopt", "shop", "--format", "moved").stdout
        subnetctl.write("moved.tf", moved)
        tofu("validate", "-no-color")
        # A key that is escaped twice is valid too, and moves nothing.
        sources = re.findall(r"from = (.*)", moved)
        assert sorted(sources) == sorted(it["address"] for it in resources), state


def test_a_collision_in_another_account_fails_the_gate(subnetctl: Subnetctl, aws: Aws, tofu: Tofu):
    theirs = aws.add_network("10.20.0.0/16", {"Name": "prod"}, account=SPOKE)
    subnetctl.scope(
        table("[aws]", regions=[REGION]),
        table("[[aws.accounts]]", id=HUB),
        table("[[aws.accounts]]", id=SPOKE, role_arn=f"arn:aws:iam::{SPOKE}:role/read"),
        name=None,
    )
    subnetctl.write("main.tf", PROVIDER + COLLIDING)
    plan(subnetctl, tofu)

    (finding,) = subnetctl.json("check", "--terraform-plan", "tfplan.json", code=2)["findings"]

    assert (finding["rule"], finding["resource_ids"]) == ("planned_overlap", ["aws_vpc.staging"])
    assert theirs in finding["message"]
    assert SPOKE in finding["message"]
    assert "10.0.0.0/16" in finding["remedy"]
    assert "tofu show -json" in subnetctl("check", "--terraform-plan", "tfplan", code=1).stderr

    github = yaml.safe_load((EXAMPLES / "ci/github/workflows/subnetctl-terraform.yml").read_text())
    gitlab = yaml.safe_load((EXAMPLES / "ci/gitlab/subnetctl-terraform.gitlab-ci.yml").read_text())
    programs = subnetctl.directory / "bin"
    programs.mkdir()
    (programs / "subnetctl").symlink_to(subnetctl.binary)
    for name in ("cat", "grep"):
        (programs / name).symlink_to(find_program(name))
    for script in (
        next(step["run"] for step in github["jobs"]["gate"]["steps"] if step.get("id") == "gate"),
        "\n".join(gitlab["subnetctl-terraform"]["script"]),
    ):
        done = subprocess.run(
            [find_program("bash"), "-eo", "pipefail", "-c", f"api() {{ :; }}\n{script}"],
            cwd=subnetctl.directory,
            env=subnetctl.env | {"PATH": str(programs), "GITHUB_STEP_SUMMARY": "summary.md"},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, theirs in done.stdout) == (2, True), done.stderr
    assert theirs in (subnetctl.directory / "summary.md").read_text()
