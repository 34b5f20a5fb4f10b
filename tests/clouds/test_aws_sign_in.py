"""The kinds of profile in ~/.aws, and the region that they sign in at."""

import hashlib
import json
import os
import shlex
import sys
from datetime import UTC, datetime, timedelta

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws
from harness import Subnetctl, wait_until
from harness.aws import CALLER, READ_ROLE, account, refuse, regions, serve

NO_REGION = {"AWS_REGION": None, "AWS_DEFAULT_REGION": None}


class Profiles:
    """The profile `prod`, which either the scope file or the environment selects."""

    def __init__(self, subnetctl: Subnetctl, aws: Aws, in_scope: bool) -> None:
        self._subnetctl, self._in_scope = subnetctl, in_scope
        self.key, self.secret = aws.credentials(HUB).values()
        serve(aws, HUB)
        serve(aws, SPOKE)

    def use(self, account_id: str, scope_region: str = REGION, **settings: str) -> None:
        lines = [
            "[profile base]",
            f"aws_access_key_id = {self.key}",
            f"aws_secret_access_key = {self.secret}",
            "[profile prod]",
            *(f"{key} = {value}" for key, value in settings.items()),
        ]
        env = self._subnetctl.env
        env["AWS_CONFIG_FILE"] = str(self._subnetctl.write("aws-config", "\n".join(lines)))
        if not self._in_scope:
            env["AWS_PROFILE"] = "prod"
            del env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"]
        profile = "prod" if self._in_scope else None
        self._subnetctl.scope(regions(scope_region), account(account_id, profile=profile))

    def use_role(self, scope_region: str = REGION, **settings: str) -> None:
        self.use(SPOKE, scope_region, source_profile="base", role_arn=READ_ROLE, **settings)


@pytest.fixture(params=["scope", "environment"])
def profiles(request: pytest.FixtureRequest, subnetctl: Subnetctl, aws: Aws) -> Profiles:
    return Profiles(subnetctl, aws, in_scope=request.param == "scope")


def test_a_session_of_aws_login(subnetctl: Subnetctl, aws: Aws, profiles: Profiles):
    token = {
        "accessToken": {
            "accessKeyId": profiles.key,
            "secretAccessKey": profiles.secret,
            "sessionToken": "from-login",
            "accountId": HUB,
            "expiresAt": f"{datetime.now(UTC) + timedelta(minutes=15):%Y-%m-%dT%H:%M:%SZ}",
        },
        "tokenType": "aws_sigv4",
        "refreshToken": "unused",
        "idToken": "unused",
        "clientId": "arn:aws:signin:::devtools/same-device",
        "dpopKey": "unused",
    }
    name = hashlib.sha256(CALLER.encode()).hexdigest()
    cached = subnetctl.write(f"login/{name}.json", json.dumps(token))
    profiles.use(HUB, login_session=CALLER)

    subnetctl("inventory", env={"AWS_LOGIN_CACHE_DIRECTORY": str(cached.parent)})

    assert {call.headers["X-Amz-Security-Token"] for call in aws.log} == {"from-login"}


def test_a_profile_that_needs_a_code(subnetctl: Subnetctl, aws: Aws, profiles: Profiles):
    profiles.use_role(mfa_serial=f"arn:aws:iam::{HUB}:mfa/caller")
    # A role that does not insist on the code can be assumed without it.
    subnetctl("inventory")
    aws.on("sts:AssumeRole").deny()

    error = subnetctl("inventory", code=1).stderr

    assert "mfa_serial" in error
    assert "aws configure export-credentials --format env --profile prod" in error


def test_a_slow_credential_process_is_awaited(subnetctl: Subnetctl, profiles: Profiles):
    keys = {"Version": 1, "AccessKeyId": profiles.key, "SecretAccessKey": profiles.secret}
    script = subnetctl.write(
        "sign_in.py",
        "import os, time\n"
        "for _ in range(600):\n"
        "    if os.path.exists('key-touched'): break\n"
        "    time.sleep(0.1)\n"
        f"print({json.dumps(keys)!r})",
    )
    profiles.use(HUB, credential_process=shlex.join([sys.executable, str(script), "password"]))

    run = subnetctl.start("inventory", "--timeout", "2s", env={"PATH": os.defpath})
    wait_until(lambda: "5 minutes for the credential_process" in run.stderr, "the notice", 20)
    subnetctl.write("key-touched", "")

    assert "password" not in run.wait().stderr


@pytest.mark.parametrize(
    ("variable", "in_profile", "in_scope", "expected"),
    [
        ("eu-west-1", "eu-west-2", REGION, "eu-west-1"),
        (None, "eu-west-2", REGION, "eu-west-2"),
        (None, None, REGION, "us-east-1"),
        (None, None, "us-gov-east-1", "us-gov-west-1"),
    ],
)
def test_the_region_that_a_profile_signs_in_at(
    subnetctl: Subnetctl,
    aws: Aws,
    profiles: Profiles,
    variable: str | None,
    in_profile: str | None,
    in_scope: str,
    expected: str,
):
    profiles.use_role(in_scope, **({"region": in_profile} if in_profile else {}))

    subnetctl("inventory", env=NO_REGION | {"AWS_REGION": variable})

    assert [call.region for call in aws.calls("sts:*")] == [expected, expected]


def test_a_profile_does_not_sign_in_without_fips(
    subnetctl: Subnetctl, aws: Aws, profiles: Profiles
):
    token = subnetctl.write("token", "not-a-token")
    profiles.use(SPOKE, role_arn=READ_ROLE, web_identity_token_file=str(token))

    # The SDK takes no endpoint of ours for a FIPS one, so a client that wants FIPS sends nothing.
    result = subnetctl("inventory", code=1, env={"AWS_USE_FIPS_ENDPOINT": "true"})

    assert aws.log == []
    assert "FIPS" in result.stderr


def test_the_chain_tries_again_by_itself(subnetctl: Subnetctl, aws: Aws, profiles: Profiles):
    profiles.use_role()
    refuse(aws.on("sts:AssumeRole", times=1), "ServiceUnavailable", "Try later", 503)

    subnetctl("inventory")

    assert len(aws.calls("sts:AssumeRole")) == 2


def test_the_chain_keeps_the_words_of_sts(subnetctl: Subnetctl, aws: Aws, profiles: Profiles):
    profiles.use_role()
    aws.on("sts:AssumeRole").deny()

    error = subnetctl("inventory", code=1).stderr

    assert f"sts:AssumeRole on resource: {READ_ROLE} (AccessDenied)" in error
    assert "{" not in error
