"""`serve`, left running against the stand-in with no latency."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from statistics import median

from bench.ec2.stand_in import StandIn, accounts
from bench.ec2.traffic import Conditions
from bench.measure import PATIENCE, Failure, require
from bench.processes import resident_mib
from bench.report import Row, duration
from bench.workbench import Workbench
from harness import Process, free_port, table, wait_until

_SCRAPES = 21
_FLAT = 1.1


def scrape(bench: Workbench) -> Iterator[Row]:
    """A scrape of `/metrics` between resyncs."""
    times = []
    with _serving(bench, "10m") as (_, process, port):
        for _ in range(_SCRAPES):
            started = time.perf_counter()
            metrics = get(port, "/metrics")
            times.append(time.perf_counter() - started)
            _check_metrics(bench, metrics)
        mib = resident_mib(process.pid)
    yield Row(
        f"`serve`: a scrape of {bench.estate.subnets:,} subnets",
        "100 ms",
        result=(
            f"median {duration(median(times))}, slowest {duration(max(times))}; "
            f"{len(metrics or b'') / 2**20:.1f} MiB of text; {mib:.0f} MiB resident"
        ),
        met=median(times) < 0.1,
    )


def resyncs(bench: Workbench) -> Iterator[Row]:
    """Resident memory over 200 resyncs, each of them scraped."""
    wanted = 10 if bench.small else 200
    samples: dict[int, float] = {}
    done, deadline = 0, time.monotonic() + PATIENCE
    with _serving(bench, "100ms") as (server, process, port):
        while done < wanted:
            require(process.running, f"`serve` ended after {done} resyncs\n{process.stderr}")
            require(time.monotonic() < deadline, f"only {done} resyncs in {PATIENCE} s")
            time.sleep(0.1)
            done = server.traffic().actions["DescribeSubnets"] // len(bench.estate.targets)
            if done not in samples:
                _check_metrics(bench, get(port, "/metrics"))
                samples[done] = resident_mib(process.pid)

    # The first tenth is left out: pools and the allocator's arenas are still filling.
    sizes = list(samples.values())
    tenth = max(len(sizes) // 10, 1)
    early, late = median(sizes[tenth : 2 * tenth]), median(sizes[-tenth:])
    yield Row(
        f"`serve`: memory over {wanted} resyncs",
        f"flat: the last tenth at most {_FLAT} times the second",
        ratio=f"{late / early:.2f} times",
        result=f"{early:.0f} MiB, then {late:.0f} MiB; at most {max(sizes):.0f} MiB",
        met=late <= _FLAT * early,
    )


@contextmanager
def _serving(bench: Workbench, interval: str) -> Iterator[tuple[StandIn, Process, int]]:
    scope = accounts(bench.estate), table("[serve]", resync_interval=interval)
    with (
        StandIn(bench.estate) as server,
        closing(bench.subnetctl(server.environment, *scope)) as subnetctl,
    ):
        server.begin(Conditions(latency=0))
        port = free_port()
        process = subnetctl.start("serve", "--listen", f"127.0.0.1:{port}")

        def ready() -> bool:
            if not process.running:
                raise Failure(f"`serve` ended\n{process.stderr}")
            return get(port, "/readyz") is not None

        wait_until(ready, "`serve` to be ready", seconds=120)
        yield server, process, port


def get(port: int, path: str) -> bytes | None:
    """The body, or None unless the server answers with 200."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read() if response.status == 200 else None
        except OSError:
            return None


def _check_metrics(bench: Workbench, metrics: bytes | None) -> None:
    found, expected = (metrics or b"").count(b"\nhs_subnet_total_ips{"), bench.estate.subnets
    require(found == expected, f"`/metrics` has {found} of {expected} subnets")
