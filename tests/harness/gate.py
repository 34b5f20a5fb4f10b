"""Asking the Terraform gate about one new resource."""

import json

from harness.subnetctl import Subnetctl


def gate(subnetctl: Subnetctl, type_: str, **after: object) -> list[str]:
    """The rules that creating it breaks. Fails the test if the exit code says otherwise."""
    change = {"actions": ["create"], "before": None, "after": after}
    resource = {"address": f"{type_}.new", "mode": "managed", "type": type_, "change": change}
    subnetctl.write("tfplan.json", json.dumps({"resource_changes": [resource]}))
    result = subnetctl("check", "--terraform-plan", "tfplan.json", "--json", code=None)
    rules = [it["rule"] for it in result.json["findings"] if it["severity"] != "info"]
    assert result.code == (2 if rules else 0), result
    return rules
