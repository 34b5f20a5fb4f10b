"""The pools of Amazon VPC IPAM, which Moto lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from emulators.aws import wire
from emulators.messages import Call, Reply
from emulators.server import Emulator


@dataclass
class Pool:
    id: str
    owner: str
    home: str
    """The region of its IPAM."""
    description: str | None = None
    locale: str | None = None
    """The region in which it gives out ranges."""
    shared_with: Sequence[str] = ()
    blocks: list[tuple[str | None, str]] = field(default_factory=list)
    """Each range with its state. One that was asked for by its length has no range at first."""

    def provision(self, cidr: str | None, state: str = "provisioned") -> None:
        self.blocks.append((cidr, state))

    def is_shown_to(self, call: Call) -> bool:
        """That its locale lists it too is assumed: AWS does not document it."""
        is_allowed = call.account == self.owner or call.account in self.shared_with
        return is_allowed and call.region in (self.home, self.locale)

    @property
    def xml(self) -> str:
        arn = f"arn:aws:ec2::{self.owner}"
        is_ipv6 = any(":" in (cidr or "") for cidr, _ in self.blocks)
        return _item(
            ownerId=self.owner,
            ipamPoolId=self.id,
            ipamPoolArn=f"{arn}:ipam-pool/{self.id}",
            ipamScopeArn=f"{arn}:ipam-scope/ipam-scope-0a1",
            ipamScopeType="private",
            ipamArn=f"{arn}:ipam/ipam-0a1",
            ipamRegion=self.home,
            locale=self.locale or "None",
            state="create-complete",
            description=self.description,
            addressFamily="ipv6" if is_ipv6 else "ipv4",
        )


class Ipam:
    def __init__(self, emulator: Emulator) -> None:
        self.pools: dict[str, Pool] = {}
        self._emulator = emulator
        self._made = 0

    def add_pool(
        self,
        owner: str,
        home: str,
        *cidrs: str,
        description: str | None = None,
        locale: str | None = None,
        shared_with: Sequence[str] = (),
    ) -> Pool:
        self._made += 1
        pool = Pool(f"ipam-pool-{self._made:017x}", owner, home, description, locale, shared_with)
        for cidr in cidrs:
            pool.provision(cidr)
        self.pools[pool.id] = pool
        return pool

    def describe_pools(self, call: Call) -> Reply:
        pools = [it.xml for it in list(self.pools.values()) if it.is_shown_to(call)]
        return self._page(call, "ipamPoolSet", pools)

    def get_pool_cidrs(self, call: Call) -> Reply:
        name = call.params.get("IpamPoolId", "")
        if not (pool := self.pools.get(name)) or not pool.is_shown_to(call):
            message = f"The pool ID '{name}' does not exist"
            raise wire.error(call, 400, "InvalidIpamPoolId.NotFound", message)
        blocks = [
            _item(ipamPoolCidrId=f"ipam-pool-cidr-{number:032x}", cidr=cidr, state=state)
            for number, (cidr, state) in enumerate(pool.blocks)
        ]
        return self._page(call, "ipamPoolCidrSet", blocks)

    def _page(self, call: Call, element: str, items: list[str]) -> Reply:
        if not 5 <= (size := int(call.params.get("MaxResults", 1000))) <= 1000:
            message = f"Value ( {size} ) for parameter maxResults is invalid."
            raise wire.error(call, 400, "InvalidParameterValue", message)
        page, token = self._emulator.page(items, call.params.get("NextToken"), size)
        body = f"<{element}>{''.join(page)}</{element}>{_elements(nextToken=token)}"
        return Reply.xml(f"<{wire.action(call)}Response>{body}</{wire.action(call)}Response>")


def _item(**fields: str | None) -> str:
    return f"<item>{_elements(**fields)}</item>"


def _elements(**fields: str | None) -> str:
    return "".join(f"<{name}>{escape(text)}</{name}>" for name, text in fields.items() if text)
