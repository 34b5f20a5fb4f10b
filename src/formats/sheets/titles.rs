//! What a column's title suggests. A title is evidence only: `layout` weighs it against the cells.

use std::str::FromStr;

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SheetField {
    Id,
    Cidr,
    Mask,
    Ipv6Cidr,
    Name,
    Network,
    NetworkCidr,
    Account,
    Region,
    Owner,
    Status,
}

/// Each field's name in `--column`, and its titles. An earlier group outranks a later one.
const TITLES: [(SheetField, &str, &[&str]); 11] = [
    (
        SheetField::Id,
        "id",
        &["subnetid subnetids subnetworkid", "resourceid id", "subnet subnetwork"],
    ),
    (
        SheetField::Cidr,
        "cidr",
        &[
            "subnetcidr subnetcidrblock subnetrange subnetprefix subnetaddressprefix",
            "cidr cidrs cidrblock cidrrange ipv4cidr ipv4cidrblock ipcidrrange addressprefix \
             addressprefixes primaryrange primaryipv4range",
            "iprange addressrange range prefix ipblock networkaddress subnetaddress",
            "allranges ranges",
            "subnet subnetwork network",
        ],
    ),
    (
        SheetField::Mask,
        "mask",
        &[
            "mask netmask subnetmask prefixlength masklength maskbits bits cidr prefix",
            "end endip endaddress lastip lastaddress broadcast",
        ],
    ),
    (SheetField::Ipv6Cidr, "ipv6_cidr", &["ipv6cidr ipv6cidrblock ipv6range ipv6prefix ipv6"]),
    (SheetField::Name, "name", &["subnetname subnetworkname", "name", "subnet subnetwork"]),
    (
        SheetField::Network,
        "network",
        &[
            "networkid vpcid vnetid",
            "networkname vpcname vnetname virtualnetworkname",
            "vpc vnet virtualnetwork vpcvnet vpcnetwork",
            "network",
        ],
    ),
    (
        SheetField::NetworkCidr,
        "network_cidr",
        &[
            "vpccidr vpccidrblock vpcrange vnetcidr vnetrange vnetprefix vnetaddressspace \
             virtualnetworkaddressspace virtualnetworkrange addressspace addressspaces",
            "vpc vnet virtualnetwork",
        ],
    ),
    (
        SheetField::Account,
        "account",
        &[
            "accountid awsaccountid accountnumber projectid subscriptionid",
            "account awsaccount",
            "subscription",
            "project",
        ],
    ),
    (SheetField::Region, "region", &["region", "location"]),
    (
        SheetField::Owner,
        "owner",
        &["owner team ownerteam owningteam teamowner ownedby responsibleteam squad"],
    ),
    (SheetField::Status, "status", &["status", "state"]),
];

/// Titles that stand over ranges, ids and names alike.
const VAGUE: [&str; 6] = ["subnet", "subnetwork", "network", "vpc", "vnet", "virtualnetwork"];

impl SheetField {
    pub fn name(self) -> &'static str {
        TITLES.iter().find(|(field, ..)| *field == self).map_or("", |(_, name, _)| *name)
    }
}

impl Serialize for SheetField {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// `--column owner=Team`, or `--column owner=#3` for the third column.
#[derive(Clone, Debug)]
pub struct ColumnChoice {
    pub(super) field: SheetField,
    pub(super) title: String,
}

impl FromStr for ColumnChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, title) = text.split_once('=').unwrap_or_default();
        match TITLES.iter().find(|(_, known, _)| bare(known) == bare(name)) {
            Some((field, ..)) if !title.trim().is_empty() => {
                Ok(Self { field: *field, title: title.trim().into() })
            }
            _ => Err(format!(
                "write FIELD=TITLE, where FIELD is one of {}",
                TITLES.map(|(_, name, _)| name).join(", ")
            )),
        }
    }
}

/// A title without its case, its punctuation and any remark in brackets.
pub fn bare(title: &str) -> String {
    let title = title.split('(').next().filter(|before| !before.trim().is_empty()).unwrap_or(title);
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The fields that a title could stand for, each with its rank. The best is 0.
#[derive(Default)]
pub struct TitleMeaning {
    ranks: Vec<(SheetField, usize)>,
    is_vague: bool,
}

impl TitleMeaning {
    pub fn of(title: &str) -> Self {
        let title = bare(title);
        let has_it = |group: &&str| {
            group.contains(title.as_str()) && group.split(' ').any(|known| known == title)
        };
        let ranks = TITLES
            .iter()
            .filter_map(|(field, _, groups)| Some((*field, groups.iter().position(has_it)?)));
        Self { ranks: ranks.collect(), is_vague: VAGUE.contains(&title.as_str()) }
    }

    pub fn is_known(&self) -> bool {
        !self.ranks.is_empty()
    }

    pub fn rank(&self, field: SheetField) -> Option<usize> {
        self.ranks.iter().find(|(known, _)| *known == field).map(|(_, rank)| *rank)
    }

    /// Whether the title names the field, and is not just one of the words that could.
    pub fn says(&self, field: SheetField) -> bool {
        !self.is_vague && self.rank(field).is_some()
    }
}

pub fn known_cells(row: &[String]) -> usize {
    row.iter().filter(|cell| TitleMeaning::of(cell).is_known()).count()
}
