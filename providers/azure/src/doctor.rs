use async_trait::async_trait;
use serde_json::Value;
use subnetctl_core::{
    Account, CloudResult, Directory, Doctor, ErrorKind, Identity, Listing, Needs, Probe, Provider,
    Site,
};

use crate::Azure;
use crate::arm::{Caller, scopes};

const READ: &str = "azure/deploy/read-role.json";
const WRITE: &str = "azure/deploy/write-role.json";
const USAGE: &str = "Microsoft.Network/virtualNetworks/usages/read";
const HUBS: &str = "Microsoft.Network/virtualHubs/read";
const CONNECTIVITY: &str = "Microsoft.Network/virtualNetworks/listNetworkManagerEffectiveConnectivityConfigurations/action";
const ROUTE_TABLES: &str = "Microsoft.Network/routeTables/read";
const SECURITY_GROUPS: &str = "Microsoft.Network/networkSecurityGroups/read";
const INTERFACES: &str = "Microsoft.Network/networkInterfaces/read";
const SCALE_SET_INTERFACES: &str =
    "Microsoft.Compute/virtualMachineScaleSets/networkInterfaces/read";
const SITES: &str = "Microsoft.Network/vpnSites/read";
const LOCAL_GATEWAYS: &str = "Microsoft.Network/localNetworkGateways/read";
const RESOURCES: &str = "Microsoft.Resources/subscriptions/resources/read";
/// Without one of these something stays unknown, and no command fails.
const OPTIONAL: [&str; 10] = [
    USAGE,
    HUBS,
    CONNECTIVITY,
    ROUTE_TABLES,
    SECURITY_GROUPS,
    SITES,
    LOCAL_GATEWAYS,
    RESOURCES,
    INTERFACES,
    SCALE_SET_INTERFACES,
];

#[async_trait]
impl Doctor for Azure {
    async fn own_accounts(&self) -> CloudResult<Vec<Account>> {
        let ids = self.subscriptions(&Identity::default()).await?;
        Ok(ids
            .into_iter()
            .map(|(id, _)| Account { provider: Provider::Azure, id, ..Account::default() })
            .collect())
    }

    async fn own_directory(&self) -> CloudResult<Option<Directory>> {
        match self.subscriptions(&Identity::default()).await {
            Ok(ids) if ids.is_empty() => Ok(None),
            Ok(_) => Ok(Some(Directory {
                roots: Vec::new(),
                exclude: Vec::new(),
                list_as: Identity::default(),
                member: Account { provider: Provider::Azure, ..Account::default() },
            })),
            Err(error) if error.is_denial() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn directory_template(&self) -> &'static str {
        READ
    }

    async fn probe(&self, site: &Site, _: &Listing, needs: Needs<'_>) -> Vec<Probe> {
        let at = self.reading(site);
        let mut to_read = vec![
            "Microsoft.Network/virtualNetworks/read",
            "Microsoft.Network/virtualNetworks/subnets/read",
            USAGE,
            HUBS,
            SITES,
            LOCAL_GATEWAYS,
            RESOURCES,
            INTERFACES,
            SCALE_SET_INTERFACES,
        ];
        to_read.extend(needs.creators.then_some("Microsoft.Insights/eventtypes/values/read"));
        if needs.triage {
            to_read.push(CONNECTIVITY);
        }
        let mut to_write = vec!["Microsoft.Resources/tags/write"];
        if needs.creation {
            to_read.extend([ROUTE_TABLES, SECURITY_GROUPS]);
            to_write.extend([
                "Microsoft.Network/virtualNetworks/subnets/write",
                "Microsoft.Network/locations/operations/read",
            ]);
        }
        let mut probes = Vec::new();
        for scope in &scopes(&site.account) {
            probes.extend(at.test(scope, READ, &to_read).await);
            if let Some(identity) = site.account.write.clone() {
                probes
                    .extend(Caller { identity, ..at.clone() }.test(scope, WRITE, &to_write).await);
            }
        }
        probes
    }
}

impl Caller {
    /// Asks what the identity's roles allow, which changes nothing.
    async fn test(&self, scope: &str, template: &'static str, actions: &[&str]) -> Vec<Probe> {
        let path = format!("{scope}/providers/Microsoft.Authorization/permissions");
        let roles: Vec<Value> =
            match self.list("permissions.list", &path, &[("api-version", "2022-04-01")]).await {
                Ok(roles) => roles,
                Err(error) => {
                    return vec![Probe::new::<()>(
                        "Microsoft.Authorization/permissions/read",
                        template,
                        Err(error),
                    )];
                }
            };
        let probe = |action: &&str| {
            let names_it = |patterns: &Value| {
                patterns
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .any(|it| matches(it, action))
            };
            let role = roles
                .iter()
                .find(|role| names_it(&role["actions"]) && !names_it(&role["notActions"]));
            let result = role
                .ok_or_else(|| ErrorKind::Denied.error(format!("no role on {scope} allows it")));
            Probe { optional: OPTIONAL.contains(action), ..Probe::new(action, template, result) }
        };
        actions.iter().map(probe).collect()
    }
}

/// A role's pattern has at most one `*`.
fn matches(pattern: &str, action: &str) -> bool {
    let (pattern, action) = (pattern.to_lowercase(), action.to_lowercase());
    match pattern.split_once('*') {
        Some((start, end)) => action.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == action,
    }
}
