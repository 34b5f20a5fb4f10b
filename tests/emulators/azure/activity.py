"""The Activity Log, as far as it tells who made a network or a subnet."""

import re
import uuid
from datetime import UTC, datetime, timedelta

from emulators.azure import wire
from emulators.messages import Call, Json, timestamp
from emulators.rest import RestEmulator

_RETENTION = timedelta(days=90)


class ActivityLog:
    def __init__(self, api: RestEmulator) -> None:
        self.events: list[Json] = []
        self._api = api
        path = "/providers/Microsoft.Insights/eventtypes/management/values"
        api.route("ActivityLogs_List", f"GET {wire.SUBSCRIPTION_PATH}{path}", self._list)

    def record_creation(self, resource: str, caller: str, *, at: datetime | None = None) -> None:
        """Records the three events of one write. Only the second says that it was a creation."""
        kind = "Microsoft.Network/virtualNetworks" + "/subnets" * ("/subnets/" in resource)
        correlation = str(uuid.uuid4())
        for status, detail in (("Started", ""), ("Accepted", "Created"), ("Succeeded", "")):
            self.events.append(
                {
                    "eventDataId": str(uuid.uuid4()),
                    "correlationId": correlation,
                    "eventTimestamp": timestamp(at),
                    "level": "Informational",
                    "caller": caller,
                    "authorization": {"action": f"{kind}/write", "scope": resource},
                    "operationName": _localized(f"{kind}/write"),
                    "status": _localized(status),
                    "subStatus": _localized(detail),
                    "subscriptionId": resource.split("/")[2],
                    "resourceGroupName": resource.split("/")[4],
                    "resourceProviderName": _localized("Microsoft.Network"),
                    "resourceType": _localized(kind),
                    "resourceId": resource,
                }
            )

    def _list(self, call: Call) -> Json:
        terms = re.findall(r"(\w+ \w\w) '([^']*)'", call.query.get("$filter", ""))
        wanted = dict(terms)
        if "eventTimestamp ge" not in wanted:
            raise wire.error(400, "BadRequest", "The filter must have a start time.")
        now = datetime.now(UTC)
        start = datetime.fromisoformat(wanted.pop("eventTimestamp ge"))
        end = datetime.fromisoformat(wanted.pop("eventTimestamp le", timestamp(now)))
        if start < now - _RETENTION:
            message = "The start time cannot be more than 90 days in the past."
            raise wire.error(400, "BadRequest", message)

        found = [
            event
            for event in self.events
            if event["subscriptionId"] == call.account
            if start <= datetime.fromisoformat(event["eventTimestamp"]) <= end
        ]
        for term, value in wanted.items():
            if term not in _FILTERS:
                raise wire.error(400, "BadRequest", f"The filter cannot have '{term}'.")
            found = [event for event in found if _text(event[_FILTERS[term]]) == value.lower()]
        found.sort(key=lambda event: event["eventTimestamp"], reverse=True)
        if select := call.query.get("$select"):
            found = [{key: it[key] for key in select.split(",") if key in it} for it in found]
        return wire.listing(self._api, call, found)


_FILTERS = {
    "correlationId eq": "correlationId",
    "resourceGroupName eq": "resourceGroupName",
    "resourceProvider eq": "resourceProviderName",
    "resourceUri eq": "resourceId",
}


def _localized(value: str) -> Json:
    return {"value": value, "localizedValue": value}


def _text(field: str | Json) -> str:
    return (field if isinstance(field, str) else str(field["value"])).lower()
