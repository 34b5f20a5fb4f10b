"""What Azure is told of the outside: VPN sites and local network gateways."""

import re

from emulators.azure import wire
from emulators.azure.estate import GROUP, REGION, SUBSCRIPTION
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

_PROVIDER = "/providers/Microsoft.Network"


class Premises:
    def __init__(self, api: RestEmulator) -> None:
        self.resources: list[Json] = []
        self._api = api

        for operation, path, handler in (
            ("VpnSites_List", f"{wire.SUBSCRIPTION_PATH}{_PROVIDER}/vpnSites", self._list),
            (
                "LocalNetworkGateways_List",
                f"{wire.GROUP_PATH}{_PROVIDER}/localNetworkGateways",
                self._list,
            ),
            ("Resources_List", f"{wire.SUBSCRIPTION_PATH}/resources", self._list_by_type),
        ):
            api.route(operation, f"GET {path}", handler)

    def add_site(self, name: str, *cidrs: str) -> str:
        return self._add("vpnSites", GROUP, name, addressSpace={"addressPrefixes": cidrs})

    def add_local_gateway(self, name: str, *cidrs: str, group: str = GROUP) -> str:
        space = {"addressPrefixes": cidrs}
        return self._add("localNetworkGateways", group, name, localNetworkAddressSpace=space)

    def _add(self, kind: str, group: str, name: str, **properties: object) -> str:
        scope = wire.GROUP_PATH.format(account=SUBSCRIPTION, group=group)
        path = f"{scope}{_PROVIDER}/{kind}/{name}"
        self.resources.append(
            {
                "name": name,
                "id": path,
                "type": f"Microsoft.Network/{kind}",
                "location": REGION,
                "properties": {"provisioningState": "Succeeded", **properties},
            }
        )
        return path

    def _list(self, call: Call) -> Json:
        scope, _, kind = call.path.partition("/providers/")
        return wire.listing(self._api, call, self._under(scope, kind))

    def _list_by_type(self, call: Call) -> Json:
        """This listing gives no properties."""
        if not (asked := re.fullmatch(r"resourceType eq '(.+)'", call.query.get("$filter", ""))):
            raise wire.error(400, "InvalidFilterInQueryString", "The emulator lists only by type.")
        resources = [
            {field: value for field, value in resource.items() if field != "properties"}
            for resource in self._under(call.path.removesuffix("/resources"), asked[1])
        ]
        return wire.listing(self._api, call, resources)

    def _under(self, scope: str, kind: str) -> list[Json]:
        return [
            resource
            for resource in self.resources
            if resource["id"].lower().startswith(f"{scope.lower()}/")
            and resource["type"].lower() == kind.lower()
        ]
