"""A plan that the clouds or the ledger have overtaken is never carried out."""

import pytest

from emulators.aws import REGION, Aws
from harness import Subnetctl, table
from harness.clouds import AwsCloud, SandboxCloud
from harness.ledgers import assert_settled, held, in_s3

POOLS = table("[pools.eu]", cidrs=["10.16.0.0/12"]) + table("[pools.us]", cidrs=["10.32.0.0/12"])


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


def test_planning_again_sees_a_vpc_that_was_built_meanwhile(subnetctl: Subnetctl, aws: Aws):
    theirs, built, ours = "10.16.0.0/16", "10.17.0.0/16", "10.18.0.0/16"
    cloud, bucket = AwsCloud(aws), in_s3(aws)
    for directory, name, pool in ((".", "acme", "eu"), ("rival", "rival", "eu")):
        parts = cloud.account(), POOLS, table("[claims.shop]", pool=pool, prefix_length=16)
        file = f"{directory}/subnetctl.toml"
        subnetctl.scope(*parts, file=file, name=name, ledger=bucket.location)
    subnetctl("ledger", "init")

    def overtake() -> None:
        cloud.add_network("by-hand", built)
        subnetctl.apply("-C", "rival")

    bucket.on_write(times=1).before(overtake)

    shown = subnetctl.apply("--replan").stdout

    assert bucket.ranges() == {"acme/shop": ours, "rival/shop": theirs}
    assert shown.index("10.16.0.0/16") < shown.index(ours)
    assert_settled(subnetctl)


@pytest.mark.parametrize("mode", ["allocate", "create"])
def test_a_saved_plan_is_stale_once_its_claim_was_applied_elsewhere(
    subnetctl: Subnetctl, sandbox: SandboxCloud, mode: str
):
    wrong = sandbox.add_network("staging", "10.0.0.0/16")
    right = sandbox.add_network("prod", "10.1.0.0/16")
    mistaken = sandbox.claim("web", wrong, mode=mode)
    corrected = sandbox.claim("web", right, mode=mode, zones=[f"{REGION}b"])
    subnetctl.scope(sandbox.account(), mistaken)
    subnetctl("plan", "--out", "plan.json")
    subnetctl.scope(sandbox.account(), corrected)
    subnetctl.apply()

    # In the checkout that made the plan, only the ledger can tell.
    for claim in (mistaken, corrected):
        subnetctl.scope(sandbox.account(), claim)
        subnetctl("apply", "plan.json", code=4)

    entries = subnetctl.json("ledger", "list")["allocations"]
    assert [(it["network_id"], it["cidr"]) for it in entries] == [(right, "10.1.0.0/24")]
    assert sandbox.subnets(wrong) == []
    assert_settled(subnetctl)


@pytest.mark.parametrize("quarantine", ["7d", "0s"])
@pytest.mark.parametrize("kind", ["subnet", "network"])
def test_an_applied_plan_does_not_bring_back_what_was_released(
    subnetctl: Subnetctl, sandbox: SandboxCloud, kind: str, quarantine: str
):
    sandbox.add_network("prod", "10.0.0.0/16")
    claim = {
        "subnet": sandbox.claim("db", "prod", mode="allocate"),
        "network": table("[claims.db]", pool="eu", prefix_length=16),
    }[kind]
    subnetctl.scope(sandbox.account(), POOLS, claim, quarantine=quarantine)
    subnetctl("plan", "--out", "plan.json")
    subnetctl("apply", "plan.json")
    subnetctl.scope(sandbox.account(), POOLS, quarantine=quarantine)
    subnetctl.apply("--allow-release")
    subnetctl.scope(sandbox.account(), POOLS, claim, quarantine=quarantine)

    subnetctl("apply", "plan.json", code=4)

    assert held(subnetctl) == {}
