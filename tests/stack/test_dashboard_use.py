"""The dashboard stays true as time passes and things fail, and keeps the reader's place."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from harness import table
from harness.serving import Server, copy_demo
from stack.test_dashboard import add_to_scope, names, report, row_of, show


def open_live(subnetctl, page):
    server = Server(subnetctl)
    show(page, server.url)
    expect(page.locator("#freshness")).to_contain_text("Live")
    return server


def test_the_page_changes_when_a_lease_runs_out(subnetctl, page):
    copy_demo(subnetctl)
    add_to_scope(subnetctl, table("[leases.previews]", pool="company", prefix_length=24, ttl="12s"))
    server = open_live(subnetctl, page)
    read_at = server.status()["last_full_read_at"]

    subnetctl("lease", "take", "previews", "pr-1", env={"SUBNETCTL_ACTOR": "ada"})

    expect(page.locator("#leases-list li")).to_contain_text(re.compile("held.*taken by ada"))
    expect(page.locator("#leases-list .badge")).to_have_text("over")
    assert server.status()["last_full_read_at"] == read_at


def test_the_page_changes_when_a_quarantine_ends(subnetctl, page):
    copy_demo(subnetctl)
    pool = table("[pools.brief]", cidrs=["10.200.0.0/23"], quarantine="12s")
    add_to_scope(subnetctl, pool, table("[leases.jobs]", pool="brief", prefix_length=24, ttl="1h"))
    subnetctl("lease", "take", "jobs", "1")
    open_live(subnetctl, page)

    subnetctl("lease", "release", "jobs", "1")

    expect(page.locator("#entries-list .badge")).to_have_text("quarantine")
    expect(page.locator("[id='map:pool:brief']")).to_contain_text("50% free")
    expect(page.locator("[id='map:pool:brief']")).to_contain_text("100% free")
    expect(page.locator("#entries")).to_be_hidden()


@pytest.mark.parametrize("change", ["state removed", "file edited"])
def test_read_now_shows_the_sandbox_that_the_command_line_shows(subnetctl, page, change):
    copy_demo(subnetctl)
    subnetctl.apply()
    open_live(subnetctl, page)
    expect(page.locator("#tile-subnets strong")).to_have_text("37")

    if change == "state removed":
        shutil.rmtree(subnetctl.directory / ".subnetctl")
    else:
        copy_demo(subnetctl, lambda it: it["subnets"].pop())
    page.click("#read-now")

    count = 33 if change == "state removed" else 32
    expect(page.locator("#tile-subnets strong")).to_have_text(str(count))
    expect(page.locator("#tile-plan strong")).to_have_text("8")
    expect(page.locator("#freshness")).to_contain_text("Live")
    assert len(subnetctl.json("inventory")["subnets"]) == count


def test_a_sandbox_that_is_broken_is_not_live(subnetctl, page):
    copy_demo(subnetctl)
    open_live(subnetctl, page)
    subnetctl.write("estate.json", "{")

    page.click("#read-now")

    expect(page.locator("#alerts")).to_contain_text("cannot use the sandbox")
    expect(page.locator("#freshness")).to_contain_text("Out of date")
    copy_demo(subnetctl)
    expect(page.locator("#freshness")).to_contain_text("Live")


def test_a_range_has_its_own_figures_or_none(subnetctl, page):
    copy_demo(subnetctl, lambda it: row_of(it, "checkout-a")["cidrs"].append("2001:db8:1::/64"))
    show(page, report(subnetctl))

    for address, cidr, used in [
        ("10.40.1.1", "10.40.0.0/22", "40%"),
        ("10.40.70.1", "10.40.64.0/18", "unknown"),
        ("2001:db8:1::7", "2001:db8:1::/64", "unknown"),
    ]:
        page.fill("#search", address)
        expect(page.locator("#subnet-rows .col-range code")).to_have_text([cidr])
        expect(page.locator("#subnet-rows .col-used")).to_have_text([used])


def test_a_double_click_leaves_the_dialog_open(subnetctl, page):
    copy_demo(subnetctl)
    show(page, report(subnetctl))

    names(page).first.dblclick(position={"x": 5, "y": 5}, delay=50)

    expect(page.locator("#dialog-title")).to_have_text("tools-ingress-a")
    assert page.is_visible("#dialog")
    page.mouse.click(5, 5)
    expect(page.locator("#dialog")).to_be_hidden()


def test_enter_opens_a_row_in_view_after_the_wheel(subnetctl, page):
    copy_demo(subnetctl)
    show(page, report(subnetctl))
    page.locator("#subnet-table").focus()
    page.hover("#subnet-table")

    page.mouse.wheel(0, 5000)
    expect(names(page).last).to_be_in_viewport()
    expect(names(page).filter(has_text="tools-ingress-a")).to_have_count(0)
    page.keyboard.press("Enter")

    title = page.text_content("#dialog-title")
    page.keyboard.press("Escape")
    expect(names(page).filter(has_text=title)).to_be_in_viewport()


def test_the_warning_of_a_failed_read_goes(subnetctl, page):
    copy_demo(subnetctl)
    open_live(subnetctl, page)
    page.route("**/api/read", lambda route: route.abort())

    page.click("#read-now")

    expect(page.locator("#alerts")).to_have_text(re.compile(r"to read\. No whole answer came\.$"))
    expect(page.locator("#alerts")).to_be_empty()


def test_a_tile_leads_to_its_panel_below_an_alert(subnetctl, page):
    copy_demo(subnetctl)
    page.set_viewport_size({"width": 390, "height": 700})
    open_live(subnetctl, page)
    add_to_scope(subnetctl, "nmae = 1")
    expect(page.locator("#alerts")).to_contain_text("broken")

    page.click("#tile-unowned")

    alerts, panel = (page.locator(it).bounding_box() for it in ("#alerts", "#unowned"))
    assert alerts["y"] + alerts["height"] <= panel["y"] < 350


def test_the_unowned_rows_of_an_unreachable_target_are_stale(subnetctl, gcp, page):
    gcp.estate.add_network("lab")
    subnetctl.scope(table("[[gcp.projects]]", id="acme-prod"))
    open_live(subnetctl, page)
    expect(page.locator("#unowned-list .title")).to_have_text("lab")

    gcp.on("compute.*").deny()
    page.click("#read-now")

    expect(page.locator("#unowned-list .title .badge")).to_have_text("stale")


def test_a_reload_keeps_the_place(subnetctl, page):
    copy_demo(subnetctl)
    open_live(subnetctl, page)
    page.click("#tile-subnets")
    page.press("#subnet-table", "End")
    place = "[scrollY, document.getElementById('subnet-table').scrollTop]"
    before = page.evaluate(place)
    assert min(before) > 0

    page.reload()

    expect(page.locator("#subnets-title")).to_be_in_viewport()
    assert page.evaluate(place) == before


def test_a_link_may_be_written_as_the_clouds_write_it(subnetctl, page):
    copy_demo(subnetctl)
    url = report(subnetctl)
    estate = json.loads((subnetctl.directory / "estate.json").read_text())
    portal = row_of(estate, "hub")["id"].replace("microsoft.network", "Microsoft.Network")
    link = "https://www.googleapis.com/compute/v1/" + row_of(estate, "shared")["id"]

    for fragment, title in [
        (f"resource={portal}", "hub"),
        (f"map=network:{portal}/", "hub"),
        (f"resource={link}", "shared"),
    ]:
        show(page, f"{url}#{fragment}")
        expect(page.locator("#dialog-title")).to_have_text(title)
    for cloud, count in ("Azure", "6 of 6"), ("Google+Cloud", "4 of 4"):
        show(page, f"{url}#cloud={cloud}")
        expect(page.locator("#subnet-count")).to_have_text(count)


@pytest.mark.parametrize("token", ["pässword", "two\nlines"])
def test_a_token_that_nobody_could_send_is_refused(subnetctl, token):
    copy_demo(subnetctl)
    env = {"SUBNETCTL_SERVE_TOKEN": token}
    refusal = subnetctl("serve", "--listen", "127.0.0.1:0", env=env, code=1).stderr
    assert "printable ASCII" in refusal
    assert token not in refusal
