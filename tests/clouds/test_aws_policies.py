"""An organization's guard rails: service control policies, and buckets that make demands."""

import pytest

from emulators.aws import REGION, Aws, wire
from emulators.messages import Reply
from harness import Subnetctl
from harness.aws import account, claim, refuse, regions, spoke
from harness.ledgers import in_s3

POLICY = "arn:aws:organizations::999999999999:policy/o-a1b2c3d4e5/service_control_policy/p-regions"
KEY = f"arn:aws:kms:{REGION}:111111111111:key/ledger"


@pytest.mark.parametrize("policy", [POLICY, None])
def test_all_that_a_policy_denies_has_one_message(
    subnetctl: Subnetctl, aws: Aws, policy: str | None
):
    def deny(call):
        return wire.denied_by_policy(call, policy).reply

    third = "333333333333"
    unassumable = f"arn:aws:iam::{third}:role/subnetctl-read"
    aws.on("ec2:*", where=lambda call: call.region != REGION).reply(deny)
    aws.on("sts:AssumeRole", where=lambda call: call.params["RoleArn"] == unassumable).reply(deny)
    accounts = account(), spoke(), account(third, role_arn=unassumable)
    subnetctl.scope(regions(REGION, "eu-west-1", "us-east-1"), *accounts)

    targets = subnetctl.json("inventory", code=3)["targets"]

    denied = [target for target in targets if target["status"] != "ok"]
    assert len({target["account"] for target in denied}) == 3
    [message] = {target["error"] for target in denied if target["account"] == third}
    # Leaving regions out helps only an account in which some region works.
    [advised] = {target["error"] for target in denied if target["account"] != third}
    assert advised == f'{message}; set `regions = ["{REGION}"]` in the scope file'
    assert (policy or "a service control policy") in message
    assert "Encoded" not in message


def test_a_policy_against_an_optional_read_blocks_no_claim(subnetctl: Subnetctl, aws: Aws):
    network = aws.add_network("10.0.0.0/16")
    aws.add_subnet(network, "10.0.0.0/24")
    for action in ("VpcPeeringConnections", "AvailabilityZones"):
        aws.on(f"ec2:Describe{action}").reply(lambda call: wire.denied_by_policy(call).reply)
    subnetctl.scope(regions(), account(writable=True), claim("web", network))

    assert [action["cidr"] for action in subnetctl.json("plan")["actions"]] == ["10.0.1.0/24"]


def test_a_dry_run_carries_the_tags_that_a_policy_requires(subnetctl: Subnetctl, aws: Aws):
    network = aws.add_network("10.0.0.0/16")
    untagged = aws.on("ec2:CreateSubnet", where=lambda call: "cost" not in call.params.values())
    untagged.reply(lambda call: wire.denied_by_policy(call).reply)
    subnetctl.scope(regions(), account(writable=True), claim("web", network, tags={"cost": "42"}))

    subnetctl("doctor")

    [dry_run] = aws.calls("ec2:CreateSubnet", writes=False)
    assert {"cost", "42", "hs/owner", "hs/claim", "hs/managed-by"} <= set(dry_run.params.values())


def test_a_denied_role_keeps_the_reason(subnetctl: Subnetctl, aws: Aws):
    reason = "with an explicit deny in a permissions boundary"
    aws.on("sts:AssumeRole").reply(lambda call: wire.denied(call, reason).reply)
    subnetctl.scope(regions(), spoke())

    assert reason in subnetctl("inventory", code=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        "Signature expired: 20260101T000000Z is now earlier than 20260101T001000Z",
        "The request signature we calculated does not match the signature you provided",
    ],
)
def test_a_bad_signature_keeps_the_reason_and_not_the_token(
    subnetctl: Subnetctl, aws: Aws, words: str
):
    quoted = "The Canonical String for this request should have been\n'x-amz-security-token:sesame'"
    refuse(aws.on(), "SignatureDoesNotMatch", f"{words}.\n\n{quoted}", 403)
    subnetctl.scope(regions(), spoke())

    error = subnetctl("inventory", code=1).stderr

    assert words in error
    assert "sesame" not in error


def test_a_ledger_under_object_lock(subnetctl: Subnetctl, aws: Aws):
    aws.s3.object_lock = True
    bucket, network = in_s3(aws), aws.add_network("10.0.0.0/16")
    parts = regions(), account(writable=True), claim("web", network)
    subnetctl.scope(*parts, ledger=bucket.location)

    subnetctl("ledger", "init")
    subnetctl.apply()

    assert bucket.ranges() == {"acme/web": "10.0.0.0/24"}


def test_a_bucket_that_requires_a_kms_key(subnetctl: Subnetctl, aws: Aws):
    aws.s3.required_kms_key = KEY
    bucket, network = in_s3(aws), aws.add_network("10.0.0.0/16")
    parts = regions(), account(writable=True), claim("web", network)
    subnetctl.scope(*parts, ledger=bucket.location)
    refused = subnetctl("ledger", "init", code=1)
    assert "explicit deny in a resource-based policy" in refused.stderr

    subnetctl.scope(*parts, ledger=bucket.location, ledger_kms_key=KEY)
    subnetctl("ledger", "init")
    subnetctl.apply()

    assert bucket.ranges() == {"acme/web": "10.0.0.0/24"}
    # S3 refuses a read that names a key.
    assert not any("x-amz-server-side-encryption" in it.headers for it in aws.calls("s3:Get*"))


def test_an_error_of_s3_keeps_its_words_and_not_the_token(subnetctl: Subnetctl, aws: Aws):
    fields = "<Code>ExpiredToken</Code><Message>The provided token has expired.</Message>"
    body = f'<?xml version="1.0"?>\n<Error>{fields}<Token-0>sesame</Token-0></Error>'
    aws.on("s3:*").reply(Reply.xml(body, 400))
    subnetctl.scope(regions(), account(), ledger=in_s3(aws).location)

    error = subnetctl("ledger", "list", code=1).stderr

    assert "The provided token has expired (ExpiredToken)" in error
    assert "sesame" not in error
