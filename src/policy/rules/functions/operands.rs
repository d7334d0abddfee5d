//! Takes an operand as the type that a function needs.

use crate::policy::{
    cel_value::{Number, Value},
    rules::unknown::{Result, Unknown},
};

pub fn as_bool(value: &Value) -> Result<bool> {
    if let Value::Bool(flag) = value { Ok(*flag) } else { Err(Unknown::WrongType) }
}

pub fn as_string(value: &Value) -> Result<&str> {
    value.as_str().ok_or(Unknown::WrongType)
}

pub fn as_list(value: &Value) -> Result<&[Value]> {
    if let Value::List(items) = value { Ok(items) } else { Err(Unknown::WrongType) }
}

pub fn as_number(value: &Value) -> Result<Number> {
    match value {
        Value::Number(number) => Ok(*number),
        Value::OversizedNumber => Err(Unknown::OutOfRange),
        _ => Err(Unknown::WrongType),
    }
}

pub fn as_integer(value: &Value) -> Result<i64> {
    as_number(value)?.to_i64().ok_or(Unknown::OutOfRange)
}

pub fn as_index(value: &Value) -> Result<usize> {
    as_integer(value)?.try_into().map_err(|_| Unknown::OutOfRange)
}
