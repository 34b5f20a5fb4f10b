"""A company's network on loopback: TLS under a private CA, and a forward proxy."""

import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from pathlib import Path
from secrets import token_hex
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"

_HOP_BY_HOP = {"connection", "content-length", "proxy-connection", "transfer-encoding"}


class Authority:
    """A new CA, and a certificate from it for the loopback address."""

    def __init__(self, directory: Path, curve: type[ec.EllipticCurve] = ec.SECP256R1) -> None:
        self._key = ec.generate_private_key(curve())
        # Two CAs of one name would read as a bad signature, not as an unknown issuer.
        self._name = x509.Name.from_rfc4514_string(f"CN=Acme private CA {token_hex(4)}")
        self.bundle = directory / "ca.pem"
        """What a client must be given to trust it."""
        is_ca = x509.BasicConstraints(ca=True, path_length=None)
        self.bundle.write_bytes(self._sign(self._name, self._key, is_ca))

        key = ec.generate_private_key(ec.SECP256R1())
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))])
        certificate = self._sign(x509.Name.from_rfc4514_string("CN=cloud"), key, address)
        self.server_certificate = directory / "server.pem"
        """With its private key."""
        self.server_certificate.write_bytes(_private(key) + certificate)
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_context.load_cert_chain(self.server_certificate)

    def as_client(self) -> Path:
        """Its own key and certificate. Terraform presents a CA's to a provider."""
        path = self.bundle.with_name("client.pem")
        path.write_bytes(_private(self._key) + self.bundle.read_bytes())
        return path

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType
    ) -> bytes:
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(extension, critical=True)
            .sign(self._key, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM)


def _private(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class _Server(ThreadingTCPServer):
    """Serves on loopback for the length of a `with` block."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, scheme: str, handler: type[BaseRequestHandler]) -> None:
        super().__init__((LOOPBACK, 0), handler)
        self.url = f"{scheme}://{LOOPBACK}:{self.server_address[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class TlsFront(_Server):
    """Takes TLS off, and passes the rest on to a plain server."""

    def __init__(self, authority: Authority, behind: str) -> None:
        super().__init__("https", _TlsHandler)
        self.authority = authority
        self.behind = _address(behind)
        self.clients: list[int] = []
        """The port that each connection came from."""
        self.resumed: list[int] = []
        """Those of them that resumed an earlier session."""


class _TlsHandler(BaseRequestHandler):
    server: TlsFront

    def handle(self) -> None:
        self.server.clients.append(self.client_address[1])
        context = self.server.authority.server_context
        with (
            suppress(OSError),
            context.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(self.server.behind) as upstream,
        ):
            if client.session_reused:
                self.server.resumed.append(self.client_address[1])
            _relay(client, upstream)


class Proxy(_Server):
    """Forwards plain requests and opens tunnels, to loopback only."""

    def __init__(self) -> None:
        super().__init__("http", _ProxyHandler)
        self.requests: list[str] = []
        """The URL of each plain request."""
        self.tunnels: list[int] = []
        """The port that each tunnel leaves from."""


class _ProxyHandler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self) -> None:
        self.close_connection = True
        with suppress(OSError), socket.create_connection(_address(f"//{self.path}")) as upstream:
            self.server.tunnels.append(upstream.getsockname()[1])
            self.send_response_only(200)
            self.end_headers()
            _relay(self.connection, upstream)

    def _forward(self) -> None:
        self.server.requests.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {k: v for k, v in self.headers.items() if k.lower() not in _HOP_BY_HOP}
        upstream = HTTPConnection(*_address(self.path))
        upstream.request(self.command, "/" + self.path.split("/", 3)[3], body or None, headers)
        reply = upstream.getresponse()
        body = reply.read()
        upstream.close()

        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in _HOP_BY_HOP:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PATCH = do_POST = do_PUT = _forward


def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    if parts.hostname != LOOPBACK or not parts.port:
        raise ValueError(f"a test tried to reach {url}")
    return LOOPBACK, parts.port


def _relay(one: socket.socket, other: socket.socket) -> None:
    """Copies both ways until either side closes."""
    # A TLS record with no data in it wakes `select`, and must not block the other direction.
    for side in (one, other):
        side.setblocking(False)
    while True:
        for source in select([one, other], [], [])[0]:
            try:
                # More than a TLS record, so that nothing is left where `select` cannot see it.
                data = source.recv(1 << 16)
            except ssl.SSLWantReadError:
                continue
            if not data:
                return
            sink = other if source is one else one
            sink.setblocking(True)
            sink.sendall(data)
            sink.setblocking(False)
