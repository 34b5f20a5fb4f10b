//! What a cluster has outside its VPC, found by its infra id.

use aws_sdk_ec2::types::Address;
use aws_sdk_iam::types::Role;
use aws_sdk_route53::types::HostedZone;
use jiff::Timestamp;
use subnetctl_core::CloudResult;
use subnetctl_core::evidence::{CLUSTER_TAG, Inquiry};

use crate::convert::{self, timestamp};
use crate::ec2::Regional;

pub struct Leftovers {
    /// All of the region's.
    pub addresses: CloudResult<Vec<Address>>,
    pub zones: CloudResult<Vec<HostedZone>>,
    pub roles: CloudResult<Vec<RoleInUse>>,
    pub identity_providers: CloudResult<Vec<String>>,
    cluster_tag: String,
}

/// A role, and what has to let go of it before it can be deleted.
pub struct RoleInUse {
    pub role: Role,
    pub managed_policies: Vec<String>,
    pub inline_policies: Vec<String>,
    pub instance_profiles: Vec<String>,
}

pub fn cluster_tag(inquiry: &Inquiry<'_>) -> String {
    format!("{CLUSTER_TAG}{}", inquiry.infra_id)
}

pub fn zone_id(zone: &HostedZone) -> &str {
    zone.id.trim_start_matches("/hostedzone/")
}

/// An address that was brought to a cluster is in other people's allow lists, and cannot be had
/// again.
pub fn is_shared(address: &Address) -> bool {
    convert::tags(address.tags())
        .iter()
        .any(|(key, value)| key.starts_with(CLUSTER_TAG) && value == "shared")
}

impl Leftovers {
    pub async fn read(at: &Regional<'_>, inquiry: &Inquiry<'_>) -> Self {
        let addresses = call!(at, "DescribeAddresses", at.ec2.describe_addresses())
            .await
            .map(|it| it.addresses.unwrap_or_default());
        let (zones, roles, identity_providers) = match inquiry.global {
            true => (
                zones(at, inquiry).await,
                roles(at, inquiry).await,
                identity_providers(at, inquiry).await,
            ),
            false => (Ok(Vec::new()), Ok(Vec::new()), Ok(Vec::new())),
        };
        Self { addresses, zones, roles, identity_providers, cluster_tag: cluster_tag(inquiry) }
    }

    /// Whether an address is the cluster's own and is in use nowhere.
    pub fn is_orphan(&self, address: &Address) -> bool {
        address.association_id().is_none_or(str::is_empty)
            && convert::tags(address.tags())
                .get(&self.cluster_tag)
                .is_some_and(|value| value == "owned")
    }

    /// Whether any leftover belongs to no region.
    pub fn has_global(&self) -> bool {
        fn any<T>(listed: &CloudResult<Vec<T>>) -> bool {
            listed.as_ref().is_ok_and(|listed| !listed.is_empty())
        }
        any(&self.zones) || any(&self.roles) || any(&self.identity_providers)
    }

    /// With the VPC gone, its roles are all that has a date.
    pub fn oldest(&self) -> CloudResult<Option<(String, Timestamp)>> {
        let roles = self.roles.as_ref().map_err(Clone::clone)?.iter();
        Ok(roles
            .filter_map(|it| Some((it.role.role_name.clone(), timestamp(&it.role.create_date)?)))
            .min_by_key(|(_, since)| *since))
    }

    /// The roles' profiles that are the cluster's own.
    pub fn instance_profiles(&self, inquiry: &Inquiry<'_>) -> CloudResult<Vec<String>> {
        let roles = self.roles.as_ref().map_err(Clone::clone)?;
        let names = roles.iter().flat_map(|it| &it.instance_profiles);
        Ok(names.filter(|name| inquiry.owns_name(name)).cloned().collect())
    }
}

async fn zones(at: &Regional<'_>, inquiry: &Inquiry<'_>) -> CloudResult<Vec<HostedZone>> {
    if inquiry.dns_zones.is_empty() {
        return Ok(Vec::new());
    }
    let route53 = aws_sdk_route53::Client::new(&at.config);
    let mut zones = list!(
        at,
        "ListHostedZones",
        route53.list_hosted_zones(),
        hosted_zones,
        set_marker,
        next_marker
    )
    .await?;
    let same =
        |a: &str, b: &str| a.trim_end_matches('.').eq_ignore_ascii_case(b.trim_end_matches('.'));
    zones.retain(|zone| inquiry.dns_zones.iter().any(|wanted| same(wanted, &zone.name)));
    Ok(zones)
}

async fn roles(at: &Regional<'_>, inquiry: &Inquiry<'_>) -> CloudResult<Vec<RoleInUse>> {
    let iam = aws_sdk_iam::Client::new(&at.config);
    let mut found = Vec::new();
    for role in
        list!(at, "ListRoles", iam.list_roles().max_items(1000), roles, set_marker, marker).await?
    {
        let name = &role.role_name;
        if !inquiry.owns_name(name) {
            continue;
        }
        let (managed, inline_policies, profiles) = tokio::try_join!(
            list!(
                at,
                "ListAttachedRolePolicies",
                iam.list_attached_role_policies().role_name(name),
                attached_policies,
                set_marker,
                marker
            ),
            list!(
                at,
                "ListRolePolicies",
                iam.list_role_policies().role_name(name),
                policy_names,
                set_marker,
                marker
            ),
            list!(
                at,
                "ListInstanceProfilesForRole",
                iam.list_instance_profiles_for_role().role_name(name),
                instance_profiles,
                set_marker,
                marker
            ),
        )?;
        let managed_policies = managed.into_iter().filter_map(|policy| policy.policy_arn).collect();
        let instance_profiles =
            profiles.into_iter().map(|profile| profile.instance_profile_name).collect();
        found.push(RoleInUse { role, managed_policies, inline_policies, instance_profiles });
    }
    Ok(found)
}

async fn identity_providers(at: &Regional<'_>, inquiry: &Inquiry<'_>) -> CloudResult<Vec<String>> {
    let iam = aws_sdk_iam::Client::new(&at.config);
    let listed =
        call!(at, "ListOpenIDConnectProviders", iam.list_open_id_connect_providers()).await?;
    let arns = listed
        .open_id_connect_provider_list
        .into_iter()
        .flatten()
        .filter_map(|provider| provider.arn);
    // The issuer is a bucket or a path that is named for the cluster.
    Ok(arns.filter(|arn| arn.split('/').skip(1).any(|part| inquiry.owns_name(part))).collect())
}
