"""Starts the stand-in in a process of its own, and talks to it."""

import multiprocessing
from typing import Self

from bench.ec2.replies import access_key
from bench.ec2.server import serve
from bench.ec2.traffic import Conditions, Traffic
from bench.estate import HUB, REGIONS, Estate
from bench.measure import require
from harness import table
from harness.tls import Authority


class StandIn:
    """Serves an estate on 127.0.0.1 for the length of a `with` block, over TLS if given a CA."""

    def __init__(self, estate: Estate, authority: Authority | None = None) -> None:
        self.estate = estate
        self._authority = authority

    def __enter__(self) -> Self:
        context = multiprocessing.get_context("spawn")
        self._control, theirs = context.Pipe()
        certificate = self._authority.server_certificate if self._authority else None
        arguments = (self.estate, certificate, theirs)
        self._process = context.Process(target=serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        scheme = "https" if self._authority else "http"
        self.url = f"{scheme}://127.0.0.1:{self._control.recv()}"
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._control.close()

    @property
    def environment(self) -> dict[str, str]:
        region = next(iter(REGIONS))
        trust = {"AWS_CA_BUNDLE": str(self._authority.bundle)} if self._authority else {}
        return {
            **trust,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": region,
            "AWS_DEFAULT_REGION": region,
            "AWS_ACCESS_KEY_ID": access_key(HUB),
            "AWS_SECRET_ACCESS_KEY": "not-a-secret-key",
        }

    def begin(self, conditions: Conditions) -> None:
        """Forgets the traffic so far."""
        self._ask(conditions)

    def traffic(self) -> Traffic:
        traffic = self._ask(None)
        require(not traffic.unserved, f"the stand-in does not serve {sorted(traffic.unserved)}")
        return traffic

    def _ask(self, message: Conditions | None) -> Traffic:
        self._control.send(message)
        traffic: Traffic = self._control.recv()
        return traffic


def role(account: str, access: str = "read") -> str:
    return f"arn:aws:iam::{account}:role/subnetctl-{access}"


def accounts(estate: Estate, *, all_regions: bool = False) -> str:
    """Scope text for every account, and for the regions that hold networks or for all."""
    return table("[aws]", regions="all" if all_regions else list(REGIONS)) + "".join(
        table("[[aws.accounts]]", id=id_, role_arn=role(id_), write_role_arn=role(id_, "write"))
        for id_ in estate.account_ids
    )
