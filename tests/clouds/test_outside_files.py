"""`[[external]]` ranges from a file."""

import json
from pathlib import Path

import pytest

from harness import Subnetctl, table, wait_until
from harness.clouds import SandboxCloud
from harness.ledgers import assert_settled, held, planned, reasons
from harness.serving import Server

POOL = table("[pools.company]", cidrs=["10.0.0.0/12"])
SHOP = table("[claims.shop]", pool="company", prefix_length=16)
NETBOX_CSV = """\
ID,Prefix,Prefix (Flat),Status,VRF,Description
1,10.0.0.0/8,10.0.0.0/8,Container,,Everything
2,10.0.0.0/16,10.0.0.0/16,Active,,Production VPC
3,10.1.0.0/16,10.1.0.0/16,Active,,Head office
4,10.2.7.0/24,10.2.7.0/24,Deprecated,,Old lab
"""
NETBOX_API = json.dumps(
    {
        "count": 3,
        "next": None,
        "results": [
            {"prefix": "10.0.0.0/8", "status": {"value": "container"}, "description": ""},
            {"prefix": "10.1.0.0/16", "status": {"value": "active"}, "description": "Head office"},
            {"prefix": "10.2.7.0/24", "status": {"value": "deprecated"}, "description": "Old lab"},
        ],
    }
)
LIST = "# The data centres\n10.1.0.0/16  Head office\n10.2.7.0/24\n"


def from_file(file: str = "ranges") -> str:
    return table("[[external]]", name="netbox", file=file)


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


@pytest.fixture
def prod(sandbox: SandboxCloud) -> str:
    return sandbox.add_network("prod", "10.0.0.0/16")


@pytest.mark.usefixtures("prod")
@pytest.mark.parametrize("text", [NETBOX_CSV, NETBOX_API, LIST], ids=["csv", "api", "list"])
def test_a_pool_steps_around_a_netbox_export(
    subnetctl: Subnetctl, sandbox: SandboxCloud, text: str
):
    subnetctl.write("ranges", text)
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)

    subnetctl.apply()

    assert held(subnetctl) == {"shop": "10.3.0.0/16"}
    for cached in ([], ["--cached"]):
        first = subnetctl.json("lookup", "10.1.2.3", *cached)["matches"][0]
        assert (first["kind"], first["id"], first["name"]) == ("external", "netbox", "Head office")


@pytest.mark.usefixtures("prod")
def test_another_scopes_export_as_a_workbook(subnetctl: Subnetctl, sandbox: SandboxCloud):
    (subnetctl.directory / "acquired").mkdir()
    acquired = SandboxCloud(subnetctl.directory / "acquired")
    network = acquired.add_network("all", "10.0.0.0/14")
    acquired.add_subnet(network, "office", "10.1.0.0/24")
    acquired.add_subnet(network, "lab", "10.2.7.0/24")
    subnetctl.scope(acquired.account(), file="acquired/subnetctl.toml")
    workbook = subnetctl.directory / "ranges.xlsx"
    subnetctl("-C", "acquired", "inventory", "--format", "xlsx", "--out", workbook)
    subnetctl.scope(sandbox.account(), POOL, from_file("ranges.xlsx"), SHOP)

    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.3.0.0/16"}


def test_a_row_that_describes_the_scopes_own_is_no_overlap(
    subnetctl: Subnetctl, sandbox: SandboxCloud, prod: str
):
    subnetctl.write("ranges", "10.0.0.0/16 prod\n")
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP, sandbox.claim("web", prod))
    assert subnetctl.json("plan")["warnings"] == []
    subnetctl.apply()
    assert held(subnetctl) == {"shop": "10.1.0.0/16", "web": "10.0.0.0/24"}

    subnetctl.write("ranges", "10.0.0.0/16 prod\n10.0.0.0/24 web\n10.1.0.0/16 shop\n")
    assert_settled(subnetctl)

    subnetctl.write("ranges", "10.1.9.0/24 a lab\n")
    assert reasons(subnetctl.json("plan", code=3)) == {"claims.shop": "range_taken"}


def test_apply_knows_a_row_for_a_network_that_it_does_not_touch(
    subnetctl: Subnetctl, sandbox: SandboxCloud, prod: str
):
    sandbox.add_subnet(sandbox.add_network("twin", "10.0.0.0/16"), "old", "10.0.0.0/24")
    subnetctl.write("ranges", "10.0.0.0/24 old\n")
    subnetctl.scope(sandbox.account(), from_file(), sandbox.claim("web", prod))

    subnetctl.apply()

    assert sandbox.ranges(prod) == {"web-a": "10.0.0.0/24"}


@pytest.mark.usefixtures("prod")
def test_a_declared_range_over_a_whole_pool_stops_it(subnetctl: Subnetctl, sandbox: SandboxCloud):
    subnetctl.write("ranges", "10.0.0.0/8\n")
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)

    assert reasons(subnetctl.json("plan", code=3)) == {"claims.shop": "no_space"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "cannot read"), ("", "it is empty"), (f"{NETBOX_CSV}5,,10.9/16,Active,,\n", "row 6")],
    ids=["missing", "empty", "row"],
)
def test_a_broken_file_blocks_new_ranges_and_nothing_else(
    subnetctl: Subnetctl, sandbox: SandboxCloud, prod: str, text: str | None, cause: str
):
    old = sandbox.add_subnet(prod, "old", "10.0.9.0/24")
    before = sandbox.account(), POOL, SHOP, sandbox.claim("web", prod)
    subnetctl.scope(*before)
    subnetctl.apply()
    if text is not None:
        subnetctl.write("prefixes.csv", text)
    subnetctl.scope(
        *before,
        from_file("prefixes.csv"),
        table("[claims.more]", pool="company", prefix_length=16),
        sandbox.claim("api", prod),
        sandbox.import_(old, owner="team-old"),
    )

    subnetctl("validate")
    plan = subnetctl.json("plan", code=3)

    assert reasons(plan) == dict.fromkeys(["claims.api", "claims.more"], "target_unreadable")
    assert all(cause in it["message"] and "prefixes.csv" in it["message"] for it in plan["blocked"])
    assert [action["kind"] for action in plan["actions"]] == ["tag"]
    assert subnetctl.json("free", "company", code=None)["complete"] is False


CONTAINERS = {
    "nautobot": (
        "prefix,type,status,description\n"
        "10.0.0.0/8,container,Active,Company\n10.0.0.0/16,network,Active,Office\n"
    ),
    "infoblox": (
        "header-networkcontainer,address*,netmask*\nheader-network,address*,netmask*,comment\n"
        "networkcontainer,10.0.0.0,8\nnetwork,10.0.0.0,255.255.0.0,Office\n"
    ),
}


@pytest.mark.parametrize("ipam", CONTAINERS)
def test_a_container_takes_no_space(subnetctl: Subnetctl, sandbox: SandboxCloud, ipam: str):
    subnetctl.write("ranges", CONTAINERS[ipam])
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)

    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.1.0.0/16"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (NETBOX_API.replace('"count": 3', '"count": null'), "only one page"),
        ('{"count": 1, "results": [{"id": 1, "prefix": "10.0.0.0/8"}]}', "without `brief`"),
        ("Préfixe,Statut\n10.0.0.0/8,Récipient\n10.0.0.0/16,Actif\n", "choose English"),
    ],
    ids=["last cursor page", "brief", "french"],
)
def test_an_unfit_export_is_told_how_to_be_made(
    subnetctl: Subnetctl, sandbox: SandboxCloud, text: str, advice: str
):
    subnetctl.write("ranges", text)
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)

    [blocked] = subnetctl.json("plan", code=3)["blocked"]

    assert blocked["reason"] == "target_unreadable"
    assert advice in blocked["message"]


STRAY_RANGES = {
    "second column": (
        "VpcId,Name,CidrBlock,AdditionalCidrBlocks\n"
        "vpc-0bbbbbbb1,alpha,10.0.0.0/16,\"['10.1.0.0/16', '10.2.0.0/16']\"\n"
        "vpc-0bbbbbbb2,beta,10.9.0.0/16,[]\n",
        2,
    ),
    "outside the table": (
        "# Partner network\n\n- Address space: `10.0.0.0/15`\n\n"
        "| Subnet | CIDR |\n|---|---|\n| web | 10.0.1.0/24 |\n| db | 10.0.2.0/24 |\n",
        3,
    ),
    "section row": ("Name,CIDR\nSite A 10.0.0.0/15,\nweb,10.0.1.0/24\n", 2),
    "remark": ("Name,CIDR\nlab,10.0.0.0/16 (and 10.1.0.0/16)\n", 2),
    "netmask in a list": ("10.0.0.0/16, 10.1.0.0 255.255.0.0\n", 1),
}


@pytest.mark.parametrize("case", STRAY_RANGES)
def test_a_range_that_no_row_takes_is_never_given_out(
    subnetctl: Subnetctl, sandbox: SandboxCloud, case: str
):
    text, line = STRAY_RANGES[case]
    subnetctl.write("ranges", text)
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)

    plan = subnetctl.json("plan", code=3)

    assert reasons(plan) == {"claims.shop": "target_unreadable"}
    assert f"line {line} " in plan["blocked"][0]["message"]


@pytest.mark.usefixtures("prod")
@pytest.mark.parametrize("text", ["10.1.5.0/24\n", ""], ids=["taken", "emptied"])
def test_a_saved_plan_meets_the_file_as_it_is_now(
    subnetctl: Subnetctl, sandbox: SandboxCloud, text: str
):
    subnetctl.write("ranges", "192.168.0.0/24\n")
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP)
    subnetctl("plan", "--out", "saved.json")
    subnetctl.write("ranges", text)

    result = subnetctl("apply", "saved.json", code=4 if text else None)

    assert result.code != 0
    assert "netbox" in result.stdout + result.stderr
    assert held(subnetctl) == {}


@pytest.mark.usefixtures("prod")
@pytest.mark.parametrize("is_linked", [True, False])
def test_no_error_quotes_a_file_from_elsewhere(
    subnetctl: Subnetctl,
    sandbox: SandboxCloud,
    tmp_path_factory: pytest.TempPathFactory,
    is_linked: bool,
):
    elsewhere: Path = tmp_path_factory.mktemp("elsewhere") / "notes"
    elsewhere.write_text("10.1.0.0/16\nprivate-words\n")
    (subnetctl.directory / "ranges").symlink_to(elsewhere)
    file = "ranges" if is_linked else str(elsewhere)
    subnetctl.scope(sandbox.account(), POOL, from_file(file), SHOP)

    result = subnetctl("plan", "--json", code=3)

    assert ("is a link" if is_linked else "row 2") in result.json["blocked"][0]["message"]
    assert "private-words" not in result.stdout + result.stderr


def test_an_entry_has_ranges_or_a_file(subnetctl: Subnetctl):
    subnetctl.scope(table("[[external]]", name="x", cidrs=["10.0.0.0/8"], file="ranges"))
    assert "exclude each other" in subnetctl("validate", code=1).stderr
    subnetctl.scope(table("[[external]]", name="x", connected=True))
    assert "`cidrs` is missing" in subnetctl("validate", code=1).stderr


@pytest.mark.usefixtures("prod")
def test_serve_notices_a_change_at_its_next_read(subnetctl: Subnetctl, sandbox: SandboxCloud):
    subnetctl.write("ranges", "10.1.0.0/16\n")
    often = table("[serve]", resync_interval="1s")
    subnetctl.scope(sandbox.account(), POOL, from_file(), SHOP, often)
    server = Server(subnetctl)
    assert planned(server.document("plan")) == {"claims.shop": "10.2.0.0/16"}

    subnetctl.write("ranges", LIST)

    moved = {"claims.shop": "10.3.0.0/16"}
    wait_until(lambda: planned(server.document("plan")) == moved, "the plan to move on")
