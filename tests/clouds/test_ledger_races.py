"""Many scopes that apply at once to one network and one ledger."""

from collections import defaultdict

from emulators.aws import Aws
from emulators.gcp import Gcp
from harness import Subnetctl
from harness.clouds import AwsCloud, GcpCloud
from harness.ledgers import RACERS, assert_racers_share, in_cloud_storage, in_file, in_s3

CONDITIONS = ("If-Match", "If-None-Match")


def test_sixteen_applies_share_a_file(subnetctl: Subnetctl, aws: Aws):
    assert_racers_share(subnetctl, AwsCloud(aws), in_file(subnetctl.directory / "ledger.json"))


def test_sixteen_applies_share_an_s3_object(subnetctl: Subnetctl, aws: Aws):
    assert_racers_share(subnetctl, AwsCloud(aws), in_s3(aws))

    # An object's first write must create it, and each later one must name what it replaces.
    conditions = defaultdict(list)
    for write in aws.calls("s3:PutObject", status=200):
        conditions[write.path].append([it for it in CONDITIONS if it in write.headers])
    assert len(conditions["/acme-net/ipam/ledger.json"]) > RACERS
    for path, used in conditions.items():
        assert sorted(used) == [["If-Match"]] * (len(used) - 1) + [["If-None-Match"]], path


def test_sixteen_applies_share_a_cloud_storage_object(subnetctl: Subnetctl, gcp: Gcp):
    assert_racers_share(subnetctl, GcpCloud(gcp), in_cloud_storage(gcp))

    writes = gcp.calls("storage.objects.insert")
    assert len(writes) > RACERS
    assert [it for it in writes if "x-goog-if-generation-match" not in it.headers] == []
