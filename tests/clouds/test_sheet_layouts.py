"""`compare` on layouts that no list of titles foresees."""

import json
import tomllib

import pytest

from harness import Subnetctl, table

ACCOUNT = "111111111111"
SHOP, LAB = "vpc-0000000000000000a", "vpc-0000000000000000b"
WEB, DB, JOBS = (f"subnet-{n:017x}" for n in (1, 2, 3))
LISTS = ("matched", "different", "missing_in_cloud", "address_space", "unreadable")


@pytest.fixture(autouse=True)
def estate(subnetctl: Subnetctl) -> None:
    place = {"provider": "aws", "account": ACCOUNT, "region": "eu-west-1"}
    networks = [
        {**place, "id": SHOP, "name": "shop", "cidr": "10.4.0.0/16"},
        {**place, "id": LAB, "name": "lab", "cidr": "10.5.0.0/16"},
    ]
    subnets = [
        {"network_id": SHOP, "id": WEB, "name": "web", "cidr": "10.4.1.0/24", "owner": "front"},
        {"network_id": SHOP, "id": DB, "name": "db", "cidr": "10.4.2.0/26", "owner": "data"},
        {"network_id": LAB, "id": JOBS, "name": "jobs", "cidrs": ["10.5.0.0/24", "fd00:5::/64"]},
    ]
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets}))
    account = table("[aws]", regions=["eu-west-1"]) + table("[[aws.accounts]]", id=ACCOUNT)
    subnetctl.scope(account, sandbox="estate.json")


def compare(subnetctl: Subnetctl, sheet: str, *args: str) -> dict:
    return subnetctl.json("compare", subnetctl.write("sheet", sheet), *args, code=2)


def rows(report: dict) -> dict[str, list[int]]:
    return {name: [it["row"] for it in report[name]] for name in LISTS if report.get(name)}


def ids(items: list[dict]) -> list[str]:
    return [it["id"] for it in items]


def imports(subnetctl: Subnetctl, sheet: str, *args: str) -> dict[str, str]:
    path = subnetctl.write("sheet", sheet)
    text = subnetctl("compare", path, "--emit-imports", *args, code=2).stdout
    return {it["resource"]: it["owner"] for it in tomllib.loads(text).get("imports", [])}


LAYOUTS = {
    "unknown titles": "Zweck;Netz\nShop, Kasse;10.4.1.0/24\nDaten;10.4.2.0/26\n",
    "no header": "web,10.4.1.0/24\ndb,10.4.2.0/26\n",
    "console": (
        "Name,State,VPC,IPv4 CIDR,IPv6 CIDR\n"
        f"web,Available,{SHOP} | shop,10.4.1.0/24,-\ndb,Available,{SHOP} | shop,10.4.2.0/26,-\n"
    ),
    "hosts": (
        "IP Range,Subnet\n10.4.1.1 - 10.4.1.254,10.4.1.0/24\n10.4.2.1 - 10.4.2.62,10.4.2.0/26\n"
    ),
    "first to last": "Block\n10.4.1.0 - 10.4.1.255\n10.4.2.0 to 10.4.2.63\n",
    "first and last apart": "Von,Bis\n10.4.1.0,10.4.1.255\n10.4.2.0,10.4.2.63\n",
    "a length among numbers": (
        "VLAN,Adresse,Gateway,Lang\n30,10.4.1.0,10.4.1.1,24\n31,10.4.2.0,10.4.2.1,26\n"
    ),
    "several in a cell": 'Tier,Ranges\napp,"10.4.1.0/24, 10.4.2.0/26"\n',
    "a column for each tier": (
        "| Stage | VPC CIDR | Public subnets | Private subnets |\n|---|---|---|---|\n"
        "| dev | 10.4.0.0/16 | 10.4.1.0/24 | 10.4.2.0/26 |\n"
    ),
    "a column for each zone": "eu-west-1a,eu-west-1b,AZ3\n10.4.1.0/24,,\n-,10.4.2.0/26,\n",
    "a header for each record type": (
        "header-a,address*,netmask*\nheader-b,comment,address*,cidr*\n"
        "a,10.4.1.0,255.255.255.0\nb,data,10.4.2.0,26\n"
    ),
    "a second header that is like the first": (
        "#a,Adresse,Maske,Hinweis\na,10.4.1.0,/24,\n#b,Adresse,Maske,Ort\nb,10.4.2.0,/26,Ulm\n"
    ),
    "supernets": "Pool,Netz\n10.0.0.0/8,10.4.1.0/24\n10.0.0.0/8,10.4.2.0/26\n",
    "stacked": (
        "VPC,,Subnet,\nName,CIDR,Name,CIDR\nshop,10.4.0.0/16,web,10.4.1.0/24\n,,db,10.4.2.0/26\n"
    ),
    "headings and a total": (
        "Name,CIDR,Hosts\nFront End,,\nweb,10.4.1.0/24,251\n\nstorage,,\ndb,10.4.2.0/26,59\n"
        "Total,,310\n"
    ),
    "a second table of another shape": "Name,CIDR\nweb,10.4.1.0/24\nNetz,Wofür\n10.4.2.0/26,db\n",
    "markdown": (
        "# Ranges\n\nAsk first.\n\nName | CIDR\n--- | ---\n**web** | `10.4.1.0/24`\n"
        "[db](db.md) | 10.4.2.0/26\n"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_read_and_every_row_accounted_for(subnetctl: Subnetctl, layout: str):
    report = compare(subnetctl, LAYOUTS[layout])

    assert ids(report["matched"]) == [WEB, DB]
    assert ids(report["missing_in_sheet"]) == [JOBS]
    assert list(rows(report)) == ["matched"]
    headers = [row for it in report["tables"] for row in it["header_rows"]]
    decorations = [it["row"] for it in report["decorations"]]
    filled = [n for n, line in enumerate(LAYOUTS[layout].splitlines(), 1) if line]
    assert sorted([*{*rows(report)["matched"]}, *headers, *decorations]) == filled


def test_no_table_is_dropped_and_the_reading_is_shown(subnetctl: Subnetctl):
    sheet = f"Subnet ID,Use\nsubnet-{9:017x},old\n\nSubnet ID,Use\n{WEB},a\n{DB},b\n"

    report = compare(subnetctl, sheet)

    assert rows(report) == {"missing_in_cloud": [2], "matched": [5, 6]}
    assert report["tables"][1] == {
        "tab": None,
        "header_rows": [4],
        "first_row": 5,
        "last_row": 6,
        "rows": 2,
        "columns": {"id": "Subnet ID"},
        "ignored_columns": ["Use"],
    }
    text = subnetctl("compare", "sheet", code=2).stdout
    assert 'rows 5 to 6, under the header in row 4: id is "Subnet ID"' in text


def test_a_table_with_no_ranges_is_reported(subnetctl: Subnetctl):
    report = compare(subnetctl, "Name,Owner\nold,someone\n\nName,CIDR\nweb,10.4.1.0/24\n")
    assert rows(report) == {"unreadable": [2], "matched": [5]}


@pytest.mark.parametrize("titles", ["Name,Address Space,Subnet Name,Subnet Prefix", "A,B,C,D"])
def test_a_row_with_both_ranges_is_the_subnets(subnetctl: Subnetctl, titles: str):
    sheet = (
        f"{titles},Owner\nshop,10.4.0.0/16,web,10.4.1.0/24,\n"
        "lab,10.5.0.0/16,jobs,10.5.0.0/24 fd00:5::/64,batch\n"
    )
    assert imports(subnetctl, sheet) == {JOBS: "batch"}


@pytest.mark.parametrize("title", ["Subnet Name", "Teilnetz"])
def test_a_row_that_names_a_subnet_is_no_networks(subnetctl: Subnetctl, title: str):
    report = compare(subnetctl, f"CIDR,{title},Owner\n10.5.0.0/16,jobs,batch\n")
    assert rows(report) == {"unreadable": [2]}


def test_a_register_is_told_of_the_networks_that_it_lacks(subnetctl: Subnetctl):
    report = compare(subnetctl, "| CIDR | mask | for |\n|--|--|--|\n| 10.4.0.0 | /16 | shop |\n")

    assert rows(report) == {"matched": [3]}
    assert [(it["kind"], it["id"]) for it in report["missing_in_sheet"]] == [("network", LAB)]


def test_parents_and_free_rows(subnetctl: Subnetctl):
    lines = ["10.0.0.0/8,", "10.4.1.0/24,used", "10.4.2.0/24,Free", "10.4.3.0/24,Available"]
    lines += ["10.4.4.0/24,used", "172.16.0.0/12,Container"]

    report = compare(subnetctl, "\n".join(["CIDR,Status", *lines]))

    assert rows(report) == {
        "matched": [3],
        "different": [4],
        "missing_in_cloud": [6],
        "address_space": [2, 5, 7],
    }
    assert ids(report["different"]) == [DB]
    assert [it["kind"] for it in report["address_space"]] == ["parent", "free", "pool"]


def test_an_owner_is_known_by_its_agreement(subnetctl: Subnetctl):
    sheet = "Netz,Wer\n10.4.1.0/24,front\n10.4.2.0/26,data\n10.5.0.0/24,batch\n"
    assert imports(subnetctl, sheet) == {JOBS: "batch"}


def test_two_readings_stop_the_run(subnetctl: Subnetctl):
    sheet = "Alt,Neu\n10.4.1.0/24,10.4.2.0/26\n"
    said = subnetctl("compare", subnetctl.write("sheet", sheet), code=1).stderr

    assert '--column cidr="Neu"' in said
    assert ids(compare(subnetctl, sheet, "--column", "cidr=Neu")["matched"]) == [DB]
    both = compare(subnetctl, sheet, "--column", "cidr=Alt", "--column", "cidr=Neu")
    assert ids(both["matched"]) == [WEB, DB]
    assert both["tables"][0]["columns"] == {"cidr": "Alt + Neu"}


@pytest.mark.parametrize(
    "sheet",
    [
        f"Subnet ID,CIDR,Owner\n{JOBS},10.4.9.0/24,batch\n",
        "Name,CIDR,Owner\nweb,10.5.0.0/24,batch\n",
        "VPC,CIDR,Owner\nelsewhere,10.5.0.0/24,batch\n",
        "VPC CIDR,Subnet CIDR,Owner\n10.5.0.0/16,,batch\n10.4.0.0/16,10.4.1.0/24,\n",
    ],
    ids=["another range", "another name", "another network", "a network among subnets"],
)
def test_a_doubtful_row_gives_no_import(subnetctl: Subnetctl, sheet: str):
    assert imports(subnetctl, sheet) == {}


@pytest.mark.parametrize("header", ["Old subnet,New subnet", "CIDR,CIDR", "Private,Peer"])
def test_two_columns_of_ranges_alike_stop_the_run(subnetctl: Subnetctl, header: str):
    sheet = f"{header}\n10.4.1.0/24,10.4.99.0/24\n10.4.2.0/26,10.4.98.0/24\n"

    assert "--column cidr=" in subnetctl("compare", subnetctl.write("sheet", sheet), code=1).stderr


@pytest.mark.parametrize("debris", ["#REF!", "#DIV/0!", "#NAME?", "ditto"])
def test_what_a_spreadsheet_left_behind_is_no_owner(subnetctl: Subnetctl, debris: str):
    assert imports(subnetctl, f"CIDR,Owner\n10.5.0.0/24,{debris}\n") == {}


def test_each_tier_has_its_own_outcome(subnetctl: Subnetctl):
    report = compare(subnetctl, "Name,Public,Private\nshop,10.4.1.0/24,10.4.99.0/24\n")

    assert ids(report["matched"]) == [WEB]
    assert [it["cidr"] for it in report["missing_in_cloud"]] == ["10.4.99.0/24"]


RECORD_TYPES = (
    "header-network,address*,netmask*,comment,EA-Team\n"
    "header-networkcontainer,address*,netmask*,EA-Unit,comment\n"
    "networkcontainer,10.5.0.0,16,research,all of the lab\n"
    "network,10.5.0.0,255.255.255.0,nightly jobs,batch\n"
    "networkcontainer,10.0.0.0,8,company,everything\n"
)


@pytest.mark.parametrize(
    ("titles", "owners"),
    [
        (["EA-Team"], {JOBS: "batch"}),
        (["EA-Unit"], {LAB: "research"}),
        (["EA-Team", "EA-Unit"], {JOBS: "batch", LAB: "research"}),
    ],
)
def test_a_row_is_read_under_the_header_of_its_type(
    subnetctl: Subnetctl, titles: list[str], owners: dict[str, str]
):
    choices = [f"--column=owner={title}" for title in titles]

    assert imports(subnetctl, RECORD_TYPES, *choices) == owners
    space = compare(subnetctl, RECORD_TYPES, *choices)["address_space"]
    assert [(it["row"], it["kind"]) for it in space] == [(5, "pool")]


def test_two_headers_are_never_merged(subnetctl: Subnetctl):
    sheet = subnetctl.write("sheet", RECORD_TYPES.replace("header-", "#"))
    said = subnetctl("compare", sheet, "--column=owner=EA-Team", "--column=cidr=address", code=1)
    assert "rows 1 and 2 are both headers" in said.stderr


def test_a_choice_that_fits_two_columns_is_refused(subnetctl: Subnetctl):
    sheet = subnetctl.write("sheet", "CIDR,Wer,Wer\n10.5.0.0/24,a,b\n")
    assert 'owner="#3"' in subnetctl("compare", sheet, "--column=owner=Wer", code=1).stderr


@pytest.mark.parametrize(
    ("row", "place"),
    [
        ("999999999999,eu-west-1,,10.30.0.0/16", "account 999999999999"),
        ("999999999999,,,10.5.0.0/24", "account 999999999999"),
        (f"{ACCOUNT},us-east-1,,10.30.0.0/16", "region us-east-1"),
        (",us-east-1,,10.5.0.0/24", "region us-east-1"),
        ("acme-billing,,,10.30.0.0/16", "account acme-billing"),
        (",,projects/other/regions/us-east1/subnetworks/a,10.30.0.0/16", "account other"),
    ],
)
def test_a_row_outside_the_scope_is_not_compared(subnetctl: Subnetctl, row: str, place: str):
    here = f"{ACCOUNT},eu-west-1,"
    sheet = f"AccountId,Region,ID,CidrBlock\n{here},10.4.1.0/24\n{row}\n{here},10.9.0.0/24\n"

    report = compare(subnetctl, sheet)

    assert rows(report) == {"matched": [2], "unreadable": [3], "missing_in_cloud": [4]}
    assert place in report["unreadable"][0]["message"]
