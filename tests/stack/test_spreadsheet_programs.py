"""Our spreadsheets in other people's programs, theirs in ours, and Google's own description."""

import csv
import json
import re
import subprocess
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import openpyxl
import pytest

from emulators.gcp import Gcp
from harness import Subnetctl, find_program, table
from harness.clouds import GcpCloud

ACCOUNT = "001111111111"


@pytest.fixture(autouse=True)
def estate(subnetctl: Subnetctl) -> None:
    place = {"provider": "aws", "account": ACCOUNT, "region": "eu-west-1"}
    inside = {"network_id": "vpc-a", "public": False, "available_ips": 125}
    document = {
        "networks": [{**place, "id": "vpc-a", "cidr": "10.0.0.0/16"}],
        "subnets": [
            {**inside, "id": "subnet-a1", "cidr": "10.0.0.0/24", "owner": "=1+1"},
            {**inside, "id": "subnet-a2", "cidr": "10.0.1.0/24", "owner": "data"},
        ],
    }
    subnetctl.write("estate.json", json.dumps(document))
    subnetctl.scope(
        table("[aws]", regions=["eu-west-1"]),
        table("[[aws.accounts]]", id=ACCOUNT),
        table("[export.sheet]", spreadsheet_id="book", tab="Subnets"),
        sandbox="estate.json",
    )


def libreoffice(source: Path, kind: str) -> Path:
    """Opens a file and saves it as another kind."""
    profile = f"-env:UserInstallation={(source.parent / 'profile').as_uri()}"
    out = source.parent / "converted"
    command = [find_program("soffice"), profile, "--headless", "--convert-to", kind]
    subprocess.run([*command, "--outdir", out, source], check=True, capture_output=True)
    return out / f"{source.stem}.{kind}"


def test_the_xlsx_opens_in_libreoffice(subnetctl: Subnetctl):
    path = subnetctl.directory / "own.xlsx"
    subnetctl("inventory", "--format", "xlsx", "--out", path)

    saved = libreoffice(path, "csv")

    first, _ = csv.DictReader(saved.read_text().splitlines())
    assert (first["Account"], first["Owner"], first["Free addresses"]) == (ACCOUNT, "=1+1", "125")
    subnetctl("compare", saved)
    tab = openpyxl.load_workbook(path).active
    assert tab.freeze_panes == "A2"
    assert not any(cell.data_type == "f" for row in tab for cell in row)


def test_the_csv_runs_no_formula_in_libreoffice(subnetctl: Subnetctl):
    path = subnetctl.directory / "own.csv"
    subnetctl("inventory", "--format", "csv", "--out", path)

    saved = libreoffice(path, "xlsx")

    tab = openpyxl.load_workbook(saved).active
    assert not any(cell.data_type == "f" for row in tab for cell in row)
    subnetctl("compare", saved)


def test_a_workbook_of_several_tabs(subnetctl: Subnetctl):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    book.active.append(["Ask before you take a range"])
    prod, old = book.create_sheet("Prod"), book.create_sheet("Old")
    for row in (["Our subnets"], [], [None, "Account", "CIDR"], [None, 1111111111, "10.0.0.0/24"]):
        prod.append(row)
    prod.merge_cells("A1:C1")
    prod["XFD1048576"] = "stray"
    for row in (["Team", "Subnet ID"], ["web", "subnet-a2"], ["web", "subnet-a9"]):
        old.append(row)
    book.save(subnetctl.directory / "theirs.xlsx")

    report = subnetctl.json("compare", "theirs.xlsx", code=2)

    places = {
        name: [(it["tab"], it["row"]) for it in report[name]]
        for name in ("matched", "different", "missing_in_cloud")
    }
    assert places == {
        "matched": [("Prod", 4)],
        "different": [("Old", 2)],
        "missing_in_cloud": [("Old", 3)],
    }
    assert report["skipped_tabs"] == ["Read me"]


class Discovery:
    """The Sheets API as Google's Python client ships it."""

    def __init__(self) -> None:
        path = files("googleapiclient") / "discovery_cache/documents/sheets.v4.json"
        self.document = json.loads(path.read_text(encoding="utf-8"))

    def resolve(self, schema: dict) -> dict:
        return self.document["schemas"][schema["$ref"]] if "$ref" in schema else schema

    def check(self, value, schema: dict) -> None:
        schema = self.resolve(schema)
        types = {"object": [dict], "array": [list], "string": [str], "boolean": [bool]}
        types |= {"integer": [int], "number": [int, float]}
        assert type(value) in types[schema["type"]]
        assert value in schema.get("enum", [value])
        if isinstance(value, dict):
            for key, inner in value.items():
                self.check(inner, schema["properties"][key])
        elif isinstance(value, list):
            for inner in value:
                self.check(inner, schema["items"])

    def check_mask(self, mask: str, root: str) -> None:
        for path in paths(mask):
            schema = {"$ref": root}
            for step in path:
                schema = self.resolve(schema.get("items", schema))["properties"][step]


def paths(mask: str) -> Iterator[list[str]]:
    """Those of a field mask, in which `a(b,c)` is short for `a.b,a.c`."""
    groups: list[str] = []
    for name, mark in re.findall(r"([\w.]*)([(),])", mask + ","):
        if name:
            yield ".".join([*groups, name]).split(".")
        if mark == "(":
            groups.append(name)
        elif mark == ")":
            groups.pop()


def test_the_sheets_calls_agree_with_the_discovery_document(subnetctl: Subnetctl, gcp: Gcp):
    gcp.sheets.add_spreadsheet("book")
    cloud = GcpCloud(gcp)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "web", "10.0.0.0/24")
    subnetctl.scope(cloud.account(), table("[export.sheet]", spreadsheet_id="book", tab="Subnets"))
    subnetctl("export", "sheet")
    subnetctl("export", "sheet")

    api, kinds = Discovery(), set()
    masked = {"updateCells": "CellData", "updateSheetProperties": "SheetProperties"}
    for call in gcp.calls("sheets.*"):
        method = api.document["resources"]["spreadsheets"]["methods"][call.operation.split(".")[-1]]
        assert call.method == method["httpMethod"]
        assert call.path == "/" + method["path"].format(spreadsheetId="book")
        assert set(call.query) <= {*method["parameters"], *api.document["parameters"]}
        if "request" not in method:
            api.check_mask(call.query["fields"], method["response"]["$ref"])
            continue
        api.check(call.json, method["request"])
        for request in call.json["requests"]:
            ((kind, body),) = request.items()
            kinds.add(kind)
            if kind in masked:
                api.check_mask(body["fields"], masked[kind])
    assert kinds == {*masked, "addSheet", "addProtectedRange"}


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_other_workbooks_are_read(subnetctl: Subnetctl, kind: str):
    book = openpyxl.Workbook()
    book.active.title = "Prod"
    for row in ([], [None, "Account", "CIDR"], [None, 1111111111, "10.0.0.0/24"]):
        book.active.append(row)
    path = subnetctl.directory / "theirs.xlsx"
    book.save(path)

    report = subnetctl.json("compare", libreoffice(path, kind), code=2)

    assert [(it["tab"], it["row"]) for it in report["matched"]] == [("Prod", 3)]
