//! Hashes by which a change is noticed.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// A short hash of some bytes.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// A hash of a value.
pub fn fingerprint(value: &impl Serialize) -> String {
    digest(canonical(value).as_bytes())
}

/// A value as the JSON that is hashed. Empty fields are left out, so that a later release which
/// adds a field still agrees with the hashes in saved plans.
pub fn canonical(value: &impl Serialize) -> String {
    use serde_json::Value;
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| prune(field));
                fields.sort_keys();
                !fields.is_empty()
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| _ = prune(item));
                !items.is_empty()
            }
            other => !matches!(other, Value::Null | Value::Bool(false)),
        }
    }
    let mut value = serde_json::to_value(value).unwrap_or_default();
    prune(&mut value);
    value.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_empty_field_keeps_a_fingerprint() {
        let before = fingerprint(&json!({"a": 1}));
        assert_eq!(before, fingerprint(&json!({"a": 1, "b": null, "c": [], "d": false})));
        assert_ne!(before, fingerprint(&json!({"a": 2})));
    }
}
