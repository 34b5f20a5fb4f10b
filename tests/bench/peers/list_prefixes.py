"""Usage: list_prefixes.py THREADS. Prints NetBox's prefixes, asking for what subnetctl asks for."""

import json
import os
import sys

import pynetbox

threads = int(sys.argv[1])
netbox = pynetbox.api(
    os.environ["SUBNETCTL_NETBOX_URL"],
    os.environ["SUBNETCTL_NETBOX_TOKEN"],
    threading=threads > 1,
    max_workers=threads,
)
fields = "id,prefix,status,vrf,role,tags,description"
rows = netbox.ipam.prefixes.filter(ordering="id", fields=fields, limit=1000)
json.dump([row.prefix for row in rows], sys.stdout)
