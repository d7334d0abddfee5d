//! `format` of CEL's string extension, for strings, numbers, booleans and null.

use rust_decimal::RoundingStrategy::MidpointNearestEven;

use super::{
    conversions::to_string,
    operands::{as_list, as_number, as_string},
};
use crate::policy::{
    cel_value::Value,
    rules::{
        context::Context,
        unknown::{Result, Unknown},
    },
};

const DEFAULT_PRECISION: u8 = 6;

pub fn format(operands: &[Value], context: &Context) -> Result<Value> {
    let (mut template, mut values) = (as_string(&operands[0])?, as_list(&operands[1])?.iter());
    context.meter.allocate(4 * template.len())?;
    let mut result = String::new();
    while let Some((literal, clause)) = template.split_once('%') {
        result += literal;
        let rest = clause.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
        let precision = match &clause[..clause.len() - rest.len()] {
            "" => DEFAULT_PRECISION,
            written => written.strip_prefix('.').and_then(|digits| digits.parse().ok()).ok_or(Unknown::Unreadable)?,
        };
        let conversion;
        (conversion, template) = rest.split_at_checked(1).ok_or(Unknown::Unreadable)?;
        let text = match conversion {
            "%" => "%".to_owned(),
            _ => convert(values.next().ok_or(Unknown::Missing)?, conversion, precision, context)?,
        };
        context.meter.allocate(text.len())?;
        result += &text;
    }
    context.new_string(&(result + template))
}

fn convert(value: &Value, conversion: &str, precision: u8, context: &Context) -> Result<String> {
    context.meter.charge(500)?;
    let whole = |write: fn(u128) -> String| {
        let decimal = as_number(value)?.decimal();
        let sign = if decimal.is_sign_negative() { "-" } else { "" };
        decimal
            .is_integer()
            .then(|| sign.to_owned() + &write(decimal.mantissa().unsigned_abs()))
            .ok_or(Unknown::OutOfRange)
    };
    match (conversion, value) {
        ("s", Value::Null) => Ok("null".to_owned()),
        ("s", _) => Ok(as_string(&to_string(value, context)?)?.to_owned()),
        ("d", _) => Ok(as_number(value)?.to_string()),
        ("f", _) => {
            let rounded = as_number(value)?.decimal().round_dp_with_strategy(precision.into(), MidpointNearestEven);
            let point = if rounded.scale() == 0 && precision > 0 { "." } else { "" };
            Ok(format!("{rounded}{point}{}", "0".repeat(usize::from(precision) - rounded.scale() as usize)))
        }
        ("b", Value::Bool(flag)) => Ok(u8::from(*flag).to_string()),
        ("b", _) => whole(|it| format!("{it:b}")),
        ("o", _) => whole(|it| format!("{it:o}")),
        ("x", Value::String(text)) => Ok(hex::encode(&**text)),
        ("x", Value::Bytes(bytes)) => Ok(hex::encode(bytes)),
        ("x", _) => whole(|it| format!("{it:x}")),
        ("X", _) => Ok(convert(value, "x", precision, context)?.to_uppercase()),
        _ => Err(Unknown::Unreadable),
    }
}
