"""Route tables, gateways and the routes of hubs. What is learned takes a long-running action."""

from emulators.azure import wire
from emulators.azure.estate import REGION, Estate
from emulators.azure.networks import Networks
from emulators.azure.topology import Topology
from emulators.messages import Call, Json, Reply
from emulators.rest import RestEmulator

_GROUP = wire.GROUP_PATH + "/providers/Microsoft.Network"


class Routing:
    def __init__(
        self, api: RestEmulator, estate: Estate, topology: Topology, networks: Networks
    ) -> None:
        self._api = api
        self._estate = estate
        self._topology = topology
        self._networks = networks
        self._routes: dict[str, list[Json]] = {}
        """By the id in lower case of a gateway, a BGP peer, a hub's table or its firewall."""

        hub = f"{_GROUP}/virtualHubs/{{name}}"
        for operation, request, handler in (
            (
                "VirtualNetworkGateways_GetLearnedRoutes",
                f"POST {_GROUP}/virtualNetworkGateways/{{name}}/getLearnedRoutes",
                self._learned,
            ),
            (
                "VirtualHubs_GetEffectiveVirtualHubRoutes",
                f"POST {hub}/effectiveRoutes",
                self._effective,
            ),
            (
                "VirtualHubBgpConnections_ListLearnedRoutes",
                f"POST {hub}/bgpConnections/{{peer}}/learnedRoutes",
                self._learned_from_peer,
            ),
        ):
            api.route(operation, request, handler)

    def add_table(self, name: str, routes: dict[str, str], *subnets: str) -> str:
        """A destination's next hop is a type, or the address of an appliance."""
        listed = []
        for number, (prefix, hop) in enumerate(routes.items()):
            properties = {"addressPrefix": prefix, "nextHopType": hop}
            if "." in hop:
                properties |= {"nextHopType": "VirtualAppliance", "nextHopIpAddress": hop}
            listed.append({"name": f"route{number}", "properties": properties})
        table = self._topology.add("routeTables", name, routes=listed)
        for subnet in subnets:
            self._subnet(subnet)["routeTable"] = {"id": table}
        return table

    def add_gateway(
        self, subnet: str, name: str, kind: str = "Vpn", *, bgp: bool = True, **properties: object
    ) -> str:
        gateway = self._topology.add(
            "virtualNetworkGateways", name, gatewayType=kind, enableBgp=bgp, **properties
        )
        addresses = self._subnet(subnet).setdefault("ipConfigurations", [])
        addresses += [{"id": f"{gateway}/ipConfigurations/{it}"} for it in ("default", "second")]
        for prefix in self._estate.network(subnet.partition("/subnets/")[0]).prefixes:
            self.learn(gateway, prefix)
        return gateway

    def add_route_server(self, subnet: str, name: str, *peers: str) -> list[str]:
        """Gives the ids of the server and of its BGP peers."""
        add = self._topology.add
        server = add("virtualHubs", name, sku="Standard", virtualRouterAsn=65515)
        self._topology.find(server)["kind"] = "RouteServer"
        add("virtualHubs/ipConfigurations", f"{name}/ipconfig1", subnet={"id": subnet})
        return [server, *(add("virtualHubs/bgpConnections", f"{name}/{it}") for it in peers)]

    def learn(self, gateway: str, prefix: str, as_path: str = "") -> None:
        """Without a path it is a connected network or a static route."""
        origin = "EBgp" if as_path else "Network"
        route = {"network": prefix, "origin": origin, "asPath": as_path, "weight": 32768}
        self._routes.setdefault(gateway.lower(), []).append(route)

    def propagate(self, to: str, prefix: str, kind: str, next_hop: str, as_path: str = "") -> None:
        """Gives a route to a hub's table or firewall."""
        route = {"addressPrefixes": [prefix], "nextHops": [next_hop], "nextHopType": kind}
        route |= {"routeOrigin": next_hop} | ({"asPath": as_path} if as_path else {})
        self._routes.setdefault(to.lower(), []).append(route)

    def add_hub_clients(self, hub: str, name: str, *prefixes: str) -> str:
        pool = {"properties": {"vpnClientAddressPool": {"addressPrefixes": prefixes}}}
        gateway = self._topology.add("p2sVpnGateways", name, p2SConnectionConfigurations=[pool])
        self._topology.find(hub)["properties"]["p2SVpnGateway"] = {"id": gateway}
        return gateway

    def _subnet(self, subnet: str) -> Json:
        network, _, name = subnet.lower().partition("/subnets/")
        return self._estate.network(network).subnets[name].properties

    def _learned(self, call: Call) -> Reply:
        gateway = self._topology.find(call.path.rpartition("/")[0])
        return self._accept(call, value=self._routes.get(gateway["id"].lower(), []))

    def _learned_from_peer(self, call: Call) -> Reply:
        """Each of the server's two instances has a session, and either can be down."""
        peer = self._topology.find(call.path.rpartition("/")[0])
        routes = self._routes.get(peer["id"].lower(), [])
        return self._accept(call, RouteServiceRole_IN_0=[], RouteServiceRole_IN_1=routes)

    def _effective(self, call: Call) -> Reply:
        """Azure answers a type that does not fit the resource with no routes."""
        self._topology.find(call.path.rpartition("/")[0])
        asked = call.json.get("resourceId", "").lower()
        part = {"RouteTable": "/hubroutetables/", "AzureFirewalls": "/azurefirewalls/"}.get(
            call.json.get("virtualWanResourceType")
        )
        routes = self._routes.get(asked, []) if part and part in asked else []
        return self._accept(call, value=routes)

    def _accept(self, call: Call, **result: list[Json]) -> Reply:
        headers = self._networks.start(call, REGION, {"status": "Succeeded"}, result)
        return Reply.json(None, 202, headers)
