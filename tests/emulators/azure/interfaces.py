"""Network interfaces, and the references to them that a subnet carries."""

from collections.abc import Sequence

from emulators.azure import wire
from emulators.azure.estate import GROUP, SUBSCRIPTION, Estate
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

_PLAIN = "/providers/Microsoft.Network/networkInterfaces"
_SCALE_SETS = "/providers/Microsoft.Compute/virtualMachineScaleSets"


class Interfaces:
    def __init__(self, api: RestEmulator, estate: Estate) -> None:
        self._api = api
        self._estate = estate
        self._listed_at: dict[str, list[Json]] = {}

        for operation, path in (
            ("ListAll", wire.SUBSCRIPTION_PATH + _PLAIN),
            (
                "ListVirtualMachineScaleSetNetworkInterfaces",
                f"{wire.GROUP_PATH}{_SCALE_SETS}/{{name}}/networkInterfaces",
            ),
        ):
            api.route(f"NetworkInterfaces_{operation}", f"GET {path}", self._list)

    def add(self, subnet: str, name: str, *addresses: str, **properties: object) -> str:
        path = f"{wire.GROUP_PATH.format(account=SUBSCRIPTION, group=GROUP)}{_PLAIN}/{name}"
        listing = wire.SUBSCRIPTION_PATH.format(account=SUBSCRIPTION) + _PLAIN
        return self._add(listing, path, subnet, addresses, properties)

    def add_to_scale_set(self, subnet: str, group: str, name: str, *addresses: str) -> str:
        """The subscription's listing leaves these out."""
        owner = f"{wire.GROUP_PATH.format(account=SUBSCRIPTION, group=group)}{_SCALE_SETS}/{name}"
        listing = f"{owner}/networkInterfaces"
        machine = f"{owner}/virtualMachines/{len(self._listed_at.get(listing.lower(), []))}"
        path = f"{machine}/networkInterfaces/{name}"
        return self._add(listing, path, subnet, addresses, {"virtualMachine": {"id": machine}})

    def refer(self, subnet: str, configuration: str) -> None:
        """Gives an address to an IP configuration, such as a load balancer's front end."""
        network, _, name = subnet.lower().partition("/subnets/")
        holder = self._estate.network(network).subnets[name]
        holder.properties.setdefault("ipConfigurations", []).append({"id": configuration})
        holder.used += 1

    def _add(
        self, listing: str, path: str, subnet: str, addresses: Sequence[str], properties: Json
    ) -> str:
        configurations = []
        for number, address in enumerate(addresses, 1):
            configuration = f"{path}/ipConfigurations/ipconfig{number}"
            own = {"privateIPAddress": address, "primary": number == 1, "subnet": {"id": subnet}}
            configurations.append({"id": configuration, "properties": own})
            # A subnet need not spell an id as its resource does.
            self.refer(subnet, configuration.upper())
        self._listed_at.setdefault(listing.lower(), []).append(
            {
                "id": path,
                "name": path.rpartition("/")[2],
                "properties": {
                    "ipConfigurations": configurations,
                    "hostedWorkloads": [],
                    **properties,
                },
            }
        )
        return path

    def _list(self, call: Call) -> Json:
        return wire.listing(self._api, call, self._listed_at.get(call.path.lower(), []))
