//! `[[external]]`. A cloud's IPAM is named by what ends up in URLs, so that is held to its form.

use std::sync::LazyLock;

use regex::Regex;
use subnetctl_core::{Invalid, Provider};

use super::clouds::{account_id, region};
use super::table::TomlTable;
use crate::scope::keys::declaration::KeyDeclaration;
use crate::scope::keys::external;
use crate::scope::keys::kinds::IpamKind;
use crate::scope::{External, Ipam, Selection};

pub fn external(table: &TomlTable<'_>) -> Option<External> {
    let (name, kind) = (table.get(external::name), table.get(external::source));
    table.at_most_one_of(&[external::cidrs, external::file, external::source]);
    table.at_most_one_of(&[external::account, external::gateway]);
    if !table.has_any(&[external::file, external::source, external::gateway]) {
        table.require(external::cidrs);
    }
    if kind.is_some() || !table.has(external::source) {
        refuse_stray_keys(table, kind);
    }
    let lower = |names: Vec<String>| names.iter().map(|name| name.to_lowercase()).collect();
    let external = External {
        cidrs: table.or_default(external::cidrs),
        file: table.get(external::file).map(|path| table.file.directory().join(path)),
        ipam: kind.and_then(|kind| ipam(table, kind)),
        selection: Selection {
            vrfs: lower(table.or_default(external::vrfs)),
            roles: lower(table.or_default(external::roles)),
            within: table.or_default(external::within),
        },
        account: if kind.is_some() { None } else { table.get(external::account) },
        gateway: table.get(external::gateway),
        mirrors_clouds: table.or_default(external::mirrors_clouds),
        connected: table.get(external::connected),
        name: String::new(),
    };
    Some(External { name: name?, ..external })
}

fn refuse_stray_keys(table: &TomlTable<'_>, kind: Option<IpamKind>) {
    let refuse = |keys: &[&KeyDeclaration], is_allowed: bool, use_of_it: &str| {
        for key in keys.iter().filter(|key| !is_allowed && table.has(key)) {
            table.error_at(key, format!("`{}` is {use_of_it}", key.name), "remove it");
        }
    };
    let has_prefixes = matches!(kind, Some(IpamKind::NetBox | IpamKind::Nautobot));
    let filters: [&KeyDeclaration; 3] = [external::vrfs, external::roles, external::within];
    refuse(&filters, has_prefixes, "for the sources \"netbox\" and \"nautobot\"");
    let is_aws = kind == Some(IpamKind::Aws);
    refuse(&[external::region], is_aws, "for the source \"aws-ipam\"");
    refuse(&[external::manager], kind == Some(IpamKind::Azure), "for the source \"azure-ipam\"");
    let stand_in = "for a stand-in, which has `cidrs` or a `file`";
    refuse(&[external::account], kind.is_none() || is_aws, stand_in);
    refuse(&[external::gateway], kind.is_none(), stand_in);
    let has_rows = has_prefixes || table.has(external::file);
    let is_allowed = has_rows || !table.or_default(external::mirrors_clouds);
    let about = "about the rows of a file, of NetBox or of Nautobot, and there are none";
    refuse(&[external::mirrors_clouds], is_allowed, about);
}

fn ipam(table: &TomlTable<'_>, kind: IpamKind) -> Option<Ipam> {
    match kind {
        IpamKind::NetBox => Some(Ipam::NetBox),
        IpamKind::Nautobot => Some(Ipam::Nautobot),
        IpamKind::Aws => {
            table.require(external::account);
            table.require(external::region);
            let account = table.parse(external::account, |id| account_id(Provider::Aws, id));
            let region = table.parse(external::region, |name| region(Provider::Aws, name));
            Some(Ipam::Aws { account: account?, region: region? })
        }
        IpamKind::Azure => {
            table.require(external::manager);
            table.parse(external::manager, network_manager)
        }
    }
}

fn network_manager(id: &str) -> Result<Ipam, Invalid> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let group = r"^/subscriptions/([^/]+)/resourcegroups/[-\w.()]*[-\w()]";
        let manager = r"/providers/microsoft\.network/networkmanagers/\w[-\w.]*$";
        Regex::new(&format!("{group}{manager}")).expect("a pattern")
    });
    let parts = FORM.captures(id).ok_or_else(|| {
        let form = "write /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/\
                    networkManagers/NAME";
        Invalid::hinted(format!("`{id}` is not the id of a network manager"), form)
    })?;
    Ok(Ipam::Azure { subscription: account_id(Provider::Azure, &parts[1])?, manager: id.into() })
}
