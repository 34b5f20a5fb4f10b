"""Which calls are made again, and for how long."""

from emulators.aws import Aws
from emulators.gcp import Gcp
from harness import EmulatedCloud, Subnetctl
from harness.clouds import AwsCloud, GcpCloud


def test_a_read_that_stalls_is_tried_once_more(subnetctl: Subnetctl, emulated: EmulatedCloud):
    emulated.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(emulated.account())
    emulated.api.on(emulated.list_operation, times=1).hang()
    assert subnetctl.json("inventory", "--timeout", "2s")["complete"]

    stalls = emulated.api.on(emulated.list_operation).hang()
    assert "got no answer" in subnetctl("inventory", "--timeout", "2s", code=1).stderr
    assert stalls.hits == 2


def test_a_write_that_stalls_is_not(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    subnet = cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "old", "10.0.0.0/24")
    subnetctl.scope(cloud.account(), cloud.import_(subnet, owner="team-old"))
    stalls = aws.on(cloud.tag_operation).hang()

    assert subnetctl.apply("--timeout", "2s", code=None).code != 0
    assert stalls.hits == 1


def test_a_quota_of_google_is_waited_out(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    subnetctl.scope(cloud.account())
    # Other clouds' calls are given up at the eighth.
    gcp.on(cloud.list_operation, times=8).throttle()

    result = subnetctl("inventory", "--json")

    assert result.json["complete"]
    assert result.stderr.count("waiting up to 65 s for the quota to refill") == 1
