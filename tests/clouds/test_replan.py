"""`apply --auto-approve --replan`, after another apply has won the ledger."""

import pytest

from emulators.aws import Aws
from harness import Subnetctl
from harness.clouds import AwsCloud
from harness.ledgers import assert_settled, in_s3


class Race:
    """Two scopes want a /24 of one network. `rival` applies just before our first write."""

    def __init__(self, subnetctl: Subnetctl, aws: Aws) -> None:
        self.subnetctl, self.aws = subnetctl, aws
        self.cloud, self.bucket = AwsCloud(aws), in_s3(aws)
        self.reads_by_then = 0

    def set_up(self, cidr: str = "10.0.0.0/16", rival: tuple[str, str] = ("rival", "db")) -> None:
        cloud, ledger = self.cloud, self.bucket.location
        self.network = cloud.add_network("prod", cidr)
        for directory, (scope, claim) in {".": ("acme", "web"), "rival": rival}.items():
            parts = cloud.account(), cloud.claim(claim, self.network)
            file = f"{directory}/subnetctl.toml"
            self.subnetctl.scope(*parts, file=file, name=scope, ledger=ledger)
        self.subnetctl("ledger", "init")
        self.bucket.on_write(times=1).before(self._overtake)

    def _overtake(self) -> None:
        self.subnetctl.apply("-C", "rival")
        self.reads_by_then = len(self.aws.calls("ec2:DescribeVpcs"))

    @property
    def built(self) -> dict[str, str]:
        return self.cloud.ranges(self.network)


@pytest.fixture
def race(subnetctl: Subnetctl, aws: Aws) -> Race:
    return Race(subnetctl, aws)


def test_it_shows_and_applies_a_new_plan(subnetctl: Subnetctl, aws: Aws, race: Race):
    race.set_up()

    result = subnetctl.apply("--replan")

    assert "Planning again" in result.stderr
    assert result.stdout.index("web-a  10.0.0.0/24") < result.stdout.index("web-a  10.0.1.0/24")
    assert race.built == {"db-a": "10.0.0.0/24", "web-a": "10.0.1.0/24"}
    # Once for the new plan, and once before its writes.
    assert len(aws.calls("ec2:DescribeVpcs")) == race.reads_by_then + 2
    assert_settled(subnetctl)


def test_json_is_one_document_of_what_was_done(subnetctl: Subnetctl, race: Race):
    race.set_up()
    (done,) = subnetctl.apply("--replan", "--json").json["results"]
    assert (done["cidr"], done["result"]) == ("10.0.1.0/24", "done")


def test_a_new_plan_can_be_blocked(subnetctl: Subnetctl, race: Race):
    race.set_up("10.0.0.0/24")
    assert "no free /24" in subnetctl.apply("--replan", code=3).stdout
    assert race.built == {"db-a": "10.0.0.0/24"}


def test_the_same_claim_is_built_once(subnetctl: Subnetctl, race: Race):
    race.set_up(rival=("acme", "web"))
    subnetctl.apply("--replan")
    assert race.built == {"web-a": "10.0.0.0/24"}
    assert_settled(subnetctl)


def test_a_new_plan_releases_no_more_than_the_first(subnetctl: Subnetctl, race: Race):
    race.set_up(rival=("acme", "db"))
    assert "would release acme/db" in subnetctl.apply("--replan", "--allow-release", code=4).stderr
    assert race.bucket.ranges() == {"acme/db": "10.0.0.0/24"}


def test_a_new_plan_keeps_to_its_target(subnetctl: Subnetctl, race: Race):
    race.set_up(rival=("acme", "db"))
    subnetctl.apply("--replan", "--target", "claims.web")
    assert race.bucket.ranges() == {"acme/db": "10.0.0.0/24", "acme/web": "10.0.1.0/24"}


def test_without_the_flag_a_lost_race_is_exit_4(subnetctl: Subnetctl, race: Race):
    race.set_up()
    subnetctl.apply(code=4)
    assert race.built == {"db-a": "10.0.0.0/24"}


def test_a_saved_plan_is_never_planned_again(subnetctl: Subnetctl, race: Race):
    race.set_up()
    subnetctl("plan", "--out", "plan.json")

    assert "--replan" in subnetctl.apply("plan.json", "--replan", code=1).stderr
    assert "--auto-approve" in subnetctl("apply", "--replan", code=1).stderr
    subnetctl("apply", "plan.json", code=4)
