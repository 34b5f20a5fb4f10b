"""`[[external]]` ranges from Amazon VPC IPAM and from Azure's Virtual Network Manager."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws
from emulators.azure import SUBSCRIPTION, Azure
from emulators.faults import Fault
from emulators.gcp import Gcp
from emulators.messages import Reply
from emulators.model import Model, answer, tool_calls
from harness import EmulatedCloud, Subnetctl, table
from harness.aws import CALLER, READ_ROLE, account, regions, spoke
from harness.clouds import AwsCloud, AzureCloud, GcpCloud
from harness.company import Company, lease, offer, pool, reserve, terms
from harness.gate import gate
from harness.ledgers import assert_settled, held

POOL = pool("company", "10.0.0.0/12")
NEW = reserve()
NAME = "netops"
GAP = "target_unreadable"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/net"
MANAGER = f"{GROUP}/providers/Microsoft.Network/networkManagers/hub"


def entry(source: str, **fields: object) -> str:
    return table("[[external]]", **{"name": NAME, "source": source, **fields})


def amazon(account: str = HUB, region: str = REGION) -> str:
    return entry("aws-ipam", account=account, region=region)


class Ipam(ABC):
    """An IPAM in the account of `cloud`."""

    cloud: EmulatedCloud
    entry: str
    operation: str
    """The call that lists its pools."""
    permission: str

    @abstractmethod
    def add_pool(self, name: str, *cidrs: str) -> None: ...

    def on_listing(self, skip: int = 0, times: int | None = None) -> Fault:
        return self.cloud.api.on(self.operation, skip=skip, times=times)

    def scope(self, subnetctl: Subnetctl, *parts: str, **settings: str) -> None:
        subnetctl.scope(self.cloud.account(), self.entry, *parts, **settings)


class AwsIpam(Ipam):
    entry = amazon()
    operation = permission = "ec2:DescribeIpamPools"

    def __init__(self, api: Aws) -> None:
        self.api, self.cloud = api, AwsCloud(api)

    def add_pool(self, name: str, *cidrs: str) -> None:
        self.api.ipam.add_pool(HUB, REGION, *cidrs, description=name)


class AzureIpam(Ipam):
    operation = "IpamPools_List"
    permission = "Microsoft.Network/networkManagers/ipamPools/read"

    def __init__(self, api: Azure) -> None:
        self.api, self.cloud = api, AzureCloud(api)
        self.manager = api.ipam.add_manager("Hub")
        self.entry = entry("azure-ipam", manager=self.manager)

    def add_pool(self, name: str, *cidrs: str) -> None:
        self.api.ipam.add_pool(self.manager, name, *cidrs)


@pytest.fixture(params=["aws", "azure"])
def ipam(request: pytest.FixtureRequest) -> Ipam:
    """Its pools have 10.0 to 10.2."""
    made = {"aws": AwsIpam, "azure": AzureIpam}[request.param](
        request.getfixturevalue(request.param)
    )
    made.add_pool("shops", "10.0.0.0/15")
    made.add_pool("labs", "10.2.0.0/16")
    return made


@pytest.fixture
def company(subnetctl: Subnetctl, aws: Aws) -> Iterator[Company]:
    with closing(Company(subnetctl, aws)) as company:
        yield company


def outside(scope: Subnetctl, address: str, *args: str) -> list[dict]:
    matches = scope.json("lookup", address, *args, code=None)["matches"]
    return [it for it in matches if it["kind"] == "external"]


def why_blocked(scope: Subnetctl) -> str:
    """What a plan says of the gap that blocks its one claim."""
    [blocked] = scope.json("plan", code=3)["blocked"]
    assert blocked["reason"] == GAP
    assert NAME in blocked["message"]
    return blocked["message"]


class TestPoolsAreTakenWhole:
    def test_by_a_reservation_and_a_lease(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.scope(subnetctl, POOL, NEW, terms(), ledger="ledger.json")
        subnetctl("ledger", "init")

        subnetctl.apply()

        assert held(subnetctl) == {"new": "10.3.0.0/16"}
        assert_settled(subnetctl)
        assert lease(subnetctl, "1") == "10.4.0.0/16"
        assert [call.operation for call in ipam.cloud.api.log if call.writes] == []

    def test_across_pages_and_a_throttle(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.add_pool("many", "10.3.0.0/16", "10.4.0.0/16", "10.5.255.0/24")
        ipam.add_pool("six", "fd00:1::/48")
        ipam.cloud.api.page_size, ipam.cloud.api.empty_pages = 1, True
        throttle = ipam.on_listing(skip=2, times=1).throttle()
        ipam.scope(subnetctl, POOL, NEW)

        assert offer(subnetctl) == "10.6.0.0/16"
        assert throttle.hits == 1
        assert len(outside(subnetctl, "fd00:1::9", "--cached")) == 1

    def test_even_one_that_covers_ours(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.add_pool("everything", "10.0.0.0/8")
        ipam.scope(subnetctl, POOL, NEW)

        assert offer(subnetctl) == "no_space"

    def test_by_a_pinned_range(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.scope(subnetctl, POOL, reserve(prefix_length=None, cidrs=["10.1.0.0/16"]))

        assert offer(subnetctl) == "range_taken"

    @pytest.mark.parametrize(
        ("within", "offered"),
        [("10.0.0.0/14", "10.3.0.0/24"), ("10.1.0.0/16", "no_space"), ("10.2.0.0/16", "no_space")],
        ids=["around", "inside", "the same"],
    )
    def test_by_a_google_subnetwork(
        self, subnetctl: Subnetctl, ipam: Ipam, gcp: Gcp, within: str, offered: str
    ):
        google = GcpCloud(gcp)
        network = google.add_network("shared", within)
        ipam.scope(subnetctl, google.account(), google.claim("new", network))

        assert offer(subnetctl) == offered

    def test_a_later_pool_over_a_reservation_blocks_it(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.scope(subnetctl, POOL, NEW)
        subnetctl.apply()

        ipam.add_pool("late", "10.3.0.0/16")

        assert offer(subnetctl) == "range_taken"

    def test_a_saved_plan_is_stale_once_a_pool_has_its_range(
        self, subnetctl: Subnetctl, ipam: Ipam
    ):
        ipam.scope(subnetctl, POOL, NEW)
        subnetctl("plan", "--out", "plan.json")

        ipam.add_pool("late", "10.3.128.0/17")

        subnetctl("apply", "plan.json", code=4)
        assert held(subnetctl) == {}


class TestANetworkInAPool:
    @pytest.mark.parametrize("cidr", ["10.1.0.0/16", "10.2.0.0/16"], ids=["part", "all"])
    @pytest.mark.parametrize("connected", ["", "connected = true"], ids=["plain", "connected"])
    def test_is_no_finding_and_takes_subnets(
        self, subnetctl: Subnetctl, ipam: Ipam, cidr: str, connected: str
    ):
        cloud = ipam.cloud
        network = cloud.add_network("prod", cidr, {cloud.key("owner"): "team-net"})
        subnetctl.scope(cloud.account())
        without = subnetctl.json("check", code=None)["findings"]
        ipam.scope(subnetctl, connected, cloud.claim("web", network))

        assert subnetctl.json("check")["findings"] == without
        assert subnetctl.json("plan")["warnings"] == []
        subnetctl.apply()

        assert list(cloud.ranges(network).values()) == [cidr.replace("/16", "/24")]
        assert_settled(subnetctl)

    def test_keeps_its_subnets_clear_of_a_pool_inside_it(self, subnetctl: Subnetctl, ipam: Ipam):
        network = ipam.cloud.add_network("prod", "10.1.0.0/16")
        ipam.add_pool("prod-subnets", "10.1.0.0/20")
        ipam.scope(subnetctl, ipam.cloud.claim("new", network))

        assert offer(subnetctl) == "10.1.16.0/24"

    def test_terraform_may_add_a_subnet_but_not_pick_a_range(self, subnetctl: Subnetctl, aws: Aws):
        ipam = AwsIpam(aws)
        ipam.add_pool("shops", "10.0.0.0/15")
        network = ipam.cloud.add_network("prod", "10.1.0.0/16")
        ipam.scope(subnetctl)

        assert gate(subnetctl, "aws_subnet", vpc_id=network, cidr_block="10.1.0.0/24") == []
        assert gate(subnetctl, "aws_vpc", cidr_block="10.0.0.0/16") != []
        assert gate(subnetctl, "aws_vpc", cidr_block="10.2.0.0/16") == []
        drawn = {"ipv4_ipam_pool_id": "ipam-pool-01"}
        assert gate(subnetctl, "aws_vpc", cidr_block="10.0.0.0/16", **drawn) == []
        assert gate(subnetctl, "aws_vpc", cidr_block="10.1.0.0/16", **drawn) != []


def test_lookup_names_the_source_and_the_pool(subnetctl: Subnetctl, ipam: Ipam):
    ipam.scope(subnetctl)

    [match] = outside(subnetctl, "10.2.3.4")

    assert (match["id"], match["cidr"]) == (NAME, "10.2.0.0/16")
    assert "labs" in match["name"]
    text = subnetctl("lookup", "10.2.3.4").stdout
    assert NAME in text
    assert match["name"] in text


def test_two_entries_share_one_read(subnetctl: Subnetctl, ipam: Ipam):
    ipam.scope(subnetctl, ipam.entry.replace(NAME, "again"))

    assert {it["id"] for it in outside(subnetctl, "10.2.3.4")} == {NAME, "again"}
    assert len(ipam.cloud.api.calls(ipam.operation)) == 1


FAILURES: dict[str, Callable[[Ipam], Fault]] = {
    "denied": lambda ipam: ipam.on_listing().deny(),
    "failed": lambda ipam: ipam.on_listing().reply(Reply(500, b"")),
    "garbled": lambda ipam: ipam.on_listing().reply(Reply(200, b"<html>Sign in</html>")),
    "half-listed": lambda ipam: ipam.on_listing(skip=1).deny(),
}


class TestAGap:
    @pytest.mark.parametrize("fail", FAILURES.values(), ids=FAILURES)
    def test_keeps_the_last_known_ranges(
        self, subnetctl: Subnetctl, ipam: Ipam, fail: Callable[[Ipam], Fault]
    ):
        ipam.cloud.api.page_size = 1
        ipam.scope(subnetctl, POOL, NEW)
        assert offer(subnetctl) == "10.3.0.0/16"
        fault = fail(ipam)

        why_blocked(subnetctl)
        [match] = outside(subnetctl, "10.2.3.4")
        assert (match["cidr"], match["stale"]) == ("10.2.0.0/16", True)
        assert subnetctl.json("free", "company", "--cached", code=3)["complete"] is False

        fault.lift()
        assert offer(subnetctl) == "10.3.0.0/16"

    def test_is_told_by_every_command(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.scope(subnetctl, POOL, terms(), ledger="ledger.json")
        subnetctl("ledger", "init")
        ipam.on_listing().deny()

        assert subnetctl.json("free", "company", code=3)["complete"] is False
        assert NAME in subnetctl("lookup", "10.2.3.4", code=3).stderr
        assert NAME in subnetctl("lease", "take", "pr", "1", code=1).stderr
        findings = subnetctl.json("check", code=None)["findings"]
        assert any(NAME in it["message"] for it in findings)

    def test_leaves_a_held_range_alone(self, subnetctl: Subnetctl, ipam: Ipam):
        ipam.scope(subnetctl, POOL, NEW)
        subnetctl.apply()
        ipam.on_listing().deny()

        plan = subnetctl.json("plan", code=None)

        assert plan["actions"] == plan["blocked"] == []

    @pytest.mark.parametrize("bad", ["10.4/16", ""])
    def test_comes_of_a_malformed_range(self, subnetctl: Subnetctl, ipam: Ipam, bad: str):
        ipam.add_pool("odd", bad)
        ipam.scope(subnetctl, POOL, NEW)

        assert "range" in why_blocked(subnetctl)


def test_cached_asks_nothing_and_needs_an_earlier_read(subnetctl: Subnetctl, ipam: Ipam):
    subnetctl.scope(ipam.cloud.account(), POOL, NEW)
    subnetctl("plan")
    ipam.scope(subnetctl, POOL, NEW)
    assert "without --cached" in subnetctl("free", "company", "--cached", code=3).stderr

    subnetctl("plan")
    ipam.add_pool("late", "10.3.0.0/16")
    ipam.cloud.api.log.clear()

    assert "10.3.0.0/16" in subnetctl("free", "company", "--cached").stdout
    assert len(outside(subnetctl, "10.2.3.4", "--cached")) == 1
    subnetctl("validate")
    assert ipam.cloud.api.log == []


def test_doctor_tries_it_and_names_the_permission(subnetctl: Subnetctl, ipam: Ipam):
    ipam.scope(subnetctl)
    subnetctl("doctor")

    ipam.on_listing().deny()
    result = subnetctl("doctor", code=None)

    assert result.code != 0
    assert f"source {NAME}" in result.stdout
    assert f"that {ipam.permission}" in result.stdout


class TestAmazon:
    @pytest.fixture(autouse=True)
    def no_default_network(self, aws: Aws):
        aws.remove_default_network()

    @pytest.mark.parametrize(
        ("cidr", "state", "offered"),
        [
            ("10.1.0.0/16", "pending-provision", "10.2.0.0/16"),
            ("10.1.0.0/16", "pending-deprovision", "10.2.0.0/16"),
            ("10.1.0.0/16", "failed-deprovision", "10.2.0.0/16"),
            ("10.1.0.0/16", "a-state-of-the-future", "10.2.0.0/16"),
            ("10.1.0.0/16", "deprovisioned", "10.1.0.0/16"),
            ("10.1.0.0/16", "failed-provision", "10.1.0.0/16"),
            (None, "pending-provision", "10.1.0.0/16"),
            (None, "failed-provision", "10.1.0.0/16"),
        ],
    )
    def test_a_range_counts_by_its_state(
        self, subnetctl: Subnetctl, aws: Aws, cidr: str | None, state: str, offered: str
    ):
        aws.ipam.add_pool(HUB, REGION, "10.0.0.0/16").provision(cidr, state)
        subnetctl.scope(regions(), account(), amazon(), POOL, NEW)

        assert offer(subnetctl) == offered

    def test_one_pool_that_is_denied_or_gone_is_a_gap(self, subnetctl: Subnetctl, aws: Aws):
        aws.ipam.add_pool(HUB, REGION, "10.0.0.0/16")
        last = aws.ipam.add_pool(HUB, REGION, "10.1.0.0/16").id
        subnetctl.scope(regions(), account(), amazon(), POOL, NEW)

        denial = aws.on("ec2:GetIpamPoolCidrs", where=lambda it: it.params["IpamPoolId"] == last)
        denial.deny()
        assert "GetIpamPoolCidrs" in why_blocked(subnetctl)
        denial.lift()

        aws.on("ec2:DescribeIpamPools", times=1).after(lambda: aws.ipam.pools.pop(last))
        assert last in why_blocked(subnetctl)
        assert offer(subnetctl) == "10.1.0.0/16"

    def test_its_home_need_not_be_a_region_of_the_scope(self, subnetctl: Subnetctl, aws: Aws):
        aws.ipam.add_pool(HUB, "us-east-1", "10.0.0.0/16")
        subnetctl.scope(regions(), account(), amazon(region="us-east-1"), POOL, NEW)
        assert offer(subnetctl) == "10.1.0.0/16"

        subnetctl.scope(regions(), account(), amazon(), POOL, NEW)
        assert "`region`" in why_blocked(subnetctl)

    def test_a_locale_shows_only_a_part(self, subnetctl: Subnetctl, aws: Aws):
        aws.ipam.add_pool(HUB, "us-east-1", "10.0.0.0/14")
        aws.ipam.add_pool(HUB, "us-east-1", "10.0.0.0/16", locale=REGION)
        subnetctl.scope(regions(), account(), amazon(), POOL, NEW)

        assert "us-east-1" in why_blocked(subnetctl)

    def test_an_account_that_pools_are_shared_with_sees_only_a_part(
        self, subnetctl: Subnetctl, aws: Aws
    ):
        aws.ipam.add_pool(SPOKE, REGION, "10.0.0.0/14")
        aws.ipam.add_pool(SPOKE, REGION, "10.0.0.0/16", shared_with=[HUB])
        subnetctl.scope(regions(), account(), amazon(), POOL, NEW)

        assert SPOKE in why_blocked(subnetctl)

    def test_a_member_is_read_with_the_organizations_role(self, subnetctl: Subnetctl, aws: Aws):
        client = aws.client("organizations")
        client.create_organization()
        made = client.create_account(AccountName="network", Email="network@example.com")
        member = made["CreateAccountStatus"]["AccountId"]
        aws.ipam.add_pool(member, REGION, "10.0.0.0/15")
        organization = table("[aws.organization]", role_name="subnetctl-read")
        subnetctl.scope(regions(), organization, amazon(member), POOL, NEW)

        assert offer(subnetctl) == "10.2.0.0/16"
        role = f"arn:aws:iam::{member}:role/subnetctl-read"
        assert {call.identity for call in aws.calls("ec2:*Ipam*")} == {role}

        aws.on("organizations:ListAccounts").deny()
        assert [it["stale"] for it in outside(subnetctl, "10.1.0.9")] == [True]

    def test_an_account_outside_the_scope_is_read_as_the_caller(
        self, subnetctl: Subnetctl, aws: Aws
    ):
        aws.ipam.add_pool(HUB, REGION, "10.0.0.0/15")
        subnetctl.scope(regions(), spoke(), amazon(), POOL, NEW)

        assert offer(subnetctl) == "10.2.0.0/16"
        assert {call.identity for call in aws.calls("ec2:*Ipam*")} == {CALLER}
        assert aws.calls("ec2:DescribeVpcs", account=HUB) == []

    def test_the_callers_own_ipam_never_passes_for_anothers(self, subnetctl: Subnetctl, aws: Aws):
        aws.ipam.add_pool(HUB, REGION, "10.9.0.0/16")
        aws.ipam.add_pool(SPOKE, REGION, "10.0.0.0/15")
        subnetctl.scope(regions(), account(), amazon(SPOKE), POOL, NEW)

        assert f"belong to the account {HUB}, not {SPOKE}" in why_blocked(subnetctl)
        assert aws.calls("ec2:*Ipam*") == []

    def test_a_narrowed_session_reads_it(self, subnetctl: Subnetctl, aws: Aws):
        shops = aws.ipam.add_pool(SPOKE, REGION, "10.0.0.0/15")
        subnetctl.scope(regions(), spoke(), amazon(SPOKE))

        with Model() as model:
            model.script(tool_calls(("lookup", {"query": "10.1.0.9"})), answer("A pool's."))
            subnetctl("investigate", "whose is 10.1.0.9?", env=model.environment)

        assert shops.id in str(model.results())
        assert all("Policy" in call.params for call in aws.calls("sts:AssumeRole"))
        assert {(it.identity, it.status) for it in aws.calls("ec2:*Ipam*")} == {(READ_ROLE, 200)}


class TestAzure:
    def test_a_manager_outside_the_scope_needs_one_permission(
        self, subnetctl: Subnetctl, azure: Azure
    ):
        other = "0c0c0c0c-0000-4000-8000-0000000000cc"
        azure.estate.add_subscription(other)
        manager = azure.ipam.add_manager("Hub", other)
        for number in range(60):
            azure.ipam.add_pool(manager, f"team-{number}", f"10.0.{number}.0/24")
        azure.roles.everywhere = []
        azure.roles.assign(f"/subscriptions/{SUBSCRIPTION}", "*")
        parts = entry("azure-ipam", manager=manager), POOL, reserve(prefix_length=24)
        subnetctl.scope(AzureCloud(azure).account(), *parts)
        assert AzureIpam.permission.lower() in why_blocked(subnetctl).lower()

        azure.roles.assign(manager, AzureIpam.permission)

        assert offer(subnetctl) == "10.0.60.0/24"
        assert {call.operation for call in azure.calls(account=other)} == {"IpamPools_List"}

    def test_a_manager_that_is_missing_or_has_no_pool_is_a_gap(
        self, subnetctl: Subnetctl, azure: Azure
    ):
        ipam = AzureIpam(azure)
        ipam.scope(subnetctl, POOL, NEW)
        assert "no pool" in why_blocked(subnetctl)

        azure.ipam.pools.clear()
        assert "could not be found" in why_blocked(subnetctl)


class TestPublished:
    @pytest.fixture
    def team(self, company: Company) -> Subnetctl:
        return company.scope("team", reserve(pool="north/company"))

    def test_a_team_without_accounts_keeps_clear(
        self, company: Company, ipam: Ipam, team: Subnetctl
    ):
        company.publish("north", ipam.cloud.account(), ipam.entry, POOL)
        ipam.cloud.api.log.clear()

        assert offer(team) == "10.3.0.0/16"
        [match] = outside(team, "10.2.3.4")
        assert (match["id"], match["published_by"]) == (NAME, "north")
        assert ipam.cloud.api.calls(ipam.operation) == []

    def test_a_scope_of_only_the_entry_grows_too_old(
        self, company: Company, ipam: Ipam, team: Subnetctl
    ):
        north = company.publish("north", ipam.entry, POOL, ledger_max_age="2h")
        assert offer(team) == "10.3.0.0/16"

        company.let_pass(hours=3)
        assert offer(team) == GAP

        north("ledger", "refresh")
        assert offer(team) == "10.3.0.0/16"

    def test_a_failed_read_replaces_and_renews_nothing(
        self, company: Company, ipam: Ipam, team: Subnetctl
    ):
        parts = ipam.cloud.account(), ipam.entry, POOL
        company.publish("north", *parts)
        company.let_pass(hours=20)
        ipam.on_listing().deny()

        company.scope("north", *parts, checkout="ci")("ledger", "refresh", code=3)

        assert offer(team) == "10.3.0.0/16"
        company.let_pass(hours=5)
        assert offer(team) == GAP

    def test_one_that_was_never_read_is_a_gap(self, company: Company, ipam: Ipam, team: Subnetctl):
        ipam.on_listing().deny()

        company.scope("north", ipam.entry, POOL)("ledger", "refresh", code=3)

        assert offer(team) == GAP

    def test_a_neighbours_network_in_a_pool_is_no_finding(self, company: Company, ipam: Ipam):
        cloud = ipam.cloud
        network = cloud.add_network("prod", "10.1.0.0/16", {cloud.key("owner"): "team-net"})
        south = company.scope("south", cloud.account(), cloud.claim("web", network))
        without = south.json("check", code=None)["findings"]

        company.publish("north", ipam.entry + "connected = true")

        assert south.json("check")["findings"] == without
        assert south.json("plan")["warnings"] == []

    def test_a_neighbours_google_subnetwork_keeps_clear(
        self, company: Company, ipam: Ipam, gcp: Gcp
    ):
        google = GcpCloud(gcp)
        network = google.add_network("shared", "10.1.0.0/16")
        company.publish("north", ipam.entry)

        south = company.scope("south", google.account(), google.claim("new", network))

        assert offer(south) == "no_space"


BAD_ENTRIES = {
    "unknown source": (entry("aws-ipm", account=HUB, region=REGION), "aws-ipam"),
    "no account": (entry("aws-ipam", region=REGION), "`account`"),
    "no region": (entry("aws-ipam", account=HUB), "`region`"),
    "short account": (amazon("1111"), "`1111`"),
    "subscription as account": (amazon(SUBSCRIPTION), SUBSCRIPTION),
    "path as region": (amazon(region="eu/central"), "`eu/central`"),
    "manager on aws": (amazon() + table("", manager=MANAGER), "`manager`"),
    "cidrs too": (amazon() + table("", cidrs=["10.0.0.0/8"]), "`cidrs`"),
    "within": (amazon() + table("", within=["10.0.0.0/8"]), "`within`"),
    "mirrors": (amazon() + table("", mirrors_clouds=True), "`mirrors_clouds`"),
    "no manager": (entry("azure-ipam"), "`manager`"),
    "name as manager": (entry("azure-ipam", manager="hub"), "networkManagers/NAME"),
    "pool as manager": (entry("azure-ipam", manager=f"{MANAGER}/ipamPools/a"), "network manager"),
    "query": (entry("azure-ipam", manager=f"{MANAGER}?top=1"), "network manager"),
    "dots": (entry("azure-ipam", manager=MANAGER.replace("/net/", "/../")), "network manager"),
    "bad subscription": (entry("azure-ipam", manager=MANAGER.replace(SUBSCRIPTION, "x")), "`x`"),
    "account on azure": (entry("azure-ipam", manager=MANAGER, account=SUBSCRIPTION), "`account`"),
    "region on azure": (entry("azure-ipam", manager=MANAGER, region="westeurope"), "`region`"),
}


@pytest.mark.parametrize(("bad", "said"), BAD_ENTRIES.values(), ids=BAD_ENTRIES)
def test_a_bad_entry_is_one_error_that_says_what_is_wrong(
    subnetctl: Subnetctl, bad: str, said: str
):
    subnetctl.scope(regions(), account(), bad)

    [error] = subnetctl("validate", code=1).stderr.split("error: ")[1:]

    without_the_source = [line for line in error.splitlines() if " | " not in line]
    assert said in "\n".join(without_the_source)
    assert "subnetctl.toml:" in error


def test_a_base_shows_that_the_entry_is_removed_or_points_elsewhere(
    subnetctl: Subnetctl, ipam: Ipam
):
    def weakened(*parts: str) -> list[str]:
        subnetctl.scope(ipam.cloud.account(), *parts)
        warnings = subnetctl.json("plan", "--base", "base.toml", code=None)["warnings"]
        return [it["message"] for it in warnings if it["reason"] == "weakened"]

    subnetctl.scope(ipam.cloud.account(), ipam.entry, file="base.toml")

    assert weakened(ipam.entry) == weakened(ipam.entry.replace(NAME, "renamed")) == []
    [removed] = weakened()
    assert removed.startswith(f"{NAME} is removed")
    [moved] = weakened(amazon(region="us-east-1"))
    assert moved.startswith(NAME)
