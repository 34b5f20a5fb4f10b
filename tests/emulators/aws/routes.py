"""The routes of transit gateways. Moto propagates none, and does not page them."""

from collections import defaultdict
from dataclasses import dataclass

from emulators.aws import wire
from emulators.messages import Call, Reply
from emulators.server import Emulator


@dataclass(frozen=True)
class _Route:
    destination: str
    resource_type: str
    resource_id: str

    @property
    def xml(self) -> str:
        field = "prefixListId" if self.destination.startswith("pl-") else "destinationCidrBlock"
        attachment = (
            f"<resourceId>{self.resource_id}</resourceId>"
            f"<resourceType>{self.resource_type}</resourceType>"
        )
        return (
            f"<item><{field}>{self.destination}</{field}>"
            f"<transitGatewayAttachments><item>{attachment}</item></transitGatewayAttachments>"
            "<type>propagated</type><state>active</state></item>"
        )


class TransitRoutes:
    def __init__(self, emulator: Emulator) -> None:
        self.tables: dict[str, list[_Route]] = defaultdict(list)
        """By route table id. Moto answers for a table that is not here."""
        self._emulator = emulator

    def propagate(
        self, table: str, destination: str, resource_type: str = "vpn", resource_id: str = "vpn-0a1"
    ) -> None:
        """`destination` is a range, or the id of a prefix list."""
        self.tables[table].append(_Route(destination, resource_type, resource_id))

    def has_table_of(self, call: Call) -> bool:
        return call.params.get("TransitGatewayRouteTableId") in self.tables

    def search(self, call: Call) -> Reply:
        if "Filter.1.Name" not in call.params:
            raise wire.error(call, 400, "MissingParameter", "The request must contain a Filter")
        if call.params["Filter.1.Name"] != "attachment.resource-type":
            raise wire.error(call, 400, "InvalidParameterValue", "The emulator lacks that filter.")
        types = {value for name, value in call.params.items() if name.startswith("Filter.1.Value")}
        routes = self.tables[call.params["TransitGatewayRouteTableId"]]
        page, token = self._emulator.page(
            [route.xml for route in routes if route.resource_type in types],
            call.params.get("NextToken"),
            int(call.params.get("MaxResults", 1000)),
        )
        more = "true" if token else "false"
        body = (
            f"<routeSet>{''.join(page)}</routeSet>"
            f"<additionalRoutesAvailable>{more}</additionalRoutesAvailable>"
        )
        if token:
            body += f"<nextToken>{token}</nextToken>"
        name = "SearchTransitGatewayRoutesResponse"
        return Reply.xml(f"<{name}>{body}</{name}>")
