"""The README's commands and the scope files under examples/, run as they are written."""

import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from emulators.aws import REGION, Aws
from emulators.messages import Reply
from harness import Subnetctl
from harness.clouds import AwsCloud

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
SCOPE_FILES = sorted(ROOT.glob("examples/**/subnetctl.toml"))


def blocks(language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.M | re.S)


def readme_lines(start: str) -> list[tuple[list[str], int]]:
    """The arguments of each such command, and the exit code that its comment promises."""
    found = []
    for line in "".join(blocks("sh")).splitlines():
        if line.startswith(start):
            promised = re.search(r"# exits (\d)", line)
            arguments = shlex.split(line.removeprefix(start), comments=True)
            found.append((arguments, int(promised[1]) if promised else 0))
    assert found
    return found


@pytest.fixture
def checkout(subnetctl: Subnetctl) -> Subnetctl:
    """The binary in what a fresh clone has once cargo has run."""
    leftovers = shutil.ignore_patterns(".*", "subnetctl.ledger.json")
    shutil.copytree(ROOT / "examples", subnetctl.directory / "examples", ignore=leftovers)
    (subnetctl.directory / "target").mkdir()
    return subnetctl


def cargo_demo() -> list[str]:
    alias = tomllib.loads((ROOT / ".cargo/config.toml").read_text())["alias"]["demo"]
    return alias.partition(" -- ")[2].split()


def test_the_readme_shows_the_demos_real_plan(checkout: Subnetctl):
    assert [checkout(*cargo_demo(), "plan").stdout] == blocks("text")
    assert blocks("toml")[0] in (ROOT / "examples/demo/subnetctl.toml").read_text()


def test_the_readmes_tour_of_the_demo(checkout: Subnetctl, aws: Aws):
    for arguments, code in readme_lines("cargo demo "):
        result = checkout(*cargo_demo(), *arguments, code=code)
        assert "Sandbox" in result.stderr
    assert aws.calls() == []
    for path in (ROOT / "examples/demo").glob("[a-z]*"):
        assert (checkout.directory / path.relative_to(ROOT)).read_bytes() == path.read_bytes()


def test_the_readmes_first_inventory(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    subnet = cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "web", "10.0.1.0/24")
    regions = f"<regionInfo><item><regionName>{REGION}</regionName></item></regionInfo>"
    reply = Reply.xml(f"<DescribeRegionsResponse>{regions}</DescribeRegionsResponse>")
    aws.on("ec2:DescribeRegions").reply(reply)
    # The README names the permissions that are enough.
    for denied in ("Availability", "TransitGatewayRoute"):
        aws.on(f"ec2:Describe{denied}*").deny()
    change = {"actions": ["create"], "before": None, "after": {"cidr_block": "10.1.0.0/16"}}
    new = {"address": "aws_vpc.new", "mode": "managed", "type": "aws_vpc", "change": change}
    plan = {"format_version": "1.2", "planned_values": {}, "resource_changes": [new]}
    subnetctl.write("tfplan.json", json.dumps(plan))

    results = [subnetctl(*arguments, code=code) for arguments, code in readme_lines("subnetctl ")]

    *_, unowned, gate = results
    assert subnet in unowned.stdout
    assert "planned_" not in gate.stdout
    assert aws.calls(writes=True) == []


@pytest.mark.parametrize("path", SCOPE_FILES, ids=lambda path: path.parent.name)
def test_each_example_converges(checkout: Subnetctl, aws: Aws, path: Path):
    scope = tomllib.loads(path.read_text())
    checkout.directory /= path.parent.relative_to(ROOT)
    if "aws" in scope and "sandbox" not in scope:
        checkout.env |= aws.credentials(scope["aws"]["accounts"][0]["id"])

    checkout("validate")
    checkout("plan", "--detailed-exitcode", code=2)
    checkout.apply()
    checkout("plan", "--detailed-exitcode")
    claims = scope["claims"]
    parts = {f"{name}-{key}" for name in claims for key in claims[name].get("subnets", [])}
    assert {it["claim"] for it in checkout.json("output")["allocations"]} == {*claims, *parts}


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page: Path) -> set[str]:
        titles = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [it.name for it in ROOT.glob("docs/*.md") if f"(docs/{it.name})" not in README] == []


def test_the_json_page_names_every_field(checkout: Subnetctl):
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/json.md").read_text()))
    commands = ["inventory", "plan", "apply --auto-approve", "output", "ledger list", "check"]
    commands += ["lookup 10.20.3.17", "history 10.20.3.17", "free prod", "triage --all", "doctor"]
    commands += ["usage prod", "lookup --deep 10.20.2.17"]
    documents = [checkout.json(*cargo_demo(), *it.split(), code=None) for it in commands]
    log = checkout.directory / "examples/demo/.subnetctl/sandbox/audit.jsonl"
    documents += map(json.loads, log.read_text().splitlines())

    lists = [value for it in documents for value in it.values() if isinstance(value, list)]
    items = [item for items in lists for item in items if isinstance(item, dict)]
    assert {field for it in documents + items for field in it} - named == set()
