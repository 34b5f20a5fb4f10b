//! The attributes of the provider, its resource and its data sources. A claim's arguments come from
//! the declaration of the scope file's keys.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::wire::{self, Block, Schema, Schemas};
use crate::scope::{KeyDeclaration, RESOURCE_KEYS, ValueShape};

pub const CLAIM: &str = "subnetctl_claim";
pub const OFFER: &str = "subnetctl_offer";
pub const ALLOCATION: &str = "subnetctl_allocation";

/// The outputs that have an entry for each name of `subnets`.
pub const BY_NAME: [&str; 6] = [
    "subnet_cidrs",
    "subnet_ipv6_cidrs",
    "subnet_tags",
    "subnet_names",
    "subnet_regions",
    "subnet_secondary_ranges",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Required,
    Optional,
    Computed,
    /// It has a value even if the configuration gives none.
    OptionalOrComputed,
}

#[derive(Clone)]
pub struct Attribute {
    pub name: &'static str,
    pub kind: Json,
    pub role: Role,
    pub about: String,
}

fn attribute(name: &'static str, kind: Json, role: Role, about: &str) -> Attribute {
    Attribute { name, kind, role, about: about.into() }
}

fn text(name: &'static str, role: Role, about: &str) -> Attribute {
    attribute(name, json!("string"), role, about)
}

pub static PROVIDER: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    let optional = |name, about| text(name, Role::Optional, about);
    vec![
        optional("ledger", "An `s3://`, `gs://` or `az://` object, or a path."),
        optional("scope", "The name that the claims are filed under."),
        optional(
            "scope_file",
            "A scope file, in place of `scope`. Its clouds are read, and its `ledger` is the default.",
        ),
    ]
});

pub static ARGUMENTS: LazyLock<Vec<Attribute>> =
    LazyLock::new(|| RESOURCE_KEYS.iter().map(argument).collect());

/// The fields of `output --format module`.
pub static OUTPUTS: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    let (list, map) = (json!(["list", "string"]), json!(["map", "string"]));
    let (lists, maps) = (json!(["map", list]), json!(["map", map]));
    let output = |name, kind: &Json, about| attribute(name, kind.clone(), Role::Computed, about);
    vec![
        text("cidr", Role::Computed, "The reserved range."),
        text("ipv6_cidr", Role::Computed, "The IPv6 block."),
        output(
            "further_cidrs",
            &list,
            "The ranges of the claims that extend it. A resource has only its own, so none.",
        ),
        output("zones", &list, "The zones, in the order of the lists."),
        output("subnet_cidrs", &lists, "For each name of `subnets`, its ranges."),
        output("subnet_ipv6_cidrs", &lists, "The same for IPv6."),
        output("network_tags", &map, "The network's tags, with its marker."),
        output("subnet_tags", &maps, "For each name, the tags of its subnets."),
        output(
            "subnet_names",
            &map,
            "Google Cloud and Azure: for each name, what to call its subnet.",
        ),
        output("subnet_regions", &map, "Google Cloud: for each name, its region."),
        output(
            "subnet_secondary_ranges",
            &maps,
            "Google Cloud: for each name, its secondary ranges.",
        ),
    ]
});

/// What the resource has beside those.
pub static BOOKKEEPING: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    vec![
        text(
            "offer",
            Role::OptionalOrComputed,
            "The `token` of a `subnetctl_offer`, which makes the ranges known in the plan.",
        ),
        text(
            "status",
            Role::Computed,
            "`reserved`; `missing` from the ledger; or `imported` from a scope file, until the next apply.",
        ),
        text(
            "nonce",
            Role::Computed,
            "Tells this resource's entries from those of another that has had its name.",
        ),
    ]
});

pub static OF_CLAIM: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    let mut all = ARGUMENTS.clone();
    for output in OUTPUTS.iter() {
        match all.iter_mut().find(|argument| argument.name == output.name) {
            Some(both) => both.role = Role::OptionalOrComputed,
            None => all.push(output.clone()),
        }
    }
    [all, BOOKKEEPING.clone()].concat()
});

pub static OF_OFFER: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    let token = text("token", Role::Computed, "For the claim's `offer`. It reserves nothing.");
    [ARGUMENTS.clone(), vec![token]].concat()
});

pub static OF_ALLOCATION: LazyLock<Vec<Attribute>> = LazyLock::new(|| {
    let name = text("name", Role::Required, "The claim's name, or `SCOPE/NAME`.");
    let scope = text("scope", Role::Optional, "Its scope. Default: the provider's.");
    [vec![name, scope], OUTPUTS.clone()].concat()
});

fn argument(key: &KeyDeclaration) -> Attribute {
    let kind = match key.shape {
        // One former name is the usual case, and needs no list in a scope file either.
        _ if key.name == "previously" => json!("dynamic"),
        ValueShape::Short(_) => json!("dynamic"),
        ValueShape::Flag => json!("bool"),
        ValueShape::Number | ValueShape::Length => json!("number"),
        ValueShape::List => json!(["list", "string"]),
        ValueShape::Map => json!(["map", "string"]),
        _ => json!("string"),
    };
    let is_required = key.is_required || key.name == "pool";
    attribute(
        key.name,
        kind,
        if is_required { Role::Required } else { Role::Optional },
        &key.about(),
    )
}

pub fn all() -> Schemas {
    let claim = schema(&OF_CLAIM, "A network's range and its subnets, reserved in the ledger.");
    let offer = schema(&OF_OFFER, "The ranges that a claim with these arguments would get.");
    let allocation = schema(&OF_ALLOCATION, "Any claim in the ledger.");
    Schemas {
        provider: Some(schema(&PROVIDER, "Address ranges from a subnetctl ledger.")),
        resources: [(CLAIM.into(), claim)].into(),
        data_sources: [(OFFER.into(), offer), (ALLOCATION.into(), allocation)].into(),
    }
}

fn schema(attributes: &[Attribute], description: &str) -> Schema {
    let on_the_wire = |Attribute { name, kind, role, about }: &Attribute| wire::Attribute {
        name: (*name).into(),
        type_as_json: kind.to_string().into(),
        description: about.clone(),
        required: *role == Role::Required,
        optional: matches!(role, Role::Optional | Role::OptionalOrComputed),
        computed: matches!(role, Role::Computed | Role::OptionalOrComputed),
        // It is no secret, but it would fill a screen of the plan.
        sensitive: *name == "offer",
    };
    let attributes = attributes.iter().map(on_the_wire).collect();
    Schema { block: Some(Block { attributes, description: description.into() }) }
}
