//! Refuses whatever could make a file look different from what is checked, such as an `assert` that is really inside a
//! comment.

use proofmill_core::text::decode;

use crate::mistake::{Result, Span};

/// Whether a character is refused everywhere. A carriage return is allowed just before a line feed.
pub(crate) fn is_refused(c: char) -> bool {
    let is_bidirectional = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidirectional
        || matches!(c, '\u{2028}' | '\u{2029}')
        || (c.is_control() && !matches!(c, '\t' | '\n'))
}

/// Whether a character takes no room on the screen, which is refused in quotes. These are Unicode's default ignorable
/// code points.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xad | 0x34f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200d | 0x2060..=0x206f | 0x3164
            | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfff8 | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}

pub(crate) fn check(source: &str) -> Result<()> {
    let mut refused =
        source.char_indices().filter(|&(at, c)| is_refused(c) && !source[at..].starts_with("\r\n"));
    let Some((at, c)) = refused.next() else { return Ok(()) };
    Span::new(at, at + c.len_utf8()).fail(match c {
        '\r' => "a carriage return with no line feed is refused; save the file with LF or CRLF line endings".into(),
        '\0' => "the file has a zero byte, as UTF-32 or UTF-16 with no byte order mark would; save it as UTF-8".into(),
        _ => format!("the character U+{:04X} is refused, because it can change how the file looks", u32::from(c)),
    })
}

/// Refuses bytes that a viewer with another encoding could show as a line of code. `source` is the decoded file.
pub(crate) fn check_encoding(file: &[u8], source: &str) -> Result<()> {
    // In UTF-16, one character of a comment can be two bytes of ASCII, which `cat` would show.
    if matches!(file, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        let Some((at, c)) = source.char_indices().find(|&(_, c)| c > '\u{ff}') else {
            return Ok(());
        };
        return Span::new(at, at + c.len_utf8())
            .fail("this character is refused in a UTF-16 file; save the file as UTF-8");
    }
    // In Latin-1, these two bytes start a new line and a terminal's escape sequence.
    let mut end = 0;
    for chunk in file.utf8_chunks() {
        end += chunk.valid().len();
        if chunk.invalid().iter().any(|byte| [0x85, 0x9b].contains(byte)) {
            let at = source.floor_char_boundary(decode(&file[..end]).len());
            return Span::new(at, at).fail("this is not valid UTF-8, and is a control character in Latin-1; save the file as UTF-8");
        }
        end += chunk.invalid().len();
    }
    Ok(())
}
