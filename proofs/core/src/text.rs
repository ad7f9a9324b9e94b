//! Reading and showing text that users wrote.

use std::io::{BufRead, Read};

use encoding_rs::UTF_8;
use zeroize::Zeroizing;

/// Turns a text file's bytes into text. The encoding is UTF-8, unless a byte order mark says UTF-16.
/// An invalid byte becomes U+FFFD, which none of our formats allows outside a comment or a name.
/// The text is wiped when it is dropped, since it may be a secret.
pub fn decode(bytes: &[u8]) -> Zeroizing<String> {
    if cfg!(target_arch = "wasm32") {
        return decode_without_tables(bytes).into();
    }
    Zeroizing::new(UTF_8.decode(bytes).0.into_owned())
}

/// `encoding_rs` always links its tables for Chinese, Japanese and Korean, which would add a fifth to the WebAssembly module.
fn decode_without_tables(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd_byte) = bytes.as_chunks();
        let units = pairs.iter().copied().map(unit).chain(odd_byte.iter().map(|_| 0xfffd));
        char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into(),
    }
}

/// Decodes as [`decode`] does, for a public file that is too large to hold. The reader gives UTF-8.
#[cfg(not(target_arch = "wasm32"))]
pub fn decoding_reader(file: impl Read) -> impl BufRead {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    std::io::BufReader::new(decoder.encoding(Some(UTF_8)).bom_override(true).build(file))
}

/// Decodes as [`decode`] does. The reader gives UTF-8.
#[cfg(target_arch = "wasm32")]
pub fn decoding_reader(mut file: impl Read) -> impl BufRead {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).expect("in WebAssembly, a file is already in memory");
    std::io::Cursor::new(decode_without_tables(&bytes))
}

/// Whether a file starts as a JSON object does.
pub fn is_json(file: &[u8]) -> bool {
    const START_BYTES: usize = 4096;
    decode(&file[..file.len().min(START_BYTES)]).trim_start().starts_with('{')
}

/// Quotes a user's public text for a message: escaped, and cut to a bounded length.
pub fn quoted(text: &str) -> String {
    const MOST: usize = 66;
    let mut escaped = text.escape_default();
    let shown: String = escaped.by_ref().take(MOST).collect();
    format!("\"{shown}{}\"", if escaped.next().is_some() { "..." } else { "" })
}

/// Writes a size for a message: "651 bytes", "1.5 KiB", "256 MiB", "4 GiB".
///
/// The size is rounded up to one decimal, so that one byte over a limit of 256 MiB reads "256.1 MiB".
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    if bytes == 1 {
        return "1 byte".to_owned();
    }
    let power = bytes.max(1).ilog(1024);
    let tenths = (u128::from(bytes) * 10).div_ceil(1024u128.pow(power));
    let unit = UNITS[power as usize];
    match tenths % 10 {
        0 => format!("{} {unit}", tenths / 10),
        tenth => format!("{}.{tenth} {unit}", tenths / 10),
    }
}

/// The digits of a hex string, without the space around it or a leading `0x`.
pub fn hex_digits(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text)
}

/// Reads hex in either case. An error gives a position, never a character: it may be a secret.
pub fn decode_hex(text: &str) -> Result<Zeroizing<Vec<u8>>, String> {
    let digits = hex_digits(text);
    if let Some(at) = digits.chars().position(|c| !c.is_ascii_hexdigit()) {
        return Err(format!("digit {} is not a hex digit", at + 1));
    }
    let mut bytes = Zeroizing::new(vec![0; digits.len() / 2]);
    hex::decode_to_slice(digits, &mut bytes)
        .map_err(|_| format!("hex needs an even number of digits, got {}", digits.len()))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_the_same_text_in_each_encoding_that_editors_save() {
        let text = "{\"caf\u{e9}\": 1}\r\n";
        let marked = || std::iter::once(0xfeff).chain(text.encode_utf16());
        let files: [Vec<u8>; 4] = [
            text.into(),
            format!("\u{feff}{text}").into(),
            marked().flat_map(u16::to_le_bytes).collect(),
            marked().flat_map(u16::to_be_bytes).collect(),
        ];
        for file in files {
            assert_eq!(*decode(&file), text);
            assert_eq!(decode_without_tables(&file), text);
            assert_eq!(std::io::read_to_string(decoding_reader(&file[..])).unwrap(), text);
        }
        assert_eq!(*decode(b"# caf\xe9"), "# caf\u{fffd}");
        for damaged in [&b"# caf\xe9"[..], b"\xff\xfea\0b", b"\xfe\xff\xd8\0\0a", b"\xef\xbb"] {
            assert_eq!(decode_without_tables(damaged), *decode(damaged));
        }
    }

    #[test]
    fn quoting_escapes_control_characters_and_is_bounded() {
        assert_eq!(quoted("a\x1b[2J\n"), r#""a\u{1b}[2J\n""#);
        assert!(quoted(&"\u{202e}".repeat(1000)).len() < 80);
    }

    #[test]
    fn a_size_takes_the_largest_unit_and_is_rounded_up() {
        let sizes = [0, 1, 651, 1536, 256 << 20, (256 << 20) + 1, 4 << 30, u64::MAX];
        assert_eq!(
            sizes.map(size),
            [
                "0 bytes",
                "1 byte",
                "651 bytes",
                "1.5 KiB",
                "256 MiB",
                "256.1 MiB",
                "4 GiB",
                "16 EiB"
            ]
        );
    }

    #[test]
    fn reads_hex_as_people_write_it() {
        for text in ["00fF", "0x00ff", " 0X00FF\n"] {
            assert_eq!(*decode_hex(text).unwrap(), [0, 255]);
        }
    }

    #[test]
    fn bad_hex_is_named_by_position_alone() {
        assert_eq!(decode_hex("12z4").unwrap_err(), "digit 3 is not a hex digit");
        assert_eq!(decode_hex("123").unwrap_err(), "hex needs an even number of digits, got 3");
    }
}
