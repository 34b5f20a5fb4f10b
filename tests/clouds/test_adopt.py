"""`adopt`: its claims are appended as they are, and change nothing but the ledger."""

import tomllib

import pytest

from harness import Subnetctl, table
from harness.clouds import Cloud, SandboxCloud


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


def test_what_exists_is_recorded_and_handed_on(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    cloud.add_subnet(network, "web", "10.0.1.0/24", {cloud.key("owner"): "team-web"})
    cloud.add_subnet(network, "old-db", "10.0.8.0/22")
    scope = subnetctl.scope(cloud.account(writable=False))
    before = cloud.subnets(network)

    subnetctl.write(scope.name, scope.read_text() + subnetctl("adopt", "prod").stdout)

    plan = subnetctl.json("plan")
    assert {action["kind"] for action in plan["actions"]} == {"record"}
    assert plan["blocked"] == []
    subnetctl.apply()
    subnetctl("plan", "--detailed-exitcode")
    rows = [row for row in subnetctl.json("output")["allocations"] if row["subnet_id"]]
    assert {row["name"]: (row["cidr"], row["owner"]) for row in rows} == {
        "web": ("10.0.1.0/24", "team-web"),
        "old-db": ("10.0.8.0/22", None),
    }
    assert cloud.subnets(network) == before

    # A later subnet is all that a second run adds.
    cloud.add_subnet(network, "late", "10.0.2.0/24")
    again = subnetctl("adopt", network).stdout
    assert list(tomllib.loads(again)["claims"]) == ["prod-late"]
    subnetctl.write(scope.name, scope.read_text() + again)
    assert [action["kind"] for action in subnetctl.json("plan")["actions"]] == ["record"]


def test_a_create_claim_on_a_subnet_points_to_adopt(subnetctl: Subnetctl, sandbox: SandboxCloud):
    network = sandbox.add_network("prod", "10.0.0.0/16")
    sandbox.add_subnet(network, "old", "10.0.1.0/24")
    subnetctl.scope(sandbox.account(), sandbox.claim("web", network, cidrs=["10.0.1.0/24"]))

    (blocked,) = subnetctl.json("plan", code=3)["blocked"]

    assert blocked["reason"] == "range_taken"
    assert f"`subnetctl adopt {network}`" in blocked["message"]


def test_a_network_must_be_named_beyond_doubt(subnetctl: Subnetctl, sandbox: SandboxCloud):
    twins = [sandbox.add_network("prod", cidr) for cidr in ("10.0.0.0/16", "10.1.0.0/16")]
    subnetctl.scope(sandbox.account())

    ambiguous, misspelt = subnetctl("adopt", "prod", code=1), subnetctl("adopt", "prdo", code=1)

    assert all(twin in ambiguous.stderr for twin in twins)
    assert "did you mean `prod`?" in misspelt.stderr
    assert ambiguous.stdout == misspelt.stdout == ""


def test_names_name_new_subnets_too(subnetctl: Subnetctl, sandbox: SandboxCloud):
    network = sandbox.add_network("prod", "10.0.0.0/16")
    zones = ["eu-central-1a", "eu-central-1b"]
    claim = sandbox.claim("web", network, zones=zones, names=["Left", "Right"])
    subnetctl.scope(sandbox.account(), claim)
    subnetctl("plan", "--out", "plan.json")

    subnetctl.scope(sandbox.account(), claim.replace("Right", "Other"))
    subnetctl("apply", "plan.json", code=4)
    subnetctl.apply()

    assert sandbox.ranges(network) == {"Left": "10.0.0.0/24", "Other": "10.0.1.0/24"}


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"names": ["a"]}, "1 name for 2 subnets"),
        ({"names": ["a", "a"]}, "listed twice"),
        ({"names": ["a", "b"], "name_prefix": "c"}, "exclude each other"),
    ],
)
def test_wrong_names_are_refused(subnetctl: Subnetctl, fields: dict, error: str):
    subnetctl.scope(table("[claims.web]", network="prod", hosts=9, zones=["x", "y"], **fields))
    assert error in subnetctl("validate", code=1).stderr


def test_an_owner_by_rule_becomes_no_tag(subnetctl: Subnetctl):
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "old", "10.0.0.0/24")
    subnetctl.scope(cloud.account(), table("[[owners]]", network="prod", owner="ruled", env="dev"))

    claims = subnetctl("adopt", "prod").stdout

    assert "10.0.0.0/24" in claims
    assert "ruled" not in claims
    assert "dev" not in claims
