//! Parses the values of settings. Each error completes the sentence "the key is set to this, but …".

use std::{fmt::Display, num::IntErrorKind, str::FromStr};

use chrono_tz::Tz;
use itertools::Itertools;
use strum::VariantArray;

use super::last_good::Safety;
use crate::{
    base::vocabulary::{Enforcement, PrivacyLevel, TrustLevel},
    policy::retention::ContentDays,
};

/// The value of a fail-safe key. `read` must accept whatever `Display` writes.
pub(super) trait FailSafeValue: Safety + Display {
    fn read(text: &str) -> Result<Self, String>;
}

macro_rules! read_by {
    ($($value:ty: $read:expr),+) => {$(
        impl FailSafeValue for $value {
            fn read(text: &str) -> Result<Self, String> {
                $read(text)
            }
        }
    )+};
}

read_by!(PrivacyLevel: word, Enforcement: word, TrustLevel: word, bool: switch, ContentDays: content_days);

fn content_days(text: &str) -> Result<ContentDays, String> {
    let days = if text.eq_ignore_ascii_case(ContentDays::UNSET) { 0 } else { days(text, 0)? };
    Ok(ContentDays((days > 0).then_some(days)))
}

pub(super) fn word<T: FromStr + VariantArray + Display>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("it must be one of {}", T::VARIANTS.iter().join(", ")))
}

pub(super) fn days(text: &str, min: i64) -> Result<i64, String> {
    match text.parse::<i64>() {
        Ok(days) if days >= min => Ok(days),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow && !text.contains(|c: char| c > '9' || c == '.') => {
            Ok(i64::MAX)
        }
        _ => Err(format!("it must be whole days, {min} or more")),
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "on" | "yes" => Ok(true),
        "false" | "0" | "off" | "no" => Ok(false),
        _ => Err("it must be true or false, 1 or 0, on or off, yes or no".into()),
    }
}

pub(super) fn time_zone(text: &str) -> Result<Tz, String> {
    Tz::from_str_insensitive(text).map_err(|_| "it must be an IANA time zone such as Europe/Berlin".into())
}
