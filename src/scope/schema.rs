//! The keys of the scope file, for editors and for people.

use serde_json::{Map, Value, json};

use super::keys::{Kind, ROOT, Section};

/// Accepts what the reader accepts in shape. The reader alone judges values.
pub fn json_schema() -> Value {
    let mut schema = object(&ROOT);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("subnetctl scope file");
    schema
}

fn object(section: &Section) -> Value {
    let properties = section.keys.iter().map(|key| {
        let mut schema = of_kind(key.kind);
        schema["description"] = json!(key.about);
        (key.name.to_owned(), schema)
    });
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": Map::from_iter(properties),
    })
}

fn of_kind(kind: Kind) -> Value {
    let scalar = json!({"type": ["string", "number", "boolean"]});
    match kind {
        Kind::Text | Kind::Duration => json!({"type": "string"}),
        Kind::Scalar => scalar,
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Number => json!({"type": "integer", "minimum": 1}),
        Kind::Date => json!({"type": "string", "format": "date"}),
        Kind::Choice(choices) => json!({"enum": choices}),
        Kind::List => json!({"type": ["array", "string"], "items": scalar}),
        Kind::Map => json!({"type": "object", "additionalProperties": scalar}),
        Kind::TextOrMap => json!({"type": ["string", "object"], "additionalProperties": scalar}),
        Kind::ListOrMap => {
            json!({"type": ["array", "object"], "items": scalar, "additionalProperties": scalar})
        }
        Kind::Table(section) => object(section),
        Kind::Tables(section) => json!({"type": "array", "items": object(section)}),
        Kind::Named(section) => json!({"type": "object", "additionalProperties": object(section)}),
    }
}

/// The text of `docs/scope-reference.md`.
#[cfg(test)]
pub fn reference() -> String {
    fn describe(section: &Section, path: &str, out: &mut String) {
        let mut rows = String::new();
        let mut nested = String::new();
        for key in section.keys {
            let path = format!("{path}{}", key.name);
            let (heading, section, path) = match key.kind {
                Kind::Table(section) => (format!("[{path}]"), section, path),
                Kind::Tables(section) => (format!("[[{path}]]"), section, path),
                Kind::Named(section) => (format!("[{path}.NAME]"), section, path + ".NAME"),
                kind => {
                    rows += &format!("| `{}` | {} | {} |\n", key.name, in_words(kind), key.about);
                    continue;
                }
            };
            nested += &format!("\n## `{heading}`\n\n{}\n", key.about);
            describe(section, &format!("{path}."), &mut nested);
        }
        if !rows.is_empty() {
            *out += &format!("\n| Key | Takes | Meaning |\n|---|---|---|\n{rows}");
        }
        *out += &nested;
    }

    fn in_words(kind: Kind) -> String {
        match kind {
            Kind::Choice(choices) => {
                return crate::support::text::join(choices.iter().map(|c| format!("`{c}`")));
            }
            Kind::Flag => "true or false",
            Kind::Number => "number",
            Kind::Duration => "duration",
            Kind::Date => "date",
            Kind::List => "list",
            Kind::Map => "table",
            Kind::TextOrMap => "text or table",
            Kind::ListOrMap => "list or table",
            _ => "text",
        }
        .into()
    }

    let mut out = "# Scope file reference\n\n<!-- Generated from src/scope/keys.rs. -->\n\nEvery \
                   key of `subnetctl.toml`. [The scope file](scope.md) explains how they work \
                   together. A list with one item can be written as that item.\n"
        .to_owned();
    describe(&ROOT, "", &mut out);
    out
}
