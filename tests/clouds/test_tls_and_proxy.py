"""Each cloud behind a company's own CA and its proxy."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from emulators.aws import Aws
from emulators.server import Emulator
from harness import EmulatedCloud, Subnetctl
from harness.aws import account, regions, spoke
from harness.clouds import AwsCloud, GcpCloud
from harness.ledgers import in_cloud_storage, in_s3
from harness.subnetctl import Environment
from harness.tls import LOOPBACK, Authority, Proxy, TlsFront


@pytest.fixture
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def proxy() -> Iterator[Proxy]:
    with Proxy() as server:
        yield server


@contextmanager
def over_tls(subnetctl: Subnetctl, api: Emulator, authority: Authority) -> Iterator[TlsFront]:
    with TlsFront(authority, api.url) as front:
        # The links in its replies must lead to the front too.
        api.url = front.url
        subnetctl.env |= api.environment
        yield front


def create_a_subnet(subnetctl: Subnetctl, cloud: EmulatedCloud, env: Environment) -> None:
    """With the ledger in the cloud's own bucket, where its emulator has one."""
    ledger = None
    if isinstance(cloud, AwsCloud):
        ledger = in_s3(cloud.api).location
    elif isinstance(cloud, GcpCloud):
        ledger = in_cloud_storage(cloud.api).location
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), cloud.claim("web", network), ledger=ledger)

    subnetctl("ledger", "init", env=env)
    subnetctl.apply(env=env)

    assert cloud.ranges(network) == {cloud.subnet_name("web"): "10.0.0.0/24"}


def test_a_private_ca_is_trusted_only_when_named(
    subnetctl: Subnetctl, emulated: EmulatedCloud, authority: Authority
):
    with over_tls(subnetctl, emulated.api, authority):
        subnetctl.scope(emulated.account())
        assert "certificate" in subnetctl("inventory", code=1).stderr
        assert emulated.api.log == []

        create_a_subnet(subnetctl, emulated, {"SSL_CERT_FILE": str(authority.bundle)})


def test_plain_calls_go_through_the_proxy(
    subnetctl: Subnetctl, emulated: EmulatedCloud, proxy: Proxy
):
    create_a_subnet(subnetctl, emulated, {"HTTP_PROXY": proxy.url})

    seen = {url.removeprefix(emulated.api.url) for url in proxy.requests}
    assert seen >= {call.raw_path for call in emulated.api.log}
    assert len(proxy.requests) >= len(emulated.api.log)


def test_tls_is_tunnelled_through_the_proxy(
    subnetctl: Subnetctl, emulated: EmulatedCloud, authority: Authority, proxy: Proxy
):
    env = {"HTTPS_PROXY": proxy.url, "SSL_CERT_FILE": str(authority.bundle)}
    with over_tls(subnetctl, emulated.api, authority) as front:
        create_a_subnet(subnetctl, emulated, env)

    assert front.clients
    assert set(front.clients) <= set(proxy.tunnels)


def test_no_proxy_goes_past_it(subnetctl: Subnetctl, emulated: EmulatedCloud, proxy: Proxy):
    create_a_subnet(subnetctl, emulated, {"HTTP_PROXY": proxy.url, "NO_PROXY": LOOPBACK})

    assert proxy.requests == []


@pytest.mark.parametrize("named_by", ["the variable", "the profile", "both"])
def test_the_ca_bundle_of_the_aws_cli(
    subnetctl: Subnetctl, aws: Aws, authority: Authority, named_by: str
):
    in_profile = authority.bundle if named_by == "the profile" else "missing.pem"
    config = subnetctl.write("aws-config", f"[default]\nca_bundle = {in_profile}")
    env = {
        "AWS_CA_BUNDLE": None if named_by == "the profile" else str(authority.bundle),
        "AWS_CONFIG_FILE": None if named_by == "the variable" else str(config),
    }
    with over_tls(subnetctl, aws, authority):
        create_a_subnet(subnetctl, AwsCloud(aws), env)


def test_a_ca_bundle_replaces_the_systems_roots(
    subnetctl: Subnetctl, aws: Aws, authority: Authority, tmp_path: Path
):
    env = {"SSL_CERT_FILE": str(authority.bundle), "AWS_CA_BUNDLE": str(Authority(tmp_path).bundle)}
    subnetctl.scope(regions(), account(), ledger=in_s3(aws).location)

    with over_tls(subnetctl, aws, authority):
        assert "AWS_CA_BUNDLE" in subnetctl("inventory", code=1, env=env).stderr
        assert "certificate" in subnetctl("ledger", "init", code=1, env=env).stderr

    assert aws.log == []


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "-----BEGIN CERTIFICATE-----\nAAAA\n",
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    ],
    ids=["missing", "empty", "cut-short", "no-certificate"],
)
def test_a_ca_bundle_that_is_no_good(subnetctl: Subnetctl, aws: Aws, text: str | None):
    if text is not None:
        subnetctl.write("ca.pem", text)
    subnetctl.scope(regions(), account())

    result = subnetctl("inventory", code=1, env={"AWS_CA_BUNDLE": "ca.pem"})

    assert "the CA bundle ca.pem cannot be used" in result.stderr
    assert aws.log == []


def test_connections_and_sessions_are_used_again(
    subnetctl: Subnetctl, aws: Aws, authority: Authority
):
    subnetctl.scope(regions("eu-central-1", "eu-west-1", "us-east-1"), account(), spoke())

    with over_tls(subnetctl, aws, authority) as front:
        subnetctl("inventory", "--parallelism", "1", env={"AWS_CA_BUNDLE": str(authority.bundle)})

    assert len(aws.calls("ec2:*")) == 30
    assert len(front.clients) <= 5
    assert front.resumed


def test_a_connection_that_is_never_made_is_given_up_early(subnetctl: Subnetctl):
    subnetctl.scope(regions(), account())
    with socket.create_server((LOOPBACK, 0)) as silent:
        env = {"AWS_ENDPOINT_URL": f"https://{LOOPBACK}:{silent.getsockname()[1]}"}
        result = subnetctl("inventory", "--timeout", "3s", "-v", code=1, env=env)

    assert "AWS cannot be reached" in result.stderr
    assert result.stderr.count("GetCallerIdentity Interrupted") == 3
