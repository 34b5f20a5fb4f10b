"""Credentials, roles, organizations and regions, and what is said when they do not work."""

import re
from pathlib import Path

import pytest

from emulators.aws import HUB, REGION, SPOKE, Aws
from harness import Result, Subnetctl, table
from harness.aws import READ_ROLE, account, listing, refuse, regions, serve, spoke

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def statuses(inventory: dict, by: str = "account") -> dict[str, str]:
    return {target[by]: target["status"] for target in inventory["targets"]}


def only_sentence(result: Result) -> str:
    [line] = result.stderr.splitlines()
    assert not re.search(r"SdkError|ServiceError|dispatch failure|Some\(|\{", line), line
    assert len(line) < 300
    return line


def test_no_credentials(subnetctl: Subnetctl, aws: Aws):
    subnetctl.scope(regions(REGION, "eu-west-1"), account(), spoke())

    result = subnetctl("inventory", code=1, env=NO_KEYS)

    assert only_sentence(result).count("no AWS credentials were found") == 1
    assert aws.log == []


@pytest.mark.parametrize(
    ("code", "sentence"),
    [
        ("ExpiredToken", "the AWS credentials have expired; sign in again"),
        ("InvalidClientTokenId", "AWS does not accept the credentials"),
    ],
)
def test_credentials_that_aws_refuses(subnetctl: Subnetctl, aws: Aws, code: str, sentence: str):
    subnetctl.scope(regions(REGION, "eu-west-1"), account())
    refuse(aws.on(), code, "The security token included in the request is no good", 403)

    assert sentence in only_sentence(subnetctl("plan", code=1))
    assert len(aws.log) == 1


def test_a_denied_role_is_asked_for_once(subnetctl: Subnetctl, aws: Aws):
    subnetctl.scope(regions(REGION, "eu-west-1"), spoke())
    aws.on("sts:AssumeRole").deny()

    result = subnetctl("inventory", code=1)

    assert f"access to the role {READ_ROLE} is denied" in only_sentence(result)
    assert len(aws.log) == 1


def test_credentials_of_another_account_give_no_rows(subnetctl: Subnetctl, aws: Aws):
    subnetctl.scope(regions(), account(SPOKE))

    result = subnetctl("inventory", code=1)

    assert f"belong to the account {HUB}, not {SPOKE}" in only_sentence(result)
    assert aws.calls("ec2:*") == []


def test_a_profile_wins_over_keys_in_the_environment(subnetctl: Subnetctl, aws: Aws):
    keys = "".join(f"{name.lower()} = {value}\n" for name, value in aws.credentials(SPOKE).items())
    home = Path(subnetctl.env["HOME"], ".aws")
    home.mkdir()
    (home / "credentials").write_text(f"[prod]\n{keys}")
    serve(aws, HUB)
    serve(aws, SPOKE)
    subnetctl.scope(regions(), account(), account(SPOKE, profile="prod"))

    assert statuses(subnetctl.json("inventory")) == {HUB: "ok", SPOKE: "ok"}
    assert len(aws.calls("ec2:DescribeVpcs", account=SPOKE)) == 1

    subnetctl.scope(regions(), account(SPOKE))
    subnetctl("inventory", env=NO_KEYS | {"AWS_PROFILE": "prod"})


def test_a_profile_may_assume_a_role_itself(subnetctl: Subnetctl, aws: Aws):
    keys = "".join(f"{name.lower()} = {value}\n" for name, value in aws.credentials(HUB).items())
    config = f"[profile base]\n{keys}[profile prod]\nsource_profile = base\nrole_arn = {READ_ROLE}"
    path = subnetctl.write("aws-config", config)
    serve(aws, SPOKE)
    subnetctl.scope(regions(), account(SPOKE, profile="prod"))

    subnetctl("inventory", env={"AWS_CONFIG_FILE": str(path)})

    assert len(aws.calls("ec2:DescribeVpcs", identity=READ_ROLE)) == 1


def test_a_missing_profile_does_not_fall_back_on_other_keys(subnetctl: Subnetctl, aws: Aws):
    subnetctl.scope(regions(), account(profile="typo"))

    assert "profile typo" in only_sentence(subnetctl("inventory", code=1))
    assert aws.log == []


def test_an_error_quotes_no_line_that_holds_an_external_id(subnetctl: Subnetctl):
    keys = 'external_id_env = "SPOKE_ID", external_id = "open-sesame", nmae = 1'
    subnetctl.write("subnetctl.toml", f'aws.accounts = [{{ id = "{SPOKE}", {keys} }}]')

    error = subnetctl("validate", code=1).stderr

    assert "nmae" in error
    assert "open-sesame" not in error


def test_an_external_id_is_sent_and_never_shown(subnetctl: Subnetctl, aws: Aws):
    aws.external_ids[READ_ROLE] = "open-sesame"
    serve(aws, SPOKE)
    subnetctl.scope(regions(), spoke(external_id="open-sesame"))
    written = subnetctl("plan", "-v", "--json")
    subnetctl.scope(regions(), spoke(external_id_env="SPOKE_ID"))

    right = subnetctl("plan", "-v", "--out", "plan.json", env={"SPOKE_ID": "open-sesame"})
    wrong = subnetctl("plan", "-v", code=1, env={"SPOKE_ID": "open-sesame-2"})
    unset = subnetctl("plan", code=1)

    assert "external id" in wrong.stderr
    assert "SPOKE_ID" in only_sentence(unset)
    stored = [path.read_text() for path in subnetctl.directory.rglob("*.json")]
    assert not any("open-sesame" in str(text) for text in [written, right, wrong, *stored])


def test_one_denied_region_of_three(subnetctl: Subnetctl, aws: Aws):
    subnetctl.scope(regions(REGION, "eu-west-1", "us-east-1"), account())
    aws.on("ec2:*", region="eu-west-1").deny()

    inventory = subnetctl.json("inventory", code=3)

    assert statuses(inventory, "region") == {
        REGION: "ok",
        "eu-west-1": "unreachable",
        "us-east-1": "ok",
    }
    assert "not authorized" in inventory["targets"][1]["error"]
    assert inventory["complete"] is False
    assert {row["region"] for row in inventory["networks"]} == {REGION, "us-east-1"}
    subnetctl("plan", "--detailed-exitcode")


@pytest.mark.parametrize("own_region", [REGION, None])
def test_a_region_that_only_the_spoke_has(subnetctl: Subnetctl, aws: Aws, own_region: str | None):
    aws.disabled_regions.add((HUB, "af-south-1"))
    serve(aws, SPOKE)
    subnetctl.scope(regions("af-south-1"), spoke())

    subnetctl("inventory", env={"AWS_REGION": own_region, "AWS_DEFAULT_REGION": own_region})

    assert [call.region for call in aws.calls("sts:*")] == [own_region or "us-east-1"]
    assert {call.region for call in aws.calls("ec2:*")} == {"af-south-1"}


def test_all_regions_are_those_that_the_account_has_enabled(subnetctl: Subnetctl, aws: Aws):
    offered = {
        REGION: "opt-in-not-required",
        "af-south-1": "opted-in",
        "me-south-1": "not-opted-in",
    }
    items = [{"regionName": name, "optInStatus": status} for name, status in offered.items()]
    serve(aws, SPOKE, DescribeRegions=items)
    subnetctl.scope(table("[aws]", regions="all"), spoke())

    inventory = subnetctl.json("inventory")

    assert statuses(inventory, "region") == {"af-south-1": "ok", REGION: "ok"}
    assert len(aws.calls("sts:AssumeRole")) == 1


@pytest.fixture
def members(aws: Aws) -> dict[str, str]:
    """Ids by name: `prod` is in the unit `workloads`, and `dev` in a unit inside that."""
    client = aws.client("organizations")
    client.create_organization()
    ids = {"root": client.list_roots()["Roots"][0]["Id"]}
    for name in ("prod", "dev", "loose", "closed"):
        made = client.create_account(AccountName=name, Email=f"{name}@example.com")
        ids[name] = made["CreateAccountStatus"]["AccountId"]
        serve(aws, ids[name], DescribeVpcs=[{"vpcId": f"vpc-{name}", "cidrBlock": "10.0.0.0/16"}])
    for unit, parent, member in [("workloads", "root", "prod"), ("inner", "workloads", "dev")]:
        made = client.create_organizational_unit(ParentId=ids[parent], Name=unit)
        ids[unit] = made["OrganizationalUnit"]["Id"]
        client.move_account(
            AccountId=ids[member], SourceParentId=ids["root"], DestinationParentId=ids[unit]
        )
    client.close_account(AccountId=ids["closed"])
    serve(aws, HUB)
    return ids


def organization(**fields: object) -> str:
    return table("[aws.organization]", role_name="subnetctl-read", **fields)


def test_an_organization_gives_its_active_accounts(
    subnetctl: Subnetctl, aws: Aws, members: dict[str, str]
):
    aws.page_size = 2
    subnetctl.scope(
        regions(), account(), organization(exclude=[members["loose"]], external_id="xy")
    )

    inventory = subnetctl.json("inventory")

    assert statuses(inventory) == {HUB: "ok", members["prod"]: "ok", members["dev"]: "ok"}
    assert len(aws.calls("organizations:ListAccounts")) == 3
    assumed = [(c.params["RoleArn"], c.params["ExternalId"]) for c in aws.calls("sts:AssumeRole")]
    assert sorted(assumed) == sorted(
        (f"arn:aws:iam::{members[name]}:role/subnetctl-read", "xy") for name in ("prod", "dev")
    )


def test_units_include_the_units_inside_them(
    subnetctl: Subnetctl, aws: Aws, members: dict[str, str]
):
    lister = f"arn:aws:iam::{HUB}:role/lister"
    subnetctl.scope(regions(), organization(units=[members["workloads"]], list_role_arn=lister))

    assert set(statuses(subnetctl.json("inventory"))) == {members["prod"], members["dev"]}
    assert {call.identity for call in aws.calls("organizations:*")} == {lister}


def test_an_organization_that_cannot_be_listed_is_not_empty(
    subnetctl: Subnetctl, aws: Aws, members: dict[str, str]
):
    subnetctl.scope(regions(), account(), organization(units=[members["inner"]]))
    subnetctl("inventory")
    aws.on("organizations:*").deny()

    result = subnetctl("inventory", "--json", code=3)

    assert "organizations:ListAccountsForParent" in result.stderr
    assert result.json["complete"] is False
    assert [(row["id"], row["stale"]) for row in result.json["networks"]] == [("vpc-dev", True)]


def test_no_organization_is_not_an_empty_one(subnetctl: Subnetctl):
    subnetctl.scope(regions(), account(), organization())

    assert "not a member of an organization" in subnetctl("inventory", code=3).stderr


def test_all_regions_of_a_spoke_that_lacks_the_callers_own(subnetctl: Subnetctl, aws: Aws):
    aws.disabled_regions.add((SPOKE, "af-south-1"))
    enabled = listing("DescribeRegions", {"regionName": REGION})
    aws.on("ec2:DescribeRegions", region="us-east-1").reply(enabled)
    subnetctl.scope(table("[aws]", regions="all"), spoke())

    subnetctl("inventory", env={"AWS_REGION": "af-south-1"})

    assert [it.region for it in aws.calls("sts:AssumeRole")] == ["af-south-1", "us-east-1"]
    assert [it.region for it in aws.calls("ec2:DescribeRegions")] == ["us-east-1"]
