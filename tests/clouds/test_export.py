"""The inventory as CSV, Markdown, xlsx and a Google Sheet."""

import csv
import io
import json
from collections.abc import Callable

import pytest

from emulators.aws import HUB, Aws
from emulators.gcp import Gcp
from emulators.gcp.oauth import CLOUD_SCOPE, SHEETS_SCOPE
from emulators.gcp.sheets import Spreadsheet
from harness import Cloud, Subnetctl, table
from harness.clouds import AwsCloud

ACCOUNT = "001111111111"
HEADER = [
    *("Provider", "Account", "Region", "Network ID", "Network name", "Subnet ID", "Name", "CIDR"),
    *("Zone", "Public", "Tier", "Owner", "Env", "Total addresses", "Free addresses"),
    *("Utilization", "Missing tags", "Route table", "Last sync"),
]
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)"]
SHEET = table("[export.sheet]", spreadsheet_id="book", tab="Subnets", tag_columns=["note"])


def estate(subnetctl: Subnetctl, *owners: str) -> None:
    """One subnet for each owner, each fuller than the last, at 10.0.8.0/24 and up."""
    place = {"provider": "aws", "account": ACCOUNT, "region": "eu-west-1"}
    subnets = [
        {
            "id": f"subnet-{number}",
            "network_id": "vpc-a",
            "cidr": f"10.0.{8 + number}.0/24",
            "available_ips": 251 - number,
            "tags": {"hs/owner": owner, "note": "007"},
        }
        for number, owner in enumerate(owners)
    ]
    networks = [{**place, "id": "vpc-a", "cidr": "10.0.0.0/16"}]
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets}))
    account = table("[aws]", regions=["eu-west-1"]) + table("[[aws.accounts]]", id=ACCOUNT)
    subnetctl.scope(account, SHEET, sandbox="estate.json")


def exported(subnetctl: Subnetctl, *args: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(subnetctl("inventory", "--format", "csv", *args).stdout)))


@pytest.fixture
def book(gcp: Gcp) -> Spreadsheet:
    return gcp.sheets.add_spreadsheet("book")


@pytest.fixture
def real(subnetctl: Subnetctl, aws: Aws) -> Callable[..., None]:
    """As `estate`, but on AWS, since a sandbox writes to no sheet."""
    cloud = AwsCloud(aws)
    network = cloud.add_network("prod", "10.0.0.0/16")

    def build(*owners: str, sheet: str = SHEET) -> None:
        for subnet in cloud.subnets(network):
            cloud.remove_subnet(subnet.id)
        for number, owner in enumerate(owners):
            cloud.add_subnet(network, f"s{number}", f"10.0.{number}.0/24", {"hs/owner": owner})
        subnetctl.scope(cloud.account(), sheet)

    return build


def test_csv_keeps_formulas_as_text(subnetctl: Subnetctl):
    estate(subnetctl, *FORMULAS, 'a, "b"')

    header, *rows = exported(subnetctl, "--tag-columns", "note")

    assert header == [*HEADER, "tag:note"]
    assert [row[HEADER.index("Owner")] for row in rows] == [*(f"'{f}" for f in FORMULAS), 'a, "b"']
    assert {(row[1], row[-1]) for row in rows} == {(ACCOUNT, "007")}


def test_columns_and_sort(subnetctl: Subnetctl):
    estate(subnetctl, "b", "a", "b")

    def third_octets(order: str) -> list[str]:
        header, *rows = exported(subnetctl, "--columns", "cidr,owner", f"--sort={order}")
        assert header == ["CIDR", "Owner"]
        return [row[0].split(".")[2] for row in rows]

    assert third_octets("cidr") == ["8", "9", "10"]
    assert third_octets("owner,-utilization") == ["9", "10", "8"]
    assert "utilization" in subnetctl("inventory", "--columns", "usage", code=1).stderr


def test_a_tag_cannot_break_a_markdown_table(subnetctl: Subnetctl):
    estate(subnetctl, "a|b\nc")
    text = subnetctl("inventory", "--format", "markdown", "--columns", "cidr,owner").stdout
    lines = [line for line in text.splitlines() if line.startswith("|")]
    assert [line.replace("\\|", "").count("|") for line in lines] == [3, 3, 3]


def test_xlsx_needs_a_file(subnetctl: Subnetctl):
    estate(subnetctl, "a")
    assert "--out" in subnetctl("inventory", "--format", "xlsx", code=1).stderr


def test_our_own_exports_compare_clean(subnetctl: Subnetctl, cloud: Cloud):
    for name in ("prod", "twin"):
        network = cloud.add_network(name, "10.0.0.0/16")
        cloud.add_subnet(network, f"{name}-web", "10.0.0.0/24", {cloud.key("owner"): "web"})
        cloud.add_subnet(network, f"{name}-bare", "10.0.1.0/24")
    subnetctl.scope(cloud.account())

    for kind in ("csv", "xlsx"):
        subnetctl("inventory", "--format", kind, "--out", f"own.{kind}")
        assert len(subnetctl.json("compare", f"own.{kind}", "--cached")["matched"]) == 4


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_odd_owners_compare_clean(subnetctl: Subnetctl, kind: str):
    estate(subnetctl, *FORMULAS, "007", "'007", "'=1", "a;b", " two  words ", "a\nb", "名前")
    subnetctl("inventory", "--format", kind, "--out", "own", "--tag-columns", "owner,cidr")
    subnetctl("compare", "own")


def test_the_tab_is_created_frozen_and_protected(subnetctl, real, gcp: Gcp, book: Spreadsheet):
    real("=1+1")

    assert "1 subnet" in subnetctl("export", "sheet").stdout

    tab = book.tab("Subnets")
    assert tab.rows[0] == [*HEADER, "tag:note"]
    entered = {title: tab.cells[1, at].get("userEnteredValue") for at, title in enumerate(HEADER)}
    assert entered["Owner"] == {"stringValue": "=1+1"}
    assert entered["Account"] == {"stringValue": HUB}
    assert entered["Free addresses"] == {"numberValue": 251}
    assert entered["Env"] is None
    assert tab.properties["gridProperties"]["frozenRowCount"] == 1
    assert [it["warningOnly"] for it in tab.protected_ranges] == [True]
    assert book.tab("Sheet1").rows == []
    read, write = gcp.calls("sheets.*")
    assert "data" not in read.query["fields"]
    assert write.writes


def test_no_row_is_left_from_a_longer_run(subnetctl, real, book: Spreadsheet):
    for owners in ("abc", "d", "", "efgh"):
        real(*owners)
        subnetctl("export", "sheet")
        rows = book.tab("Subnets").rows[1:]
        assert [row[HEADER.index("Owner")] for row in rows] == list(owners)
    assert len(book.tab("Subnets").protected_ranges) == 1


def test_a_tab_that_someone_has_protected(subnetctl, real, book: Spreadsheet):
    book.add_sheet({"properties": {"sheetId": 7, "title": "Subnets"}})
    book.add_protected_range({"protectedRange": {"range": {"sheetId": 7}}})
    real("a")

    subnetctl("export", "sheet")

    assert len(book.tab("Subnets").rows) == 2


def test_a_failure_leaves_the_tab_as_it_was(subnetctl: Subnetctl, aws, gcp: Gcp, book: Spreadsheet):
    cloud = AwsCloud(aws)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "web", "10.0.0.0/24")
    subnetctl.scope(cloud.account(), SHEET)
    subnetctl("export", "sheet")
    before = book.tab("Subnets").rows

    fault = gcp.on("sheets.spreadsheets.batchUpdate").deny()
    assert "editor" in subnetctl("export", "sheet", code=1).stderr
    fault.lift()
    aws.on("ec2:*").deny()
    subnetctl("export", "sheet", "--state-dir", "fresh", code=1)

    assert book.tab("Subnets").rows == before


def test_a_lost_reply_to_the_first_export(subnetctl, real, gcp: Gcp, book: Spreadsheet):
    real("a")
    gcp.on("sheets.spreadsheets.batchUpdate", times=1).lose_reply()

    subnetctl("export", "sheet", code=None)
    subnetctl("export", "sheet")

    assert len(book.tab("Subnets").rows) == 2


def gcloud_login(subnetctl: Subnetctl, gcp: Gcp) -> dict[str, str | None]:
    user = {"client_id": "id", "client_secret": "secret", "refresh_token": "token"}
    login = {"type": "authorized_user", "token_uri": f"{gcp.url}/token", **user}
    path = subnetctl.write("login.json", json.dumps(login))
    return {"GOOGLE_OAUTH_ACCESS_TOKEN": None, "GOOGLE_APPLICATION_CREDENTIALS": str(path)}


def test_a_plain_login_writes_as_a_service_account(subnetctl, real, gcp: Gcp, book):
    account = "sheet@acme-prod.iam.gserviceaccount.com"
    settings = {"spreadsheet_id": "book", "tab": "Subnets", "service_account": account}
    real("a", sheet=table("[export.sheet]", **settings))

    subnetctl("export", "sheet", env=gcloud_login(subnetctl, gcp))

    assert len(book.tab("Subnets").rows) == 2
    for call in gcp.calls("sheets.*"):
        assert (call.identity, gcp.oauth.scopes[call.token]) == (account, {SHEETS_SCOPE})


def test_a_login_that_has_the_scope_needs_no_service_account(subnetctl, real, gcp: Gcp, book):
    gcp.oauth.login_scopes.add(SHEETS_SCOPE)
    real("a")

    subnetctl("export", "sheet", env=gcloud_login(subnetctl, gcp))

    assert len(book.tab("Subnets").rows) == 2
    assert gcp.oauth.scopes[gcp.calls("sheets.*")[0].token] == {SHEETS_SCOPE}


@pytest.mark.parametrize("source", ["login", "ready-made token"])
def test_a_caller_without_the_scope_is_told_the_way_out(
    subnetctl, real, gcp: Gcp, book, source: str
):
    gcp.oauth.scopes[gcp.TOKEN] = {CLOUD_SCOPE}
    real("a")
    env = gcloud_login(subnetctl, gcp) if source == "login" else None

    assert "`service_account`" in subnetctl("export", "sheet", code=1, env=env).stderr


def test_a_sheet_that_is_not_there(subnetctl: Subnetctl, real):
    real("a")
    assert "spreadsheet_id" in subnetctl("export", "sheet", code=1).stderr
