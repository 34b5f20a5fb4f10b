//! What a new claim can be called.

use std::collections::BTreeMap;

use serde::Serialize;

use super::DashboardInputs;

/// A check of names, in a form that the page can run.
#[derive(Serialize)]
pub struct NameRule {
    pattern: String,
    /// With `{name}` where the name goes.
    refusal: String,
}

impl NameRule {
    /// Finds by trying how long a name can be, and what it can have first, inside and last. It is
    /// `None` for a check that is not about characters.
    pub fn of(check: impl Fn(&str) -> Result<(), String>) -> Option<Self> {
        let class = |form: &str| {
            let allowed = (b' '..=b'~').filter(|byte| {
                check(&form.replace('?', char::from(*byte).encode_utf8(&mut [0]))).is_ok()
            });
            String::from_iter(allowed.map(|byte| format!("\\x{byte:02x}")))
        };
        let refusal = check("{name}").err()?;
        let (first, inside, last) = (class("?a"), class("a?a"), class("a?"));
        let most = (1..=256).take_while(|length| check(&"a".repeat(*length)).is_ok()).count();
        Some(Self {
            pattern: format!("^(?=[{first}])[{inside}]{{1,{most}}}(?<=[{last}])$"),
            refusal,
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NameHolder {
    ScopeFile,
    Terraform,
    /// It has ranges under this name, or had until a rename.
    Ledger,
}

/// The names that are taken.
pub fn of_claims(inputs: DashboardInputs<'_>) -> BTreeMap<&str, NameHolder> {
    let (scope, ledger) = (inputs.space.scope, inputs.space.ledger);
    let mut names = BTreeMap::new();
    let former = scope.claims.values().flat_map(|claim| &claim.previously).map(String::as_str);
    let former = former.chain(ledger.former_names(scope.ledger_name()));
    names.extend(former.map(|name| (name, NameHolder::Ledger)));
    for entry in ledger.of_scope(scope.ledger_name()).filter(|entry| entry.lease().is_none()) {
        let holder = entry.nonce().map_or(NameHolder::Ledger, |_| NameHolder::Terraform);
        names.insert(entry.key.claim.as_str(), holder);
    }
    names.extend(scope.claims.keys().map(|name| (name.as_str(), NameHolder::ScopeFile)));
    names
}
