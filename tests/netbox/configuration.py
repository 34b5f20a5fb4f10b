"""Settings for the NetBox that tests/netbox/run starts. Those of the API keep their defaults."""

import os
from pathlib import Path

_root = Path(os.environ["NETBOX_ROOT"])

# The tests empty a NetBox only if it has this name.
HOSTNAME = "subnetctl-tests"
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
SECRET_KEY = (_root / "conf/secret").read_text().strip()
API_TOKEN_PEPPERS = {1: SECRET_KEY}
DATABASES = {
    "default": {
        "NAME": "postgres",
        "USER": "netbox",
        "HOST": str(_root / "database"),
        "CONN_MAX_AGE": 300,
    }
}
REDIS = {
    "tasks": {"URL": f"unix://{_root}/redis.sock?db=0"},
    "caching": {"URL": f"unix://{_root}/redis.sock?db=1"},
}

# Nothing calls out. The first also turns off the plugin catalog and the news feed.
ISOLATED_DEPLOYMENT = True
CENSUS_REPORTING_ENABLED = False
COPILOT_ENABLED = False
RELEASE_CHECK_URL = None
