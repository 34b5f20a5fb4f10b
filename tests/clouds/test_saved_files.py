"""Scope, included and sandbox files as editors, Windows and web pages leave them."""

import json

import pytest

from harness import Subnetctl, table

ACCOUNT = "111111111111"
NETWORK = {"provider": "aws", "account": ACCOUNT, "region": "eu-west-1", "cidr": "10.0.0.0/16"}
FILES = {
    "subnetctl.toml": "\n".join(
        [
            table("# The café's estate", name="acme", sandbox="estate.json"),
            table("[aws]", regions=["eu-west-1"]),
            table("[[aws.accounts]]", id=ACCOUNT, writable=True),
            table("[[include]]", files=["team.toml"], accounts="all"),
        ]
    ),
    "team.toml": table(
        "[claims.web]", network="café", prefix_length=24, zones=["eu-west-1a"], owner="équipe"
    ),
    "estate.json": json.dumps(
        {"networks": [{**NETWORK, "id": "vpc-a", "name": "café"}]}, indent=2, ensure_ascii=False
    ),
}
SAVED = {
    "a BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell's UTF-16": lambda text: text.encode("utf-16"),
    "stray white space": lambda text: ("\n\n" + text.replace("\n", " \n\t")).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_the_plan_is_the_same(subnetctl: Subnetctl, saved: str):
    for name, text in FILES.items():
        (subnetctl.directory / name).write_bytes(SAVED[saved](text))

    (action,) = subnetctl.json("plan")["actions"]

    assert (action["cidr"], action["tags"]["hs/owner"]["after"]) == ("10.0.0.0/24", "équipe")


@pytest.mark.parametrize("name", FILES)
def test_a_pasted_code_fence_is_refused_by_file(subnetctl: Subnetctl, name: str):
    for each, text in FILES.items():
        subnetctl.write(each, f"```\n{text}\n```\n" if each == name else text)
    assert name in subnetctl("plan", code=3 if name == "team.toml" else 1).stderr


def test_a_no_break_space_is_named(subnetctl: Subnetctl):
    for name, text in FILES.items():
        subnetctl.write(name, text.replace("network = ", "network =\u00a0"))
    assert "no-break space" in subnetctl("validate", code=1).stderr
