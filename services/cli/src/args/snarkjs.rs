//! snarkjs's short names for its commands, and its way of writing flags.

use std::ffi::OsString;

use clap::Command;

use crate::failure::{Failure, Result};

/// Each of our commands, with the other names that snarkjs has for it. Where one name starts with another, the longer comes
/// first. snarkjs's `verify` is left out, because proofmill has its own `verify` command.
const NAMES: [(&str, &[&str]); 13] = [
    ("groth16 setup", &["g16s", "zkn", "zkey new"]),
    ("groth16 prove", &["g16p", "zpw", "zksnark proof", "proof"]),
    ("groth16 fullprove", &["g16f", "g16i"]),
    ("groth16 verify", &["g16v"]),
    ("zkey contribute", &["zkc"]),
    ("zkey beacon", &["zkb"]),
    ("zkey verify", &["zkey verify r1cs", "zkv", "zkvr"]),
    ("zkey export verificationkey", &["zkev"]),
    ("zkey export solidityverifier", &["zkesv", "generateverifier"]),
    ("zkey export soliditycalldata", &["zkesc", "generatecall"]),
    ("wtns calculate", &["wc", "calculatewitness"]),
    ("wtns check", &["wchk"]),
    ("r1cs info", &["ri", "info"]),
];

/// snarkjs's commands that proofmill lacks, with what to do instead.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("plonk", "use `proofmill groth16`"),
    ("fflonk", "use `proofmill groth16`"),
    ("powersoftau", "download a prepared .ptau from a public ceremony"),
    ("zkey verify init", "give `proofmill zkey verify` the circuit's .r1cs"),
];

/// The flags whose value is any text, which may be a secret.
const TEXT_FLAGS: [&str; 4] = ["-e", "--entropy", "-n", "--name"];

/// The flags that snarkjs accepts for these commands, and that affect at most what snarkjs logs.
const IGNORED_FLAGS: [&str; 3] = ["v", "verbose", "protocol"];

/// Rewrites a snarkjs command line into proofmill's spelling: `proofmill G16F -verbose input.json`
/// becomes `proofmill groth16 fullprove input.json`. Any other command line is returned unchanged.
pub(super) fn respell(cli: &Command, arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let words = word_positions(cli, &arguments);
    let is_given = |name: &[&str]| {
        name.len() <= words.len()
            && name.iter().zip(&words).all(|(word, &at)| arguments[at].eq_ignore_ascii_case(word))
    };
    if let Some((name, advice)) =
        UNSUPPORTED.iter().find(|(name, _)| is_given(&Vec::from_iter(name.split(' '))))
    {
        return Err(Failure::input(format!("snarkjs's `{name}` is not supported; {advice}")));
    }
    let mut names = NAMES.into_iter().flat_map(|(ours, others)| {
        others
            .iter()
            .copied()
            .chain([ours])
            .map(move |name| (Vec::from_iter(name.split(' ')), ours))
    });
    let Some((name, command)) = names.find(|(name, _)| is_given(name)) else {
        return Ok(arguments);
    };
    let (mut respelled, mut is_past_the_flags) = (Vec::<OsString>::new(), false);
    for (at, argument) in arguments.into_iter().enumerate() {
        is_past_the_flags |= argument == "--";
        let is_text = respelled.last().is_some_and(|flag| TEXT_FLAGS.iter().any(|it| flag == it));
        if at == words[0] {
            respelled.extend(command.split(' ').map(OsString::from));
        } else if at == 0 || is_past_the_flags || is_text {
            respelled.push(argument);
        } else if !words[..name.len()].contains(&at) {
            respelled.extend(respell_flag(argument));
        }
    }
    Ok(respelled)
}

/// Returns the positions of the arguments that are neither a flag nor the value of a global flag.
fn word_positions(cli: &Command, arguments: &[OsString]) -> Vec<usize> {
    let takes_a_value = |argument: &OsString| {
        let name = argument.to_str().and_then(|text| text.strip_prefix("--"));
        name.is_some()
            && cli
                .get_arguments()
                .any(|flag| flag.get_long() == name && flag.get_action().takes_values())
    };
    let is_flag = |at: usize| arguments[at].as_encoded_bytes().starts_with(b"-");
    (1..arguments.len())
        .take_while(|&at| arguments[at] != "--")
        .filter(|&at| !is_flag(at) && !takes_a_value(&arguments[at - 1]))
        .collect()
}

/// Rewrites one flag, which snarkjs accepts after any number of dashes. An unknown flag is kept so
/// that the parser refuses it. snarkjs would ignore `-pub=other.json`, and check `public.json`
/// instead.
fn respell_flag(argument: OsString) -> Option<OsString> {
    let flag = argument.to_str().and_then(|text| text.strip_prefix('-'));
    let flag = flag.map(|flag| flag.trim_start_matches('-'));
    let Some(flag) = flag.filter(|flag| flag.starts_with(char::is_alphabetic)) else {
        return Some(argument);
    };
    match flag.split_once('=').map_or(flag, |(name, _)| name) {
        name if IGNORED_FLAGS.contains(&name) => None,
        "e" | "h" | "n" => Some(format!("-{flag}").into()),
        // As in `-eTEXT`. The parser must not print that text as an unknown flag.
        name if name != "entropy" && argument.as_encoded_bytes().starts_with(b"-e") => {
            Some(argument)
        }
        _ => Some(format!("--{flag}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(line: &str) -> String {
        let arguments = format!("proofmill {line}").split(' ').map(OsString::from).collect();
        let arguments = respell(&crate::args::command(), arguments).unwrap();
        arguments[1..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn snarkjs_names_and_flags_become_ours() {
        for (given, ours) in [
            ("g16p a b", "groth16 prove a b"),
            ("ZPW", "groth16 prove"),
            ("zksnark -v proof proof", "groth16 prove proof"),
            ("proof --protocol=groth16 a", "groth16 prove a"),
            ("groth16 fullProve -verbose a --v", "groth16 fullprove a"),
            ("g16i --verbose=true - b", "groth16 fullprove - b"),
            ("-v --json g16f", "--json groth16 fullprove"),
            ("--data-dir g16p g16v g16f", "--data-dir g16p groth16 verify g16f"),
            ("g16v --min-security 0 -- -v", "groth16 verify --min-security 0 -- -v"),
            ("g16v -help --h", "groth16 verify --help -h"),
            ("g16v -pub=a", "groth16 verify --pub=a"),
            ("zkey new a -v", "groth16 setup a"),
            ("zkc a b --e=x=y -name=n", "zkey contribute a b -e=x=y --name=n"),
            (
                "zkc a b -esecret -entropy -verbose",
                "zkey contribute a b -esecret --entropy -verbose",
            ),
            ("zkey verify r1cs a", "zkey verify a"),
            ("zkey verify a.r1cs", "zkey verify a.r1cs"),
            ("zKey export solidityVerifier", "zkey export solidityverifier"),
        ] {
            assert_eq!(respelled(given), ours);
        }
    }

    #[test]
    fn other_commands_stay_as_they_are() {
        for line in ["verify proof -v", "jobs proof 7", "--data-dir proof prove", "groth16 -h"] {
            assert_eq!(respelled(line), line);
        }
    }
}
