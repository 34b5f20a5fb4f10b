"""The fixtures of both tiers. See README.md."""

import gc
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from emulators.gcp.pubsub import PubSub
from emulators.netbox import Nautobot, NetBox
from harness import Cloud, EmulatedCloud, Subnetctl
from harness.azurite import Azurite, run_azurite
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.moto import reset_moto, run_moto
from harness.netbox import EmulatedSite, RealSite, Site
from harness.tls import Authority

ROOT = Path(__file__).parent.parent
EMULATED = {"aws": AwsCloud, "gcp": GcpCloud, "azure": AzureCloud}

# At the default, a tenth of the time goes into looking for cycles among the SDKs' models.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch: pytest.MonkeyPatch) -> None:
    """Stops a Python client that falls back on its cloud's real address."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in (None, "127.0.0.1", "::1", "localhost"):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("SUBNETCTL_BIN", ROOT / "target/debug/subnetctl")).resolve()
    if not path.is_file():
        pytest.fail(f"there is no {path}: use tests/run, or set SUBNETCTL_BIN")
    return path


@pytest.fixture(scope="session")
def recorded() -> Path:
    """A directory of replies that were recorded from the real clouds."""
    if not (path := os.environ.get("SUBNETCTL_RECORDED")):
        pytest.skip("needs SUBNETCTL_RECORDED, a directory of recorded cloud replies")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def moto_url() -> Iterator[str]:
    with run_moto() as url:
        yield url


@pytest.fixture(scope="session")
def azurite() -> Iterator[Azurite]:
    with run_azurite() as server:
        yield server


@pytest.fixture(scope="session")
def trusted(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A CA that no real server has. A debug build is also slow to parse the system's."""
    return Authority(tmp_path_factory.mktemp("trusted")).bundle


@pytest.fixture
def aws(moto_url: str) -> Iterator[Aws]:
    reset_moto(moto_url)
    with Aws(moto_url) as emulator:
        yield emulator


@pytest.fixture
def gcp() -> Iterator[Gcp]:
    with Gcp() as emulator:
        yield emulator


@pytest.fixture
def azure() -> Iterator[Azure]:
    with Azure() as emulator:
        yield emulator


@pytest.fixture
def pubsub() -> Iterator[PubSub]:
    with PubSub() as emulator:
        yield emulator


@pytest.fixture
def emulated_netbox() -> Iterator[EmulatedSite]:
    with NetBox() as emulator:
        yield EmulatedSite(emulator)


@pytest.fixture
def netbox(request: pytest.FixtureRequest) -> Site:
    """An empty NetBox: the real one that SUBNETCTL_REAL_NETBOX names, or else the emulator."""
    if url := os.environ.get("SUBNETCTL_REAL_NETBOX"):
        return RealSite(url, os.environ["SUBNETCTL_NETBOX_TOKEN"])
    return request.getfixturevalue("emulated_netbox")


@pytest.fixture
def nautobot() -> Iterator[Nautobot]:
    with Nautobot() as emulator:
        yield emulator


@pytest.fixture
def environment(
    tmp_path_factory: pytest.TempPathFactory,
    trusted: Path,
    aws: Aws,
    gcp: Gcp,
    azure: Azure,
    pubsub: PubSub,
) -> dict[str, str]:
    """All that a client under test gets to see: nothing of ours, and every cloud on loopback."""
    return {
        "HOME": str(tmp_path_factory.mktemp("home")),
        # Empty, so that no credential chain finds the developer's `az` or `gcloud`.
        "PATH": str(tmp_path_factory.mktemp("bin")),
        "SSL_CERT_FILE": str(trusted),
        # Where Google's chain ends if a test takes the token away.
        "GCE_METADATA_HOST": gcp.url.removeprefix("http://"),
        **aws.environment,
        **gcp.environment,
        **azure.environment,
        **pubsub.environment,
    }


@pytest.fixture
def subnetctl(binary: Path, tmp_path: Path, environment: dict[str, str]) -> Iterator[Subnetctl]:
    runner = Subnetctl(binary, tmp_path, environment)
    yield runner
    runner.close()


@pytest.fixture(params=["sandbox", *EMULATED])
def cloud(request: pytest.FixtureRequest, tmp_path: Path) -> Cloud:
    """Runs the test once on the sandbox and once on each cloud."""
    if request.param == "sandbox":
        return SandboxCloud(tmp_path)
    return EMULATED[request.param](request.getfixturevalue(request.param))


@pytest.fixture(params=list(EMULATED))
def emulated(request: pytest.FixtureRequest) -> EmulatedCloud:
    """`cloud` without the sandbox, for a test that looks at requests or makes them fail."""
    return EMULATED[request.param](request.getfixturevalue(request.param))
