"""`plan --base`: what a change of the scope file weakens."""

import pytest

from harness import Subnetctl, table
from harness.clouds import SandboxCloud

BASE = "base/subnetctl.toml"
OFFICE = table("[[external]]", name="head office", cidrs=["10.0.0.0/16"])


@pytest.fixture
def account(subnetctl: Subnetctl) -> str:
    """Its sandbox is beside the scope file, and not beside the base."""
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_network("prod", "10.1.0.0/16")
    return cloud.account()


def weakened(subnetctl: Subnetctl) -> list[str]:
    warnings = subnetctl.json("plan", "--base", BASE)["warnings"]
    return [f"{it['subject']}: {it['message']}" for it in warnings if it["reason"] == "weakened"]


def test_deleting_head_office_says_so(subnetctl: Subnetctl, account: str):
    subnetctl.scope(account, OFFICE, file=BASE)
    subnetctl.scope(account)
    said = "external: head office is removed, so a claim can be given 10.0.0.0/16"

    text = subnetctl("plan", "--base", BASE, "--out", "plan.json", "--detailed-exitcode").stdout

    assert weakened(subnetctl) == [said]
    assert text.count(said) == 1
    assert text.endswith("1 safeguard weakened.\n")
    comment = subnetctl("show", "plan.json", "--format", "markdown").stdout
    assert comment.startswith(f"**This change lowers safety**\n\n```diff\n!  {said}\n")
    subnetctl("apply", "plan.json")


def test_a_stricter_scope_plans_as_without_a_base(subnetctl: Subnetctl, account: str):
    subnetctl.scope(account, file=BASE)
    subnetctl.scope(account, OFFICE, quarantine="30d")

    assert subnetctl("plan", "--base", BASE).stdout == subnetctl("plan").stdout


def test_a_base_without_its_files(subnetctl: Subnetctl, account: str):
    shops = table("[[external]]", name="shops", file="shops.txt")
    include = table("[[include]]", files="teams/*.toml", accounts="all")
    subnetctl.write("teams/web.toml", "")
    subnetctl.write("shops.txt", "192.168.1.0/24\n")
    subnetctl.scope(account, shops, include + "owners = ['web']", file=BASE)
    subnetctl.scope(account, shops, include)
    widened = "include: teams/*.toml may now touch any owner"

    assert weakened(subnetctl) == [widened]
    assert "ranges are not compared" in subnetctl("plan", "--base", BASE).stderr

    subnetctl.write("base/shops.txt", "192.168.1.0/24\n192.168.7.0/24\n")
    lost = "external: shops has lost ranges, so a claim can be given 192.168.7.0/24"
    assert weakened(subnetctl) == [lost, widened]


def test_a_broken_base_is_said_and_a_missing_one_fails(subnetctl: Subnetctl, account: str):
    subnetctl.scope(account)
    assert f"cannot read {BASE}" in subnetctl("plan", "--base", BASE, code=1).stderr

    subnetctl.write(BASE, "<<<<<<< HEAD\n")
    (said,) = weakened(subnetctl)
    assert said.startswith("base: the earlier version has errors")
