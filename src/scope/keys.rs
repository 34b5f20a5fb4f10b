//! Every key of the scope file, once. The reader's unknown-key check, the JSON Schema and the
//! reference in the docs all come from here.

pub struct Section {
    pub keys: &'static [Key],
}

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// Text that people also write without quotes.
    Scalar,
    Flag,
    Number,
    Duration,
    Date,
    Choice(&'static [&'static str]),
    /// A list, or its only item.
    List,
    Map,
    TextOrMap,
    ListOrMap,
    Table(&'static Section),
    Tables(&'static Section),
    /// Tables under names that the user chooses.
    Named(&'static Section),
}

use Kind::{
    Choice, Date, Duration, Flag, List, ListOrMap, Map, Named, Number, Scalar, Table, Tables, Text,
    TextOrMap,
};

const fn key(name: &'static str, kind: Kind, about: &'static str) -> Key {
    Key { name, kind, about }
}

macro_rules! sections {
    ($($visibility:vis $name:ident { $($key:expr,)* })*) => {
        $($visibility const $name: Section = Section { keys: &[$($key),*] };)*
    };
}

const CLAIMS: Key = key("claims", Named(&CLAIM), "Requests for address ranges, by name.");
const IMPORTS: Key =
    key("imports", Tables(&IMPORT), "Tags to set on an existing network or subnet.");
const SELECT: Key =
    key("select", Map, "The tags that make a network managed. Default: all networks are.");
const TAG_KEYS: Key = key("tag_keys", Table(&KEYS), "Which tags mean owner, env and tier.");
const REGIONS: Key = key("regions", List, "The regions to list. Default: `\"all\"`.");
const OWN_REGIONS: Key = key("regions", List, "Replaces the cloud's `regions` here.");
const WRITABLE: Key = key("writable", Flag, "Lets `apply` write with the identity that reads.");
const EXCLUDE: Key = key("exclude", List, "Ids to leave out.");
const PROFILE: Key =
    key("profile", Text, "An AWS profile to use instead of the default credentials.");
const EXTERNAL_ID: Key = key("external_id", Scalar, "Sent when a role is assumed.");
const EXTERNAL_ID_ENV: Key =
    key("external_id_env", Text, "The environment variable that holds the external id.");
const ACCOUNT_NAME: Key = key("name", Text, "A display name, which replaces the cloud's.");
const SERVICE_ACCOUNT: Key = key("service_account", Text, "Impersonated for reads.");
const WRITE_SERVICE_ACCOUNT: Key = key("write_service_account", Text, "Impersonated for writes.");
const TENANT_ID: Key = key("tenant_id", Text, "The tenant's id. Default: that of the credentials.");
const CLIENT_ID: Key = key("client_id", Text, "The workload or managed identity that reads.");
const WRITE_CLIENT_ID: Key =
    key("write_client_id", Text, "The workload or managed identity that writes.");
const OWNER: Key = key("owner", Scalar, "The value of the owner tag.");
const ENV: Key = key("env", Scalar, "The value of the env tag.");
const TIER: Key = key("tier", Scalar, "The value of the tier tag.");
const TAGS: Key = key("tags", Map, "Further tags.");
const POLICY_TAGS: Key =
    key("tags", Map, "The tags to give. `owner`, `env` and `tier` mean the cloud's keys for them.");
const REQUESTED_BY: Key =
    key("requested_by", Scalar, "A ticket or a person, for the plan and the audit log.");

sections! {
    pub ROOT {
        key("name", Text, "This scope's name, unique in the organization. Claims require it."),
        key("required_tags", List, "Tags that every subnet should have. `owner`, `env` and `tier` mean the cloud's keys for them. Default: `[\"owner\"]`."),
        key("ledger", Text, "A path, or an `s3://`, `gs://` or `az://` object. Default: `subnetctl.ledger.json` beside this file."),
        key("ledger_kms_key", Text, "The id or ARN of a KMS key for a ledger in S3, if the bucket's policy requires one."),
        key("quarantine", Duration, "How long before other claims may reuse a released range. Default: `\"7d\"`."),
        key("sandbox", Text, "An `inventory --json` document to use instead of the clouds."),
        key("aws", Table(&AWS), "AWS."),
        key("gcp", Table(&GCP), "Google Cloud."),
        key("azure", Table(&AZURE), "Azure."),
        CLAIMS,
        IMPORTS,
        key("leases", Named(&LEASE), "Kinds of short-lived range for `subnetctl lease take`, by name."),
        key("include", Tables(&INCLUDE), "Teams' own files of claims and imports, and what they may touch."),
        key("pools", Named(&POOL), "Address space to draw new networks from, by name."),
        key("external", Tables(&EXTERNAL), "Ranges in use outside the clouds: on-premises, VPNs, partners."),
        key("checks", Table(&CHECKS), "Thresholds of `check`."),
        key("auto_import", Table(&AUTO_IMPORT), "Rules that tag resources that have no owner."),
        key("terraform", Tables(&TERRAFORM), "Terraform or OpenTofu states, read to learn what they manage."),
        key("owners", Tables(&OWNERS), "Owners for resources with no owner tag. The first match wins, and no tag is written."),
        key("export", Table(&EXPORT), "Exports."),
        key("serve", Table(&SERVE), "Settings of `serve`."),
        key("triage", Table(&TRIAGE), "Rules of `triage`."),
    }
    pub INCLUDED {
        CLAIMS,
        IMPORTS,
    }
    KEYS {
        key("owner", List, "The keys to read; the first is written. Default: `hs/owner` on AWS, else `hs-owner`."),
        key("env", List, "Like `owner`. Default: `hs/env` or `hs-env`."),
        key("tier", List, "Like `owner`. Default: `hs/tier` or `hs-tier`."),
    }
    AWS {
        key("regions", List, "The regions to read, or `\"all\"`, the default: every region that an account has enabled."),
        SELECT,
        TAG_KEYS,
        key("accounts", Tables(&AWS_ACCOUNT), "An account. Its settings override the organization's."),
        key("organization", Table(&AWS_ORGANIZATION), "Every active account of the organization."),
    }
    AWS_ACCOUNT {
        key("id", Scalar, "Twelve digits. The credentials must belong to this account."),
        ACCOUNT_NAME,
        PROFILE,
        key("role_arn", Text, "Assumed for reads."),
        key("write_role_arn", Text, "Assumed for writes."),
        WRITABLE,
        EXTERNAL_ID,
        EXTERNAL_ID_ENV,
        OWN_REGIONS,
    }
    AWS_ORGANIZATION {
        key("role_name", Text, "The role to assume in each account for reads."),
        key("write_role_name", Text, "The role to assume in each account for writes."),
        key("list_role_arn", Text, "Assumed to list the accounts."),
        PROFILE,
        EXTERNAL_ID,
        EXTERNAL_ID_ENV,
        key("units", List, "Only accounts under these organizational units, at any depth."),
        EXCLUDE,
    }
    GCP {
        REGIONS,
        SELECT,
        TAG_KEYS,
        key("projects", Tables(&GCP_PROJECT), "A project. Its settings override the organization's."),
        key("organization", Table(&GCP_ORGANIZATION), "Every active project under an organization or folders."),
    }
    GCP_PROJECT {
        key("id", Text, "The project's id, not its number."),
        ACCOUNT_NAME,
        SERVICE_ACCOUNT,
        WRITE_SERVICE_ACCOUNT,
        WRITABLE,
        OWN_REGIONS,
    }
    GCP_ORGANIZATION {
        key("id", Scalar, "The organization's number."),
        key("folders", List, "Only projects under these folders, at any depth."),
        SERVICE_ACCOUNT,
        WRITE_SERVICE_ACCOUNT,
        WRITABLE,
        EXCLUDE,
    }
    AZURE {
        REGIONS,
        SELECT,
        TAG_KEYS,
        key("cloud", Choice(&["public", "usgovernment", "china"]), "Default: `public`."),
        key("subscriptions", Tables(&AZURE_SUBSCRIPTION), "A subscription. Its settings override the tenant's."),
        key("tenant", Table(&AZURE_TENANT), "Every enabled subscription that the identity can see."),
    }
    AZURE_SUBSCRIPTION {
        key("id", Text, "The subscription's id."),
        ACCOUNT_NAME,
        TENANT_ID,
        CLIENT_ID,
        WRITE_CLIENT_ID,
        WRITABLE,
        key("resource_groups", List, "Only the networks in these groups."),
        OWN_REGIONS,
    }
    AZURE_TENANT {
        key("id", Text, "The tenant's id. Default: that of the credentials."),
        key("tenant_id", Text, "The same as `id`."),
        CLIENT_ID,
        WRITE_CLIENT_ID,
        WRITABLE,
        EXCLUDE,
    }
    CLAIM {
        key("network", Text, "The network's id or name, or `claims.NAME` for the network that another claim reserves, built or not."),
        key("extends", Text, "With `pool`: reserves a further range for this network, which is an id, a name or `claims.NAME`."),
        key("pool", Text, "Without `network`: reserves a range for a new network. With it: subnets stay in this pool."),
        key("account", Scalar, "The network's account, by id or name, if its name is not unique or it is yet to be built."),
        key("region", Text, "The network's region, if its name is not unique. Google Cloud: the subnet's, and required."),
        key("prefix_length", Scalar, "The size, as `24` or `\"/24\"`."),
        key("hosts", Number, "The size, as the usable addresses that each subnet needs."),
        key("cidrs", List, "The exact ranges, one for each zone."),
        key("within", List, "Allocates only inside these ranges."),
        key("zones", List, "AWS: zone names or ids, with one subnet in each. Without it AWS picks the zone of one subnet."),
        key("ipv6", Flag, "Makes the subnets dual-stack, with a /64 each."),
        key("secondary_ranges", Map, "Google Cloud: names, each with a prefix length or an exact range."),
        key("mode", Choice(&["create", "allocate"]), "`allocate` only reserves, for Terraform to build. Default: `create`."),
        OWNER,
        ENV,
        TIER,
        TAGS,
        key("route_table", TextOrMap, "AWS and Azure: an id, or on AWS a table from zone to id."),
        key("network_security_group", Text, "Azure: an id."),
        key("delegation", Text, "Azure: a service, such as `Microsoft.Web/serverFarms`."),
        key("default_outbound_access", Flag, "Azure: lets machines reach the internet without a NAT gateway or a route. Default: `false`."),
        key("name_prefix", Text, "What subnet names start with. Default: the claim's name."),
        key("names", List, "The exact names, one for each zone, in place of `name_prefix`."),
        key("previously", Text, "The claim's former name, so that a rename keeps its ranges."),
        key("expires", Date, "The claim's last valid day, in UTC."),
        REQUESTED_BY,
    }
    LEASE {
        key("pool", Text, "Without `network`: each holder gets a range for a network of its own. With it: subnets stay in this pool."),
        key("network", Text, "Each holder gets subnets' ranges in this network, which is an id, a name or `claims.NAME`."),
        key("account", Scalar, "As in a claim."),
        key("region", Text, "As in a claim."),
        key("prefix_length", Scalar, "The size, as `24` or `\"/24\"`."),
        key("hosts", Number, "The size, as the usable addresses that are needed."),
        key("within", List, "Allocates only inside these ranges."),
        key("zones", List, "AWS: zone names or ids, with one range in each."),
        key("ipv6", Flag, "As in a claim."),
        key("secondary_ranges", Map, "Google Cloud: names, each with a prefix length."),
        OWNER,
        ENV,
        TIER,
        TAGS,
        key("name_prefix", Text, "Goes before the holder in subnet names. Default: this table's name."),
        key("ttl", Duration, "How long a lease lasts, and the most that a caller may ask for."),
        key("quarantine", Duration, "Replaces the pool's and the scope's `quarantine` for these leases."),
    }
    IMPORT {
        key("resource", Text, "The id of a network or subnet, or its name if that is unique."),
        OWNER,
        ENV,
        TIER,
        TAGS,
        REQUESTED_BY,
        key("dry_run", Flag, "Shows the tags in the plan and never writes them."),
    }
    INCLUDE {
        key("files", List, "A glob, relative to this file."),
        key("accounts", List, "The ids of the accounts that the files may touch, or `\"all\"`."),
        key("networks", List, "The networks that they may touch, by id, by name or as `claims.NAME`. Default: any."),
        key("pools", List, "The pools that they may draw from. Default: any."),
        key("owners", List, "The owners that they may set or replace. Default: any."),
        key("optional", Flag, "Allows the glob to match nothing."),
    }
    POOL {
        key("cidrs", List, "Its ranges, IPv4 or IPv6."),
        key("parent", Text, "The pool that it is carved from. Claims on the parent keep out of it."),
        key("min_prefix_length", Scalar, "The shortest prefix (largest range) that a claim may take."),
        key("max_prefix_length", Scalar, "The longest prefix that a claim may take."),
        key("reused", Flag, "Lets unconnected networks reuse its ranges, such as 100.64.0.0/10 for pods."),
        key("quarantine", Duration, "Replaces the scope's `quarantine` for its ranges."),
    }
    EXTERNAL {
        key("name", Text, "What uses the ranges."),
        key("cidrs", List, "The ranges, unless `file` lists them."),
        key("file", Text, "A NetBox export, a sheet or a plain list that has the ranges."),
        key("connected", Flag, "Whether the clouds have a route to these ranges. Default: unknown."),
        key("account", Scalar, "An account that is assumed to use these ranges while it cannot be read."),
        key("gateway", Text, "A gateway or hub whose routes are assumed to lead to these ranges while they cannot be read. `cidrs` may then be empty."),
        key("mirrors_clouds", Flag, "The file lists the clouds' own networks too, so a row with exactly the range of one describes it."),
    }
    CHECKS {
        key("subnet_nearly_full", Scalar, "The share of a subnet's addresses in use, as `0.8`, `80` or `\"80%\"`, the default."),
        key("network_nearly_allocated", Scalar, "The share of a network's IPv4 space that is taken. Default: `\"80%\"`."),
        key("pool_nearly_full", Scalar, "The share of a pool that is taken, apart from its child pools. Default: `\"80%\"`."),
        key("subnet_filling", Duration, "How far ahead to warn of a subnet that runs out. Default: `\"30d\"`."),
        key("tag_budget_low", Number, "How many of an Azure network's 50 tags may be in use. Default: 45."),
        key("reused_ranges", List, "Ranges that overlap on purpose. Default: `[\"100.64.0.0/10\"]`."),
        key("ignore", Tables(&IGNORE), "A finding to ignore."),
    }
    IGNORE {
        key("rule", Choice(super::policies::RULES), "The rule."),
        key("resource", Text, "Only findings about this id."),
        key("range", Text, "Only findings about ranges inside this one."),
        key("reason", Text, "Why it is ignored."),
        key("expires", Date, "The last day to ignore it."),
    }
    AUTO_IMPORT {
        key("mode", Choice(&["off", "dry-run", "apply"]), "Default: `dry-run` once this table exists."),
        key("required_tags", List, "A resource is tagged only if all of these get a value. Default: `[\"owner\"]`."),
        key("inherit_from_network", List, "Tags that a subnet takes from its network."),
        key("unknown_creator", Choice(&["continue", "skip"]), "What to do with a resource that is older than the cloud's log. Default: `continue`."),
        key("skip_terraform", Flag, "Leaves alone what Terraform, OpenTofu, CloudFormation, eksctl, Crossplane or Pulumi made or manages. Default: `true`."),
        key("skip", Tables(&SKIP), "Resources to leave alone. All given keys must match."),
        key("from_creator", Tables(&FROM_CREATOR), "Tags by who made the resource."),
        key("account_defaults", Tables(&ACCOUNT_DEFAULTS), "Tags by account, as the last resort."),
    }
    SKIP {
        key("tag_key", Text, "The resource has this tag."),
        key("tag_value", Scalar, "That tag's value."),
        key("principal_prefix", Text, "Its creator starts with this."),
    }
    FROM_CREATOR {
        key("principal_prefix", Text, "The creator starts with this."),
        POLICY_TAGS,
    }
    ACCOUNT_DEFAULTS {
        key("account", Scalar, "The account, project or subscription, by id or name."),
        POLICY_TAGS,
    }
    TERRAFORM {
        key("state", List, "A path or a glob, relative to this file, or an `s3://`, `gs://` or `az://` object, prefix or glob."),
        key("workspaces", Flag, "Also reads the other workspaces that the backend keeps. Default: `true`."),
    }
    OWNERS {
        key("account", List, "Globs on the account, project or subscription."),
        key("network", List, "Globs on a network's id or name. Its subnets match too."),
        key("terraform", List, "Globs on the state that holds the resource, or on its address there."),
        key("owner", Scalar, "The owner, where no tag gives one."),
        key("env", Scalar, "The env, where no tag gives one."),
    }
    EXPORT {
        key("sheet", Table(&SHEET), "The Google Sheet that `export sheet` and `serve` rewrite."),
    }
    SHEET {
        key("spreadsheet_id", Text, "The id in the spreadsheet's URL."),
        key("tab", Scalar, "The tab, which is created if it is missing. Default: `Subnets`."),
        key("tag_columns", List, "Tags that get a column each."),
        key("service_account", Text, "Impersonated to write the sheet, since a gcloud login may not."),
    }
    SERVE {
        key("resync_interval", Duration, "The time between full reads. Default: `\"10m\"`."),
        key("debounce", Duration, "How long events are collected before a read. Default: `\"10s\"`."),
        key("sqs_queue_url", Text, "The SQS queue that EventBridge sends CloudTrail events to."),
        key("pubsub_subscription", Text, "`projects/P/subscriptions/S`, fed by a sink of audit logs."),
        key("azure_queue_url", Text, "The Storage queue that Event Grid sends events to."),
        key("max_investigations", Number, "How many questions are answered at once. Default: 2."),
    }
    TRIAGE {
        key("protect_tags", Map, "Tags that protect a network. The value `\"*\"` matches any."),
        key("protect_names", List, "Globs that protect a network by name or cluster infra id."),
        key("protect_users", List, "Words that protect a network whose infra id contains one."),
        key("expiry_tag", Text, "The tag that says when a network expires. Default: `expirationDate`."),
        key("min_age", Duration, "The age at which a network without that tag expires. Default: `\"24h\"`."),
        key("ephemeral_patterns", List, "Regular expressions on the infra id that mark a throw-away network."),
        key("liveness_objects", List, "Objects, such as `s3://bucket/{infra_id}/state`, that show a network is in use."),
        key("managed_instance_tags", ListOrMap, "Tags that a managed service puts on its instances: keys, or a table like `protect_tags`."),
        key("dns_zones", List, "A network's own Route 53 zones, such as `{infra_id}.example.com`."),
    }
}
