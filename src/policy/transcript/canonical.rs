//! Writes canonical JSON as in RFC 8785, except that numbers keep their digits. The RFC would round them to doubles,
//! and so give two different amounts or account numbers the same form.

use itertools::Itertools;
use serde_json::Value;

use super::json::Json;
use crate::policy::cel_value::DecimalText;

/// Returns the canonical form of `json`, which must be of bounded depth and have only finite numbers.
pub fn canonical(json: Json) -> String {
    next_value(&mut json.tokens()).unwrap_or_default()
}

/// Returns the canonical form of the next value, or `None` at the end of an array.
fn next_value<'a>(tokens: &mut impl Iterator<Item = Json<'a>>) -> Option<String> {
    let token = tokens.next()?;
    Some(match token.source() {
        "]" => return None,
        "[" => format!("[{}]", std::iter::from_fn(|| next_value(tokens)).join(",")),
        "{" => {
            let fields = std::iter::from_fn(|| Some((tokens.next()?.string()?, next_value(tokens)?)));
            let sorted = fields.sorted_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            format!("{{{}}}", sorted.map(|(key, value)| format!("{}:{value}", Value::from(key))).join(","))
        }
        word @ ("true" | "false" | "null") => word.to_owned(),
        digits => token.string().map_or_else(|| number(digits), |text| Value::from(text).to_string()),
    })
}

/// A whole number that is written out in full stays so, however long it is.
fn number(digits: &str) -> String {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole != "-0" && !whole.contains(['e', 'E']) && fraction.bytes().all(|digit| digit == b'0') {
        return whole.to_owned();
    }
    DecimalText::parse(digits).map_or_else(|| digits.to_owned(), |number| number.to_string())
}
