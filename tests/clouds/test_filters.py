"""The filters of `inventory`, and `--format cidrs`."""

import pytest

from emulators.aws import Aws
from emulators.gcp import Gcp
from harness import Subnetctl
from harness.clouds import AwsCloud, GcpCloud, SandboxCloud


@pytest.fixture
def teams(subnetctl: Subnetctl) -> SandboxCloud:
    cloud = SandboxCloud(subnetctl.directory)
    network = cloud.add_network("prod", "10.0.0.0/16")
    for third, owner, env in [
        (0, "web", "prod"),
        (1, "web", "dev"),
        (2, "data", "prod"),
        (4, "web", "prod"),
    ]:
        tags = {"hs/owner": f"team-{owner}", "hs/env": env, "cost": f"cc-{third}"}
        cloud.add_subnet(network, f"app-{third}", f"10.0.{third}.0/24", tags)
    subnetctl.scope(cloud.account())
    return cloud


def cidrs(subnetctl: Subnetctl, filters: str) -> list[str]:
    result = subnetctl("inventory", "--format", "cidrs", *filters.split())
    assert "matches nothing" not in result.stderr
    return result.stdout.splitlines()


def test_the_list_covers_exactly_what_is_chosen(subnetctl: Subnetctl, teams: SandboxCloud):
    for filters, expected in {
        "--owner team-web": ["10.0.0.0/23", "10.0.4.0/24"],
        "--owner team-web --owner team-data": ["10.0.0.0/23", "10.0.2.0/24", "10.0.4.0/24"],
        "--owner team-web --env prod": ["10.0.0.0/24", "10.0.4.0/24"],
        "--tag cost=cc-0 --tag cost=cc-1": ["10.0.0.0/23"],
        "--tag cost=cc-0 --tag cost=cc-1 --tag hs/env=dev": ["10.0.1.0/24"],
        f"--networks --account {teams.account_id} --region {teams.region}": ["10.0.0.0/16"],
    }.items():
        assert cidrs(subnetctl, filters) == expected, filters


def test_a_slip_is_named_and_writes_no_empty_list(subnetctl: Subnetctl, teams: SandboxCloud):
    kept = subnetctl.write("allowed.txt", "10.0.0.0/24\n")
    for flag, slip, meant in [
        ("--owner", "team-wbe", "team-web"),
        ("--network", "prdo", "prod"),
        ("--tag", "cots=cc-2", "cost=cc-2"),
        ("--account", teams.account_id[:-1] + "7", teams.account_id),
        ("--region", "eu-centarl-1", teams.region),
    ]:
        result = subnetctl("inventory", flag, slip, "--format", "cidrs", "--out", kept, code=2)
        assert f"{flag} {slip} matches nothing" in result.stderr
        assert f"did you mean `{meant}`?" in result.stderr
    assert kept.read_text() == "10.0.0.0/24\n"
    assert "KEY=VALUE" in subnetctl("inventory", "--tag", "cost", code=1).stderr


def test_secondary_ranges_are_in_the_list(subnetctl: Subnetctl, gcp: Gcp):
    network = gcp.estate.add_network("shared")
    gcp.estate.add_subnet(network, "gke", "10.0.0.0/24", secondary={"pods": "100.64.0.0/16"})
    subnetctl.scope(GcpCloud(gcp).account())

    for filters in ("--network shared", "--networks"):
        assert cidrs(subnetctl, filters) == ["10.0.0.0/24", "100.64.0.0/16"]


def test_default_networks_can_be_left_out(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "app", "10.0.0.0/24")
    subnetctl.scope(cloud.account(regions=[cloud.region, "us-west-2"]))
    both = f"--region {cloud.region} --region us-west-2"

    assert cidrs(subnetctl, f"{both} --networks") == ["10.0.0.0/16", "172.31.0.0/16"]
    assert cidrs(subnetctl, "--no-defaults") == ["10.0.0.0/24"]
