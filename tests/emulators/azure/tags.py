"""The Tags API, on virtual networks. Subnets cannot carry tags."""

from emulators.azure import wire
from emulators.azure.estate import Estate
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

MOST_TAGS = 50

_SUFFIX = "/providers/Microsoft.Resources/tags/default"


class Tags:
    def __init__(self, api: RestEmulator, estate: Estate) -> None:
        self._estate = estate
        path = wire.NETWORK_PATH + _SUFFIX
        api.route("Tags_GetAtScope", f"GET {path}", self._get)
        api.route("Tags_UpdateAtScope", f"PATCH {path}", self._update, writes=True)

    def _get(self, call: Call) -> Json:
        network = self._estate.addressed(call)
        return {
            "id": network.id + _SUFFIX,
            "name": "default",
            "type": "Microsoft.Resources/tags",
            "properties": {"tags": network.tags},
        }

    def _update(self, call: Call) -> Json:
        network = self._estate.addressed(call)
        if network.busy:
            raise wire.busy()
        given: dict[str, str] = call.json.get("properties", {}).get("tags", {})
        # Names ignore case, and keep the spelling that they were first given.
        spelling = {name.lower(): name for name in network.tags}
        given = {spelling.get(name.lower(), name): value for name, value in given.items()}

        match call.json.get("operation"):
            case "Merge":
                tags = network.tags | given
            case "Replace":
                tags = given
            case "Delete":
                tags = {name: value for name, value in network.tags.items() if name not in given}
            case other:
                raise wire.error(400, "InvalidRequestContent", f"Unknown operation '{other}'.")
        _check(tags)
        network.tags = tags
        network.respell(call)
        network.touch()
        return self._get(call)


def _check(tags: dict[str, str]) -> None:
    if len(tags) > MOST_TAGS:
        message = f"Too many tags. Requested tag count '{len(tags)}', maximum '{MOST_TAGS}'."
        raise wire.error(400, "InvalidTag", message)
    for name, value in tags.items():
        if set(name) & set("<>%&\\?/"):
            message = f"The tag name '{name}' has reserved characters '<,>,%,&,\\,?,/'."
            raise wire.error(400, "InvalidTagNameCharacters", message)
        if not 1 <= len(name) <= 512:
            raise wire.error(400, "InvalidTagNameLength", "A tag name has 1 to 512 characters.")
        if len(value) > 256:
            message = f"Tag value too large. The value of '{name}' exceeds 256 characters."
            raise wire.error(400, "InvalidTagValueLength", message)
