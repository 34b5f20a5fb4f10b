"""`investigate`, against a model that follows a script."""

import json
from collections.abc import Iterator

import pytest

from emulators.aws import REGION, SPOKE, Aws
from emulators.messages import Reply
from emulators.model import (
    KEY,
    Effort,
    Model,
    Step,
    answer,
    chunk,
    error,
    signed_tool_calls,
    tool_calls,
)
from harness import Subnetctl, free_port, table, wait_until
from harness.clouds import AwsCloud, SandboxCloud
from harness.clusters import EXPIRED, rules

TOOLS = [
    "subnets",
    "networks",
    "findings",
    "free",
    "usage",
    "lookup",
    "history",
    "plan",
    "triage",
    "audit_log",
]


@pytest.fixture
def model(subnetctl: Subnetctl) -> Iterator[Model]:
    with Model() as server:
        subnetctl.env.update(server.environment)
        yield server


@pytest.fixture(autouse=True)
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "app", "10.0.0.0/24")
    subnetctl.scope(cloud.account())
    return cloud


def test_every_tool_answers_and_only_reads(subnetctl: Subnetctl, model: Model, aws: Aws):
    cloud = AwsCloud(aws)
    prod = cloud.add_network("prod", "10.0.0.0/16")
    leak = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    subnetctl.scope(cloud.account(), cloud.claim("web", prod))
    subnetctl.apply()
    subnetctl.scope(cloud.account(), rules(), cloud.claim("web", prod), cloud.claim("db", prod))
    ledger = (subnetctl.directory / "subnetctl.ledger.json").read_bytes()
    aws.log.clear()
    arguments = {
        "subnets": {"owner": "team-web", "region": REGION, "provider": "aws"},
        "networks": {"network": "prod"},
        "findings": {"rule": "cidr_overlap"},
        "free": {"name": "prod"},
        "usage": {"name": "web-a"},
        "lookup": {"query": "10.0.0.7"},
        "history": {"query": "web-a"},
        "triage": {"network": "ci-1"},
        "audit_log": {"contains": "claims.web"},
    }
    calls = [(it, arguments.get(it, {})) for it in TOOLS]
    model.script(tool_calls(*calls[:5]), tool_calls(*calls[5:]), answer("All ", "well"))

    lines = subnetctl("investigate", "how are we?").stdout.splitlines()

    assert [line.split()[:2] for line in lines[:-1]] == [["[tool]", name] for name in TOOLS]
    assert lines[-1] == "All well"
    got = dict(zip(TOOLS, (result["results"] for result in model.results()), strict=True))
    assert [(it["name"], it["available_ips"]) for it in got["subnets"]] == [("web-a", 251)]
    assert [(it["id"], it["largest_free_block"]) for it in got["networks"]] == [
        (prod, "10.0.128.0/17")
    ]
    assert [set(it["resource_ids"]) for it in got["findings"]] == [{prod, leak}]
    assert "10.0.128.0/17" in json.dumps(got["free"])
    assert (got["usage"][0]["total_ips"], got["usage"][0]["used_ips"]) == (251, 0)
    assert got["lookup"][0]["owner"] == "team-web"
    start, change = got["history"]
    assert (change["change"], change["owner"]) == ("added", "team-web")
    assert start["not_known_before"] == change["earliest"]
    assert (got["plan"][0]["subject"], got["plan"][0]["cidr"]) == ("claims.db", "10.0.1.0/24")
    assert got["triage"][0] == {"id": leak, "verdict": "safe_to_delete"}
    assert len(got["audit_log"]) >= 2
    assert not aws.calls(writes=True)
    assert (subnetctl.directory / "subnetctl.ledger.json").read_bytes() == ledger
    assert len(aws.calls("ec2:DescribeVpcs")) == 1


def test_the_first_request_holds_nothing_of_the_estate(subnetctl: Subnetctl, model: Model):
    model.script(answer("Hello"))
    other = {"OPENAI_API_KEY": "other-key", "OPENAI_ORG_ID": "other-org"}

    subnetctl("investigate", "hello?", env=other)

    [call] = model.log
    assert (call.token, call.json["model"], call.json["stream"]) == (KEY, "scripted", True)
    assert [tool["function"]["name"] for tool in call.json["tools"]] == [*TOOLS, "plan_claim"]
    assert call.json["messages"][1:] == [{"role": "user", "content": "hello?"}]
    assert "other-" not in str(dict(call.headers))


def test_a_calls_signature_is_sent_back(subnetctl: Subnetctl, model: Model):
    model.script(
        signed_tool_calls("first", ("networks", {}), ("subnets", {})),
        signed_tool_calls("second", ("lookup", {"query": "10.0.0.7"})),
        answer("It is app"),
    )

    assert subnetctl("investigate", "what holds 10.0.0.7?").stdout.endswith("It is app\n")

    sent = [call for it in model.log[-1].json["messages"] for call in it.get("tool_calls", [])]
    others = [set(call) - {"id", "type", "function"} for call in sent]
    assert others == [{"extra_content"}, set(), {"extra_content"}]


def test_the_answer_is_streamed_and_inert(subnetctl: Subnetctl, model: Model):
    model.script([chunk(content="First\x1b[2J\n"), Step.HOLD, *answer("second")])

    run = subnetctl.start("investigate", "why?")
    wait_until(lambda: "First" in run.stdout, "the start of the answer")
    model.release()

    assert run.wait().stdout.endswith("\nsecond\n")
    assert "\x1b" not in run.stdout


def test_bad_calls_go_back_to_the_model(subnetctl: Subnetctl, model: Model):
    bad = [
        ("subnets", '{"region": '),
        ("apply", {}),
        ("subnets", {"colour": "red"}),
        ("lookup", {}),
        ("free", {"name": "no-such-network"}),
        ("lookup", {"query": 7}),
    ]
    model.script(tool_calls(*bad), tool_calls(("subnets", "")), answer("One subnet."))

    stdout = subnetctl("investigate", "how many?").stdout

    *failures, mended = model.results()
    assert [list(failure) for failure in failures] == [["error", "kind"]] * len(bad)
    assert "no such tool" in failures[1]["error"]
    assert mended["total"] == 1
    assert stdout.count("-> failed: ") == len(bad)


def test_an_empty_filter_is_no_filter(subnetctl: Subnetctl, model: Model):
    model.script(tool_calls(("subnets", {"provider": "", "owner": "", "env": None})), answer("1"))

    subnetctl("investigate", "how many?")

    assert model.results()[0].get("total") == 1


def test_calls_that_share_an_index_stay_apart(subnetctl: Subnetctl, model: Model):
    calls = [
        chunk(tool_calls=[{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}}])
        for name in ("subnets", "networks")
    ]
    model.script([*calls, chunk("stop")], answer("One of each."))

    subnetctl("investigate", "how many?")

    assert [result.get("total") for result in model.results()] == [1, 1]


def test_a_reply_that_goes_wrong_is_a_failure(subnetctl: Subnetctl, model: Model):
    half = chunk(content="Half")
    for turn, message in [
        ([half, Step.BREAK], "the model's"),
        ([half, Step.END], "broke off"),
        ([half, b"data: {not json\n\n"], "the model's server failed"),
        ([half, {"error": {"message": "out of memory"}}], "out of memory"),
        ([*tool_calls(("subnets", {}))[:-1], Step.END], "broke off"),
        (answer("Half", finish_reason="length"), "cut the answer short"),
        (answer(), "no answer"),
        (answer(*["word " * 2000] * 30), "does not end"),
        (error(404, "The model does not exist"), "does not exist"),
        (Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}), "the model's"),
    ]:
        model.log.clear()
        model.script(turn)

        result = subnetctl("investigate", "why?", code=1)

        assert message in result.stderr
        assert "[tool]" not in result.stdout
        assert len(model.log) == 1


def test_a_server_that_is_down(subnetctl: Subnetctl, model: Model):
    down = {"SUBNETCTL_LLM_URL": f"http://127.0.0.1:{free_port()}/v1"}

    assert "SUBNETCTL_LLM_" in subnetctl("investigate", "why?", env=down, code=1).stderr


@pytest.mark.parametrize("where", ["in a refusal", "in the stream"])
def test_the_key_is_never_printed(subnetctl: Subnetctl, model: Model, where: str):
    message = f"Incorrect API key provided: {KEY}"
    model.script(error(401, message) if "refusal" in where else [{"error": {"message": message}}])

    result = subnetctl("investigate", "why?", code=1)

    assert "Incorrect API key" in result.stderr
    assert KEY not in str(result)


def test_reasoning_is_switched_off_for_a_model_that_asks(subnetctl: Subnetctl, model: Model):
    model.reasoning_effort = Effort.NONE_WITH_TOOLS
    model.script(tool_calls(("networks", {})), answer("One."))

    assert subnetctl("investigate", "how many?").stdout.endswith("One.\n")

    assert [call.json.get("reasoning_effort") for call in model.log] == [None, "none", "none"]


def test_that_is_tried_only_once(subnetctl: Subnetctl, model: Model):
    model.reasoning_effort = Effort.NEVER_WITH_TOOLS
    assert "does not support 'none'" in subnetctl("investigate", "why?", code=1).stderr
    assert len(model.log) == 2


def test_no_other_refusal_is_tried_again(subnetctl: Subnetctl, model: Model):
    model.script(error(400, "The model does not exist"), answer("Unasked."))
    assert "does not exist" in subnetctl("investigate", "why?", code=1).stderr
    assert len(model.log) == 1


def test_turns_and_calls_are_capped(subnetctl: Subnetctl, model: Model):
    model.script(tool_calls(*[("networks", {})] * 10), *[tool_calls(("networks", {}))] * 20)

    result = subnetctl("investigate", "why?", code=1)

    assert "after 12 turns" in result.stderr
    assert len(model.log) == 12
    assert ["error" in result for result in model.results()[:10]] == [False] * 8 + [True] * 2


def test_a_large_result_is_cut_and_says_so(
    subnetctl: Subnetctl, model: Model, sandbox: SandboxCloud
):
    network = sandbox.add_network("large", "10.1.0.0/16")
    for at in range(120):
        sandbox.add_subnet(network, f"part-{at}", f"10.1.{at}.0/24")
    model.script(tool_calls(("subnets", {"network": "large"})), answer("Many."))

    stdout = subnetctl("investigate", "how many?").stdout

    [result] = model.results()
    assert result["total"] == 120 == len(result["results"]) + result["left_out"]
    assert len(model.log[-1].json["messages"][-1]["content"]) < 17 << 10
    assert f"120 results, {len(result['results'])} of them shown" in stdout


def test_nothing_is_sent_without_a_model_or_a_question(
    subnetctl: Subnetctl, model: Model, aws: Aws
):
    subnetctl.scope(AwsCloud(aws).account())
    # The client library's own variables must not stand in.
    library = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": KEY}
    for unset in ("SUBNETCTL_LLM_URL", "SUBNETCTL_LLM_MODEL"):
        assert (
            unset in subnetctl("investigate", "why?", env={**library, unset: None}, code=1).stderr
        )
    for question in (" ", "x" * 2001, "a\nb", "a\x7fb"):
        assert "the question" in subnetctl("investigate", question, code=1).stderr

    assert model.log == aws.log == []


def test_a_role_is_narrowed_to_15_minutes_of_reading(subnetctl: Subnetctl, model: Model, aws: Aws):
    read, write = (f"arn:aws:iam::{SPOKE}:role/{name}" for name in ("read", "write"))
    aws.add_network("10.0.0.0/16", {"Name": "ci-1"}, account=SPOKE)
    aws.on("ec2:*", region="eu-west-1").deny()
    subnetctl.scope(
        table("[aws]", regions=[REGION, "eu-west-1"]),
        table("[[aws.accounts]]", id=SPOKE, role_arn=read, write_role_arn=write),
        rules(),
    )
    model.script(tool_calls(("triage", {"network": "ci-1"}), ("plan", {})), answer("Unsure."))

    subnetctl("investigate", "can ci-1 go?")

    [assumed] = aws.calls("sts:AssumeRole")
    assert (assumed.params["RoleArn"], assumed.params["DurationSeconds"]) == (read, "900")
    [statement] = json.loads(assumed.params["Policy"])["Statement"]
    allowed = statement["Action"]
    reads = ("Describe", "Get", "List", "Lookup", "Search")
    assert all(it.split(":")[1].startswith(reads) for it in allowed)
    used = aws.calls(account=SPOKE)
    assert {call.identity for call in used} == {read}
    prefixes = tuple(action.rstrip("*") for action in allowed)
    assert [call.operation for call in used if not call.operation.startswith(prefixes)] == []
    assert "eu-west-1" in model.results()[0]["could_not_be_read"]
