"""`init`: from the credentials at hand to a first inventory."""

import tomllib
from pathlib import Path

import pytest

from emulators.aws import HUB, REGION, Aws
from emulators.azure import Azure
from emulators.gcp import PROJECT, Gcp
from emulators.gcp.hierarchy import ORGANIZATION
from emulators.messages import Reply
from harness import EmulatedCloud, Subnetctl
from harness.aws import refuse
from harness.clouds import AwsCloud, AzureCloud

DEMO = Path(__file__).parents[2] / "examples/demo"
DEMO_FILES = ["subnetctl.toml", "estate.json", "subnets.csv"]
NO_AWS_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture(autouse=True)
def one_region(aws: Aws) -> None:
    """`init` reads every region, and Moto is slow to set each one up."""
    regions = f"<regionInfo><item><regionName>{REGION}</regionName></item></regionInfo>"
    reply = Reply.xml(f"<DescribeRegionsResponse>{regions}</DescribeRegionsResponse>")
    aws.on("ec2:DescribeRegions").reply(reply)


def written(subnetctl: Subnetctl) -> dict:
    return tomllib.loads((subnetctl.directory / "subnetctl.toml").read_text())


def comments(subnetctl: Subnetctl) -> str:
    """The file's comments, unfolded."""
    lines = (subnetctl.directory / "subnetctl.toml").read_text().splitlines()
    return " ".join(line[2:] for line in lines if line.startswith("# "))


def accounts_read(subnetctl: Subnetctl) -> set[str]:
    """Fails unless both `doctor` and `inventory` exit 0."""
    subnetctl("doctor")
    return {target["account"] for target in subnetctl.json("inventory")["targets"]}


@pytest.fixture
def members(aws: Aws) -> list[str]:
    """Three accounts of the caller's organization. The caller's own has no read role."""
    client = aws.client("organizations")
    client.create_organization()
    made = [client.create_account(AccountName=name, Email=f"{name}@example.com") for name in "abc"]
    without_role(aws, HUB)
    return [it["CreateAccountStatus"]["AccountId"] for it in made]


def without_role(aws: Aws, *accounts: str) -> None:
    for account in accounts:
        aws.external_ids[f"arn:aws:iam::{account}:role/subnetctl-read"] = "not-known"


def test_from_nothing_to_an_inventory(subnetctl: Subnetctl, emulated: EmulatedCloud):
    network = emulated.add_network("prod", "10.0.0.0/16")
    subnet = emulated.add_subnet(network, "web", "10.0.1.0/24", {"team": "shop"})

    assert (
        "Next: `subnetctl inventory`" in subnetctl("init", "--provider", emulated.provider).stdout
    )

    scope = written(subnetctl)
    assert {"aws", "gcp", "azure"} & set(scope) == {emulated.provider}
    assert scope[emulated.provider][emulated.accounts_key] == [{"id": emulated.account_id}]
    rows = subnetctl.json("inventory")["subnets"]
    assert [(row["id"], row["owner"]) for row in rows] == [(subnet, "shop")]
    assert emulated.api.calls(writes=True) == []


def test_the_most_used_tag_keys_come_first(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    network = cloud.add_network("prod", "10.0.0.0/16", {"Environment": "prod", "Steam": "x"})
    for number, key in enumerate(["Owner", "team", "team"]):
        cloud.add_subnet(network, f"s{number}", f"10.0.{number}.0/24", {key: "shop"})

    subnetctl("init", "--provider", "aws")

    keys = {"owner": ["team", "Owner"], "env": ["Environment"]}
    assert written(subnetctl)["aws"]["tag_keys"] == keys


def test_its_comments_lead_to_a_first_subnet(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnetctl("init", "--provider", "aws")
    path = subnetctl.directory / "subnetctl.toml"

    def uncomment(*starts: str) -> None:
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(it[2:] if it[2:].startswith(starts) else it for it in lines))

    uncomment("name =", "[claims.", "network =", "prefix_length =", "owner =")
    assert [it["reason"] for it in subnetctl.json("plan", code=3)["blocked"]] == ["read_only"]
    uncomment("writable =")
    subnetctl.apply()
    assert list(cloud.ranges(network).values()) == ["10.0.0.0/24"]


def test_every_cloud_with_credentials_is_found(subnetctl: Subnetctl):
    # The environment points all three at loopback, with ready-made credentials.
    subnetctl("init")
    assert {"aws", "gcp", "azure"} <= set(written(subnetctl))
    subnetctl("validate")


def test_a_cloud_that_refuses_is_named_and_left_out(subnetctl: Subnetctl, azure: Azure):
    azure.on().deny()
    assert "Azure" in subnetctl("init").stderr
    assert {"aws", "gcp", "azure"} & set(written(subnetctl)) == {"aws", "gcp"}


def test_provider_asks_no_other_cloud(subnetctl: Subnetctl, gcp: Gcp, azure: Azure):
    subnetctl("init", "--provider", "aws")
    assert gcp.calls() == azure.calls() == []


def test_the_project_in_the_environment_wins(subnetctl: Subnetctl, gcp: Gcp):
    gcp.hierarchy.add_project("acme-other")
    subnetctl("init", "--provider", "gcp", env={"GOOGLE_CLOUD_PROJECT": PROJECT})
    assert written(subnetctl)["gcp"]["projects"] == [{"id": PROJECT}]


def test_an_unreadable_account_is_commented_out(subnetctl: Subnetctl, aws: Aws):
    aws.on("ec2:DescribeVpcs").deny()

    assert "DescribeVpcs" in subnetctl("init").stderr

    assert "accounts" not in written(subnetctl)["aws"]
    assert f'[[aws.accounts]] id = "{HUB}"' in comments(subnetctl)
    assert "DescribeVpcs" in comments(subnetctl)
    assert HUB not in accounts_read(subnetctl)


def test_an_account_that_only_doctor_would_fail_is_left_out(subnetctl: Subnetctl, azure: Azure):
    azure.on("Permissions_List").deny()
    subnetctl("init")
    assert AzureCloud.account_id not in accounts_read(subnetctl)


def test_a_reason_cannot_leave_its_comment(subnetctl: Subnetctl, aws: Aws):
    refuse(aws.on("ec2:DescribeVpcs"), "Blocked", "no\n[pools.injected]\ncidrs = []\n#")
    subnetctl("init")
    assert "pools" not in written(subnetctl)
    subnetctl("validate")


def test_nothing_is_written_if_nothing_can_be_read(subnetctl: Subnetctl, aws: Aws):
    aws.on("ec2:DescribeVpcs").deny()
    said = subnetctl("init", "--provider", "aws", code=1).stderr
    assert "DescribeVpcs" in said
    assert "providers/aws/deploy/read-role.yaml" in said
    assert list(subnetctl.directory.iterdir()) == []


def test_an_organization_that_can_be_read_is_taken_in(subnetctl: Subnetctl, members: list[str]):
    assert "whole organization" in subnetctl("init", "--provider", "aws").stderr

    assert written(subnetctl)["aws"]["organization"] == {"role_name": "subnetctl-read"}
    assert written(subnetctl)["aws"]["accounts"] == [{"id": HUB}]
    assert accounts_read(subnetctl) == {HUB, *members}


def test_a_few_members_without_the_role_are_excluded(
    subnetctl: Subnetctl, aws: Aws, members: list[str]
):
    without_role(aws, members[0])

    assert members[0] in subnetctl("init", "--provider", "aws").stderr

    assert written(subnetctl)["aws"]["organization"]["exclude"] == members[:1]
    assert "deploy providers/aws/deploy/read-role.yaml" in comments(subnetctl)
    assert accounts_read(subnetctl) == {HUB, *members[1:]}


def test_an_organization_without_the_role_is_offered(
    subnetctl: Subnetctl, aws: Aws, members: list[str]
):
    without_role(aws, *members)

    subnetctl("init", "--provider", "aws")

    assert "It would add 3 accounts, of which 3 cannot be read" in comments(subnetctl)
    assert "deploy providers/aws/deploy/read-role.yaml" in comments(subnetctl)
    assert accounts_read(subnetctl) == {HUB}

    aws.external_ids.clear()
    path = subnetctl.directory / "subnetctl.toml"
    path.write_text(path.read_text().replace("# [aws.org", "[aws.org").replace("# role_", "role_"))
    assert accounts_read(subnetctl) == {HUB, *members}


@pytest.mark.usefixtures("members")
def test_an_organization_that_cannot_be_listed_is_not_offered(subnetctl: Subnetctl, aws: Aws):
    aws.on("organizations:*").deny()
    subnetctl("init", "--provider", "aws")
    assert "aws.organization" not in comments(subnetctl)
    assert accounts_read(subnetctl) == {HUB}


def test_a_google_organization_is_taken_in(subnetctl: Subnetctl, gcp: Gcp):
    gcp.hierarchy.add_project("acme-other", gcp.hierarchy.add_folder("teams"))

    subnetctl("init", "--provider", "gcp", env={"GOOGLE_CLOUD_PROJECT": PROJECT})

    assert written(subnetctl)["gcp"]["organization"] == {"id": ORGANIZATION.partition("/")[2]}
    assert accounts_read(subnetctl) == {PROJECT, "acme-other"}


def test_an_azure_tenant_excludes_what_cannot_be_read(subnetctl: Subnetctl, azure: Azure):
    closed = "5b3c2a10-0000-4000-8000-0000000000c1"
    azure.estate.add_subscription(closed)
    azure.on(account=closed).deny()

    subnetctl("init", "--provider", "azure")

    assert written(subnetctl)["azure"]["tenant"] == {"exclude": [closed]}
    assert accounts_read(subnetctl) == {AzureCloud.account_id}


def test_without_credentials_it_points_at_the_demo(subnetctl: Subnetctl):
    # The instance metadata service stays switched off, so the chain ends here.
    assert subnetctl.env["AWS_EC2_METADATA_DISABLED"] == "true"
    result = subnetctl("init", "--provider", "aws", env=NO_AWS_KEYS, code=1)
    assert "init --demo" in result.stderr
    assert list(subnetctl.directory.iterdir()) == []


def test_the_demo_needs_no_checkout_and_no_cloud(subnetctl: Subnetctl, aws: Aws):
    subnetctl("-C", "new/demo", "init", "--demo")
    for name in DEMO_FILES:
        assert (subnetctl.directory / "new/demo" / name).read_bytes() == (DEMO / name).read_bytes()
    subnetctl("-C", "new/demo", "plan", "--detailed-exitcode", code=2)
    subnetctl.apply("-C", "new/demo")
    subnetctl("-C", "new/demo", "plan", "--detailed-exitcode")
    assert aws.calls() == []


@pytest.mark.parametrize(
    ("flag", "name"),
    [("--provider=aws", "subnetctl.toml"), *(("--demo", name) for name in DEMO_FILES)],
)
def test_it_never_overwrites(subnetctl: Subnetctl, aws: Aws, flag: str, name: str):
    mine = subnetctl.write(name, "mine")
    assert f"{name} exists already" in subnetctl("init", flag, code=1).stderr
    assert list(subnetctl.directory.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert aws.calls() == []


@pytest.mark.parametrize("place", [("-C", "demo"), ("-f", "demo.toml")])
def test_the_next_command_that_it_names_works(subnetctl: Subnetctl, place: tuple[str, str]):
    said = subnetctl(*place, "init", "--demo").stdout
    subnetctl(*said.split("`")[1].split()[1:])
