"""Which rows a listing's query chooses, and in what order. An unknown parameter is ignored."""

import operator
from collections.abc import Callable
from ipaddress import ip_network
from typing import Any

from emulators.messages import Call, Json
from emulators.netbox.database import Database, Invalid

Test = Callable[[Json], bool]

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
# A filter's name, to the field that it tests and the table and key that its values name.
_RELATED = {
    "tag": ("tags", "tags", "slug"),
    "tag_id": ("tags", "tags", "id"),
    "role": ("role", "roles", "slug"),
    "role_id": ("role", "roles", "id"),
    "vrf": ("vrf", "vrfs", "rd"),
    "vrf_id": ("vrf", "vrfs", "id"),
}
_FILTERS = {
    "prefixes": {"id", "prefix", "status", "within_include", *_RELATED},
    "vrfs": {"id", "name", "rd", "tag", "tag_id"},
    "roles": {"id", "name", "slug", "tag", "tag_id"},
    "tags": {"id", "name", "slug"},
}


def chosen(database: Database, table: str, call: Call) -> list[Json]:
    """In the order of their ids."""
    rows = list(database.tables[table].values())
    for parameter in set(call.query):
        name, _, lookup = parameter.partition("__")
        if name in _FILTERS[table] and (values := call.all(parameter)):
            try:
                rows = list(filter(_test(database, name, lookup, values), rows))
            except ValueError as error:
                raise Invalid({parameter: [str(error)]}) from None
    return rows


def ordered(rows: list[Json], ordering: str | None) -> list[Json]:
    if ordering in ("id", "-id"):
        return rows if ordering == "id" else rows[::-1]
    return sorted(rows, key=lambda row: (row.get("vrf") or 0, row.get("order") or row["name"]))


def within(block: str) -> Test:
    """Whether a prefix lies in this block or is it. None does in one that cannot be read."""
    try:
        outer = ip_network(block, strict=False)
    except ValueError:
        return lambda _: False
    first = (outer.version, int(outer.network_address), outer.prefixlen)
    last = (outer.version, int(outer.broadcast_address), outer.max_prefixlen)
    return lambda row: bool(first <= row["order"] <= last)


def _test(database: Database, name: str, lookup: str, values: list[str]) -> Test:
    if name == "within_include":
        return within(values[-1])
    if name == "id":
        if not all(value.isdigit() for value in values):
            raise ValueError("Enter a whole number.")
        if compare := _COMPARISONS.get(lookup):
            bound = int(values[-1])
            return lambda row: compare(row["id"], bound)

    field, wanted = _wanted(database, name, values)
    if field == "tags" and lookup == "n":
        return lambda row: wanted.isdisjoint(row["tags"])
    if field == "tags":
        return lambda row: wanted.issubset(row["tags"])
    return lambda row: (row[field] in wanted) != (lookup == "n")


def _wanted(database: Database, name: str, values: list[str]) -> tuple[str, set[Any]]:
    choices: dict[str, Any]
    if name in _RELATED:
        field, table, key = _RELATED[name]
        choices = {str(row[key]): row["id"] for row in database.tables[table].values()}
        choices["null"] = None
    elif name == "status":
        field, choices = name, {status: status for status in database.statuses}
    else:
        return name, {int(value) if name == "id" else value for value in values}
    for value in values:
        if value not in choices:
            raise ValueError(f"Select a valid choice. {value} is not one of the available choices.")
    return field, {choices[value] for value in values}
