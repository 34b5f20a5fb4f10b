//! Terraform's values, which travel as msgpack.
//!
//! They are kept as they come, because a plan must give back the very type that the configuration
//! has. JSON is their plain form, without types and with null for what is unknown.

pub use rmpv::Value;
use serde_json::{Map, Value as Json, json};

/// The deepest that a claim has is an object in an object, and each level can carry its type.
const MAX_DEPTH: usize = 64;

pub fn unknown() -> Value {
    Value::Ext(0, vec![0])
}

pub fn decode(mut bytes: &[u8]) -> Result<Value, rmpv::decode::Error> {
    rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH)
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("a vector takes any number of bytes");
    bytes
}

/// Without the type that an attribute of no fixed type comes with.
pub fn bare(value: &Value) -> &Value {
    match value.as_array().map(Vec::as_slice) {
        Some([Value::Binary(_), inner]) => bare(inner),
        _ => value,
    }
}

/// The same at every depth.
pub fn untyped(value: &Value) -> Value {
    match bare(value) {
        Value::Array(items) => items.iter().map(untyped).collect(),
        Value::Map(entries) => {
            Value::Map(entries.iter().map(|(key, it)| (key.clone(), untyped(it))).collect())
        }
        other => other.clone(),
    }
}

/// Whether it is known, and all in it too.
pub fn is_known(value: &Value) -> bool {
    match value {
        Value::Ext(..) => false,
        Value::Array(items) => items.iter().all(is_known),
        Value::Map(entries) => entries.iter().all(|(_, value)| is_known(value)),
        _ => true,
    }
}

pub fn to_json(value: &Value) -> Json {
    match bare(value) {
        Value::Nil | Value::Ext(..) | Value::Binary(_) => Json::Null,
        Value::Boolean(flag) => json!(flag),
        Value::String(text) => json!(text.as_str()),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => {
            let entry =
                |(key, value): &(Value, Value)| Some((key.as_str()?.to_owned(), to_json(value)));
            Json::Object(entries.iter().filter_map(entry).collect())
        }
        // A whole number can come as a float. One that comes as text is read as the scope file's is.
        number => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => json!(whole),
            (_, Some(float)) if float == (float as i64) as f64 => json!(float as i64),
            (_, float) => json!(float),
        },
    }
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => {
            number.as_i64().map_or(number.as_f64().unwrap_or_default().into(), Value::from)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(fields) => {
            object(fields.iter().map(|(key, it)| (key.as_str(), from_json(it))))
        }
    }
}

pub fn object<'k>(fields: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// For an attribute of no fixed type: with the type that it would have if it were written out.
pub fn with_type(json: &Json) -> Value {
    fn type_of(json: &Json) -> Json {
        match json {
            Json::Null | Json::String(_) => json!("string"),
            Json::Bool(_) => json!("bool"),
            Json::Number(_) => json!("number"),
            Json::Array(items) => json!(["tuple", Vec::from_iter(items.iter().map(type_of))]),
            Json::Object(fields) => {
                let types = fields.iter().map(|(key, value)| (key.clone(), type_of(value)));
                json!(["object", Map::from_iter(types)])
            }
        }
    }
    Value::Array(vec![Value::Binary(type_of(json).to_string().into()), from_json(json)])
}

/// Gives each unknown in `value` what `known` has in the same place, unless that is null.
pub fn fill(value: &mut Value, known: &Json) {
    match value {
        Value::Ext(..) if !known.is_null() => *value = from_json(known),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, it)| fill(it, &known[at]))
        }
        Value::Map(entries) => {
            for (key, value) in entries {
                fill(value, &known[key.as_str().unwrap_or_default()]);
            }
        }
        _ => {}
    }
}

/// Without the fields that say nothing, as a variable's optional ones do: null, or an empty list.
pub fn pruned(json: Json) -> Json {
    let Json::Object(fields) = json else { return json };
    let given = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]));
    Json::Object(given.map(|(key, value)| (key, pruned(value))).collect())
}
