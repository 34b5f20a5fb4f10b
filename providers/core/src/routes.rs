//! What a cloud has learned, or been told, about the ranges outside it.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

/// One read of the routes that lead out of a target.
#[derive(Clone, Debug, Default)]
pub struct Routes {
    /// By id.
    pub gateways: BTreeMap<String, Gateway>,
    /// What may not be read. If there is any, there can be more than `gateways` has.
    pub notes: BTreeSet<String>,
    /// By the id of a transit gateway or hub. `None` for one whose routes are not shown here.
    pub hubs: BTreeMap<String, Option<Attachments>>,
}

/// The ids of the networks and other hubs that a hub has routes to, each with the ranges that are
/// known to be its own.
pub type Attachments = BTreeMap<String, BTreeSet<IpNet>>;

/// A gateway, a router or a site, and the ranges behind it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gateway {
    /// The ids of the networks, transit gateways or hubs that reach it. Empty if that is unknown.
    pub reached_from: BTreeSet<String>,
    /// Each destination, with a few words on the route to it.
    pub routes: BTreeMap<IpNet, String>,
    /// Traffic between the clouds' own networks can pass through it, as through a firewall. A route
    /// into one of those then tells of no other place.
    pub steers: bool,
    /// It repeats what the clouds' networks announce, over links that no listing shows, as an
    /// ExpressRoute circuit does. A route to exactly a network's range is then that network's.
    pub reflects: bool,
}

impl Routes {
    /// A hint that says that the site owned a hub when it was last read.
    pub const OWNS_A_HUB: &str = "owns a hub";

    pub fn add(&mut self, gateway: &str, reached_from: Option<&str>, range: IpNet, about: &str) {
        let gateway = self.gateways.entry(gateway.to_owned()).or_default();
        gateway.reached_from.extend(reached_from.map(str::to_owned));
        gateway.routes.entry(range).or_insert_with(|| about.to_owned());
    }

    /// As [`Self::add`], for a gateway that [steers](Gateway::steers).
    pub fn add_steered(
        &mut self,
        gateway: &str,
        reached_from: Option<&str>,
        range: IpNet,
        about: &str,
    ) {
        self.add(gateway, reached_from, range, about);
        self.gateways.entry(gateway.to_owned()).or_default().steers = true;
    }

    /// As [`Self::add_steered`], for a gateway that also [reflects](Gateway::reflects).
    pub fn add_reflected(&mut self, gateway: &str, from: Option<&str>, range: IpNet, about: &str) {
        self.add_steered(gateway, from, range, about);
        self.gateways.entry(gateway.to_owned()).or_default().reflects = true;
    }
}
