//! A block's configuration, or a resource's state.

use std::collections::{BTreeMap, HashSet};
use std::ops::Index;

use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::diagnostics::{Answer, error};
use super::schema::{ARGUMENTS, Attribute, OF_CLAIM, OUTPUTS};
use super::values::{self, Value};
use super::wire::DynamicValue;
use crate::ledger::{Entry, Layout};
use crate::plan::Expected;
use crate::scope::{Arguments, Claim};
use crate::view::module::Network;

pub const RESERVED: &str = "reserved";
pub const MISSING: &str = "missing";
pub const IMPORTED: &str = "imported";

pub type Claims = BTreeMap<String, Claim>;

/// By attribute. One that is not here is null.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State(BTreeMap<String, Value>);

impl Index<&str> for State {
    type Output = Value;

    fn index(&self, attribute: &str) -> &Value {
        self.0.get(attribute).unwrap_or(&Value::Nil)
    }
}

impl State {
    /// `None` for a resource that is not there.
    pub fn decode(wire: Option<&DynamicValue>) -> Answer<Option<Self>> {
        let Some(wire) = wire.filter(|it| !it.msgpack.is_empty()) else { return Ok(None) };
        let value = values::decode(&wire.msgpack)
            .map_err(|fault| error("", "a value cannot be read", &fault.to_string()))?;
        let Value::Map(entries) = value else { return Ok(None) };
        let named = |(key, value): (Value, Value)| Some((key.as_str()?.to_owned(), value));
        Ok(Some(Self(entries.into_iter().filter_map(named).collect())))
    }

    pub fn encode(state: Option<&Self>, attributes: &[Attribute]) -> Option<DynamicValue> {
        let object =
            |it: &Self| values::object(attributes.iter().map(|a| (a.name, it[a.name].clone())));
        let msgpack = values::encode(&state.map_or(Value::Nil, object));
        Some(DynamicValue { msgpack, json: Vec::new() })
    }

    pub fn set(&mut self, attribute: &str, value: impl Into<Value>) {
        self.0.insert(attribute.into(), value.into());
    }

    /// Empty unless it is known.
    pub fn text(&self, attribute: &str) -> &str {
        self[attribute].as_str().unwrap_or_default()
    }

    pub fn to_json(&self) -> Json {
        self.0.iter().map(|(key, value)| (key.clone(), values::to_json(value))).collect()
    }

    /// Without those that are null, empty or unknown.
    pub fn arguments(&self) -> Arguments {
        let all = ARGUMENTS.iter().map(|it| (it.name, values::to_json(&self[it.name])));
        arguments_in(all.collect())
    }

    /// Every range in its outputs.
    pub fn ranges(&self) -> HashSet<IpNet> {
        fn add(json: &Json, ranges: &mut HashSet<IpNet>) {
            ranges.extend(json.as_str().and_then(|text| text.parse::<IpNet>().ok()));
            let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
            json.as_array().into_iter().flatten().chain(fields).for_each(|it| add(it, ranges));
        }
        let mut ranges = HashSet::new();
        for name in
            ["cidr", "ipv6_cidr", "subnet_cidrs", "subnet_ipv6_cidrs", "subnet_secondary_ranges"]
        {
            add(&values::to_json(&self[name]), &mut ranges);
        }
        ranges
    }

    pub fn knows_its_arguments(&self) -> bool {
        ARGUMENTS.iter().all(|argument| values::is_known(&self[argument.name]))
    }

    /// Whether a resource's state is that of these arguments. It has an `ipv6_cidr` in any case.
    pub fn has_arguments(&self, arguments: &Arguments) -> bool {
        let mut own = self.arguments();
        if !arguments.contains_key("ipv6_cidr") {
            own.remove("ipv6_cidr");
        }
        own == *arguments
    }

    pub fn set_arguments(&mut self, arguments: &Arguments) {
        for Attribute { name, kind, .. } in ARGUMENTS.iter() {
            let convert = if kind == "dynamic" { values::with_type } else { values::from_json };
            self.set(name, arguments.get(*name).map_or(Value::Nil, convert));
        }
    }

    pub fn set_outputs(&mut self, outputs: &Json) {
        OUTPUTS.iter().for_each(|it| self.set(it.name, values::from_json(&outputs[it.name])));
    }

    /// For a resource, whose `zones` stay as they are written.
    pub fn show(&mut self, entries: &[Entry]) {
        let zones = self["zones"].clone();
        self.set_outputs(&outputs_of_claim(entries));
        self.set("zones", if zones.is_nil() { Value::Array(Vec::new()) } else { zones });
    }

    /// Gives each output that is unknown its value in `outputs`, if that has one.
    pub fn fill(&mut self, outputs: &Json) {
        for Attribute { name, .. } in OUTPUTS.iter() {
            self.0.entry((*name).into()).and_modify(|value| values::fill(value, &outputs[name]));
        }
    }

    /// After an apply nothing may be unknown.
    pub fn settle(&mut self) {
        for Attribute { name, .. } in OF_CLAIM.iter() {
            if !values::is_known(&self[name]) {
                self.set(name, values::from_json(&values::to_json(&self[name])));
            }
        }
    }
}

/// The fields of an object that say something.
pub fn arguments_in(object: Json) -> Arguments {
    let Json::Object(mut arguments) = values::pruned(object) else { return Arguments::new() };
    arguments.retain(|_, value| *value != json!({}));
    arguments
}

/// With every field, where `--format module` leaves out those that are empty.
pub fn outputs(layout: &Layout<'_>) -> Json {
    let mut outputs = json!(Network::new(layout));
    for Attribute { name, .. } in OUTPUTS.iter().filter(|it| it.kind[0] == "map") {
        if outputs[name].is_null() {
            outputs[name] = json!({});
        }
    }
    outputs
}

/// `entries` are those of one claim and its parts.
pub fn outputs_of_claim(entries: &[Entry]) -> Json {
    Layout::all(entries).values().next().map(outputs).unwrap_or_default()
}

/// By claim, the ranges that these outputs give it.
pub fn ranges_in(outputs: &Json, claims: &Claims) -> BTreeMap<String, Vec<Expected>> {
    let expected = |zone: Option<&String>, ranges: Vec<&Json>| {
        let parsed = |range: &Json| range.as_str()?.parse().ok();
        parsed(ranges[0])?;
        let ranges = ranges.into_iter().filter_map(parsed).collect();
        Some(Expected { zone: zone.cloned(), ranges, were_held: false })
    };
    let of_claim = |claim: &Claim| {
        let Some((subnets, key)) = claim.subnets().zip(claim.part_name()) else {
            let attribute = if claim.part_of.is_some() { "ipv6_cidr" } else { "cidr" };
            return Vec::from_iter(expected(None, vec![&outputs[attribute]]));
        };
        let in_slot = |(at, zone): (usize, _)| {
            let mut ranges =
                vec![&outputs["subnet_cidrs"][key][at], &outputs["subnet_ipv6_cidrs"][key][at]];
            let secondary = &outputs["subnet_secondary_ranges"][key];
            ranges.extend(subnets.secondary_ranges.keys().map(|name| &secondary[name]));
            expected(zone, ranges)
        };
        slots(claim).into_iter().filter_map(in_slot).collect()
    };
    let all = claims.values().map(|claim| (claim.name.clone(), of_claim(claim)));
    all.filter(|(_, ranges)| !ranges.is_empty()).collect()
}

/// Where in its list each subnet of a part is, and its zone.
pub fn slots(part: &Claim) -> Vec<(usize, Option<&String>)> {
    let Some(subnets) = part.subnets().filter(|it| !it.zones.is_empty()) else {
        return vec![(0, None)];
    };
    let all = subnets.network_zones.iter().enumerate();
    all.filter(|(_, zone)| subnets.zones.contains(zone))
        .map(|(at, zone)| (at, Some(zone)))
        .collect()
}
