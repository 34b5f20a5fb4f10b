//! What a column's title suggests. A title is evidence only: `layout` weighs it against the cells.

use std::str::FromStr;

use serde::Serialize;

use self::SheetField::{
    Account, Cidr, Id, Ipv6Cidr, Mask, Name, Network, NetworkCidr, Owner, Region, Status,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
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

/// Each field's name in `--column`, and its titles. Those before a `>` outrank those after it.
#[rustfmt::skip]
const TITLES: [(SheetField, &str, &str); 11] = [
    (Id, "id", "subnetid subnetids subnetworkid > resourceid id > subnet subnetwork"),
    (Cidr, "cidr", "subnetcidr subnetcidrblock subnetrange subnetprefix subnetaddressprefix \
        > cidr cidrs cidrblock cidrrange ipv4cidr ipv4cidrblock ipcidrrange addressprefix \
        addressprefixes primaryrange primaryipv4range \
        > iprange addressrange range prefix ipblock networkaddress subnetaddress \
        > allranges ranges > subnet subnetwork network"),
    (Mask, "mask", "mask netmask subnetmask prefixlength masklength maskbits bits cidr prefix \
        > end endip endaddress lastip lastaddress broadcast"),
    (Ipv6Cidr, "ipv6_cidr", "ipv6cidr ipv6cidrblock ipv6range ipv6prefix ipv6"),
    (Name, "name", "subnetname subnetworkname > name > subnet subnetwork"),
    (Network, "network", "networkid vpcid vnetid > networkname vpcname vnetname virtualnetworkname \
        > vpc vnet virtualnetwork vpcvnet vpcnetwork > network"),
    (NetworkCidr, "network_cidr", "vpccidr vpccidrblock vpcrange vnetcidr vnetrange vnetprefix \
        vnetaddressspace virtualnetworkaddressspace virtualnetworkrange addressspace addressspaces \
        > vpc vnet virtualnetwork"),
    (Account, "account", "accountid awsaccountid accountnumber projectid subscriptionid \
        > account awsaccount > subscription > project"),
    (Region, "region", "region > location"),
    (Owner, "owner", "owner team ownerteam owningteam teamowner ownedby responsibleteam squad"),
    (Status, "status", "status > state"),
];

/// Titles that stand over ranges, ids and names alike.
const VAGUE: &str = "subnet subnetwork network vpc vnet virtualnetwork";
/// Words by which a column is one of several, for a tier or a zone each.
const TIERS: &str = "subnets public private isolated database db data app web tier zone az";

impl SheetField {
    pub fn name(self) -> &'static str {
        TITLES.iter().find(|(field, ..)| *field == self).map_or("", |(_, name, _)| *name)
    }

    /// How well a title fits: 0 not at all, and `BEST_FIT` for one such as "Subnet CIDR".
    pub fn fit(self, title: &str) -> usize {
        let title = bare(title);
        let groups =
            TITLES.iter().filter(|(field, ..)| *field == self).flat_map(|it| it.2.split('>'));
        groups
            .zip((1..=BEST_FIT).rev())
            .find(|(group, _)| lists(group, &title))
            .map_or(0, |it| it.1)
    }

    /// Whether the title names the field, and is not just one of the words that could.
    pub fn is_named_by(self, title: &str) -> bool {
        self.fit(title) > 0 && !lists(VAGUE, &bare(title))
    }
}

pub const BEST_FIT: usize = 5;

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

fn lists(words: &str, word: &str) -> bool {
    words.contains(word) && words.split_whitespace().any(|it| it == word)
}

/// A title without its case, its punctuation and any remark in brackets.
pub fn bare(title: &str) -> String {
    let title = title.split('(').next().filter(|before| !before.trim().is_empty()).unwrap_or(title);
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_known(title: &str) -> bool {
    let title = bare(title);
    TITLES.iter().any(|(.., titles)| lists(titles, &title))
}

pub fn known_cells(row: &[String]) -> usize {
    row.iter().filter(|cell| is_known(cell)).count()
}

/// A column whose `free` or `pool` is a tag's value.
pub fn is_tag(title: &str) -> bool {
    title.starts_with("tag:") || lists("tier env environment plan", &bare(title))
}

/// Such as "Public subnets", "AZ2" or "eu-west-1a".
pub fn names_a_tier(title: &str) -> bool {
    let title = title.to_lowercase();
    matches!(title.as_bytes(), [.., b'0'..=b'9', b'a'..=b'f'])
        || title.split(|c: char| !c.is_alphabetic()).any(|word| lists(TIERS, word))
}
