//! Errors and warnings, each on the attribute that has caused it.

use subnetctl_core::Invalid;

use super::wire::{AttributePath, Diagnostic, Step};
use crate::engine::apply::resources::{Refusal, Request};
use crate::plan::Reason;
use crate::scope::Size;
use crate::support::error::Error;
use crate::support::text::printable;

pub type Answer<T> = Result<T, Vec<Diagnostic>>;

const ERROR: i32 = 1;
const WARNING: i32 = 2;

/// An empty `attribute` means the block as a whole.
pub fn error(attribute: &str, summary: &str, detail: &str) -> Vec<Diagnostic> {
    let steps = vec![Step { attribute_name: attribute.into() }];
    vec![Diagnostic {
        severity: ERROR,
        summary: printable(summary).into(),
        detail: Vec::from_iter(detail.lines().map(printable)).join("\n"),
        attribute: (!attribute.is_empty()).then_some(AttributePath { steps }),
    }]
}

pub fn warning(summary: &str, detail: &str) -> Vec<Diagnostic> {
    error("", summary, detail)
        .into_iter()
        .map(|it| Diagnostic { severity: WARNING, ..it })
        .collect()
}

pub fn invalid(faults: Vec<(String, Invalid)>) -> Vec<Diagnostic> {
    let worded = |(key, Invalid { cause, hint }): (String, Invalid)| {
        error(&key, &cause, &hint.unwrap_or_default())
    };
    faults.into_iter().flat_map(worded).collect()
}

pub fn failure(attribute: &str, failure: Error) -> Vec<Diagnostic> {
    let (cause, hint) = failure.into_parts();
    error(attribute, &cause, &hint.unwrap_or_default())
}

pub fn refused(request: &Request, refusal: &Refusal) -> Vec<Diagnostic> {
    let mut detail = refusal.message.clone();
    if let Some(id) = &refusal.importable {
        detail += &format!(
            ". If it is this resource's, as after an apply that was cut short, import it:\n\n  \
             import {{\n    to = subnetctl_claim.NAME\n    id = \"{id}\"\n  }}\n\nA replacement \
             under `create_before_destroy` cannot work, and is never needed."
        );
    } else if refusal.reason == Some(Reason::RangeTaken) && is_offered(request) {
        detail = detail.replace("choose another range", "plan again to be offered another");
    }
    error(blame(request, refusal), &format!("{} cannot be reserved", request.name), &detail)
}

fn is_offered(request: &Request) -> bool {
    request.expected.values().flatten().any(|expected| !expected.were_held)
}

fn blame(request: &Request, refusal: &Refusal) -> &'static str {
    let claim = request.claims.get(refusal.claim.as_ref().unwrap_or(&request.name));
    let Some((claim, reason)) = claim.zip(refusal.reason) else {
        return refusal.key.unwrap_or_default();
    };
    match (refusal.key, reason, &claim.size) {
        (Some(key @ ("account" | "region" | "env" | "zones")), ..) => key,
        (_, Reason::RangeTaken, _) if is_offered(request) => "offer",
        _ if claim.subnets().is_some() => "subnets",
        _ if claim.part_of.is_some() => "ipv6_pool",
        (
            None | Some("prefix_length"),
            Reason::NoSpace | Reason::Immutable | Reason::Invalid,
            size,
        ) => match size {
            Size::PrefixLength(_) => "prefix_length",
            Size::Hosts(_) => "hosts",
            Size::Cidrs(_) => "cidrs",
        },
        (Some(key), ..) => key,
        (_, Reason::RangeTaken, Size::Cidrs(_)) => "cidrs",
        (_, Reason::NameTaken, _) => "name",
        _ => "pool",
    }
}
