"""The command line: runs scenarios and prints their table."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from bench import report
from bench.measure import Failure
from bench.report import Row
from bench.scenarios import SCENARIOS
from bench.workbench import Workbench


def main() -> int:
    options = _options()
    if options.list:
        for name, scenario in SCENARIOS.items():
            print(f"{name:15}{scenario.__doc__}")
        return 0

    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="subnetctl-bench-") as root:
        bench = Workbench(
            binary=Path(os.environ["SUBNETCTL_BIN"]),
            peers=Path(os.environ["SUBNETCTL_PEERS"]),
            root=Path(root),
            runs=options.runs,
            small=options.small,
            only=options.only,
        )
        machine = report.machine()
        for name in options.scenarios or SCENARIOS:
            print(f"==> {name}", file=sys.stderr)
            rows += _attempt(name, bench)

    if not rows:
        sys.exit(f"no case has the text {options.only!r}")
    print(report.table(rows), machine, sep="\n\n")
    if options.small:
        print("\nThese are --small sizes, so the figures say nothing about the targets.")
    return int(any(row.met is False for row in rows))


def _attempt(name: str, bench: Workbench) -> Iterator[Row]:
    """A scenario's rows. One that breaks must not cost the others their minutes of work."""
    try:
        yield from SCENARIOS[name](bench)
    except (Failure, pytest.fail.Exception) as failure:
        print(failure, file=sys.stderr)
        yield Row(f"`{name}`", result=f"failed: {str(failure).splitlines()[0]}", met=False)
    except pytest.skip.Exception as reason:
        yield Row(f"`{name}`", result=f"skipped: {reason}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    parser.add_argument("--list", action="store_true", help="name the scenarios")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the benchmark")
    parser.add_argument("--runs", type=int, default=3, help="runs of a short command (default: 3)")
    parser.add_argument("--only", default="", metavar="TEXT", help="of growth and wide, some cases")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {unknown[0]}; there are {', '.join(SCENARIOS)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


if __name__ == "__main__":
    sys.exit(main())
