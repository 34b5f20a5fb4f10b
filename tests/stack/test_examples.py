"""The deploy templates and the recipes under examples/, each checked by the tool that reads it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import boto3
import pytest
import yaml
from cfnlint.decode import cfn_yaml
from moto.server import ThreadedMotoServer

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "examples/monitoring"
RECIPES = ROOT / "examples/ci"
STACKS = ROOT / "providers/aws/deploy"
TEMPLATES = sorted(p for p in ROOT.glob("providers/*/deploy/*") if p.suffix != ".sh")

# What the trust policy of an AWS role allows its callers.
TRUST = {"sts:AssumeRole", "sts:SetSourceIdentity", "sts:TagSession"}
# These change nothing, though they are not named like reads.
READING_ACTIONS = {
    # It lets a project be billed for a call.
    "serviceusage.services.use",
    # They are actions because they are POSTs.
    "Microsoft.Network/virtualHubs/bgpConnections/learnedRoutes/action",
    "Microsoft.Network/virtualHubs/effectiveRoutes/action",
    "Microsoft.Network/virtualNetworkGateways/getLearnedRoutes/action",
}


def run(*command, cwd=ROOT):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def load(path):
    return yaml.safe_load(path.read_text())


def values(node, key):
    """Every value of `key` at any depth, with lists flattened."""
    if isinstance(node, list):
        for item in node:
            yield from values(item, key)
    elif isinstance(node, dict):
        for name, value in node.items():
            if name == key:
                yield from value if isinstance(value, list) else [value]
            else:
                yield from values(value, key)


# Permissions


def granted(template):
    if template.parent == STACKS:
        return set(values(cfn_yaml.load(str(template)), "Action"))
    role = load(template)
    keys = ("includedPermissions", "Actions", "DataActions")
    return {permission for key in keys for permission in role.get(key, [])}


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda p: f"{p.parts[-3]}/{p.name}")
def test_no_template_grants_a_delete(template):
    permissions = granted(template)
    assert permissions
    assert "NotAction" not in template.read_text()
    assert "ManagedPolicyArns" not in template.read_text()
    destructive = re.compile(r"\*|delete|remove|terminate|detach|disassociate|release", re.I)
    # DeleteMessage only acknowledges an event.
    assert set(filter(destructive.search, permissions)) <= {"sqs:DeleteMessage"}


@pytest.mark.parametrize("template", [p for p in TEMPLATES if p.stem == "read-role"], ids=str)
def test_a_read_role_only_reads(template):
    reads = re.compile(r":(Describe|Get|List|Lookup|Search)\w+$|\.(get|list\w*|search\w+)$|/read$")
    assert {p for p in granted(template) if not reads.search(p)} <= TRUST | READING_ACTIONS


def test_the_permissions_page_lists_exactly_what_the_templates_grant():
    page = (ROOT / "docs/permissions.md").read_text()
    shapes = r"`([a-z0-9]+:[A-Z]\w+|[a-z]+\.\w+\.\w+|Microsoft\.[\w/]+)`"
    assert set(re.findall(shapes, page)) == set().union(*map(granted, TEMPLATES))


def test_cfn_lint():
    run("cfn-lint", "--include-checks", "I", "--", *STACKS.glob("*.yaml"))


@pytest.fixture(scope="module")
def aws_client():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    session = boto3.Session("testing", "testing", region_name="eu-central-1")
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    yield lambda service: session.client(service, endpoint_url=endpoint)
    server.stop()


def deploy_role(aws_client, template, name, **parameters):
    """Deploys a role stack, and returns the actions that the role ends up with."""
    parameters |= {"RoleName": name, "CallerArns": "arn:aws:iam::111111111111:role/pipeline"}
    aws_client("cloudformation").create_stack(
        StackName=name,
        TemplateBody=(STACKS / template).read_text(),
        Capabilities=["CAPABILITY_NAMED_IAM"],
        Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
    )
    iam = aws_client("iam")
    names = iam.list_role_policies(RoleName=name)["PolicyNames"]
    policies = [iam.get_role_policy(RoleName=name, PolicyName=policy) for policy in names]
    # Moto hands a stack's policy back as a Python literal, not as JSON.
    return set(re.findall(r"'([a-z0-9]+:[A-Z]\w+)'", str(list(values(policies, "PolicyDocument")))))


def test_moto_deploys_the_write_roles(aws_client):
    assert deploy_role(aws_client, "tag-role.yaml", "tag") == {"ec2:CreateTags"}
    assert deploy_role(aws_client, "write-role.yaml", "write", ExternalId="shared-word") == {
        "ec2:AssociateRouteTable",
        "ec2:CreateSubnet",
        "ec2:CreateTags",
        "ec2:ModifySubnetAttribute",
    }
    role = aws_client("iam").get_role(RoleName="write")
    assert set(values(role, "Action")) == TRUST
    # Once to assume the role, and once to pass on session tags and a source identity.
    assert list(values(role, "AWS")) == ["arn:aws:iam::111111111111:role/pipeline"] * 2
    assert list(values(role, "sts:ExternalId")) == ["shared-word"]


def test_the_read_role_reaches_beyond_networks_only_when_asked(aws_client):
    default = deploy_role(aws_client, "read-role.yaml", "read")
    assert {"ec2:DescribeVpcs", "ec2:DescribeSubnets", "ec2:DescribeRouteTables"} <= default
    assert all(action.startswith(("ec2:", "networkmanager:")) for action in default)
    options = {"AllowCreatorLookup": "true", "AllowTriage": "true"}
    full = deploy_role(aws_client, "read-role.yaml", "read-all", **options)
    assert full == granted(STACKS / "read-role.yaml") - TRUST


# Monitoring

RULES = list(values(load(MONITORING / "alerts.yml"), "rules"))


def test_promtool_accepts_the_configuration_and_rules():
    run("promtool", "check", "config", "prometheus.yml", cwd=MONITORING)
    run("promtool", "check", "rules", "--lint-fatal", "alerts.yml", cwd=MONITORING)


def test_every_alert_fires_in_a_rule_test():
    run("promtool", "test", "rules", "alerts.test.yml", cwd=MONITORING)
    fired = {
        (case["alertname"], alert["exp_labels"]["severity"])
        for case in values(load(MONITORING / "alerts.test.yml"), "alert_rule_test")
        for alert in case.get("exp_alerts", [])
    }
    assert fired == {(rule["alert"], rule["labels"]["severity"]) for rule in RULES}


def test_every_alert_has_a_runbook_entry():
    entries = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)
    assert set(entries) == {rule["alert"] for rule in RULES}


def test_the_dashboard_queries_parse(tmp_path):
    dashboard = json.loads((MONITORING / "grafana-dashboard.json").read_text())
    queries = list(values(dashboard, "expr"))
    used = set(re.findall(r"\$(\w+)", " ".join(queries)))
    assert used == {v["name"] for v in dashboard["templating"]["list"] if v["type"] == "query"}
    rules = [{"record": f"query_{i}", "expr": query} for i, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    run("promtool", "check", "rules", "rules.yml", cwd=tmp_path)


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("service=subnetctl alertname=SubnetFull severity=critical", "subnetctl"),
        ("service=subnetctl alertname=MissingRequiredTags severity=info", "subnetctl"),
        ("service=subnetctl alertname=UnmanagedNetworkResource", "subnetctl-notices"),
        ("alertname=DiskFull severity=critical", "default"),
    ],
)
def test_the_alertmanager_route(tmp_path, labels, receiver):
    config = load(MONITORING / "alertmanager.yml")
    config["templates"] = [str(MONITORING / name) for name in config["templates"]]
    if int(re.search(r"version 0\.(\d+)", run("amtool", "--version"))[1]) < 28:
        for entry in config["receivers"]:
            entry.pop("msteamsv2_configs", None)
    path = tmp_path / "alertmanager.yml"
    path.write_text(json.dumps(config))
    run("amtool", "check-config", path)
    routed = run("amtool", "config", "routes", "test", f"--config.file={path}", *labels.split())
    assert routed.splitlines()[0] == receiver


def render(tmp_path, *alerts):
    """The title and text of a message about alerts given as (status, summary, description)."""
    data = {
        "commonLabels": {"alertname": "Example"},
        "alerts": [
            {"status": status, "annotations": {"summary": summary, "description": description}}
            for status, summary, description in alerts
        ],
    }
    (tmp_path / "data.json").write_text(json.dumps(data))
    return run(
        *("amtool", "template", "render"),
        f"--template.glob={MONITORING / 'subnetctl.tmpl'}",
        f"--template.data={tmp_path / 'data.json'}",
        '--template.text={{ template "subnetctl.title" . }}\n{{ template "subnetctl.text" . }}',
    ).splitlines()


def test_a_message_names_the_resource_and_its_creator(tmp_path):
    new = ("firing", "New unmanaged subnet subnet-1", "Created by user/analyst.")
    assert render(tmp_path, ("resolved", "Old", "Gone."), new) == [
        "Example: 1 firing",
        "- New unmanaged subnet subnet-1. Created by user/analyst.",
    ]
    assert render(tmp_path, ("resolved", "Old", "Gone.")) == ["Example: resolved", "- Old. Gone."]


def test_a_message_is_bounded_and_a_tag_makes_no_mention(tmp_path):
    lines = render(tmp_path, *[("firing", "<!channel>", "[a](b)")] * 25)
    assert lines[1:] == ["- !channel. a(b)"] * 20 + ["These are 20 of 25."]


# Pipelines


def test_actionlint(tmp_path):
    run("actionlint", *ROOT.glob(".github/workflows/*.yml"))
    # In place in a repository, so that the local action's inputs are checked too.
    shutil.copytree(RECIPES / "github", tmp_path / ".github")
    run("git", "init", "--quiet", cwd=tmp_path)
    run("actionlint", cwd=tmp_path)


# `plan --out FILE` saves $PLAN; `apply` leaves a trace and exits with $APPLY_EXIT.
STAND_IN = """
subnetctl() {
  case $1 in
    plan) echo "$PLAN" >"$3" ;;
    apply) touch applied; return "$APPLY_EXIT" ;;
  esac
}
"""
POLICY_TAG = {"kind": "tag", "subject": "auto_import.subnet-1"}
IMPORT_TAG = {"kind": "tag", "subject": "imports.subnet-2"}
CREATE = {"kind": "create_subnet", "subject": "claims.app"}


def bash(directory, script, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    command = ["bash", "-eo", "pipefail", "-c", STAND_IN + script]
    return subprocess.run(command, cwd=directory, env=environment, check=False).returncode


def scheduled_github_job(directory, **variables):
    job = load(RECIPES / "github/workflows/subnetctl-apply.yml")["jobs"]["apply"]
    script = "".join(s["run"] for s in job["steps"] if s.get("id") in ("policy", "apply"))
    if bash(directory, script, GITHUB_OUTPUT="outputs", **variables):
        return "failed"
    return "approval" if (directory / "outputs").exists() else "done"


def scheduled_gitlab_job(directory, **variables):
    job = load(RECIPES / "gitlab/subnetctl.gitlab-ci.yml")["subnetctl-apply"]
    status = bash(directory, "\n".join(job["script"]), CI_PIPELINE_SOURCE="schedule", **variables)
    return {0: "done", job["allow_failure"]["exit_codes"]: "approval"}.get(status, "failed")


@pytest.mark.parametrize("job", [scheduled_github_job, scheduled_gitlab_job])
@pytest.mark.parametrize(
    ("actions", "apply_exit", "applied", "outcome"),
    [
        ([POLICY_TAG], 0, True, "done"),
        ([POLICY_TAG], 1, True, "failed"),
        ([POLICY_TAG], 3, True, "failed"),
        ([POLICY_TAG], 4, True, "approval"),
        ([POLICY_TAG, IMPORT_TAG], 0, False, "approval"),
        ([POLICY_TAG, CREATE], 0, False, "approval"),
    ],
)
def test_only_policy_tags_skip_approval(tmp_path, job, actions, apply_exit, applied, outcome):
    plan = json.dumps({"actions": actions})
    assert job(tmp_path, PLAN=plan, APPLY_EXIT=str(apply_exit)) == outcome
    assert (tmp_path / "applied").exists() == applied
