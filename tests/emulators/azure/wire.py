"""The errors and pages that all of Azure Resource Manager has in common."""

from collections.abc import Sequence
from urllib.parse import quote, urlencode

from emulators.messages import Call, Json, Refusal, Reply
from emulators.server import Emulator

SUBSCRIPTION_PATH = "/subscriptions/{account}"
GROUP_PATH = SUBSCRIPTION_PATH + "/resourceGroups/{group}"
NETWORK_PATH = GROUP_PATH + "/providers/Microsoft.Network/virtualNetworks/{network}"


def error(status: int, code: str, message: str, **more: object) -> Refusal:
    return Refusal(Reply.json({"error": {"code": code, "message": message, **more}}, status))


def busy() -> Refusal:
    message = "Another operation on this or dependent resource is in progress."
    return error(409, "AnotherOperationInProgress", message)


def disallowed_by_policy(policy: str) -> Refusal:
    identifiers = f'[{{"policyAssignment":{{"name":"{policy}"}}}}]'
    message = f"Resource was disallowed by policy. Policy identifiers: '{identifiers}'."
    info = {"policyAssignmentName": policy, "policyAssignmentDisplayName": policy}
    violation = {"type": "PolicyViolation", "info": info}
    return error(403, "RequestDisallowedByPolicy", message, additionalInfo=[violation])


def listing(api: Emulator, call: Call, items: Sequence[Json], size: int = 1000) -> Json:
    page, token = api.page(items, call.query.get("$skiptoken"), size)
    if not token:
        return {"value": page}
    query = urlencode({**call.query, "$skiptoken": token}, quote_via=quote)
    return {"value": page, "nextLink": f"{api.url}{quote(call.path)}?{query}"}
