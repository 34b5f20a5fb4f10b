"""AWS: a proxy in front of Moto that knows who calls what, and can make it go wrong."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import cache
from typing import Any
from xml.etree import ElementTree

import aiohttp
import boto3
from botocore.config import Config
from yarl import URL

from emulators.aws import wire
from emulators.aws.cloud_wan import CloudWan
from emulators.aws.cloudtrail import CloudTrail
from emulators.aws.ec2 import Ec2
from emulators.aws.ipam import Ipam
from emulators.aws.routes import TransitRoutes
from emulators.aws.s3 import S3
from emulators.aws.vpc_routes import VpcRoutes
from emulators.messages import Call, Reply
from emulators.server import Emulator

HUB = "111111111111"
"""The account of the credentials in `Aws.environment`."""
SPOKE = "222222222222"
REGION = "eu-central-1"

_SIGNATURE = re.compile(r"Credential=(?P<key>[^/]+)/\d+/(?P<region>[^/]+)/(?P<service>[^/]+)/")
_READS = ("AssumeRole", "Describe", "Get", "Head", "List", "Lookup", "Receive", "Search")
_HOP_BY_HOP = {"connection", "content-length", "expect", "transfer-encoding"}


class Aws(Emulator):
    """Operations are named as in IAM policies: `ec2:CreateSubnet`, `sts:AssumeRole`."""

    def __init__(self, moto_url: str) -> None:
        super().__init__()
        self.moto_url = moto_url
        self.ec2 = Ec2(self, self._forward)
        self.cloudtrail = CloudTrail(self)
        self.s3 = S3()
        self.transit = TransitRoutes(self)
        self.vpc_routes = VpcRoutes()
        self.cloud_wan = CloudWan(self)
        self.ipam = Ipam(self)
        self.keys: dict[str, str] = {}
        """The access keys that are accepted, and the ARN of the user or role behind each."""
        self.external_ids: dict[str, str] = {}
        """Roles that can be assumed only with this external id."""
        self.disabled_regions: set[tuple[str, str]] = set()
        """Accounts, each with a region that it has not opted in to."""
        self._session_actions: dict[str | None, list[str]] = {}
        """By access key, all that a session's policy leaves it."""

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            **self.credentials(HUB),
        }

    def credentials(self, account: str) -> dict[str, str]:
        """The variables that make a client the user `caller` of an account."""
        key = f"TESTKEY{account}"
        self.keys[key] = f"arn:aws:iam::{account}:user/caller"
        return {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": "not-a-secret-key"}

    def client(self, service: str, account: str = HUB, region: str = REGION) -> Any:
        """A boto3 client straight to Moto: it meets no fault and leaves nothing in the log."""
        return _client(self.moto_url, service, account, region)

    def add_network(
        self,
        cidr: str,
        tags: Mapping[str, str] | None = None,
        *,
        account: str = HUB,
        region: str = REGION,
    ) -> str:
        ec2 = self.client("ec2", account, region)
        return str(ec2.create_vpc(CidrBlock=cidr, **_tagged("vpc", tags))["Vpc"]["VpcId"])

    def add_subnet(
        self,
        network: str,
        cidr: str,
        tags: Mapping[str, str] | None = None,
        *,
        zone: str | None = None,
        account: str = HUB,
        region: str = REGION,
    ) -> str:
        made = self.client("ec2", account, region).create_subnet(
            VpcId=network,
            CidrBlock=cidr,
            AvailabilityZone=zone or f"{region}a",
            **_tagged("subnet", tags),
        )
        return str(made["Subnet"]["SubnetId"])

    def remove_default_network(self, account: str = HUB, region: str = REGION) -> None:
        """Moto, like AWS, starts every region with a default VPC."""
        ec2 = self.client("ec2", account, region)
        for vpc in ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]:
            within = [{"Name": "vpc-id", "Values": [vpc["VpcId"]]}]
            for subnet in ec2.describe_subnets(Filters=within)["Subnets"]:
                ec2.delete_subnet(SubnetId=subnet["SubnetId"])
            ec2.delete_vpc(VpcId=vpc["VpcId"])

    def throttled(self, call: Call) -> Reply:
        return wire.throttled(call).reply

    def denied(self, call: Call) -> Reply:
        return wire.denied(call).reply

    def identify(self, call: Call) -> None:
        if not (signature := _SIGNATURE.search(call.headers.get("Authorization", ""))):
            return
        call.token, call.region = signature["key"], signature["region"]
        call.identity = self.keys.get(signature["key"])
        call.account = call.identity and call.identity.split(":")[4]

        if target := call.headers.get("X-Amz-Target"):
            action = target.rpartition(".")[2]
        elif call.headers.get("Content-Type", "").startswith("application/x-www-form"):
            call.params = call.form
            action = call.params.get("Action", "")
        else:
            action = _rest_action(signature["service"], call)
        call.operation = f"{signature['service']}:{action}"
        call.writes = not action.startswith(_READS) and call.params.get("DryRun") != "true"

    async def perform(self, call: Call) -> Reply:
        if not call.identity or (call.account, call.region) in self.disabled_regions:
            raise wire.unauthenticated(call)
        if not self._session_allows(call):
            raise wire.denied(call, f"because no session policy allows the {call.operation} action")
        if call.operation == "ec2:DescribeIpamPools":
            return self.ipam.describe_pools(call)
        if call.operation == "ec2:GetIpamPoolCidrs":
            return self.ipam.get_pool_cidrs(call)
        if call.operation == "ec2:SearchTransitGatewayRoutes" and self.transit.has_table_of(call):
            return self.transit.search(call)
        if call.operation == "ec2:DescribeRouteTables":
            return self.vpc_routes.show_in(await self.ec2.perform(call))
        if call.operation == "ec2:DescribeTransitGateways":
            return self.transit.show_shared(call, await self.ec2.perform(call))
        if wire.service(call) == "ec2":
            return await self.ec2.perform(call)
        match call.operation:
            case "sts:AssumeRole":
                return await self._assume_role(call)
            case "sts:GetCallerIdentity" if ":user/" in call.identity:
                return _caller_identity(call)
            case "cloudtrail:LookupEvents":
                return self.cloudtrail.lookup(call)
            case "networkmanager:GetCoreNetwork":
                return self.cloud_wan.get_core_network(call)
            case "networkmanager:GetNetworkRoutes":
                return self.cloud_wan.get_network_routes(call)
            case "s3:PutObject":
                self.s3.check_write(call)
            case "organizations:ListAccounts" | "organizations:ListAccountsForParent":
                return await self._list_accounts(call)
        return await self._forward(call, call.body)

    async def start(self) -> None:
        self._http = aiohttp.ClientSession(auto_decompress=False)
        self._turn = asyncio.Lock()
        await super().start()

    async def stop(self) -> None:
        await super().stop()
        await self._http.close()

    async def _assume_role(self, call: Call) -> Reply:
        role = call.params["RoleArn"]
        if (account := role.split(":")[4], call.region) in self.disabled_regions:
            message = f"STS is not activated in this region for account:{account}."
            raise wire.error(call, 403, "RegionDisabledException", message)
        if role in self.external_ids and call.params.get("ExternalId") != self.external_ids[role]:
            raise wire.denied(call)
        reply = await self._forward(call, call.body)
        if reply.status == 200:
            key = ElementTree.fromstring(reply.body).findtext(".//{*}AccessKeyId", "")
            self.keys[key] = role
            if policy := call.params.get("Policy"):
                self._session_actions[key] = _allowed_actions(policy)
        return reply

    def _session_allows(self, call: Call) -> bool:
        allowed = ["sts:GetCallerIdentity", *self._session_actions.get(call.token, ["*"])]
        return any(fnmatchcase(call.operation, it) for it in allowed)

    async def _list_accounts(self, call: Call) -> Reply:
        request = call.json
        request["MaxResults"] = min(request.get("MaxResults", 20), self.page_size or 20)
        reply = await self._forward(call, json.dumps(request).encode())
        # Moto takes no organization for an empty one, but each has its management account.
        if wire.action(call) == "ListAccounts" and json.loads(reply.body).get("Accounts") == []:
            message = "Your account is not a member of an organization."
            raise wire.error(call, 400, "AWSOrganizationsNotInUseException", message)
        return reply

    async def _forward(self, call: Call, body: bytes) -> Reply:
        headers = _end_to_end(call.headers) | {"x-moto-account-id": call.account or HUB}
        url = URL(self.moto_url + call.raw_path, encoded=True)
        # Moto checks and then writes without a lock, so two racing requests could both win.
        # SQS is let through because its long polls would hold up everything else.
        async with (
            nullcontext() if wire.service(call) == "sqs" else self._turn,
            self._http.request(
                call.method,
                url,
                data=body or None,
                headers=headers,
                skip_auto_headers=["Content-Type"],
                allow_redirects=False,
            ) as response,
        ):
            reply = Reply(response.status, await response.read(), _end_to_end(response.headers))
        if call.method == "HEAD":
            reply.headers["Content-Length"] = str(response.content_length or 0)
        return reply


def _allowed_actions(policy: str) -> list[str]:
    """Resources, conditions and denials are not emulated."""
    actions = [it["Action"] for it in json.loads(policy)["Statement"] if it["Effect"] == "Allow"]
    return [name for it in actions for name in ([it] if isinstance(it, str) else it)]


def _caller_identity(call: Call) -> Reply:
    """Moto calls every user `moto`."""
    fields = f"<Arn>{call.identity}</Arn><UserId>user</UserId><Account>{call.account}</Account>"
    result = f"<GetCallerIdentityResult>{fields}</GetCallerIdentityResult>"
    return Reply.xml(f"<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>")


def _rest_action(service: str, call: Call) -> str:
    """Names a request that does not name itself, by its method and what it is aimed at."""
    if service == "s3":
        return call.method.title() + ("Object" if "/" in call.path.strip("/") else "Bucket")
    if service == "networkmanager":
        if call.method == "GET" and re.fullmatch("/core-networks/[^/]+", call.path):
            return "GetCoreNetwork"
        if call.method == "POST" and call.path.endswith("/network-routes"):
            return "GetNetworkRoutes"
    if service == "route53" and call.method == "GET":
        if "/tags/" in call.path:
            return "ListTagsForResource"
        return {
            "hostedzone": "ListHostedZones",
            "hostedzonesbyname": "ListHostedZonesByName",
            "hostedzonesbyvpc": "ListHostedZonesByVPC",
            "rrset": "ListResourceRecordSets",
        }.get(call.path.rstrip("/").rpartition("/")[2], "GetHostedZone")
    return call.method.title()


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP}


def _tagged(kind: str, tags: Mapping[str, str] | None) -> dict[str, Any]:
    pairs = [{"Key": key, "Value": value} for key, value in (tags or {}).items()]
    return {"TagSpecifications": [{"ResourceType": kind, "Tags": pairs}]} if pairs else {}


@cache
def _session() -> Any:
    return boto3.Session(aws_access_key_id="setup", aws_secret_access_key="setup")


@cache
def _client(url: str, service: str, account: str, region: str) -> Any:
    config = Config(proxies={}, retries={"total_max_attempts": 1})
    client = _session().client(service, region, endpoint_url=url, config=config)

    def choose_account(request: Any, **_: object) -> None:
        request.headers["x-moto-account-id"] = account

    client.meta.events.register("before-send", choose_account)
    return client
