"""Two business units and a team without accounts share a ledger, and what each of them sees."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import EmulatedCloud, Subnetctl, table
from harness.aws import account, claim, regions, spoke
from harness.carving import module
from harness.clouds import AzureCloud, GcpCloud
from harness.company import Company, lease, offer, pool, reserve, terms
from harness.gate import gate
from harness.ledgers import assert_settled, held, in_cloud_storage, in_s3

NORTH, SOUTH = regions() + account(writable=True), regions() + spoke()
POOL = pool("company", "10.0.0.0/12")
CENTRE = table("[[external]]", name="centre", cidrs=["10.1.0.0/16"])
SHARED = "north/company"
PUBLICATION = "scopes/north.json"
GAP = "target_unreadable"


@pytest.fixture
def company(subnetctl: Subnetctl, aws: Aws) -> Iterator[Company]:
    """North has a network on 10.0, and its file can have a data centre on 10.1."""
    aws.remove_default_network()
    aws.remove_default_network(SPOKE)
    aws.add_network("10.0.0.0/16", {"Name": "prod", "hs/owner": "team-net"})
    with closing(Company(subnetctl, aws)) as company:
        yield company


@pytest.fixture
def north(company: Company) -> Subnetctl:
    return company.publish("north", NORTH, POOL, CENTRE)


@pytest.fixture
def south(company: Company) -> Subnetctl:
    return company.scope("south", SOUTH, POOL, reserve())


@pytest.fixture
def team(company: Company) -> Subnetctl:
    return company.scope("team", reserve(pool=SHARED), terms(pool=SHARED))


def test_what_one_has_published_is_taken_for_all(
    company: Company, aws: Aws, south: Subnetctl, team: Subnetctl
):
    aws.add_network("10.3.0.0/16", account=SPOKE)
    north = company.scope("north", NORTH, POOL, CENTRE, reserve())

    for scope in (north, south, team):
        scope.apply()

    assert company.bucket.ranges() == {
        "north/new": "10.2.0.0/16",
        "south/new": "10.4.0.0/16",
        "team/new": "10.5.0.0/16",
    }
    for scope in (north, south, team):
        assert_settled(scope)


def test_an_apply_with_nothing_to_do_publishes(company: Company, south: Subnetctl):
    north = company.scope("north", NORTH, CENTRE)
    north("plan")
    assert company.beside("scopes") == []

    north.apply()

    assert offer(south) == "10.2.0.0/16"


@pytest.mark.parametrize(("address", "kind"), [("10.0.0.9", "network"), ("10.1.0.9", "external")])
def test_lookup_says_who_saw_it_and_when(
    company: Company, north: Subnetctl, south: Subnetctl, address: str, kind: str
):
    company.let_pass(hours=3)

    match = south.json("lookup", address)["matches"][0]

    assert (match["kind"], match["published_by"]) == (kind, "north")
    age = datetime.now(UTC) - datetime.fromisoformat(match["synced_at"])
    assert timedelta(hours=3) <= age < timedelta(hours=4)
    assert f"published by north, read {match['synced_at']}" in south("lookup", address).stdout


def test_a_peer_that_nobody_reads_is_taken(company: Company, aws: Aws, team: Subnetctl):
    ec2, partner = aws.client("ec2"), aws.add_network("10.1.0.0/16", account=SPOKE)
    (own,) = ec2.describe_vpcs()["Vpcs"]
    made = ec2.create_vpc_peering_connection(
        VpcId=own["VpcId"], PeerVpcId=partner, PeerOwnerId=SPOKE
    )["VpcPeeringConnection"]["VpcPeeringConnectionId"]
    aws.client("ec2", SPOKE).accept_vpc_peering_connection(VpcPeeringConnectionId=made)

    north = company.publish("north", NORTH, POOL, reserve())

    assert offer(team) == offer(north) == "10.2.0.0/16"


def test_a_saved_plan_is_stale_once_its_range_is_published(
    aws: Aws, north: Subnetctl, team: Subnetctl
):
    team("plan", "--out", "plan.json")
    network = aws.add_network("10.2.128.0/20")
    north("ledger", "refresh")
    team("apply", "plan.json", code=4)

    aws.client("ec2").delete_vpc(VpcId=network)
    north("ledger", "refresh")
    team("apply", "plan.json")


def test_the_newest_publication_of_an_account_counts(
    company: Company, aws: Aws, north: Subnetctl, team: Subnetctl
):
    company.let_pass(days=2)
    aws.add_network("10.2.0.0/16")

    company.publish("audit", NORTH)

    assert offer(team) == "10.3.0.0/16"


def test_a_failed_read_replaces_nothing(company: Company, aws: Aws, team: Subnetctl):
    aws.add_network("10.2.0.0/16", account=SPOKE)
    shops = table("[[external]]", name="shops", file="shops.txt")
    parts = NORTH, spoke(), POOL, shops
    company.scope("north").write("shops.txt", "10.1.0.0/16\n")
    company.publish("north", *parts)
    company.let_pass(hours=20)
    aws.on("ec2:*", account=SPOKE).deny()

    # This checkout has no cache, and lacks the file.
    refresh = company.scope("north", *parts, checkout="ci")("ledger", "refresh", code=3)

    assert SPOKE in refresh.stdout + refresh.stderr
    assert offer(team) == "10.3.0.0/16"
    company.let_pass(hours=5)
    assert offer(team) == GAP


@pytest.mark.parametrize("operation", ["ec2:DescribeVpcs", "sts:AssumeRole"])
def test_an_account_that_was_never_read_is_a_gap_until_something_stands_in(
    company: Company, aws: Aws, team: Subnetctl, operation: str
):
    aws.on(operation, **({"account": SPOKE} if "ec2" in operation else {})).deny()
    company.scope("north", NORTH, spoke(), POOL)("ledger", "refresh", code=3)
    assert offer(team) == GAP

    stand_in = table("[[external]]", name="spoke", cidrs=["10.1.0.0/16"], account=SPOKE)
    company.scope("north", NORTH, spoke(), POOL, stand_in)("ledger", "refresh", code=None)
    assert offer(team) == "10.2.0.0/16"


def test_a_file_that_was_never_read_is_a_gap(company: Company, team: Subnetctl):
    shops = table("[[external]]", name="shops", file="missing.txt")
    company.scope("north", NORTH, POOL, shops)("ledger", "refresh", code=3)

    assert offer(team) == GAP


LEAVING = {
    "range": ((NORTH,), "10.1.0.0/16"),
    "account": ((SOUTH, CENTRE), "10.0.0.0/16"),
    "region": ((regions("eu-west-1") + account(), CENTRE), "10.0.0.0/16"),
}


@pytest.mark.parametrize(("parts", "freed"), LEAVING.values(), ids=LEAVING)
def test_what_leaves_the_file_stays_for_the_quarantine(
    company: Company, north: Subnetctl, team: Subnetctl, parts: tuple[str, ...], freed: str
):
    old = company.scope("north", *parts, POOL, reserve(), checkout="old")
    assert offer(old) == "10.2.0.0/16"
    old("ledger", "refresh")
    company.let_pass(days=6)
    old("ledger", "refresh")
    assert offer(team) == offer(old) == "10.2.0.0/16"

    company.let_pass(days=2)
    old("ledger", "refresh")
    assert offer(team) == offer(old) == freed


@pytest.mark.parametrize("narrow", [{"resource_groups": ["lab"]}, {"regions": ["eastus"]}], ids=str)
def test_a_narrower_read_of_a_subscription_frees_nothing(
    company: Company, azure: Azure, north: Subnetctl, team: Subnetctl, narrow: dict[str, list[str]]
):
    cloud = AzureCloud(azure)
    cloud.add_network("hub", "10.2.0.0/16")
    azure.estate.add_network("lab", "10.9.0.0/16", group="lab", region="eastus")
    company.publish("east", cloud.account())

    company.publish("east", table("[[azure.subscriptions]]", id=cloud.account_id, **narrow))

    assert offer(team) == "10.3.0.0/16"


def test_a_narrower_read_of_a_project_frees_nothing(
    company: Company, gcp: Gcp, north: Subnetctl, team: Subnetctl
):
    cloud = GcpCloud(gcp)
    cloud.add_subnet(cloud.add_network("shared", "10.2.0.0/16"), "app", "10.2.0.0/24")
    narrow = table("[[gcp.projects]]", id=cloud.account_id, regions=["us-east1"])
    company.publish("east", cloud.account())
    company.let_pass(hours=1)

    for name in ("west", "east"):
        company.publish(name, narrow)
        assert offer(team) == "10.3.0.0/16"


def test_an_account_that_its_organization_drops_stays_for_90_days(
    company: Company, aws: Aws, team: Subnetctl
):
    client = aws.client("organizations")
    client.create_organization()
    made = client.create_account(AccountName="old", Email="old@example.com")
    closed = made["CreateAccountStatus"]["AccountId"]
    aws.add_network("10.1.0.0/16", account=closed)
    parts = regions(), table("[aws.organization]", role_name="subnetctl-read"), POOL
    company.publish("north", *parts)
    client.close_account(AccountId=closed)

    for days, offered in ((0, "10.2.0.0/16"), (89, "10.2.0.0/16"), (2, "10.1.0.0/16")):
        company.let_pass(days=days)
        company.publish("north", *parts, checkout=str(days))
        assert offer(team) == offered


def test_the_current_checkout_undoes_an_old_one(
    company: Company, north: Subnetctl, team: Subnetctl
):
    company.scope("north", SOUTH, checkout="old").apply()
    assert offer(team) == "not_allowed"

    north("ledger", "refresh")
    company.let_pass(days=8)
    north("ledger", "refresh")

    assert offer(team) == "10.2.0.0/16"
    assert [it["name"] for it in team.json("free")["pools"]] == [SHARED]


def test_an_old_checkout_with_a_shorter_quarantine_frees_nothing(company: Company, team: Subnetctl):
    company.publish("north", NORTH, POOL, CENTRE, quarantine="30d")

    company.publish("north", SOUTH, POOL, checkout="old", quarantine="0s")

    assert offer(team) == "10.2.0.0/16"


def test_what_leaves_the_file_is_told_of(company: Company, north: Subnetctl):
    result = company.scope("north", POOL, CENTRE, checkout="old").apply()

    assert HUB in result.stdout + result.stderr


def test_a_lease_from_a_branch_replaces_no_publication(company: Company, south: Subnetctl):
    company.publish("north", NORTH, POOL, CENTRE)

    lease(company.scope("north", NORTH, POOL, terms()), "1")

    assert offer(south) == "10.3.0.0/16"
    matches = south.json("lookup", "10.1.0.9")["matches"]
    assert [it["quarantined_until"] for it in matches if it["kind"] == "external"] == [None]


def test_a_read_from_the_future_is_a_gap(company: Company, north: Subnetctl, team: Subnetctl):
    company.let_pass(days=-400)
    assert offer(team) == GAP

    north("ledger", "refresh")
    assert offer(team) == "10.2.0.0/16"


def test_forgetting_itself_frees_at_once(company: Company, north: Subnetctl):
    company.publish("north", NORTH, POOL, reserve())

    north("ledger", "forget", "north")
    north.apply()

    assert held(north) == {"new": "10.1.0.0/16"}


def test_a_stale_publication_is_a_gap_for_pools_only(company: Company, aws: Aws, team: Subnetctl):
    north = company.publish("north", NORTH, POOL, ledger_max_age="2h")
    network = aws.add_network("10.9.0.0/16", account=SPOKE)
    south = company.scope(
        "south", SOUTH, POOL, reserve(), claim("web", network), ledger_max_age="30d"
    )
    company.let_pass(hours=3)

    assert (offer(south), offer(south, "web")) == (GAP, "10.9.0.0/24")
    refused = team("lease", "take", "pr", "1", code=1)
    assert all(it in refused.stderr for it in ("north", "2h", "ledger refresh"))
    assert team.json("free", code=None)["complete"] is False
    assert gate(team, "aws_vpc", cidr_block="10.5.0.0/16") != []

    north("ledger", "refresh")
    assert offer(south) == "10.1.0.0/16"


def test_a_scope_without_accounts_never_goes_stale(company: Company, south: Subnetctl):
    company.publish("office", table("[[external]]", name="office", cidrs=["10.0.0.0/15"]))
    company.let_pass(days=400)

    assert offer(south) == "10.2.0.0/16"


def test_a_scope_that_drops_every_account_goes_stale_until_the_quarantine_ends(
    company: Company, north: Subnetctl, south: Subnetctl
):
    company.publish("north", CENTRE, POOL, reserve())
    assert offer(south) == offer(north) == "10.2.0.0/16"

    company.let_pass(days=6)
    north("ledger", "refresh")
    assert offer(south) == GAP

    company.let_pass(days=2)
    assert offer(south) == offer(north) == "10.0.0.0/16"


def test_a_scope_with_entries_that_never_published_is_a_gap(company: Company, south: Subnetctl):
    north = company.scope("north", NORTH, POOL, reserve())
    north.apply()
    company.edit("", lambda it: json.dumps(json.loads(it) | {"publishers": {}}).encode())

    (blocked,) = south.json("plan", code=3)["blocked"]
    assert blocked["reason"] == GAP
    assert "north" in blocked["message"]
    assert "ledger refresh" in blocked["message"]

    north("ledger", "refresh")
    assert offer(south) == "10.2.0.0/16"


def test_an_apply_that_cannot_publish_warns_and_others_wait(
    company: Company, aws: Aws, south: Subnetctl
):
    aws.on("s3:PutObject", path=f"/acme-net/ipam/ledger.json.d/{PUBLICATION}").deny()
    north = company.scope("north", NORTH, POOL, reserve())

    result = north.apply()

    assert "not published" in result.stdout + result.stderr
    assert offer(south) == GAP
    north("ledger", "refresh", code=1)


def test_a_publication_that_may_not_be_read_is_a_gap(
    aws: Aws, north: Subnetctl, south: Subnetctl, team: Subnetctl
):
    aws.on("s3:GetObject", path=f"/acme-net/ipam/ledger.json.d/{PUBLICATION}").deny()

    assert offer(south) == offer(team) == GAP


DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "truncated": lambda it: it[: len(it) // 2],
    "empty": lambda it: b"",
    "conflict": lambda it: b"<<<<<<< HEAD\n" + it + b"=======\n" + it + b">>>>>>> main\n",
    "both-sides-kept": lambda it: it + it,
    "zeroed": lambda it: bytes(len(it)),
    "another-scope's": lambda it: it.replace(b'"scope":"north"', b'"scope":"east"'),
    "newer": lambda it: it.replace(b'{"format_version":1', b'{"format_version":99', 1),
    "bad-range": lambda it: it.replace(b"10.0.0.0/16", b"10.0.0.0/61"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_publication_is_a_gap_and_is_kept(
    company: Company, north: Subnetctl, team: Subnetctl, damage: Callable[[bytes], bytes]
):
    company.edit(PUBLICATION, damage)
    damaged = company.read(PUBLICATION)

    assert offer(team) == GAP
    assert "left as it is" in north("ledger", "refresh", code=1).stderr
    result = north.apply(code=None)
    assert "not published" in result.stdout + result.stderr
    assert company.read(PUBLICATION) == damaged


def test_a_damaged_publication_is_started_afresh(
    company: Company, north: Subnetctl, south: Subnetctl
):
    company.edit(PUBLICATION, DAMAGE["conflict"])
    assert offer(south) == GAP
    assert gate(south, "aws_vpc", cidr_block="10.0.0.0/16") != []
    assert south.json("lookup", "10.0.0.9", code=None)["complete"] is False

    north("ledger", "forget", "north")
    north("ledger", "refresh")

    assert offer(south) == "10.2.0.0/16"


def test_starting_afresh_frees_nothing_meanwhile(
    company: Company, north: Subnetctl, south: Subnetctl
):
    company.edit(PUBLICATION, DAMAGE["truncated"])
    hint = north("ledger", "refresh", code=1).stderr

    north(*hint.rpartition("`subnetctl ")[2].partition("`")[0].split())

    assert offer(south) in (GAP, "10.2.0.0/16")


def test_the_gate_of_a_team_names_a_damaged_publication(
    company: Company, north: Subnetctl, team: Subnetctl
):
    company.edit(PUBLICATION, DAMAGE["empty"])

    assert gate(team, "aws_vpc", cidr_block="10.0.0.0/16") == ["planned_unchecked"]


def test_a_missing_publication_is_a_gap(company: Company, north: Subnetctl, south: Subnetctl):
    company.edit(PUBLICATION, lambda _: None)
    assert offer(south) == GAP

    north("ledger", "refresh")
    assert offer(south) == "10.2.0.0/16"


def test_a_scope_waits_for_its_own_missing_publication(company: Company, north: Subnetctl):
    """It may have held ranges that have left the file."""
    company.edit(PUBLICATION, lambda _: None)
    company.scope("north", NORTH, POOL, reserve())
    assert offer(north) == GAP

    north("ledger", "refresh")
    assert offer(north) == "10.1.0.0/16"


RESAVED: dict[str, Callable[[bytes], bytes]] = {
    "crlf": lambda it: it.replace(b"\n", b"\r\n"),
    "bom": lambda it: b"\xef\xbb\xbf" + it,
    "utf-16": lambda it: it.decode().encode("utf-16"),
    "formatted": lambda it: json.dumps(json.loads(it), indent=2).encode(),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_publication_is_whole(
    company: Company, north: Subnetctl, team: Subnetctl, resave: Callable[[bytes], bytes]
):
    company.edit(PUBLICATION, resave)

    assert offer(team) == "10.2.0.0/16"
    north("ledger", "refresh")


def test_forget_drops_a_publication_and_no_entry(company: Company, south: Subnetctl):
    company.scope("north", NORTH, POOL, CENTRE, reserve(prefix_length=15)).apply()
    assert "did you mean `north`" in south("ledger", "forget", "nort", code=1).stderr

    assert "kept 1 allocation" in south("ledger", "forget", "north").stdout

    assert company.bucket.ranges() == {"north/new": "10.2.0.0/15"}
    assert offer(south) == "10.0.0.0/16"


def test_a_forgotten_scope_that_takes_a_lease_counts_again(company: Company, south: Subnetctl):
    north = company.publish("north", NORTH, POOL, CENTRE, terms())
    south("ledger", "forget", "north")

    assert lease(north, "1") == "10.2.0.0/16"

    assert offer(south) == "10.3.0.0/16"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"env": "prod"}, "10.2.0.0/16"),
        ({"env": "dev"}, "not_allowed"),
        ({"env": "prod", "prefix_length": 14}, "invalid"),
        ({"env": "prod", "pool": "north/compnay"}, "not_found"),
        ({"env": "prod", "pool": "east/company"}, "not_found"),
    ],
)
def test_a_published_pool_keeps_its_limits(company: Company, fields: dict[str, str], expected: str):
    limited = pool("company", "10.0.0.0/12", envs=["prod"], min_prefix_length=16)
    company.publish("north", NORTH, limited, CENTRE)

    assert offer(company.scope("team", reserve(**{"pool": SHARED, **fields}))) == expected


@pytest.mark.parametrize(
    ("own", "env", "expected"),
    [
        ("10.2.0.0/15", "prod", "10.2.0.0/16"),
        ("10.2.0.0/15", "dev", "not_allowed"),
        ("10.0.0.0/12", "dev", "10.1.0.0/16"),
    ],
)
def test_a_pool_has_the_limits_of_a_larger_one_around_it(
    company: Company, own: str, env: str, expected: str
):
    company.publish("north", NORTH, pool("company", "10.0.0.0/12", envs=["prod"]))

    south = company.scope("south", SOUTH, pool("company", own), reserve(env=env))

    assert offer(south) == expected


def test_a_scope_keeps_out_of_a_smaller_pool(company: Company, north: Subnetctl, team: Subnetctl):
    south = company.publish("south", SOUTH, pool("company", "10.2.0.0/15"), reserve())
    company.scope("north", NORTH, POOL, CENTRE, reserve())
    assert (offer(south), offer(north), offer(team)) == ("10.2.0.0/16", *["10.4.0.0/16"] * 2)

    company.publish("south", SOUTH)
    assert offer(north) == "10.4.0.0/16"
    company.let_pass(days=8)
    south("ledger", "refresh")
    assert offer(north) == "10.2.0.0/16"


def test_a_team_keeps_its_range_whatever_becomes_of_the_pool(
    company: Company, north: Subnetctl, team: Subnetctl
):
    team.apply()
    company.publish("north", NORTH, CENTRE)
    assert_settled(team)

    north("ledger", "forget", "north")
    team.apply(code=None)
    assert held(team) == {"new": "10.2.0.0/16"}


def test_an_expired_range_waits_for_a_newer_publication(company: Company, team: Subnetctl):
    north = company.publish("north", NORTH, POOL, quarantine="0s")
    company.scope("team", terms(pool=SHARED, quarantine="0s"))
    assert lease(team, "1") == "10.1.0.0/16"
    company.let_pass(hours=2)

    team.apply(code=None)
    assert lease(team, "2") == "10.2.0.0/16"
    assert "pr/1" in held(team)

    north("ledger", "refresh")
    team.apply()
    assert held(team) == {"pr/2": "10.2.0.0/16"}


@pytest.mark.parametrize("built", ["10.2.0.0/16", "10.2.64.0/20"])
def test_an_expired_range_that_is_built_on_is_not_handed_out(
    company: Company, aws: Aws, north: Subnetctl, team: Subnetctl, built: str
):
    company.scope("team", terms(pool=SHARED, quarantine="0s"))
    lease(team, "1")
    aws.add_network(built)
    company.let_pass(hours=2)
    north("ledger", "refresh")

    team.apply(code=None)

    assert lease(team, "2") == "10.3.0.0/16"
    assert "pr/1" in held(team)


def test_nothing_expires_while_no_account_is_published(company: Company):
    team = company.scope("team", POOL, terms(quarantine="0s"))
    lease(team, "1")
    company.let_pass(days=30)

    team.apply(code=None)
    assert lease(team, "2") == "10.1.0.0/16"

    team("lease", "release", "pr", "1")
    assert list(held(team)) == ["pr/2"]


def test_a_network_built_since_the_last_read_outlasts_its_release(
    company: Company, aws: Aws, north: Subnetctl, team: Subnetctl
):
    """The team cannot see it, and the quarantine ends before north reads again."""
    company.scope("team", terms(pool=SHARED, quarantine="1h"))
    aws.add_network(lease(team, "1"))
    team("lease", "release", "pr", "1")
    company.let_pass(hours=2)

    assert lease(team, "2") == "10.3.0.0/16"


def test_a_team_calls_nothing_but_the_bucket(aws: Aws, north: Subnetctl, team: Subnetctl):
    before = len(aws.calls())

    team.apply()
    assert lease(team, "1") == "10.3.0.0/16"
    team("lease", "release", "pr", "1")
    assert team.json("free")["pools"][0]["utilization"] == 4 / 16
    assert team.json("lookup", "10.0.0.9")["matches"][0]["owner"] == "team-net"
    for taken in ("10.0.0.0/16", "10.1.0.0/24"):
        assert gate(team, "aws_vpc", cidr_block=taken) == ["planned_overlap"]
    assert gate(team, "aws_vpc", cidr_block="10.9.0.0/16") == []

    assert {it.operation for it in aws.calls()[before:]} == {"s3:GetObject", "s3:PutObject"}


def test_a_team_reserves_further_ranges_and_creates_no_subnets(
    company: Company, north: Subnetctl, team: Subnetctl
):
    more = reserve("more", pool=SHARED, extends="claims.new")
    company.scope("team", reserve(pool=SHARED, account=HUB), more).apply()
    assert held(team) == {"new": "10.2.0.0/16", "more": "10.3.0.0/16"}

    company.scope("team", reserve(pool=SHARED, account=HUB), more, claim("web", "prod"))
    assert team.apply(code=None).code != 0
    assert "web" not in held(team)


def test_a_team_carves_its_network_and_later_adds_a_zone(
    company: Company, aws: Aws, north: Subnetctl, team: Subnetctl
):
    def with_zones(letters: str) -> Subnetctl:
        place = {"account": HUB, "region": REGION, "zones": [REGION + it for it in letters]}
        return company.scope("team", reserve(pool=SHARED, subnets={"app": 24}, **place))

    with_zones("a").apply()
    given = module(team)["new"]
    network = aws.add_network(given["cidr"], given["network_tags"])
    aws.add_subnet(network, *given["subnet_cidrs"]["app"], given["subnet_tags"]["app"])
    aws.add_subnet(network, "10.2.1.0/24", {"Name": "by-hand"})
    north("ledger", "refresh")
    assert_settled(team)

    with_zones("ab").apply()

    assert module(team)["new"]["subnet_cidrs"] == {"app": ["10.2.0.0/24", "10.2.2.0/24"]}
    assert_settled(team)


@pytest.mark.parametrize("kind", ["s3", "gs"])
def test_each_cloud_is_published_in_each_bucket_without_other_tags(
    subnetctl: Subnetctl, emulated: EmulatedCloud, aws: Aws, gcp: Gcp, kind: str
):
    bucket = in_s3(aws) if kind == "s3" else in_cloud_storage(gcp)
    tags = {emulated.key("owner"): "team-net", "contact": "private-value"}
    network = emulated.add_network("prod", "10.0.0.0/16", tags)
    emulated.add_subnet(network, "app", "10.0.1.0/24", tags)
    subnetctl.scope(emulated.account(), POOL, name="north", ledger=bucket.location)
    subnetctl("ledger", "init")
    subnetctl("ledger", "refresh")
    subnetctl("ledger", "refresh")

    subnetctl.scope(reserve(pool=SHARED), name="team", ledger=bucket.location)

    assert offer(subnetctl) == "10.1.0.0/16"
    assert subnetctl.json("lookup", "10.0.1.9")["matches"][0]["owner"] == "team-net"
    written = b"".join(it.body for it in bucket.api.calls(bucket.put_operation))
    assert b"team-net" in written
    assert b"contact" not in written
    assert b"private-value" not in written


def test_migrate_copies_the_publications(company: Company, north: Subnetctl, team: Subnetctl):
    moved = str(team.directory / "moved/ledger.json")
    (team.directory / "moved").mkdir()

    team("ledger", "migrate", "--to", moved)

    company.edit(PUBLICATION, lambda _: None)
    assert offer(company.scope("team", reserve(pool=SHARED), ledger=moved)) == "10.2.0.0/16"
    assert "has moved" in north("ledger", "refresh", code=1).stderr
    assert company.beside("scopes") == []
