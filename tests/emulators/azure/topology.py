"""What surrounds a virtual network: hubs, Network Manager, route tables and security groups."""

from emulators.azure import wire
from emulators.azure.estate import GROUP, REGION, SUBSCRIPTION, Estate
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

_PROVIDER = "/providers/Microsoft.Network"
_MICROSOFTS_SUBSCRIPTION = "0f0f0f0f-0000-4000-8000-0000000000ff"


class Topology:
    def __init__(self, api: RestEmulator, estate: Estate) -> None:
        self.resources: dict[str, Json] = {}
        """By id in lower case."""
        self._api = api
        self._estate = estate
        self._configurations: dict[str, list[Json]] = {}

        group = wire.GROUP_PATH + _PROVIDER
        hubs = f"{wire.SUBSCRIPTION_PATH}{_PROVIDER}/virtualHubs"
        effective = f"{wire.NETWORK_PATH}/listNetworkManagerEffectiveConnectivityConfigurations"
        for operation, request, handler in (
            ("VirtualHubs_List", f"GET {hubs}", self._list_hubs),
            ("RouteTables_Get", f"GET {group}/routeTables/{{name}}", self._get),
            ("NetworkSecurityGroups_Get", f"GET {group}/networkSecurityGroups/{{name}}", self._get),
            (
                "ListNetworkManagerEffectiveConnectivityConfigurations",
                f"POST {effective}",
                self._list_configurations,
            ),
        ):
            api.route(operation, request, handler)

    def add(self, kind: str, name: str, **properties: object) -> str:
        """`kind` is the type as an id has it, such as `routeTables`."""
        path = _id(kind, name)
        self.resources[path.lower()] = {
            "name": name,
            "id": path,
            "type": f"Microsoft.Network/{kind}",
            "location": REGION,
            "properties": {"provisioningState": "Succeeded", **properties},
        }
        return path

    def add_hub(self, name: str, cidr: str, wan: str = "Wan") -> str:
        link = {"id": _id("virtualWans", wan)}
        return self.add("virtualHubs", name, addressPrefix=cidr, virtualWan=link)

    def connect_to_hub(self, spoke: str, name: str, cidr: str) -> str:
        """A spoke is peered with a network that Microsoft keeps for the hub, whose id is given."""
        hidden = wire.NETWORK_PATH.format(
            account=_MICROSOFTS_SUBSCRIPTION, group=f"RG_{name}", network=f"HV_{name}_1f2e3d4c"
        )
        self._estate.network(spoke).add_peering(hidden, [cidr])
        return hidden

    def add_mesh(self, name: str, *networks: str) -> str:
        """Connects networks through Network Manager, which gives them no peering."""
        path = _id("networkManagers", f"Manager/connectivityConfigurations/{name}")
        mesh = {"id": path, "properties": {"connectivityTopology": "Mesh", "appliesToGroups": []}}
        for network in networks:
            self._configurations.setdefault(network.lower(), []).append(mesh)
        return path

    def _get(self, call: Call) -> Json:
        if call.path.lower() not in self.resources:
            raise wire.error(404, "ResourceNotFound", f"The Resource '{call.path}' was not found.")
        return self.resources[call.path.lower()]

    def _list_hubs(self, call: Call) -> Json:
        hubs = [
            resource
            for path, resource in self.resources.items()
            if path.startswith(f"/subscriptions/{call.account}/") and "/virtualhubs/" in path
        ]
        return wire.listing(self._api, call, hubs)

    def _list_configurations(self, call: Call) -> Json:
        configurations = self._configurations.get(self._estate.addressed(call).id.lower(), [])
        page, token = self._api.page(configurations, call.json.get("skipToken"), 20)
        return {"value": page, "skipToken": token or ""}


def _id(kind: str, name: str) -> str:
    return f"{wire.GROUP_PATH.format(account=SUBSCRIPTION, group=GROUP)}{_PROVIDER}/{kind}/{name}"
