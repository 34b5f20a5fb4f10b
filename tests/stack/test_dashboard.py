"""Headless Chromium drives the dashboard, live and as an offline report."""

import json
import re
import time
import tomllib

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import find_program, table
from harness.serving import Server, copy_demo

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--/*SCRIPT*/"
SWITCHES = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=SWITCHES)


@pytest.fixture
def page(browser):
    """Fails the test on a script error or a breach of the content security policy."""
    page, errors = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", errors.append)
    page.on("console", lambda it: "Failed to load resource" in it.text or errors.append(it.text))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def demo(subnetctl, page):
    copy_demo(subnetctl)
    page.goto(Server(subnetctl).url)
    expect(page.locator("#tile-subnets")).to_be_visible()
    return page


def report(subnetctl, code=0):
    subnetctl("report", "--out", "report.html", code=code)
    return (subnetctl.directory / "report.html").as_uri()


def names(page):
    return page.locator("#subnet-rows .col-name")


def test_the_panels_show_the_demo(demo):
    expect(demo.locator("#tiles strong")).to_have_text(["33", "2", "7", "1", "8", "6/6"])
    expect(demo.locator("#sandbox")).to_be_visible()
    expect(demo.locator("#fullest-list li").first).to_contain_text(re.compile("checkout-a.*94%"))
    expect(demo.locator("#overlaps-list")).to_contain_text("10.51.0.0/22")
    expect(demo.locator("#plan-list")).to_contain_text("payments-a")
    expect(demo.locator("#maps-list .map")).to_have_count(10)
    assert "/subscriptions/" not in demo.inner_text("#overlaps-list")


def test_a_map_has_used_reserved_and_free_space(subnetctl, page):
    copy_demo(subnetctl)
    subnetctl.apply()
    page.goto(Server(subnetctl).url)

    page.click("[id='map:pool:company']")

    for block in ("10.20.0.0/16used", "10.1.0.0/16reserved", "10.2.0.0/15free"):
        expect(page.locator("#blocks-list")).to_contain_text(block)


def test_the_cloud_switch_uses_each_clouds_words(demo):
    for cloud, account, network in [
        ("gcp", "project", "1 VPC network"),
        ("azure", "subscription", "2 virtual networks"),
        ("aws", "account", "7 VPCs"),
    ]:
        demo.click(f"#cloud-{cloud}")
        expect(demo.locator("#sort-account")).to_have_text(account, ignore_case=True)
        expect(demo.locator("#tile-subnets")).to_contain_text(network)
    expect(demo.locator("#targets-list li")).to_have_count(4)


def test_search_and_details_by_keyboard(demo):
    demo.keyboard.press("/")
    expect(demo.locator("#subnet-search")).to_be_focused()
    for query, found in [
        ("TEAM-CHECKOUT", ["checkout-a", "orders-db-a", "orders-db-b"]),
        ("spark", ["spark-a", "spark-b"]),
        ("no-such-subnet", []),
        ("10.20.2.77", ["checkout-a"]),
    ]:
        demo.fill("#subnet-search", query)
        expect(names(demo)).to_have_text(found)

    demo.keyboard.press("Tab")
    demo.keyboard.press("Enter")
    expect(demo.locator("#details-body")).to_contain_text("14 of 251")
    demo.keyboard.press("Escape")
    expect(demo.locator("#subnet-table")).to_be_focused()


def test_the_import_form_gives_a_block_that_plans(demo, subnetctl):
    demo.get_by_role("button", name="Import load-test").click()
    demo.keyboard.type('team "load" \\ é')
    block = demo.text_content("#import-block")
    (entry,) = tomllib.loads(block)["imports"]

    with (subnetctl.directory / "subnetctl.toml").open("a", encoding="utf-8") as scope:
        scope.write(block)

    actions = {action["resource_id"]: action for action in subnetctl.json("plan")["actions"]}
    assert actions[entry["resource"]]["tags"]["hs/owner"]["after"] == 'team "load" \\ é'


def test_themes_and_a_phone(demo):
    def background():
        return demo.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    demo.emulate_media(color_scheme="dark")
    expect(demo.locator("html")).to_have_attribute("data-theme", "dark")
    assert background() != light
    demo.click("#theme")
    demo.set_viewport_size({"width": 360, "height": 740})
    demo.reload()

    expect(demo.locator("#tile-subnets")).to_be_visible()
    assert background() == light
    assert demo.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_creator_a_decision_and_a_failed_target(subnetctl, gcp, page):
    network = gcp.estate.add_network("lab")
    gcp.audit.record_creation(network, "analyst@example.com")
    gcp.estate.add_network("dev", project="acme-dev")
    gcp.on("compute.*", account="acme-dev").deny()
    projects = [table("[[gcp.projects]]", id=name) for name in ("acme-prod", "acme-dev")]
    subnetctl.scope(*projects, table("[auto_import]", mode="dry-run"))

    page.goto(Server(subnetctl).url)

    expect(page.locator("#unowned-list")).to_contain_text(
        "analyst@example.com · no rule gives owner"
    )
    failed = page.locator("#targets-list li").first
    expect(failed).to_contain_text(re.compile("project acme-dev.*permission.*unreachable", re.I))
    expect(page.locator("#notices")).to_contain_text("Not every target could be read")


def test_the_fullest_subnet_has_a_trend(subnetctl, page):
    copy_demo(subnetctl)
    samples = {"subnet-03723b2cfd0da571b": [[int(time.time()) - 7 * 86400, 114]]}
    history = json.dumps({"format_version": 1, "subnets": samples})
    subnetctl.write(".subnetctl/sandbox/history.json", history)

    page.goto(Server(subnetctl).url)

    expect(page.locator("#fullest-list .trend")).to_have_text("+100 in 7 days")


def test_a_token_a_refresh_and_a_server_that_has_gone(subnetctl, page):
    copy_demo(subnetctl)
    server = Server(subnetctl, env={"SUBNETCTL_SERVE_TOKEN": "correct-horse"})
    page.clock.install()
    page.goto(server.url)

    page.fill("#token", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#token-refused")).to_be_visible()
    page.fill("#token", "correct-horse")
    page.keyboard.press("Enter")
    expect(page.locator("#freshness")).to_contain_text("Live")

    server.process.kill()
    page.clock.fast_forward(15_100)
    expect(page.locator("#freshness")).to_contain_text("Disconnected")
    expect(page.locator("#subnet-count")).to_have_text("33 of 33")


@pytest.mark.parametrize("offline", [False, True], ids=["live", "report"])
def test_markup_in_a_tag_stays_text_and_nothing_else_is_fetched(subnetctl, page, offline):
    def edit(estate):
        for row in estate["networks"][0], estate["subnets"][0]:
            row["name"] = MARKUP
            row["tags"] |= {"Name": MARKUP, "hs/owner": MARKUP, MARKUP: MARKUP}

    copy_demo(subnetctl, edit)
    url, fetched = report(subnetctl) if offline else Server(subnetctl).url, []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url)

    expect(names(page).first).to_have_text(MARKUP)
    names(page).first.click()
    expect(page.locator("#details-body")).to_contain_text(f"{MARKUP} = {MARKUP}")
    expect(page.locator("#tiles strong")).to_have_text(["33", "2", "7", "1", "8", "6/6"])
    expect(page.locator("#freshness")).to_contain_text("Report" if offline else "Live")
    assert page.locator("img").count() == 0
    assert page.title() == "acme · subnetctl"
    assert [other for other in fetched if not other.startswith(url)] == []


def test_the_table_draws_only_the_rows_in_view_of_50_000(subnetctl, page):
    copy_demo(subnetctl)
    server = Server(subnetctl)
    inventory = server.document("inventory")
    ranges = (f"11.{n >> 8}.{n & 255}.0/24" for n in range(50_000))
    inventory["subnets"] = [
        inventory["subnets"][0] | {"id": f"s{n}", "name": f"svc-{n}", "cidr": it, "cidrs": [it]}
        for n, it in enumerate(ranges)
    ]
    page.route("**/api/inventory", lambda route: route.fulfill(json=inventory))
    page.goto(server.url)

    expect(page.locator("#subnet-count")).to_have_text("50,000 of 50,000")
    page.press("#subnet-table", "End")
    expect(names(page).last).to_have_text("svc-49999")
    assert names(page).count() < 60
    page.fill("#subnet-search", "11.100.7.9")
    expect(names(page)).to_have_text([f"svc-{100 * 256 + 7}"])
