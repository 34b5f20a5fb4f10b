"""Saved plans that run twice or were edited, names that mean two things, and an older release."""

import json
import shutil
from pathlib import Path

import pytest

from emulators.aws import HUB, SPOKE, Aws
from harness import Subnetctl, table
from harness.clouds import AwsCloud, SandboxCloud
from harness.ledgers import assert_settled, held, reasons

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


@pytest.fixture
def network(sandbox: SandboxCloud) -> str:
    return sandbox.add_network("prod", "10.0.0.0/16")


def audited(subnetctl: Subnetctl) -> list[str]:
    lines = (subnetctl.directory / ".subnetctl/sandbox/audit.jsonl").read_text().splitlines()
    return [json.loads(line)["result"] for line in lines]


def results(subnetctl: Subnetctl, plan: str) -> list[str]:
    return [it["result"] for it in subnetctl.json("apply", plan)["results"]]


def test_a_saved_reservation_is_made_once(
    subnetctl: Subnetctl, sandbox: SandboxCloud, network: str
):
    subnetctl.scope(sandbox.account(), sandbox.claim("db", network, mode="allocate"))
    subnetctl("plan", "--out", "plan.json")

    assert results(subnetctl, "plan.json") == ["done"]
    assert results(subnetctl, "plan.json") == ["already_done"]

    assert audited(subnetctl).count("done") == 1
    assert held(subnetctl) == {"db": "10.0.0.0/24"}


def test_a_saved_release_does_not_release_a_claim_that_came_back(
    subnetctl: Subnetctl, sandbox: SandboxCloud, network: str
):
    db = sandbox.claim("db", network, mode="allocate")
    subnetctl.scope(sandbox.account(), db)
    subnetctl.apply()
    subnetctl.scope(sandbox.account())
    subnetctl("plan", "--allow-release", "--out", "release.json")
    assert results(subnetctl, "release.json") == ["done"]
    assert results(subnetctl, "release.json") == ["already_done"]

    subnetctl.scope(sandbox.account(), db)
    subnetctl.apply()
    # The checkout that made the plan, so that only the ledger can tell.
    subnetctl.scope(sandbox.account())

    subnetctl("apply", "release.json", code=4)
    assert held(subnetctl) == {"db": "10.0.0.0/24"}


@pytest.mark.parametrize(("command", "code"), [("show", 1), ("apply", 4)])
def test_a_release_cannot_be_hidden_in_another_action(
    subnetctl: Subnetctl, sandbox: SandboxCloud, network: str, command: str, code: int
):
    old = sandbox.add_subnet(network, "old", "10.0.9.0/24")
    subnetctl.scope(sandbox.account(), sandbox.claim("db", network, mode="allocate"))
    subnetctl.apply()
    subnetctl.scope(sandbox.account(), table("[[imports]]", resource=old, owner="team-old"))
    plan = subnetctl.json("plan", "--allow-release")
    actions = {action["kind"]: action for action in plan["actions"]}
    plan["actions"] = [actions["tag"] | {"ledger": actions["release"]["ledger"]}]
    subnetctl.write("plan.json", json.dumps(plan))

    assert "disagrees with its ledger entry" in subnetctl(command, "plan.json", code=code).stderr

    assert held(subnetctl) == {"db": "10.0.0.0/24"}


def test_output_gives_no_range_while_two_claims_swap_names(
    subnetctl: Subnetctl, sandbox: SandboxCloud, network: str
):
    def scope(**previous_names: str | None) -> None:
        claims = [
            sandbox.claim(name.replace("_", "-"), network, mode="allocate", previously=previous)
            for name, previous in previous_names.items()
        ]
        subnetctl.scope(sandbox.account(), *claims)

    scope(db=None, db_next=None)
    subnetctl.apply()
    scope(db_old="db", db="db-next")

    assert set(reasons(subnetctl.json("plan", code=3))) == {"claims.db", "claims.db-old"}
    subnetctl.apply("--allow-release", code=3)
    assert held(subnetctl) == {"db": "10.0.0.0/24", "db-next": "10.0.1.0/24"}
    for claims in ([], ["db"], ["db-old"]):
        assert subnetctl("output", *claims, "--format", "tfvars", code=1).stdout == ""

    # One rename at a time is the way out.
    scope(db_old="db", db_next=None)
    subnetctl.apply()
    scope(db_old="db", db="db-next")
    subnetctl.apply()
    assert held(subnetctl) == {"db-old": "10.0.0.0/24", "db": "10.0.1.0/24"}
    assert subnetctl.json("output", "db")["allocations"][0]["cidr"] == "10.0.1.0/24"


@pytest.mark.parametrize("options", [[], ["--target", "claims.web"]], ids=["all", "target"])
@pytest.mark.parametrize("settled_by", ["id", "account"])
def test_a_name_is_not_settled_while_an_account_was_never_read(
    subnetctl: Subnetctl, aws: Aws, options: list[str], settled_by: str
):
    hub = AwsCloud(aws)
    ours = hub.add_network("prod", "10.0.0.0/16")
    aws.add_network("10.1.0.0/16", {"Name": "prod"}, account=SPOKE)
    aws.on("ec2:*", account=SPOKE).deny()
    role = f"arn:aws:iam::{SPOKE}:role/subnetctl-read"
    accounts = hub.account(), table("[[aws.accounts]]", id=SPOKE, role_arn=role)
    subnetctl.scope(*accounts, hub.claim("web", "prod"))

    assert SPOKE in subnetctl.apply(*options, code=3).stdout
    plan = subnetctl.json("plan", *options, code=3)
    assert reasons(plan) == {"claims.web": "target_unreadable"}
    assert aws.calls(writes=True) == []

    settled = {"id": hub.claim("web", ours), "account": hub.claim("web", "prod", account=HUB)}
    subnetctl.scope(*accounts, settled[settled_by])
    subnetctl.apply(*options)
    assert hub.ranges(ours) == {"web-a": "10.0.0.0/24"}


def test_a_ledger_of_format_1_still_has_its_reservation_filled(subnetctl: Subnetctl):
    """The fixture was written by the last release of that format, and is never regenerated."""
    shutil.copytree(FIXTURES / "format-1-filling", subnetctl.directory, dirs_exist_ok=True)

    assert "10.0.0.0/24" in subnetctl("show", "plan.json").stdout
    subnetctl("apply", "plan.json", code=4)
    subnetctl.apply()

    entries = subnetctl.json("ledger", "list")["allocations"]
    assert [(it["claim"], it["cidr"], it.get("parent")) for it in entries] == [
        ("europe", "10.0.0.0/16", None),
        ("web", "10.0.0.0/24", "europe"),
    ]
    assert_settled(subnetctl)
