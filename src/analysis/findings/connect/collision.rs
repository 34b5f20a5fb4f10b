//! What a side reaches, and what of that collides.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde::Serialize;

use super::reach::Endpoint;
use crate::inventory::Source;
use crate::support::text;

/// A node, with its ranges.
pub struct Reached<'a> {
    pub place: Endpoint<'a>,
    pub ranges: Vec<IpNet>,
    /// It is outside the clouds, and known to be connected to them.
    pub is_connected: bool,
    pub source: Option<&'a Source>,
}

#[derive(Debug, Serialize)]
pub struct Collision<'a> {
    /// What the first side brings.
    pub a: Endpoint<'a>,
    pub b: Endpoint<'a>,
    pub ranges: BTreeSet<IpNet>,
    /// In a group, the others beside `a` and beside `b`. Each of one side overlaps each of the other.
    pub more_a: Vec<Endpoint<'a>>,
    pub more_b: Vec<Endpoint<'a>>,
}

impl Collision<'_> {
    /// Each side in words.
    pub fn parties(&self) -> [String; 2] {
        [(&self.a, &self.more_a), (&self.b, &self.more_b)].map(|(first, more)| match more[..] {
            [] => first.to_string(),
            _ => format!("each of {}", text::some_of([first].into_iter().chain(more))),
        })
    }
}
