"""Regions that are enabled, but that a service control policy denies, as under Control Tower."""

import tomllib

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws, wire
from emulators.messages import Call, Reply
from harness import Subnetctl, table
from harness.aws import READ_ROLE, account, listing, regions

SECOND = "eu-west-1"
LINE = f'regions = ["{REGION}", "{SECOND}"]'
POLICY = "service control policy"
POOL = table("[pools.company]", cidrs=["10.0.0.0/12"])
CLAIM = table("[claims.next]", pool="company", prefix_length=16)


def denied_by_policy(call: Call) -> Reply:
    message = (
        f"You are not authorized to perform this operation. User: {call.identity} is not "
        f"authorized to perform: {call.operation} with an explicit deny in a {POLICY}"
    )
    return wire.error(call, 403, "UnauthorizedOperation", message).reply


def allow_only(aws: Aws, *allowed: str, **fields: object) -> None:
    def is_denied(call: Call) -> bool:
        return call.region not in allowed and call.operation != "ec2:DescribeRegions"

    aws.on("ec2:*", where=is_denied, **fields).reply(denied_by_policy)


def hub_and_spoke(subnetctl: Subnetctl, *more: str) -> None:
    subnetctl.scope(account(), account(SPOKE, role_arn=READ_ROLE), *more)


def test_from_init_to_a_pool_claim(subnetctl: Subnetctl, aws: Aws):
    aws.add_network("10.0.0.0/16", region=SECOND)
    allow_only(aws, REGION, SECOND)

    said = subnetctl("init", "--provider", "aws").stderr

    path = subnetctl.directory / "subnetctl.toml"
    assert tomllib.loads(path.read_text())["aws"]["regions"] == [REGION, SECOND]
    assert said.count(POLICY) == 1
    assert "us-west-2" in said
    assert "us-west-2" in path.read_text()
    assert POLICY not in str(subnetctl("doctor"))
    assert POLICY not in str(subnetctl("inventory"))

    path.write_text(path.read_text().replace("# name =", "name =") + POOL + CLAIM)
    assert "10.1.0.0/16" in subnetctl.apply().stdout
    subnetctl("plan", "--detailed-exitcode")
    subnetctl("doctor")


@pytest.mark.parametrize(
    ("command", "code"), [("inventory", 3), ("plan", 3), ("check", 2), ("doctor", 1)]
)
def test_one_message_gives_the_line_to_paste(
    subnetctl: Subnetctl, aws: Aws, command: str, code: int
):
    allow_only(aws, REGION, SECOND)
    hub_and_spoke(subnetctl, POOL, CLAIM)

    said = str(subnetctl(command, code=code))

    assert (said.count(POLICY), said.count(LINE)) == (1, 1)
    hub_and_spoke(subnetctl, f"[aws]\n{LINE}\n", POOL, CLAIM)
    assert subnetctl.json(command, code=None)["complete"]


def test_a_denied_region_is_still_unknown(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws, REGION, SECOND)
    subnetctl.scope(account(), POOL, CLAIM)

    plan = subnetctl.json("plan", code=3)

    assert plan["actions"] == []
    assert [it["reason"] for it in plan["blocked"]] == ["target_unreadable"]
    assert LINE in subnetctl("inventory", "--cached", code=3).stderr


def test_doctor_neither_probes_there_nor_blames_the_role(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws, REGION, SECOND)
    hub_and_spoke(subnetctl)

    text = subnetctl("doctor", code=1).stdout

    cause, summary = filter(None, text.splitlines())
    assert cause.startswith(f"fix: set `{LINE}`")
    assert HUB in cause
    assert SPOKE in cause
    assert summary.endswith("1 thing to fix.")
    assert "read-role" not in str(subnetctl.json("doctor", code=1)["causes"])
    assert {call.region for call in aws.calls("ec2:DescribeAvailabilityZones")} == {REGION, SECOND}


def test_a_region_that_fails_otherwise_stays_in_the_line(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws, REGION, SECOND)
    aws.on("ec2:*", region=SECOND).deny()
    subnetctl.scope(account())
    assert LINE in subnetctl("inventory", code=3).stderr


def test_accounts_under_different_policies_get_a_line_each(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws, REGION, SECOND, account=HUB)
    allow_only(aws, REGION, account=SPOKE)
    hub_and_spoke(subnetctl)

    targets = subnetctl.json("inventory", code=3)["targets"]

    errors = {it["account"]: it["error"] for it in targets if it["error"]}
    assert f"`{LINE}` for each such account" in errors[HUB]
    assert f'`regions = ["{REGION}"]` for each such account' in errors[SPOKE]


def test_a_policy_that_denies_every_region_gets_no_line(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws)
    subnetctl.scope(regions(REGION, SECOND), account())
    text = subnetctl("doctor", code=1).stdout
    assert text.count(POLICY) == 1
    assert "regions = " not in text
    assert "read-role" not in text


def test_a_read_of_one_region_knows_too_little_for_a_line(subnetctl: Subnetctl, aws: Aws):
    allow_only(aws, REGION, SECOND)
    subnetctl.scope(account())
    said = subnetctl("inventory", "--region", "us-west-2", code=1).stderr
    assert "subnetctl doctor" in said
    assert "regions = " not in said


def test_init_keeps_the_regions_that_only_some_accounts_have(subnetctl: Subnetctl, aws: Aws):
    """No policy binds an organization's management account."""
    enabled = [{"regionName": name} for name in (REGION, SECOND, "us-west-2")]
    aws.on("ec2:DescribeRegions").reply(listing("DescribeRegions", *enabled))
    organization = aws.client("organizations")
    organization.create_organization()
    made = [organization.create_account(AccountName=n, Email=f"{n}@example.com") for n in "abc"]
    wide, *narrow = (it["CreateAccountStatus"]["AccountId"] for it in made)
    allow_only(aws, REGION, SECOND, account=wide)
    for member in narrow:
        allow_only(aws, REGION, account=member)

    subnetctl("init", "--provider", "aws")

    subnetctl("doctor")
    read = {(it["account"], it["region"]) for it in subnetctl.json("inventory")["targets"]}
    assert read == {
        *((HUB, region["regionName"]) for region in enabled),
        (wide, REGION),
        (wide, SECOND),
        *((member, REGION) for member in narrow),
    }
