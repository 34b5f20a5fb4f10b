"""`[[owners]]`: an owner that is shown, and never taken for a tag."""

from pathlib import Path

import pytest

from harness import Subnetctl, table
from harness.clouds import SandboxCloud

RULE = table("[[owners]]", network="prod*", owner="platform", env="prod")


@pytest.fixture
def sandbox(tmp_path: Path) -> SandboxCloud:
    return SandboxCloud(tmp_path)


@pytest.fixture
def bare(sandbox: SandboxCloud) -> str:
    """A subnet without tags, beside one that has an owner."""
    network = sandbox.add_network("prod-eu", "10.0.0.0/16")
    sandbox.add_subnet(network, "tagged", "10.0.1.0/24", {"hs/owner": "data"})
    return sandbox.add_subnet(network, "bare", "10.0.0.0/24")


def test_views_tell_a_rule_from_a_tag(subnetctl: Subnetctl, sandbox: SandboxCloud, bare: str):
    subnetctl.scope(sandbox.account(), RULE)

    rows = subnetctl.json("inventory")["subnets"]
    assert [(row["owner"], row["owner_source"], row["env"]) for row in rows] == [
        ("platform", "rule", "prod"),
        ("data", "tag", "prod"),
    ]
    assert "hs/owner" not in rows[0]["tags"]
    assert subnetctl.json("inventory", "--unowned")["subnets"] == []
    assert "Owner source" in subnetctl("inventory", "--format", "csv").stdout
    assert "owner platform (by rule)" in subnetctl("lookup", bare).stdout
    assert subnetctl.json("lookup", bare)["matches"][0]["owner_source"] == "rule"


def test_a_rule_meets_the_word_but_not_the_key(
    subnetctl: Subnetctl, sandbox: SandboxCloud, bare: str
):
    subnetctl.scope(sandbox.account(), RULE, required_tags=["owner", "env"])
    assert subnetctl.json("check")["findings"] == []

    subnetctl.scope(sandbox.account(), RULE, required_tags=["hs/owner"])
    [finding] = subnetctl.json("check", code=2)["findings"]
    assert (finding["rule"], finding["resource_ids"]) == ("missing_tags", [bare])


@pytest.mark.usefixtures("bare")
def test_a_rule_is_never_written(subnetctl: Subnetctl, sandbox: SandboxCloud):
    policy = table("[auto_import]", mode="apply", inherit_from_network=["owner"]) + table(
        "[[auto_import.account_defaults]]", account=sandbox.account_id, tags={"owner": "rest"}
    )
    subnetctl.scope(sandbox.account(), RULE, policy)
    assert subnetctl.json("plan")["actions"] == []


def test_a_team_may_import_what_only_a_rule_owns(
    subnetctl: Subnetctl, sandbox: SandboxCloud, bare: str
):
    subnetctl.write("team.toml", sandbox.import_(bare, owner="app"))
    include = table("[[include]]", files="team.toml", accounts="all", owners=["app"])
    subnetctl.scope(sandbox.account(), RULE, include)

    plan = subnetctl.json("plan")
    assert (plan["blocked"], plan["warnings"]) == ([], [])
    subnetctl("apply", subnetctl.write("plan.json", subnetctl("plan", "--json").stdout))

    row = subnetctl.json("inventory")["subnets"][0]
    assert (row["owner"], row["owner_source"]) == ("app", "tag")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"owner": "a"}, "does not say what it gives an owner to"),
        ({"network": "prod"}, "`owner` is missing"),
        ({"owner": "a", "network": "[prod"}, "not a glob"),
        ({"owner": "a", "terraform": "*"}, "no state is read"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(subnetctl: Subnetctl, keys, expected: str):
    subnetctl.scope(table("[[owners]]", **keys))
    assert expected in subnetctl("validate", code=1).stderr
