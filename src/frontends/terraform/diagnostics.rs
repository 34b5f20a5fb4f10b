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
    let was_held = request.expected.values().flatten().any(|expected| expected.were_held);
    let advice = match (&refusal.importable, refusal.reason) {
        (Some(id), _) => format!(
            "If it is this resource's, as after an apply that was cut short, import it to this \
             address:\n\n  import {{\n    to = subnetctl_claim.{}\n    id = \"{id}\"\n  }}\n\nIf \
             another block has it, use `moved`, or `removed` in the other state. To destroy that \
             block would release the ranges. If the claim is being replaced, leave it out of \
             `-replace`, or untaint it.",
            request.name.replace('.', "_")
        ),
        (_, Some(Reason::RangeTaken)) if is_offered(request) => {
            "Plan again to be offered another. The offer must have the same arguments as the claim."
                .into()
        }
        (_, Some(Reason::RangeTaken)) if was_held => {
            "The claim keeps its ranges in the state. Free that range, or destroy the claim.".into()
        }
        _ => String::new(),
    };
    let (summary, detail) = (
        format!("{} cannot be reserved", request.name),
        format!("{}\n\n{advice}", refusal.message),
    );
    error(blame(request, refusal), &summary, detail.trim_end())
}

fn is_offered(request: &Request) -> bool {
    request.expected.values().flatten().any(|expected| !expected.were_held)
}

fn blame(request: &Request, refusal: &Refusal) -> &'static str {
    use Reason::{Immutable, Invalid, NoSpace};
    let claim = request.claims.get(refusal.claim.as_ref().unwrap_or(&request.name));
    let Some((claim, reason)) = claim.zip(refusal.reason) else {
        return refusal.key.unwrap_or_default();
    };
    match (refusal.key, reason, &claim.size) {
        (Some(key @ ("account" | "region" | "env" | "zones")), ..) => key,
        (_, Reason::RangeTaken, _) if is_offered(request) => "offer",
        _ if claim.subnets().is_some() => "subnets",
        _ if claim.part_of.is_some() => "ipv6_pool",
        (None | Some("prefix_length"), NoSpace | Immutable | Invalid, size) => size.key(),
        (Some(key), ..) => key,
        (_, Reason::RangeTaken, Size::Cidrs(_)) => "cidrs",
        (_, Reason::NameTaken, _) => "name",
        _ => "pool",
    }
}
