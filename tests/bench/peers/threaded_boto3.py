"""The inventory script that a careful engineer would write.

Usage: threaded_boto3.py {all | REGION,REGION...} ROLE_ARN...
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import boto3
from botocore.config import Config

# Enough that the interpreter is the limit, not the waiting.
THREADS = 128
LISTINGS = {
    "Vpcs": "describe_vpcs",
    "Subnets": "describe_subnets",
    "RouteTables": "describe_route_tables",
    "VpcPeeringConnections": "describe_vpc_peering_connections",
    "TransitGatewayVpcAttachments": "describe_transit_gateway_vpc_attachments",
}

# One session loads EC2's large model once, but it makes clients for one thread at a time.
session = boto3.Session()
session_lock = threading.Lock()


def ec2_client(region: str | None, credentials: dict[str, str]) -> Any:
    with session_lock:
        return session.client(
            "ec2",
            region,
            aws_access_key_id=credentials["AccessKeyId"],
            aws_secret_access_key=credentials["SecretAccessKey"],
            aws_session_token=credentials["SessionToken"],
            config=Config(retries={"mode": "standard"}),
        )


def enter(sts: Any, role: str, regions: str) -> list[tuple[str, dict[str, str]]]:
    """Each region of the role's account, with the credentials for it."""
    credentials = sts.assume_role(RoleArn=role, RoleSessionName="bench")["Credentials"]
    if regions != "all":
        return [(region, credentials) for region in regions.split(",")]
    enabled = ec2_client(None, credentials).describe_regions()["Regions"]
    return [(region["RegionName"], credentials) for region in enabled]


def read(region: str, credentials: dict[str, str]) -> dict[str, list[Any]]:
    ec2 = ec2_client(region, credentials)
    found: dict[str, list[Any]] = {key: [] for key in LISTINGS}
    for key, operation in LISTINGS.items():
        found[key] = [
            item for page in ec2.get_paginator(operation).paginate() for item in page[key]
        ]
        if not found["Vpcs"]:
            break
    return found


def main(regions: str, *roles: str) -> None:
    sts = session.client("sts", config=Config(max_pool_connections=THREADS))
    with ThreadPoolExecutor(THREADS) as pool:
        entered = as_completed(pool.submit(enter, sts, role, regions) for role in roles)
        reads = [pool.submit(read, *target) for done in entered for target in done.result()]
    inventory = {key: [item for done in reads for item in done.result()[key]] for key in LISTINGS}
    print(json.dumps(inventory, default=str))


if __name__ == "__main__":
    main(*sys.argv[1:])
