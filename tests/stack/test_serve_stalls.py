"""`serve` says when it is stuck. It takes ten seconds to be sure, too long for the first tier."""

import os
import threading

from harness import table
from harness.clouds import GcpCloud
from harness.serving import Server, copy_demo


def test_a_loop_that_hangs_is_told_in_the_status(subnetctl):
    copy_demo(subnetctl)
    server = Server(subnetctl)
    server.wait_for_status(current=True)

    # Opening a pipe that nobody writes to blocks, as a file on a lost network drive does.
    os.mkfifo(subnetctl.directory / "pipe")
    (subnetctl.directory / "pipe").replace(subnetctl.directory / "subnetctl.toml")

    stalled = server.wait_for_status(state="stalled")
    assert not stalled["current"]
    assert stalled["stalled_since"] < stalled["now"]
    assert server.get("/api/inventory").status == 200


def test_a_read_that_hangs_is_a_stall_until_it_ends(subnetctl, gcp):
    cloud = GcpCloud(gcp)
    cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), table("[serve]", resync_interval="1s"))
    server = Server(subnetctl, "--timeout", "10m")
    may_answer = threading.Event()
    gcp.on(cloud.list_operation).before(lambda: may_answer.wait(90))

    stalled = server.wait_for_status(state="stalled")
    assert (stalled["current"], stalled["reading"]["cause"]) == (False, "timer")

    may_answer.set()
    server.wait_for_status(current=True, stalled_since=None)
