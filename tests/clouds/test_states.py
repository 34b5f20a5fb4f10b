"""`[[terraform]]`: who manages what, and what follows when a state cannot be read."""

import os
from pathlib import Path
from typing import Any

import pytest

from emulators.aws import REGION, Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Cloud, Subnetctl, table
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.serving import Server
from harness.states import ENCRYPTED, SECRET, resource, state

TYPES = {
    "aws": ("aws_vpc", "aws_subnet"),
    "gcp": ("google_compute_network", "google_compute_subnetwork"),
    "azure": ("azurerm_virtual_network", "azurerm_subnet"),
}
NET = "stacks/net/terraform.tfstate"
STATES = table("[[terraform]]", state="stacks/*/terraform.tfstate")


class Estate:
    """A network and one subnet that a state holds, and a subnet that was made by hand."""

    def __init__(self, subnetctl: Subnetctl, cloud: Cloud) -> None:
        self.subnetctl, self.cloud = subnetctl, cloud
        self.network = cloud.add_network("prod", "10.0.0.0/16")
        self.built = cloud.add_subnet(self.network, "app", "10.0.0.0/24")
        self.by_hand = cloud.add_subnet(self.network, "lab", "10.0.1.0/24")
        network_type, subnet_type = TYPES[cloud.provider]
        self.address = f"module.net.{subnet_type}.app"
        spelt = self.built.replace("resourcegroups", "resourceGroups")
        self.text = state(
            resource(f"{network_type}.main", self.network), resource(self.address, spelt)
        )
        subnetctl.write(NET, self.text)
        self.scope(STATES)

    def scope(self, *parts: str) -> None:
        self.subnetctl.scope(self.cloud.account(), *parts, required_tags=[])

    def policy(self) -> str:
        account, tags = self.cloud.account_id, {"owner": "rest"}
        defaults = table("[[auto_import.account_defaults]]", account=account, tags=tags)
        return table("[auto_import]", mode="apply") + defaults

    def managers(self, *args: str) -> dict[str, Any]:
        rows = self.subnetctl.json("inventory", *args)["subnets"]
        return {row["id"]: row["managed_by"] for row in rows}

    def findings(self) -> dict[str, list[str]]:
        findings = self.subnetctl.json("check", code=None)["findings"]
        return {finding["rule"]: finding["resource_ids"] for finding in findings}

    def decisions(self) -> dict[str, str]:
        decisions = self.subnetctl.json("plan")["decisions"]
        return {decision["resource_id"]: decision["result"] for decision in decisions}


@pytest.fixture
def estate(subnetctl: Subnetctl, tmp_path: Path) -> Estate:
    return Estate(subnetctl, SandboxCloud(tmp_path))


def test_a_state_says_what_it_manages(subnetctl: Subnetctl, cloud: Cloud):
    estate = Estate(subnetctl, cloud)
    manager = {"tool": "terraform", "address": estate.address, "source": NET}

    assert estate.managers() == {estate.built: manager, estate.by_hand: None}
    assert estate.findings() == {"not_in_code": [estate.by_hand]}


def test_every_view_shows_the_manager_and_none_a_secret(subnetctl: Subnetctl, estate: Estate):
    subnetctl.write("stacks/odd/terraform.tfstate", f'{{"version": "{SECRET}"}}')
    said = []
    for args, expected in (
        (["inventory"], "Terraform"),
        (["inventory", "--format", "csv", "--columns", "managed_by_address"], estate.address),
        (["lookup", "10.0.0.9"], estate.address),
        (["lookup", "10.0.0.9", "--cached", "--json"], estate.address),
        (["triage", estate.network], "aws_vpc.main"),
        (["triage", estate.network, "--json"], "aws_vpc.main"),
        (["check"], "stacks/odd"),
    ):
        result = subnetctl("-vv", *args, code=None)
        assert expected in result.stdout, result
        said.append(str(result))
    subnetctl("report", "--out", ".subnetctl/report.html")

    kept = [it.read_text() for it in (subnetctl.directory / ".subnetctl").rglob("*.*")]
    assert any(estate.address in text for text in kept)
    assert not any(SECRET in text for text in said + kept)


def test_cached_commands_and_the_server_know_it_too(subnetctl: Subnetctl, estate: Estate):
    estate.scope()
    subnetctl("inventory")
    estate.scope(STATES)
    assert "has not been read yet" in subnetctl("inventory", "--cached").stderr

    fresh = estate.managers()
    # With no cache to serve from, the first answer is from its own read.
    (subnetctl.directory / ".subnetctl/sandbox/inventory.json").unlink()
    assert Server(subnetctl).subnets()[estate.built]["managed_by"] == fresh[estate.built]
    (subnetctl.directory / NET).unlink()
    assert estate.managers("--cached") == fresh


def test_two_states_claim_one_subnet(subnetctl: Subnetctl, estate: Estate):
    subnetctl.write(f"{NET}.backup", estate.text)
    estate.scope(STATES, table("[[terraform]]", state=f"./{NET}*"))
    assert "state_conflict" not in estate.findings()

    other = "stacks/app/terraform.tfstate.d/prod/terraform.tfstate"
    subnetctl.write(other, state(resource("aws_subnet.mine", estate.built)))
    assert estate.findings()["state_conflict"] == [estate.built]


@pytest.mark.parametrize("fault", ["encrypted", "cut short", "larger than the limit", "no state"])
def test_an_unreadable_state_is_unknown(subnetctl: Subnetctl, estate: Estate, fault: str):
    estate.scope(STATES, estate.policy(), estate.cloud.claim("web", estate.network))
    assert estate.decisions()[estate.by_hand] == "apply"

    path = subnetctl.write(NET, ENCRYPTED if fault == "encrypted" else estate.text[:200])
    if fault == "larger than the limit":
        os.truncate(path, 129 << 20)
    elif fault == "no state":
        path.unlink()

    assert fault in subnetctl("inventory").stderr
    assert estate.findings() == {"state_unreadable": [NET]}
    decisions = estate.decisions()
    assert (decisions[estate.built], decisions[estate.by_hand]) == ("skipped", "deferred")
    subnetctl.apply()
    assert estate.cloud.ranges(estate.network)["web-a"] == "10.0.2.0/24"


def test_an_unreadable_state_is_reported_until_it_is_ignored(subnetctl: Subnetctl, estate: Estate):
    other = "stacks/app/terraform.tfstate"
    for path in NET, other:
        subnetctl.write(path, ENCRYPTED)

    [finding] = subnetctl.json("check", "--rule", "not_in_code", code=2)["findings"]
    assert (finding["rule"], finding["resource_ids"]) == ("state_unreadable", [other, NET])

    ignore = table("[[checks.ignore]]", rule="state_unreadable", resource=other, reason="known")
    estate.scope(STATES, ignore)
    assert estate.findings() == {"state_unreadable": [NET]}


def test_imports_and_sheets_mind_a_state(subnetctl: Subnetctl, estate: Estate):
    sheet = subnetctl.write("s.csv", "CIDR,Team\n10.0.0.0/24,app\n10.0.1.0/24,lab\n")
    emitted = subnetctl("compare", sheet, "--emit-imports", code=2).stdout
    assert f'# resource = "{estate.built}"' in emitted
    assert f'\nresource = "{estate.by_hand}"' in emitted

    estate.scope(STATES, estate.cloud.import_(estate.built, owner="app"))
    assert [it["reason"] for it in subnetctl.json("plan")["warnings"]] == ["terraform"]

    subnetctl.write(NET, ENCRYPTED)
    emitted = subnetctl("compare", sheet, "--emit-imports", code=2).stdout
    assert f'# resource = "{estate.by_hand}"' in emitted


def test_an_azure_subnet_s_tags_are_its_network_s(subnetctl: Subnetctl, azure):
    estate = Estate(subnetctl, AzureCloud(azure))
    estate.scope(STATES, estate.policy())
    assert set(estate.decisions().values()) == {"skipped"}


def test_cloudformation_and_pulumi_need_no_state(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    estate = Estate(subnetctl, cloud)
    cloud.tag_subnet(estate.built, {"aws:cloudformation:stack-name": "net"})
    aws.cloudtrail.record_creation(
        estate.by_hand,
        f"arn:aws:iam::{cloud.account_id}:user/ci",
        account=cloud.account_id,
        region=cloud.region,
        user_agent="APN/1.0 Pulumi/1.0",
    )
    estate.scope(estate.policy())

    decisions = estate.decisions()
    assert (decisions[estate.built], decisions[estate.by_hand]) == ("skipped", "skipped")
    assert [it["tool"] for it in estate.managers().values()] == ["cloudformation", "pulumi"]


def test_states_in_a_bucket(subnetctl: Subnetctl, aws: Aws):
    estate = Estate(subnetctl, AwsCloud(aws))
    s3 = aws.client("s3")
    s3.create_bucket(Bucket="states", CreateBucketConfiguration={"LocationConstraint": REGION})
    for key, text in {
        "net/state": estate.text,
        "net/state.tflock": "{}",
        "env:/lab/net/state": state(resource("aws_subnet.lab", estate.by_hand)),
    }.items():
        s3.put_object(Bucket="states", Key=key, Body=text.encode())

    def sources(location: str, **keys: bool) -> list[str]:
        estate.scope(table("[[terraform]]", state=location, **keys))
        states = subnetctl.json("inventory")["states"]
        assert [it["error"] for it in states if it["error"]] == []
        return [it["source"].removeprefix("s3://states/") for it in states]

    assert sources("s3://states/net/state", workspaces=False) == ["net/state"]
    for location in ("s3://states/net/state", "s3://states/net/", "s3://states"):
        assert sources(location) == ["env:/lab/net/state", "net/state"]

    # What has not changed is listed, and not fetched again.
    before = len(aws.calls("s3:*"))
    assert estate.managers()[estate.by_hand]["address"] == "aws_subnet.lab"
    assert len(aws.calls("s3:*")) - before == 2
    assert aws.calls(writes=True) == []

    aws.on("s3:*").deny()
    assert list(estate.findings()) == ["state_unreadable"]
    assert estate.managers()[estate.built]["address"] == estate.address

    before = len(aws.calls("s3:*"))
    estate.scope(
        table("[[terraform]]", state="s3://states"), estate.cloud.claim("web", estate.network)
    )
    subnetctl.apply()
    assert len(aws.calls("s3:*")) == before


def test_states_in_cloud_storage(subnetctl: Subnetctl, gcp: Gcp):
    estate = Estate(subnetctl, GcpCloud(gcp))
    gcp.storage.add_bucket("states")
    gcp.page_size = 2
    for name, text in {
        "net/default.tfstate": estate.text,
        "net/default.tflock": "{}",
        "net/lab.tfstate": state(resource("google_compute_subnetwork.lab", estate.by_hand)),
        "other/default.tfstate": ENCRYPTED,
    }.items():
        gcp.storage.write("states", name, text.encode())

    for location in ("gs://states/net/default.tfstate", "gs://states/net/"):
        estate.scope(table("[[terraform]]", state=location))
        assert [it["source"] for it in estate.managers().values()] == [
            "gs://states/net/default.tfstate",
            "gs://states/net/lab.tfstate",
        ]
    assert gcp.calls(writes=True) == []

    # What has not changed is not fetched again, but by `doctor`.
    gcp.on("storage.objects.get").deny()
    assert estate.findings() == {}
    [cause] = [it for it in subnetctl.json("doctor", code=1)["causes"] if not it["optional"]]
    assert (len(cause["subjects"]), "may read it" in cause["fix"]) == (2, True)

    gcp.on("storage.objects.list").deny()
    assert list(estate.findings()) == ["state_unreadable"]


def test_doctor_tries_each_state(subnetctl: Subnetctl, estate: Estate):
    checks = subnetctl.json("doctor")["checks"]
    assert (checks[-1]["subject"], checks[-1]["ok"]) == (f"state {NET}", True)

    subnetctl.write(NET, ENCRYPTED)
    result = subnetctl("doctor", code=1)
    assert "fix: point `state` at what `tofu state pull` prints" in result.stdout
    assert SECRET not in str(result)


def test_subnets_inside_an_azure_network_s_resource(subnetctl: Subnetctl, azure: Azure):
    estate = Estate(subnetctl, AzureCloud(azure))

    def network(*names: str) -> Any:
        listed = [{"name": name, "security_group": SECRET} for name in names]
        return resource("azurerm_virtual_network.main", estate.network, subnet=listed)

    subnetctl.write(NET, state(network("App")))
    assert estate.findings() == {
        "not_in_code": [estate.by_hand],
        "maybe_not_in_code": [estate.network, estate.built],
    }
    subnetctl.write(NET, state(network("app", "lab")))
    subnetctl("check")

    # Beside a subnet of its own, the list is only what a refresh has found.
    subnetctl.write(NET, state(network("app", "lab"), resource("azurerm_subnet.a", estate.built)))
    assert estate.findings() == {"not_in_code": [estate.by_hand]}

    body = {"properties": {"subnets": [{"name": "app"}]}}
    kind = "Microsoft.Network/virtualNetworks@2024-05-01"
    subnetctl.write(NET, state(resource("azapi_resource.n", estate.network, type=kind, body=body)))
    assert estate.findings() == {"not_in_code": [estate.by_hand]}


def test_an_auto_mode_network_brings_its_subnetworks(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = gcp.estate.add_network("auto", autoCreateSubnetworks=True)
    automatic = cloud.add_subnet(network, "auto", "10.156.0.0/20")
    by_hand = cloud.add_subnet(network, "lab", "10.0.1.0/24")
    address = "google_compute_network.main"
    subnetctl.write(NET, state(resource(address, network, auto_create_subnetworks=True)))
    subnetctl.scope(cloud.account(), STATES, required_tags=[])

    [finding] = subnetctl.json("check", code=2)["findings"]

    assert (finding["rule"], finding["resource_ids"]) == ("not_in_code", [by_hand])
    rows = {row["id"]: row["managed_by"] for row in subnetctl.json("inventory")["subnets"]}
    assert rows[automatic]["address"] == address
    assert address not in subnetctl("adopt", "auto", "--format", "moved", code=None).stdout
