"""A sandbox changes nothing real."""

import pytest

from emulators.aws import Aws
from emulators.gcp import Gcp
from harness import Subnetctl, table
from harness.clouds import AwsCloud, SandboxCloud

SHEET = table("[export.sheet]", spreadsheet_id="book", tab="Subnets")


@pytest.mark.parametrize("by", ["key", "flag"])
def test_a_sandbox_leaves_the_real_sheet_alone(subnetctl: Subnetctl, aws: Aws, gcp: Gcp, by: str):
    book = gcp.sheets.add_spreadsheet("book")
    real, sandbox = AwsCloud(aws), SandboxCloud(subnetctl.directory)
    real.add_subnet(real.add_network("prod", "10.0.0.0/16"), "real", "10.0.0.0/24")
    sandbox.add_subnet(sandbox.add_network("prod", "10.9.0.0/16"), "made-up", "10.9.0.0/24")
    subnetctl.scope(real.account(), SHEET)
    subnetctl("export", "sheet")
    before = book.tab("Subnets").rows
    gcp.log.clear()

    if by == "key":
        subnetctl.scope(sandbox.account(), SHEET)
    flags = ["--sandbox", "estate.json"] if by == "flag" else []
    result = subnetctl("export", "sheet", *flags)

    assert book.tab("Subnets").rows == before
    assert gcp.calls() == []
    assert "a sandbox writes nothing" in result.stdout
