"""The shell steps of examples/ci/preview, run with OpenTofu against Moto."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from platform import machine

import pytest
import yaml

from emulators.aws import REGION, Aws
from harness import Subnetctl, find_program

RECIPES = Path(__file__).parents[2] / "examples/ci"
WORKFLOWS = sorted(RECIPES.glob("preview/*.yml"))
SCRIPTS = {
    step["id"]: step["run"]
    for workflow in WORKFLOWS
    for job in yaml.safe_load(workflow.read_text())["jobs"].values()
    for step in job["steps"]
    if "id" in step
}
ACCOUNT = "123456789012"
PROVIDER = "registry.opentofu.org/hashicorp/aws"

# Pull request 11 is open, 12 is closed, and there is no other.
GH = """#!/bin/sh
case "$*" in
"pr list "*) echo '[{"number": 11}]' ;;
"pr view 11 "*) echo OPEN ;;
"pr view 12 "*) echo CLOSED ;;
*) exit 1 ;;
esac
"""

Job = Callable[..., str]


@pytest.fixture
def job(subnetctl: Subnetctl, aws: Aws, tmp_path_factory: pytest.TempPathFactory) -> Job:
    """Runs a step for a holder, each time in a fresh checkout, and returns the step's outputs."""
    programs = tmp_path_factory.mktemp("bin")
    (programs / "subnetctl").symlink_to(subnetctl.binary)
    for name in ("bash", "jq", "tofu"):
        (programs / name).symlink_to(find_program(name))
    (programs / "gh").write_text(GH)
    (programs / "gh").chmod(0o755)
    # `tofu init` is content with a mirror's empty file, and so neither asks a registry nor hashes
    # a gigabyte. The override is what runs.
    system = f"{sys.platform}_{'arm64' if machine() in ('arm64', 'aarch64') else 'amd64'}"
    subnetctl.write(f"mirror/{PROVIDER}/6.0.0/{system}/terraform-provider-aws", "")
    plugins = Path(find_program("terraform-provider-aws")).resolve().parent
    settings = subnetctl.write(
        "tofurc",
        f"""provider_installation {{
          dev_overrides {{ "hashicorp/aws" = {json.dumps(str(plugins))} }}
          filesystem_mirror {{ path = {json.dumps(str(subnetctl.directory / "mirror"))} }}
        }}""",
    )

    subnetctl.env |= aws.credentials(ACCOUNT)
    subnetctl.env |= {f"AWS_ENDPOINT_URL_{service}": aws.url for service in ("IAM", "S3", "STS")}
    place = {"LocationConstraint": REGION}
    aws.client("s3", account=ACCOUNT).create_bucket(
        Bucket="acme-net", CreateBucketConfiguration=place
    )
    shutil.copy(RECIPES / "preview/scope.toml", subnetctl.directory / "subnetctl.toml")
    subnetctl("ledger", "init")

    def run(step: str, holder: str = "", code: int = 0) -> str:
        checkout = tmp_path_factory.mktemp("checkout")
        shutil.copy(RECIPES / "preview/main.tf", checkout)
        shutil.copytree(RECIPES.parent / "terraform/vpc", checkout / "vpc")
        shutil.copy(subnetctl.directory / "subnetctl.toml", checkout)
        script = (SCRIPTS["workspace"] if step in ("open", "close") else "") + SCRIPTS[step]
        outputs = checkout / "outputs"
        outputs.touch()
        variables = {"PATH": str(programs), "TF_CLI_CONFIG_FILE": str(settings), "HOLDER": holder}
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=checkout,
            env=subnetctl.env | variables | {"TF_INPUT": "false", "GITHUB_OUTPUT": str(outputs)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return outputs.read_text()

    return run


def quarantined(subnetctl: Subnetctl) -> set[str]:
    return {row["cidr"] for row in subnetctl.json("ledger", "list")["quarantine"]}


def test_previews_open_close_and_reopen(subnetctl: Subnetctl, job: Job):
    def built() -> dict[str, str]:
        rows = subnetctl.json("inventory", "--owner", "team-web")["networks"]
        return {row["name"]: row["cidrs"][0] for row in rows}

    job("open", "pr-11")
    job("open", "pr-12")
    both = {"previews-pr-11": "10.64.0.0/24", "previews-pr-12": "10.64.1.0/24"}
    assert built() == both
    assert [row["built"] for row in subnetctl.json("lease", "list")["leases"]] == [True] * 6
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []

    job("close", "pr-12")
    assert built() == {"previews-pr-11": "10.64.0.0/24"}
    assert quarantined(subnetctl) == {"10.64.1.0/24", "10.64.1.0/26", "10.64.1.64/26"}

    job("open", "pr-12")
    assert built() == both
    assert quarantined(subnetctl) == set()


def test_the_sweep_removes_only_what_is_closed(subnetctl: Subnetctl, job: Job):
    assert job("find") == "numbers=[]\n"
    job("open", "pr-12")
    for holder in ("pr-11", "pr-13", "demo"):
        subnetctl("lease", "take", "previews", holder)

    assert job("find") == "numbers=[12,13]\n"
    job("sweep", "pr-12")
    job("sweep", "pr-13", code=1)
    # As if it had been reopened after it was found.
    job("sweep", "pr-11")

    assert subnetctl.json("inventory", "--owner", "team-web")["networks"] == []
    assert quarantined(subnetctl) == {"10.64.0.0/24", "10.64.0.0/26", "10.64.0.64/26"}
    assert job("find") == "numbers=[13]\n"


def test_actionlint(tmp_path: Path):
    shutil.copytree(RECIPES / "github/actions", tmp_path / ".github/actions")
    (tmp_path / ".github/workflows").mkdir()
    for workflow in WORKFLOWS:
        shutil.copy(workflow, tmp_path / ".github/workflows")
    subprocess.run([find_program("git"), "init", "--quiet"], cwd=tmp_path, check=True)
    subprocess.run([find_program("actionlint")], cwd=tmp_path, check=True)
