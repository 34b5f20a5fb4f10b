"""How the provider is installed, whom it serves, and when it ends."""

import base64
import filecmp
import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ec import SECP521R1

from harness import Process, Subnetctl, free_port, wait_until
from harness.programs import is_listening
from harness.provider import SOURCE, Platform, claim
from harness.tls import LOOPBACK, Authority

COOKIE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
}
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


class Plugin:
    """A provider that the test has started, as Terraform would."""

    def __init__(self, process: Process) -> None:
        self.process = process
        wait_until(lambda: process.stdout.endswith("\n"), "the provider's first line")
        core, protocol, network, address, kind, certificate = process.stdout.strip().split("|")
        host, _, port = address.partition(":")
        assert (core, protocol, network, host, kind) == ("1", "6", "tcp", LOOPBACK, "grpc")
        self.port = int(port)
        self._certificate = base64.b64decode(certificate + "==")

    def serves(
        self, client: Authority | None, version: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3
    ) -> bool:
        """Whether a client with this CA's key and certificate gets as far as HTTP/2."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self._certificate)
        context.maximum_version = version
        context.set_alpn_protocols(["h2"])
        if client:
            context.load_cert_chain(client.as_client())
        with (
            socket.create_connection((LOOPBACK, self.port), timeout=30) as plain,
            suppress(ssl.SSLError, ConnectionError),
            context.wrap_socket(plain, server_hostname="localhost") as stream,
        ):
            stream.sendall(HTTP2_PREFACE)
            return bool(stream.recv(9))
        return False


@pytest.fixture
def client(tmp_path: Path) -> Authority:
    return Authority(tmp_path, SECP521R1)


@pytest.fixture
def start(subnetctl: Subnetctl, client: Authority) -> Iterator[Callable[..., Plugin]]:
    """Runs a command that starts a provider for `client`."""
    env = subnetctl.env | COOKIE | {"PLUGIN_CLIENT_CERT": client.bundle.read_text()}
    started: list[Process] = []

    def run(*command: str | Path) -> Plugin:
        started.append(Process(list(map(str, command)), subnetctl.directory, env, ""))
        return Plugin(started[-1])

    yield run
    for process in started:
        process.close()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_only_the_client_with_the_certificate_is_served(
    start: Callable[..., Plugin],
    installed: Path,
    client: Authority,
    version: ssl.TLSVersion,
    tmp_path_factory: pytest.TempPathFactory,
):
    plugin, other = start(installed), Authority(tmp_path_factory.mktemp("other"), SECP521R1)

    assert not plugin.serves(None, version)
    assert not plugin.serves(other, version)
    assert plugin.serves(client, version)


@pytest.mark.parametrize("certificate", [None, "not a certificate"])
def test_it_does_not_start_without_a_clients_certificate(
    subnetctl: Subnetctl, certificate: str | None
):
    result = subnetctl(env=COOKIE | {"PLUGIN_CLIENT_CERT": certificate}, code=1, timeout=30)

    assert result.stdout == ""
    assert "certificate" in result.stderr


def test_it_outlives_an_interrupt(start: Callable[..., Plugin], installed: Path, client: Authority):
    plugin = start(installed)

    plugin.process.signal(signal.SIGINT)

    assert plugin.serves(client)
    assert plugin.process.running


def test_it_ends_with_its_parent(start: Callable[..., Plugin], installed: Path, client: Authority):
    plugin = start("/bin/sh", "-c", '"$0"; exit', installed)
    assert plugin.serves(client)

    plugin.process.kill()

    wait_until(lambda: not is_listening(plugin.port), "the provider to end")


def test_an_installed_provider_is_found_with_no_configuration(platform: Platform):
    subnetctl, root = platform.subnetctl, platform.team(claim("shop"))
    del root.env["TF_CLI_CONFIG_FILE"]
    # Nothing listens there, so no registry can be asked.
    root.env["HTTPS_PROXY"] = f"http://{LOOPBACK}:{free_port()}"
    plugins = Path(subnetctl.env["HOME"], ".terraform.d/plugins")

    said = subnetctl("provider", "install").stdout
    (program,) = plugins.glob(f"{SOURCE}/*/*/*")
    assert str(program) in said
    root("init")
    subnetctl("provider", "install")
    root.apply()
    assert root["shop"]["cidr"] in platform.held()

    program.write_text("another build")
    refused = subnetctl("provider", "install", "--dir", plugins, code=None)
    assert refused.code != 0
    assert "--force" in refused.stderr
    assert program.read_text() == "another build"

    subnetctl("provider", "install", "--force")
    assert not program.is_symlink()
    assert filecmp.cmp(program, subnetctl.binary, shallow=False)
    # pytest keeps the directories of its last runs, and a debug build is large.
    program.unlink()
