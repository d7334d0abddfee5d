//! Reads OTLP's protobuf form in place. Decoding it whole would copy every prompt, and two bytes can
//! declare a span that then takes hundreds.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::{
    export::Export,
    span::{Attributes, Scope, Span, Value},
};
use crate::api::http::{Code, Problem, Result};

const STATUS_ERROR: u64 = 2;

#[derive(Clone, Copy)]
enum Wire<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn broken() -> Problem {
    Code::Unparsable.because("The body is not OTLP: it is no valid protobuf message.")
}

fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u32, Wire<'a>)> {
    let (number, wire_type) = decode_key(message).ok()?;
    let value = match wire_type {
        WireType::Varint => Wire::Number(decode_varint(message).ok()?),
        WireType::SixtyFourBit => Wire::Number(u64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => Wire::Number(u32::from_le_bytes(message.split_off(..4)?.try_into().ok()?).into()),
        WireType::LengthDelimited => {
            let length = decode_varint(message).ok()?.try_into().ok()?;
            Wire::Bytes(message.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, value))
}

fn each_field<'a>(mut message: &'a [u8], mut read: impl FnMut(u32, Wire<'a>) -> Result<()>) -> Result<()> {
    while !message.is_empty() {
        let (number, value) = next_field(&mut message).ok_or_else(broken)?;
        read(number, value)?;
    }
    Ok(())
}

/// Each text or nested message with this field number.
fn each<'a>(message: &'a [u8], wanted: u32, mut read: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
    each_field(message, |number, value| match value {
        Wire::Bytes(bytes) if number == wanted => read(bytes),
        _ => Ok(()),
    })
}

/// Empty if the message has none.
fn last(message: &[u8], wanted: u32) -> Result<&[u8]> {
    let mut found = &[][..];
    each(message, wanted, |bytes| {
        found = bytes;
        Ok(())
    })?;
    Ok(found)
}

/// The numbers are those of `opentelemetry/proto/trace/v1/trace.proto`.
pub fn read(request: &[u8]) -> Result<Export> {
    let mut export = Export::default();
    each(request, 1, |resource_spans| {
        let mut resource = Attributes::default();
        each(last(resource_spans, 1)?, 1, |pair| attribute(pair, &mut resource))?;
        each(resource_spans, 2, |scope_spans| {
            let scope = Scope::new(&String::from_utf8_lossy(last(last(scope_spans, 1)?, 1)?), &resource);
            each(scope_spans, 2, |message| export.add(&span(message)?, &scope))
        })
    })?;
    Ok(export)
}

fn span(message: &[u8]) -> Result<Span<'_>> {
    let mut span = Span::default();
    each_field(message, |number, value| {
        match (number, value) {
            (1, Wire::Bytes(id)) => span.trace = id.try_into().ok(),
            (2, Wire::Bytes(id)) => span.id = id.try_into().ok(),
            (4, Wire::Bytes(id)) => span.parent = id.try_into().ok(),
            (7, Wire::Number(time)) => span.start = time,
            (8, Wire::Number(time)) => span.end = time,
            (9, Wire::Bytes(pair)) => attribute(pair, &mut span.attributes)?,
            (15, Wire::Bytes(status)) => each_field(status, |number, value| {
                span.has_error_status |= matches!((number, value), (3, Wire::Number(STATUS_ERROR)));
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(span)
}

fn attribute<'a>(pair: &'a [u8], attributes: &mut Attributes<'a>) -> Result<()> {
    attributes.offer(str::from_utf8(last(pair, 1)?).unwrap_or_default(), || {
        match next_field(&mut last(pair, 2).ok()?)? {
            (1, Wire::Bytes(text)) => Some(Value::Text(str::from_utf8(text).ok()?.into())),
            (3, Wire::Number(bits)) => Some(Value::Whole(bits.cast_signed())),
            (4, Wire::Number(bits)) => Some(Value::Number(f64::from_bits(bits))),
            _ => None,
        }
    });
    Ok(())
}
