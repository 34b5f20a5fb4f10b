//! Commands of the clouds' own tools, for changes that subnetctl leaves to a person.

use ipnet::IpNet;

use crate::{Network, Provider, Subnet, shell};

impl Network {
    /// The command that lets the cloud assign private IPv6 ranges in this network.
    pub fn command_to_assign_ipv6(&self) -> Option<String> {
        let name = self.name.as_deref().unwrap_or(&self.id);
        let update = ["gcloud", "compute", "networks", "update", name];
        let options = ["--project", &self.account, "--enable-ula-internal-ipv6"];
        (self.provider == Provider::Gcp).then(|| shell::command(update.into_iter().chain(options)))
    }
}

impl Subnet {
    /// The command that gives this subnet further secondary ranges, by name.
    pub fn command_to_add_ranges(&self, ranges: &[(&String, &IpNet)]) -> Option<String> {
        let name = self.name.as_deref().unwrap_or(&self.id);
        let ranges: Vec<_> = ranges.iter().map(|(name, range)| format!("{name}={range}")).collect();
        let ranges = ranges.join(",");
        let update = ["gcloud", "compute", "networks", "subnets", "update", name];
        let place = ["--project", &self.account, "--region", &self.region];
        let words = update.into_iter().chain(place).chain(["--add-secondary-ranges", &ranges]);
        (self.provider == Provider::Gcp).then(|| shell::command(words))
    }
}
