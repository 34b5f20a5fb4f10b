"""`check`: each rule, what is set aside, ignores and exit codes."""

import json
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest

from emulators.messages import Reply
from harness import Cloud, EmulatedCloud, Subnetctl, table
from harness.clouds import AwsCloud, AzureCloud, GcpCloud

ACCOUNT, REGION = "111111111111", "eu-central-1"
DAY = 24 * 60 * 60


def vpc(name: str, *cidrs: str, **fields) -> dict:
    place = {"provider": "aws", "account": ACCOUNT, "region": REGION}
    return {**place, "id": f"vpc-{name}", "cidrs": cidrs, **fields}


def subnet(name: str, cidr: str, free: int | None, **fields) -> dict:
    row = {"id": f"subnet-{name}", "network_id": "vpc-a", "cidr": cidr, "owner": "team"}
    return {**row, "available_ips": free, **fields}


def estate(subnetctl: Subnetctl, networks: list, subnets=(), *parts: str, select=None) -> None:
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets}))
    account = table("[aws]", regions=[REGION], select=select)
    account += table("[[aws.accounts]]", id=ACCOUNT)
    subnetctl.scope(account, *parts, sandbox="estate.json")


def found(report: dict) -> list[tuple]:
    return [(it["rule"], it["severity"], *it["resource_ids"]) for it in report["findings"]]


def ignore(rule: str, **fields) -> str:
    return table("[[checks.ignore]]", rule=rule, reason="agreed", **fields)


def test_missing_tags(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    owner = {cloud.key("owner"): "team"}
    cloud.add_subnet(network, "whole", "10.0.0.0/24", owner | {cloud.key("env"): "prod"})
    partial = cloud.add_subnet(network, "partial", "10.0.1.0/24", owner)
    subnetctl.scope(cloud.account(), required_tags=["owner", "env"])

    report = subnetctl.json("check", code=2)

    assert found(report) == [("missing_tags", "warning", partial)]
    assert report["findings"][0]["message"].endswith("lacks env")


def test_an_empty_tag_is_missing(subnetctl: Subnetctl):
    estate(subnetctl, [vpc("a", "10.0.0.0/16")], [subnet("x", "10.0.0.0/24", 251, owner="")])
    assert found(subnetctl.json("check", code=2)) == [("missing_tags", "warning", "subnet-x")]


def test_unmanaged_is_one_finding_for_a_network(subnetctl: Subnetctl):
    networks = [
        vpc("a", "10.0.0.0/16"),
        vpc("b", "10.1.0.0/16", managed=True),
        vpc("default", "172.31.0.0/16", is_default=True),
    ]
    estate(subnetctl, networks, [subnet("x", "10.0.0.0/24", 251)], select={"hs/managed": "true"})

    assert found(subnetctl.json("check", code=2)) == [
        ("unmanaged", "warning", "vpc-a", "subnet-x"),
        ("unmanaged", "info", "vpc-default"),
    ]


def test_tag_drift(subnetctl: Subnetctl, cloud: Cloud):
    network = cloud.add_network("prod", "10.0.0.0/16")
    old = cloud.add_subnet(network, "old", "10.0.9.0/24")
    subnetctl.scope(cloud.account(), cloud.claim("web", network), cloud.import_(old, owner="data"))
    subnetctl.apply()
    both = sorted(it.id for it in cloud.subnets(network))
    for each in both:
        cloud.tag_subnet(each, {cloud.key("owner"): "other"})

    report = subnetctl.json("check", code=2)

    assert found(report) == [("tag_drift", "warning", it) for it in both]
    # Only on AWS does `apply` replace a value.
    if cloud.provider == "aws":
        subnetctl.apply()
        assert subnetctl("check").stdout == "No findings.\n"
    else:
        assert not any("subnetctl apply" in it["remedy"] for it in report["findings"])


def test_fullness_comes_worst_first(subnetctl: Subnetctl):
    free = {"79": 51, "80": 50, "full": 0, "unknown": None}
    subnets = [subnet(name, f"10.0.{n}.0/24", free[name]) for n, name in enumerate(free)]
    subnets.append(subnet("v6", "2001:db8::/64", None))
    estate(subnetctl, [vpc("a", "10.0.0.0/16", "2001:db8::/56")], subnets)

    assert found(subnetctl.json("check", code=2)) == [
        ("subnet_full", "error", "subnet-full"),
        ("subnet_nearly_full", "warning", "subnet-80"),
    ]


def test_thresholds_fail_on_and_formats(subnetctl: Subnetctl):
    rows = [vpc("a", "10.0.0.0/23")], [subnet("x", "10.0.0.0/24", 100)]
    estate(subnetctl, *rows)
    subnetctl("check", "--fail-on", "info")
    estate(
        subnetctl, *rows, table("[checks]", subnet_nearly_full=0.5, network_nearly_allocated="50%")
    )

    allocated, full = subnetctl.json("check", "--fail-on", "error")["findings"]

    assert allocated["rule"] == "network_nearly_allocated"
    assert "the largest free block is 10.0.1.0/24" in allocated["message"]
    assert "60% full, with 100 of 251" in full["message"]
    text = subnetctl("check", code=2).stdout
    assert full["message"] in text
    assert full["remedy"] in text
    assert subnetctl("check", "--format", "markdown", code=2).stdout.count("\n| warning |") == 2


@pytest.mark.parametrize(
    ("free_by_days_ago", "days_left"),
    [
        ({3: 130, 2: 120, 1: 110}, 10),
        ({1: 200}, None),
        ({3: 100, 2: 100, 1: 100}, None),
        ({3: 70, 2: 80, 1: 90}, None),
        ({3: 103, 2: 102, 1: 101}, None),
    ],
    ids=["filling", "too short", "steady", "emptying", "far off"],
)
def test_subnet_filling(subnetctl: Subnetctl, free_by_days_ago, days_left):
    estate(subnetctl, [vpc("a", "10.0.0.0/16")], [subnet("x", "10.0.0.0/24", 100)])
    samples = [[int(time.time()) - ago * DAY, free] for ago, free in free_by_days_ago.items()]
    history = {"format_version": 1, "subnets": {"subnet-x": samples}}
    subnetctl.write(".subnetctl/sandbox/history.json", json.dumps(history))

    report = subnetctl.json("check", code=2 if days_left else 0)

    if days_left:
        (finding,) = report["findings"]
        day = datetime.now(UTC).date() + timedelta(days_left)
        assert finding["rule"] == "subnet_filling"
        assert any(str(day + timedelta(off)) in finding["message"] for off in (-1, 0, 1))


def test_a_reused_range_is_set_aside(subnetctl: Subnetctl):
    a = vpc("a", "10.1.0.0/16", "100.64.0.0/16")
    estate(subnetctl, [a, vpc("b", "10.2.0.0/16", "100.64.0.0/16")])
    assert subnetctl("check").stdout == "No findings. Set aside: 1 reused range.\n"

    estate(subnetctl, [a, vpc("b", "10.2.0.0/16", "100.64.0.0/16", "10.1.0.0/16")])
    report = subnetctl.json("check", code=2)
    assert found(report) == [("cidr_overlap", "warning", "vpc-a", "vpc-b")]
    assert report["findings"][0]["ranges"] == ["10.1.0.0/16"]


def test_default_networks_are_counted(subnetctl: Subnetctl):
    defaults = [vpc(f"d{n}", "172.31.0.0/16", is_default=True) for n in range(17)]
    estate(subnetctl, defaults)
    assert subnetctl("check").stdout == "No findings. Set aside: 17 default networks.\n"

    estate(subnetctl, [*defaults, vpc("a", "172.31.0.0/16"), vpc("b", "172.31.0.0/16")])
    assert found(subnetctl.json("check", code=2)) == [("cidr_overlap", "warning", "vpc-a", "vpc-b")]


def test_five_networks_are_one_finding(subnetctl: Subnetctl):
    estate(subnetctl, [vpc(name, "10.0.0.0/16") for name in "abcde"])

    (finding,) = subnetctl.json("check", code=2)["findings"]

    assert finding["resource_ids"] == [f"vpc-{name}" for name in "abcde"]
    assert all(name in finding["message"] for name in finding["resource_ids"])


@pytest.mark.parametrize(
    ("cidr", "default", "peers", "severity"),
    [
        ("10.0.0.0/16", False, (["vpc-b"], []), "error"),
        ("10.0.0.0/16", False, (["tgw-1"], ["tgw-1"]), "error"),
        ("10.0.0.0/16", False, (["tgw-1"], ["tgw-2"]), "warning"),
        ("10.0.0.0/16", False, (None, None), "warning"),
        ("100.64.0.0/16", False, (["vpc-b"], []), "error"),
        ("100.64.0.0/16", False, (["tgw-1"], ["tgw-1"]), None),
        ("172.31.0.0/16", True, (["vpc-b"], []), "error"),
    ],
)
def test_a_connection_makes_an_overlap_worse(subnetctl: Subnetctl, cidr, default, peers, severity):
    pairs = zip("ab", peers, strict=True)
    estate(subnetctl, [vpc(name, cidr, peers=them, is_default=default) for name, them in pairs])

    report = subnetctl.json("check", code=2 if severity else 0)

    assert found(report) == ([("cidr_overlap", severity, "vpc-a", "vpc-b")] if severity else [])


def test_overlap_across_clouds_and_the_office(subnetctl: Subnetctl, aws, gcp, azure):
    clouds = AwsCloud(aws), GcpCloud(gcp), AzureCloud(azure)
    networks = [cloud.add_network("prod", "10.0.0.0/16") for cloud in clouds]
    clouds[1].add_subnet(networks[1], "app", "10.0.8.0/24", {"hs-owner": "team"})
    office = table("[[external]]", name="office", cidrs=["10.0.8.0/22"])
    subnetctl.scope(*(cloud.account() for cloud in clouds), office)

    (finding,) = subnetctl.json("check", code=2)["findings"]

    assert sorted(finding["resource_ids"]) == sorted([*networks, "office"])


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        (ignore("subnet_full"), []),
        (ignore("subnet_full", resource="subnet-x"), ["subnet-y"]),
        (ignore("subnet_full", range="10.0.2.0/23"), ["subnet-x"]),
        (ignore("subnet_full", expires="2999-01-01"), []),
        (ignore("subnet_full", expires="2020-01-01"), ["subnet-x", "subnet-y"]),
        (ignore("missing_tags"), ["subnet-x", "subnet-y"]),
    ],
    ids=["rule", "resource", "range", "in force", "expired", "another rule"],
)
def test_ignore(subnetctl: Subnetctl, entry: str, left: list[str]):
    subnets = [subnet("x", "10.0.0.0/24", 0), subnet("y", "10.0.2.0/24", 0)]
    estate(subnetctl, [vpc("a", "10.0.0.0/16")], subnets, entry)

    report = subnetctl.json("check", code=2 if left else 0)

    assert found(report) == [("subnet_full", "error", it) for it in left]
    assert report["ignored"] == 2 - len(left)


def test_an_ignore_needs_a_reason_and_a_known_rule(subnetctl: Subnetctl):
    estate(subnetctl, [], [], table("[[checks.ignore]]", rule="subnet_ful"))
    errors = subnetctl("validate", code=1).stderr
    assert "reason" in errors
    assert "subnet_full" in errors


def test_ignoring_one_network_does_not_hide_the_others(subnetctl: Subnetctl):
    networks = [vpc(name, "10.0.0.0/16") for name in "ab"]
    entry = ignore("cidr_overlap", resource="vpc-a")
    estate(subnetctl, networks, [], entry)
    assert subnetctl.json("check")["ignored"] == 1

    estate(subnetctl, [*networks, vpc("c", "10.0.0.0/16", peers=["vpc-b"])], [], entry)
    (finding,) = subnetctl.json("check", code=2)["findings"]
    assert finding["severity"] == "error"
    assert {"vpc-b", "vpc-c"} <= set(finding["resource_ids"])


def test_claim_expired(subnetctl: Subnetctl):
    claims = [
        table(f"[claims.{name}]", pool="ci", prefix_length=24, owner="ci", expires=day)
        for name, day in (("old", "2020-01-01"), ("new", "2999-01-01"))
    ]
    pool = table("[pools.ci]", cidrs=["10.8.0.0/16"])
    estate(subnetctl, [vpc("a", "10.0.0.0/16")], [], pool, *claims)

    assert found(subnetctl.json("check", code=2)) == [("claim_expired", "warning", "claims.old")]


def test_target_unreadable(subnetctl: Subnetctl, emulated: EmulatedCloud, aws):
    other = AwsCloud(aws) if emulated.provider != "aws" else None
    if other:
        subnetctl.scope(emulated.account(), other.account())
        emulated.api.on().deny()
    else:
        subnetctl.scope(emulated.account(regions=[REGION, "eu-west-1"]))
        aws.on("ec2:*", region="eu-west-1").deny()

    report = subnetctl.json("check", code=2)

    assert found(report) == [("target_unreadable", "error", emulated.account_id)]
    assert not report["complete"]


@pytest.mark.parametrize(("tags", "code"), [(44, 0), (45, 2)])
def test_tag_budget_low(subnetctl: Subnetctl, azure, tags: int, code: int):
    cloud = AzureCloud(azure)
    network = cloud.add_network("prod", "10.0.0.0/16", {f"key{n}": "x" for n in range(tags)})
    subnetctl.scope(cloud.account())

    report = subnetctl.json("check", code=code)

    assert found(report) == ([("tag_budget_low", "warning", network)] if code else [])


def test_an_orphaned_entry_gets_a_command_and_no_write(subnetctl: Subnetctl, azure):
    cloud = AzureCloud(azure)
    network = cloud.add_network("prod", "10.0.0.0/16")
    tags = {"hs-owner": "it's us", "hs-env": "prod"}
    cloud.add_subnet(network, "Kept", "10.0.0.0/24", tags)
    cloud.remove_subnet(cloud.add_subnet(network, "gone", "10.0.1.0/24", tags))
    subnetctl.scope(cloud.account())

    (finding,) = subnetctl.json("check", code=2)["findings"]

    assert finding["rule"] == "orphaned_entry"
    as_azure_spells_it = azure.estate.networks[network].id
    assert shlex.split(finding["remedy"]) == [
        *("az", "tag", "update", "--resource-id", as_azure_spells_it, "--operation", "Delete"),
        *("--tags", "hs-subnet-gone=hs-env=prod;hs-owner=it's us"),
    ]
    assert not azure.calls(writes=True)


@pytest.fixture
def nodes(subnetctl: Subnetctl, aws) -> str:
    cloud = AwsCloud(aws)
    subnetctl.scope(cloud.account())
    network = cloud.add_network("prod", "10.0.0.0/16")
    return cloud.add_subnet(network, "nodes", "10.0.0.0/24", {"hs/owner": "team"})


def test_free_addresses_and_no_free_prefix(subnetctl: Subnetctl, aws, nodes: str):
    def occupy(host: int) -> None:
        ec2.create_network_interface(SubnetId=nodes, PrivateIpAddress=f"10.0.0.{host}")

    ec2 = aws.client("ec2")
    for host in range(21, 229, 16):
        occupy(host)
    subnetctl("check", "--deep")
    occupy(229)
    looked = len(aws.calls("ec2:DescribeNetworkInterfaces"))
    subnetctl("check")
    assert len(aws.calls("ec2:DescribeNetworkInterfaces")) == looked

    report = subnetctl.json("check", "--deep", code=2)

    assert found(report) == [("no_free_prefix", "warning", nodes)]
    assert "237 free addresses and no free /28" in report["findings"][0]["message"]


def test_reserved_is_not_exhausted(subnetctl: Subnetctl, aws, nodes: str):
    aws.client("ec2").create_subnet_cidr_reservation(
        SubnetId=nodes, Cidr="10.0.0.0/24", ReservationType="prefix"
    )
    # EC2 leaves a prefix reservation out of the available count, and Moto does not.
    (row,) = aws.client("ec2").describe_subnets(SubnetIds=[nodes])["Subnets"]
    body = f"""<DescribeSubnetsResponse><subnetSet><item>
        <subnetId>{nodes}</subnetId><vpcId>{row["VpcId"]}</vpcId><ownerId>{row["OwnerId"]}</ownerId>
        <state>available</state><cidrBlock>10.0.0.0/24</cidrBlock>
        <availableIpAddressCount>0</availableIpAddressCount>
        <tagSet><item><key>hs/owner</key><value>team</value></item></tagSet>
        </item></subnetSet></DescribeSubnetsResponse>"""
    aws.on("ec2:DescribeSubnets").reply(Reply(200, body.encode(), {"Content-Type": "text/xml"}))

    assert found(subnetctl.json("check", code=2)) == [("subnet_full", "error", nodes)]
    assert found(subnetctl.json("check", "--deep")) == [("subnet_reserved", "info", nodes)]


def test_a_deep_read_that_is_denied_is_not_clean(subnetctl: Subnetctl, aws, nodes: str):
    aws.on("ec2:DescribeNetworkInterfaces").deny()
    report = subnetctl.json("check", "--deep", code=2)
    assert found(report) == [("target_unreadable", "warning", nodes)]
