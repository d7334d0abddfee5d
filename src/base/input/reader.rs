//! Wraps a deserializer so that errors arrive as [`ReadError`]s, with the [`PathTracker`] left where they occurred. It
//! is slow, so request bodies go through it only after a plain parse has failed.

use std::{borrow::Cow, fmt};

use serde::de::{
    self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
    value::{BorrowedStrDeserializer, MapAccessDeserializer, StrDeserializer},
};

use super::{
    error::{Flaw, Wanted},
    tracker::{Mark, Trail},
};

/// Wraps a parser, or the seed that is about to be given one.
pub(super) struct Reader<'t, T>(pub T, pub &'t Trail);

/// Implements `deserialize_*` methods. Most ask the parser for whatever value comes next, so that a mismatch is found
/// by the target type, which raises a [`ReadError`], and not by the parser.
macro_rules! ask_parser {
    ($($method:ident($($name:ident: $type:ty),*) => $parse:ident($($passed:ident)?), $wanted:expr;)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Flaw> {
            let Self(parser, trail) = self;
            parser.$parse($($passed,)? Relay { visitor, wanted: $wanted, trail }).map_err(|_| trail.recover())
        }
    )+};
    ($wanted:ident: $($method:ident)+) => { ask_parser! { $($method() => deserialize_any(), Wanted::$wanted;)+ } };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Reader<'_, D> {
    type Error = Flaw;

    ask_parser!(Anything: deserialize_any deserialize_unit deserialize_identifier);
    ask_parser!(Flag: deserialize_bool);
    ask_parser!(Integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    ask_parser!(Integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    ask_parser!(Number: deserialize_f32 deserialize_f64);
    ask_parser!(Text: deserialize_char deserialize_str deserialize_string);
    ask_parser!(Array: deserialize_seq);
    ask_parser!(Object: deserialize_map);
    ask_parser! {
        deserialize_struct(_name: &'static str, _fields: Names) => deserialize_any(), Wanted::Object;
        deserialize_enum(_name: &'static str, words: Names) => deserialize_any(), Wanted::Word(words);
        deserialize_tuple(_length: usize) => deserialize_any(), Wanted::Array;
        deserialize_tuple_struct(_name: &'static str, _length: usize) => deserialize_any(), Wanted::Array;
        deserialize_unit_struct(_name: &'static str) => deserialize_any(), Wanted::Anything;
        deserialize_newtype_struct(name: &'static str) => deserialize_newtype_struct(name), Wanted::Anything;
        deserialize_option() => deserialize_option(), Wanted::Anything;
        deserialize_bytes() => deserialize_bytes(), Wanted::Text;
        deserialize_byte_buf() => deserialize_byte_buf(), Wanted::Text;
        deserialize_ignored_any() => deserialize_ignored_any(), Wanted::Anything;
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Reader<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        let Self(seed, trail) = self;
        seed.deserialize(Reader(parser, trail)).map_err(|flaw| trail.send(flaw))
    }
}

/// Forwards a value from the parser to the target type's visitor.
struct Relay<'t, V> {
    visitor: V,
    wanted: Wanted,
    trail: &'t Trail,
}

impl<'t, V> Relay<'t, V> {
    fn pass<T, E: de::Error>(self, visit: impl FnOnce(V, &'t Trail) -> Result<T, Flaw>) -> Result<T, E> {
        visit(self.visitor, self.trail).map_err(|flaw| self.trail.send(self.wanted.explain(flaw)))
    }

    /// Notes that the value has this shape. If that is the expected one, any later mismatch is about something inside
    /// it.
    fn having(self, shape: Wanted) -> Self {
        Self { wanted: if self.wanted == shape { Wanted::Anything } else { self.wanted }, ..self }
    }

    fn pass_text<'de, E: de::Error>(
        self,
        text: &str,
        as_it_is: impl FnOnce(V) -> Result<V::Value, Flaw>,
    ) -> Result<V::Value, E>
    where
        V: Visitor<'de>,
    {
        let wanted = self.wanted;
        self.pass(|visitor, trail| match (wanted, trail.is_textual) {
            (Wanted::Word(_), _) => visitor.visit_enum(StrDeserializer::new(text)),
            (Wanted::Flag, true) if let Ok(flag) = text.parse() => visitor.visit_bool(flag),
            (Wanted::Integer, true) if let Ok(number) = text.parse() => visitor.visit_i64(number),
            (Wanted::Number, true) if let Ok(number) = text.parse() => visitor.visit_f64(number),
            _ => as_it_is(visitor),
        })
    }
}

macro_rules! pass_on {
    ($($method:ident($($value:ident: $type:ty)?))+) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.pass(|visitor, _| visitor.$method($($value)?))
        }
    )+};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Relay<'_, V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.visitor.expecting(formatter)
    }

    pass_on! {
        visit_unit() visit_none() visit_bool(flag: bool) visit_i64(number: i64) visit_u64(number: u64)
        visit_f64(number: f64) visit_bytes(bytes: &[u8]) visit_borrowed_bytes(bytes: &'de [u8])
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.pass_text(text, |visitor| visitor.visit_str(text))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.pass_text(text, |visitor| visitor.visit_borrowed_str(text))
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.pass(|visitor, trail| visitor.visit_some(Reader(parser, trail)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.pass(|visitor, trail| visitor.visit_newtype_struct(Reader(parser, trail)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, source: A) -> Result<V::Value, A::Error> {
        self.having(Wanted::Array).pass(|visitor, trail| visitor.visit_seq(Children::new(source, trail)))
    }

    fn visit_map<A: MapAccess<'de>>(self, source: A) -> Result<V::Value, A::Error> {
        let fields = Children::new(source, self.trail);
        match self.wanted {
            Wanted::Word(_) => self.pass(|visitor, trail| {
                let (start, word) = (trail.mark(), visitor.visit_enum(MapAccessDeserializer::new(fields)));
                // Only an enum with data is an object. For a plain word, the object itself is the fault.
                word.inspect_err(|flaw| {
                    if matches!(flaw, Flaw::Mismatch(_)) {
                        trail.return_to(start)
                    }
                })
            }),
            _ => self.having(Wanted::Object).pass(|visitor, _| visitor.visit_map(fields)),
        }
    }
}

/// Iterates over the entries of an array or the fields of an object. An error leaves the tracker where it occurred.
struct Children<'t, A> {
    source: A,
    trail: &'t Trail,
    parent: Mark,
    index: usize,
}

impl<'t, A> Children<'t, A> {
    fn new(source: A, trail: &'t Trail) -> Self {
        Self { source, trail, parent: trail.mark(), index: 0 }
    }

    fn leave<T, E>(&self, child: Result<T, E>) -> Result<T, Flaw> {
        child.inspect(|_| self.trail.return_to(self.parent)).map_err(|_| self.trail.recover())
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Children<'_, A> {
    type Error = Flaw;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Flaw> {
        self.trail.enter_entry(self.index);
        self.index += 1;
        let entry = self.source.next_element_seed(Reader(seed, self.trail));
        self.leave(entry)
    }
}

/// A field's name, which a type may want to borrow.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Children<'_, A> {
    type Error = Flaw;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Flaw> {
        while let Some(Key(name)) = self.source.next_key().map_err(|_| Flaw::Malformed)? {
            self.trail.enter_field(&name);
            if !self.trail.is_at_skipped_field() {
                return match name {
                    Cow::Borrowed(name) => seed.deserialize(BorrowedStrDeserializer::new(name)),
                    Cow::Owned(name) => seed.deserialize(StrDeserializer::new(&name)),
                }
                .map(Some);
            }
            let skipped = self.source.next_value::<IgnoredAny>();
            self.leave(skipped)?;
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Flaw> {
        let value = self.source.next_value_seed(Reader(seed, self.trail));
        self.leave(value)
    }
}
