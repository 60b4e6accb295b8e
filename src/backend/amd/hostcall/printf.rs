//! A kernel's `printf`, by the C library's.
//!
//! It arrives as words: the format, and then each argument. A string is its bytes and a null, padded to
//! whole words, and anything else is one word.

use std::ffi::{CStr, CString, c_int};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Output,
    Error,
}

/// Writes to the C library's stream, so as to follow what the program has printed there.
pub(super) fn write(stream: Stream, text: &[u8]) -> bool {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        static mut stderr: *mut libc::FILE;
    }
    // SAFETY: the C library keeps both streams, and locks one for each call.
    unsafe {
        let file = if stream == Stream::Output { stdout } else { stderr };
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), file) == text.len()
            && libc::fflush(file) == 0
    }
}

struct Arguments<'a>(&'a [u64]);

impl<'a> Arguments<'a> {
    fn word(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    fn string(&mut self) -> Option<&'a CStr> {
        let string = CStr::from_bytes_until_nul(bytemuck::cast_slice(self.0)).ok()?;
        self.0 = &self.0[string.count_bytes() / 8 + 1..];
        Some(string)
    }
}

/// The text ends early where the arguments do. It is `None` without a format.
pub(super) fn format(message: &[u64]) -> Option<Vec<u8>> {
    let (mut arguments, mut text) = (Arguments(message), Vec::new());
    let mut format = arguments.string()?.to_bytes();
    loop {
        text.extend(take_while(&mut format, |letter| letter != b'%'));
        if format.is_empty() || convert(&mut format, &mut arguments, &mut text).is_none() {
            return Some(text);
        }
    }
}

fn take_while<'a>(bytes: &mut &'a [u8], is_taken: impl Fn(u8) -> bool) -> &'a [u8] {
    let count = bytes.iter().take_while(|&&letter| is_taken(letter)).count();
    bytes.split_off(..count).expect("they were counted")
}

/// Takes one conversion from the front of `format`, and adds its result to `text`.
fn convert(format: &mut &[u8], arguments: &mut Arguments<'_>, text: &mut Vec<u8>) -> Option<()> {
    let (whole, mut spec) = (*format, vec![*format.split_off_first()?]);
    spec.extend(take_while(format, |letter| b"-+ #'0".contains(&letter)));
    let mut number = |format: &mut &[u8]| match format.strip_prefix(b"*") {
        Some(rest) => {
            *format = rest;
            Some((arguments.word()? as i32).to_string().into_bytes())
        }
        None => Some(take_while(format, |letter| letter.is_ascii_digit()).to_vec()),
    };
    spec.extend(number(format)?);
    if let Some(rest) = format.strip_prefix(b".") {
        *format = rest;
        let precision = number(format)?;
        // A negative one is as good as none.
        if !precision.starts_with(b"-") {
            spec.push(b'.');
            spec.extend(precision);
        }
    }
    let size = take_while(format, |letter| b"hlLqjzt".contains(&letter));
    let conversion = format.split_off_first().copied().unwrap_or_default();
    let value = match conversion {
        b'%' => {
            text.push(b'%');
            return Some(());
        }
        b'n' => return arguments.word().map(drop),
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if matches!(size, b"" | b"h" | b"hh") => {
            spec.extend(size);
            Value::Int(arguments.word()? as c_int)
        }
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
            spec.extend(b"ll");
            Value::Long(arguments.word()?)
        }
        b'c' => Value::Int(arguments.word()? as c_int),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            Value::Real(f64::from_bits(arguments.word()?))
        }
        b'p' => Value::Pointer(arguments.word()? as usize),
        b's' => Value::String(arguments.string()?),
        _ => {
            text.extend(&whole[..whole.len() - format.len()]);
            return Some(());
        }
    };
    spec.push(conversion);
    let spec = CString::new(spec).expect("it is part of a string");
    // SAFETY: `spec` is one conversion without a `*`, and `value` is of the type that it takes.
    unsafe { value.append(&spec, text) }
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Int(c_int),
    Long(u64),
    Real(f64),
    Pointer(usize),
    String(&'a CStr),
}

impl Value<'_> {
    /// # Safety
    /// `spec` takes exactly this one argument.
    unsafe fn append(self, spec: &CStr, text: &mut Vec<u8>) -> Option<()> {
        let print = |room: &mut [u8]| {
            let (to, bytes, spec) = (room.as_mut_ptr().cast(), room.len(), spec.as_ptr());
            // SAFETY: the types agree, as the caller has promised, and it writes only `bytes`.
            unsafe {
                match self {
                    Self::Int(value) => libc::snprintf(to, bytes, spec, value),
                    Self::Long(value) => libc::snprintf(to, bytes, spec, value),
                    Self::Real(value) => libc::snprintf(to, bytes, spec, value),
                    Self::Pointer(value) => libc::snprintf(to, bytes, spec, value),
                    Self::String(value) => libc::snprintf(to, bytes, spec, value.as_ptr()),
                }
            }
        };
        let (start, bytes) = (text.len(), usize::try_from(print(&mut [])).ok()?);
        text.resize(start + bytes + 1, 0);
        print(&mut text[start..]);
        text.pop().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn string(text: &str) -> Vec<u64> {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len() / 8 * 8 + 8, 0);
        bytemuck::pod_collect_to_vec(&bytes)
    }

    fn formatted(format: &str, arguments: &[u64]) -> String {
        String::from_utf8(super::format(&[&string(format), arguments].concat()).unwrap()).unwrap()
    }

    #[test]
    fn a_string_takes_its_own_words_however_much_of_it_is_printed() {
        let arguments = [string("ab"), string("eight by"), vec![7]].concat();
        assert_eq!(formatted("%12s|%.3s|%d", &arguments), "          ab|eig|7");
    }

    #[test]
    fn stars_may_be_negative() {
        let minus = |number: i32| u64::from(-number as u32);
        let arguments = [minus(4), 7, minus(1), 0.5f64.to_bits(), 5, 1, 0.25f64.to_bits()];
        assert_eq!(formatted("%*d|%.*f|%*.*Lf", &arguments), "7   |0.500000|  0.2");
    }

    #[test]
    fn a_bad_format_reads_and_writes_nothing_else() {
        assert_eq!(formatted("%n%1$s %y %d %", &[8, 3]), "%1$s %y 3 %");
        assert_eq!(formatted("%d, %d, and more", &[1]), "1, ");
        assert_eq!(formatted("[%s]", &[u64::MAX]), "[");
        assert_eq!(format(&[u64::MAX]), None);
    }
}
