use async_trait::async_trait;
use subnetctl_core::{
    Account, CloudResult, Doctor, ErrorKind, Identity, Needs, Probe, Provider, Site, Snapshot,
    variable,
};

use crate::Gcp;
use crate::client::{Caller, caller_target};

const READ: &str = "gcp/deploy/read-role.yaml";
const WRITE: &str = "gcp/deploy/write-role.yaml";

const TO_READ: [&str; 2] = ["compute.networks.list", "compute.subnetworks.list"];
const TO_READ_FULLY: [&str; 4] = [
    "compute.networks.listEffectiveTags",
    "compute.subnetworks.listEffectiveTags",
    "compute.projects.get",
    "cloudasset.assets.searchAllResources",
];
const TO_ALLOCATE: [&str; 4] = [
    "compute.networks.listPeeringRoutes",
    "compute.routes.list",
    "compute.globalAddresses.list",
    "networkconnectivity.internalRanges.list",
];
const TO_TAG: [&str; 2] =
    ["compute.networks.createTagBinding", "compute.subnetworks.createTagBinding"];
const TO_CREATE: [&str; 3] =
    ["compute.subnetworks.create", "compute.networks.updatePolicy", "compute.regionOperations.get"];

#[async_trait]
impl Doctor for Gcp {
    async fn own_accounts(&self) -> CloudResult<Vec<Account>> {
        let account = |id| Account { provider: Provider::Gcp, id, ..Account::default() };
        let at = Caller { gcp: self, identity: &Identity::default(), target: &caller_target() };
        self.headers(at.identity).await?;
        if let Some(project) =
            variable("GOOGLE_CLOUD_PROJECT").or(variable("CLOUDSDK_CORE_PROJECT"))
        {
            return Ok(vec![account(project)]);
        }
        let request =
            self.projects().await?.search_projects().set_query("state:ACTIVE").set_page_size(20);
        let found = at.call("projects.search", || request.clone().send()).await?;
        Ok(found.projects.into_iter().map(|project| account(project.project_id)).collect())
    }

    fn directory_template(&self) -> &'static str {
        "gcp/deploy/organization-role.yaml"
    }

    async fn probe(&self, site: &Site, _: &Snapshot, needs: Needs<'_>) -> Vec<Probe> {
        let at = self.reading(site);
        let for_claims = ["compute.networks.get", "compute.subnetworks.get"]
            .into_iter()
            .filter(|_| site.account.write.is_some());
        let needed = TO_READ
            .into_iter()
            .chain(for_claims)
            .chain(TO_ALLOCATE.into_iter().filter(|_| needs.claims))
            .chain(needs.creators.then_some("logging.logEntries.list"));
        let optional =
            TO_READ_FULLY.into_iter().chain(TO_ALLOCATE.into_iter().filter(|_| !needs.claims));
        let mut probes = at.test(READ, &Vec::from_iter(needed), &Vec::from_iter(optional)).await;
        if let Some(identity) = &site.account.write {
            let needed = TO_TAG.into_iter().chain(TO_CREATE.into_iter().filter(|_| needs.creation));
            probes
                .extend(Caller { identity, ..at }.test(WRITE, &Vec::from_iter(needed), &[]).await);
        }
        probes
    }
}

impl Caller<'_> {
    /// Asks which permissions the identity has, which changes nothing.
    async fn test(self, template: &'static str, needed: &[&str], optional: &[&str]) -> Vec<Probe> {
        let all = || needed.iter().chain(optional).copied();
        let ask = async {
            let request = self
                .gcp
                .projects()
                .await?
                .test_iam_permissions()
                .set_resource(format!("projects/{}", self.project()))
                .set_permissions(all());
            self.call("projects.testIamPermissions", || request.clone().send()).await
        };
        let granted = match ask.await {
            Ok(reply) => reply.permissions,
            Err(error) => {
                return vec![Probe::new::<()>(
                    self.identity.principal.as_deref().unwrap_or("the caller's credentials"),
                    template,
                    Err(error),
                )];
            }
        };
        let probe = |permission: &str| {
            let result = granted
                .iter()
                .find(|it| *it == permission)
                .ok_or_else(|| ErrorKind::Denied.error("it is not granted on the project"));
            Probe {
                optional: optional.contains(&permission),
                ..Probe::new(permission, template, result)
            }
        };
        all().map(probe).collect()
    }
}
