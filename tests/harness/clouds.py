"""One way to set up and look at each cloud, for the tests that must hold on all of them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_network
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from emulators import aws, azure, gcp
from emulators.gcp.estate import id_of
from emulators.messages import Json
from emulators.server import Emulator
from harness.scope import table

Tags = Mapping[str, str]


@dataclass(frozen=True)
class Subnet:
    id: str
    name: str
    cidr: str
    tags: dict[str, str]
    """Wherever the cloud keeps them: in Google's description and on Azure's network too."""


class Cloud(ABC):
    """One account. Ids are taken and given as subnetctl prints them."""

    provider: str
    account_id: str
    region: str
    accounts_key: str
    """The list in the scope file that names this kind of account."""
    tag_prefix = "hs-"
    reserved_addresses = 5

    def key(self, name: str) -> str:
        """The default tag key for `owner`, `env`, `tier`, `claim` or `managed-by`."""
        return self.tag_prefix + name

    def subnet_name(self, claim: str) -> str:
        """The name of the one subnet that `claim()` asks for."""
        return claim

    def account(self, *, writable: bool = True, **settings: Any) -> str:
        """Scope text for the account, with settings for its cloud. It must be the first part."""
        return table(f"[{self.provider}]", **settings) + table(
            f"[[{self.provider}.{self.accounts_key}]]", id=self.account_id, writable=writable
        )

    def claim(self, name: str, network: str, **fields: Any) -> str:
        """Scope text for a claim of one subnet: a /24 of `team-NAME`, unless fields differ."""
        size = {} if {"hosts", "cidrs"} & set(fields) else {"prefix_length": 24}
        fields = {"owner": f"team-{name}", **size, **self._placement(network), **fields}
        self._allow(fields)
        return table(f"[claims.{name}]", network=network, **fields)

    def import_(self, resource: str, **fields: Any) -> str:
        """Scope text for an import."""
        self._allow(fields)
        return table("[[imports]]", resource=resource, **fields)

    def subnets(self, network: str) -> list[Subnet]:
        """What the cloud holds now, lowest address first."""
        return sorted(self._subnets(network), key=lambda subnet: ip_network(subnet.cidr))

    def ranges(self, network: str) -> dict[str, str]:
        """The range of each subnet, by its name."""
        subnets = self.subnets(network)
        ranges = {subnet.name: subnet.cidr for subnet in subnets}
        assert len(ranges) == len(subnets), f"two subnets have one name: {subnets}"
        return ranges

    @abstractmethod
    def add_network(self, name: str, cidr: str, tags: Tags | None = None) -> str: ...

    @abstractmethod
    def add_subnet(self, network: str, name: str, cidr: str, tags: Tags | None = None) -> str: ...

    @abstractmethod
    def tag_subnet(self, subnet: str, tags: Tags) -> None:
        """Sets tags behind subnetctl's back."""

    @abstractmethod
    def remove_subnet(self, subnet: str) -> None: ...

    @abstractmethod
    def _subnets(self, network: str) -> Iterator[Subnet]: ...

    def _placement(self, network: str) -> Json:
        return {}

    def _allow(self, fields: Json) -> None:  # noqa: B027
        """Makes sure that the cloud will take the tags of a claim or an import."""


class EmulatedCloud(Cloud):
    """A cloud that is reached over HTTP, which is every one but the sandbox."""

    api: Emulator
    list_operation: str
    create_operation: str
    tag_operation: str


class _AwsRules(Cloud):
    provider = "aws"
    account_id = aws.HUB
    region = aws.REGION
    accounts_key = "accounts"
    tag_prefix = "hs/"

    def subnet_name(self, claim: str) -> str:
        return f"{claim}-a"

    def account(self, *, writable: bool = True, **settings: Any) -> str:
        return super().account(writable=writable, **{"regions": [self.region], **settings})

    def _placement(self, network: str) -> Json:
        return {"zones": [f"{self.region}a"]}


class SandboxCloud(_AwsRules):
    """An inventory document that holds an AWS account."""

    def __init__(self, directory: Path) -> None:
        self._original = directory / "estate.json"
        self._copy = directory / ".subnetctl/sandbox/cloud.json"
        self._numbers = count(1)
        self._original.write_text(json.dumps({"format_version": 1, "networks": [], "subnets": []}))

    def account(self, *, writable: bool = True, **settings: Any) -> str:
        sandbox = table("", sandbox=self._original.name)
        return sandbox + super().account(writable=writable, **settings)

    def add_network(self, name: str, cidr: str, tags: Tags | None = None, **place: str) -> str:
        """`place` may give another `account` or `region`."""
        return self._add("networks", "vpc", name, cidr, tags, **place)

    def tag_network(self, network: str, tags: Tags) -> None:
        with self._editing() as document:
            next(row for row in document["networks"] if row["id"] == network)["tags"].update(tags)

    def remove_network(self, network: str) -> None:
        """Its subnets go with it."""
        with self._editing() as document:
            document["networks"] = [row for row in document["networks"] if row["id"] != network]
            document["subnets"] = [it for it in document["subnets"] if it["network_id"] != network]

    def add_subnet(
        self, network: str, name: str, cidr: str, tags: Tags | None = None, zone: str = "a"
    ) -> str:
        zone_id = {"a": "euc1-az2", "b": "euc1-az3", "c": "euc1-az1"}[zone]
        place = {"network_id": network, "zone": self.region + zone, "zone_id": zone_id}
        return self._add("subnets", "subnet", name, cidr, tags, **place)

    def tag_subnet(self, subnet: str, tags: Tags) -> None:
        with self._editing() as document:
            next(row for row in document["subnets"] if row["id"] == subnet)["tags"].update(tags)

    def remove_subnet(self, subnet: str) -> None:
        with self._editing() as document:
            document["subnets"] = [row for row in document["subnets"] if row["id"] != subnet]

    def _subnets(self, network: str) -> Iterator[Subnet]:
        for row in json.loads(self._current.read_text())["subnets"]:
            if row["network_id"] == network:
                yield Subnet(row["id"], row["name"], row["cidrs"][0], row["tags"])

    def _add(
        self, rows: str, kind: str, name: str, cidr: str, tags: Tags | None, **fields: str
    ) -> str:
        resource = f"{kind}-{next(self._numbers):017x}"
        with self._editing() as document:
            document[rows].append(
                {
                    "provider": self.provider,
                    "account": self.account_id,
                    "region": self.region,
                    "id": resource,
                    "name": name,
                    "cidrs": [cidr],
                    "tags": {"Name": name, **(tags or {})},
                    **fields,
                }
            )
        return resource

    @property
    def _current(self) -> Path:
        return self._copy if self._copy.exists() else self._original

    @contextmanager
    def _editing(self) -> Iterator[Json]:
        document = json.loads(self._current.read_text())
        yield document
        self._current.write_text(json.dumps(document))


class AwsCloud(_AwsRules, EmulatedCloud):
    api: aws.Aws
    list_operation = "ec2:DescribeSubnets"
    create_operation = "ec2:CreateSubnet"
    tag_operation = "ec2:CreateTags"

    def __init__(self, api: aws.Aws) -> None:
        self.api = api
        self._ec2 = api.client("ec2")
        api.remove_default_network()

    def add_network(self, name: str, cidr: str, tags: Tags | None = None) -> str:
        return self.api.add_network(cidr, {"Name": name, **(tags or {})})

    def add_subnet(self, network: str, name: str, cidr: str, tags: Tags | None = None) -> str:
        return self.api.add_subnet(network, cidr, {"Name": name, **(tags or {})})

    def tag_subnet(self, subnet: str, tags: Tags) -> None:
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        self._ec2.create_tags(Resources=[subnet], Tags=pairs)

    def remove_subnet(self, subnet: str) -> None:
        self._ec2.delete_subnet(SubnetId=subnet)

    def _subnets(self, network: str) -> Iterator[Subnet]:
        within = [{"Name": "vpc-id", "Values": [network]}]
        for subnet in self._ec2.describe_subnets(Filters=within)["Subnets"]:
            tags = {tag["Key"]: tag["Value"] for tag in subnet.get("Tags", [])}
            yield Subnet(subnet["SubnetId"], tags.get("Name", ""), subnet["CidrBlock"], tags)


class GcpCloud(EmulatedCloud):
    api: gcp.Gcp
    provider = "gcp"
    account_id = gcp.PROJECT
    region = gcp.REGION
    accounts_key = "projects"
    reserved_addresses = 4
    list_operation = "compute.subnetworks.aggregatedList"
    create_operation = "compute.subnetworks.insert"
    tag_operation = "cloudresourcemanager.tagBindings.create"

    def __init__(self, api: gcp.Gcp) -> None:
        self.api = api
        # A network has no range of its own here, so its claims say where they go.
        self._within: dict[str, str] = {}

    def add_network(self, name: str, cidr: str, tags: Tags | None = None) -> str:
        network = self.api.estate.add_network(name, tags)
        self._within[network] = self._within[name] = cidr
        return network

    def add_subnet(self, network: str, name: str, cidr: str, tags: Tags | None = None) -> str:
        return self.api.estate.add_subnet(network, name, cidr, tags)

    def tag_subnet(self, subnet: str, tags: Tags) -> None:
        self.api.tags.set(subnet, tags)

    def remove_subnet(self, subnet: str) -> None:
        del self.api.estate.subnets[subnet]
        self.api.tags.bindings.pop(subnet, None)

    def _subnets(self, network: str) -> Iterator[Subnet]:
        for subnet in self.api.estate.subnets_of(network):
            resource = id_of(subnet["selfLink"])
            tags = _decode(subnet.get("description", "")) | self.api.tags.of(resource)
            yield Subnet(resource, subnet["name"], subnet["ipCidrRange"], tags)

    def _placement(self, network: str) -> Json:
        return {"region": self.region, "within": self._within.get(network, "10.0.0.0/16")}

    def _allow(self, fields: Json) -> None:
        named = {self.key(name): fields.get(name) for name in ("owner", "env", "tier")}
        for key, value in (named | fields.get("tags", {})).items():
            if value:
                self.api.tags.define(key, value)


class AzureCloud(EmulatedCloud):
    api: azure.Azure
    provider = "azure"
    account_id = azure.SUBSCRIPTION
    region = azure.REGION
    accounts_key = "subscriptions"
    list_operation = "VirtualNetworks_ListAll"
    create_operation = "Subnets_CreateOrUpdate"
    tag_operation = "Tags_UpdateAtScope"

    _ENTRY = "hs-subnet-"

    def __init__(self, api: azure.Azure) -> None:
        self.api = api

    def add_network(self, name: str, cidr: str, tags: Tags | None = None) -> str:
        return self.api.estate.add_network(name, cidr, tags).lower()

    def add_subnet(self, network: str, name: str, cidr: str, tags: Tags | None = None) -> str:
        subnet = self.api.estate.add_subnet(network, name, cidr).lower()
        if tags:
            self.tag_subnet(subnet, tags)
        return subnet

    def tag_subnet(self, subnet: str, tags: Tags) -> None:
        network, _, name = subnet.partition("/subnets/")
        held, entry = self.api.estate.network(network).tags, self._ENTRY + name
        held[entry] = _encode(_decode(held.get(entry, "")) | dict(tags))

    def remove_subnet(self, subnet: str) -> None:
        network, _, name = subnet.partition("/subnets/")
        del self.api.estate.network(network).subnets[name]

    def _subnets(self, network: str) -> Iterator[Subnet]:
        holder = self.api.estate.network(network)
        shared = {k: v for k, v in holder.tags.items() if not k.startswith(self._ENTRY)}
        for subnet in holder.subnets.values():
            tags = shared | _decode(holder.tags.get(self._ENTRY + subnet.name, ""))
            yield Subnet(subnet.id.lower(), subnet.name, subnet.prefixes[0], tags)


def _encode(tags: Tags) -> str:
    escapes = str.maketrans({"%": "%25", ";": "%3B", "=": "%3D"})
    return ";".join(f"{k.translate(escapes)}={tags[k].translate(escapes)}" for k in sorted(tags))


def _decode(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in text.split(";") if "=" in pair)
    return {unquote(key): unquote(value) for key, _, value in pairs}
