//! Every key of the scope file, once. The readers, the check for unknown keys, the JSON Schema and
//! the reference in the docs all come from here.
//!
//! - `key: Kind, "meaning";` declares the constant `table::key`. The kind may be followed by
//!   `[required]`, or by `= "default"`, which the meaning quotes as `{default}`.
//! - `key as Table(other), "meaning";` declares `[key]`, which has the keys of `other`. `Tables`
//!   declares `[[key]]`, `Named` declares `[key.NAME]`, and `Short` the same with a short form.
//! - `key in other;` takes a key of another table, with a meaning of its own if one follows. Both
//!   tables are then read with `other::key`.

pub mod declaration;
pub mod kinds;

use self::declaration::{KeyDeclaration, Nested, ScopeKey, ValueKind, ValueShape};
use self::kinds::*;

/// Makes a module of each table, with a constant for each key and the list `KEYS` of them all.
macro_rules! tables {
    ($($(#[$attribute:meta])* $table:ident {$(
        $name:ident
        $(in $other:ident $(, $reworded:literal)?)?
        $(as $shape:ident($nested:ident), $nested_about:literal)?
        $(: $kind:ty $([$required:ident])? $(= $default:literal)?, $about:literal)?;
    )*})*) => {$(
        $(#[$attribute])*
        #[allow(non_upper_case_globals)]
        pub mod $table {
            use super::*;

            $($(pub const $name: &ScopeKey<$kind> =
                &ScopeKey::new(stringify!($name), <$kind>::SHAPE, $about)
                    $(.$required())? $(.or($default))?;)?)*

            $($(pub const $name: &ScopeKey<Nested> =
                &ScopeKey::new(stringify!($name), ValueShape::$shape($nested::KEYS), $nested_about);)?)*

            pub const KEYS: &[KeyDeclaration] =
                &[$($($other::)? $name.0 $($(.reworded($reworded))?)?),*];
        }
    )*};
}

tables! {
    root {
        name: ValidName, "This scope's name, unique in the organization. Claims require it.";
        required_tags: ListOf<Word> = "owner", "Tags that every subnet should have. `owner`, `env` and `tier` mean the cloud's keys for them. Default: `[\"{default}\"]`.";
        ledger: Word = "subnetctl.ledger.json", "A path, or an `s3://`, `gs://` or `az://` object. Default: `{default}` beside this file.";
        ledger_kms_key: Word, "The id or ARN of a KMS key for a ledger in S3, if the bucket's policy requires one.";
        ledger_max_age: TimeSpan = "24h", "For how long other scopes may go by what this one has published of its accounts. Default: `\"{default}\"`.";
        quarantine: TimeSpan = "7d", "How long before other claims may reuse a released range. Default: `\"{default}\"`.";
        sandbox: Word, "An `inventory --json` document to use instead of the clouds.";
        aws as Table(aws), "AWS.";
        gcp as Table(gcp), "Google Cloud.";
        azure as Table(azure), "Azure.";
        claims as Named(claim), "Requests for address ranges, by name.";
        imports as Tables(import), "Tags to set on an existing network or subnet.";
        leases as Named(lease), "Kinds of short-lived range for `subnetctl lease take`, by name.";
        include as Tables(include), "Teams' own files of claims and imports, and what they may touch.";
        pools as Named(pool), "Address space to draw new networks from, by name.";
        external as Tables(external), "Ranges in use outside the clouds: on-premises, VPNs, partners.";
        checks as Table(checks), "Thresholds of `check`.";
        auto_import as Table(auto_import), "Rules that tag resources that have no owner.";
        terraform as Tables(terraform), "Terraform or OpenTofu states, read to learn what they manage.";
        owners as Tables(owner_rule), "Owners for resources with no owner tag. The first match wins, and no tag is written.";
        export as Table(export), "Exports.";
        serve as Table(serve), "Settings of `serve`.";
        triage as Table(triage), "Rules of `triage`.";
    }
    included {
        claims in root;
        imports in root;
    }
    tag_keys {
        owner: NonEmpty<Word>, "The keys to read; the first is written. Default: `hs/owner` on AWS, else `hs-owner`.";
        env: NonEmpty<Word>, "Like `owner`. Default: `hs/env` or `hs-env`.";
        tier: NonEmpty<Word>, "Like `owner`. Default: `hs/tier` or `hs-tier`.";
    }
    aws {
        regions in cloud, "The regions to read, or `\"all\"`, the default: every region that an account has enabled.";
        select in cloud;
        tag_keys in cloud;
        accounts as Tables(aws_account), "An account. Its settings override the organization's.";
        organization as Table(aws_organization), "Every active account of the organization.";
    }
    aws_account {
        id: ScalarWord [required], "Twelve digits. The credentials must belong to this account.";
        name in account;
        profile in identity;
        role_arn: Word, "Assumed for reads.";
        write_role_arn: Word, "Assumed for writes.";
        writable in identity;
        external_id in identity;
        external_id_env in identity;
        regions in account;
    }
    aws_organization {
        role_name: Word [required], "The role to assume in each account for reads.";
        write_role_name: Word, "The role to assume in each account for writes.";
        list_role_arn: Word, "Assumed to list the accounts.";
        profile in identity;
        external_id in identity;
        external_id_env in identity;
        units: NonEmpty<Word>, "Only accounts under these organizational units, at any depth.";
        exclude in account;
    }
    gcp {
        regions in cloud;
        select in cloud;
        tag_keys in cloud;
        create_tag_values: Boolean = "false", "Lets `apply` create a missing value of a tag key that exists. Default: `{default}`.";
        projects as Tables(gcp_project), "A project. Its settings override the organization's.";
        organization as Table(gcp_organization), "Every active project under an organization or folders.";
    }
    gcp_project {
        id: Word [required], "The project's id, not its number.";
        name in account;
        service_account in identity;
        write_service_account in identity;
        writable in identity;
        regions in account;
    }
    gcp_organization {
        id: ScalarWord, "The organization's number.";
        folders: NonEmpty<Word>, "Only projects under these folders, at any depth.";
        service_account in identity;
        write_service_account in identity;
        writable in identity;
        exclude in account;
    }
    azure {
        regions in cloud;
        select in cloud;
        tag_keys in cloud;
        cloud: AzureCloudChoice = "public", "Default: `{default}`.";
        subscriptions as Tables(azure_subscription), "A subscription. Its settings override the tenant's.";
        tenant as Table(azure_tenant), "Every enabled subscription that the identity can see.";
    }
    azure_subscription {
        id: Word [required], "The subscription's id.";
        name in account;
        tenant_id in identity;
        client_id in identity;
        write_client_id in identity;
        writable in identity;
        resource_groups: NonEmpty<Word>, "Only the networks in these groups.";
        regions in account;
    }
    azure_tenant {
        id: Word, "The tenant's id. Default: that of the credentials.";
        tenant_id in identity, "The same as `id`.";
        client_id in identity;
        write_client_id in identity;
        writable in identity;
        exclude in account;
    }
    claim {
        network: AnyNetwork, "The network's id or name, or `claims.NAME` for the network that another claim reserves, built or not.";
        extends: AnyNetwork, "With `pool`: reserves a further range for this network, which is an id, a name or `claims.NAME`.";
        pool: Word, "Without `network`: reserves a range for a new network. With it: subnets stay in this pool.";
        account: AnyAccount, "The network's account, by id or name, if its name is not unique or it is yet to be built.";
        region: Word, "The network's region, if its name is not unique. Google Cloud: the subnet's, and required.";
        prefix_length: PrefixLength, "The size, as `24` or `\"/24\"`.";
        hosts: Positive, "The size, as the usable addresses that each subnet needs.";
        cidrs: NonEmpty<CidrBlock>, "The exact ranges, one for each zone.";
        within: NonEmpty<CidrBlock>, "Allocates only inside these ranges.";
        zones: NonEmpty<AnyZone>, "AWS: zone names or ids, with one subnet in each. Without it AWS picks the zone of one subnet.";
        subnets as Short(subnets), "With `pool`: subnets to carve from the range, by name. Each is a prefix length, or a table with the keys of a claim for subnets.";
        ipv6: Boolean, "Makes the subnets dual-stack, with a /64 each.";
        ipv6_pool: Word, "With `pool`: also reserves an IPv6 block from this pool, and a /64 of it for each of the `subnets`.";
        ipv6_prefix_length: PrefixLength = "56", "The size of that block. Default: {default}.";
        ipv6_cidr: CidrBlock, "The exact block, in place of its size.";
        secondary_ranges: SizesByName, "Google Cloud: names, each with a prefix length or an exact range.";
        mode: ModeChoice = "create", "`allocate` only reserves, for Terraform to build. Default: `{default}`.";
        owner in label;
        env in label;
        tier in label;
        tags in label;
        network_only_tags: SettableTags, "With `subnets`: tags for the network alone, which they do not inherit.";
        route_table: IdOrIdsByZone, "AWS and Azure: an id, or on AWS a table from zone to id.";
        network_security_group: IdOrName, "Azure: an id.";
        delegation: Word, "Azure: a service, such as `Microsoft.Web/serverFarms`.";
        default_outbound_access: Boolean = "false", "Azure: lets machines reach the internet without a NAT gateway or a route. Default: `{default}`.";
        map_public_ip_on_launch: Boolean = "false", "AWS: gives each new instance a public address. Default: `{default}`.";
        private_google_access: Boolean = "false", "Google Cloud: lets machines without an external address reach Google's APIs. Default: `{default}`.";
        name_prefix: Word, "What subnet names start with. Default: the claim's name.";
        names: NonEmpty<Word>, "The exact names, one for each zone, in place of `name_prefix`.";
        previously: NonEmpty<ValidName>, "The claim's former name or names, so that a rename keeps its ranges.";
        expires: CalendarDay, "The claim's last valid day, in UTC.";
        requested_by: ScalarWord, "A ticket or a person, for the plan and the audit log.";
    }
    subnets {
        prefix_length in claim;
        hosts in claim;
        cidrs in claim;
        pool in claim;
        within in claim;
        region in claim;
        zones in claim;
        ipv6 in claim;
        secondary_ranges in claim;
        mode in claim, "`create` has `apply` build the subnets. Default: `allocate`.";
        owner in label;
        env in label;
        tier in label;
        tags in label;
        route_table in claim;
        network_security_group in claim;
        delegation in claim;
        default_outbound_access in claim;
        map_public_ip_on_launch in claim;
        private_google_access in claim;
        name_prefix in claim;
        names in claim;
        previously in claim;
        expires in claim;
        requested_by in claim;
    }
    leased_subnets {
        prefix_length in claim;
        hosts in claim;
        region in claim;
        zones in claim;
        ipv6 in claim;
        secondary_ranges in claim;
        owner in label;
        env in label;
        tier in label;
        tags in label;
        name_prefix in claim;
    }
    lease {
        pool in claim, "Without `network`: each holder gets a range for a network of its own. With it: subnets stay in this pool.";
        network in claim, "Each holder gets subnets' ranges in this network, which is an id, a name or `claims.NAME`.";
        account in claim, "As in a claim.";
        region in claim, "As in a claim.";
        prefix_length in claim;
        hosts in claim, "The size, as the usable addresses that are needed.";
        within in claim;
        zones in claim, "AWS: zone names or ids, with one range in each.";
        subnets as Short(leased_subnets), "As in a claim, so that each holder's network gets its subnets too.";
        ipv6 in claim, "As in a claim.";
        ipv6_pool in claim, "As in a claim.";
        ipv6_prefix_length in claim, "As in a claim.";
        secondary_ranges in claim, "Google Cloud: names, each with a prefix length.";
        owner in label;
        env in label;
        tier in label;
        tags in label;
        name_prefix in claim, "Goes before the holder in subnet names. Default: this table's name.";
        ttl: TimeSpan [required], "How long a lease lasts, and the most that a caller may ask for.";
        quarantine: TimeSpan, "Replaces the pool's and the scope's `quarantine` for these leases.";
    }
    import {
        resource: IdOrName [required], "The id of a network or subnet, or its name if that is unique.";
        owner in label;
        env in label;
        tier in label;
        tags in label;
        requested_by in claim;
        dry_run: Boolean, "Shows the tags in the plan and never writes them.";
    }
    include {
        files: NonEmpty<Word> [required], "A glob, relative to this file.";
        accounts: AllOr<AnyAccount> [required], "The ids of the accounts that the files may touch, or `\"all\"`.";
        networks: ListOf<IdOrName>, "The networks that they may touch, by id, by name or as `claims.NAME`. Default: any.";
        pools: ListOf<Word>, "The pools that they may draw from. Default: any.";
        owners: ListOf<Word>, "The owners that they may set or replace. Default: any.";
        optional: Boolean, "Allows the glob to match nothing.";
    }
    pool {
        cidrs: NonEmpty<CidrBlock> [required], "Its ranges, IPv4 or IPv6.";
        parent: Word, "The pool that it is carved from. Claims on the parent keep out of it.";
        description: Word, "What it is for, as `free` and the dashboard show it.";
        providers: NonEmpty<ProviderChoice>, "The clouds that it serves. Default: those that its parent serves, or all.";
        accounts: NonEmpty<AnyAccount>, "Likewise, the accounts, by id or name.";
        regions: NonEmpty<AnyRegion>, "Likewise, the regions.";
        envs: NonEmpty<Word>, "Likewise, the values of `env`.";
        reserved_only: Boolean, "Has `check` report a network in it, or in a child, that has no reservation.";
        min_prefix_length: PrefixLength, "The shortest prefix (largest range) that a claim may take.";
        max_prefix_length: PrefixLength, "The longest prefix that a claim may take.";
        reused: Boolean, "Lets unconnected networks reuse its ranges, such as 100.64.0.0/10 for pods.";
        quarantine: TimeSpan, "Replaces the scope's `quarantine` for its ranges.";
    }
    external {
        name: Word [required], "What uses the ranges.";
        cidrs: ListOf<CidrBlock>, "The ranges, unless `file` or `source` has them.";
        file: Word, "A NetBox export, a sheet or a plain list that has the ranges.";
        source: IpamChoice, "An IPAM that is asked for the ranges.";
        vrfs: NonEmpty<ScalarWord>, "NetBox and Nautobot: only the prefixes in these VRFs, where `\"global\"` is no VRF. Default: all.";
        roles: NonEmpty<Word>, "NetBox and Nautobot: only the prefixes with one of these roles, by name or slug.";
        within: NonEmpty<CidrBlock>, "NetBox and Nautobot: only the prefixes that overlap these ranges.";
        region: AnyRegion, "The home region of an `aws-ipam`.";
        manager: IdOrName, "The id of the network manager of an `azure-ipam`.";
        connected: Boolean, "Whether the clouds have a route to these ranges. Default: unknown.";
        account: AnyAccount, "An account that these ranges stand in for, so that pools go on when it cannot be read. For `aws-ipam`, the account that holds it.";
        gateway: IdOrName, "A gateway or hub whose routes these ranges stand in for, so that pools go on when those cannot be read. `cidrs` may then be empty.";
        mirrors_clouds: Boolean, "The file or IPAM lists the clouds' own networks too, so a row with exactly the range of one describes it.";
    }
    checks {
        subnet_nearly_full: Fraction = "80%", "The share of a subnet's addresses in use, as `0.8`, `80` or `\"{default}\"`, the default.";
        network_nearly_allocated: Fraction = "80%", "The share of a network's IPv4 space that is taken. Default: `\"{default}\"`.";
        pool_nearly_full: Fraction = "80%", "The share of a pool that is used, its child pools included. Default: `\"{default}\"`.";
        subnet_filling: TimeSpan = "30d", "How far ahead to warn of a subnet that runs out. Default: `\"{default}\"`.";
        tag_budget_low: Positive = "45", "How many of an Azure network's 50 tags may be in use. Default: {default}.";
        reused_ranges: ListOf<CidrBlock> = "100.64.0.0/10", "Ranges that overlap on purpose. Default: `[\"{default}\"]`.";
        ignore as Tables(ignore), "A finding to ignore.";
    }
    ignore {
        rule: RuleName [required], "The rule.";
        resource: IdOrName, "Only findings about this id.";
        range: CidrBlock, "Only findings about ranges inside this one.";
        reason: Word [required], "Why it is ignored.";
        expires: CalendarDay, "The last day to ignore it.";
    }
    auto_import {
        mode: AutoImportChoice = "dry-run", "Default: `{default}` once this table exists.";
        required_tags: ListOf<Word> = "owner", "A resource is tagged only if all of these get a value. Default: `[\"{default}\"]`.";
        inherit_from_network: ListOf<Word>, "Tags that a subnet takes from its network.";
        unknown_creator: SkipChoice = "continue", "What to do with a resource that is older than the cloud's log. Default: `{default}`.";
        skip_terraform: Boolean = "true", "Leaves alone what Terraform, OpenTofu, CloudFormation, eksctl, Crossplane or Pulumi made or manages. Default: `{default}`.";
        skip as Tables(skip), "Resources to leave alone. All given keys must match.";
        from_creator as Tables(from_creator), "Tags by who made the resource.";
        account_defaults as Tables(account_defaults), "Tags by account, as the last resort.";
    }
    skip {
        tag_key: Word, "The resource has this tag.";
        tag_value: Verbatim, "That tag's value.";
        principal_prefix: Word, "Its creator starts with this.";
    }
    from_creator {
        principal_prefix: Word [required], "The creator starts with this.";
        tags: SettableTags [required], "The tags to give. `owner`, `env` and `tier` mean the cloud's keys for them.";
    }
    account_defaults {
        account: AnyAccount [required], "The account, project or subscription, by id or name.";
        tags in from_creator;
    }
    terraform {
        state: NonEmpty<Word> [required], "A path or a glob, relative to this file, or an `s3://`, `gs://` or `az://` object, prefix or glob.";
        workspaces: Boolean = "true", "Also reads the other workspaces that the backend keeps. Default: `{default}`.";
    }
    owner_rule {
        account: NonEmpty<Word>, "Globs on the account, project or subscription.";
        network: NonEmpty<Word>, "Globs on a network's id or name. Its subnets match too.";
        terraform: NonEmpty<Word>, "Globs on the state that holds the resource, or on its address there.";
        owner: ScalarWord [required], "The owner, where no tag gives one.";
        env: ScalarWord, "The env, where no tag gives one.";
    }
    export {
        sheet as Table(sheet), "The Google Sheet that `export sheet` and `serve` rewrite.";
    }
    sheet {
        spreadsheet_id: Word [required], "The id in the spreadsheet's URL.";
        tab: ScalarWord = "Subnets", "The tab, which is created if it is missing. Default: `{default}`.";
        tag_columns: ListOf<Word>, "Tags that get a column each.";
        service_account: Word, "Impersonated to write the sheet, since a gcloud login may not.";
    }
    serve {
        resync_interval: TimeSpan = "10m", "The time between full reads. Default: `\"{default}\"`.";
        debounce: TimeSpan = "10s", "How long events are collected before a read. Default: `\"{default}\"`.";
        sqs_queue_url: Word, "The SQS queue that EventBridge sends CloudTrail events to.";
        pubsub_subscription: Word, "`projects/P/subscriptions/S`, fed by a sink of audit logs.";
        azure_queue_url: Word, "The Storage queue that Event Grid sends events to.";
        max_investigations: Positive = "2", "How many questions are answered at once. Default: {default}.";
    }
    triage {
        protect_tags: TagPatterns, "Tags that protect a network. The value `\"*\"` matches any.";
        protect_names: ListOf<Word>, "Globs that protect a network by name or cluster infra id.";
        protect_users: ListOf<Word>, "Words that protect a network whose infra id contains one.";
        expiry_tag: Word = "expirationDate", "The tag that says when a network expires. Default: `{default}`.";
        min_age: TimeSpan = "24h", "The age at which a network without that tag expires. Default: `\"{default}\"`.";
        ephemeral_patterns: ListOf<Word>, "Regular expressions on the infra id that mark a throw-away network.";
        liveness_objects: ListOf<Word>, "Objects, such as `s3://bucket/{infra_id}/state`, that show a network is in use.";
        managed_instance_tags: TagPatternsOrKeys, "Tags that a managed service puts on its instances: keys, or a table like `protect_tags`.";
        dns_zones: ListOf<Word>, "A network's own Route 53 zones, such as `{infra_id}.example.com`.";
    }

    // The arguments of the Terraform provider's resource.
    resource {
        name: ValidName [required], "The claim's name, unique in the scope.";
        pool in claim, "The pool to draw from, as `SCOPE/POOL` if another scope has published it.";
        extends in claim, "Reserves a further range for this network, which is `claims.NAME`, or with `scope_file` an id or a name.";
        account in claim, "The network's account, by id or name.";
        region in claim, "The network's region.";
        prefix_length in claim, "The size, such as 16.";
        hosts in claim, "The size, as the usable addresses that are needed.";
        cidrs in claim, "The exact range, in a list of one. A network that is built on it is adopted.";
        within in claim;
        zones in claim, "AWS: zone names or ids, with one of each of the `subnets` in each.";
        subnets as Short(reserved_subnets), "Subnets to carve from the range, by name. Each is a prefix length, or an object with keys as in a scope file.";
        ipv6 in claim, "Draws the claim's own range from the pool's IPv6 ranges.";
        ipv6_pool in claim, "Also reserves an IPv6 block from this pool, and a /64 of it for each subnet.";
        ipv6_prefix_length in claim;
        ipv6_cidr in claim;
        owner in label;
        env in label;
        tier in label;
        tags in label;
        network_only_tags in claim;
        name_prefix in claim, "The network's name. Default: the claim's.";
        names in claim, "The same, in a list of one.";
        previously in claim;
        expires in claim, "The last day on which it can be changed. Only a destroy releases it.";
        requested_by in claim;
    }
    reserved_subnets {
        prefix_length in claim;
        hosts in claim;
        cidrs in claim;
        within in claim;
        region in claim;
        zones in claim;
        ipv6 in claim;
        secondary_ranges in claim;
        owner in label;
        env in label;
        tier in label;
        tags in label;
        name_prefix in claim;
        names in claim;
        previously in claim;
    }

    // No file has these tables. They hold the keys that several others take.
    #[allow(dead_code)]
    cloud {
        regions: AllOr<Word>, "The regions to list. Default: `\"all\"`.";
        select: SettableTags, "The tags that make a network managed. Default: all networks are.";
        tag_keys as Table(tag_keys), "Which tags mean owner, env and tier.";
    }
    #[allow(dead_code)]
    account {
        name: Word, "A display name, which replaces the cloud's.";
        regions: AllOr<Word>, "Replaces the cloud's `regions` here.";
        exclude: ListOf<Word>, "Ids to leave out.";
    }
    #[allow(dead_code)]
    identity {
        profile: Word, "An AWS profile to use instead of the default credentials.";
        external_id: ScalarWord, "Sent when a role is assumed.";
        external_id_env: Word, "The environment variable that holds the external id.";
        service_account: Word, "Impersonated for reads.";
        write_service_account: Word, "Impersonated for writes.";
        tenant_id: Word, "The tenant's id. Default: that of the credentials.";
        client_id: Word, "The workload or managed identity that reads.";
        write_client_id: Word, "The workload or managed identity that writes.";
        writable: Boolean, "Lets `apply` write with the identity that reads.";
    }
    #[allow(dead_code)]
    label {
        owner: ScalarWord, "The value of the owner tag.";
        env: ScalarWord, "The value of the env tag.";
        tier: ScalarWord, "The value of the tier tag.";
        tags: SettableTags, "Further tags.";
    }
}
