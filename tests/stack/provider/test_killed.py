"""`kill -9` of Terraform and its provider at each request, and the runs that follow it."""

from itertools import count

import pytest

from harness.aws import zones
from harness.provider import Platform, claim, importing, ranges


@pytest.mark.timeout(900)
def test_a_create_is_killed_at_every_request(platform: Platform):
    """A kill before a request leaves what a kill after the one before it does."""
    empty, shop, imports = platform.ledger.read(), claim("shop", offered=True), 0
    planner = platform.team(shop)
    planner.plan()
    offered = ranges(planner.planned()["subnetctl_claim.shop"])
    for request in count():
        platform.restore(empty)
        root = platform.team(shop)
        plan = planner.directory / "tfplan"
        if not root.kill_at(platform.aws.on("s3:*", skip=request, times=1).after, str(plan)):
            break

        print(f"killed after request {request}, {platform.aws.log[-1]}")
        assert platform.held() in (set(), offered)
        if platform.held():
            assert 'id = "payments/shop"' in root.apply(code=1).error.text
            root.write(shop, importing("shop"))
            imports += 1
        root.apply()
        assert ranges(root["shop"]) == platform.held() == offered
    assert 0 < imports < request


@pytest.mark.parametrize("moment", ["before", "after"])
def test_an_update_and_a_destroy_are_killed_at_their_write(platform: Platform, moment: str):
    def kill(*args: str) -> None:
        fault = platform.ledger.on_write(times=1)
        hook = fault.lose_request().before if moment == "before" else fault.after
        assert root.kill_at(hook, *args)

    root = platform.team(claim("shop"))
    root.apply()
    first = ranges(root["shop"])

    root.write(claim("shop", zones=zones("abc")))
    kill()
    root.apply()
    assert first < ranges(root["shop"]) == platform.held()
    assert (len(platform.held()), platform.quarantined()) == (7, set())

    cidr = root["shop"]["cidr"]
    kill("-destroy")
    root.apply("-destroy")
    assert (root.state(), platform.held()) == ({}, set())
    assert cidr in platform.quarantined()


def test_a_write_whose_reply_is_lost_counts_once(platform: Platform):
    root = platform.team(claim("shop"))
    fault = platform.ledger.on_write(times=1).lose_reply()

    root.apply()

    assert fault.hits == 1
    assert ranges(root["shop"]) == platform.held()
