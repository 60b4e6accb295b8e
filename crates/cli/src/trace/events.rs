//! Streams the events of a Chrome trace, in either of its forms: a list, or an object that has one.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Hands each event to `take`, and returns whether the trace was cut short after some of them.
pub fn for_each_event<'a, E: Deserialize<'a>>(
    json: &'a [u8],
    take: impl FnMut(E) -> anyhow::Result<()>,
) -> anyhow::Result<bool> {
    // A cut may fall inside a character.
    let json = match std::str::from_utf8(json) {
        Err(error) if error.error_len().is_none() => {
            std::str::from_utf8(&json[..error.valid_up_to()])?
        }
        other => other?,
    };
    let mut parser = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'));
    let mut events = Events { take, count: 0, event: PhantomData };
    match (&mut events).deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(false),
        Err(error) if error.is_eof() && events.count > 0 => Ok(true),
        Err(error) => Err(error.into()),
    }
}

struct Events<F, E> {
    take: F,
    count: u64,
    event: PhantomData<E>,
}

impl<'a, E: Deserialize<'a>, F: FnMut(E) -> anyhow::Result<()>> DeserializeSeed<'a>
    for &mut Events<F, E>
{
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a, E: Deserialize<'a>, F: FnMut(E) -> anyhow::Result<()>> Visitor<'a> for &mut Events<F, E> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of trace events")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(event) = list.next_element()? {
            (self.take)(event).map_err(de::Error::custom)?;
            self.count += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        let mut found = false;
        while let Some(key) = object.next_key::<String>()? {
            if key == "traceEvents" {
                object.next_value_seed(&mut *self)?;
                found = true;
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        if found { Ok(()) } else { Err(de::Error::missing_field("traceEvents")) }
    }
}
