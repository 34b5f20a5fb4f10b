"""Each clone has a default ledger of its own, so jobs may not take ranges in it."""

import re

import pytest

from emulators.aws import Aws
from harness import Subnetctl, table
from harness.clouds import AwsCloud
from harness.ledgers import DEFAULT_LEDGER, held

CI = {"CI": "true"}
POOL = table("[pools.preview]", cidrs=["10.64.0.0/16"])
PREVIEWS = table("[leases.previews]", pool="preview", prefix_length=24, owner="web", ttl="3d")
SHOP = table("[claims.shop]", pool="preview", prefix_length=24)


@pytest.fixture
def cloud(aws: Aws) -> AwsCloud:
    return AwsCloud(aws)


def follow_the_advice(subnetctl: Subnetctl, refusal: str) -> None:
    line = re.search(r'ledger = "[^":]+"', refusal)
    assert line, refusal
    scope = subnetctl.directory / "subnetctl.toml"
    scope.write_text(f"{line[0]}\n{scope.read_text()}")
    assert "`subnetctl ledger init`" in refusal
    subnetctl("ledger", "init")


def test_a_lease_is_refused_until_the_ledger_is_named(subnetctl: Subnetctl, cloud: AwsCloud):
    subnetctl.scope(cloud.account(), POOL, PREVIEWS)

    refused = subnetctl("lease", "take", "previews", "pr-1", code=1)

    assert refused.stdout == ""
    assert not (subnetctl.directory / DEFAULT_LEDGER).exists()
    follow_the_advice(subnetctl, refused.stderr)
    subnetctl("lease", "take", "previews", "pr-1", env=CI)
    assert held(subnetctl) == {"previews/pr-1": "10.64.0.0/24"}


@pytest.mark.parametrize("how", ["--auto-approve", "plan.json"])
@pytest.mark.parametrize("kind", ["network", "subnet"])
def test_ci_reserves_nothing_until_the_ledger_is_named(
    subnetctl: Subnetctl, cloud: AwsCloud, kind: str, how: str
):
    network = cloud.add_network("prod", "10.0.0.0/16")
    claim, cidr = {
        "network": (SHOP, "10.64.0.0/24"),
        "subnet": (cloud.claim("shop", network, mode="allocate"), "10.0.0.0/24"),
    }[kind]
    subnetctl.scope(cloud.account(), POOL, claim)
    subnetctl("plan", "--out", "plan.json", env=CI)

    refused = subnetctl("apply", how, code=1, env=CI)

    assert not (subnetctl.directory / DEFAULT_LEDGER).exists()
    follow_the_advice(subnetctl, refused.stderr)
    subnetctl.apply(env=CI)
    assert held(subnetctl) == {"shop": cidr}


def test_only_a_reservation_in_ci_needs_a_named_ledger(subnetctl: Subnetctl, cloud: AwsCloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    parts = cloud.account(), POOL, cloud.claim("web", network)
    subnetctl.scope(*parts)
    subnetctl.apply(env=CI)
    assert cloud.ranges(network) == {"web-a": "10.0.0.0/24"}

    subnetctl.scope(*parts, SHOP)
    subnetctl.apply(code=1, env=CI)
    subnetctl.apply()
    subnetctl.apply(env=CI)
    assert held(subnetctl) == {"web": "10.0.0.0/24", "shop": "10.64.0.0/24"}
