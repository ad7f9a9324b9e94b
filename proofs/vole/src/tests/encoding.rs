//! A proof has one valid encoding.

use proofmill_core::Code;

use super::{Case, refused};
use crate::Setting;
use crate::transcript::Refusal;

#[test]
fn changing_any_byte_is_refused() {
    let case = Case::one_sum();
    let mut body = case.body_for(&case.bits(), Setting::FAST);
    assert_eq!(case.verify(&body), Ok(()));
    for at in 0..body.len() {
        body[at] ^= 1 << (at % 8);
        assert!(case.verify(&body).unwrap_err().code.is_verdict(), "byte {at}");
        body[at] ^= 1 << (at % 8);
    }
}

#[test]
fn another_length_or_setting_is_malformed() {
    let case = Case::one_sum();
    for setting in Setting::ALL {
        let mut body = case.body_for(&case.bits(), setting);
        for length in 0..body.len() {
            assert_eq!(case.verify(&body[..length]).unwrap_err().code, Code::MalformedProof);
        }
        let longer = [&body[..], &[0]].concat();
        assert_eq!(
            case.verify(&longer).unwrap_err().message,
            "1 trailing bytes follow the last opening"
        );
        for byte in (0..=255).filter(|&byte| byte != setting.byte) {
            body[0] = byte;
            let error = case.verify(&body).unwrap_err();
            assert_eq!(error.code, Code::MalformedProof);
            assert_eq!(error.message.contains("no setting numbered"), byte > 1);
        }
    }
}

#[test]
fn another_header_or_other_public_values_are_refused() {
    let mut case = Case::cipher("lowmc");
    let body = case.body_for(&case.bits(), Setting::FAST);
    case.header.push(0);
    assert_eq!(case.verify(&body), refused(Refusal::OtherChallenge));
    case.header.pop();
    case.public.input[0] ^= 1;
    assert_eq!(case.verify(&body), refused(Refusal::FalseConstraint));
    case.public.input[0] ^= 1;
    case.public.output[15] ^= 0x80;
    assert_eq!(case.verify(&body), refused(Refusal::FalseConstraint));
}
