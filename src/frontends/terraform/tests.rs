use std::fmt::Write as _;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::planning::plan;
use super::schema::{ARGUMENTS, Attribute, BOOKKEEPING, OF_CLAIM, OUTPUTS, PROVIDER, Role};
use super::state::{MISSING, RESERVED, State};
use super::values::{self, Value, unknown};
use super::wire::DynamicValue;
use crate::testing::assert_generated;

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<String>().prop_map(Json::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let fields = proptest::collection::btree_map(any::<String>(), inner.clone(), 0..4);
        prop_oneof![
            proptest::collection::vec(inner, 0..4).prop_map(Json::from),
            fields.prop_map(|it| json!(it))
        ]
    })
}

fn shop() -> Json {
    json!({
        "name": "shop",
        "pool": "company",
        "prefix_length": 16,
        "zones": ["z-a", "z-b"],
        "subnets": {"app": 20},
    })
}

fn config(changes: Json) -> State {
    let mut arguments = shop().as_object().unwrap().clone();
    arguments.extend(changes.as_object().unwrap().clone());
    let mut state = State::default();
    state.set_arguments(&arguments);
    state
}

fn applied() -> State {
    let mut state = plan(None, &config(json!({}))).unwrap();
    state.fill(&json!({
        "cidr": "10.0.0.0/16",
        "subnet_cidrs": {"app": ["10.0.0.0/20", "10.0.16.0/20"]},
        "network_tags": {"Name": "shop"},
        "subnet_tags": {"app": {}},
        "subnet_names": {},
        "subnet_regions": {},
    }));
    state.set("nonce", "n");
    state
}

/// With `?` for what is unknown.
fn lists(state: &State) -> Json {
    let mut lists = state["subnet_cidrs"].clone();
    let marks = ["app", "db", "web"].map(|name| (name.to_owned(), json!(["?", "?", "?"])));
    values::fill(&mut lists, &marks.into_iter().collect());
    values::to_json(&lists)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn a_value_comes_back_as_it_went_with_or_without_its_type(json in any_json()) {
        for value in [values::from_json(&json), values::with_type(&json)] {
            let read = values::decode(&values::encode(&value)).unwrap();
            prop_assert!(values::is_known(&read));
            prop_assert_eq!((values::to_json(&read), read), (json.clone(), value));
        }
    }

    #[test]
    fn every_extension_is_unknown(kind: i8, bytes: Vec<u8>, json in any_json()) {
        let list = Value::Array(vec![Value::Ext(kind, bytes), true.into()]);
        let mut read = values::decode(&values::encode(&list)).unwrap();
        prop_assert!(!values::is_known(&read));
        values::fill(&mut read, &json!([json, false]));
        prop_assert_eq!(values::to_json(&read), json!([json, true]));
    }

    #[test]
    fn a_number_means_the_same_in_each_of_its_forms(length in 1_u8..=18) {
        for form in [Value::from(length), f64::from(length).into(), length.to_string().into()] {
            let mut config = config(json!({}));
            config.set("prefix_length", form);
            prop_assert_eq!(plan(Some(&applied()), &config).is_ok(), length == 16);
        }
    }

    #[test]
    fn no_bytes_cause_a_panic(bytes: Vec<u8>, at: prop::sample::Index) {
        let mut wire = State::encode(Some(&applied()), &OF_CLAIM).unwrap();
        let at = at.index(wire.msgpack.len());
        wire.msgpack.splice(at..(at + bytes.len()).min(wire.msgpack.len()), bytes);
        if let Ok(Some(state)) = State::decode(Some(&wire)) {
            let results = [plan(None, &state), plan(Some(&state), &config(json!({})))];
            prop_assert!(results.iter().all(|it| it.as_ref().err().is_none_or(|it| !it.is_empty())));
        }
    }

    #[test]
    fn no_argument_changes_a_range_that_is_held(at: prop::sample::Index, json in any_json(), is_known: bool) {
        let mut config = config(json!({}));
        config.set(at.get(&ARGUMENTS).name, if is_known { values::from_json(&json) } else { unknown() });
        if let Ok(planned) = plan(Some(&applied()), &config) {
            prop_assert_eq!(planned.text("cidr"), "10.0.0.0/16");
        }
    }
}

#[test]
fn a_value_that_is_nested_without_end_is_refused() {
    let wire = DynamicValue { msgpack: vec![0x91; 100_000], json: Vec::new() };
    assert!(State::decode(Some(&wire)).is_err());
}

#[test]
fn the_lists_have_their_lengths_before_any_range_is_known() {
    let subnets = json!({"app": 20, "db": {"prefix_length": 24, "zones": ["z-b"]}});
    let mut config = config(json!({"subnets": subnets}));
    for attribute in ["owner", "account", "pool", "prefix_length"] {
        config.set(attribute, unknown());
        assert_eq!(
            lists(&plan(None, &config).unwrap()),
            json!({"app": ["?", "?"], "db": [null, "?"]})
        );
    }
}

#[test]
fn an_edit_keeps_each_range_in_its_place() {
    let (a, b) = ("10.0.0.0/20", "10.0.16.0/20");
    assert_eq!(plan(Some(&applied()), &config(json!({}))).unwrap(), applied());
    for (edit, expected) in [
        (json!({"zones": ["z-a", "z-b", "z-c"]}), json!({"app": [a, b, "?"]})),
        (json!({"zones": ["z-a"]}), json!({"app": [a]})),
        (json!({"subnets": {"app": 20, "db": 24}}), json!({"app": [a, b], "db": ["?", "?"]})),
        (
            json!({"subnets": {"web": {"prefix_length": 20, "previously": "app"}}}),
            json!({"web": [a, b]}),
        ),
        (json!({"name": "store", "previously": "shop"}), json!({"app": [a, b]})),
    ] {
        assert_eq!(lists(&plan(Some(&applied()), &config(edit)).unwrap()), expected);
    }
    let mut lost = applied();
    lost.set("status", MISSING);
    let planned = plan(Some(&lost), &config(json!({}))).unwrap();
    assert_eq!((planned.text("status"), lists(&planned)), (RESERVED, json!({"app": [a, b]})));
}

#[test]
fn an_edit_that_would_move_a_range_is_an_error_on_its_argument() {
    for (argument, value) in [
        ("name", json!("store")),
        ("pool", json!("other")),
        ("prefix_length", json!(15)),
        ("zones", json!(["z-b", "z-a"])),
        ("zones", json!(["z-b"])),
        ("subnets", json!({"app": 21})),
        ("subnets", json!({"app": {"prefix_lenght": 20}})),
        ("within", json!(["10.0.0.0/33"])),
    ] {
        let errors = plan(Some(&applied()), &config(json!({argument: value}))).unwrap_err();
        assert_eq!(errors[0].attribute.as_ref().unwrap().steps[0].attribute_name, argument);
    }
}

#[test]
fn the_reference_is_current() {
    const PATH: &str = "docs/provider.md";
    const MARK: &str = "<!-- Generated from src/frontends/terraform/schema.rs. -->\n";
    let page = std::fs::read_to_string(PATH).unwrap();
    let mut page = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
    let sections: [(&str, &[Attribute]); 4] = [
        ("Setting of the provider", &PROVIDER),
        ("Argument of a claim or an offer", &ARGUMENTS),
        ("Attribute of a claim or an allocation", &OUTPUTS),
        ("Attribute of a claim alone", &BOOKKEEPING),
    ];
    for (heading, attributes) in sections {
        writeln!(page, "\n| {heading} | Type | Meaning |\n|---|---|---|").unwrap();
        for Attribute { name, kind, role, about } in attributes {
            let kind = kind.to_string().replace(['[', '"'], "").replace(',', "(").replace(']', ")");
            let required = if *role == Role::Required { "Required. " } else { "" };
            writeln!(
                page,
                "| `{name}` | `{}` | {required}{about} |",
                kind.replace("dynamic", "any")
            )
            .unwrap();
        }
    }
    assert_generated(PATH, &page);
}
