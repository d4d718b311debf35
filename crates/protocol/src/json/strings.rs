//! Reading the escapes in string literals.

pub(super) enum BadEscape {
    /// A backslash before a character that JSON gives no meaning.
    Unknown,
    /// `\u` without four hex digits.
    Short,
    LoneSurrogate,
}

/// Reads the escape whose backslash starts `bytes`: its character and its length.
pub(super) fn read_escape(bytes: &[u8]) -> Result<(char, usize), BadEscape> {
    let simple = match bytes.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte as char,
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let first = code_unit(bytes).ok_or(BadEscape::Short)?;
            return match char::decode_utf16([first].into_iter().chain(code_unit(&bytes[6..]))).next() {
                Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
                _ => Err(BadEscape::LoneSurrogate),
            };
        }
        _ => return Err(BadEscape::Unknown),
    };
    Ok((simple, 2))
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | (digit as char).to_digit(16)? as u16))
}
