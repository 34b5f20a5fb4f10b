//! The entries that a claim would get, as the token that Terraform keeps in its plan.
//!
//! A token reserves nothing. Whoever forges one only chooses which free range to ask for.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::{Deserialize, Serialize};

use super::{Entry, EntryRecord};
use crate::scope::Arguments;
use crate::support::hash;

/// Some thirty thousand entries fit.
const MAX_BYTES: usize = 16 << 20;

pub struct Offer {
    /// A digest of the arguments that it was made for.
    basis: String,
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Stored(String, Vec<EntryRecord>);

impl Offer {
    pub fn new(arguments: &Arguments, entries: Vec<Entry>) -> Self {
        Self { basis: hash::fingerprint(arguments), entries }
    }

    pub fn is_for(&self, arguments: &Arguments) -> bool {
        self.basis == hash::fingerprint(arguments)
    }

    pub fn token(&self) -> String {
        let record = |entry| EntryRecord { terraform: None, ..EntryRecord::from(entry) };
        let stored = Stored(self.basis.clone(), self.entries.iter().map(record).collect());
        // Terraform copies it often, and keeps it twice in its state.
        URL_SAFE_NO_PAD.encode(compress_to_vec(&serde_json::to_vec(&stored).unwrap_or_default(), 6))
    }

    pub fn from_token(token: &str) -> Option<Self> {
        let bytes = decompress_to_vec_with_limit(&URL_SAFE_NO_PAD.decode(token).ok()?, MAX_BYTES);
        let Stored(basis, records) = serde_json::from_slice(&bytes.ok()?).ok()?;
        let entries = records.into_iter().map(|record| Entry::try_from(record).ok());
        Some(Self { basis, entries: entries.collect::<Option<_>>()? })
    }
}
