//! What an action or a notice is about.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Subject {
    Claim(String),
    /// By the name of the claim that the lease amounts to.
    Lease(String),
    /// Every lease that has run out.
    Leases,
    /// By the resource, as the import names it.
    Import(String),
    /// The auto-import policy as a whole.
    Policy,
    /// One resource that the policy looked at.
    AutoImport(String),
    /// Anything else, such as a target, in words.
    Other(String),
}

/// For where a subject arrives as text: a flag, a scope file or a saved plan.
impl From<String> for Subject {
    fn from(text: String) -> Self {
        match text.split_once('.') {
            Some(("claims", name)) => Self::Claim(name.into()),
            Some(("leases", name)) => Self::Lease(name.into()),
            None if text == "leases" => Self::Leases,
            Some(("imports", resource)) => Self::Import(resource.into()),
            Some(("auto_import", resource)) => Self::AutoImport(resource.into()),
            None if text == "auto_import" => Self::Policy,
            _ => Self::Other(text),
        }
    }
}

impl Subject {
    pub fn of(claim: &str, origin: &Origin) -> Self {
        match origin {
            Origin::ScopeFile | Origin::Terraform(_) => Self::Claim(claim.into()),
            Origin::Lease(_) => Self::Lease(claim.into()),
        }
    }

    /// The name in `claims.NAME`, for where a person may leave the prefix out.
    pub fn claim_name_in(text: &str) -> &str {
        text.strip_prefix("claims.").unwrap_or(text)
    }

    pub fn claim(&self) -> Option<&str> {
        if let Self::Claim(name) | Self::Lease(name) = self { Some(name) } else { None }
    }
}

impl From<Subject> for String {
    fn from(subject: Subject) -> Self {
        subject.to_string()
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claim(name) => write!(f, "claims.{name}"),
            Self::Lease(name) => write!(f, "leases.{name}"),
            Self::Leases => f.write_str("leases"),
            Self::Import(resource) => write!(f, "imports.{resource}"),
            Self::Policy => f.write_str("auto_import"),
            Self::AutoImport(resource) => write!(f, "auto_import.{resource}"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

/// What makes a claim, or its entry, a lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The name of its terms.
    pub name: String,
    pub holder: String,
    pub expires_at: Timestamp,
    /// Of what the terms asked for. While that is the same, a renewal has nothing to plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms_digest: Option<String>,
}

/// What makes a claim, or its entry, that of a resource in a Terraform state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    /// Tells that resource from an earlier or a later one of the same name.
    pub nonce: String,
    /// As the resource gives them, for an import. Its parts have none.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub arguments: Arguments,
}

/// A claim's `name` and keys.
pub type Arguments = Map<String, Value>;

/// What made a claim. Its entries record that, and only the same origin releases them.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    ScopeFile,
    Lease(Lease),
    Terraform(Managed),
}

impl Origin {
    pub fn lease(&self) -> Option<&Lease> {
        if let Self::Lease(lease) = self { Some(lease) } else { None }
    }

    pub fn terraform(&self) -> Option<&Managed> {
        if let Self::Terraform(managed) = self { Some(managed) } else { None }
    }
}

impl Lease {
    /// What a lease is filed under in the ledger. No claim's name has a slash.
    pub fn claim_name(name: &str, holder: &str) -> String {
        format!("{name}/{holder}")
    }
}
