"""docs/tutorial.md, followed block by block, with OpenTofu against Moto and a local module."""

import re
import shutil
import subprocess
from pathlib import Path

from emulators.aws import REGION, Aws
from emulators.messages import Reply
from harness import Subnetctl, find_program
from harness.clouds import AwsCloud
from harness.tofu import tofu_environment

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text()


def without_ids(text: str) -> str:
    return re.sub(r"\b(vpc|subnet)-[0-9a-f]{8,}", r"\1-ID", text)


def patch(path: Path, diff: str) -> None:
    text = path.read_text()
    for old, new in re.findall(r"^-(.*\n)\+(.*\n)", diff, re.M):
        assert text.count(old) == 1
        text = text.replace(old, new)
    path.write_text(text)


def run(subnetctl: Subnetctl, line: str) -> str:
    done = subprocess.run(
        [find_program("bash"), "-c", line],
        cwd=subnetctl.directory,
        env=tofu_environment(subnetctl, "aws"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


def test_the_tutorial_does_what_it_shows(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    prod = cloud.add_network("prod", "10.0.0.0/16")
    cloud.add_subnet(prod, "web", "10.0.1.0/24", {"hs/owner": "team-web"})
    cloud.add_subnet(prod, "batch", "10.0.2.0/24")
    regions = f"<regionInfo><item><regionName>{REGION}</regionName></item></regionInfo>"
    reply = Reply.xml(f"<DescribeRegionsResponse>{regions}</DescribeRegionsResponse>")
    aws.on("ec2:DescribeRegions").reply(reply)
    programs = Path(subnetctl.env["PATH"])
    (programs / "subnetctl").symlink_to(subnetctl.binary)
    (programs / "tofu").symlink_to(find_program("tofu"))
    scope = subnetctl.directory / "subnetctl.toml"

    printed = ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.M | re.S):
        if language == "sh":
            for line in block.splitlines():
                # `init` would ask a registry for the provider, which is here already.
                printed = run(subnetctl, line.replace("tofu init", "tofu get"))
        elif language == "text":
            assert without_ids(printed) == without_ids(block)
        elif language == "diff":
            patch(scope, block)
        elif language == "toml":
            scope.write_text(f"{scope.read_text()}\n{block}")
        else:
            assert language == "hcl"
            shutil.copytree(ROOT / "examples/terraform/vpc", subnetctl.directory / "vpc")
            subnetctl.write("main.tf", block.replace("terraform-aws-modules/vpc/aws", "./vpc"))

    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []
    allocations = subnetctl.json("ledger", "list")["allocations"]
    assert [row["built"] for row in allocations] == [True] * 3
    assert subnetctl.json("inventory", "--unowned")["subnets"] == []
