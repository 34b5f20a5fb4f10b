"""Each error is on the attribute that has caused it, and nothing that is kept holds a secret."""

import zipfile

import pytest

from emulators.aws import HUB
from harness.aws import zones
from harness.provider import Platform, Run, block, claim, ranges

Cases = dict[str, tuple[str, dict]]
"""By a claim's label, the attribute to blame and the arguments that are at fault."""


def claims(cases: Cases, **common: object) -> list[str]:
    return [claim(label, **(common | wrong)) for label, (_, wrong) in cases.items()]


def assert_blames(run: Run, cases: Cases) -> None:
    expected = {(label, attribute) for label, (attribute, _) in cases.items()}
    assert [it for it in run.errors if (it.label, it.attribute) not in expected] == []
    assert {(it.label, it.attribute) for it in run.errors} == expected
    assert all(it.detail for it in run.errors), run.errors


def test_arguments_that_are_wrong_in_themselves(platform: Platform):
    cases: Cases = {
        "spaced": ("name", {"name": "my shop"}),
        "long": ("prefix_length", {"prefix_length": 200}),
        "half": ("prefix_length", {"prefix_length": 16.5}),
        "range": ("cidrs", {"prefix_length": None, "cidrs": ["10.16.0.1/16"]}),
        "typo": ("subnets", {"subnets": {"private": {"prefix_lenght": 20}}}),
        "stray": ("subnets", {"subnets": {"a": 24, "b": {"hosts": 9, "zones": zones("c")}}}),
        "crowded": ("subnets", {"subnets": {"a": 17, "b": 17}}),
        "date": ("expires", {"expires": "soon"}),
    }
    root = platform.team(*claims(cases))
    platform.aws.log.clear()

    assert_blames(root.plan(code=1), cases)
    assert platform.aws.log == []


@pytest.mark.parametrize("offered", [True, False], ids=["offer", "plain"])
def test_what_the_pool_cannot_serve(platform: Platform, offered: bool):
    platform.scope(envs=["prod"])
    platform.subnetctl("ledger", "refresh")
    cases: Cases = {
        "unknown": ("pool", {"pool": "network/compnay"}),
        "huge": ("prefix_length", {"pool": "network/pods", "prefix_length": 9}),
        "outside": ("cidrs", {"prefix_length": None, "cidrs": ["10.99.0.0/16"]}),
        "dev": ("env", {"env": "dev"}),
        "elsewhere": ("region", {"region": "eu-west-1", "zones": None, "subnets": None}),
        "six": ("ipv6_pool", {"ipv6_pool": "network/nothing"}),
        "late": ("expires", {"expires": "2020-01-01"}),
    }
    root = platform.team(*claims(cases, offered=offered))

    assert_blames(root.plan(code=1) if offered else root.apply(code=1), cases)
    assert platform.held() == set()


def test_an_edit_that_would_move_a_range_fails_the_plan(platform: Platform):
    cases: Cases = {
        "size": ("prefix_length", {"prefix_length": 17}),
        "pool": ("pool", {"pool": "network/pods"}),
        "name": ("name", {"name": "other"}),
        "six": ("ipv6_pool", {"ipv6_pool": None}),
        "account": ("account", {"account": HUB}),
        "region": ("region", {"region": "eu-west-1"}),
        "order": ("zones", {"zones": zones("ba")}),
        "first": ("zones", {"zones": zones("b")}),
        "tier": ("subnets", {"subnets": {"private": 21, "public": 24}}),
    }
    root = platform.team(*(claim(label, ipv6_pool="network/company") for label in cases))
    root.apply()
    root.write(*claims(cases, ipv6_pool="network/company"))

    run = root.plan(code=1)

    # Terraform cannot point at an argument that is not written.
    assert_blames(run, cases | {"six": (None, {})})


def test_an_offer_for_another_claim_and_an_allocation_of_none(platform: Platform):
    root = platform.team(
        claim("shop", offered=True),
        claim("other", prefix_length=17, offer="${data.subnetctl_offer.shop.token}"),
        claim("made-up", offer="10.16.0.0/16"),
        block('data "subnetctl_allocation" "none"', name="network/nothing"),
    )
    cases: Cases = {"other": ("offer", {}), "made-up": ("offer", {}), "none": ("name", {})}

    assert_blames(root.plan(code=1), cases)


@pytest.mark.parametrize(
    ("attribute", "wrong"),
    [
        ("ledger", {"ledger": "ftp://acme-net/ledger.json"}),
        ("scope", {"scope": "pay ments"}),
        ("scope_file", {"scope_file": "missing.toml"}),
        ("scope", {"scope_file": "../../subnetctl.toml"}),
    ],
)
def test_the_providers_own_arguments(platform: Platform, attribute: str, wrong: dict):
    root = platform.team()
    root.provider |= wrong
    root.write(claim("shop"))

    assert root.plan(code=1).error.attribute == attribute


def test_no_credential_is_kept_or_logged_and_an_unreadable_ledger_is_an_error(platform: Platform):
    root = platform.team(claim("shop", offered=True))
    root.env |= {"AWS_SESSION_TOKEN": "not-a-session-token", "TF_LOG": "trace"}
    secrets = [root.env[f"AWS_{it}"] for it in ("SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    secrets += [root.env["AWS_ACCESS_KEY_ID"], "Signature="]

    runs = [root.plan(), root.apply("tfplan")]
    with zipfile.ZipFile(root.directory / "tfplan") as plan:
        kept = [plan.read(name) for name in plan.namelist()]
    platform.aws.on("s3:GetObject").deny()
    runs.append(root.apply(code=1))

    assert platform.ledger.location in runs[-1].error.text
    assert ranges(root["shop"]) == platform.held()
    assert "ApplyResourceChange" in runs[1].result.stderr
    files = [path for path in root.directory.rglob("*") if path.is_file()]
    assert {"terraform.tfstate", "audit.jsonl"} <= {path.name for path in files}
    kept += [platform.ledger.read(), *(path.read_bytes() for path in files)]
    kept += [str(run.result).encode() for run in runs]
    assert [it for it in secrets if any(it.encode() in text for text in kept)] == []
