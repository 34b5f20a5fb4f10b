"""Files of under 1 MiB that would take gigabytes or minutes if they were read as they ask."""

import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import Subnetctl, table
from harness.clouds import SandboxCloud

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

# Of address space, which the allocator reserves a GiB at a time.
MEMORY_CAP = 2 << 30
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SHARED_CELL = '<row><c t="s"><v>0</v></c></row>'
LINE = " ".join(f"10.{at // 256}.{at % 256}.0/24" for at in range(20_000))


@pytest.fixture
def environment() -> dict[str, str]:
    """Each thread takes address space, so their number must not depend on the machine."""
    return {"TOKIO_WORKER_THREADS": "2", "MALLOC_ARENA_MAX": "1"}


@pytest.fixture
def capped(subnetctl: Subnetctl) -> Iterator[Subnetctl]:
    limit = f"ulimit -v {MEMORY_CAP >> 10}"
    script = subnetctl.write("capped", f'#!/bin/sh\n{limit} && exec "{subnetctl.binary}" "$@"\n')
    script.chmod(0o755)
    runner = Subnetctl(script, subnetctl.directory, subnetctl.env)
    yield runner
    runner.close()


def archive(path: Path, parts: dict[str, str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(name, text)


def relationship(kind: str, target: str) -> str:
    link = f'<Relationship Id="a" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
    return f"<Relationships>{link}</Relationships>"


def xlsx(
    path: Path, rows: str = "", tabs: int = 1, string: str = "a", strings: int = 1, styles: int = 0
) -> None:
    """All tabs are one sheet. `string` is each shared string, and each style's number format."""
    formats = f'<numFmts><numFmt numFmtId="200" formatCode="{string}"/></numFmts>'
    formats += "<cellXfs>" + '<xf numFmtId="200"/>' * styles + "</cellXfs>"
    sheets = "".join(f'<sheet name="t{at}" sheetId="{at}" r:id="a"/>' for at in range(tabs))
    shared = f'<si><t xml:space="preserve">{string}</t></si>' * strings
    parts = {
        "_rels/.rels": relationship("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relationship("worksheet", "worksheets/a.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="r"><sheets>{sheets}</sheets></workbook>',
        "xl/worksheets/a.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{shared}</sst>",
        "xl/styles.xml": f"<styleSheet>{formats}</styleSheet>",
    }
    archive(path, parts)


def ods(path: Path, rows: int, columns: int, text: str = "10.0.0.0/24") -> None:
    content = (
        f'<table:table table:name="a"><table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell table:number-columns-repeated="{columns}" office:value-type="string">'
        f"<text:p>{text}</text:p></table:table-cell></table:table-row></table:table>"
    )
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": content,
    }
    archive(path, parts)


def scope_with(subnetctl: Subnetctl, *parts: str) -> None:
    sandbox = SandboxCloud(subnetctl.directory)
    sandbox.add_network("prod", "172.16.0.0/16")
    assert subnetctl.scope(sandbox.account(), *parts).stat().st_size < 1 << 20


CELLS = "its cells would take more than the limit of 64 MiB"
WORKBOOKS: dict[str, tuple[Callable[[Path], None], str]] = {
    "one-sheet": (lambda it: xlsx(it, "<row><c/></row>" * 20_000, 5000), "one sheet as several"),
    "tabs": (lambda it: xlsx(it, tabs=10_001), "limit of 10000 tabs"),
    "long-string": (lambda it: xlsx(it, SHARED_CELL * 200_000, string="a" * 30_000), CELLS),
    "blank-string": (lambda it: xlsx(it, SHARED_CELL * 200_000, string="a" + " " * 999), CELLS),
    "strings": (lambda it: xlsx(it, strings=2_000_000), "unpacks to more than the limit of 64 MiB"),
    "styles": (lambda it: xlsx(it, string="a" * 100_000, styles=50_000), "its styles would take"),
    "ods-rows": (lambda it: ods(it, 1_000_000, 2), CELLS),
    "ods-columns": (lambda it: ods(it, 9000, 256), CELLS),
}


@pytest.mark.parametrize("case", WORKBOOKS)
def test_a_workbook_that_expands_is_refused(capped: Subnetctl, case: str):
    write, refusal = WORKBOOKS[case]
    path = capped.directory / "book"
    write(path)
    scope_with(capped)

    assert path.stat().st_size < 1 << 20
    assert refusal in capped("compare", path, code=1).stderr


def test_a_range_file_with_too_many_ranges_is_refused(capped: Subnetctl):
    ods(capped.directory / "ranges", 1001, 1, "10.0.0.0/8 " * 1000)
    scope_with(capped, table("[[external]]", name="dc", file="ranges"))

    result = capped("lookup", "10.0.0.1", code=None)

    assert "limit of 1000000 ranges" in str(result)


@pytest.mark.parametrize("form", ["{} {}", "CIDR,Description\n{},{}"], ids=["list", "csv"])
def test_a_very_long_line_of_ranges_is_read(capped: Subnetctl, form: str):
    capped.write("ranges", form.format(LINE, "word " * 100_000))
    scope_with(capped, table("[[external]]", name="dc", file="ranges"))

    found = capped("lookup", "10.78.31.9", "--json").stdout

    assert "10.78.31.0/24" in found
    assert f'"{"word " * 100}"' in found


@pytest.mark.parametrize(
    ("patterns", "refusal"),
    [
        ([rf"\w{{150}}{at}" for at in range(2000)], "limit of 100 patterns"),
        ([rf"\w{{150}}{at}" for at in range(100)], "limit of 64 MiB"),
        ([r"\w" * 300_000], "limit of 1000 characters"),
    ],
    ids=["many", "large", "long"],
)
def test_patterns_past_a_limit_are_refused(capped: Subnetctl, patterns: list[str], refusal: str):
    scope_with(capped, table("[triage]", ephemeral_patterns=patterns))

    assert refusal in capped("validate", code=1).stderr


@pytest.mark.parametrize(("count", "pattern"), [(100, r"^ci-\d+-\w{5}$"), (5, r"^\w{1,63}$")])
def test_patterns_within_the_limits_are_taken(capped: Subnetctl, count: int, pattern: str):
    scope_with(capped, table("[triage]", ephemeral_patterns=[pattern] * count))

    assert "valid" in capped("validate").stdout


def chain(length: int, prefix: str = "c") -> list[str]:
    """A reservation, and then claims that each extend the one before."""
    links = [{"extends": f"claims.{prefix}{at}"} for at in range(length)]
    claims = enumerate([{}, *links])
    return [
        table("[pools.all]", cidrs=["10.0.0.0/8"]),
        *(table(f"[claims.c{at}]", pool="all", prefix_length=24, **link) for at, link in claims),
    ]


def test_a_chain_of_extends_has_a_limit(capped: Subnetctl):
    scope_with(capped, *chain(64))
    capped("validate")

    for length in (65, 5000):
        scope_with(capped, *chain(length))
        assert "the limit of 64 claims" in capped("validate", code=1).stderr


def test_thousands_of_mistyped_parents_are_all_counted(capped: Subnetctl):
    scope_with(capped, *chain(5000, prefix="cc"))

    errors = capped("validate", code=1).stderr

    assert "did you mean `c0`?" in errors
    assert "5000 errors" in errors.replace(",", "")


@pytest.mark.parametrize(
    ("inherited", "refusal"),
    [
        ({"tags": {f"k{at}": "v" * 250 for at in range(2000)}}, "256 MiB"),
        ({"zones": [f"z{at}" for at in range(60_000)]}, "1000 items"),
        ({"previously": [f"p{at}" for at in range(60_000)]}, "1000 items"),
    ],
    ids=["tags", "zones", "previously"],
)
def test_what_subnets_inherit_has_a_limit(
    capped: Subnetctl, inherited: dict[str, object], refusal: str
):
    subnets = {f"s{at}": 28 for at in range(10_000)}
    claim = table("[claims.shop]", pool="all", prefix_length=8, subnets=subnets, **inherited)
    scope_with(capped, table("[pools.all]", cidrs=["10.0.0.0/8"]), claim)

    assert f"the limit of {refusal}" in capped("validate", code=1).stderr
