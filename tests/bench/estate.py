"""A made-up organization, the same on every run and for every cloud."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

REGIONS = {"eu-central-1": "euc1", "eu-west-1": "euw1", "us-east-1": "use1", "us-west-2": "usw2"}
"""Each with the stem of its zone ids."""
EMPTY_REGIONS = (
    "ap-northeast-1",
    "ap-northeast-2",
    "ap-northeast-3",
    "ap-south-1",
    "ap-southeast-1",
    "ap-southeast-2",
    "ca-central-1",
    "eu-north-1",
    "eu-west-2",
    "eu-west-3",
    "sa-east-1",
    "us-east-2",
    "us-west-1",
)
"""The other regions that AWS enables in every account."""
ALL_REGIONS = sorted([*REGIONS, *EMPTY_REGIONS])
GATEWAYS = {region: f"tgw-{number:017x}" for number, region in enumerate(REGIONS)}
"""Each region's transit gateway. Their owner is outside the estate, unless that is `routed`."""
LEARNED = [f"10.255.{number}.0/24" for number in range(100)]
"""What each gateway has learned from a VPN."""
ZONES = "abc"
HUB = "999999999999"
"""The caller's account, which holds no network."""

Tags = dict[str, str]


class Target(NamedTuple):
    account: str
    region: str

    def zone(self, index: int) -> tuple[str, str]:
        """A zone's name and id."""
        index %= len(ZONES)
        return self.region + ZONES[index], f"{REGIONS[self.region]}-az{index + 1}"


class Counts(NamedTuple):
    networks: int
    subnets: int

    @classmethod
    def of(cls, networks: Iterable["Network"]) -> "Counts":
        sizes = [len(network.subnets) for network in networks]
        return cls(len(sizes), sum(sizes))

    def __str__(self) -> str:
        return f"{self.networks:,} networks, {self.subnets:,} subnets"


@dataclass(frozen=True)
class Subnet:
    id: str
    name: str
    cidr: str
    zone: str
    zone_id: str
    public: bool
    free: int
    tags: Tags


@dataclass(frozen=True)
class Network:
    id: str
    name: str
    target: Target
    cidr: str
    tags: Tags
    subnets: list[Subnet]


@dataclass(frozen=True)
class Estate:
    accounts: int
    networks: int
    subnets: int
    default_ranges: bool = False
    """Gives a network in every target the same range, as default VPCs have."""
    routed: bool = False
    """Its first account owns the gateways, so their routes can be read."""

    def times(self, factor: int) -> "Estate":
        return Estate(self.accounts * factor, self.networks * factor, self.subnets * factor)

    @property
    def counts(self) -> Counts:
        return Counts(self.networks, self.subnets)

    @property
    def account_ids(self) -> list[str]:
        return [str(100_000_000_000 + number) for number in range(self.accounts)]

    @property
    def targets(self) -> list[Target]:
        return [Target(account, region) for account in self.account_ids for region in REGIONS]

    def __iter__(self) -> Iterator[Network]:
        """Each network is a /22 of 10.0.0.0/8 with a few /25s in it."""
        targets = self.targets
        for number in range(self.networks):
            is_default = self.default_ranges and number < len(targets)
            start = IPv4Address("172.31.0.0") if is_default else IPv4Address("10.0.0.0")
            start += 0 if is_default else number * 1024
            first, end = (n * self.subnets // self.networks for n in (number, number + 1))
            target = targets[number % len(targets)]
            subnets = [
                subnet(n, target, f"{start + (n - first) * 128}/25") for n in range(first, end)
            ]
            yield network(number, target, f"{start}/22", subnets)


def network(number: int, target: Target, cidr: str, subnets: list[Subnet]) -> Network:
    name = f"network-{number}"
    return Network(f"vpc-{number:017x}", name, target, cidr, _tags(name, number), subnets)


def subnet(number: int, target: Target, cidr: str) -> Subnet:
    name, public = f"subnet-app-{number}", number % 4 == 0
    tags = _tags(name, number) | {"hs/tier": "public" if public else "private"}
    usable = 2 ** (32 - int(cidr.partition("/")[2])) - 5
    free = number * 37 % (usable + 1)
    return Subnet(f"subnet-{number:017x}", name, cidr, *target.zone(number), public, free, tags)


def _tags(name: str, number: int) -> Tags:
    # No real estate is fully tagged, and the gaps are work for `check`.
    owner = {"hs/owner": f"team-{number % 40}"} if number % 20 else {}
    return {
        "Name": name,
        "hs/managed": "true",
        "hs/env": ("prod", "staging", "dev")[number % 3],
        "cost-center": f"cc-{number % 60}",
        "application": f"service-{number % 150}",
        **owner,
    }
