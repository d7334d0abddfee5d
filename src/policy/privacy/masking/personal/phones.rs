//! Finds phone numbers. Nearly any digits are a phone number somewhere, so a distinctive format or a label is needed.

use std::{collections::HashMap, ops::RangeInclusive, sync::LazyLock};

use itertools::Itertools;
use phonenumber::{Type, metadata::DATABASE};
use regex::Regex;

use super::context::{BLANK, DASH, NumberContext, digits_of, label};
use crate::policy::privacy::masking::patterns::compile;

/// A phone number has from the digits of a local number up to the most that E.164 allows after a leading `00`.
const DIGITS: RangeInclusive<usize> = 7..=17;

/// Compiles an anchored pattern in which `_` stands for whatever separates two groups of digits.
fn layout(pattern: &str) -> Regex {
    compile(&format!("^(?:{})", pattern.replace('_', &format!("(?:{BLANK}?(?:{DASH}|/){BLANK}?|{BLANK}|\\.)"))))
}

static GROUPS: LazyLock<Regex> =
    LazyLock::new(|| layout(r"(?:\+?[0-9]+|\(\+?[0-9]{1,5}\)_?[0-9]+)(?:(?:_?\([0-9]{1,5}\)_?|_)[0-9]+){0,7}"));
static CALLING_CODE: LazyLock<Regex> = LazyLock::new(|| layout(r"\(?\+|00[1-9][0-9]{0,2}_[0-9(]"));
static EXTENSION: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i-u)^ ?(?:x|ext\.? ?)[0-9]{1,6}"));

static NORTH_AMERICAN: LazyLock<Regex> = LazyLock::new(|| {
    layout(
        r"(?:(?:\+|00)?1_?)?(?:\([2-9][0-9]{2}\)_?[0-9]{3}_|[2-9][0-9]{2}(?:-[0-9]{3}-|\.[0-9]{3}\.| [0-9]{3}-))[0-9]{4}",
    )
});
/// Matches a number with the 0 that most countries dial first, or a North American number with blanks.
static NATIONAL: LazyLock<Regex> = LazyLock::new(|| {
    layout(
        r"(?:\(0[1-9][0-9]{0,3}\)_?|0[1-9][0-9]{0,3}_)[0-9]{2,8}(?:_[0-9]{2,4}){0,3}$|[2-9][0-9]{2} [2-9][0-9]{2} [0-9]{4}$",
    )
});

static OTHER: LazyLock<Regex> = LazyLock::new(|| {
    let others = [
        r"(?:19|20)[0-9]{2}_(?:[01]?[0-9]_[0-3]?[0-9]|(?:19|20)[0-9]{2})(?:$|[^0-9])", // a date, or a span of years
        r"[0-3]?[0-9]_[0-3]?[0-9]_(?:19|20)[0-9]{2}(?:$|[^0-9])|[0-9]{2}[-/.][0-9]{2}[-/.][0-9]{2} ", // a date
        r"\+?(?:[0-9]+\.[0-9]+|[0-9]{1,3}(?:_000)+|[0-9](?:_[0-9]{3}){2})$",           // an amount
        r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}$",                                             // a network address
    ];
    layout(&others.join("|"))
});

/// Matches the labels after which any digits are a phone number.
static NOUN: LazyLock<Regex> = LazyLock::new(|| {
    let nouns = [
        "phones?",
        "tel",
        "t[eé]l[eé](?:ph|f)on[eo]?(?:nummer)?",
        "mobile?",
        "cell(?:phone)?",
        "fax",
        "whatsapp",
        "landline",
        "hotline",
        "msisdn",
        "(?:call|ring|text|reach|contact).(?:me|us|him|her|them)",
        "my.number",
    ];
    label(&nouns, r"at|on|to|me|us|back|now|[0-9]{7,15}(?:,|\ or|\ and)\x20")
});
/// Matches the words after which digits are a phone number if they are written like one.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    let hints = [
        "call(?:s|ed|ing)?",
        "dial(?:l?ed|l?ing)?",
        "ring",
        "(?:text|message)(?:s|e?d)?.(?:to|from|on|at)",
        "sms",
        "answer(?:s|ed|ing)?.(?:on|at)",
        "reach(?:ed|able)?",
        "contact(?:ed)?",
        "office",
        "desk",
        "home",
        "work",
    ];
    label(&hints, "at|on|to|from|me|us|him|her|them|back|my|our|this|the")
});
/// Matches a label that follows the number, as in an e-mail signature.
static HINT_AFTER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)^[ (-]{1,3}(?:phone|mobile|cell|fax|office|home|work) ?(?:$|[^ a-z])"));

/// The lengths of national numbers, by calling code. The `phonenumber` crate's own check compiles patterns under a
/// global lock, which costs milliseconds a number, and it would refuse a mistyped number.
static LENGTHS: LazyLock<HashMap<u16, Vec<u16>>> = LazyLock::new(|| {
    let lengths = DATABASE.iter().flat_map(|region| {
        let kinds = [Type::FixedLine, Type::Mobile, Type::TollFree, Type::Voip];
        let descriptors = kinds.into_iter().filter_map(|kind| region.descriptors().get(kind));
        descriptors.flat_map(|kind| kind.possible_length()).map(|&length| (region.country_code(), length))
    });
    lengths.unique().into_group_map()
});

pub fn phone(context: &NumberContext) -> Option<usize> {
    let groups = GROUPS.find(context.rest).filter(|groups| groups.len() >= *DIGITS.start())?.as_str();
    let north_american =
        || length_at(context, NORTH_AMERICAN.find(groups)?.as_str()).filter(|_| !context.is_reference());
    let international = || {
        let mut readings = CALLING_CODE.is_match(groups).then(|| readings(context, groups))?;
        readings.find(|(number, _)| is_international(number)).map(|(_, length)| length)
    };
    north_american().or_else(international).or_else(|| by_context(context, groups))
}

/// Returns the length of the number with its extension, or `None` if the text does not end a number there.
fn length_at(context: &NumberContext, number: &str) -> Option<usize> {
    let length = number.len() + EXTENSION.find(&context.rest[number.len()..]).map_or(0, |found| found.end());
    context.ends_at(length).then_some(length)
}

/// Returns each way to end the number, longest first. The last groups may be another number, such as a time.
fn readings<'a>(context: &NumberContext, groups: &'a str) -> impl Iterator<Item = (&'a str, usize)> {
    let bytes = groups.as_bytes();
    (1..=bytes.len())
        .rev()
        .filter(|&end| bytes[end - 1].is_ascii_digit() && !bytes.get(end).is_some_and(u8::is_ascii_digit))
        .map(|end| &groups[..end])
        .filter(|number| DIGITS.contains(&number.bytes().filter(u8::is_ascii_digit).count()))
        .filter_map(|number| Some((number, length_at(context, number)?)))
}

/// Finds a number by the words around it. With no country's lengths to go by, it does not look in the middle of other
/// numbers.
fn by_context(context: &NumberContext, groups: &str) -> Option<usize> {
    if context.before.strip_suffix([' ', '/', ':']).is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()))
    {
        return None;
    }
    let (number, length) = readings(context, groups).next().filter(|(number, _)| !OTHER.is_match(number))?;
    let is_written_as_one = (number.starts_with('0') && !number.starts_with("000") && number.len() >= 10)
        || !number.bytes().all(|byte| byte.is_ascii_digit());
    let is_phone = context.follows(&NOUN)
        || (is_written_as_one && (context.follows(&HINT) || HINT_AFTER.is_match(&context.rest[length..])))
        || (is_national(number) && !context.is_reference());
    is_phone.then_some(length)
}

fn is_international(number: &str) -> bool {
    let digits = digits_of(number);
    let digits = digits.strip_prefix("00").filter(|_| !number.contains('+')).unwrap_or(&digits);
    !OTHER.is_match(number)
        && (1..=3).any(|split| {
            let (code, national) = digits.split_at(split);
            let lengths = code.parse().ok().filter(|_| !code.starts_with('0')).and_then(|code| LENGTHS.get(&code));
            // The national part may start with a 0 that is not dialled, as in `+44 (0)20 …`. In Italy the 0 counts.
            let readings = [national, national.strip_prefix('0').unwrap_or(national)];
            lengths.is_some_and(|lengths| readings.iter().any(|national| lengths.contains(&(national.len() as u16))))
        })
}

fn is_national(number: &str) -> bool {
    NATIONAL.is_match(number) && (10..=12).contains(&digits_of(number).len())
}
