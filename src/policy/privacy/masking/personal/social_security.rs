//! Finds US social security numbers. They have no check digit, so without a label only their usual format counts.

use std::sync::LazyLock;

use regex::Regex;

use super::context::{BLANK, DASH, NumberContext, digits_of};
use crate::policy::privacy::masking::patterns::compile;

static STANDARD_FORMAT: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("^[0-9]{{3}}{DASH}[0-9]{{2}}{DASH}[0-9]{{4}}")));
static LOOSE_FORMAT: LazyLock<Regex> =
    LazyLock::new(|| compile(&"^[0-9]{3}_[0-9]{2}_[0-9]{4}".replace('_', &format!(r"(?:{BLANK}|{DASH}|\.)?"))));
static NEARBY: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)(?:^|[^a-z])(?:ssns?|social.?security)(?:[^a-z](?s:.){0,30})?$"));

pub fn number(context: &NumberContext) -> Option<usize> {
    let number = context.whole(&LOOSE_FORMAT)?;
    let is_plain = STANDARD_FORMAT.is_match(number) && can_be_issued(&digits_of(number)) && !context.is_reference();
    (is_plain || context.follows(&NEARBY)).then_some(number.len())
}

/// Numbers from 900 on are accepted too. They are taxpayer numbers, which are just as personal.
fn can_be_issued(digits: &str) -> bool {
    !matches!(&digits[..3], "000" | "666") && &digits[3..5] != "00" && &digits[5..] != "0000"
}
