"""Every scenario, by name. Its docstring is its line in `--list`."""

from collections.abc import Callable, Iterator

from bench.report import Row
from bench.scenarios import (
    analysis,
    clouds,
    crowds,
    growth,
    moto,
    netbox,
    offline,
    organization,
    outside,
    provider,
    serve,
    states,
)
from bench.workbench import Workbench

SCENARIOS: dict[str, Callable[[Workbench], Iterator[Row]]] = {
    "inventory": organization.inventory,
    "tls": organization.tls,
    "all-regions": organization.all_regions,
    "parallelism-4": organization.four_at_a_time,
    "boto3": organization.against_boto3,
    "boto3-tls": organization.against_boto3_over_tls,
    "boto3-all": organization.against_boto3_in_all_regions,
    "c7n-org": organization.against_c7n_org,
    "large": organization.large,
    "throttled": organization.throttled,
    "few-files": organization.few_files,
    "hung": organization.hung,
    "plan-target": organization.plan_target,
    "opentofu": moto.against_opentofu,
    "leases": crowds.leases,
    "team-leases": crowds.team_leases,
    "replans": crowds.replans,
    "provider": provider.hundred,
    "provider-team": provider.around_publication,
    "provider-large": provider.thousand,
    "claims": offline.claims,
    "check": offline.check,
    "lookup": offline.lookup,
    "lookup-many": offline.lookup_many,
    "outside-ranges": outside.ranges,
    "netbox": netbox.read,
    "netbox-export": netbox.export,
    "growth": growth.growth,
    "analysis": analysis.analysis,
    "states": states.states,
    "gcp": clouds.google,
    "azure": clouds.azure,
    "scrape": serve.scrape,
    "resyncs": serve.resyncs,
}
