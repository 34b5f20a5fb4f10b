"""Who subnetctl is on Google Cloud, and which projects it finds."""

import json
import tomllib

import pytest

from emulators.gcp import ORGANIZATION, PROJECT, Gcp
from emulators.gcp.oauth import FEDERATED
from emulators.messages import Reply
from harness import Subnetctl, table
from harness.clouds import GcpCloud

READER = "read@acme-prod.iam.gserviceaccount.com"
WRITER = "write@acme-prod.iam.gserviceaccount.com"
IMPERSONATE = "iamcredentials.generateAccessToken"
TWO_ACCOUNTS = table(
    "[[gcp.projects]]", id=PROJECT, service_account=READER, write_service_account=WRITER
)
# With this the chain ends at GCE_METADATA_HOST, which is the emulator.
NO_TOKEN = {"GOOGLE_OAUTH_ACCESS_TOKEN": None}


@pytest.fixture
def google(gcp: Gcp) -> GcpCloud:
    return GcpCloud(gcp)


@pytest.fixture
def changes(google: GcpCloud) -> str:
    """A claim and an import."""
    network = google.add_network("prod", "10.0.0.0/16")
    return google.claim("web", network) + google.import_(network, owner="team-net")


def test_the_write_account_serves_writes_and_their_polling_alone(subnetctl, gcp, changes):
    gcp.tags.done_at_once = False
    subnetctl.scope(TWO_ACCOUNTS, changes)

    subnetctl("plan")
    assert [call.params["email"] for call in gcp.calls(IMPERSONATE)] == [READER]

    result = subnetctl.apply("-vvv", env={"RUST_LOG": "trace"})

    writes = {"compute.subnetworks.insert", "cloudresourcemanager.tagBindings.create"}
    polls = {"compute.regionOperations.get", "cloudresourcemanager.operations.get"}
    assert writes <= {call.operation for call in gcp.calls(identity=WRITER)} <= writes | polls
    assert gcp.calls(identity=READER, writes=True) == []
    assert {call.operation for call in gcp.calls(identity=gcp.CALLER)} == {IMPERSONATE}
    assert WRITER in (subnetctl.directory / ".subnetctl/audit.jsonl").read_text()

    assert "subnetworks.insert" in result.stderr
    stored = [path.read_text() for path in subnetctl.directory.rglob("*") if path.is_file()]
    assert not [token for token in gcp.tokens if token in "".join([str(result), *stored])]


@pytest.mark.parametrize("account", [READER, WRITER])
def test_a_refused_impersonation_never_falls_back(subnetctl, gcp, changes, account):
    gcp.on(IMPERSONATE, where=lambda call: call.params["email"] == account).deny()
    subnetctl.scope(TWO_ACCOUNTS, changes)

    result = subnetctl.apply(code=1)

    assert f"{account} cannot be impersonated" in result.stdout + result.stderr
    assert "roles/iam.serviceAccountTokenCreator" in result.stdout + result.stderr
    assert gcp.calls(writes=True) == gcp.calls("compute.*", identity=gcp.CALLER) == []


def test_the_credentials_that_gcloud_leaves_are_found(subnetctl, google, changes):
    gcp = google.api
    user = {"client_id": "id", "client_secret": "hush-1", "refresh_token": "hush-2"}
    subnetctl.write(
        "home/.config/gcloud/application_default_credentials.json",
        json.dumps(
            {
                "type": "authorized_user",
                "token_uri": f"{gcp.url}/token",
                "quota_project_id": "acme-billing",
                **user,
            }
        ),
    )
    subnetctl.scope(google.account(), changes)

    result = subnetctl.apply("-v", env=NO_TOKEN | {"HOME": str(subnetctl.directory / "home")})

    assert len(gcp.calls("oauth2.token")) == 1
    assert callers(gcp) == {gcp.CALLER}
    assert gcp.CALLER in (subnetctl.directory / ".subnetctl/audit.jsonl").read_text()
    assert {call.headers["x-goog-user-project"] for call in gcp.calls("compute.*")} == {
        "acme-billing"
    }
    assert "hush" not in str(result)
    assert "issued-token" not in str(result)


@pytest.mark.parametrize("impersonates", [None, "in the credentials", "in the scope file"])
def test_workload_identity_federation(subnetctl, gcp, impersonates):
    credentials = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci"
        "/providers/ci",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{gcp.url}/v1/token",
        "credential_source": {"file": str(subnetctl.write("oidc", "the-pipelines-token"))},
    }
    if impersonates == "in the credentials":
        credentials["service_account_impersonation_url"] = (
            f"{gcp.url}/v1/projects/-/serviceAccounts/{READER}:generateAccessToken"
        )
    account = READER if impersonates == "in the scope file" else None
    subnetctl.scope(table("[[gcp.projects]]", id=PROJECT, service_account=account))

    subnetctl("inventory", env=credentials_file(subnetctl, json.dumps(credentials)))

    [exchange] = gcp.calls("sts.token")
    assert b"the-pipelines-token" in exchange.body
    assert callers(gcp) == {READER if impersonates else FEDERATED}


def test_the_attached_service_account_is_the_last_resort(subnetctl, google):
    gcp = google.api
    gcp.tokens["of-the-machine"] = READER
    token = {"access_token": "of-the-machine", "token_type": "Bearer", "expires_in": 3600}
    gcp.on(path="/computeMetadata/v1/instance/service-accounts/default/token").reply(
        Reply.json(token)
    )
    subnetctl.scope(google.account())

    subnetctl("inventory", env=NO_TOKEN)

    assert callers(gcp) == {READER}


@pytest.mark.parametrize("fault", ["none", "damaged", "expired"])
def test_unusable_credentials_say_how_to_sign_in(subnetctl, google, fault):
    subnetctl.scope(google.account())
    env = {
        "none": NO_TOKEN,
        "damaged": credentials_file(subnetctl, "{"),
        "expired": {"GOOGLE_OAUTH_ACCESS_TOKEN": "expired"},
    }[fault]

    error = subnetctl("inventory", code=1, env=env).stderr

    # Signing in again does not help while a variable overrides the result.
    way_out = {
        "none": "gcloud auth application-default login",
        "damaged": "GOOGLE_APPLICATION_CREDENTIALS",
        "expired": "GOOGLE_OAUTH_ACCESS_TOKEN",
    }
    assert way_out[fault] in error


def test_an_organization_gives_its_active_projects_at_any_depth(subnetctl, gcp):
    hierarchy = gcp.hierarchy
    teams = hierarchy.add_folder("teams")
    hierarchy.add_project("acme-near", teams)
    hierarchy.add_project("acme-deep", hierarchy.add_folder("deep", teams))
    hierarchy.add_project("acme-lab", teams)
    hierarchy.add_project("acme-gone", teams, "DELETE_REQUESTED")
    hierarchy.add_project("stranger", None)
    gcp.page_size, gcp.empty_pages = 1, True

    subnetctl.scope(table("[gcp.organization]", id=123456789012, exclude=["acme-lab"]))
    assert projects(subnetctl) == ["acme-deep", "acme-near", PROJECT]

    subnetctl.scope(table("[gcp.organization]", folders=[teams]))
    assert projects(subnetctl) == ["acme-deep", "acme-lab", "acme-near"]


def test_a_projects_entry_overrides_the_organization(subnetctl, gcp):
    gcp.hierarchy.add_project("acme-dev")
    organization = table("[gcp.organization]", id=ORGANIZATION, service_account=READER)
    subnetctl.scope(organization, table("[[gcp.projects]]", id=PROJECT))

    assert projects(subnetctl) == ["acme-dev", PROJECT]
    assert {(call.account, call.identity) for call in gcp.calls("compute.*")} == {
        ("acme-dev", READER),
        (PROJECT, gcp.CALLER),
    }


def test_a_folder_that_cannot_be_listed_is_not_an_empty_one(subnetctl, gcp):
    folder = gcp.hierarchy.add_folder("teams")
    gcp.hierarchy.add_project("acme-dev", folder)
    gcp.estate.add_network("dev", project="acme-dev")
    subnetctl.scope(table("[gcp.organization]", id=ORGANIZATION), TWO_ACCOUNTS)
    subnetctl("inventory")
    gcp.on("*.projects.list", where=lambda call: call.query["parent"] == folder).deny()

    result = subnetctl("inventory", "--json", code=3)

    assert result.json["complete"] is False
    assert [row["name"] for row in result.json["networks"]] == ["dev"]
    assert folder in str(result)


@pytest.mark.parametrize("caller", ["may list it", "sees another too", "may not list", "sees none"])
def test_init_finds_the_organization_that_can_be_listed(subnetctl, gcp, caller):
    if caller == "sees another too":
        gcp.hierarchy.organizations.insert(0, "organizations/42")
    if caller == "may not list":
        gcp.on("*.projects.list").deny()
    if caller == "sees none":
        gcp.hierarchy.organizations.clear()

    subnetctl("init", "--provider", "gcp")

    text = (subnetctl.directory / "subnetctl.toml").read_text()
    assert ("123456789012" in text) == (caller in ("may list it", "sees another too"))
    assert "gcp" in tomllib.loads(text)
    subnetctl("doctor")
    assert projects(subnetctl) == [PROJECT]


def test_doctor_passes_a_role_without_the_newer_reads(subnetctl, google, changes):
    newer = {"compute.instances.list", "serviceusage.services.use", "compute.vpnGateways.list"}
    google.api.hierarchy.withheld_permissions |= newer
    subnetctl.scope(google.account(), changes, table("[triage]", ephemeral_patterns=["^ci-"]))

    checks = subnetctl.json("doctor")["checks"]

    assert {check["permission"] for check in checks if not check["ok"]} == newer


def credentials_file(subnetctl: Subnetctl, text: str) -> dict[str, str | None]:
    path = subnetctl.write("credentials.json", text)
    return {**NO_TOKEN, "GOOGLE_APPLICATION_CREDENTIALS": str(path)}


def callers(gcp: Gcp) -> set[str | None]:
    return {call.identity for call in gcp.calls("compute.*")}


def projects(subnetctl: Subnetctl) -> list[str]:
    return [target["account"] for target in subnetctl.json("inventory")["targets"]]
