//! How errors in input are found and reported.

use llmgov::base::{
    input::{self, Fault, list, object},
    values::Name,
    vocabulary::Tightening,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde::Deserialize;
use serde_json::value::RawValue;
use validator::Validate;

use crate::support::*;

#[derive(Debug, Deserialize, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code)]
struct Order {
    id: Name,
    level: Option<Tightening>,
    is_urgent: Option<bool>,
    note: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "object")]
    #[validate(nested)]
    first_item: Option<Item>,
    #[serde(default, deserialize_with = "list")]
    #[validate(nested)]
    items: Vec<Item>,
}

#[derive(Debug, Deserialize, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Item {
    #[validate(range(max = 9, message = "must be at most 9"))]
    unit_count: u8,
}

fn faults(json: &str) -> Vec<String> {
    let faults = input::read::<Order>(json).err().unwrap_or_default();
    assert_eq!(input::read_until_fault::<Order>(json).err().as_ref(), faults.first(), "{json}");
    faults.into_iter().map(|Fault { pointer, message, .. }| format!("{pointer} {message}")).collect()
}

#[test]
fn a_fault_has_a_pointer_and_says_what_is_expected() {
    let words = "/level must be one of `none`, `metadata`, `redacted`";
    for (fields, expected) in [
        (r#""level": "full""#, words),
        (r#""level": 3"#, words),
        (r#""level": {"a": 1}"#, words),
        (r#""isUrgent": "true""#, "/isUrgent must be true or false"),
        (r#""isUrgent": true, "isUrgent": true"#, "/isUrgent is given twice"),
        (r#""items": {}"#, "/items must be an array"),
        (r#""items": [7]"#, "/items/0 must be an object"),
        (r#""items": [{"unitCount": 1}, {}]"#, "/items/1/unitCount is required"),
        (r#""note": [1e999], "items": [{"unitCount": 256}]"#, "/items/0/unitCount must be a whole number in range"),
        (r#""firstItem": [1]"#, "/firstItem must be an object"),
        (r#""firstItem": {"a/\u007e": 1}"#, "/firstItem/a~1~0 is an unknown field; expected one of `unitCount`"),
    ] {
        assert_eq!(faults(&format!(r#"{{"id": "a", {fields}}}"#))[0], expected);
    }
    assert_eq!(faults(r#"{"id": ""}"#), ["/id must be 1 to 200 characters with no control characters"]);
    assert!(faults(r#"{"id": "\ud800"}"#)[0].starts_with("/id must be well-formed JSON with whole characters"));
}

#[test]
fn nested_rules_are_enforced() {
    assert_eq!(
        faults(r#"{"id": "a", "firstItem": {"unitCount": 10}, "items": [{"unitCount": 9}, {"unitCount": 11}]}"#),
        ["/firstItem/unitCount must be at most 9", "/items/1/unitCount must be at most 9"]
    );
}

#[test]
fn every_invalid_field_is_named_once_and_no_value_is_repeated() {
    const SECRET: &str = "missing field `x`, expected 4711 at line 1";
    let mut random = StdRng::seed_from_u64(13);
    for _ in 0..500 {
        let mut order = json!({"id": "a", "level": "none", "isUrgent": true, "note": {"a": [SECRET]},
            "firstItem": {"unitCount": 1}, "items": [{"unitCount": 1}, {"unitCount": 2}]});
        let mut spoilt = vec!["/id", "/level", "/isUrgent", "/firstItem/unitCount", "/items/1/unitCount"];
        spoilt.retain(|_| random.random_bool(0.4));
        for pointer in &spoilt {
            let values =
                [json!(format!("{SECRET}\n")), json!(4711), json!(-4711.5), json!([SECRET]), json!({SECRET: 1})];
            *order.pointer_mut(pointer).unwrap() = values.choose(&mut random).unwrap().clone();
        }
        let found = faults(&order.to_string());
        assert_eq!(Vec::from_iter(found.iter().map(|fault| fault.split(' ').next().unwrap())), spoilt, "{order}");
        assert!(!found.concat().contains("4711"), "{found:?}");
    }
}

#[test]
fn parameters_are_read_by_the_same_rules() {
    let fault = |query| input::read_query::<Order>(query).unwrap_err().remove(0);
    assert_eq!(input::read_query::<Order>("id=7&isUrgent=true&level=none").unwrap().is_urgent, Some(true));
    assert_eq!(fault("id=a&isUrgent=yes"), Fault::new("/isUrgent", "must be true or false"));
    assert_eq!(fault("id=a&level=full"), Fault::new("/level", "must be one of `none`, `metadata`, `redacted`"));
    assert_eq!(fault("id=a&id=b"), Fault::new("/id", "is given twice"));
    assert_eq!(fault(""), Fault::new("/id", "is required"));
}
