"""`apply` and `lease take` read no more than they need, and no less."""

import json
import pty
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws
from harness import Subnetctl, table
from harness.aws import account, claim, hub_and_spoke, regions, spoke, zones
from harness.ledgers import DEFAULT_LEDGER, held, let_pass
from harness.transit import TransitGateway

POOL = table("[pools.company]", cidrs=["10.64.0.0/16"])
SHOP = table("[claims.shop]", pool="company", prefix_length=24, owner="web")
FIRST, SECOND = "10.64.0.0/24", "10.64.1.0/24"
TERMS = {"prefix_length": 24, "owner": "web", "ttl": "3d", "quarantine": "1h"}
DAY = timedelta(days=1)


@dataclass
class Organization:
    """Two accounts, with a VPC each."""

    subnetctl: Subnetctl
    aws: Aws
    near: str
    far: str

    def scope(self, *parts: str, **previews: object) -> None:
        self.subnetctl.scope(
            hub_and_spoke(),
            POOL,
            table("[leases.previews]", pool="company", **(TERMS | previews)),
            table("[leases.near]", network=self.near, zones=zones("a"), **TERMS),
            table("[leases.far]", network=self.far, zones=zones("a"), **TERMS),
            *parts,
            ledger=DEFAULT_LEDGER,
        )

    def take(self, terms: str, holder: str, *args: str) -> str:
        """Forgets the calls so far."""
        self.aws.log.clear()
        (taken,) = self.subnetctl.json("lease", "take", terms, holder, *args)["allocations"]
        return taken["cidr"]

    def calls(self, *command: str, code: int = 0) -> Counter[tuple[str, str | None]]:
        self.aws.log.clear()
        self.subnetctl(*command, code=code)
        return Counter((call.operation, call.account) for call in self.aws.calls("ec2:*"))

    def reads(self) -> dict[str | None, int]:
        """How often each account's VPCs were listed."""
        return Counter(call.account for call in self.aws.calls("ec2:DescribeVpcs"))

    def check_out_afresh(self) -> None:
        shutil.rmtree(self.subnetctl.directory / ".subnetctl")


@pytest.fixture
def org(subnetctl: Subnetctl, aws: Aws) -> Organization:
    for owner in (HUB, SPOKE):
        aws.remove_default_network(owner)
    near, far = aws.add_network("10.0.0.0/16"), aws.add_network("10.1.0.0/16", account=SPOKE)
    made = Organization(subnetctl, aws, near, far)
    made.scope()
    subnetctl("ledger", "init")
    subnetctl("ledger", "refresh")
    return made


@pytest.fixture(params=[False, True], ids=["with a state directory", "in a fresh checkout"])
def fresh(request: pytest.FixtureRequest) -> bool:
    return request.param


@pytest.mark.parametrize("flags", [[], ["--replan"]])
def test_applying_a_pool_claim_at_once_costs_the_calls_of_its_plan(
    org: Organization, flags: list[str]
):
    TransitGateway(org.aws, SPOKE).learn(FIRST)
    org.scope(SHOP)
    one_read = org.calls("plan")

    assert org.calls("apply", "--auto-approve", *flags) == one_read
    assert org.reads() == {HUB: 1, SPOKE: 1}
    assert held(org.subnetctl) == {"shop": SECOND}


def test_only_the_network_of_a_new_subnet_is_read_again(org: Organization):
    org.scope(SHOP, claim("web", org.near))

    org.calls("apply", "--auto-approve")

    assert org.reads()[SPOKE] == 1
    assert org.reads()[HUB] > 1
    assert held(org.subnetctl) == {"shop": FIRST, "web": "10.0.0.0/24"}


def test_a_saved_plan_is_checked_against_a_new_read(org: Organization):
    org.scope(SHOP)
    org.subnetctl("plan", "--out", "plan.json")
    org.aws.add_network(FIRST, account=SPOKE)

    org.calls("apply", "plan.json", "--auto-approve", code=4)

    assert org.reads() == {HUB: 1, SPOKE: 1}
    assert held(org.subnetctl) == {}


def test_a_plan_that_waited_for_a_person_is_checked_against_a_new_read(org: Organization):
    org.scope(SHOP)
    org.aws.log.clear()
    subnetctl, (ours, theirs) = org.subnetctl, pty.openpty()
    with (
        open(ours, "r+b", buffering=0) as keyboard,
        open(theirs, "r+b", buffering=0) as terminal,
        subprocess.Popen(
            [subnetctl.binary, "apply"],
            cwd=subnetctl.directory,
            env=subnetctl.env,
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        ) as apply,
    ):
        terminal.close()
        try:
            screen = b""
            while b"Only `yes` goes ahead" not in screen:
                screen += keyboard.read(4096)
            org.aws.add_network(FIRST, account=SPOKE)
            keyboard.write(b"yes\n")

            assert apply.wait(timeout=120) == 4
        finally:
            apply.kill()

    assert org.reads() == {HUB: 2, SPOKE: 2}
    assert held(subnetctl) == {}


@pytest.mark.parametrize("terms", ["previews", "near"])
def test_a_renewal_calls_no_cloud(org: Organization, terms: str, fresh: bool):
    taken = org.take(terms, "pr-1", "--ttl", "1d")
    if fresh:
        org.check_out_afresh()

    assert org.take(terms, "pr-1") == taken

    assert org.aws.calls() == []
    (row,) = org.subnetctl.json("lease", "list")["leases"]
    assert datetime.fromisoformat(row["lease"]["expires_at"]) > datetime.now(UTC) + 2 * DAY


def test_a_renewal_takes_back_no_other_lease(org: Organization):
    org.take("previews", "pr-1", "--ttl", "1d")
    org.take("previews", "pr-2")
    let_pass(org.subnetctl, 2 * DAY)

    org.take("previews", "pr-2")

    assert org.aws.calls() == []
    assert held(org.subnetctl) == {"previews/pr-1": FIRST, "previews/pr-2": SECOND}


def test_a_renewal_on_changed_terms_is_planned_once(org: Organization):
    org.take("previews", "pr-1")
    org.scope(owner="search")

    assert org.take("previews", "pr-1") == FIRST
    assert org.reads() == {HUB: 1, SPOKE: 1}
    assert "search" in org.subnetctl("output", "previews/pr-1", "--json").stdout

    assert org.take("previews", "pr-1") == FIRST
    assert org.aws.calls() == []


@pytest.mark.parametrize("change", [{"prefix_length": 23}, {"ttl": "1h"}], ids=["size", "ttl"])
def test_a_renewal_that_the_new_terms_bar_is_refused(org: Organization, change: dict[str, object]):
    org.take("previews", "pr-1", "--ttl", "1d")
    ledger = org.subnetctl.directory / DEFAULT_LEDGER
    before = ledger.read_text()
    org.scope(**change)

    org.subnetctl("lease", "take", "previews", "pr-1", "--ttl", "2d", code=1)

    assert ledger.read_text() == before


def test_a_renewal_is_refused_once_the_pool_has_moved(org: Organization):
    org.take("previews", "pr-1")
    scope = org.subnetctl.directory / "subnetctl.toml"
    scope.write_text(scope.read_text().replace("10.64.0.0/16", "10.65.0.0/16"))

    assert "never moves" in org.subnetctl("lease", "take", "previews", "pr-1", code=1).stderr


def test_a_lease_whose_terms_were_not_recorded_is_planned(org: Organization):
    org.take("previews", "pr-1")
    ledger = org.subnetctl.directory / DEFAULT_LEDGER
    document = json.loads(ledger.read_text())
    del document["allocations"][0]["lease"]["terms_digest"]
    ledger.write_text(json.dumps(document))

    assert org.take("previews", "pr-1") == FIRST
    assert org.reads() == {HUB: 1, SPOKE: 1}


def test_a_lease_that_has_run_out_is_planned(org: Organization):
    org.take("previews", "pr-1")
    let_pass(org.subnetctl, 4 * DAY)

    assert org.take("previews", "pr-1") == FIRST
    assert org.reads() == {HUB: 1, SPOKE: 1}


def test_a_new_lease_from_a_pool_reads_everything_once(org: Organization):
    org.aws.add_network(FIRST, account=SPOKE)

    assert org.take("previews", "pr-1") == SECOND
    assert org.reads() == {HUB: 1, SPOKE: 1}


def test_a_new_lease_in_a_network_reads_only_its_target(org: Organization, fresh: bool):
    org.aws.add_subnet(org.near, "10.0.0.0/24")
    if fresh:
        org.check_out_afresh()

    assert org.take("near", "pr-1") == "10.0.1.0/24"
    assert org.reads() == {HUB: 1}
    assert org.aws.calls("ec2:*", account=SPOKE) == []


def test_a_targeted_plan_reads_only_its_target(org: Organization, fresh: bool):
    org.scope(claim("web", org.near))
    if fresh:
        org.check_out_afresh()

    org.calls("plan", "--target", "claims.web")

    assert org.reads() == {HUB: 1}


def test_a_new_lease_in_a_network_avoids_a_new_route_of_another_target(
    org: Organization, fresh: bool
):
    gateway = TransitGateway(org.aws, SPOKE)
    gateway.learn("192.168.0.0/24")
    org.subnetctl("ledger", "refresh")
    gateway.learn("10.0.0.0/24")
    if fresh:
        org.check_out_afresh()

    assert org.take("near", "pr-1") == "10.0.1.0/24"
    assert len(org.aws.calls("ec2:SearchTransitGatewayRoutes", account=SPOKE)) == 1


def test_a_publication_that_is_too_old_does_not_say_where_routes_are(org: Organization):
    TransitGateway(org.aws, SPOKE).learn("10.0.0.0/24")
    let_pass(org.subnetctl, 2 * DAY)
    org.check_out_afresh()

    assert org.take("near", "pr-1") == "10.0.1.0/24"
    assert org.reads().keys() == {HUB, SPOKE}


def test_an_account_that_joined_since_the_last_read_is_asked_for_routes(
    org: Organization, fresh: bool
):
    TransitGateway(org.aws, SPOKE).learn("10.0.0.0/24")
    terms = table("[leases.near]", network=org.near, zones=zones("a"), **TERMS)
    org.subnetctl.scope(regions(), account(), terms, name="other", ledger=DEFAULT_LEDGER)
    org.check_out_afresh()
    org.subnetctl("ledger", "refresh")
    org.subnetctl.scope(regions(), account(), spoke(), terms, name="other", ledger=DEFAULT_LEDGER)
    if fresh:
        org.check_out_afresh()

    assert org.take("near", "pr-1") == "10.0.1.0/24"


def test_a_gateway_from_outside_the_scope_is_looked_for_only_while_it_is_new(
    org: Organization, fresh: bool
):
    gateway = TransitGateway(org.aws, "333333333333")
    gateway.share(org.near, HUB)

    org.take("near", "pr-1")
    assert org.reads().keys() == {HUB, SPOKE}

    org.subnetctl("ledger", "refresh", code=None)
    if fresh:
        org.check_out_afresh()
    org.take("near", "pr-2")
    assert org.reads() == {HUB: 1}


def test_a_partial_read_takes_back_only_the_leases_that_it_can_see(org: Organization, fresh: bool):
    org.take("near", "unused")
    subnet, network = org.take("far", "built"), org.take("previews", "built")
    let_pass(org.subnetctl, 4 * DAY)
    org.subnetctl("ledger", "refresh")
    org.aws.add_subnet(org.far, subnet, account=SPOKE, zone=f"{REGION}a")
    org.aws.add_network(network, account=SPOKE)
    if fresh:
        org.check_out_afresh()

    assert org.take("near", "new") == "10.0.0.0/24"

    assert org.reads() == {HUB: 1}
    assert held(org.subnetctl).keys() == {"near/new", "far/built", "previews/built"}
