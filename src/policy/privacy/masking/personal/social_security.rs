//! Finds US social security numbers. They have no check digit, so without a label only their usual format counts.

use std::sync::LazyLock;

use regex::Regex;

use super::context::{BLANK, DASH, Place, digits_of};
use crate::policy::privacy::masking::patterns::compile;

static USUAL: LazyLock<Regex> = LazyLock::new(|| compile(&format!("^[0-9]{{3}}{DASH}[0-9]{{2}}{DASH}[0-9]{{4}}")));
static LOOSE: LazyLock<Regex> =
    LazyLock::new(|| compile(&"^[0-9]{3}_[0-9]{2}_[0-9]{4}".replace('_', &format!(r"(?:{BLANK}|{DASH}|\.)?"))));
static NEARBY: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)(?:^|[^a-z])(?:ssns?|social.?security)(?:[^a-z](?s:.){0,30})?$"));

pub fn number(place: &Place) -> Option<usize> {
    let number = place.whole(&LOOSE)?;
    let is_plain = USUAL.is_match(number) && can_be_issued(&digits_of(number)) && !place.is_reference();
    (is_plain || place.follows(&NEARBY)).then_some(number.len())
}

/// Numbers from 900 on are accepted too. They are taxpayer numbers, which are just as personal.
fn can_be_issued(digits: &str) -> bool {
    !matches!(&digits[..3], "000" | "666") && &digits[3..5] != "00" && &digits[5..] != "0000"
}
