"""Azure Resource Manager."""

from emulators.azure import wire
from emulators.azure.activity import ActivityLog
from emulators.azure.estate import GROUP, REGION, SUBSCRIPTION, TENANT, Estate
from emulators.azure.interfaces import Interfaces
from emulators.azure.ipam import Ipam
from emulators.azure.networks import Networks
from emulators.azure.premises import Premises
from emulators.azure.resources import Resources
from emulators.azure.roles import Roles, action_of
from emulators.azure.routing import Routing
from emulators.azure.tags import Tags
from emulators.azure.topology import Topology
from emulators.messages import Call, Refusal, Reply
from emulators.rest import RestEmulator

__all__ = ["GROUP", "REGION", "SUBSCRIPTION", "TENANT", "Azure"]


class Azure(RestEmulator):
    """Operations are named as in the API specification: `Subnets_CreateOrUpdate`."""

    def __init__(self) -> None:
        super().__init__(ignore_case=True)
        self.estate = Estate()
        self.networks = Networks(self, self.estate)
        self.interfaces = Interfaces(self, self.estate)
        self.tags = Tags(self, self.estate)
        self.topology = Topology(self, self.estate)
        self.routing = Routing(self, self.estate, self.topology, self.networks)
        self.roles = Roles(self)
        self.premises = Premises(self)
        self.ipam = Ipam(self)
        self.activity = ActivityLog(self)
        self.resources = Resources(self, self.estate)
        self.estate.add_subscription(SUBSCRIPTION)

    @property
    def environment(self) -> dict[str, str]:
        return {"SUBNETCTL_AZURE_ENDPOINT": self.url, "SUBNETCTL_AZURE_TOKEN": self.TOKEN}

    def identify(self, call: Call) -> None:
        super().identify(call)
        call.account = call.account and call.account.lower()

    async def perform(self, call: Call) -> Reply:
        if not call.query.get("api-version"):
            message = "The api-version query parameter (?api-version=) is required."
            raise wire.error(400, "MissingApiVersionParameter", message)
        if call.account and call.account not in self.estate.subscriptions:
            message = f"The subscription '{call.account}' could not be found."
            raise wire.error(404, "SubscriptionNotFound", message)
        if call.identity and self.roles.deny(call):
            return self.denied(call)
        state = self.estate.subscriptions.get(call.account or "", {}).get("state")
        if state == "Disabled" and call.method in ("PUT", "PATCH", "POST"):
            message = f"The subscription '{call.account}' is disabled and therefore read only."
            raise wire.error(409, "ReadOnlyDisabledSubscription", message)
        return self.roles.trim(call, await super().perform(call))

    def throttled(self, call: Call) -> Reply:
        reply = wire.error(429, "TooManyRequests", "The request is being throttled.").reply
        reply.headers["Retry-After"] = "1"
        return reply

    def denied(self, call: Call) -> Reply:
        message = (
            f"The client '{call.identity}' does not have authorization to perform action "
            f"'{action_of(call)}' over scope '{call.path}' or the scope is invalid."
        )
        return wire.error(403, "AuthorizationFailed", message).reply

    def unauthenticated(self) -> Refusal:
        return wire.error(401, "InvalidAuthenticationToken", "The access token is invalid.")

    def no_such_route(self, call: Call) -> Refusal:
        message = f"The emulator does not serve {call.method} {call.path}."
        return wire.error(404, "InvalidResourceType", message)
