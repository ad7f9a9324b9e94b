//! The values of literal tokens.

use crate::characters::is_invisible;
use crate::mistake::{Result, Span};

/// Reads decimal digits, or hex digits after `0x`. Underscores may separate the digits.
pub(super) fn number(token: &str, span: Span) -> Result<u64> {
    let (digits, radix) = token.strip_prefix("0x").map_or((token, 10), |digits| (digits, 16));
    u64::from_str_radix(&digits.replace('_', ""), radix).or_else(|why| match why.kind() {
        std::num::IntErrorKind::PosOverflow => span.fail("this number does not fit in u64"),
        _ => span.fail(
            "a number is decimal digits, or hex digits after 0x; to give it a type, use `as`",
        ),
    })
}

/// Reads `"text"` as its UTF-8 bytes.
pub(super) fn text(token: &str, span: Span) -> Result<Vec<u8>> {
    let (mut text, mut characters) = (String::new(), token[1..token.len() - 1].chars());
    while let Some(c) = characters.next() {
        text.push(match c {
            '\u{fffd}' => return span.fail("this text is not valid UTF-8; save the file as UTF-8"),
            _ if is_invisible(c) => {
                return span.fail(format!(r#"this text has the invisible character U+{:04X}; if you mean it, write its bytes with hex"…""#, u32::from(c)));
            }
            '\\' => {
                match characters.next() {
                    Some(c @ ('\\' | '"')) => c,
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some('0') => '\0',
                    _ => return span.fail(
                        r#"the escapes are \\, \", \n, \r, \t and \0; for other bytes, use hex"…""#,
                    ),
                }
            }
            _ => c,
        });
    }
    Ok(text.into())
}

/// Reads `hex"00ff"`.
pub(super) fn hex(token: &str, span: Span) -> Result<Vec<u8>> {
    let digits = &token["hex\"".len()..token.len() - 1];
    proofmill_core::text::decode_hex(digits)
        .map(|bytes| bytes.to_vec())
        .or_else(|why| span.fail(why))
}
