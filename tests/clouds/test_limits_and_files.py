"""Files that are too large, that never end, or that a crash or a full disk left behind."""

import fcntl
import json
import os

import pytest

from harness import Subnetctl, table
from harness.clouds import SandboxCloud
from harness.ledgers import held


@pytest.fixture
def environment() -> dict[str, str]:
    """Every command here is offline."""
    return {}


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    """Its scope claims `web` in `prod`."""
    sandbox = SandboxCloud(subnetctl.directory)
    sandbox.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(sandbox.account(), sandbox.claim("web", "prod"))
    return sandbox


@pytest.mark.parametrize("ledger", ["huge.json", "/dev/zero"])
@pytest.mark.parametrize("command", ["plan", "ledger list", "apply --auto-approve"])
def test_a_ledger_past_the_limit_is_refused(subnetctl: Subnetctl, ledger: str, command: str):
    # Sparse, so it takes no room.
    os.truncate(subnetctl.write("huge.json", ""), 3 * 2**30)
    subnetctl.scope(ledger=ledger)

    refusal = subnetctl(*command.split(), code=1, timeout=30).stderr

    assert ledger in refusal
    assert "the limit of 256 MiB" in refusal


def test_an_include_does_not_follow_links_round_in_a_loop(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    team = subnetctl.write("teams/data/db.toml", sandbox.claim("db", "prod")).parent
    (team / "here").symlink_to(".")
    (team / "up").symlink_to("..")
    include = table("[[include]]", files="teams/**/*.toml", accounts="all")
    subnetctl.scope(sandbox.account(), include)

    plan = subnetctl("plan", "--json", timeout=30).json

    assert [action["subject"] for action in plan["actions"]] == ["claims.db"]


@pytest.mark.parametrize("name", ["subnetctl.toml", "link.jsonl", "team.toml", "estate.json"])
def test_the_audit_log_is_never_an_input(subnetctl: Subnetctl, sandbox: SandboxCloud, name: str):
    subnetctl.write("team.toml", sandbox.claim("db", "prod"))
    scope = subnetctl.scope(
        sandbox.account(), table("[[include]]", files="team.toml", accounts="all")
    )
    (subnetctl.directory / "link.jsonl").symlink_to(scope)
    before = (subnetctl.directory / name).read_text()

    assert name in subnetctl.apply("--audit-log", name, code=1).stderr

    assert (subnetctl.directory / name).read_text() == before
    assert held(subnetctl) == {}


@pytest.mark.parametrize("line", ['colour = "\u009b31m"', "\u009b31m", "colour = 1 # \u009b31m"])
def test_an_error_spells_out_a_control_character_that_it_quotes(subnetctl: Subnetctl, line: str):
    subnetctl.scope(line)

    error = subnetctl("validate", code=1).stderr

    assert "\u009b" not in error
    assert "\\u{9b}31m" in error


@pytest.mark.usefixtures("sandbox")
def test_a_later_run_clears_what_a_killed_one_left(subnetctl: Subnetctl):
    subnetctl("plan")
    dead, live, foreign = (
        subnetctl.write(f".subnetctl/sandbox/.subnetctl-{name}", "{")
        for name in ("aaaaaaaaaaaa.tmp", "bbbbbbbbbbbb.tmp", "backup")
    )

    with live.open() as being_written:
        fcntl.flock(being_written, fcntl.LOCK_EX)
        subnetctl.apply()

    assert [path.exists() for path in (dead, live, foreign)] == [False, True, True]


@pytest.mark.usefixtures("sandbox")
def test_no_audit_line_joins_one_that_was_cut_short(subnetctl: Subnetctl):
    torn = '{"format_version":1,"time":"20'
    log = subnetctl.write("audit.jsonl", torn)

    subnetctl.apply("--audit-log", "audit.jsonl")

    first, *later = log.read_text().splitlines()
    assert first == torn
    assert [json.loads(line)["result"] for line in later] == ["started", "done"]
