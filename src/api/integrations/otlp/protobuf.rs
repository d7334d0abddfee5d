//! Reads OTLP's protobuf encoding without copying. Decoding a whole message would copy every prompt, and two bytes of
//! input can declare a span that takes hundreds of bytes in memory.

use chrono::{DateTime, Utc};
use prost::encoding::{WireType, decode_key, decode_varint};

use super::{
    dialects::EVENT_NAME_FIELD,
    export::Export,
    span::{Attributes, Scope, Signal, Span, Value},
};
use crate::api::http::{Code, Problem, Result};

const STATUS_ERROR: u64 = 2;

#[derive(Clone, Copy)]
enum WireValue<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn malformed() -> Problem {
    Code::Unparsable.because("The body is not OTLP: it is not a valid protobuf message.")
}

fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u32, WireValue<'a>)> {
    let (number, wire_type) = decode_key(message).ok()?;
    let value = match wire_type {
        WireType::Varint => WireValue::Number(decode_varint(message).ok()?),
        WireType::SixtyFourBit => WireValue::Number(u64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => {
            WireValue::Number(u32::from_le_bytes(message.split_off(..4)?.try_into().ok()?).into())
        }
        WireType::LengthDelimited => {
            let length = decode_varint(message).ok()?.try_into().ok()?;
            WireValue::Bytes(message.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, value))
}

fn for_each_field<'a>(mut message: &'a [u8], mut read: impl FnMut(u32, WireValue<'a>) -> Result<()>) -> Result<()> {
    while !message.is_empty() {
        let (number, value) = next_field(&mut message).ok_or_else(malformed)?;
        read(number, value)?;
    }
    Ok(())
}

/// Calls `read` with each string or nested message that has the field number `wanted`.
fn for_each_bytes<'a>(message: &'a [u8], wanted: u32, mut read: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
    for_each_field(message, |number, value| match value {
        WireValue::Bytes(bytes) if number == wanted => read(bytes),
        _ => Ok(()),
    })
}

/// Returns the last string or nested message with the field number `wanted`, or an empty slice if there is none.
fn last_bytes(message: &[u8], wanted: u32) -> Result<&[u8]> {
    let mut found = &[][..];
    for_each_bytes(message, wanted, |bytes| {
        found = bytes;
        Ok(())
    })?;
    Ok(found)
}

/// Reads an export request. The field numbers are those of OpenTelemetry's `trace.proto` and `logs.proto`, which agree
/// down to the single span or record.
pub fn read(request: &[u8], signal: Signal, now: DateTime<Utc>) -> Result<Export> {
    let mut export = Export::new(now);
    for_each_bytes(request, 1, |resource_spans| {
        let mut resource = Attributes::default();
        for_each_bytes(last_bytes(resource_spans, 1)?, 1, |pair| attribute(pair, &mut resource))?;
        for_each_bytes(resource_spans, 2, |scope_spans| {
            let scope = Scope::new(&String::from_utf8_lossy(last_bytes(last_bytes(scope_spans, 1)?, 1)?), &resource);
            for_each_bytes(scope_spans, 2, |message| match signal {
                Signal::Traces => export.add(&span(message)?, &scope),
                Signal::Logs => export.add_log_record(&log_record(message)?, &scope),
            })
        })
    })?;
    Ok(export)
}

fn span(message: &[u8]) -> Result<Span<'_>> {
    let mut span = Span::default();
    for_each_field(message, |number, value| {
        match (number, value) {
            (1, WireValue::Bytes(id)) => span.trace = id.try_into().ok(),
            (2, WireValue::Bytes(id)) => span.id = id.try_into().ok(),
            (4, WireValue::Bytes(id)) => span.parent = id.try_into().ok(),
            (7, WireValue::Number(time)) => span.start = time,
            (8, WireValue::Number(time)) => span.end = time,
            (9, WireValue::Bytes(pair)) => attribute(pair, &mut span.attributes)?,
            (15, WireValue::Bytes(status)) => for_each_field(status, |number, value| {
                span.has_error_status |= matches!((number, value), (3, WireValue::Number(STATUS_ERROR)));
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(span)
}

/// Reads a log record. One without a time of its own gets the time at which it was observed.
fn log_record(message: &[u8]) -> Result<Span<'_>> {
    let (mut record, mut observed) = (Span::default(), 0);
    for_each_field(message, |number, value| {
        match (number, value) {
            (1, WireValue::Number(time)) => record.end = time,
            (11, WireValue::Number(time)) => observed = time,
            (12, WireValue::Bytes(name)) => {
                record.attributes.offer(EVENT_NAME_FIELD, || Some(Value::Text(str::from_utf8(name).ok()?.into())));
            }
            (6, WireValue::Bytes(pair)) => attribute(pair, &mut record.attributes)?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(Span { end: if record.end == 0 { observed } else { record.end }, ..record })
}

fn attribute<'a>(pair: &'a [u8], attributes: &mut Attributes<'a>) -> Result<()> {
    attributes.offer(str::from_utf8(last_bytes(pair, 1)?).unwrap_or_default(), || {
        match next_field(&mut last_bytes(pair, 2).ok()?)? {
            (1, WireValue::Bytes(text)) => Some(Value::Text(str::from_utf8(text).ok()?.into())),
            (3, WireValue::Number(bits)) => Some(Value::Integer(bits.cast_signed())),
            (4, WireValue::Number(bits)) => Some(Value::Number(f64::from_bits(bits))),
            _ => None,
        }
    });
    Ok(())
}
