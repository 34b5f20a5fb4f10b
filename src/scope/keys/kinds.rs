//! The kinds of value that a key can take. Each gives both a shape and a reader.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use ipnet::IpNet;
use jiff::civil::Date;
use subnetctl_core::{AzureEnvironment, Invalid, Provider, Tags, cidr};

use super::declaration::{ValueKind, ValueShape};
use crate::scope::value::{TomlValue, parse_duration};
use crate::scope::{
    AutoImportMode, Mode, NetworkName, RULES, Size, account_of_any_cloud, check_settable, ids,
    resource_id,
};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident($shape:expr) -> $output:ty = $read:expr;)*) => {$(
        $(#[$doc])*
        pub enum $kind {}

        impl ValueKind for $kind {
            type Output = $output;
            const SHAPE: ValueShape = { use ValueShape::*; $shape };

            fn read(value: TomlValue<'_>) -> Option<$output> {
                let read: fn(TomlValue<'_>) -> Option<$output> = $read;
                read(value)
            }
        }
    )*};
}

macro_rules! choices {
    ($($kind:ident -> $output:ty { $($word:literal => $choice:expr),* })*) => {
        kinds! {$(
            $kind(Choice(&[$($word),*])) -> $output =
                |value| Some([$($choice),*][value.choice(&[$($word),*])?]);
        )*}
    };
}

kinds! {
    Word(Text) -> String = |value| value.word();
    /// A word that people also write without quotes.
    ScalarWord(Scalar) -> String = |value| value.word();
    Verbatim(Scalar) -> String = |value| value.text();
    ValidName(Text) -> String = |value| value.parsed(ids::valid_name);
    /// A resource's id in the inventory's spelling, or a name.
    IdOrName(Text) -> String = |value| Some(resource_id(&value.word()?));
    AnyAccount(Scalar) -> String = |value| Some(account_of_any_cloud(&value.word()?));
    AnyNetwork(Text) -> NetworkName = |value| IdOrName::read(value).map(NetworkName::from);
    AnyRegion(Text) -> String = |value| Some(ids::region_of_any_cloud(&value.word()?));
    AnyZone(Text) -> String = |value| Some(value.word()?.to_lowercase());
    Boolean(Flag) -> bool = |value| {
        value.convert("true or false", "true", |text| text.to_ascii_lowercase().parse().ok())
    };
    Positive(Number) -> u64 = |value| {
        value.convert("a whole number above 0", "200", |text| text.parse().ok().filter(|n| *n > 0))
    };
    PrefixLength(Length) -> u8 = |value| value.convert("a prefix length", "24 or \"/24\"", length);
    /// From 0 to 1, written as a fraction or a percentage.
    Fraction(Scalar) -> f64 = |value| value.convert("a share", "\"80%\"", share);
    CidrBlock(Text) -> IpNet = |value| value.parsed(cidr::parse_with_hint);
    CalendarDay(Date) -> Date =
        |value| value.convert("a date", "2027-01-31", |text| text.parse().ok());
    TimeSpan(Duration) -> Duration = |value| {
        value.convert("a duration of up to ten years", "\"30s\", \"10m\" or \"7d\"", parse_duration)
    };
    RuleName(Choice(RULES)) -> &'static str = |value| Some(RULES[value.choice(RULES)?]);
    SettableTags(Map) -> Tags = settable_tags;
    TagPatterns(Map) -> Tags = tag_patterns;
    TagPatternsOrKeys(ListOrMap) -> Tags = tag_patterns;
    SizesByName(Map) -> BTreeMap<String, Size> =
        |value| Some(value.entries()?.into_iter().filter_map(named_size).collect());
    /// One id for all zones, or else one for each.
    IdOrIdsByZone(TextOrMap) -> (Option<String>, BTreeMap<String, String>) = id_or_ids_by_zone;
}

choices! {
    ModeChoice -> Mode { "create" => Mode::Create, "allocate" => Mode::Allocate }
    AutoImportChoice -> AutoImportMode {
        "off" => AutoImportMode::Off,
        "dry-run" => AutoImportMode::DryRun,
        "apply" => AutoImportMode::Apply
    }
    ProviderChoice -> Provider {
        "aws" => Provider::Aws,
        "gcp" => Provider::Gcp,
        "azure" => Provider::Azure
    }
    IpamChoice -> IpamKind {
        "netbox" => IpamKind::NetBox,
        "nautobot" => IpamKind::Nautobot,
        "aws-ipam" => IpamKind::Aws,
        "azure-ipam" => IpamKind::Azure
    }
    SkipChoice -> bool { "continue" => false, "skip" => true }
    AzureCloudChoice -> AzureEnvironment {
        "public" => AzureEnvironment::Public,
        "usgovernment" => AzureEnvironment::UsGovernment,
        "china" => AzureEnvironment::China
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IpamKind {
    NetBox,
    Nautobot,
    Aws,
    Azure,
}

/// A list, or its only item.
pub trait ListKind {
    type Item: ValueKind;

    fn items<T>(value: TomlValue<'_>, read: impl Fn(TomlValue<'_>) -> Option<T>) -> Option<Vec<T>>;
}

impl<L: ListKind> ValueKind for L {
    type Output = Vec<<L::Item as ValueKind>::Output>;
    const SHAPE: ValueShape = ValueShape::List;

    fn read(value: TomlValue<'_>) -> Option<Self::Output> {
        L::items(value, L::Item::read)
    }
}

pub struct ListOf<K>(PhantomData<K>);

impl<K: ValueKind> ListKind for ListOf<K> {
    type Item = K;

    fn items<T>(value: TomlValue<'_>, read: impl Fn(TomlValue<'_>) -> Option<T>) -> Option<Vec<T>> {
        Some(value.items().filter_map(read).collect())
    }
}

/// For where an empty list would mean nothing.
pub struct NonEmpty<K>(PhantomData<K>);

impl<K: ValueKind> ListKind for NonEmpty<K> {
    type Item = K;

    fn items<T>(value: TomlValue<'_>, read: impl Fn(TomlValue<'_>) -> Option<T>) -> Option<Vec<T>> {
        let example = "[\"a\", \"b\"], or leave it out";
        value.expect(value.items().next(), "at least one item", example)?;
        ListOf::<K>::items(value, read).filter(|items| !items.is_empty())
    }
}

/// A list that is not empty, or `"all"`, which reads as `None`.
pub struct AllOr<K>(PhantomData<K>);

impl<K: ValueKind> ListKind for AllOr<K> {
    type Item = K;

    fn items<T>(value: TomlValue<'_>, read: impl Fn(TomlValue<'_>) -> Option<T>) -> Option<Vec<T>> {
        let is_all = value.items().count() == 1 && value.items().all(|only| only.says("all"));
        (!is_all).then(|| NonEmpty::<K>::items(value, read).unwrap_or_default())
    }
}

fn length(text: &str) -> Option<u8> {
    text.trim_start_matches('/').parse().ok().filter(|length| (1..=128).contains(length))
}

fn share(text: &str) -> Option<f64> {
    let number: f64 = text.trim_end_matches('%').trim().parse().ok()?;
    let share = if number > 1.0 || text.contains('%') { number / 100.0 } else { number };
    (share > 0.0 && share <= 1.0).then_some(share)
}

fn named_size(value: TomlValue<'_>) -> Option<(String, Size)> {
    let size = match value.text()?.contains('.') {
        true => Size::Cidrs(vec![CidrBlock::read(value)?]),
        false => Size::PrefixLength(PrefixLength::read(value)?),
    };
    Some((value.key().to_owned(), size))
}

fn id_or_ids_by_zone(value: TomlValue<'_>) -> Option<(Option<String>, BTreeMap<String, String>)> {
    if !value.is_table() {
        return Some((IdOrName::read(value), BTreeMap::new()));
    }
    let of_zone = |id: TomlValue<'_>| Some((id.key().to_lowercase(), IdOrName::read(id)?));
    Some((None, value.entries()?.into_iter().filter_map(of_zone).collect()))
}

fn tags(value: TomlValue<'_>) -> Option<Tags> {
    let tag = |value: TomlValue<'_>| {
        if value.is_table() {
            let cause = format!("`{}` is not a tag", value.key());
            return value.check(Err(Invalid::hinted(cause, "put a key that has dots in quotes")));
        }
        Some((value.key().to_owned(), value.text()?))
    };
    Some(value.entries()?.into_iter().filter_map(tag).collect())
}

fn settable_tags(value: TomlValue<'_>) -> Option<Tags> {
    let mut tags = tags(value)?;
    tags.retain(|key, _| value.check(check_settable(key)).is_some());
    Some(tags)
}

fn tag_patterns(value: TomlValue<'_>) -> Option<Tags> {
    match value.is_table() {
        true => tags(value),
        false => Some(value.items().filter_map(|key| Some((key.word()?, "*".into()))).collect()),
    }
}
