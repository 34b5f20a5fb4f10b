"""The deploy templates against the calls that the code makes, both ways."""

import re
from fnmatch import fnmatch
from pathlib import Path

import pytest
from cfnlint.decode import cfn_yaml

from emulators.aws import REGION, SPOKE, Aws
from harness import Subnetctl, table
from stack.test_examples import granted

PROVIDERS = Path(__file__).parents[2] / "providers"

# How each provider names a call, for its logs and metrics. The doctors also name permissions.
CALLS = {
    "aws": r'(?:call!|list!|probe!|calls\s*\.\w+)\((?:\s*[&\w.]+,|\s*"[a-z0-9]+",)+\s*"([A-Z]\w+)"',
    "gcp": r'\.(?:call|pages|rest\w*|list_\w+|run|once)\((?:&[\w.()]+,)?\s*"([\w.]+)"',
    "azure": r'(?:OPERATION: &str =|\.(?:get|list\w*|send|once)\((?:[&\w.]+,)?)\s*"(\w+\.\w+)"',
}

# What a call needs. On AWS that is the action of the same name. An empty list means no permission,
# or a predefined role that docs/permissions.md names.
NEEDS = {
    "aws": {"GetCallerIdentity": []},
    "gcp": {
        **{
            f"{it}.aggregatedList": [f"compute.{it}.list"]
            for it in (
                "forwardingRules",
                "instances",
                "interconnectAttachments",
                "routers",
                "targetVpnGateways",
                "vpnGateways",
                "vpnTunnels",
            )
        },
        "effectiveTags.list": [
            "compute.addresses.listEffectiveTags",
            "compute.firewalls.listEffectiveTags",
            "compute.globalAddresses.listEffectiveTags",
            "compute.routers.listEffectiveTags",
            "compute.routes.listEffectiveTags",
            "compute.networks.listEffectiveTags",
            "compute.subnetworks.listEffectiveTags",
        ],
        "connectors.list": ["vpcaccess.connectors.list"],
        "entries.list": ["logging.logEntries.list"],
        "firewalls.list": ["compute.firewalls.list"],
        "folders.get": ["resourcemanager.folders.get"],
        "folders.list": ["resourcemanager.folders.list"],
        "generateAccessToken": [],
        # It lists the global addresses too.
        "addresses.aggregatedList": ["compute.addresses.list", "compute.globalAddresses.list"],
        "internalRanges.list": ["networkconnectivity.internalRanges.list"],
        "locations.list": ["vpcaccess.locations.list"],
        "networks.get": ["compute.networks.get"],
        "networks.list": ["compute.networks.list"],
        "networks.listPeeringRoutes": ["compute.networks.listPeeringRoutes"],
        "operations.get": [],
        "organizations.search": ["resourcemanager.organizations.get"],
        "projects.get": ["compute.projects.get", "resourcemanager.projects.get"],
        "projects.list": ["resourcemanager.projects.list"],
        "projects.search": ["resourcemanager.projects.get"],
        "projects.testIamPermissions": [],
        "regionOperations.get": ["compute.regionOperations.get"],
        "routers.getRouterStatus": ["compute.routers.get"],
        "routes.list": ["compute.routes.list"],
        "searchAllResources": ["cloudasset.assets.searchAllResources", "serviceusage.services.use"],
        "spokes.list": ["networkconnectivity.spokes.list"],
        "spreadsheets.batchUpdate": [],
        "spreadsheets.get": [],
        "subnetworks.aggregatedList": ["compute.subnetworks.list"],
        "subnetworks.get": ["compute.subnetworks.get"],
        "subnetworks.insert": ["compute.subnetworks.create", "compute.networks.updatePolicy"],
        "subscriptions.acknowledge": [],
        "tagBindings.create": [
            "compute.networks.createTagBinding",
            "compute.subnetworks.createTagBinding",
            "resourcemanager.tagValueBindings.create",
        ],
        "tagKeys.getNamespaced": ["resourcemanager.tagKeys.get"],
        "tagKeys.testIamPermissions": [],
        "tagValues.create": ["resourcemanager.tagValues.create"],
        "tagValues.getNamespaced": ["resourcemanager.tagValues.get"],
        "tagValues.testIamPermissions": [],
        "tokeninfo": [],
    },
    "azure": {
        "activityLogs.list": ["Microsoft.Insights/eventtypes/values/read"],
        "bgpConnections.list": ["Microsoft.Network/virtualHubs/bgpConnections/read"],
        "bgpConnections.listLearnedRoutes": [
            "Microsoft.Network/virtualHubs/bgpConnections/learnedRoutes/action"
        ],
        "hubIpConfigurations.list": ["Microsoft.Network/virtualHubs/ipConfigurations/read"],
        "hubRouteTables.list": ["Microsoft.Network/virtualHubs/hubRouteTables/read"],
        "ipamPools.list": ["Microsoft.Network/networkManagers/ipamPools/read"],
        "localNetworkGateways.list": ["Microsoft.Network/localNetworkGateways/read"],
        "networkInterfaces.listAll": ["Microsoft.Network/networkInterfaces/read"],
        "networkInterfaces.listInScaleSet": [
            "Microsoft.Compute/virtualMachineScaleSets/networkInterfaces/read"
        ],
        "networkSecurityGroups.get": ["Microsoft.Network/networkSecurityGroups/read"],
        "operationResults.get": ["Microsoft.Network/locations/operationResults/read"],
        "operations.get": ["Microsoft.Network/locations/operations/read"],
        "p2sVpnGateways.get": ["Microsoft.Network/p2sVpnGateways/read"],
        "permissions.list": ["Microsoft.Authorization/permissions/read"],
        "queue.deleteMessage": [],
        "queue.receiveMessages": [],
        "resources.list": ["Microsoft.Resources/subscriptions/resources/read"],
        "resources.listByResourceGroup": [
            "Microsoft.Resources/subscriptions/resourceGroups/resources/read"
        ],
        "routeTables.get": ["Microsoft.Network/routeTables/read"],
        "routeTables.listAll": ["Microsoft.Network/routeTables/read"],
        "subnets.createOrUpdate": [
            "Microsoft.Network/virtualNetworks/subnets/write",
            "Microsoft.Network/networkSecurityGroups/join/action",
            "Microsoft.Network/routeTables/join/action",
        ],
        "subnets.get": ["Microsoft.Network/virtualNetworks/subnets/read"],
        "subscriptions.list": ["Microsoft.Resources/subscriptions/read"],
        "tags.updateAtScope": ["Microsoft.Resources/tags/write"],
        "virtualHubs.get": ["Microsoft.Network/virtualHubs/read"],
        "virtualHubs.getEffectiveRoutes": ["Microsoft.Network/virtualHubs/effectiveRoutes/action"],
        "virtualHubs.list": ["Microsoft.Network/virtualHubs/read"],
        "virtualNetworkGateways.get": ["Microsoft.Network/virtualNetworkGateways/read"],
        "virtualNetworkGateways.getLearnedRoutes": [
            "Microsoft.Network/virtualNetworkGateways/getLearnedRoutes/action"
        ],
        "virtualNetworks.get": ["Microsoft.Network/virtualNetworks/read"],
        "virtualNetworks.list": ["Microsoft.Network/virtualNetworks/read"],
        "virtualNetworks.listConnectivity": [
            "Microsoft.Network/virtualNetworks/"
            "listNetworkManagerEffectiveConnectivityConfigurations/read"
        ],
        "virtualNetworks.listUsage": ["Microsoft.Network/virtualNetworks/usages/read"],
        "vpnSites.list": ["Microsoft.Network/vpnSites/read"],
    },
}

# The object_store crate makes these, for the ledger, liveness objects and Terraform's states.
BUCKET = {"s3:GetObject", "s3:ListBucket", "s3:PutObject"}
# No call has these names: AWS checks them in the course of another.
ASSUMING = {"sts:SetSourceIdentity", "sts:TagSession"}
ENCRYPTING = {"kms:Decrypt", "kms:GenerateDataKey"}


def calls(provider: str) -> set[str]:
    sources = (PROVIDERS / provider / "src").rglob("*.rs")
    return {call for path in sources for call in re.findall(CALLS[provider], path.read_text())}


def grants(provider: str, files: str = "*") -> set[str]:
    """Without what goes to EventBridge, and what test_ledger_permissions.py looks at."""
    templates = (PROVIDERS / provider / "deploy").glob(files)
    kept = [it for it in templates if not it.name.startswith(("events", "ledger"))]
    return set().union(*map(granted, kept))


def test_aws_grants_exactly_what_is_called():
    called = grants("aws") - BUCKET - ASSUMING - ENCRYPTING
    assert {it.partition(":")[2] for it in called} == calls("aws") - set(NEEDS["aws"])


@pytest.mark.parametrize("role", ["read", "write", "tag"])
def test_session_tags_and_a_source_identity_need_no_external_id(role: str):
    template = cfn_yaml.load(str(PROVIDERS / f"aws/deploy/{role}-role.yaml"))
    trust = template["Resources"]["Role"]["Properties"]["AssumeRolePolicyDocument"]
    assuming, passing_on = trust["Statement"]

    assert set(passing_on["Action"]) == ASSUMING
    assert passing_on["Principal"] == assuming["Principal"]
    assert "Condition" not in passing_on
    assert "Condition" in assuming
    assert grants("aws", "hub-policy.yaml") >= ASSUMING


@pytest.mark.parametrize("provider", ["gcp", "azure"])
def test_the_roles_grant_exactly_what_is_called(provider: str):
    assert calls(provider) == set(NEEDS[provider])
    assert grants(provider) == {it for needed in NEEDS[provider].values() for it in needed}


def test_a_narrowed_session_keeps_all_of_the_read_role():
    source = (PROVIDERS / "aws/src/session.rs").read_text()
    policy = re.search(r'READ_ONLY_POLICY: &str = r#"(.*?)"#', source, re.S)[1]
    allowed = re.findall(r'"([a-z0-9]+:[\w*]+)"', policy)
    needed = grants("aws", "read-role.yaml") - {"sts:AssumeRole", *ASSUMING}
    assert {it for it in needed if not any(fnmatch(it, pattern) for pattern in allowed)} == set()


def test_each_aws_role_is_used_only_as_its_template_allows(subnetctl: Subnetctl, aws: Aws):
    roles = {name: f"arn:aws:iam::{SPOKE}:role/subnetctl-{name}" for name in ("read", "write")}
    network = aws.add_network("10.0.0.0/16", account=SPOKE)
    old = aws.add_subnet(network, "10.0.0.0/24", account=SPOKE)
    aws.ipam.add_pool(SPOKE, REGION, "10.0.0.0/12")
    routes = aws.client("ec2", SPOKE).create_route_table(VpcId=network)["RouteTable"]
    claim = {"network": network, "prefix_length": 24, "route_table": routes["RouteTableId"]}
    subnetctl.scope(
        table("[aws]", regions=[REGION]),
        table("[[aws.accounts]]", id=SPOKE, role_arn=roles["read"], write_role_arn=roles["write"]),
        table("[[external]]", name="ipam", source="aws-ipam", account=SPOKE, region=REGION),
        table("[claims.web]", owner="team-web", **claim),
        table("[[imports]]", resource=old, owner="team-old"),
    )

    subnetctl("doctor")
    subnetctl.apply()
    subnetctl("check", "--deep", code=None)
    subnetctl("triage", network, code=None)
    subnetctl("usage", network)

    for name, role in roles.items():
        used = {call.operation for call in aws.calls(identity=role)} - {"sts:GetCallerIdentity"}
        assert used
        assert used <= grants("aws", f"{name}-role.yaml")
