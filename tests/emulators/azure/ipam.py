"""The address pools of Virtual Network Manager."""

from emulators.azure import wire
from emulators.azure.estate import GROUP, REGION, SUBSCRIPTION
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

_MANAGER_PATH = wire.GROUP_PATH + "/providers/Microsoft.Network/networkManagers/{manager}"
_FIRST_VERSION = "2024-05-01"


class Ipam:
    def __init__(self, api: RestEmulator) -> None:
        self.pools: dict[str, list[Json]] = {}
        """By the manager's id in lower case."""
        self._api = api
        api.route("IpamPools_List", f"GET {_MANAGER_PATH}/ipamPools", self._list)

    def add_manager(self, name: str, subscription: str = SUBSCRIPTION) -> str:
        manager = _MANAGER_PATH.format(account=subscription, group=GROUP, manager=name)
        self.pools[manager.lower()] = []
        return manager

    def add_pool(self, manager: str, name: str, *cidrs: str, parent: str = "") -> None:
        self.pools[manager.lower()].append(
            {
                "name": name,
                "id": f"{manager}/ipamPools/{name}",
                "type": "Microsoft.Network/networkManagers/ipamPools",
                "location": REGION,
                "tags": None,
                "properties": {
                    "description": "",
                    "displayName": "",
                    "ipAddressType": sorted({"IPv6" if ":" in it else "IPv4" for it in cidrs}),
                    "parentPoolName": parent,
                    "addressPrefixes": list(cidrs),
                    "provisioningState": "Succeeded",
                },
            }
        )

    def _list(self, call: Call) -> Json:
        if (version := call.query["api-version"]) < _FIRST_VERSION:
            message = f"The type 'networkManagers/ipamPools' has no API version '{version}'."
            raise wire.error(400, "NoRegisteredProviderFound", message)
        if (pools := self.pools.get(_MANAGER_PATH.format_map(call.params).lower())) is None:
            message = f"The parent resource '{call.params['manager']}' could not be found."
            raise wire.error(404, "ParentResourceNotFound", message)
        return wire.listing(self._api, call, pools, int(call.query.get("top", 50)))
