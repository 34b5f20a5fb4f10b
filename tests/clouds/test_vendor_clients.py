"""The clouds' own clients against the emulators, so that these answer to more than subnetctl."""

import json
import subprocess
import uuid

import boto3
import pytest
from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.policies import HeadersPolicy
from azure.mgmt.network import NetworkManagementClient
from azure.mgmt.network.models import QueryRequestOptions, Subnet
from botocore.config import Config
from botocore.exceptions import ClientError
from google.api_core import exceptions
from google.cloud import compute_v1, resourcemanager_v3
from google.oauth2.credentials import Credentials
from google.pubsub_v1 import SubscriberClient
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport
from grpc import insecure_channel

from emulators.aws import HUB, SPOKE, Aws
from emulators.aws import REGION as AWS_REGION
from emulators.azure import GROUP, SUBSCRIPTION, Azure
from emulators.gcp import ORGANIZATION, PROJECT, REGION, Gcp
from emulators.gcp.pubsub import PubSub
from harness import Subnetctl, find_program
from harness.clouds import AwsCloud, AzureCloud, GcpCloud


def google(client: type, gcp: Gcp):
    options = {"api_endpoint": gcp.url}
    return client(credentials=Credentials(gcp.TOKEN), client_options=options, transport="rest")


def insert(gcp: Gcp, request_id: str | None = None, **subnet: object) -> compute_v1.Operation:
    request = compute_v1.InsertSubnetworkRequest(
        project=PROJECT, region=REGION, request_id=request_id, subnetwork_resource=subnet
    )
    # The poller behind `insert` forgets the endpoint, and would call the real Compute.
    operation = google(compute_v1.SubnetworksClient, gcp).insert_unary(request)
    operations = google(compute_v1.RegionOperationsClient, gcp)
    return operations.wait(project=PROJECT, region=REGION, operation=operation.name)


class TestGoogle:
    def test_lists_across_pages(self, gcp: Gcp):
        prod, other = gcp.estate.add_network("prod"), gcp.estate.add_network("other")
        gcp.estate.peer(prod, other)
        web = gcp.estate.add_subnet(prod, "web", "10.0.0.0/24", secondary={"pods": "10.4.0.0/22"})
        gcp.estate.add_subnet(other, "far", "10.1.0.0/24", region="us-east1")
        gcp.estate.add_private_service_range(prod, "sql", "172.17.0.0/20")
        gcp.estate.used[web, "pods"] = 24
        gcp.page_size, gcp.empty_pages = 1, True

        networks = google(compute_v1.NetworksClient, gcp)
        routes = networks.list_peering_routes(
            {
                "project": PROJECT,
                "network": "prod",
                "peering_name": "to-other",
                "direction": "INCOMING",
                "region": REGION,
            }
        )
        scopes = google(compute_v1.SubnetworksClient, gcp).aggregated_list(
            {"project": PROJECT, "views": "WITH_UTILIZATION"}
        )
        subnets = {(scope, s.name): s for scope, listed in scopes for s in listed.subnetworks}
        [address] = google(compute_v1.GlobalAddressesClient, gcp).list(project=PROJECT)

        assert [network.name for network in networks.list(project=PROJECT)] == ["prod", "other"]
        assert [route.dest_range for route in routes] == ["10.1.0.0/24"]
        assert set(subnets) == {(f"regions/{REGION}", "web"), ("regions/us-east1", "far")}
        usage = subnets[f"regions/{REGION}", "web"].utilization_details.ipv4_utilizations
        assert [(u.range_name, u.total_free_ip) for u in usage] == [("", 252), ("pods", 1000)]
        assert (address.address, address.prefix_length) == ("172.17.0.0", 20)

    def test_creates_once_with_tags(self, gcp: Gcp):
        network = gcp.estate.add_network("prod")
        gcp.tags.define("hs-owner", "team-web")
        tags = {"resource_manager_tags": {"123456789012/hs-owner": "team-web"}}
        request_id = str(uuid.uuid4())

        for _ in range(2):
            insert(
                gcp,
                request_id,
                name="web",
                network=network,
                ip_cidr_range="10.0.0.0/24",
                params=tags,
            )

        [subnet] = GcpCloud(gcp).subnets(network)
        assert (subnet.cidr, subnet.tags) == ("10.0.0.0/24", {"hs-owner": "team-web"})

    def test_is_told_of_an_overlap_at_once_or_by_the_operation(self, gcp: Gcp):
        network = gcp.estate.add_network("prod")
        gcp.estate.add_subnet(network, "old", "10.0.0.0/20")
        subnet = {"name": "web", "network": network, "ip_cidr_range": "10.0.1.0/24"}

        with pytest.raises(exceptions.BadRequest, match="conflicts with existing subnetwork"):
            insert(gcp, **subnet)
        gcp.inserts.conflicts_in_operation = True
        operation = insert(gcp, **subnet)

        assert operation.status == compute_v1.Operation.Status.DONE
        assert [error.code for error in operation.error.errors] == ["INVALID_USAGE"]
        assert len(gcp.estate.subnets) == 1

    @pytest.mark.parametrize("done_at_once", [True, False])
    def test_binds_a_tag_beside_an_inherited_one(self, gcp: Gcp, done_at_once: bool):
        network = gcp.estate.add_network("prod")
        gcp.tags.set(ORGANIZATION, {"hs-env": "prod"})
        gcp.tags.define("hs-owner", "team-web", parent=f"projects/{PROJECT}")
        gcp.tags.done_at_once = done_at_once
        number = gcp.estate.networks[network]["id"]
        parent = f"//compute.googleapis.com/projects/{PROJECT}/global/networks/{number}"
        value = google(resourcemanager_v3.TagValuesClient, gcp).get_namespaced_tag_value(
            name=f"{PROJECT}/hs-owner/team-web"
        )
        bindings = google(resourcemanager_v3.TagBindingsClient, gcp)

        bindings.create_tag_binding(
            tag_binding={"parent": parent, "tag_value": value.name}
        ).result()

        effective = bindings.list_effective_tags(parent=parent)
        assert {tag.namespaced_tag_value: tag.inherited for tag in effective} == {
            "123456789012/hs-env/prod": True,
            f"{PROJECT}/hs-owner/team-web": False,
        }

    def test_lists_what_connects_a_network(self, gcp: Gcp):
        prod, other = gcp.estate.add_network("prod"), gcp.estate.add_network("other")
        gcp.estate.add_subnet(other, "far", "10.1.0.0/24")
        gcp.estate.join_hub(f"projects/{PROJECT}/locations/global/hubs/core", prod, other)
        gcp.estate.add_interconnect_range(prod, "ipsec", "10.9.0.0/29")
        gcp.estate.add_other("vpnGateways", "office", network=prod)

        routes = google(compute_v1.RoutesClient, gcp).list(project=PROJECT)
        addresses = google(compute_v1.AddressesClient, gcp).aggregated_list(project=PROJECT)
        gateways = google(compute_v1.VpnGatewaysClient, gcp).aggregated_list(project=PROJECT)

        assert [route.dest_range for route in routes if route.next_hop_hub] == ["10.1.0.0/24"]
        [address] = dict(iter(addresses))[f"regions/{REGION}"].addresses
        assert (address.purpose, address.prefix_length) == ("IPSEC_INTERCONNECT", 29)
        [gateway] = dict(iter(gateways))[f"regions/{REGION}"].vpn_gateways
        assert gateway.network.endswith(prod)

    def test_walks_the_hierarchy(self, gcp: Gcp):
        gcp.hierarchy.add_project("nested", gcp.hierarchy.add_folder("teams"))
        projects = google(resourcemanager_v3.ProjectsClient, gcp)

        [folder] = google(resourcemanager_v3.FoldersClient, gcp).list_folders(parent=ORGANIZATION)
        [project] = projects.list_projects(parent=folder.name)

        [organization] = google(resourcemanager_v3.OrganizationsClient, gcp).search_organizations()
        assert organization.name == ORGANIZATION
        assert (project.project_id, project.state.name) == ("nested", "ACTIVE")
        assert {p.project_id for p in projects.search_projects()} == {PROJECT, "nested"}

    def test_pulls_until_it_acknowledges(self, pubsub: PubSub):
        name = pubsub.add_subscription(f"projects/{PROJECT}/subscriptions/events")
        pubsub.publish(name, b"changed")
        pubsub.ack_deadline = 0
        transport = SubscriberGrpcTransport(channel=insecure_channel(pubsub.address))

        with SubscriberClient(transport=transport) as client:
            client.pull(subscription=name, max_messages=10)
            [again] = client.pull(subscription=name, max_messages=10).received_messages
            client.acknowledge(subscription=name, ack_ids=[again.ack_id])

        assert again.message.data == b"changed"
        assert pubsub.subscriptions[name] == []

    def test_sees_what_subnetctl_made(self, subnetctl: Subnetctl, gcp: Gcp):
        cloud = GcpCloud(gcp)
        network = cloud.add_network("prod", "10.0.0.0/16")
        subnetctl.scope(cloud.account(), cloud.claim("web", network))
        subnetctl.apply()

        [subnet] = google(compute_v1.SubnetworksClient, gcp).list(project=PROJECT, region=REGION)
        [tag] = google(resourcemanager_v3.TagBindingsClient, gcp).list_effective_tags(
            parent=f"//compute.googleapis.com/projects/{PROJECT}/regions/{REGION}"
            f"/subnetworks/{subnet.id}"
        )

        assert (subnet.name, subnet.ip_cidr_range) == ("web", "10.0.0.0/24")
        assert subnet.description == "hs-claim=acme/web;hs-managed-by=subnetctl"
        assert tag.namespaced_tag_value == "123456789012/hs-owner/team-web"


class TestMicrosoft:
    @pytest.fixture
    def client(self, azure: Azure) -> NetworkManagementClient:
        # The usual policy takes its token from a credential, and sends it over TLS only.
        bearer = HeadersPolicy({"Authorization": f"Bearer {azure.TOKEN}"})
        return NetworkManagementClient(
            object(),
            SUBSCRIPTION,
            base_url=azure.url,
            authentication_policy=bearer,
            polling_interval=0.02,
        )

    def test_lists_across_pages(self, azure: Azure, client: NetworkManagementClient):
        hub = azure.estate.add_network("hub", "10.0.0.0/16", {"hs-env": "prod"})
        azure.estate.peer(hub, azure.estate.add_network("spoke", "10.1.0.0/16", group="other"))
        azure.estate.add_subnet(hub, "web", ["10.0.1.0/24", "10.0.2.0/24"], used=7)
        azure.estate.add_subnet(hub, "GatewaySubnet", "10.0.0.0/27")
        azure.page_size, azure.empty_pages = 1, True

        first, second = client.virtual_networks.list_all()
        usage = client.virtual_networks.list_usage(GROUP.upper(), "hub")

        assert (first.id, first.tags, second.name) == (hub, {"hs-env": "prod"}, "spoke")
        assert first.subnets[0].address_prefixes == ["10.0.1.0/24", "10.0.2.0/24"]
        assert first.virtual_network_peerings[0].remote_virtual_network.id == second.id
        assert [(u.current_value, u.limit) for u in usage] == [(7, 502), (-1, -1)]
        assert [network.name for network in client.virtual_networks.list("other")] == ["spoke"]

    def test_lists_hubs_and_meshes(self, azure: Azure, client: NetworkManagementClient):
        hub = azure.topology.add_hub("West", "10.1.0.0/23")
        mesh = azure.topology.add_mesh("all", azure.estate.add_network("spoke", "10.0.0.0/16"))

        hubs = client.virtual_hubs.list()
        effective = client.list_network_manager_effective_connectivity_configurations(
            GROUP, "spoke", QueryRequestOptions()
        )

        assert [(it.id, it.address_prefix) for it in hubs] == [(hub, "10.1.0.0/23")]
        assert [it.id for it in effective.value] == [mesh]

    def test_lists_a_managers_pools(self, azure: Azure, client: NetworkManagementClient):
        manager = azure.ipam.add_manager("Central")
        azure.ipam.add_pool(manager, "all", "10.0.0.0/8", "fd00::/48")
        for number in range(50):
            azure.ipam.add_pool(manager, f"team-{number}", f"10.{number}.0.0/16", parent="all")

        top, *teams = (it.properties for it in client.ipam_pools.list(GROUP, "central"))

        assert top.address_prefixes == ["10.0.0.0/8", "fd00::/48"]
        assert [it.parent_pool_name for it in teams] == ["all"] * 50
        assert len(azure.calls("IpamPools_List")) == 2
        with pytest.raises(HttpResponseError, match="ParentResourceNotFound"):
            list(client.ipam_pools.list(GROUP, "other"))

    def test_sees_the_case_that_it_last_sent(self, azure: Azure, client: NetworkManagementClient):
        azure.estate.add_network("HUB", "10.0.0.0/16")
        assert client.virtual_networks.get(GROUP, "hub").name == "HUB"

        put(client, "web", "10.0.0.0/24").result(timeout=30)

        assert client.virtual_networks.get(GROUP, "HUB").name == "hub"

    def test_creates_and_polls(self, azure: Azure, client: NetworkManagementClient):
        azure.estate.add_network("hub", "10.0.0.0/16")

        made = put(client, "web", "10.0.0.0/24").result(timeout=30)

        assert (made.address_prefix, made.provisioning_state) == ("10.0.0.0/24", "Succeeded")
        assert azure.calls("Operations_Get")

    @pytest.mark.parametrize(
        ("name", "cidr", "code"),
        [
            ("web", "10.0.0.128/25", "NetcfgSubnetRangesOverlap"),
            ("web", "10.1.0.0/24", "NetcfgSubnetRangeOutsideVnet"),
            ("web", "10.0.1.0/30", "NetcfgInvalidSubnet"),
            ("OLD", "10.0.1.0/24", "PreconditionFailed"),
        ],
    )
    def test_is_refused(
        self, azure: Azure, client: NetworkManagementClient, name: str, cidr: str, code: str
    ):
        azure.estate.add_subnet(
            azure.estate.add_network("hub", "10.0.0.0/16"), "old", "10.0.0.0/24"
        )

        with pytest.raises(HttpResponseError, match=code):
            put(client, name, cidr, headers={"If-None-Match": "*"})

    def test_finds_the_network_busy(self, azure: Azure, client: NetworkManagementClient):
        azure.estate.add_network("hub", "10.0.0.0/16")
        azure.networks.seconds = 60
        put(client, "web", "10.0.0.0/24", polling=False)

        with pytest.raises(HttpResponseError, match="AnotherOperationInProgress"):
            put(client, "db", "10.0.1.0/24")

    @pytest.mark.parametrize("status", ["Failed", "Canceled"])
    def test_sees_an_operation_fail(
        self, azure: Azure, client: NetworkManagementClient, status: str
    ):
        azure.estate.add_network("hub", "10.0.0.0/16")
        azure.networks.fail_next("InternalServerError", "It went wrong.", status=status)

        with pytest.raises(HttpResponseError, match="It went wrong"):
            put(client, "web", "10.0.0.0/24").result(timeout=30)

    def test_sees_what_subnetctl_made(
        self, subnetctl: Subnetctl, azure: Azure, client: NetworkManagementClient
    ):
        cloud = AzureCloud(azure)
        network = cloud.add_network("hub", "10.0.0.0/16")
        subnetctl.scope(cloud.account(), cloud.claim("web", network))
        subnetctl.apply()

        hub = client.virtual_networks.get(GROUP, "hub")

        assert [(s.name, s.address_prefix) for s in hub.subnets] == [("web", "10.0.0.0/24")]
        assert hub.tags == {
            "hs-subnet-web": "hs-claim=acme/web;hs-managed-by=subnetctl;hs-owner=team-web"
        }


def put(client: NetworkManagementClient, name: str, cidr: str, **options: object):
    subnet = Subnet(address_prefix=cidr)
    return client.subnets.begin_create_or_update(GROUP, "hub", name, subnet, **options)


class TestAmazon:
    @pytest.fixture
    def ec2(self, aws: Aws):
        return boto3.client(
            "ec2",
            AWS_REGION,
            endpoint_url=aws.url,
            config=Config(retries={"total_max_attempts": 2}),
            **{name.lower(): value for name, value in aws.credentials(HUB).items()},
        )

    def test_lists_across_pages_and_a_throttle(self, aws: Aws, ec2):
        aws.remove_default_network()
        network = aws.add_network("10.0.0.0/16")
        subnets = [aws.add_subnet(network, f"10.0.{n}.0/24") for n in range(3)]
        aws.page_size, aws.empty_pages = 2, True
        aws.on("ec2:DescribeSubnets", skip=1, times=1).throttle()

        pages = ec2.get_paginator("describe_subnets").paginate()

        listed = [[subnet["SubnetId"] for subnet in page["Subnets"]] for page in pages]
        assert listed == [[], subnets[:2], subnets[2:]]
        assert [call.status for call in aws.log] == [200, 503, 200, 200]

    def test_lists_its_own_pools_and_those_shared_with_it(self, aws: Aws, ec2):
        own = aws.ipam.add_pool(HUB, AWS_REGION, "10.0.0.0/12", description="R&D")
        own.provision(None, "pending-provision")
        aws.ipam.add_pool(SPOKE, AWS_REGION, "10.16.0.0/16", shared_with=[HUB])
        hidden = aws.ipam.add_pool(SPOKE, AWS_REGION, "10.16.0.0/12")
        aws.page_size, aws.empty_pages = 1, True

        pools = ec2.get_paginator("describe_ipam_pools").paginate().search("IpamPools")
        blocks = ec2.get_paginator("get_ipam_pool_cidrs").paginate(IpamPoolId=own.id)

        assert [(it["OwnerId"], it["IpamRegion"], it.get("Description")) for it in pools] == [
            (HUB, AWS_REGION, "R&D"),
            (SPOKE, AWS_REGION, None),
        ]
        assert [(it.get("Cidr"), it["State"]) for it in blocks.search("IpamPoolCidrs")] == [
            ("10.0.0.0/12", "provisioned"),
            (None, "pending-provision"),
        ]
        with pytest.raises(ClientError, match=r"InvalidIpamPoolId\.NotFound"):
            ec2.get_ipam_pool_cidrs(IpamPoolId=hidden.id)

    def test_is_held_to_its_session_policy(self, aws: Aws):
        pool = aws.ipam.add_pool(SPOKE, AWS_REGION, "10.0.0.0/12")
        allowed = {"Effect": "Allow", "Action": "ec2:Describe*", "Resource": "*"}
        own = {name.lower(): value for name, value in aws.credentials(HUB).items()}
        keys = boto3.client("sts", AWS_REGION, endpoint_url=aws.url, **own).assume_role(
            RoleArn=f"arn:aws:iam::{SPOKE}:role/read",
            RoleSessionName="narrowed",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]}),
        )["Credentials"]
        session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
        ec2 = session.client("ec2", AWS_REGION, endpoint_url=aws.url)

        assert [it["IpamPoolId"] for it in ec2.describe_ipam_pools()["IpamPools"]] == [pool.id]
        with pytest.raises(ClientError, match="no session policy allows"):
            ec2.get_ipam_pool_cidrs(IpamPoolId=pool.id)

    def test_retries_into_its_own_subnet_after_a_lost_reply(self, aws: Aws, ec2):
        network = aws.add_network("10.0.0.0/16")
        aws.on("ec2:CreateSubnet", times=1).lose_reply()

        with pytest.raises(ClientError, match=r"InvalidSubnet\.Conflict"):
            ec2.create_subnet(VpcId=network, CidrBlock="10.0.0.0/24")

        assert [subnet.cidr for subnet in AwsCloud(aws).subnets(network)] == ["10.0.0.0/24"]

    def test_is_refused_a_subnet_that_is_too_small(self, aws: Aws, ec2):
        with pytest.raises(ClientError, match=r"InvalidSubnet\.Range"):
            ec2.create_subnet(VpcId=aws.add_network("10.0.0.0/16"), CidrBlock="10.0.0.0/29")

    def test_does_not_find_a_new_subnet_at_once(self, aws: Aws, ec2):
        aws.ec2.hide_new_subnets_for = 1
        made = ec2.create_subnet(VpcId=aws.add_network("10.0.0.0/16"), CidrBlock="10.0.0.0/24")
        ids = [made["Subnet"]["SubnetId"]]

        with pytest.raises(ClientError, match=r"InvalidSubnetID\.NotFound"):
            ec2.describe_subnets(SubnetIds=ids)

        assert len(ec2.describe_subnets(SubnetIds=ids)["Subnets"]) == 1

    def test_sees_what_subnetctl_made(
        self, subnetctl: Subnetctl, aws: Aws, environment: dict[str, str]
    ):
        cloud = AwsCloud(aws)
        network = cloud.add_network("prod", "10.0.0.0/16")
        subnetctl.scope(cloud.account(), cloud.claim("web", network))
        subnetctl.apply()

        command = [find_program("aws"), "ec2", "describe-subnets"]
        [subnet] = json.loads(subprocess.check_output(command, env=environment))["Subnets"]

        assert subnet["CidrBlock"] == "10.0.0.0/24"
        assert {"Key": "hs/claim", "Value": "acme/web"} in subnet["Tags"]
