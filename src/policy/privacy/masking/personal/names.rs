//! Recognises the names whose values are personal, whether or not those values have a valid format.

use std::sync::LazyLock;

use regex::Regex;

use super::context::{BLANK, DASH, NumberContext, digits_of, label};
use crate::policy::privacy::masking::patterns::compile;

const SECURITY_CODES: &[&str] = &["cv[vc]2?", "card.?(?:security|verification).?(?:code|value)"];
const IDENTIFIERS: &[&str] = &[
    "ssns?",
    "social.?security.?n(?:umbers?|o)",
    "ibans?",
    "credit.?card",
    "card.?n(?:umbers?|um|o)",
    "cc.?num(?:ber)?",
];
/// `mobile`, `cell` and `fax` name other things too, so there the value decides.
const PHONES: &[&str] = &["phones?", "telephones?", "cellphone", "msisdn", "mobile.?n(?:umber|o)", "fax.?n(?:umber|o)"];

static KEY: LazyLock<Regex> = LazyLock::new(|| label(&[SECURITY_CODES, IDENTIFIERS, PHONES].concat(), "[0-9]"));
static NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"^(?-u:[\w .-]){3,40}$"));

static LABELS: LazyLock<[(Regex, Regex, usize); 2]> = LazyLock::new(|| {
    let groups = format!("^[0-9]+(?:(?:{BLANK}|{DASH})[0-9]{{2,6}}){{0,4}}");
    [
        (label(&[SECURITY_CODES, &["security.code"]].concat(), "code"), compile("^[0-9]{3,4}"), 3),
        (label(IDENTIFIERS, "now"), compile(&groups), 9),
    ]
});

pub fn is_personal_key(key: &str) -> bool {
    NAME.is_match(key) && KEY.is_match(key) && key.split(' ').count() <= 3
}

/// Finds a number that follows one of these names. Only a number counts as the value, because `ssn = form.ssn` is code.
pub fn labelled(context: &NumberContext) -> Option<usize> {
    LABELS.iter().find_map(|(name, value, min_digits)| {
        let number = context.whole(value)?;
        (digits_of(number).len() >= *min_digits && context.follows(name)).then_some(number.len())
    })
}
