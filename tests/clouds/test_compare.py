"""`compare`: sheets as people keep them, and the way from one to tags."""

import json
import shutil
import struct
import tomllib
import zipfile
from pathlib import Path

import pytest

from harness import Cloud, Subnetctl, table
from harness.clouds import AwsCloud

DEMO = Path(__file__).parents[2] / "examples/demo"
PROD, TEST = "011111111111", "222222222222"
LISTS = ("matched", "different", "missing_in_cloud", "unreadable")
PLAIN = "Name,CIDR,Owner\nweb,10.0.0.0/24,équipe\ndb,10.0.1.0/24,data\n"


def estate(subnetctl: Subnetctl, *more: dict) -> None:
    place = {"provider": "aws", "region": "eu-west-1", "cidr": "10.0.0.0/16"}
    networks = [
        {**place, "account": PROD, "id": "vpc-a", "name": "prod"},
        {**place, "account": TEST, "id": "vpc-b", "name": "test"},
    ]
    subnets = [
        {"id": "subnet-a1", "name": "web", "cidr": "10.0.0.0/24", "owner": "équipe"},
        {"id": "subnet-a2", "name": "db", "cidr": "10.0.1.0/24", "owner": "data"},
        *more,
    ]
    subnets = [{"network_id": "vpc-a", **row} for row in subnets]
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets}))
    accounts = (table("[[aws.accounts]]", id=it, writable=True) for it in (PROD, TEST))
    subnetctl.scope(table("[aws]", regions=["eu-west-1"]), *accounts, sandbox="estate.json")


def compare(subnetctl: Subnetctl, sheet: str | bytes, *args: str, code: int = 2) -> dict:
    data = sheet.encode() if isinstance(sheet, str) else sheet
    (subnetctl.directory / "sheet.csv").write_bytes(data)
    return subnetctl.json("compare", "sheet.csv", *args, code=code)


def rows(report: dict) -> dict[str, list[int]]:
    return {name: [it["row"] for it in report[name]] for name in LISTS if report[name]}


def emitted(subnetctl: Subnetctl, sheet: str) -> str:
    return subnetctl("compare", subnetctl.write("s.csv", sheet), "--emit-imports", code=2).stdout


def differing_owners(report: dict) -> list[dict]:
    differences = (it for row in report["different"] for it in row["differences"])
    return [it for it in differences if it["field"] == "owner"]


def test_the_demo_sheet(subnetctl: Subnetctl):
    for name in ("subnetctl.toml", "estate.json", "subnets.csv"):
        shutil.copy(DEMO / name, subnetctl.directory)

    report = subnetctl.json("compare", "subnets.csv", code=2)

    by_list = rows(report)
    assert len(by_list.pop("matched")) == 25
    assert by_list == {
        "different": [7, 21, 24, 28, 29],
        "missing_in_cloud": [8, 39],
        "unreadable": [26],
    }
    assert [it["name"] for it in report["missing_in_sheet"]] == [None, "notebooks", "aks-nodes"]
    imports = subnetctl("compare", "subnets.csv", "--emit-imports", code=2).stdout
    subnetctl.write("subnetctl.toml", (DEMO / "subnetctl.toml").read_text() + imports)
    subnetctl.apply()
    assert differing_owners(subnetctl.json("compare", "subnets.csv", code=2)) == [
        {"field": "owner", "sheet": "team-web", "cloud": "team-checkout"}
    ]


def test_a_messy_sheet_becomes_tags(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    web = cloud.add_subnet(network, "web", "10.0.0.0/24")
    cloud.add_subnet(network, "db", "10.0.1.0/24")
    for team in ("team-web", "team-db"):
        cloud.import_(web, owner=team)  # Google Cloud wants a tag's value defined first.
    subnetctl.scope(cloud.account())
    sheet = (
        "Netzübersicht;;\r\n\r\nSubnet ID;CIDR Block ;Team\r\n"
        f" {web} ;;team-web\r\n;;\r\n;10.0.1.0 / 24; team-db\r\n"
    ).encode("cp1252")
    assert len(differing_owners(compare(subnetctl, sheet))) == 2

    imports = subnetctl("compare", "sheet.csv", "--emit-imports", code=2).stdout
    subnetctl.scope(cloud.account(), imports)
    subnetctl.apply()

    assert rows(compare(subnetctl, sheet, code=0)) == {"matched": [4, 6]}
    owners = [it.tags[cloud.key("owner")] for it in cloud.subnets(network)]
    assert owners == ["team-web", "team-db"]


SPELLINGS = {
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows-1252": PLAIN.encode("cp1252"),
    "decomposed accents": PLAIN.replace("é", "e\u0301"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "stray spaces": PLAIN.replace(",", "\u00a0, "),
    "a title that is a column's": "CIDR\n\n" + PLAIN,
    "repeated header": PLAIN.replace("db,", "Name,CIDR,Owner\ndb,"),
    "netmask column": "Network,Mask\n10.0.0.0,255.255.255.0\n10.0.1.0,/24\n",
    "ids alone": "Subnet\nSUBNET-A1\nsubnet-a2\n",
    "running number": "ID,CIDR\n1,10.0.0.0/24\n2,10.0.1.0/24\n",
    "account as a number": "Account,CIDR\n11111111111,10.0.0.0/24\n1.11111E+10,10.0.1.0/24\n",
    "no owner known": "CIDR,Team\n10.0.0.0/24,n/a\n10.0.1.0/24,???\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_sheet_as_people_save_it(subnetctl: Subnetctl, spelling: str):
    estate(subnetctl)
    report = compare(subnetctl, SPELLINGS[spelling], code=0)
    assert [it["id"] for it in report["matched"]] == ["subnet-a1", "subnet-a2"]


def test_utf_16_without_a_mark_is_refused_by_name(subnetctl: Subnetctl):
    estate(subnetctl)
    (subnetctl.directory / "sheet.csv").write_bytes(PLAIN.encode("utf-16-le"))
    assert "no byte order mark" in subnetctl("compare", "sheet.csv", code=1).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_every_row_is_accounted_for_by_its_number(subnetctl: Subnetctl, ending: str):
    estate(subnetctl)
    lines = ["", "CIDR,Notes", '10.0.0.0/24,"two', 'lines"', "", "", "10.0.1.5/24,", ",ask", ""]
    report = compare(subnetctl, ending.join([*lines, "10.9.0.0/24,"]))

    assert rows(report) == {"matched": [3], "unreadable": [6, 7], "missing_in_cloud": [9]}
    assert "10.0.1.0/24" in report["unreadable"][0]["message"]


def test_a_row_that_fits_several_subnets(subnetctl: Subnetctl):
    estate(subnetctl, {"id": "subnet-b1", "network_id": "vpc-b", "cidr": "10.0.0.0/24"})

    report = compare(subnetctl, f"CIDR,Account\n10.0.0.0/24,\n10.0.0.0/24,{TEST}\n")

    assert rows(report) == {"unreadable": [2], "matched": [3]}
    assert all(it in report["unreadable"][0]["message"] for it in ("subnet-a1", "subnet-b1"))
    assert report["matched"][0]["id"] == "subnet-b1"


def test_column_settles_a_doubt(subnetctl: Subnetctl):
    estate(subnetctl)
    sheet = "CIDR,Owner,Team\n10.0.0.0/24,someone,équipe\n10.0.1.0/24,someone,data\n"
    path = subnetctl.write("sheet.csv", sheet)

    assert "--column owner=" in subnetctl("compare", path, code=1).stderr
    compare(subnetctl, sheet, "--column", "owner=Team", code=0)
    wrong = subnetctl("compare", subnetctl.write("p.csv", PLAIN), "--column", "owner=Crew", code=1)
    assert "Crew" in wrong.stderr


@pytest.mark.parametrize(
    "cells", ["Account,prod", "Location,prod", "VPC,10.0.0.0/16", "VPC,prod/eu", "VPC,main"]
)
def test_a_nickname_does_not_hide_a_subnet(subnetctl: Subnetctl, cells: str):
    estate(subnetctl)
    title, value = cells.split(",")
    compare(subnetctl, f"{title},CIDR\n{value},10.0.0.0/24\n{value},10.0.1.0/24\n", code=0)


def test_a_second_range_in_a_cell_is_not_dropped(subnetctl: Subnetctl):
    estate(subnetctl)
    report = compare(subnetctl, 'CIDR,Notes\n"10.0.0.0/24, 10.0.1.0/24",both zones\n', code=0)
    assert rows(report) == {"matched": [2, 2]}
    assert [it["id"] for it in report["matched"]] == ["subnet-a1", "subnet-a2"]


def test_an_unclosed_quote_is_named(subnetctl: Subnetctl):
    estate(subnetctl)
    path = subnetctl.write("sheet.csv", 'CIDR,Notes\n10.0.0.0/24,"old\n10.0.1.0/24,\n')
    assert "row 2" in subnetctl("compare", path, code=1).stderr


def test_only_owners_that_are_certain_and_new_are_emitted(subnetctl: Subnetctl):
    estate(
        subnetctl,
        {"id": "subnet-a3", "cidr": "10.0.3.0/24"},
        {"id": "subnet-a4", "cidr": "10.0.4.0/24", "tags": {"ManagedBy": "Terraform"}},
        {"id": "subnet-a5", "cidr": "10.0.5.0/24"},
    )
    owners = [(1, "other"), (3, 'a "b" \\c'), (4, "infra"), (5, "one"), (5, "two")]

    text = emitted(subnetctl, "CIDR,Team\n" + "".join(f"10.0.{n}.0/24,{o}\n" for n, o in owners))

    assert tomllib.loads(text)["imports"] == [
        {"resource": "subnet-a3", "owner": 'a "b" \\c', "requested_by": "s.csv, row 3"}
    ]
    assert '# resource = "subnet-a4"' in text


def test_an_owner_is_not_imported_on_a_name_alone(subnetctl: Subnetctl):
    estate(subnetctl, {"id": "subnet-a3", "name": "private", "cidr": "10.0.3.0/24"})
    assert tomllib.loads(emitted(subnetctl, "Name,CIDR,Team\nprivate,10.77.0.0/24,old\n")) == {}


def test_terraform_is_known_by_its_call_too(subnetctl: Subnetctl, aws):
    cloud = AwsCloud(aws)
    subnet = cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "web", "10.0.0.0/24")
    aws.cloudtrail.record_creation(
        subnet,
        f"arn:aws:iam::{cloud.account_id}:user/ci",
        account=cloud.account_id,
        region=cloud.region,
        user_agent="HashiCorp/1.0 Terraform/1.9.5",
    )
    subnetctl.scope(cloud.account())

    assert f'# resource = "{subnet}"' in emitted(subnetctl, "CIDR,Team\n10.0.0.0/24,web\n")


def test_a_row_is_not_gone_while_a_target_is_unreadable(subnetctl: Subnetctl, aws):
    subnetctl.scope(AwsCloud(aws).account(regions=["eu-central-1", "eu-west-1"]))
    aws.on("ec2:*", region="eu-west-1").deny()
    assert rows(compare(subnetctl, "CIDR\n10.0.0.0/24\n", code=3)) == {"unreadable": [2]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"a,b\n1,2\n", "--column"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "xlsx or CSV"),
        (b"PK\x03\x04 cut short", "xlsx or CSV"),
    ],
    ids=["empty", "no header", "xls", "damaged"],
)
def test_a_file_that_is_no_sheet(subnetctl: Subnetctl, data: bytes, message: str):
    estate(subnetctl)
    (subnetctl.directory / "sheet").write_bytes(data)
    assert message in subnetctl("compare", "sheet", code=1).stderr


@pytest.mark.parametrize(
    ("stated", "message"), [(65 << 20, "limit of 64 MiB"), (100, "larger than its declared")]
)
def test_a_zip_bomb_is_refused(subnetctl: Subnetctl, stated: int, message: str):
    estate(subnetctl)
    path = subnetctl.directory / "bomb.xlsx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(1 << 20))
    data = bytearray(path.read_bytes())
    for size_at in (22, data.rindex(b"PK\x01\x02") + 24):
        struct.pack_into("<I", data, size_at, stated)
    path.write_bytes(data)

    assert message in subnetctl("compare", path, code=1).stderr


def test_an_ods_file_that_repeats_a_cell_without_end_is_refused(subnetctl: Subnetctl):
    estate(subnetctl)
    path = subnetctl.directory / "repeats.ods"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<table:table table:name="a"><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell table:number-columns-repeated="16000" office:value="1"/>'
            "</table:table-row></table:table>",
        )

    assert "limit of 64 MiB" in subnetctl("compare", path, code=1).stderr
