"""`check --terraform-plan`, on plans in the form that `tofu show -json` prints."""

import json

import pytest

from emulators.aws import SPOKE, Aws
from harness import Subnetctl, table
from harness.clouds import AwsCloud, SandboxCloud

SECRET = "hunter2"
GATE = ("check", "--terraform-plan", "tfplan.json")


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    """An estate with findings of its own, and a scope with no name."""
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "unowned", "10.0.0.0/24")
    subnetctl.scope(cloud.account(writable=False), name=None)
    return cloud


def plan_vpc(subnetctl: Subnetctl, cidr: str | None) -> None:
    after = {"tags": {"Name": SECRET}} | ({"cidr_block": cidr} if cidr else {})
    unknown = {"id": True, "ipv6_cidr_block": True} | ({} if cidr else {"cidr_block": True})
    changes = [
        {
            "address": f"{kind}.new",
            "mode": "managed",
            "type": kind,
            "change": {"actions": ["create"], "before": None, **values},
        }
        for kind, values in [
            ("aws_vpc", {"after": after, "after_unknown": unknown}),
            ("aws_db_instance", {"after": {"password": SECRET, "cidr_block": "10.0.0.0/8"}}),
        ]
    ]
    document = {"format_version": "1.2", "planned_values": {}, "resource_changes": changes}
    subnetctl.write("tfplan.json", json.dumps(document))


def test_only_the_plan_decides(subnetctl: Subnetctl, sandbox: SandboxCloud):
    subnetctl("check", code=2)
    plan_vpc(subnetctl, "10.1.0.0/16")
    assert subnetctl.json(*GATE)["findings"] == []

    plan_vpc(subnetctl, "10.0.128.0/17")
    result = subnetctl(*GATE, "--json", "-v", code=2)

    (finding,) = result.json["findings"]
    assert (finding["rule"], finding["severity"]) == ("planned_overlap", "error")
    assert (finding["resource_ids"], finding["ranges"]) == (["aws_vpc.new"], ["10.0.128.0/17"])
    assert "(prod)" in finding["message"]
    assert "10.1.0.0/17" in finding["remedy"]
    assert SECRET not in str(result)


def test_an_outside_range_can_be_ignored(subnetctl: Subnetctl, sandbox: SandboxCloud):
    parts = [sandbox.account(), table("[[external]]", name="office", cidrs=["10.7.3.0/24"])]
    subnetctl.scope(*parts)
    plan_vpc(subnetctl, "10.7.0.0/16")
    assert "office" in subnetctl(*GATE, code=2).stdout

    ignore = table("[[checks.ignore]]", rule="planned_overlap", resource="aws_vpc.new", reason="x")
    subnetctl.scope(*parts, ignore)
    assert subnetctl.json(*GATE)["ignored"] == 1


def test_an_unknown_range_is_unchecked(subnetctl: Subnetctl, sandbox: SandboxCloud):
    plan_vpc(subnetctl, None)
    assert "aws_vpc.new is unchecked" in subnetctl(*GATE).stdout
    subnetctl(*GATE, "--fail-on", "info", code=2)


def test_an_unreadable_account_is_not_free(subnetctl: Subnetctl, aws: Aws):
    spoke = table("[[aws.accounts]]", id=SPOKE, role_arn=f"arn:aws:iam::{SPOKE}:role/read")
    subnetctl.scope(AwsCloud(aws).account(), spoke)
    aws.on("ec2:*", account=SPOKE).deny()
    plan_vpc(subnetctl, "10.1.0.0/16")

    document = subnetctl.json(*GATE, code=2)

    (finding,) = document["findings"]
    assert (finding["rule"], document["complete"]) == ("planned_unchecked", False)
    assert SPOKE in finding["message"]
    subnetctl(*GATE, "--fail-on", "error")


@pytest.mark.parametrize(
    "content",
    [
        b"PK\x03\x04\xff\xfe" + SECRET.encode(),
        json.dumps({"version": 4, "resources": [], "outputs": {"a": SECRET}}).encode(),
        json.dumps({"format_version": "1.0", "values": {"outputs": {"a": SECRET}}}).encode(),
    ],
    ids=["binary plan", "state", "shown state"],
)
def test_another_file_is_an_error(subnetctl: Subnetctl, sandbox: SandboxCloud, content: bytes):
    (subnetctl.directory / "tfplan.json").write_bytes(content)
    result = subnetctl(*GATE, code=1)
    assert "tofu show -json" in result.stderr
    assert SECRET not in str(result)
