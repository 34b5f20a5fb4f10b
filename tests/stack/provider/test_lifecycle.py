"""A claim from its first plan to its destroy, for a team that has access to the ledger alone."""

from ipaddress import ip_network

import pytest

from emulators.aws import HUB, SPOKE
from harness import table, wait_until
from harness.aws import zones
from harness.provider import NETWORK, Platform, block, built_on, claim, importing, ranges

SHOP = "subnetctl_claim.shop"
OWN_POOL = NETWORK | {"pool": "company"}

with_and_without_offer = pytest.mark.parametrize("offered", [True, False], ids=["offer", "plain"])


@with_and_without_offer
def test_a_zone_and_a_tier_are_added_in_place(platform: Platform, offered: bool):
    count = "${length(subnetctl_claim.shop.subnet_cidrs.private)}"
    cidr = "${subnetctl_claim.shop.subnet_cidrs.private[count.index]}"
    subnets = block('resource "terraform_data" "subnet"', count=count, triggers_replace=cidr)
    shop = {"offered": offered, "ipv6_pool": "network/company"}
    root = platform.team(claim("shop", **shop), built_on("shop"), subnets)
    root.apply()
    first = root["shop"]
    assert ranges(first) < platform.held()

    grown = {"zones": zones("abc"), "subnets": NETWORK["subnets"] | {"db": 26}}
    root.write(claim("shop", **shop, **grown), built_on("shop"), subnets)
    assert root.plan().actions == {SHOP: "update", "terraform_data.subnet[2]": "create"}
    shown = ranges(root.planned()[SHOP])
    root.apply("tfplan")

    now = root["shop"]
    assert len(ranges(now)) == 10
    assert shown == ranges(now if offered else first)
    assert (now["cidr"], now["ipv6_cidr"]) == (first["cidr"], first["ipv6_cidr"])
    for lists in ("subnet_cidrs", "subnet_ipv6_cidrs"):
        assert {tier: now[lists][tier][:2] for tier in first[lists]} == first[lists]
    root.assert_settled()

    # The last zone and a whole tier can go again.
    root.write(claim("shop", **shop), built_on("shop"), subnets)
    assert root.apply().actions == {SHOP: "update", "terraform_data.subnet[2]": "delete"}
    assert ranges(root["shop"]) == ranges(first)
    assert platform.quarantined() >= ranges(now) - ranges(first)
    assert platform.aws.calls("ec2:*", account=HUB) == []


def test_a_rename_keeps_the_ranges(platform: Platform):
    root = platform.team(claim("shop", offered=True), built_on("shop"))
    root.apply()
    before = ranges(root["shop"])

    root.write(claim("shop", offered=True, name="store", previously="shop"), built_on("shop"))

    assert root.apply().actions == {SHOP: "update"}
    assert ranges(root["shop"]) == before == platform.held()
    assert {it["claim"] for it in platform.entries()} == {"store", "store-private", "store-public"}
    root.assert_settled()


def test_destroy_quarantines_and_only_the_same_name_gets_the_range_back(platform: Platform):
    root, other = platform.team(claim("shop")), platform.team(claim("blog"), scope="media")
    root.apply()
    before = root["shop"]

    root.apply("-destroy")
    assert platform.held() == set()
    assert before["cidr"] in platform.quarantined()

    other.apply()
    root.apply()
    assert other["blog"]["cidr"] != before["cidr"]
    assert root["shop"]["subnet_cidrs"] == before["subnet_cidrs"]


def test_a_saved_plan_whose_range_a_rival_takes_builds_nothing(platform: Platform):
    root = platform.team(claim("shop", offered=True), built_on("shop"))
    rival = platform.team(claim("blog"), scope="media")
    root.plan()
    rival.apply()
    assert root.planned()[SHOP]["cidr"] == rival["blog"]["cidr"]

    error = root.apply("tfplan", code=1).error
    assert error.attribute == "offer"
    assert "media/blog" in error.text
    assert "plan again" in error.text.lower()
    assert root.state().keys() <= {"data.subnetctl_offer.shop"}
    assert platform.held() == set()

    root.apply()
    assert not platform.held() & platform.held("media")


def test_two_states_are_applied_at_once(platform: Platform):
    labels = [f"net{number}" for number in range(4)]
    roots = [platform.team(*map(claim, labels), scope=scope) for scope in ("payments", "media")]
    # Whichever writes first has read a ledger that the other then changes.
    platform.ledger.on_write(times=1).before(lambda: wait_until(platform.entries, "the other"))

    for process in [root.start("apply", "-auto-approve") for root in roots]:
        process.wait()

    assert platform.aws.calls("s3:PutObject", status=412)
    assert len({root[label]["cidr"] for root in roots for label in labels}) == 8
    for root in roots:
        own = set().union(*(ranges(root[label]) for label in labels))
        assert own == platform.held(root.provider["scope"])


def test_many_offers_apply_as_planned_and_a_refresh_reads_the_ledger_once(platform: Platform):
    root = platform.team(*(claim(f"net{n}", offered=True, prefix_length=18) for n in range(12)))
    root.plan()
    shown = {address: ranges(it) for address, it in root.planned().items()}
    root.apply("tfplan")
    assert shown == {address: ranges(root.state()[address]) for address in shown}
    assert len(platform.held()) == 12 * 5

    platform.aws.log.clear()
    root.assert_settled()

    paths = [call.path for call in platform.aws.calls("s3:GetObject")]
    assert paths.count(platform.ledger.location.removeprefix("s3:/")) == 1
    assert len(paths) == len(set(paths))
    assert platform.aws.calls(writes=True) == []


@with_and_without_offer
def test_a_replacement_under_create_before_destroy_keeps_the_range(
    platform: Platform, offered: bool
):
    # The setting spreads to the claim from what depends on it.
    dependent = built_on("shop", block("lifecycle", create_before_destroy=True))
    root = platform.team(claim("shop", offered=offered), dependent)
    root.apply()
    before, entries = root.state(), platform.entries()

    error = root.apply(f"-replace={SHOP}", code=1).error

    assert error.attribute == "name"
    assert "is held by another resource" in error.text
    assert platform.entries() == entries
    assert root["shop"] == before[SHOP]
    root.assert_settled()


@with_and_without_offer
def test_a_tainted_claim_gets_its_ranges_back(platform: Platform, offered: bool):
    root = platform.team(claim("shop", offered=offered))
    root.apply()
    before = root["shop"]

    root("taint", SHOP)
    assert root.apply().actions == {SHOP: "replace"}

    after = root["shop"]
    assert (after["cidr"], after["subnet_cidrs"]) == (before["cidr"], before["subnet_cidrs"])
    assert after["nonce"] != before["nonce"]
    assert (platform.held(), platform.quarantined()) == (ranges(before), set())


@with_and_without_offer
def test_a_lost_entry_is_reserved_again_and_nothing_is_replaced(platform: Platform, offered: bool):
    # The rival is lost with it, so a new pick would be another range.
    empty = platform.ledger.read()
    platform.team(claim("blog"), scope="media").apply()
    root = platform.team(claim("shop", offered=offered), built_on("shop"))
    root.apply()
    before = ranges(root["shop"])
    platform.restore(empty)

    run = root.apply()

    assert run.actions == {SHOP: "update"}
    assert any("no longer has" in it.text for it in run.warnings)
    assert ranges(root["shop"]) == before == platform.held()
    root.assert_settled()


@with_and_without_offer
def test_a_new_claim_waits_for_a_lost_one(platform: Platform, offered: bool):
    empty = platform.ledger.read()
    root = platform.team(claim("shop", offered=offered))
    root.apply()
    before = ranges(root["shop"])
    platform.restore(empty)
    root.write(claim("blog", offered=offered), claim("shop", offered=offered))

    assert "could take the ranges of shop" in root.apply(code=1).error.text
    assert platform.held() == set()

    root.apply(f"-target={SHOP}")
    root.apply()
    assert ranges(root["shop"]) == before
    assert not ranges(root["blog"]) & before


def test_an_older_ledger_renumbers_no_subnet(platform: Platform):
    root = platform.team(claim("shop", subnets={"a": 20}))
    root.apply()
    older = platform.ledger.read()
    # Picked together, these two would change places.
    for subnets in ({"a": 20, "c": 24}, {"a": 20, "b": 24, "c": 24}):
        root.write(claim("shop", subnets=subnets))
        root.apply()
    before = root["shop"]["subnet_cidrs"]
    platform.restore(older)

    root.apply()

    assert root["shop"]["subnet_cidrs"] == before
    assert ranges(root["shop"]) == platform.held()


def test_a_lost_entry_whose_range_is_taken_is_refused_and_stays(platform: Platform):
    empty = platform.ledger.read()
    root = platform.team(claim("shop", offered=True), built_on("shop"))
    root.apply()
    before = root.state()
    platform.restore(empty)
    platform.team(claim("blog"), scope="media").apply()

    run = root.apply(code=1)

    assert run.actions == {SHOP: "update"}
    assert "media/blog" in run.error.text
    assert ranges(root["shop"]) == ranges(before[SHOP])
    assert root.state()["terraform_data.shop"] == before["terraform_data.shop"]

    root.apply("-destroy")
    assert platform.held("media") == ranges(before[SHOP])


@with_and_without_offer
def test_a_held_name_is_refused_and_then_imported(platform: Platform, offered: bool):
    shop = claim(
        "shop",
        offered=offered,
        ipv6_pool="network/company",
        tags={"cost": "41"},
        subnets={"private": 20, "db": {"hosts": 50, "tier": "data", "zones": zones("b")}},
    )
    lost, root = platform.team(shop), platform.team(shop)
    lost.apply()
    ledger = platform.ledger.read()

    error = root.apply(code=1).error
    assert error.attribute == "name"
    assert 'id = "payments/shop"' in error.text

    root.write(shop, importing("shop"))
    assert root.apply().actions == {SHOP: "import"}
    assert root["shop"] | {"offer": ""} == lost["shop"] | {"offer": ""}
    assert platform.ledger.read() == ledger

    root.apply("-destroy")
    assert platform.held() == set()


@with_and_without_offer
def test_a_scope_files_claim_is_taken_over_and_handed_back(platform: Platform, offered: bool):
    subnetctl, in_file = platform.subnetctl, table("[claims.shop]", **OWN_POOL)
    platform.scope(in_file)
    subnetctl.apply()
    given = subnetctl("output", "shop", "--format", "module").json["subnetctl_networks"]["shop"]
    ledger = platform.ledger.read()
    shop = claim("shop", offered=offered, **OWN_POOL)
    root = platform.team(shop, importing("shop", "network"), scope="network")

    assert root.plan().actions == {SHOP: "update"}
    assert ranges(root.planned()[SHOP]) == ranges(given)
    assert platform.ledger.read() == ledger
    root.apply("tfplan")
    assert {key: root["shop"][key] for key in given} == given
    root.assert_settled()

    blocked = subnetctl.json("plan", code=None)["blocked"]
    assert "name_taken" in {it["reason"] for it in blocked}
    platform.scope()
    subnetctl.apply("--allow-release")
    assert platform.held("network") == ranges(given)

    subnetctl("ledger", "release", "shop")
    platform.scope(in_file)
    subnetctl.apply()
    assert platform.held("network") == ranges(given)

    # The resource that is left over no longer releases them.
    root.apply("-destroy")
    assert platform.held("network") == ranges(given)


def test_with_a_scope_file_the_cloud_is_read_and_apply_leaves_the_claim(platform: Platform):
    subnetctl, aws = platform.subnetctl, platform.aws
    file = platform.scope(table("[claims.old]", **OWN_POOL))
    subnetctl.apply()
    unpublished = "10.17.0.0/16"
    aws.add_network(unpublished, account=SPOKE)
    root = platform.team()
    root.env |= aws.credentials(SPOKE)
    root.provider = {"scope_file": str(file)}
    root.write(claim("shop", **OWN_POOL), claim("blog", **OWN_POOL))

    aws.log.clear()
    root.apply()
    assert {root["shop"]["cidr"], root["blog"]["cidr"]} == {"10.18.0.0/16", "10.19.0.0/16"}
    assert len(aws.calls("ec2:DescribeVpcs")) == 1
    assert aws.calls("ec2:*", writes=True) == []

    platform.scope()
    subnetctl.apply("--allow-release")
    assert platform.held("network") == ranges(root["shop"]) | ranges(root["blog"])

    aws.log.clear()
    root.assert_settled()
    assert aws.calls("ec2:*") == []


def test_ledger_release_frees_only_terraforms_claims(platform: Platform):
    subnetctl = platform.subnetctl
    platform.scope(table("[claims.own]", **OWN_POOL))
    subnetctl.apply()
    own, root = platform.held("network"), platform.team(claim("shop"), claim("blog"))
    root.apply()
    subnetctl.apply("--allow-release")

    for name, words in {"own": "scope file", "payments/shop-public": "part", "x": "no"}.items():
        refused = subnetctl("ledger", "release", name, code=None)
        assert refused.code != 0
        assert words in refused.stderr
    assert root["shop"]["cidr"] in subnetctl("ledger", "release", "payments/shop").stdout
    assert platform.held() == ranges(root["blog"])

    (subnetctl.directory / "subnetctl.toml").unlink()
    place = "--ledger", platform.ledger.location, "--scope", "payments"
    subnetctl("ledger", "release", "blog", *place, env=platform.aws.credentials(HUB))
    assert (platform.held(), platform.held("network")) == (set(), own)
    assert platform.quarantined() >= {root["shop"]["cidr"], root["blog"]["cidr"]}


def test_an_allocation_reads_any_claim(platform: Platform):
    subnetctl = platform.subnetctl
    carved = {"network": "claims.core", "mode": "allocate", "prefix_length": 26, "owner": "a"}
    platform.scope(
        table("[claims.core]", **OWN_POOL), table("[claims.edge]", zones=zones("ab"), **carved)
    )
    subnetctl.apply()
    given = subnetctl("output", "core", "--format", "module").json["subnetctl_networks"]["core"]
    media = platform.team(claim("blog"), scope="media")
    media.apply()
    root = platform.team(
        claim("shop"),
        block('data "subnetctl_allocation" "core"', name="network/core"),
        block('data "subnetctl_allocation" "edge"', name="network/edge"),
        block('data "subnetctl_allocation" "blog"', name="blog", scope="media"),
        block('data "subnetctl_allocation" "shop"', name="${subnetctl_claim.shop.name}"),
    )

    root.apply()

    read = {address.removeprefix("data.subnetctl_"): it for address, it in root.state().items()}
    assert {key: read["allocation.core"][key] for key in given} == given
    assert ranges(read["allocation.blog"]) == ranges(media["blog"])
    assert ranges(read["allocation.shop"]) == ranges(root["shop"])
    assert read["allocation.edge"]["cidr"] is None
    assert [ip_network(it).prefixlen for it in ranges(read["allocation.edge"])] == [26, 26]
