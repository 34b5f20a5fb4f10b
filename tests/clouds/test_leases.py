"""Ranges that jobs take and give back on the scope file's terms."""

import json
import signal
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

import pytest

from emulators.aws import REGION, Aws
from emulators.faults import Fault
from harness import Cloud, Process, Subnetctl, table
from harness.clouds import AwsCloud, SandboxCloud
from harness.ledgers import (
    DEFAULT_LEDGER,
    Bucket,
    assert_settled,
    held,
    in_s3,
    ledger_file,
    let_pass,
)

FIRST, SECOND = "10.64.0.0/24", "10.64.1.0/24"
DAY = timedelta(days=1)


def pool(cidr: str = "10.64.0.0/23", **fields: object) -> str:
    return table("[pools.preview]", cidrs=[cidr], **fields)


def previews(**fields: object) -> str:
    terms = {"prefix_length": 24, "owner": "team-web", "ttl": "3d", "quarantine": "1h", **fields}
    return table("[leases.previews]", pool="preview", **terms)


def slices(cloud: Cloud, network: str) -> str:
    """Terms for subnets, placed as the cloud's claims are."""
    return cloud.claim("slices", network, ttl="3d").replace("[claims.", "[leases.")


def take(subnetctl: Subnetctl, holder: str, *args: str, terms: str = "previews") -> str:
    __tracebackhide__ = True
    (allocation,) = subnetctl.json("lease", "take", terms, holder, *args)["allocations"]
    return allocation["cidr"]


def listed(subnetctl: Subnetctl) -> dict[str, Any]:
    return {row["lease"]["holder"]: row for row in subnetctl.json("lease", "list")["leases"]}


def time_left(subnetctl: Subnetctl, holder: str) -> timedelta:
    ends = listed(subnetctl)[holder]["lease"]["expires_at"]
    return datetime.fromisoformat(ends) - datetime.now(UTC)


def audited(subnetctl: Subnetctl) -> list[tuple[str, str, str]]:
    (log,) = subnetctl.directory.glob(".subnetctl/**/audit.jsonl")
    lines = map(json.loads, log.read_text().splitlines())
    return [(line["subject"], line["action"], line["result"]) for line in lines]


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    """A pool with room for two previews."""
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(writable=False), pool(), previews())
    return cloud


@pytest.fixture
def bucket(subnetctl: Subnetctl, aws: Aws) -> Bucket:
    place, account = in_s3(aws), AwsCloud(aws).account(writable=False)
    subnetctl.scope(account, pool("10.64.0.0/16"), previews(), ledger=place.location)
    subnetctl("ledger", "init")
    return place


@pytest.mark.usefixtures("sandbox")
def test_taking_again_renews_and_keeps_the_range(subnetctl: Subnetctl):
    assert take(subnetctl, "pr-12", "--ttl", "1d") == FIRST
    assert round(time_left(subnetctl, "pr-12") / DAY, 2) == 1
    assert take(subnetctl, "pr-13") == SECOND

    assert take(subnetctl, "pr-12") == FIRST
    assert round(time_left(subnetctl, "pr-12") / DAY, 2) == 3


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("form", ["text", "json", "tfvars"])
def test_it_prints_what_output_prints(subnetctl: Subnetctl, form: str):
    taken = subnetctl("lease", "take", "previews", "pr-12", "--format", form).stdout

    assert FIRST in taken
    assert subnetctl("output", "previews/pr-12", "--format", form).stdout == taken
    assert FIRST not in subnetctl("output", "--format", form).stdout


@pytest.mark.usefixtures("sandbox")
def test_a_quick_close_and_reopen_gives_the_same_range(subnetctl: Subnetctl):
    take(subnetctl, "pr-11")
    take(subnetctl, "pr-12")
    subnetctl("lease", "release", "previews", "pr-11")
    let_pass(subnetctl, DAY)

    assert SECOND in subnetctl("lease", "release", "previews", "pr-12").stdout
    assert "holds no lease" in subnetctl("lease", "release", "previews", "pr-12").stdout
    assert take(subnetctl, "pr-12") == SECOND
    assert held(subnetctl, "quarantine") == {}


def test_a_lease_of_a_subnet_on_each_cloud(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    cloud.add_subnet(network, "nodes", "10.0.0.0/24")
    subnetctl.scope(cloud.account(writable=False), slices(cloud, network), ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")

    assert take(subnetctl, "pr-12", terms="slices") == "10.0.1.0/24"
    subnetctl("lease", "release", "slices", "pr-12")
    assert take(subnetctl, "pr-13", terms="slices") == "10.0.2.0/24"
    assert take(subnetctl, "pr-12", terms="slices") == "10.0.1.0/24"
    assert list(cloud.ranges(network)) == ["nodes"]

    built = cloud.add_subnet(network, "preview", "10.0.1.0/24")
    let_pass(subnetctl, 4 * DAY)
    assert take(subnetctl, "pr-12", terms="slices") == "10.0.1.0/24"
    assert {it: row["resource_id"] for it, row in listed(subnetctl).items()} == {"pr-12": built}


def test_a_lease_is_carved_from_a_reservation(subnetctl: Subnetctl, sandbox: SandboxCloud):
    parent = table("[claims.shared]", pool="preview", prefix_length=23, owner="team-web")
    subnetctl.scope(sandbox.account(), pool(), parent, slices(sandbox, "claims.shared"))
    assert "subnetctl apply" in subnetctl("lease", "take", "slices", "pr-12", code=1).stderr
    assert held(subnetctl) == {}

    subnetctl.apply()
    assert take(subnetctl, "pr-12", terms="slices") == FIRST
    assert_settled(subnetctl)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["take", "preview", "pr-12"], "did you mean `previews`"),
        (["take", "previews", "feature/login"], "not a holder's name"),
        (["take", "previews", ""], "not a holder's name"),
        (["take", "previews", "x" * 52], "up to 51 letters"),
        (["take", "previews", "pr-12", "--ttl", "4d"], "at most 3d"),
        (["take", "previews", "pr-12", "--ttl", "0s"], "like 12h or 3d"),
        (["take", "previews", "pr-12", "--ttl", "soon"], "like 12h or 3d"),
        (["release", "preview", "pr-12"], "did you mean `previews`"),
        (["release", "previews", "*"], "not a holder's name"),
        (["list", "preview"], "did you mean `previews`"),
    ],
)
def test_bad_input_changes_nothing(subnetctl: Subnetctl, command: list[str], said: str):
    take(subnetctl, "pr-12")
    before = ledger_file(subnetctl).read_bytes(), audited(subnetctl)

    result = subnetctl("lease", *command, code=1)

    assert said in result.stderr
    assert result.stdout == ""
    assert (ledger_file(subnetctl).read_bytes(), audited(subnetctl)) == before


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        (previews(ttl=None), "ttl"),
        (previews(ttl="0s"), "end at once"),
        (previews(cidrs=[FIRST]), "cidrs"),
        (previews(mode="create"), "mode"),
        (previews(network="claims.gone"), "no claim `gone`"),
        (previews().replace('"preview"', '"gone"'), "gone"),
    ],
    ids=["no-ttl", "zero-ttl", "cidrs", "mode", "parent", "pool"],
)
def test_bad_terms_are_refused(subnetctl: Subnetctl, sandbox: Cloud, terms: str, said: str):
    subnetctl.scope(sandbox.account(), pool(), terms)
    assert said in subnetctl("validate", code=1).stderr


def test_plans_respect_a_lease_and_never_release_it(subnetctl: Subnetctl, sandbox: Cloud):
    take(subnetctl, "pr-12")
    assert_settled(subnetctl)

    # Not even once its terms have left the file.
    shop = table("[claims.shop]", pool="preview", prefix_length=24, owner="team-shop")
    subnetctl.scope(sandbox.account(), pool(), shop)
    subnetctl.apply("--allow-release")
    assert held(subnetctl) == {"previews/pr-12": FIRST, "shop": SECOND}

    subnetctl("lease", "release", "previews", "pr-12")
    assert held(subnetctl) == {"shop": SECOND}


def test_a_lease_moves_to_new_terms_only_by_a_release(subnetctl: Subnetctl, sandbox: Cloud):
    take(subnetctl, "pr-12")
    subnetctl.scope(sandbox.account(), pool(), previews(prefix_length=25))
    said = subnetctl("lease", "take", "previews", "pr-12", code=1).stderr
    assert held(subnetctl) == {"previews/pr-12": FIRST}

    subnetctl("lease", "release", "previews", "pr-12")
    assert take(subnetctl, "pr-12").endswith("/25")
    assert "release it and take it again" in said


@pytest.mark.usefixtures("sandbox")
def test_a_full_pool_says_who_holds_it_and_what_frees_next(subnetctl: Subnetctl):
    take(subnetctl, "pr-1")
    take(subnetctl, "pr-2", "--ttl", "1d")

    said = subnetctl("lease", "take", "previews", "pr-3", code=1).stderr
    assert "held by previews/pr-1, previews/pr-2" in said
    assert f"{SECOND} of previews/pr-2 frees next" in said

    subnetctl("lease", "release", "previews", "pr-1")
    said = subnetctl("lease", "take", "previews", "pr-3", code=1).stderr
    assert f"{FIRST} of previews/pr-1 frees next" in said
    let_pass(subnetctl, timedelta(hours=1))
    assert take(subnetctl, "pr-3") == FIRST


@pytest.mark.usefixtures("sandbox")
def test_what_has_run_out_is_taken_back(subnetctl: Subnetctl):
    take(subnetctl, "pr-1", "--ttl", "1h")
    take(subnetctl, "pr-2")
    let_pass(subnetctl, DAY)
    assert [row["expired"] for row in listed(subnetctl).values()] == [True, False]
    assert take(subnetctl, "pr-3") == FIRST

    let_pass(subnetctl, 2.5 * DAY)
    subnetctl.apply()
    assert held(subnetctl) == {"previews/pr-3": FIRST}


def test_what_is_built_on_keeps_its_range(subnetctl: Subnetctl, sandbox: Cloud):
    take(subnetctl, "pr-1")
    built = sandbox.add_network("previews-pr-1", FIRST)
    let_pass(subnetctl, 4 * DAY)

    assert take(subnetctl, "pr-2") == SECOND
    assert_settled(subnetctl)
    findings = subnetctl.json("check", code=2)["findings"]
    (finding,) = (it for it in findings if it["rule"] == "lease_expired")
    assert finding["resource_ids"] == [built, "leases.previews/pr-1"]
    assert f"`subnetctl triage {built}`" in finding["remedy"]

    # Nor does a release give the range to another.
    subnetctl("lease", "release", "previews", "pr-1")
    let_pass(subnetctl, DAY)
    subnetctl("lease", "take", "previews", "pr-3", code=1)


def test_a_lease_elsewhere_does_not_take_back_what_is_built(subnetctl: Subnetctl, aws: Aws):
    cloud, far = AwsCloud(aws), "eu-west-1"
    network = cloud.add_network("prod", "10.0.0.0/16")
    account = cloud.account(regions=[REGION, far])
    terms = previews(), slices(cloud, network), f'region = "{REGION}"'
    subnetctl.scope(account, pool(), *terms, ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")
    take(subnetctl, "pr-1")
    take(subnetctl, "pr-2")
    aws.add_network(FIRST, {"Name": "previews-pr-1"}, region=far)
    let_pass(subnetctl, 4 * DAY)

    take(subnetctl, "pr-3", terms="slices")

    assert set(held(subnetctl)) == {"previews/pr-1", "previews/pr-2", "slices/pr-3"}
    take(subnetctl, "pr-4")
    assert set(held(subnetctl)) == {"previews/pr-1", "previews/pr-4", "slices/pr-3"}


def test_what_cannot_be_read_is_neither_given_nor_taken_back(subnetctl: Subnetctl, aws: Aws):
    account = AwsCloud(aws).account(regions=[REGION, "eu-west-1"])
    subnetctl.scope(account, pool(), previews(), ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")
    take(subnetctl, "pr-1")
    let_pass(subnetctl, 4 * DAY)
    aws.on("ec2:*", region="eu-west-1").deny()

    assert "eu-west-1" in subnetctl("lease", "take", "previews", "pr-2", code=1).stderr
    subnetctl.apply(code=None)

    assert held(subnetctl) == {"previews/pr-1": FIRST}
    subnetctl("lease", "list", code=3)


def test_daily_leases_do_not_grow_the_ledger(subnetctl: Subnetctl, sandbox: Cloud):
    subnetctl.scope(sandbox.account(), pool("10.64.0.0/21"), previews())
    sizes, events = [], []
    for day in range(55):
        take(subnetctl, f"pr-{day:02}")
        # Every other job forgets to release.
        if day % 2:
            subnetctl("lease", "release", "previews", f"pr-{day:02}")
        ledger = json.loads(ledger_file(subnetctl).read_text())
        events.append(len(ledger.pop("events", [])))
        sizes.append(len(json.dumps(ledger)))
        # After whole days, a lease would end in the very second of a later job.
        let_pass(subnetctl, DAY + timedelta(minutes=1))
    assert max(sizes) <= 1.1 * max(sizes[:7])
    assert events[-1] < max(events) <= 100


def test_a_pool_has_a_quarantine_of_its_own(subnetctl: Subnetctl, sandbox: Cloud):
    parts = sandbox.account(), pool("10.64.0.0/22", quarantine="2h")
    shop = table("[claims.shop]", pool="preview", prefix_length=24, owner="team-shop")
    brief = previews(quarantine="1h").replace("previews", "brief")
    subnetctl.scope(*parts, previews(quarantine=None), brief, shop)
    subnetctl.apply()
    for terms in ("previews", "brief"):
        take(subnetctl, "pr-1", terms=terms)
        subnetctl("lease", "release", terms, "pr-1")
    subnetctl.scope(*parts)
    subnetctl.apply("--allow-release")

    rows, now = subnetctl.json("ledger", "list")["quarantine"], datetime.now(UTC)
    left = {row["claim"]: datetime.fromisoformat(row["until"]) - now for row in rows}
    hours = {claim: round(time / timedelta(hours=1)) for claim, time in left.items()}
    assert hours == {"shop": 2, "previews/pr-1": 2, "brief/pr-1": 1}


def test_a_lease_writes_only_the_ledger_and_is_audited(
    subnetctl: Subnetctl, aws: Aws, bucket: Bucket
):
    take(subnetctl, "pr-12")
    assert bucket.ranges() == {"acme/previews/pr-12": FIRST}
    subnetctl("lease", "release", "previews", "pr-12")

    assert {call.operation for call in aws.calls(writes=True)} == {bucket.put_operation}
    assert len(aws.calls("ec2:DescribeVpcs")) == 1
    assert audited(subnetctl) == [
        ("leases.previews/pr-12", action, result)
        for action in ("reserve", "release")
        for result in ("started", "done")
    ]


def test_a_lost_race_picks_another_range(subnetctl: Subnetctl, aws: Aws, bucket: Bucket):
    bucket.on_write(times=1).before(lambda: take(subnetctl, "rival"))

    assert take(subnetctl, "pr-12") == SECOND

    assert bucket.ranges() == {"acme/previews/pr-12": SECOND, "acme/previews/rival": FIRST}
    assert len(aws.calls("ec2:DescribeVpcs")) == 2


def test_a_lost_race_leaves_no_audit_line_open(subnetctl: Subnetctl, aws: Aws, bucket: Bucket):
    take(subnetctl, "old")
    ends = listed(subnetctl)["old"]["lease"]["expires_at"]
    name, key = bucket.location.removeprefix("s3://").split("/", 1)
    expired = bucket.read().replace(ends.encode(), b"2020-01-31T00:00:00Z")
    aws.client("s3").put_object(Bucket=name, Key=key, Body=expired)
    bucket.on_write(times=1).before(lambda: take(subnetctl, "rival"))

    take(subnetctl, "pr-12")

    releases = [result for _, action, result in audited(subnetctl) if action == "release"]
    assert releases == ["started", "started", "done", "refused"]


@pytest.mark.parametrize("command", ["take", "release"])
def test_a_lost_reply_does_no_harm(subnetctl: Subnetctl, bucket: Bucket, command: str):
    take(subnetctl, "pr-12", "--ttl", "1h")
    fault = bucket.on_write(times=1).lose_reply()

    assert FIRST in subnetctl("lease", command, "previews", "pr-12").stdout

    assert fault.hits == 1
    assert bucket.ranges() == ({"acme/previews/pr-12": FIRST} if command == "take" else {})
    assert [result for *_, result in audited(subnetctl)] == ["started", "done"] * 2


def kill_take_at(subnetctl: Subnetctl, holder: str, fault: Fault, moment: str) -> bool:
    """False if it never made that request."""
    started: Future[Process] = Future()
    hook = fault.lose_request().before if moment == "before" else fault.after
    hook(lambda: started.result().kill())
    started.set_result(subnetctl.start("lease", "take", "previews", holder))
    result = started.result().wait(None)
    fault.lift()
    assert result.code == (-signal.SIGKILL if fault.hits else 0), result
    return bool(fault.hits)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_killed_at_every_request(subnetctl: Subnetctl, aws: Aws, bucket: Bucket, moment: str):
    expected = {}
    for request in count():
        holder, cidr = f"pr-{request}", f"10.64.{request}.0/24"
        if not kill_take_at(subnetctl, holder, aws.on(skip=request, times=1), moment):
            break

        assert take(subnetctl, holder) == cidr
        expected[f"acme/previews/{holder}"] = cidr
        assert bucket.ranges() == expected
    assert request >= 5
    assert_settled(subnetctl)
