"""The limits on a client. Waiting one out is too slow for the first tier."""

import resource
import socket
from contextlib import ExitStack

from harness import wait_until
from harness.serving import Server, copy_demo


def test_a_request_is_limited_in_size_and_time(subnetctl):
    copy_demo(subnetctl)
    server = Server(subnetctl)

    def answer_to(request):
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
            try:
                client.sendall(request)
                return client.recv(12)
            except ConnectionError:
                return b""

    head = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    assert answer_to(head + b"X: " + b"x" * 100_000 + b"\r\n\r\n") in (b"HTTP/1.1 431", b"")
    assert answer_to(head) in (b"HTTP/1.1 408", b"")
    assert answer_to(head + b"\r\n") == b"HTTP/1.1 200"


def silent_client(clients, server, path, times=1):
    """Asks, and reads nothing."""
    client = clients.enter_context(socket.socket())
    client.settimeout(60)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", server.port))
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * times)
    return client


def is_dropped(client):
    # Reading would make it a client that reads. A closed connection answers a write with a reset.
    try:
        client.send(b"\r\n")
    except ConnectionError:
        return True
    return False


def test_a_client_that_stops_reading_is_dropped(subnetctl):
    copy_demo(subnetctl)
    server = Server(subnetctl)

    with ExitStack() as clients:
        # Enough answers to fill the buffers of both ends.
        silent = [silent_client(clients, server, it, 1000) for it in ("/", "/api/inventory")]
        assert not any(map(is_dropped, silent))

        wait_until(lambda: all(map(is_dropped, silent)), "each to be dropped", seconds=90)
    assert server.status()["revision"]


def test_a_crowd_that_does_not_read_keeps_nobody_out(subnetctl):
    copy_demo(subnetctl)
    server = Server(subnetctl)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

    with ExitStack() as clients:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        clients.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        crowd = []
        for _ in range(11):
            crowd += [silent_client(clients, server, "/api/inventory") for _ in range(100)]
            assert server.get("/healthz").status == 200

        assert server.get("/api/inventory").status == 200
        wait_until(lambda: is_dropped(crowd[0]), "the oldest to make room")
        assert not is_dropped(crowd[-1])
