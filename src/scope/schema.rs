//! The keys of the scope file, for editors and for people.

use serde_json::{Map, Value, json};

use super::keys::declaration::ValueShape::*;
use super::keys::declaration::{KeyDeclaration, ValueShape};
use super::keys::{claim, root};

/// Accepts what the reader accepts in shape. The reader alone judges values.
pub fn json_schema() -> Value {
    let mut schema = object(root::KEYS);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("subnetctl scope file");
    schema
}

/// The one usual way to write a key of a claim, since many models' servers take no choice of types.
pub fn of_claim_key(name: &str) -> Value {
    let Some(key) = claim::KEYS.iter().find(|key| key.name == name) else { return json!({}) };
    let mut schema = match key.shape {
        Length | Number => json!({"type": "integer"}),
        List => json!({"type": "array", "items": {"type": "string"}}),
        Short(_) => json!({"type": "object"}),
        _ => json!({"type": "string"}),
    };
    schema["description"] = json!(key.about());
    schema
}

fn object(keys: &[KeyDeclaration]) -> Value {
    let properties = keys.iter().map(|key| {
        let mut schema = of_shape(key.shape);
        schema["description"] = json!(key.about());
        (key.name.to_owned(), schema)
    });
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": Map::from_iter(properties),
    })
}

fn of_shape(shape: ValueShape) -> Value {
    let scalar = json!({"type": ["string", "number", "boolean"]});
    match shape {
        Text | Duration => json!({"type": "string"}),
        Scalar | Length => scalar,
        Flag => json!({"type": "boolean"}),
        Number => json!({"type": "integer", "minimum": 1}),
        Date => json!({"type": "string", "format": "date"}),
        Choice(choices) => json!({"enum": choices}),
        List => json!({"type": ["array", "string"], "items": scalar}),
        Map => json!({"type": "object", "additionalProperties": scalar}),
        TextOrMap => json!({"type": ["string", "object"], "additionalProperties": scalar}),
        ListOrMap => {
            json!({"type": ["array", "object"], "items": scalar, "additionalProperties": scalar})
        }
        Table(keys) => object(keys),
        Tables(keys) => json!({"type": "array", "items": object(keys)}),
        Named(keys) => json!({"type": "object", "additionalProperties": object(keys)}),
        Short(keys) => {
            json!({"type": "object", "additionalProperties": {"anyOf": [scalar, object(keys)]}})
        }
    }
}

/// The text of `docs/scope-reference.md`.
#[cfg(test)]
pub fn reference() -> String {
    fn describe(keys: &[KeyDeclaration], path: &str, out: &mut String) {
        let mut rows = String::new();
        let mut nested = String::new();
        for key in keys {
            let path = format!("{path}{}", key.name);
            let (heading, keys, path) = match key.shape {
                Table(keys) => (format!("[{path}]"), keys, path),
                Tables(keys) => (format!("[[{path}]]"), keys, path),
                Named(keys) => (format!("[{path}.NAME]"), keys, path + ".NAME"),
                shape => {
                    rows +=
                        &format!("| `{}` | {} | {} |\n", key.name, in_words(shape), key.about());
                    continue;
                }
            };
            nested += &format!("\n## `{heading}`\n\n{}\n", key.about());
            describe(keys, &format!("{path}."), &mut nested);
        }
        if !rows.is_empty() {
            *out += &format!("\n| Key | Takes | Meaning |\n|---|---|---|\n{rows}");
        }
        *out += &nested;
    }

    fn in_words(shape: ValueShape) -> String {
        match shape {
            Choice(choices) => {
                return crate::support::text::join(choices.iter().map(|c| format!("`{c}`")));
            }
            Flag => "true or false",
            Number => "number",
            Duration => "duration",
            Date => "date",
            List => "list",
            Map | Short(_) => "table",
            TextOrMap => "text or table",
            ListOrMap => "list or table",
            _ => "text",
        }
        .into()
    }

    let mut out = "# Scope file reference\n\n<!-- Generated from src/scope/keys. -->\n\nEvery \
                   key of `subnetctl.toml`. [The scope file](scope.md) explains how they work \
                   together. A list with one item can be written as that item.\n"
        .to_owned();
    describe(root::KEYS, "", &mut out);
    out
}
