//! Estimates the memory that a JSON request will take, while the request is still arriving.
//!
//! As with protobuf, the length is not enough: the three bytes `{},` can become a whole item of a batch.

use super::meter::too_large;
use crate::Failure;
use crate::methods::{ITEM_BYTES, MAP_ENTRY_BYTES, STRING_BYTES};

/// A request is in memory as it arrived, as parsed strings, and as the bytes that those strings encode.
const COPIES: u64 = 3;

#[derive(Default)]
pub(super) struct JsonMeter {
    max_bytes: u64,
    /// Whether each line is a message of its own.
    has_lines: bool,
    announced_bytes: u64,
    message: Message,
    /// The cost of the largest message so far.
    pub(super) peak: u64,
}

/// What has arrived of one message.
#[derive(Default)]
struct Message {
    bytes: u64,
    /// The cost of the objects, lists, fields and items.
    extra_bytes: u64,
    is_in_a_string: bool,
    is_escaped: bool,
}

impl Message {
    fn feed(&mut self, data: &[u8]) {
        self.bytes += data.len() as u64;
        for &byte in data {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_a_string = !self.is_in_a_string,
                _ if self.is_in_a_string => self.is_escaped = byte == b'\\',
                b'{' => self.extra_bytes += ITEM_BYTES,
                b':' | b'[' => self.extra_bytes += MAP_ENTRY_BYTES,
                b',' => self.extra_bytes += STRING_BYTES,
                _ => {}
            }
        }
    }
}

impl JsonMeter {
    pub(super) fn of_one_value(announced_bytes: u64, max_bytes: u64) -> Self {
        Self { max_bytes, announced_bytes, ..Self::default() }
    }

    pub(super) fn of_lines(max_bytes: u64) -> Self {
        Self { max_bytes, has_lines: true, ..Self::default() }
    }

    /// Returns whether `data` has ended a line.
    pub(super) fn feed(&mut self, data: &[u8]) -> Result<bool, Failure> {
        let (has_lines, mut has_ended_a_line) = (self.has_lines, false);
        for piece in data.split_inclusive(|&byte| has_lines && byte == b'\n') {
            self.message.feed(piece);
            let Message { bytes, extra_bytes, .. } = self.message;
            if bytes > self.max_bytes {
                return Err(too_large(bytes, self.max_bytes));
            }
            let still_to_come = self.announced_bytes.saturating_sub(bytes);
            self.peak = self.peak.max(COPIES * bytes + still_to_come + extra_bytes);
            if has_lines && piece.ends_with(b"\n") {
                (self.message, has_ended_a_line) = (Message::default(), true);
            }
        }
        Ok(has_ended_a_line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_structure_outside_strings_counts_however_the_bytes_are_cut() {
        let json = br#"{"a": ["{:,\"{:,\\", {}]}"#;
        for size in [1, 2, 100] {
            let mut meter = JsonMeter::of_one_value(0, 100);
            json.chunks(size).for_each(|piece| assert!(!meter.feed(piece).unwrap()));
            assert_eq!(meter.peak, 3 * json.len() as u64 + 2 * 1024 + 2 * 128 + 64);
        }
    }

    #[test]
    fn the_limit_is_for_each_line_of_a_stream_and_for_all_lines_of_a_value() {
        let mut stream = JsonMeter::of_lines(4);
        assert!(stream.feed(b"1\n\"23\n{\n").unwrap());
        assert_eq!(stream.peak, 6 + 1024);
        assert!(stream.feed(b"12345").is_err());
        assert!(JsonMeter::of_one_value(0, 4).feed(b"1\n234").is_err());
    }
}
