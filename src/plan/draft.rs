//! What one claim or import adds to a plan, or why it cannot, and those results gathered.

use std::collections::{BTreeSet, HashMap};

use subnetctl_core::Tags;

use super::model::WAITS;
use super::{Action, Notice, Operation, Question, Reason, TagValue};
use crate::scope::Subject;
use crate::support::text;

pub type Attempt<T> = Result<T, Blocked>;

/// By resource id, the tags as the plan leaves them.
pub type PlannedTags = HashMap<String, Tags>;

/// A draft enters the plan whole or not at all.
#[derive(Default)]
pub struct Draft {
    pub operations: Vec<Operation>,
    pub warnings: Vec<(Reason, String)>,
    pub tags_after: PlannedTags,
    /// The keys and values that must be created before the operations can bind them.
    pub tag_values: BTreeSet<(String, String)>,
}

impl Draft {
    pub fn warn(&mut self, reason: Reason, message: String) {
        if !self.warnings.iter().any(|(_, said)| *said == message) {
            self.warnings.push((reason, message));
        }
    }

    pub fn warning(reason: Reason, message: String) -> Self {
        Self { warnings: vec![(reason, message)], ..Self::default() }
    }
}

/// Why a claim or import cannot go ahead, and the way out.
#[derive(Clone, Debug)]
pub struct Blocked {
    pub reason: Reason,
    pub message: String,
    /// It may go ahead once these are answered.
    pub questions: Vec<Question>,
    pub key: Option<&'static str>,
}

impl Blocked {
    /// Blames one key of the claim.
    #[must_use]
    pub fn at(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }
}

impl Reason {
    pub(super) fn because(self, message: impl Into<String>) -> Blocked {
        Blocked { reason: self, message: message.into(), questions: Vec::new(), key: None }
    }

    /// For a claim that needs another, which is blocked for this reason.
    pub(super) fn through(self, other: &Subject) -> Blocked {
        self.because(format!("{WAITS} {other}, which is blocked"))
    }
}

pub fn invalid(message: impl Into<String>) -> Blocked {
    Reason::Invalid.because(message)
}

pub fn immutable(what: &str, fault: &str) -> Blocked {
    Reason::Immutable.because(format!(
        "{what} {fault}, and an allocation never moves; undo the edit, or add a claim with a new \
         name"
    ))
}

/// Gives a fact, or asks for it.
pub fn ask<T>(question: Question, answer: Option<&Result<T, String>>) -> Attempt<&T> {
    match answer {
        Some(Ok(fact)) => Ok(fact),
        Some(Err(cause)) => {
            Err(Reason::TargetUnreadable.because(format!("{question} could not be read: {cause}")))
        }
        None => Err(waits_for(vec![question])),
    }
}

pub fn waits_for(questions: Vec<Question>) -> Blocked {
    let message = format!("{} could not be read: it was not asked", text::some_of(&questions));
    Blocked { reason: Reason::TargetUnreadable, message, questions, key: None }
}

/// The plan so far.
#[derive(Default)]
pub struct Steps {
    pub actions: Vec<Action>,
    pub blocked: Vec<Notice>,
    pub warnings: Vec<Notice>,
    pub questions: BTreeSet<Question>,
    pub tags: PlannedTags,
    /// The account, key and value of each tag value that is created.
    tag_values: BTreeSet<(String, String, String)>,
}

impl Steps {
    /// Adds a draft, or why there is none.
    pub fn add(&mut self, subject: &Subject, requested_by: Option<&String>, draft: Attempt<Draft>) {
        let notice =
            |(reason, message)| Notice { subject: subject.clone(), reason, message, key: None };
        match draft {
            Ok(Draft { operations, warnings, tags_after, tag_values }) => {
                let operations = [self.creations_of(tag_values, &operations), operations].concat();
                self.tags.extend(tags_after);
                self.warnings.extend(warnings.into_iter().map(notice));
                self.actions.extend(operations.into_iter().map(|operation| Action {
                    requested_by: requested_by.cloned(),
                    ..Action::new(subject.clone(), operation)
                }));
            }
            Err(Blocked { reason, message, questions, key }) => {
                self.blocked.push(Notice { key, ..notice((reason, message)) });
                self.questions.extend(questions);
            }
        }
    }

    /// Creates each value once, and none for a dry run, which has no operation that writes.
    fn creations_of(
        &mut self,
        mut values: BTreeSet<(String, String)>,
        operations: &[Operation],
    ) -> Vec<Operation> {
        let Some(network) = operations.iter().find_map(Operation::writes_to) else {
            return Vec::new();
        };
        values.retain(|(key, value)| {
            self.tag_values.insert((network.account.clone(), key.clone(), value.clone()))
        });
        let creation = |(key, value)| {
            Operation::CreateTagValue(TagValue { network: network.clone(), key, value })
        };
        values.into_iter().map(creation).collect()
    }
}
