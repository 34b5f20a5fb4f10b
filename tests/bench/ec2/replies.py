"""The stand-in's XML. Whatever a full read asks for is rendered ahead of time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from http import HTTPStatus

from bench.estate import (
    ALL_REGIONS,
    GATEWAYS,
    LEARNED,
    ZONES,
    Estate,
    Network,
    Subnet,
    Tags,
    Target,
)

Networks = Sequence[Network]

_REQUEST_ID = "00000000-0000-4000-8000-000000000000"


class Replies:
    """Whole HTTP responses. No target is large enough to need a second page."""

    def __init__(self, estate: Estate) -> None:
        self._networks: dict[Target, list[Network]] = {
            Target(account, region): [] for account in estate.account_ids for region in ALL_REGIONS
        }
        for network in estate:
            self._networks[network.target].append(network)
        self._unfiltered = {
            (target, action): _listing(action, networks)
            for target, networks in self._networks.items()
            for action in _LISTINGS
        }
        if estate.routed:
            for region in GATEWAYS:
                self._add_gateway(Target(estate.account_ids[0], region))

    def _add_gateway(self, owner: Target) -> None:
        """It is shared with every account. Its owner also sees its table and all attachments."""
        users = [target for target in self._networks if target.region == owner.region]
        spokes = [network for target in users for network in _attached(self._networks[target])]
        gateway = _xml(transitGatewayId=GATEWAYS[owner.region], state="available")
        shared = [gateway + _xml(ownerId=owner.account)]
        table = gateway + _xml(transitGatewayRouteTableId=f"tgw-rtb-{GATEWAYS[owner.region][4:]}")
        answers: list[tuple[Target, str, Iterable[str]]] = [
            *((target, "DescribeTransitGateways", shared) for target in users),
            (owner, "DescribeTransitGatewayRouteTables", [table]),
            (owner, "DescribeTransitGatewayVpcAttachments", map(_attachment, spokes)),
            (owner, "SearchTransitGatewayRoutes", _gateway_routes(spokes)),
        ]
        for target, action, items in answers:
            self._unfiltered[target, action] = _ec2(action, _LISTINGS[action][0], items)

    def to(self, target: Target, params: Mapping[str, str]) -> bytes | None:
        """The reply to a call, or None if the stand-in does not serve it."""
        match action := params.get("Action", ""):
            case "AssumeRole":
                return _assume_role(params["RoleArn"])
            case "GetCallerIdentity":
                arn = f"arn:aws:iam::{target.account}:user/bench"
                return _sts(action, _xml(Account=target.account, Arn=arn, UserId="bench"))
            case "DescribeRegions":
                return _regions()
            case "DescribeAvailabilityZones":
                return _zones(target)
        if action not in _LISTINGS or target not in self._networks:
            return None
        if wanted := _network_ids(params):
            return _listing(action, [n for n in self._networks[target] if n.id in wanted])
        return self._unfiltered[target, action]


def access_key(account: str) -> str:
    """The stand-in tells who calls by the end of the key."""
    return f"BENCHKEY{account}"


def error(status: HTTPStatus, code: str) -> bytes:
    errors = _xml(Error=_xml(Code=code, Message=status.phrase))
    return _http(_xml(Response=_xml(Errors=errors, RequestID=_REQUEST_ID)), status)


def _network_ids(params: Mapping[str, str]) -> set[str]:
    filters = [key.removesuffix("Name") for key, value in params.items() if value == "vpc-id"]
    prefixes = ("VpcId.", *(f"{name}Value." for name in filters))
    return {value for key, value in params.items() if key.startswith(prefixes)}


def _vpcs(networks: Networks) -> Iterator[str]:
    for network in networks:
        association = _xml(
            cidrBlock=network.cidr,
            associationId=_sibling("vpc-cidr-assoc", network),
            cidrBlockState=_xml(state="associated"),
        )
        yield _xml(
            vpcId=network.id,
            ownerId=network.target.account,
            state="available",
            cidrBlock=network.cidr,
            cidrBlockAssociationSet=_items([association]),
            dhcpOptionsId=_sibling("dopt", network),
            instanceTenancy="default",
            isDefault="false",
            tagSet=_tags(network.tags),
        )


def _subnets(networks: Networks) -> Iterator[str]:
    for network in networks:
        account, region = network.target
        for subnet in network.subnets:
            yield _xml(
                subnetId=subnet.id,
                subnetArn=f"arn:aws:ec2:{region}:{account}:subnet/{subnet.id}",
                state="available",
                ownerId=account,
                vpcId=network.id,
                cidrBlock=subnet.cidr,
                ipv6CidrBlockAssociationSet="",
                availableIpAddressCount=subnet.free,
                availabilityZone=subnet.zone,
                availabilityZoneId=subnet.zone_id,
                defaultForAz="false",
                mapPublicIpOnLaunch=str(subnet.public).lower(),
                assignIpv6AddressOnCreation="false",
                enableDns64="false",
                ipv6Native="false",
                privateDnsNameOptionsOnLaunch=_xml(
                    hostnameType="ip-name",
                    enableResourceNameDnsARecord="false",
                    enableResourceNameDnsAAAARecord="false",
                ),
                tagSet=_tags(subnet.tags),
            )


def _route_tables(networks: Networks) -> Iterator[str]:
    """A private main table, and a public one for the subnets that are associated with it."""
    for network in networks:
        yield _route_table(network, "a", _xml(natGatewayId=_sibling("nat", network)), [None])
        public = [subnet for subnet in network.subnets if subnet.public]
        yield _route_table(network, "b", _xml(gatewayId=_sibling("igw", network)), public)


def _route_table(network: Network, mark: str, hop: str, users: Sequence[Subnet | None]) -> str:
    table = f"rtb-{mark}{network.id[-16:]}"
    routes = [
        _xml(destinationCidrBlock=network.cidr, gatewayId="local", origin="CreateRouteTable"),
        _xml(destinationCidrBlock="0.0.0.0/0", origin="CreateRoute") + hop,
    ]
    associations = [
        _xml(
            routeTableAssociationId=f"rtbassoc-{mark}{(subnet or network).id[-16:]}",
            routeTableId=table,
            associationState=_xml(state="associated"),
        )
        + (_xml(subnetId=subnet.id, main="false") if subnet else _xml(main="true"))
        for subnet in users
    ]
    return _xml(
        routeTableId=table,
        vpcId=network.id,
        ownerId=network.target.account,
        routeSet=_items(route + _xml(state="active") for route in routes),
        associationSet=_items(associations),
        propagatingVgwSet="",
        tagSet=_tags({"Name": f"{network.name}-{mark}"}),
    )


def _peerings(networks: Networks) -> Iterator[str]:
    def side(network: Network) -> str:
        account, region = network.target
        return _xml(vpcId=network.id, ownerId=account, region=region, cidrBlock=network.cidr)

    if len(networks) > 1:
        yield _xml(
            vpcPeeringConnectionId=_sibling("pcx", networks[0]),
            requesterVpcInfo=side(networks[0]),
            accepterVpcInfo=side(networks[1]),
            status=_xml(code="active", message="Active"),
            tagSet="",
        )


def _attached(networks: Networks) -> Networks:
    return networks[::2]


def _attachments(networks: Networks) -> Iterator[str]:
    return map(_attachment, _attached(networks))


def _attachment(network: Network) -> str:
    return _xml(
        transitGatewayAttachmentId=_sibling("tgw-attach", network),
        transitGatewayId=GATEWAYS[network.target.region],
        vpcId=network.id,
        vpcOwnerId=network.target.account,
        state="available",
        subnetIds=_items(subnet.id for subnet in network.subnets[: len(ZONES)]),
        creationTime="2024-01-01T00:00:00.000Z",
        tagSet="",
    )


def _gateway_routes(spokes: Networks) -> Iterator[str]:
    ends = [(it.cidr, "vpc", it.id) for it in spokes] + [(it, "vpn", "vpn-0a1") for it in LEARNED]
    for cidr, kind, resource in ends:
        attachment = _xml(
            resourceId=resource,
            resourceType=kind,
            transitGatewayAttachmentId=f"tgw-attach-{resource[4:]}",
        )
        yield _xml(
            destinationCidrBlock=cidr,
            transitGatewayAttachments=_items([attachment]),
            type="propagated",
            state="active",
        )


_LISTINGS: dict[str, tuple[str, Callable[[Networks], Iterator[str]]]] = {
    "DescribeVpcs": ("vpcSet", _vpcs),
    "DescribeSubnets": ("subnetSet", _subnets),
    "DescribeRouteTables": ("routeTableSet", _route_tables),
    "DescribeVpcPeeringConnections": ("vpcPeeringConnectionSet", _peerings),
    "DescribeTransitGatewayVpcAttachments": ("transitGatewayVpcAttachments", _attachments),
    # These are empty unless the estate owns its gateways.
    "SearchTransitGatewayRoutes": ("routeSet", lambda _: iter(())),
    "DescribeTransitGatewayRouteTables": ("transitGatewayRouteTables", lambda _: iter(())),
    "DescribeTransitGateways": ("transitGatewaySet", lambda _: iter(())),
}


def _listing(action: str, networks: Networks) -> bytes:
    element, render = _LISTINGS[action]
    return _ec2(action, element, render(networks))


@cache
def _regions() -> bytes:
    regions = (_xml(regionName=name, optInStatus="opt-in-not-required") for name in ALL_REGIONS)
    return _ec2("DescribeRegions", "regionInfo", regions)


@cache
def _zones(target: Target) -> bytes:
    common = _xml(
        regionName=target.region,
        zoneState="available",
        zoneType="availability-zone",
        optInStatus="opt-in-not-required",
    )
    zones = map(target.zone, range(len(ZONES)))
    items = (_xml(zoneName=name, zoneId=zone_id) + common for name, zone_id in zones)
    return _ec2("DescribeAvailabilityZones", "availabilityZoneInfo", items)


def _assume_role(role: str) -> bytes:
    account = role.split(":")[4]
    credentials = _xml(
        AccessKeyId=access_key(account),
        SecretAccessKey="not-a-secret-key",
        # As long as a real one, since every request carries and signs it.
        SessionToken="token" * 160,
        Expiration=f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}",
    )
    arn = f"arn:aws:sts::{account}:assumed-role/{role.rpartition('/')[2]}/bench"
    user = _xml(Arn=arn, AssumedRoleId="bench:bench")
    return _sts("AssumeRole", _xml(Credentials=credentials, AssumedRoleUser=user))


def _ec2(action: str, element: str, items: Iterable[str]) -> bytes:
    content = _xml(requestId=_REQUEST_ID, **{element: _items(items)})
    return _response(action, "http://ec2.amazonaws.com/doc/2016-11-15/", content)


def _sts(action: str, result: str) -> bytes:
    content = _xml(**{f"{action}Result": result}, ResponseMetadata=_xml(RequestId=_REQUEST_ID))
    return _response(action, "https://sts.amazonaws.com/doc/2011-06-15/", content)


def _response(action: str, namespace: str, content: str) -> bytes:
    return _http(f'<{action}Response xmlns="{namespace}">{content}</{action}Response>')


def _http(body: str, status: HTTPStatus = HTTPStatus.OK) -> bytes:
    headers = f"Content-Type: text/xml\r\nContent-Length: {len(body)}"
    return f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{body}".encode("ascii")


def _sibling(kind: str, network: Network) -> str:
    return kind + network.id.removeprefix("vpc")


def _tags(tags: Tags) -> str:
    return _items(_xml(key=key, value=value) for key, value in tags.items())


def _items(items: Iterable[str]) -> str:
    return "".join(f"<item>{item}</item>" for item in items)


def _xml(**elements: object) -> str:
    return "".join(f"<{name}>{content}</{name}>" for name, content in elements.items())
