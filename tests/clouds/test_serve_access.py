"""Who `serve` answers. No test here binds anything but loopback."""

import pytest

from harness.serving import Server, copy_demo

TOKEN = "correct-horse"
GUARDED = [
    "/api/dashboard",
    "/api/inventory",
    "/api/findings",
    "/api/plan",
    "/api/space",
    "/api/status",
    "/metrics",
]


@pytest.fixture
def server(subnetctl):
    copy_demo(subnetctl)
    return Server(subnetctl)


def test_any_other_address_needs_a_token_or_no_auth(subnetctl):
    # There is no scope file, so a run that gets past the check ends before it binds.
    def error(address, *args, token=None):
        env = {"SUBNETCTL_SERVE_TOKEN": token}
        return subnetctl("serve", "--listen", address, *args, env=env, code=1).stderr

    for refusal in (error("0.0.0.0:0"), error("[::]:0"), error("0.0.0.0:0", token=" ")):
        assert "SUBNETCTL_SERVE_TOKEN" in refusal
        assert "--no-auth" in refusal
    for later in (error("0.0.0.0:0", token=TOKEN), error("0.0.0.0:0", "--no-auth")):
        assert "subnetctl.toml" in later
    assert "127.0.0.1:8080]" in subnetctl("serve", "--help").stdout


@pytest.mark.parametrize("args", [[], ["--no-auth"]])
def test_a_token_that_is_set_guards_all_data(subnetctl, args):
    copy_demo(subnetctl)
    server = Server(subnetctl, *args, env={"SUBNETCTL_SERVE_TOKEN": f"{TOKEN}\n"})

    for path in GUARDED:
        for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}"):
            assert server.get(path, {"Authorization": wrong}).status == 401
        assert server.get(path).headers["WWW-Authenticate"] == "Bearer"
        assert server.get(path, {"Authorization": f"Bearer {TOKEN}"}).status == 200
    assert server.get("/api/investigate", method="POST").status == 401
    assert server.get("/api/read", method="POST").status == 401
    assert server.get("/api/status").status == 401
    assert [server.get(path).status for path in ("/", "/healthz", "/readyz")] == [200] * 3
    assert "team-platform" not in server.get("/").text
    assert TOKEN not in server.process.stderr


def test_the_host_must_be_local(server):
    for path in ["/", *GUARDED]:
        for host in ("subnets.example", "localhost.example", "127.0.0.1.example:80", ""):
            assert server.get(path, {"Host": host}).status == 403
        for host in ("localhost", f"LOCALHOST:{server.port}", "[::1]:80"):
            assert server.get(path, {"Host": host}).status == 200


def test_only_its_own_page_may_ask_for_a_read(server):
    def status(headers):
        return server.get("/api/read", headers, method="POST").status

    assert server.get("/api/read").status == 405
    assert status({"Host": "subnets.example"}) == 403
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        assert status({"Origin": origin}) == 403
    for site in ("cross-site", "same-site"):
        assert status({"Sec-Fetch-Site": site}) == 403
    assert server.status()["read_now_in_seconds"] == 0

    behind_a_proxy = {"Origin": "https://subnets.example", "Sec-Fetch-Site": "same-origin"}
    assert status(behind_a_proxy) == 202
    assert status({"Origin": server.url}) == 429


def test_the_content_security_policy_is_strict(server):
    headers = server.get("/").headers
    policy = dict(it.strip().split(" ", 1) for it in headers["Content-Security-Policy"].split(";"))

    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["connect-src"] == "'self'"
    assert policy["script-src"].startswith("'sha256-")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_nothing_can_be_posted_to_a_document(server):
    assert server.get("/api/plan", method="POST").status == 405
    assert server.get("/subnetctl.toml").status == 404


def test_a_port_that_is_taken(subnetctl, server):
    result = subnetctl("serve", "--listen", f"localhost:{server.port}", code=1)
    assert f"cannot listen on 127.0.0.1:{server.port}" in result.stderr
