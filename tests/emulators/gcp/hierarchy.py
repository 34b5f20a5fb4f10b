"""Resource Manager: the organization, its folders and its projects."""

from itertools import count

from emulators.gcp import wire
from emulators.messages import Call, Json
from emulators.rest import RestEmulator

ORGANIZATION = "organizations/123456789012"

_STATE_NUMBERS = {"ACTIVE": 1, "DELETE_REQUESTED": 2}


class Hierarchy:
    def __init__(self, api: RestEmulator) -> None:
        self.projects: dict[str, Json] = {}
        self.folders: dict[str, Json] = {}
        self.withheld_permissions: set[str] = set()
        """What testIamPermissions says that the caller lacks."""
        self.organizations = [ORGANIZATION]
        """Those that the caller can see. Only the first holds anything, or may be listed."""
        self._api = api
        self._numbers = count(500_000_000_001)

        for operation, request, handler in (
            ("organizations.search", "GET /v3/organizations:search", self._search_organizations),
            ("projects.list", "GET /v3/projects", self._list_projects),
            ("projects.search", "GET /v3/projects:search", self._search_projects),
            ("projects.get", "GET /v3/projects/{account}", self._get_project),
            (
                "projects.testIamPermissions",
                "POST /v3/projects/{account}:testIamPermissions",
                self._test_permissions,
            ),
            ("folders.list", "GET /v3/folders", self._list_folders),
            ("folders.get", "GET /v3/folders/{folder}", self._get_folder),
        ):
            api.route(f"cloudresourcemanager.{operation}", request, handler)

    def add_folder(self, title: str, parent: str = ORGANIZATION) -> str:
        name = f"folders/{next(self._numbers)}"
        self.folders[name] = {
            "name": name,
            "parent": parent,
            "displayName": title,
            "state": "ACTIVE",
        }
        return name

    def add_project(
        self, project: str, parent: str | None = ORGANIZATION, state: str = "ACTIVE"
    ) -> None:
        self.projects[project] = wire.present(
            {
                "name": f"projects/{next(self._numbers)}",
                "projectId": project,
                "displayName": project,
                "parent": parent,
                "state": state,
            }
        )

    def project(self, id_or_number: str) -> Json:
        if project := self.projects.get(id_or_number):
            return project
        for project in self.projects.values():
            if project["name"] == f"projects/{id_or_number}":
                return project
        raise wire.hidden(f"projects/{id_or_number}")

    def ancestry(self, project: str) -> list[str]:
        """The project, then its folders, then the organization."""
        node = self.project(project)
        names = [node["name"]]
        while parent := node.get("parent"):
            names.append(parent)
            node = self.folders.get(parent, {})
        return names

    def _search_organizations(self, call: Call) -> Json:
        found = [_encode(call, {"name": name, "state": "ACTIVE"}) for name in self.organizations]
        return wire.listing(self._api, call, "organizations", found, 300)

    def _get_project(self, call: Call) -> Json:
        return _encode(call, self.project(call.params["account"]))

    def _get_folder(self, call: Call) -> Json:
        if (name := f"folders/{call.params['folder']}") not in self.folders:
            raise wire.hidden(name)
        return _encode(call, self.folders[name])

    def _list_projects(self, call: Call) -> Json:
        return self._children(call, "projects", self.projects)

    def _list_folders(self, call: Call) -> Json:
        return self._children(call, "folders", self.folders)

    def _children(self, call: Call, field: str, nodes: dict[str, Json]) -> Json:
        parent = call.query.get("parent", "")
        if parent != ORGANIZATION and parent not in self.folders:
            raise wire.hidden(parent)
        children = [
            _encode(call, node)
            for node in nodes.values()
            if node.get("parent") == parent
            if node["state"] == "ACTIVE" or call.query.get("showDeleted") == "true"
        ]
        return wire.listing(self._api, call, field, children, 300)

    def _search_projects(self, call: Call) -> Json:
        found = list(self.projects.values())
        for term in call.query.get("query", "").replace(" AND ", " ").split():
            field, _, value = term.replace("=", ":").partition(":")
            field = {"id": "projectId", "lifecycleState": "state"}.get(field, field)
            if field not in ("parent", "projectId", "state"):
                raise wire.error("INVALID_ARGUMENT", f"The emulator cannot search for {term}.")
            found = [project for project in found if project.get(field) == value]
        return wire.listing(self._api, call, "projects", [_encode(call, p) for p in found], 300)

    def _test_permissions(self, call: Call) -> Json:
        self.project(call.params["account"])
        held = [p for p in call.json["permissions"] if p not in self.withheld_permissions]
        return wire.present({"permissions": held})


def _encode(call: Call, node: Json) -> Json:
    if "enum-encoding=int" in call.query.get("$alt", ""):
        return node | {"state": _STATE_NUMBERS[node["state"]]}
    return node
