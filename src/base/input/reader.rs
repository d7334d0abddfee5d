//! Wraps a deserializer so that errors arrive as [`ReadError`]s, with the [`PathTracker`] left where they occurred. It
//! is slow, so request bodies go through it only after a plain parse has failed.

use std::{borrow::Cow, fmt};

use serde::de::{
    self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
    value::{BorrowedStrDeserializer, MapAccessDeserializer, StrDeserializer},
};

use super::{
    error::{ExpectedShape, ReadError},
    tracker::{Mark, PathTracker},
};

/// Wraps a parser, or the seed that is about to be given one.
pub(super) struct TrackingReader<'t, T>(pub T, pub &'t PathTracker);

/// Implements `deserialize_*` methods. Most ask the parser for whatever value comes next, so that a mismatch is found
/// by the target type, which raises a [`ReadError`], and not by the parser.
macro_rules! delegate_to_parser {
    ($($method:ident($($name:ident: $type:ty),*) => $parse:ident($($forwarded:ident)?), $wanted:expr;)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, ReadError> {
            let Self(parser, tracker) = self;
            parser.$parse($($forwarded,)? ForwardingVisitor { visitor, wanted: $wanted, tracker }).map_err(|_| tracker.recover())
        }
    )+};
    ($wanted:ident: $($method:ident)+) => { delegate_to_parser! { $($method() => deserialize_any(), ExpectedShape::$wanted;)+ } };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for TrackingReader<'_, D> {
    type Error = ReadError;

    delegate_to_parser!(Anything: deserialize_any deserialize_unit deserialize_identifier);
    delegate_to_parser!(Flag: deserialize_bool);
    delegate_to_parser!(Integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    delegate_to_parser!(Integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    delegate_to_parser!(Number: deserialize_f32 deserialize_f64);
    delegate_to_parser!(Text: deserialize_char deserialize_str deserialize_string);
    delegate_to_parser!(Array: deserialize_seq);
    delegate_to_parser!(Object: deserialize_map);
    delegate_to_parser! {
        deserialize_struct(_name: &'static str, _fields: Names) => deserialize_any(), ExpectedShape::Object;
        deserialize_enum(_name: &'static str, words: Names) => deserialize_any(), ExpectedShape::Word(words);
        deserialize_tuple(_length: usize) => deserialize_any(), ExpectedShape::Array;
        deserialize_tuple_struct(_name: &'static str, _length: usize) => deserialize_any(), ExpectedShape::Array;
        deserialize_unit_struct(_name: &'static str) => deserialize_any(), ExpectedShape::Anything;
        deserialize_newtype_struct(name: &'static str) => deserialize_newtype_struct(name), ExpectedShape::Anything;
        deserialize_option() => deserialize_option(), ExpectedShape::Anything;
        deserialize_bytes() => deserialize_bytes(), ExpectedShape::Text;
        deserialize_byte_buf() => deserialize_byte_buf(), ExpectedShape::Text;
        deserialize_ignored_any() => deserialize_ignored_any(), ExpectedShape::Anything;
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for TrackingReader<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        let Self(seed, tracker) = self;
        seed.deserialize(TrackingReader(parser, tracker)).map_err(|error| tracker.send(error))
    }
}

/// Forwards a value from the parser to the target type's visitor.
struct ForwardingVisitor<'t, V> {
    visitor: V,
    wanted: ExpectedShape,
    tracker: &'t PathTracker,
}

impl<'t, V> ForwardingVisitor<'t, V> {
    fn forward<T, E: de::Error>(self, visit: impl FnOnce(V, &'t PathTracker) -> Result<T, ReadError>) -> Result<T, E> {
        visit(self.visitor, self.tracker).map_err(|error| self.tracker.send(self.wanted.explain(error)))
    }

    /// Notes that the value has this shape. If that is the expected one, any later mismatch is about something inside
    /// it.
    fn with_shape(self, shape: ExpectedShape) -> Self {
        Self { wanted: if self.wanted == shape { ExpectedShape::Anything } else { self.wanted }, ..self }
    }

    fn forward_text<'de, E: de::Error>(
        self,
        text: &str,
        as_it_is: impl FnOnce(V) -> Result<V::Value, ReadError>,
    ) -> Result<V::Value, E>
    where
        V: Visitor<'de>,
    {
        let wanted = self.wanted;
        self.forward(|visitor, tracker| match (wanted, tracker.is_textual) {
            (ExpectedShape::Word(_), _) => visitor.visit_enum(StrDeserializer::new(text)),
            (ExpectedShape::Flag, true) if let Ok(flag) = text.parse() => visitor.visit_bool(flag),
            (ExpectedShape::Integer, true) if let Ok(number) = text.parse() => visitor.visit_i64(number),
            (ExpectedShape::Number, true) if let Ok(number) = text.parse() => visitor.visit_f64(number),
            _ => as_it_is(visitor),
        })
    }
}

macro_rules! forward_visits {
    ($($method:ident($($value:ident: $type:ty)?))+) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.forward(|visitor, _| visitor.$method($($value)?))
        }
    )+};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for ForwardingVisitor<'_, V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.visitor.expecting(formatter)
    }

    forward_visits! {
        visit_unit() visit_none() visit_bool(flag: bool) visit_i64(number: i64) visit_u64(number: u64)
        visit_f64(number: f64) visit_bytes(bytes: &[u8]) visit_borrowed_bytes(bytes: &'de [u8])
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.forward_text(text, |visitor| visitor.visit_str(text))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.forward_text(text, |visitor| visitor.visit_borrowed_str(text))
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.forward(|visitor, tracker| visitor.visit_some(TrackingReader(parser, tracker)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.forward(|visitor, tracker| visitor.visit_newtype_struct(TrackingReader(parser, tracker)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, source: A) -> Result<V::Value, A::Error> {
        self.with_shape(ExpectedShape::Array)
            .forward(|visitor, tracker| visitor.visit_seq(Children::new(source, tracker)))
    }

    fn visit_map<A: MapAccess<'de>>(self, source: A) -> Result<V::Value, A::Error> {
        let fields = Children::new(source, self.tracker);
        match self.wanted {
            ExpectedShape::Word(_) => self.forward(|visitor, tracker| {
                let (start, word) = (tracker.mark(), visitor.visit_enum(MapAccessDeserializer::new(fields)));
                // Only an enum with data is an object. For a plain word, the object itself is the fault.
                word.inspect_err(|error| {
                    if matches!(error, ReadError::Mismatch(_)) {
                        tracker.return_to(start)
                    }
                })
            }),
            _ => self.with_shape(ExpectedShape::Object).forward(|visitor, _| visitor.visit_map(fields)),
        }
    }
}

/// Iterates over the entries of an array or the fields of an object. An error leaves the tracker where it occurred.
struct Children<'t, A> {
    source: A,
    tracker: &'t PathTracker,
    parent: Mark,
    index: usize,
}

impl<'t, A> Children<'t, A> {
    fn new(source: A, tracker: &'t PathTracker) -> Self {
        Self { source, tracker, parent: tracker.mark(), index: 0 }
    }

    fn leave<T, E>(&self, child: Result<T, E>) -> Result<T, ReadError> {
        child.inspect(|_| self.tracker.return_to(self.parent)).map_err(|_| self.tracker.recover())
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Children<'_, A> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ReadError> {
        self.tracker.enter_entry(self.index);
        self.index += 1;
        let entry = self.source.next_element_seed(TrackingReader(seed, self.tracker));
        self.leave(entry)
    }
}

/// A field's name, which a type may want to borrow.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Children<'_, A> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ReadError> {
        while let Some(Key(name)) = self.source.next_key().map_err(|_| ReadError::Malformed)? {
            self.tracker.enter_field(&name);
            if !self.tracker.is_at_skipped_field() {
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

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ReadError> {
        let value = self.source.next_value_seed(TrackingReader(seed, self.tracker));
        self.leave(value)
    }
}
