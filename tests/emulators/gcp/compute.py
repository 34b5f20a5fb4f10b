"""The reads of Compute Engine, and Network Connectivity's internal ranges and spokes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from emulators import ranges
from emulators.gcp import wire
from emulators.gcp.estate import LINK, Estate, id_of, project_of, ranges_of
from emulators.gcp.hierarchy import Hierarchy
from emulators.messages import Call, Json, Refusal
from emulators.rest import RestEmulator

ROOT = "/compute/v1/projects/{account}"

REGIONS = ("asia-east1", "europe-west1", "europe-west4", "us-central1", "us-east1")
"""An aggregated listing names every region, with a warning for each that has nothing."""
_REGIONAL = (
    "routers",
    "vpnGateways",
    "targetVpnGateways",
    "vpnTunnels",
    "interconnectAttachments",
    "forwardingRules",
    "instances",
)


class Compute:
    def __init__(self, api: RestEmulator, hierarchy: Hierarchy, estate: Estate) -> None:
        self.unreachable_regions: set[str] = set()
        """Regions that an aggregated listing leaves out, saying so."""
        self._api = api
        self._hierarchy = hierarchy
        self._estate = estate

        for operation, path, handler in (
            ("projects.get", "", self._get_project),
            ("networks.list", "/global/networks", self._list_networks),
            ("networks.get", "/global/networks/{name}", self._get_network),
            (
                "networks.listPeeringRoutes",
                "/global/networks/{name}/listPeeringRoutes",
                self._list_peering_routes,
            ),
            ("subnetworks.aggregatedList", "/aggregated/subnetworks", self._aggregate_subnets),
            ("subnetworks.list", "/regions/{region}/subnetworks", self._list_subnets),
            ("subnetworks.get", "/regions/{region}/subnetworks/{name}", self._get_subnet),
            ("globalAddresses.list", "/global/addresses", self._list_addresses),
            ("addresses.aggregatedList", "/aggregated/addresses", self._aggregate_addresses),
            ("firewalls.list", "/global/firewalls", self._list_firewalls),
            ("routes.list", "/global/routes", self._list_routes),
        ):
            api.route(f"compute.{operation}", f"GET {ROOT}{path}", handler)
        for collection in _REGIONAL:
            api.route(
                f"compute.{collection}.aggregatedList",
                f"GET {ROOT}/aggregated/{collection}",
                partial(self._aggregate_others, collection),
            )
        for collection, resources in (
            ("internalRanges", estate.internal_ranges),
            ("spokes", estate.spokes),
        ):
            api.route(
                f"networkconnectivity.{collection}.list",
                f"GET /v1/projects/{{account}}/locations/{{location}}/{collection}",
                partial(self._list_connectivity, collection, resources),
            )

    def _get_project(self, call: Call) -> Json:
        project = self._project(call)
        host = project in self._estate.shared_vpc_hosts
        return {
            "kind": "compute#project",
            "name": project,
            "selfLink": f"{LINK}projects/{project}",
            "xpnProjectStatus": "HOST" if host else "UNSPECIFIED_XPN_PROJECT_STATUS",
        }

    def _list_networks(self, call: Call) -> Json:
        networks = self._in_project(call, self._estate.networks)
        return self._list(call, "network", [self._network(network) for network in networks])

    def _get_network(self, call: Call) -> Json:
        return self._network(_addressed(call, self._estate.networks))

    def _list_peering_routes(self, call: Call) -> Json:
        network = _addressed(call, self._estate.networks)
        asked = call.query
        peering = next(
            (p for p in network.get("peerings", []) if p["name"] == asked.get("peeringName")), None
        )
        if not (peering and asked.get("region") and asked.get("direction")):
            message = "A direction, a region and the name of one of the peerings are required."
            raise wire.compute_error(400, "invalid", message)
        source = peering["network"] if asked["direction"] == "INCOMING" else network["selfLink"]
        # The region narrows dynamic routes only: subnet routes are global.
        routes = [
            {
                "destRange": cidr,
                "type": "SUBNET_PEERING_ROUTE",
                "nextHopRegion": subnet["region"].rpartition("/")[2],
                "imported": True,
                "priority": 0,
            }
            for subnet in self._estate.subnets_of(id_of(source))
            for _, cidr in ranges_of(subnet)
            if peering["state"] == "ACTIVE"
        ]
        ends = id_of(network["selfLink"]), id_of(peering["network"])
        importer, exporter = ends if asked["direction"] == "INCOMING" else reversed(ends)
        exports = self._estate.peering(exporter, importer).get("exportCustomRoutes")
        if exports and peering["state"] == "ACTIVE":
            imported = self._estate.peering(importer, exporter).get("importCustomRoutes", False)
            custom = self._custom_routes(source, asked["region"])
            routes += [route | {"imported": imported} for route in custom]
        return self._list(call, "exchangedPeeringRoutes", routes)

    def _custom_routes(self, network: str, region: str) -> Iterator[Json]:
        """A route to the internet gateway, or only for tagged instances, is never exported."""
        for route in self._estate.routes.values():
            if route["network"] == network and not {"nextHopGateway", "tags"} & route.keys():
                yield {"destRange": route["destRange"], "type": "STATIC_PEERING_ROUTE"}
        for name, router in self._estate.others["routers"].items():
            if router["network"] == network and _region(router) == region:
                for cidr in self._estate.learned[name]:
                    yield {
                        "destRange": cidr,
                        "type": "DYNAMIC_PEERING_ROUTE",
                        "nextHopRegion": region,
                    }

    def _aggregate_subnets(self, call: Call) -> Json:
        subnets = [self._subnet(call, it) for it in self._in_project(call, self._estate.subnets)]
        return self._aggregate(call, "subnetwork", "subnetworks", subnets)

    def _aggregate_addresses(self, call: Call) -> Json:
        addresses = self._in_project(call, self._estate.addresses)
        return self._aggregate(call, "address", "addresses", addresses)

    def _aggregate_others(self, collection: str, call: Call) -> Json:
        resources = self._in_project(call, self._estate.others[collection])
        return self._aggregate(call, collection.removesuffix("s"), collection, resources)

    def _aggregate(self, call: Call, kind: str, collection: str, resources: list[Json]) -> Json:
        reachable = [it for it in resources if _region(it) not in self.unreachable_regions]
        page = self._list(call, f"{kind}Aggregated", reachable)
        scopes: Json = defaultdict(lambda: {collection: []})
        for resource in page.get("items", []):
            region = _region(resource)
            scope = f"regions/{region}" if region else "global"
            if "zone" in resource:
                scope = f"zones/{resource['zone'].rpartition('/')[2]}"
            scopes[scope][collection].append(resource)
        for region in REGIONS:
            scope = f"regions/{region}"
            scopes.setdefault(scope, _warning("NO_RESULTS_ON_PAGE", scope))
        unreachable = [f"regions/{region}" for region in sorted(self.unreachable_regions)]
        scopes |= {scope: _warning("UNREACHABLE", scope) for scope in unreachable}
        return page | wire.present({"items": scopes, "unreachables": unreachable})

    def _list_subnets(self, call: Call) -> Json:
        subnets = [
            self._subnet(call, subnet)
            for subnet in self._in_project(call, self._estate.subnets)
            if subnet["region"].endswith(f"/{call.region}")
        ]
        return self._list(call, "subnetwork", subnets)

    def _get_subnet(self, call: Call) -> Json:
        return self._subnet(call, _addressed(call, self._estate.subnets))

    def _list_addresses(self, call: Call) -> Json:
        addresses = self._in_project(call, self._estate.addresses)
        return self._list(call, "address", [it for it in addresses if not _region(it)])

    def _list_firewalls(self, call: Call) -> Json:
        return self._list(
            call, "firewall", self._in_project(call, self._estate.others["firewalls"])
        )

    def _list_routes(self, call: Call) -> Json:
        """The routes that were added, and those that Google makes for subnets."""
        made = [
            {"network": subnet["network"], "destRange": cidr, "nextHopNetwork": subnet["network"]}
            for subnet in self._in_project(call, self._estate.subnets)
            for _, cidr in ranges_of(subnet)
        ]
        for network in self._in_project(call, self._estate.networks):
            made += self._imported_routes(network)
        link = f"{LINK}projects/{call.account}/global/routes"
        named = [
            {"kind": "compute#route", "name": f"made-{n}", "selfLink": f"{link}/made-{n}", **route}
            for n, route in enumerate(made)
        ]
        return self._list(call, "route", named + self._in_project(call, self._estate.routes))

    def _imported_routes(self, network: Json) -> Iterator[Json]:
        """One for each range of a peer, and of another spoke of its hub."""
        sources = [
            (id_of(peering["network"]), {"nextHopPeering": peering["name"]})
            for peering in network.get("peerings", [])
            if peering["state"] == "ACTIVE"
        ] + [
            (spoke, {"nextHopHub": f"//networkconnectivity.googleapis.com/{hub}"})
            for hub, spoke in self._estate.fellow_spokes(id_of(network["selfLink"]))
        ]
        for source, next_hop in sources:
            for subnet in self._estate.subnets_of(source):
                for _, cidr in ranges_of(subnet):
                    yield {"network": network["selfLink"], "destRange": cidr, **next_hop}

    def _list_connectivity(self, collection: str, resources: dict[str, Json], call: Call) -> Json:
        self._project(call)
        return wire.listing(self._api, call, collection, wire.in_location(call, resources), 500)

    def _network(self, network: Json) -> Json:
        subnets = self._estate.subnets_of(id_of(network["selfLink"]))
        return network | wire.present({"subnetworks": [subnet["selfLink"] for subnet in subnets]})

    def _subnet(self, call: Call, subnet: Json) -> Json:
        if "WITH_UTILIZATION" not in call.all("views"):
            return subnet
        figures = []
        for name, cidr in ranges_of(subnet):
            used = self._estate.used.get((id_of(subnet["selfLink"]), name), 0)
            free = ranges.size(cidr) - (0 if name else 4) - used
            counts = {"totalAllocatedIp": str(used), "totalFreeIp": str(free)}
            figures.append(wire.present({"rangeName": name}) | counts)
        return subnet | {"utilizationDetails": wire.present({"ipv4Utilizations": figures})}

    def _list(self, call: Call, kind: str, items: list[Json]) -> Json:
        if call.query.get("filter"):
            raise wire.compute_error(400, "invalid", "The emulator does not filter listings.")
        return {"kind": f"compute#{kind}List", **wire.listing(self._api, call, "items", items, 500)}

    def _project(self, call: Call) -> str:
        if (project := call.params["account"]) not in self._hierarchy.projects:
            raise not_found(f"projects/{project}")
        return project

    def _in_project(self, call: Call, resources: dict[str, Json]) -> list[Json]:
        project = self._project(call)
        return [found for name, found in list(resources.items()) if project_of(name) == project]


def not_found(resource: str) -> Refusal:
    return wire.compute_error(404, "notFound", f"The resource '{resource}' was not found")


def _addressed(call: Call, resources: dict[str, Json]) -> Json:
    name = id_of(call.path).removesuffix("/listPeeringRoutes")
    if name not in resources:
        raise not_found(name)
    return resources[name]


def _region(resource: Json) -> str:
    """Empty if it is global."""
    return str(resource.get("region", "").rpartition("/")[2])


def _warning(code: str, scope: str) -> Json:
    message = f"There are no results for scope '{scope}' on this page."
    if code == "UNREACHABLE":
        message = f"The scope '{scope}' could not be reached."
    data = [{"key": "scope", "value": scope}]
    return {"warning": {"code": code, "message": message, "data": data}}
