//! A `.zk` file as the catalog sees it.

use std::sync::Arc;

use proofmill_circuit::{Definition, Port, Relation, ZK_FILE, only_params};
use proofmill_core::text::{decode, size};
use proofmill_core::{Code, Error, Params, Result, VerifierHash, Witness};

use crate::compile::{Program, compile};
use crate::lexer::{self, Token};
use crate::mistake::{self, Mistake, Span};
use crate::public::{self, NAMES_PARAM};
use crate::relation::ZkRelation;
use crate::{characters, input, parser};

/// The size limit of a file.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The most gates for a system that needs every hash as gates on bits. That is about 130 blocks of SHA-256.
const MAX_EXPANDED_GATES: usize = 1 << 24;

/// "I know inputs on which this file runs to its end, and gives these public values."
#[derive(Clone)]
pub struct ZkFile {
    pub(crate) source: Arc<str>,
    pub(crate) program: Arc<Program>,
    verifier_hash: VerifierHash,
}

/// Whether a file is meant as a `.zk` file, even if it has mistakes. A Bristol file starts with a number instead.
pub fn looks_like_zk(file: &[u8]) -> bool {
    const KEYWORDS: [&str; 7] = ["assert", "fn", "for", "let", "public", "secret", "version"];
    let text = decode(file).replace('\0', "");
    let lines = text.split(['\r', '\n']).map(str::trim_start);
    let first_lines: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).take(3).collect();
    let starts_a_statement = |line: &&str| {
        let (word, rest) =
            line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(line.len()));
        // A declaration such as `private x: u8` counts too.
        let name = rest
            .strip_prefix(' ')
            .and_then(|rest| rest.split_once(':'))
            .map(|(name, _)| name.trim());
        KEYWORDS.contains(&word)
            || name.is_some_and(|name| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            })
    };
    !first_lines.first().is_some_and(|line| line.starts_with(|c: char| c.is_ascii_digit()))
        && first_lines.iter().any(starts_a_statement)
}

/// Hashes the tokens, each with its length. Comments and spacing do not count.
fn verifier_hash(source: &str, tokens: &[Token]) -> VerifierHash {
    let mut hasher = blake3::Hasher::new_derive_key("proofmill v1 zk file, language version 1");
    for text in tokens.iter().map(|token| token.span.text(source)) {
        hasher.update(&(text.len() as u32).to_le_bytes()).update(text.as_bytes());
    }
    hasher.finalize().into()
}

impl ZkFile {
    /// Reads and checks a file, and builds its gates. The file is UTF-8, or UTF-16 with a byte order mark.
    pub fn read(file: &[u8]) -> Result<Self, Mistake> {
        if file.len() > MAX_FILE_BYTES {
            let message =
                format!("a .zk file exceeds the limit of {}", size(MAX_FILE_BYTES as u64));
            return Err(Mistake {
                error: Error::new(Code::LimitExceeded, message).in_field("circuit"),
                excerpt: Vec::new(),
            });
        }
        let source = decode(file);
        characters::check_encoding(file, &source)
            .and_then(|()| Self::from_text(&source))
            .map_err(|fault| fault.locate(&source))
    }

    pub(crate) fn from_text(source: &str) -> mistake::Result<Self> {
        let (verifier_hash, tree) = {
            let tokens = lexer::tokens(source)?;
            let tokens = parser::without_version(source, &tokens)?;
            (verifier_hash(source, tokens), parser::parse(source, tokens)?)
        };
        Ok(Self { source: source.into(), program: compile(&tree)?.into(), verifier_hash })
    }
}

impl Definition for ZkFile {
    fn name(&self) -> &str {
        ZK_FILE
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.verifier_hash
    }

    /// The one parameter follows from the file. It lets anyone who has only the proof see the public values' names.
    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        let names = public::names_param(&self.program.ports);
        let mut others = given.clone();
        if others.remove(NAMES_PARAM).is_some_and(|given| given != names) {
            return Err(Error::invalid(
                "params",
                format!("{NAMES_PARAM} is not the list of the file's public values"),
            ));
        }
        only_params("a .zk file", &others, &[])?;
        Ok(Params::from([(NAMES_PARAM.into(), names)]))
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        let ports = &self.program.ports;
        Ok(public::write(ports, &public::read(ports, given)?))
    }

    fn compile(&self, _: &Params) -> Result<Arc<dyn Relation>> {
        let gates = self.program.netlist.expanded_nodes();
        if gates > MAX_EXPANDED_GATES {
            let message = format!(
                "with its hashes as gates on bits, the file has {gates} gates, which exceeds the limit of {MAX_EXPANDED_GATES}; vole does not need those gates"
            );
            return Err(Error::new(Code::LimitExceeded, message).in_field("system"));
        }
        Ok(Arc::new(ZkRelation::new(self, &self.program.netlist.expand_cores())?))
    }

    fn compile_with_cores(&self, _: &Params) -> Result<Arc<dyn Relation>> {
        Ok(Arc::new(ZkRelation::new(self, &self.program.netlist)?))
    }

    fn has_public_values(&self) -> bool {
        public::ports(&self.program.ports).next().is_some()
    }

    fn ports(&self) -> Vec<Port> {
        let ports = self.program.ports.iter();
        ports
            .map(|port| Port {
                name: port.name.clone(),
                type_name: port.ty.to_string(),
                kind: port.kind,
            })
            .collect()
    }

    fn warnings(&self) -> Vec<String> {
        let warning = |name: &Span| {
            format!(
                "line {}: nothing reads `{}`; is an `assert` or a `public` missing?",
                name.line(&self.source),
                name.text(&self.source)
            )
        };
        self.program.unread.iter().map(warning).collect()
    }

    fn source(&self) -> Option<&str> {
        Some(&self.source)
    }

    fn sample_witness(&self, params: &Params) -> Result<Witness> {
        let zeros = input::all_zeros(&self.program.ports);
        match self.compile_with_cores(params)?.evaluate(&zeros) {
            Ok(_) => Ok(zeros),
            Err(_) => Err(Error::invalid(
                "witness",
                "an input of all zeros does not satisfy this file; give an input",
            )),
        }
    }

    fn summary(&self) -> Option<String> {
        const MAX_NAMES: usize = 8;
        let list = |names: Vec<&str>| match names.len() {
            0 => "none".into(),
            1..=MAX_NAMES => names.join(", "),
            count => format!("{count} values"),
        };
        let (secret, public): (Vec<_>, Vec<_>) =
            self.program.ports.iter().partition(|port| !port.is_public());
        let [secret, public] =
            [secret, public].map(|ports| list(ports.iter().map(|port| &port.name[..]).collect()));
        Some(format!("secret: {secret}; public: {public}"))
    }

    fn memory_bytes(&self) -> usize {
        self.source.len() + self.program.memory_bytes()
    }
}
