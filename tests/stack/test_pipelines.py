"""The shell steps of the CI recipes, run with the real binary on the demo."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import yaml

from harness import Subnetctl, find_program, table

RECIPES = Path(__file__).parents[2] / "examples/ci"
PLAN, APPLY, REFRESH, TERRAFORM = (
    yaml.safe_load((RECIPES / f"github/workflows/subnetctl-{name}.yml").read_text())["jobs"]
    for name in ("plan", "apply", "refresh", "terraform")
)
GITLAB = yaml.safe_load((RECIPES / "gitlab/subnetctl.gitlab-ci.yml").read_text())
GITLAB |= yaml.safe_load((RECIPES / "gitlab/subnetctl-terraform.gitlab-ci.yml").read_text())

POLICY = table("[auto_import]", mode="apply") + table(
    "[[auto_import.account_defaults]]", account="111111111111", tags={"owner": "team-platform"}
)
BLOCKED = table("[claims.huge]", network="prod", prefix_length=16, owner="team-web")

BRANCH_OFF = """
git add --all
git commit --quiet --allow-empty --message base
git tag --force base
git commit --quiet --allow-empty --message change
"""
"""Makes the files as they are the merge base of a pull request."""

Shell = Callable[..., int]


@pytest.fixture
def environment() -> dict[str, str]:
    """The demo is a sandbox."""
    return {}


@pytest.fixture
def shell(subnetctl: Subnetctl, tmp_path_factory: pytest.TempPathFactory) -> Shell:
    for name in ("subnetctl.toml", "estate.json"):
        shutil.copy(RECIPES.parent / "demo" / name, subnetctl.directory)
    programs = tmp_path_factory.mktemp("bin")
    (programs / "subnetctl").symlink_to(subnetctl.binary)
    for name in ("bash", "cat", "git", "grep", "jq", "mktemp", "rm", "tail", "touch", "wc"):
        (programs / name).symlink_to(find_program(name))
    common = {
        "PATH": str(programs),
        "TMPDIR": str(tmp_path_factory.mktemp("runner")),
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "base",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "someone",
        "GIT_COMMITTER_NAME": "someone",
        "EMAIL": "someone@example.com",
    }

    def run(script: str, **variables: str) -> int:
        # The forges' APIs are not here: no merge request is found, and a comment goes nowhere.
        command = ["bash", "-eo", "pipefail", "-c", f"api() {{ :; }}\ngh() {{ :; }}\n{script}"]
        return subprocess.run(command, cwd=subnetctl.directory, env=common | variables).returncode

    assert run(f"git init --quiet --initial-branch main\n{BRANCH_OFF}") == 0
    return run


def github(job: dict, *ids: str) -> str:
    """The scripts of the steps with these ids, or else of those that have none."""
    steps = [step for step in job["steps"] if step.get("id") in (ids or [None])]
    return "\n".join(step.get("run", "") for step in steps)


def gitlab(job: str) -> str:
    return "\n".join(GITLAB[job]["script"])


def read(subnetctl: Subnetctl, name: str) -> str:
    path = subnetctl.directory / name
    return path.read_text() if path.exists() else ""


def extend_scope(subnetctl: Subnetctl, text: str) -> None:
    subnetctl.write("subnetctl.toml", read(subnetctl, "subnetctl.toml") + text)


in_both_reviews = pytest.mark.parametrize(
    "script", [github(PLAN["plan"], "plan"), gitlab("subnetctl-plan")], ids=["github", "gitlab"]
)


def delete_head_office(subnetctl: Subnetctl) -> None:
    entry = table("[[external]]", name="head office", cidrs=["10.0.0.0/16"])
    subnetctl.write("subnetctl.toml", read(subnetctl, "subnetctl.toml").replace(entry, ""))


@in_both_reviews
def test_the_pull_request_that_deletes_head_office_says_so(subnetctl: Subnetctl, shell, script):
    assert shell(script) == 0
    assert "lowers safety" not in read(subnetctl, "plan.md")

    delete_head_office(subnetctl)

    assert shell(script) == 0
    assert read(subnetctl, "plan.md").startswith(
        "**This change lowers safety**\n\n```diff\n"
        "!  external: head office is removed, so a claim can be given 10.0.0.0/16\n```"
    )


@in_both_reviews
def test_a_range_that_leaves_a_file_is_in_the_comment(subnetctl: Subnetctl, shell: Shell, script):
    extend_scope(subnetctl, table("[[external]]", name="shops", file="shops.txt"))
    subnetctl.write("shops.txt", "192.168.1.0/24\n192.168.7.0/24\n")
    assert shell(BRANCH_OFF) == 0
    subnetctl.write("shops.txt", "192.168.1.0/24\n")

    assert shell(script) == 0
    assert "a claim can be given 192.168.7.0/24" in read(subnetctl, "plan.md")


@in_both_reviews
def test_the_first_pull_request_has_no_scope_file_in_its_base(subnetctl: Subnetctl, shell, script):
    scope = read(subnetctl, "subnetctl.toml")
    assert shell(f"rm subnetctl.toml\n{BRANCH_OFF}") == 0
    subnetctl.write("subnetctl.toml", scope)

    assert shell(script) == 0
    assert "the account 111111111111 is made writable" in read(subnetctl, "plan.md")


def test_a_comment_that_is_too_long_still_warns(subnetctl: Subnetctl, shell: Shell):
    delete_head_office(subnetctl)
    assert shell(github(PLAN["plan"], "plan")) == 0
    subnetctl.write("plan.md", "x" * 70_000)

    assert shell(github(PLAN["plan"], "comment")) == 0
    assert read(subnetctl, "plan.md").startswith("**This change lowers safety.**\nThe plan is too")


@in_both_reviews
def test_a_blocked_claim_is_in_the_comment(subnetctl: Subnetctl, shell: Shell, script: str):
    extend_scope(subnetctl, BLOCKED)
    assert shell(script) == 0
    assert "10.20.3.0/24" in read(subnetctl, "plan.md")
    assert "claims.huge" in read(subnetctl, "plan.md")
    extend_scope(subnetctl, "misspelt = 1")
    assert shell(script) == 1


def test_github_applies_the_reviewed_plan(subnetctl: Subnetctl, shell: Shell):
    assert shell(github(PLAN["plan"], "plan")) == 0
    assert shell(github(APPLY["apply"], "apply"), GITHUB_ACTOR="someone", GITHUB_SHA="abc") == 0
    assert read(subnetctl, "outputs") == ""
    lines = map(json.loads, read(subnetctl, "audit.jsonl").splitlines())
    assert {(line["actor"], line["commit"]) for line in lines} == {("someone", "abc")}
    subnetctl("plan", "--detailed-exitcode")


def test_github_plans_a_stale_plan_again(subnetctl: Subnetctl, shell: Shell):
    assert shell(github(PLAN["plan"], "plan")) == 0
    extend_scope(subnetctl, table("[claims.a]", network="prod", prefix_length=24, owner="team-a"))
    subnetctl.apply("--target", "claims.a")

    assert shell(github(APPLY["apply"], "apply")) == 0
    assert shell(github(APPLY["replan"], "replan"), ALLOW_RELEASE="yes") == 0
    assert read(subnetctl, "outputs") == "replan=true\nhas_actions=true\n"
    assert shell(github(APPLY["approved"])) == 0
    subnetctl("plan", "--detailed-exitcode")


def test_gitlab_waits_for_approval_of_a_pending_claim(subnetctl: Subnetctl, shell: Shell):
    assert shell(gitlab("subnetctl-apply"), CI_PIPELINE_SOURCE="schedule") == 4
    assert subnetctl.json("ledger", "list")["allocations"] == []
    assert shell(gitlab("subnetctl-approve")) == 0
    subnetctl("plan", "--detailed-exitcode")


@pytest.mark.parametrize(
    ("apply", "check"),
    [
        (github(APPLY["apply"], "policy", "apply"), github(APPLY["check"])),
        (gitlab("subnetctl-apply"), gitlab("subnetctl-check")),
    ],
    ids=["github", "gitlab"],
)
def test_the_schedule_applies_the_policy(subnetctl: Subnetctl, shell: Shell, apply, check):
    subnetctl.apply()
    extend_scope(subnetctl, POLICY)
    subnetctl("plan", "--detailed-exitcode", code=2)

    assert shell(apply, CI_PIPELINE_SOURCE="schedule") == 0
    subnetctl("plan", "--detailed-exitcode")
    assert shell(check) == 2


@pytest.mark.parametrize(
    "script", [github(REFRESH["refresh"]), gitlab("subnetctl-refresh")], ids=["github", "gitlab"]
)
def test_the_schedule_publishes_and_applies_nothing(subnetctl: Subnetctl, shell: Shell, script):
    assert shell(script) == 0

    ledger = subnetctl.json("ledger", "list")
    assert (ledger["scopes"], ledger["allocations"]) == (["acme"], [])


@pytest.mark.parametrize(
    "recipe", ["github/workflows/subnetctl-refresh.yml", "gitlab/subnetctl.gitlab-ci.yml"]
)
def test_a_publication_outlasts_two_failed_refreshes(subnetctl: Subnetctl, recipe: str):
    described = subnetctl("schema").json["properties"]["ledger_max_age"]["description"]
    max_age = re.search(r'Default: `"(\d+)h"`', described)[1]
    interval = re.search(r'"\d+ \*/(\d+) \* \* \*"', (RECIPES / recipe).read_text())[1]

    assert 3 * int(interval) < int(max_age)


def test_a_refresh_signs_in_as_an_apply_does():
    def identity(job: dict) -> tuple[str, str]:
        return job["environment"], job["steps"][1]["with"]["role"]

    assert identity(REFRESH["refresh"]) == identity(APPLY["apply"])
    assert GITLAB["subnetctl-refresh"]["variables"] == GITLAB[".subnetctl-write"]["variables"]


GATE = github(TERRAFORM["gate"], "gate")
GATE_COMMENT = github(TERRAFORM["gate"], "comment")
FREE, TAKEN = "172.29.0.0/16", "10.20.0.0/16"

COUNTING = 'subnetctl() { echo "${*: -1}" >>formats; command subnetctl "$@"; }\n'

FORGE = """
GITHUB_REPOSITORY=acme/net PULL_REQUEST=7 CI_MERGE_REQUEST_IID=7
api() { [ "$*" = "merge_requests/7/notes --data-urlencode body@gate.md" ] && cat gate.md >note.md; }
gh() {
  local issues=repos/acme/net/issues post="api --silent --method POST" edit
  case $* in
    "api --paginate $issues/7/comments") jq '.[:1], .[1:]' thread.json; return ;;
    "$post $issues/7/comments --field body=@comment.md")
      edit='. + [{id: length, user: {login: "github-actions[bot]"}, body: $body}]' ;;
    "api --silent --method PATCH $issues/comments/"*" --field body=@comment.md")
      edit=".[${5##*/}].body = \\$body" ;;
    *) return 1 ;;
  esac
  edit=$(jq --rawfile body comment.md "$edit" thread.json) && echo "$edit" >thread.json
}
[ -f thread.json ] || echo [] >thread.json
"""
"""Keeps GitHub's comments in `thread.json`, served in two pages, and GitLab's in `note.md`."""


def plan_vpcs(subnetctl: Subnetctl, *cidrs: str | None) -> None:
    changes = [
        {
            "address": f"aws_vpc.new[{at}]",
            "type": "aws_vpc",
            "change": {"actions": ["create"], "after": {"cidr_block": cidr}},
        }
        for at, cidr in enumerate(cidrs)
    ]
    subnetctl.write("tfplan.json", json.dumps({"resource_changes": changes}))


def comments(subnetctl: Subnetctl) -> list[str]:
    return [comment["body"] for comment in json.loads(read(subnetctl, "thread.json"))]


@pytest.mark.parametrize(
    ("cidr", "status", "start", "report", "formats"),
    [
        (FREE, 0, "No findings", "No findings", ["github"]),
        (None, 0, "::notice ", "| info |", ["github", "markdown"]),
        (TAKEN, 2, "::error ", "| error |", ["github", "markdown"]),
    ],
)
def test_github_gate_annotates_and_comments(
    subnetctl: Subnetctl, shell: Shell, cidr, status, start, report, formats
):
    plan_vpcs(subnetctl, cidr)

    assert shell(f"exec >log\n{COUNTING}{GATE}") == status
    assert shell(FORGE + GATE_COMMENT) == 0

    assert read(subnetctl, "log").startswith(start)
    assert read(subnetctl, "formats").split() == formats
    assert report in read(subnetctl, "summary.md")
    assert comments(subnetctl) == [
        "<!-- subnetctl terraform -->\n\n" + read(subnetctl, "summary.md")
    ]


@pytest.mark.parametrize(("cidr", "status"), [(None, 0), (TAKEN, 2)])
def test_github_gate_outlives_its_second_run(subnetctl: Subnetctl, shell: Shell, cidr, status):
    plan_vpcs(subnetctl, cidr)
    failing = 'subnetctl() { [ "${*: -1}" = github ] && command subnetctl "$@"; }\n'

    assert shell(failing + GATE) == status
    assert "not checked." in read(subnetctl, "summary.md")


def test_a_gate_that_could_not_run_takes_back_its_pass(subnetctl: Subnetctl, shell: Shell):
    plan_vpcs(subnetctl, FREE)
    assert shell(GATE) == shell(FORGE + GATE_COMMENT) == 0
    subnetctl.write("tfplan.json", "{")

    assert shell(f"rm gate.md\n{GATE}") == 1
    assert shell(FORGE + GATE_COMMENT) == 0

    (comment,) = comments(subnetctl)
    assert "was not checked" in comment
    assert TERRAFORM["gate"]["steps"][-1]["if"] == "${{ !cancelled() }}"


def test_findings_too_long_for_a_comment_keep_their_counts(subnetctl: Subnetctl, shell: Shell):
    plan_vpcs(subnetctl, TAKEN, *[None] * 700)

    assert shell(f"exec >log\n{GATE}") == 2
    assert shell(FORGE + GATE_COMMENT) == 0

    (comment,) = comments(subnetctl)
    assert len(comment) < 65_536 < len(read(subnetctl, "summary.md"))
    assert "1 error, 0 warnings, 700 for information" in comment
    assert "too long for a comment" in comment


def test_each_workflow_edits_only_its_own_comment(subnetctl: Subnetctl, shell: Shell):
    quoted = "<!-- subnetctl terraform -->\nA person's copy"
    subnetctl.write(
        "thread.json", json.dumps([{"id": 0, "user": {"login": "ann"}, "body": quoted}])
    )

    for commit in ("first", "second"):
        subnetctl.write("plan.md", f"{commit} plan")
        subnetctl.write("gate.md", f"{commit} gate")
        assert shell(FORGE + github(PLAN["plan"], "comment")) == 0
        assert shell(FORGE + GATE_COMMENT) == 0

    assert comments(subnetctl) == [
        quoted,
        "<!-- subnetctl plan -->\n\nsecond plan",
        "<!-- subnetctl terraform -->\n\nsecond gate",
    ]


@pytest.mark.parametrize(
    ("cidr", "status", "report"),
    [(FREE, 0, "No findings"), (TAKEN, 2, "| error |"), (None, 1, "was not checked")],
)
def test_gitlab_gate_comments(subnetctl: Subnetctl, shell: Shell, cidr, status, report):
    if cidr:
        plan_vpcs(subnetctl, cidr)
    script = gitlab("subnetctl-terraform")

    assert shell(FORGE + script) == status
    assert report in read(subnetctl, "note.md")
    assert shell(f"api() {{ return 22; }}\n{script}") == status
