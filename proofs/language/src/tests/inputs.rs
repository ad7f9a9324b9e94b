//! The prover's JSON, and the verifier's public values.

use proofmill_circuit::Definition;
use proofmill_core::{Code, Params};

use super::{read, witness};
use crate::{NAMES_PARAM, public_names};

const FILE: &str = "secret pin: u16\nsecret note: bytes[..4]\npublic grid: [[u8; 2]; 1]\npublic on: bool\n\
                    public tag = be(pin) ++ be(len(note) as u8)\nassert on && grid[0][0] < grid[0][1]";
const INPUT: &str = r#"{"pin": 4660, "note": {"text": "é"}, "grid": [[1, 2]], "on": true}"#;

#[test]
fn each_way_to_write_an_input_gives_the_same_values() {
    let file = read(FILE);
    for (old, new) in [
        ("", ""),
        ("4660", r#""4660""#),
        ("4660", r#""0x1234""#),
        (r#"{"text": "é"}"#, r#""0xC3A9""#),
        ("true", r#"true, "tag": "123402""#),
        (r#"{"pin"#, "\u{feff}\r\n{\"pin"),
    ] {
        let run = file.run(&witness(&INPUT.replacen(old, new, 1))).unwrap();
        assert_eq!((run.public.join(" "), run.failure), ("1 2 true 123402".into(), None), "{new}");
    }
}

#[test]
fn a_bad_input_is_named_and_not_shown() {
    let file = read(FILE);
    for (old, new, code, cause) in [
        ("4660", "74660", Code::InvalidField, r#""pin" must be a whole number from 0 to 65535"#),
        ("4660", "4660.0", Code::InvalidField, r#""pin" must be a whole number"#),
        ("é", "4660x", Code::InvalidField, r#""note" is longer than 4 bytes"#),
        (r#"{"text": "é"}"#, r#""4660x""#, Code::InvalidField, r#"for text, write {"text""#),
        (r#"{"text": "é"}"#, "4660", Code::InvalidField, "must be a string of hex digits"),
        ("[1, 2]", "[1, 4660]", Code::InvalidField, r#""grid[0][1]" must be"#),
        ("[1, 2]", "[1]", Code::InvalidField, r#""grid[0]" needs 2 values, got 1"#),
        (r#""on""#, r#""4660""#, Code::InvalidField, r#"lacks "on", which is a bool"#),
        ("true", r#"true, "4660": 1"#, Code::InvalidField, "member 5 of the input is not"),
        ("true", r#"true, "pin": 4660"#, Code::InvalidField, r#"gives "pin" twice"#),
        (
            "true}",
            "true",
            Code::InvalidField,
            "not valid JSON: EOF while parsing an object at line 1",
        ),
        ("true", r#"true, "tag": "123403""#, Code::FalseWitness, r#"another "tag""#),
        ("true", "false", Code::FalseWitness, "on line 6, the assertion fails"),
    ] {
        let error = file
            .run(&witness(&INPUT.replacen(old, new, 1)))
            .map_or_else(Some, |run| run.failure)
            .unwrap();
        assert!(
            error.code == code && error.message.contains(cause) && !error.message.contains("4660"),
            "{new}: {error}"
        );
    }
}

#[test]
fn public_values_are_named_in_any_order_or_bare_in_the_file_s_order() {
    let file = read(FILE);
    let spelled = |given: &str| {
        let given: Vec<_> = given.split(' ').map(String::from).collect();
        file.public(&Params::new(), &given)
            .map(|values| values.join(" "))
            .map_err(|error| error.message)
    };
    for given in ["1 2 true 00ff02", "1,2 true 0x00FF02", "tag=00ff02 grid=01,0x2 on=true"] {
        assert_eq!(spelled(given).as_deref(), Ok("1 2 true 00ff02"));
    }
    for (given, cause) in [
        ("1 2 true", "the file has 4 public values"),
        ("grid=1,2 true tag=00ff02", "as NAME=VALUE, or none"),
        ("grid=1,2 on=true", "tag is missing"),
        ("grid=1,2 on=true on=true tag=00ff02", "on is given twice"),
        ("grid=1,2 on=true tag=00ff02 pin=1", "no public value \"pin\""),
        ("grid=1 on=true tag=00ff02", "grid is a [[u8; 2]; 1], but got 1 values"),
        ("1 256 true 00ff02", "grid must be a whole number from 0 to 255"),
        ("1 2 1 00ff02", "on must be true or false"),
        ("1 2 true ff02", "tag needs 3 bytes, got 2"),
    ] {
        assert!(spelled(given).unwrap_err().contains(cause), "{given}: {:?}", spelled(given));
    }
}

#[test]
fn the_statement_names_its_public_values_and_cannot_rename_them() {
    let file = read(FILE);
    let params = file.params(&Params::new(), None).unwrap();
    assert_eq!(public_names(&params, 4).unwrap(), [("grid", Some(2)), ("on", None), ("tag", None)]);
    assert_eq!(public_names(&params, 5), None);
    assert_eq!(file.params(&params, None), Ok(params));
    assert!(file.params(&Params::from([(NAMES_PARAM.into(), "a,b,c,d".into())]), None).is_err());
    assert!(file.params(&Params::from([("length".into(), "3".into())]), None).is_err());
}
