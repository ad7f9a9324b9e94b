//! Estimates the memory that a request will take, while the request is still arriving.
//!
//! The request's length is not enough, because two bytes on the wire can become a whole item of a
//! batch. So the meter follows the gRPC framing and the protobuf fields as the bytes arrive,
//! without decoding any message.

use proofmill_core::text::size;
use tonic::Code;

use crate::Failure;
use crate::methods::{Field, Method, Shape};

const HEADER_BYTES: u32 = 5;

pub(super) struct Meter {
    method: &'static Method,
    max_bytes: u64,
    step: Step,
    /// The number that is being read, and how many of its bytes have arrived.
    number: (u64, u32),
    position: u64,
    /// The nested messages that are being read, the innermost last, each with its end position.
    open: Vec<(&'static Shape, u64)>,
    cost: u64,
    /// The cost of the largest message so far.
    pub(super) peak: u64,
    /// How many complete messages have arrived.
    pub(super) messages: u64,
}

#[derive(Clone, Copy)]
enum Step {
    Header,
    Tag,
    Varint,
    Length(Option<&'static Field>),
    Skip(u64),
}

fn malformed() -> Failure {
    Failure::new(
        Code::InvalidArgument,
        "MALFORMED_REQUEST",
        "the request is not the protobuf message that this method takes",
    )
}

pub(super) fn too_large(bytes: u64, limit: u64) -> Failure {
    let (bytes, limit) = (size(bytes), size(limit));
    let message =
        format!("a request of {bytes} exceeds the limit of {limit} (--max-request-bytes)");
    Failure::new(Code::OutOfRange, proofmill_core::Code::LimitExceeded.as_str(), message)
}

impl Meter {
    pub(super) fn new(method: &'static Method, max_bytes: u64) -> Self {
        Self {
            method,
            max_bytes,
            step: Step::Header,
            number: (0, 0),
            position: 0,
            open: Vec::new(),
            cost: 0,
            peak: 0,
            messages: 0,
        }
    }

    pub(super) fn feed(&mut self, mut data: &[u8]) -> Result<(), Failure> {
        while let Some(&byte) = data.first() {
            let count = match self.step {
                Step::Skip(left) => left.min(data.len() as u64),
                _ => 1,
            };
            (data, self.position) = (&data[count as usize..], self.position + count);
            if self.open.last().is_some_and(|&(_, end)| self.position > end) {
                return Err(malformed());
            }
            let (value, bytes) = self.number;
            match self.step {
                Step::Skip(left) => self.skip(left - count),
                Step::Header if bytes + 1 < HEADER_BYTES => {
                    self.number = (value << 8 | u64::from(byte), bytes + 1)
                }
                Step::Header => self.begin(value << 8 | u64::from(byte))?,
                _ if bytes == 10 => return Err(malformed()),
                _ => {
                    self.number = (value | u64::from(byte & 0x7f) << (7 * bytes), bytes + 1);
                    if byte < 0x80 {
                        let (value, _) = std::mem::take(&mut self.number);
                        self.handle_varint(value)?;
                    }
                }
            }
            self.peak = self.peak.max(self.cost);
        }
        Ok(())
    }

    /// Starts a message. Its header is one byte that says whether the message is compressed, and
    /// then the length.
    fn begin(&mut self, header: u64) -> Result<(), Failure> {
        if header > u32::MAX.into() || (self.messages > 0 && !self.method.streams_requests) {
            return Err(malformed());
        }
        if header > self.max_bytes {
            return Err(too_large(header, self.max_bytes));
        }
        (self.number, self.cost) = ((0, 0), header);
        self.open.push((&self.method.request, self.position + header));
        self.skip(0);
        Ok(())
    }

    fn handle_varint(&mut self, varint: u64) -> Result<(), Failure> {
        let &(shape, end) = self.open.last().ok_or_else(malformed)?;
        match (self.step, varint & 7) {
            (Step::Tag, 0) => self.step = Step::Varint,
            (Step::Tag, 1) => self.skip(8),
            (Step::Tag, 2) => self.step = Step::Length(shape.0.get(&(varint >> 3))),
            (Step::Tag, 5) => self.skip(4),
            (Step::Varint, _) => self.skip(0),
            (Step::Length(field), _) if varint <= end - self.position => {
                self.cost += field.map_or(0, |field| field.extra_bytes);
                let inner = field.and_then(|field| field.message.as_ref());
                self.open.extend(inner.map(|inner| (inner, self.position + varint)));
                self.skip(if inner.is_some() { 0 } else { varint });
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }

    /// Skips `bytes` bytes, and then expects the next tag or header.
    fn skip(&mut self, bytes: u64) {
        if bytes > 0 {
            self.step = Step::Skip(bytes);
            return;
        }
        while self.open.pop_if(|(_, end)| *end == self.position).is_some() {}
        self.step = if self.open.is_empty() { Step::Header } else { Step::Tag };
        self.messages += u64::from(self.open.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use proofmill_proto::{BatchSubmitJobsRequest, JobSpec, job_spec::Effort};
    use prost::Message;

    use super::*;
    use crate::methods::METHODS;

    fn meter(method: &str) -> Meter {
        Meter::new(&METHODS[&format!("/proofmill.v1.{method}")], 1 << 20)
    }

    fn framed(message: &[u8]) -> Vec<u8> {
        [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
    }

    #[test]
    fn each_element_counts_however_the_bytes_are_cut() {
        let job = JobSpec {
            // These bytes look like items of a batch, but must not be counted as items.
            witness: [0x0a, 0].repeat(200),
            params: [("a".into(), "b".into())].into(),
            public_values: vec![String::new(); 3],
            effort: Some(Effort::Repetitions(u32::MAX)),
            ..JobSpec::default()
        };
        let batch =
            BatchSubmitJobsRequest { jobs: vec![JobSpec::default(), job, JobSpec::default()] };
        // Append three fields that a later release might add: a varint, and numbers of 8 and 4
        // bytes.
        let message =
            [&batch.encode_to_vec()[..], &[0x10, 0xff, 1, 0x19], &[0x0a; 8], &[0x25], &[0x0a; 4]]
                .concat();
        for size in [1, 2, 7, 4096] {
            let mut meter = meter("ProofService/BatchSubmitJobs");
            framed(&message).chunks(size).for_each(|piece| meter.feed(piece).unwrap());
            assert_eq!(
                (meter.messages, meter.peak),
                (1, message.len() as u64 + 3 * 1024 + 128 + 3 * 64)
            );
        }
    }

    #[test]
    fn only_a_stream_may_have_a_second_message_and_its_largest_counts() {
        let messages = [framed(&[]), framed(&[0x0a, 1, 0]), framed(&[])].concat();
        let mut stream = meter("VerifyService/StreamVerify");
        stream.feed(&messages).unwrap();
        assert_eq!((stream.messages, stream.peak), (3, 3));
        assert!(meter("VerifyService/Verify").feed(&messages).is_err());
    }

    #[test]
    fn what_could_hide_elements_is_refused() {
        let past_its_parent = [0x0a, 2, 0x2a, 2, 0x2a, 0];
        let cut_number = [0x0a, 1, 0x38, 0x0a, 0];
        for message in [&past_its_parent[..], &cut_number, &[0x0b, 0x0c], &[0x80; 11], &[0x0a, 1]] {
            assert!(
                meter("ProofService/BatchSubmitJobs").feed(&framed(message)).is_err(),
                "{message:?}"
            );
        }
        assert!(meter("ProofService/Prove").feed(&[1, 0, 0, 0, 0]).is_err());
    }
}
