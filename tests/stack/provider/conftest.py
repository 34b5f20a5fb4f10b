"""The fixtures of the provider's tests."""

import fcntl
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from emulators.aws import Aws
from harness import Subnetctl
from harness.provider import SOURCE, Platform


@pytest.fixture(scope="session")
def installed(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The provider, in a mirror that all workers share."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    mirror = shared / "mirror"
    with (shared / "mirror.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not mirror.exists():
            subprocess.run([binary, "provider", "install", "--dir", mirror], env={}, check=True)
    (program,) = mirror.glob(f"{SOURCE}/*/*/*")
    return program


@pytest.fixture
def platform(subnetctl: Subnetctl, aws: Aws, installed: Path) -> Iterator[Platform]:
    made = Platform(subnetctl, aws, installed.parent)
    yield made
    made.close()
