//! JSON that is put together by hand, since a traced program goes only as fast as it is written.

use super::Share;

/// Appends each part to the text, in its JSON form.
macro_rules! put {
    ($text:expr, $($part:expr),+) => {{
        let text: &mut Vec<u8> = $text;
        $(Json::put(&$part, text);)+
    }};
}
pub(super) use put;

pub(super) trait Json {
    fn put(&self, text: &mut Vec<u8>);
}

/// Punctuation and keys, which go in as they are. Users' text is [`Quoted`].
impl Json for &'static str {
    #[inline]
    fn put(&self, text: &mut Vec<u8>) {
        text.extend_from_slice(self.as_bytes());
    }
}

pub(super) struct Quoted<'a>(pub &'a str);

impl Json for Quoted<'_> {
    fn put(&self, text: &mut Vec<u8>) {
        serde_json::to_writer(text, self.0).expect("a string can be written to memory");
    }
}

/// Nanoseconds, written exactly as the format's microseconds.
pub(super) struct Micros(pub u64);

impl Json for Micros {
    fn put(&self, text: &mut Vec<u8>) {
        (self.0 / 1000).put(text);
        text.push(b'.');
        text.extend([100, 10, 1].map(|place| b'0' + (self.0 / place % 10) as u8));
    }
}

macro_rules! json_numbers {
    ($($type:ty),+) => {$(
        impl Json for $type {
            #[inline]
            fn put(&self, text: &mut Vec<u8>) {
                text.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
            }
        }
    )+};
}

json_numbers!(u16, u32, u64, usize);

impl<T: Json> Json for [T] {
    fn put(&self, text: &mut Vec<u8>) {
        text.push(b'[');
        for (place, item) in self.iter().enumerate() {
            text.extend((place > 0).then_some(b','));
            item.put(text);
        }
        text.push(b']');
    }
}

impl Json for bool {
    fn put(&self, text: &mut Vec<u8>) {
        put!(text, if *self { "true" } else { "false" });
    }
}

impl Json for std::ops::Range<u32> {
    fn put(&self, text: &mut Vec<u8>) {
        put!(text, [self.start, self.end][..]);
    }
}

impl Json for Share {
    fn put(&self, text: &mut Vec<u8>) {
        let (start, duration) = (Micros(self.start_ns()), Micros(self.end_ns() - self.start_ns()));
        put!(text, "[", self.worker(), ",", start, ",", duration, ",", self.workgroups(), "]");
    }
}
