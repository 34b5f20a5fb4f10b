"""Terraform states, each with a secret in every place that can hold one."""

import json

from emulators.messages import Json

SECRET = "hunter2-do-not-show"
ENCRYPTED = json.dumps({"serial": 1, "encrypted_data": SECRET, "encryption_version": "v0"})


def resource(address: str, id_: str, **attributes: object) -> Json:
    """The entry of `TYPE.NAME`, or of `module.M.TYPE.NAME`."""
    *module, type_, name = address.split(".")
    values = {"id": id_, "description": SECRET, "tags": {"Name": SECRET}, **attributes}
    instance = {"schema_version": 1, "attributes": values, "private": SECRET}
    entry = {"mode": "managed", "type": type_, "name": name, "instances": [instance]}
    return {"module": ".".join(module), **entry} if module else entry


def counted(address: str, ids: list[str]) -> Json:
    """The entry of a block that has a `count`."""
    instances = [
        {**resource(address, id_)["instances"][0], "index_key": at} for at, id_ in enumerate(ids)
    ]
    return {**resource(address, ""), "instances": instances}


def state(*resources: Json) -> str:
    outputs = {"password": {"value": SECRET, "type": "string", "sensitive": True}}
    everything = [resource("random_string.key", SECRET), *resources]
    return json.dumps({"version": 4, "outputs": outputs, "resources": everything}, indent=2)
