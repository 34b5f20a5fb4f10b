"""`history` and `lookup --at`."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from emulators.azure import Azure
from harness import Subnetctl
from harness.clouds import AzureCloud, Cloud, SandboxCloud

ADDRESS = "10.0.0.7"


def read(subnetctl: Subnetctl) -> str:
    """Reads the scope's one target, and gives the time of that."""
    [target] = subnetctl.json("inventory")["targets"]
    return target["synced_at"]


def next_second() -> str:
    """The log counts in whole seconds."""
    time.sleep(1.01 - time.time() % 1)
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def subnets(items: list[dict], *fields: str) -> list[tuple]:
    return [tuple(it[field] for field in fields) for it in items if it["kind"] == "subnet"]


def test_who_had_an_address(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    old = cloud.add_subnet(network, "old", "10.0.0.0/24", {cloud.key("owner"): "team-old"})
    subnetctl.scope(cloud.account())
    first = read(subnetctl)
    between = next_second()
    cloud.remove_subnet(old)
    new = cloud.add_subnet(network, "new", "10.0.0.0/25", {cloud.key("owner"): "team-new"})
    next_second()
    second = read(subnetctl)

    def held(at: str) -> list[tuple]:
        found = subnetctl.json("lookup", ADDRESS, "--at", at, "--cached")
        return subnets(found["matches"], "owner", "certain")

    assert held(first) == [("team-old", True)]
    assert held(between) == [("team-new", False), ("team-old", False)]
    assert held(second) == [("team-new", True)]
    history = subnetctl.json("history", ADDRESS)
    assert history["known_since"] == first
    assert subnets(history["changes"], "change", "id", "earliest", "latest") == [
        ("first_seen", old, None, first),
        ("removed", old, first, second),
        ("added", new, first, second),
    ]
    assert f"between {first} and {second}" in subnetctl("history", old, "--cached").stdout


def test_a_new_owner_is_a_change_and_nothing_else_is(subnetctl: Subnetctl):
    cloud = SandboxCloud(subnetctl.directory)
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnet = cloud.add_subnet(network, "app", "10.0.0.0/24", {"hs/owner": "team-old"})
    subnetctl.scope(cloud.account())
    log = subnetctl.directory / ".subnetctl/sandbox/changes.json"
    read(subnetctl)
    size = log.stat().st_size

    cloud.tag_subnet(subnet, {"note": "hello"})
    read(subnetctl)
    assert log.stat().st_size == size

    cloud.tag_subnet(subnet, {"hs/owner": "team-new"})
    _, change = subnetctl.json("history", "app")["changes"]
    assert (change["before"]["owner"], change["owner"]) == ("team-old", "team-new")
    assert "owner from team-old to team-new" in subnetctl("history", "app").stdout
    assert subnetctl.json("history", "192.0.2.1", code=2)["changes"] == []

    before = subnetctl("lookup", ADDRESS, "--at", "3d", code=3)
    assert "is not known" in before.stdout
    assert "the log starts at" in before.stderr
    assert "future" in subnetctl("lookup", ADDRESS, "--at", "2999-01-01", code=1).stderr

    log.write_text('{"format_version": 2}')
    assert "upgrade subnetctl" in subnetctl("history", ADDRESS, code=1).stderr
    assert json.loads(log.read_text()) == {"format_version": 2}

    log.write_text('{"format_version": 1, "timelines": [')
    read(subnetctl)
    assert log.with_suffix(".json.unreadable").read_text().endswith("[")


def test_an_unreadable_target_is_no_disappearance(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "app", "10.0.0.0/24")
    subnetctl.scope(cloud.account())
    read(subnetctl)
    later = next_second()
    fault = azure.on(cloud.list_operation).deny()
    subnetctl("inventory", code=1)

    during = subnetctl.json("lookup", ADDRESS, "--at", later, code=1)
    assert subnets(during["matches"], "name", "certain", "stale") == [("app", False, True)]

    fault.lift()
    after = subnetctl.json("lookup", ADDRESS, "--at", later)
    assert subnets(after["matches"], "name", "certain", "stale") == [("app", True, False)]
    assert subnets(subnetctl.json("history", ADDRESS)["changes"], "change") == [("first_seen",)]


def test_a_state_directory_without_a_log_starts_one(subnetctl: Subnetctl):
    fixture = Path(__file__).parents[1] / "fixtures/format-1"
    shutil.copytree(fixture, subnetctl.directory, dirs_exist_ok=True)
    state = ("--state-dir", "state")
    subnet = subnetctl.json("inventory", "--cached", *state)["subnets"][0]["id"]

    assert "not known" in subnetctl("history", subnet, "--cached", *state, code=3).stdout
    result = subnetctl("history", subnet, *state)
    assert "was already there" in result.stdout
    assert "warning" not in result.stderr
