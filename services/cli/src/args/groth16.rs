//! The commands that mirror `snarkjs groth16`. The arguments have the same order and defaults as in
//! snarkjs, and snarkjs's aliases for the commands work too.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Command, Subcommand};

/// Each name that snarkjs has for a `groth16` command, paired with our subcommand. snarkjs's alias
/// `verify` is left out, because proofmill has its own `verify` command.
const NAMES: [(&[&str], &str); 10] = [
    (&["groth16", "prove"], "prove"),
    (&["g16p"], "prove"),
    (&["zpw"], "prove"),
    (&["zksnark", "proof"], "prove"),
    (&["proof"], "prove"),
    (&["groth16", "fullprove"], "fullprove"),
    (&["g16f"], "fullprove"),
    (&["g16i"], "fullprove"),
    (&["groth16", "verify"], "verify"),
    (&["g16v"], "verify"),
];

/// The flags that snarkjs accepts for these commands. The flags affect at most what snarkjs logs.
const IGNORED_FLAGS: [&str; 3] = ["v", "verbose", "protocol"];

#[derive(Subcommand)]
pub(crate) enum Groth16Command {
    /// Make a proof from a witness file (short: `proofmill g16p`)
    Prove {
        /// The proving key
        #[arg(value_name = "circuit.zkey", default_value = "circuit_final.zkey")]
        zkey: PathBuf,
        /// The witness
        #[arg(value_name = "witness.wtns", default_value = "witness.wtns")]
        witness: PathBuf,
        #[command(flatten)]
        files: Groth16Files,
    },
    /// Compute the witness from the input signals, and make a proof (short: `proofmill g16f`)
    Fullprove {
        /// The input signals
        #[arg(value_name = "input.json", default_value = "input.json")]
        input: PathBuf,
        /// circom's witness generator
        #[arg(value_name = "circuit.wasm", default_value = "circuit.wasm")]
        wasm: PathBuf,
        /// The proving key
        #[arg(value_name = "circuit.zkey", default_value = "circuit_final.zkey")]
        zkey: PathBuf,
        #[command(flatten)]
        files: Groth16Files,
    },
    /// Check a proof (short: `proofmill g16v`)
    Verify {
        /// The verification key
        #[arg(value_name = "verification_key.json", default_value = "verification_key.json")]
        key: PathBuf,
        /// The public values that the proof must have
        #[arg(value_name = "public.json", default_value = "public.json")]
        public: PathBuf,
        /// The proof
        #[arg(value_name = "proof.json", default_value = "proof.json")]
        proof: PathBuf,
        /// The lowest security level to accept [default: 100]
        #[arg(long, value_name = "BITS")]
        min_security: Option<u32>,
    },
}

#[derive(Args)]
pub(crate) struct Groth16Files {
    /// Where to write the proof
    #[arg(value_name = "proof.json", default_value = "proof.json")]
    pub(crate) proof: PathBuf,
    /// Where to write the public values
    #[arg(value_name = "public.json", default_value = "public.json")]
    pub(crate) public: PathBuf,
}

/// Rewrites a snarkjs command line into proofmill's spelling: `proofmill G16F -verbose input.json`
/// becomes `proofmill groth16 fullprove input.json`. Any other command line is returned unchanged.
pub(super) fn respell(cli: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let words = word_positions(cli, &arguments);
    let is_given = |name: &[&str]| {
        name.len() <= words.len()
            && name.iter().zip(&words).all(|(word, &at)| arguments[at].eq_ignore_ascii_case(word))
    };
    let Some((name, command)) = NAMES.into_iter().find(|(name, _)| is_given(name)) else {
        return arguments;
    };
    let (mut respelled, mut is_past_the_flags) = (Vec::new(), false);
    for (at, argument) in arguments.into_iter().enumerate() {
        is_past_the_flags |= argument == "--";
        if at == words[0] {
            respelled.extend(["groth16".into(), command.into()]);
        } else if at == 0 || is_past_the_flags {
            respelled.push(argument);
        } else if !words[..name.len()].contains(&at) {
            respelled.extend(respell_flag(argument));
        }
    }
    respelled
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
        "h" => Some("-h".into()),
        _ => Some(format!("--{flag}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(line: &str) -> String {
        let arguments = format!("proofmill {line}").split(' ').map(OsString::from).collect();
        let arguments = respell(&crate::args::command(), arguments);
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
