//! Prints the answer for one proof, with any part of the statement that the verifier did not
//! choose.

use std::path::PathBuf;

use proofmill_catalog::Catalog;
use proofmill_client::proto::{Reason, Statement, VerifyResponse};
use serde_json::json;

use super::batch_file::LineChoices;
use super::circuits::Origin;
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, merged, minimum_above, statement_json, statement_rows};

pub(crate) struct Report {
    pub(super) file: PathBuf,
    pub(super) origin: Origin,
    /// Whether the proof was allowed to choose parts of its statement.
    pub(super) shows_statement: bool,
    pub(super) line: Option<LineChoices>,
}

impl Report {
    pub(crate) fn on(file: PathBuf) -> Self {
        Self { file, origin: Origin::Local, shows_statement: false, line: None }
    }

    pub(crate) fn print(
        &self,
        answer: Result<VerifyResponse, Reason>,
        output: Output,
    ) -> Result<Exit> {
        let name = self.file.display();
        let VerifyResponse { mut valid, mut reason, statement } = match answer {
            Ok(response) => response,
            Err(Reason { code, message }) => {
                return Ok(Failure::new(Exit::of_code(&code), message).about(name).report());
            }
        };
        if let Some((line, statement)) = self.line.as_ref().zip(statement.as_ref())
            && let Some(mismatch) = line.mismatch(statement).filter(|_| valid)
        {
            (valid, reason) = (false, Some(mismatch));
        }

        let mut lines = Vec::new();
        match &statement {
            Some(statement) if valid => {
                lines.push(format!("{name}: valid {}", self.details(statement)));
                let rows = statement_rows(statement).into_iter().filter(|_| self.shows_statement);
                lines.extend(rows.map(|row| format!("  {row}")));
            }
            _ => lines
                .push(format!("{name}: invalid: {}", reason.as_ref().map_or("", |r| &r.message))),
        }
        let own = json!({
            "file": self.file.to_string_lossy(),
            "valid": valid,
            "reason": reason.as_ref().map(|reason| &reason.message),
            "reason_code": reason.as_ref().map(|reason| &reason.code),
            "remote": self.origin == Origin::Remote,
            "from_line": self.line.as_ref().map(LineChoices::json),
        });
        output.print(&merged([statement_json(statement.as_ref()), own]), &lines)?;
        Ok(if valid { Exit::Done } else { Exit::InvalidProof })
    }

    fn details(&self, statement: &Statement) -> String {
        let Statement { circuit, system, security_bits, verifier_hash, .. } = statement;
        let caution = if statement.benchmark_only { "; fit for benchmarks only" } else { "" };
        let mut parts = vec![format!("({circuit}, {system}, {security_bits} bits{caution})")];
        parts.extend(
            minimum_above(statement)
                .map(|bits| format!("below the default minimum of {bits} bits")),
        );
        if self.origin == Origin::Remote {
            parts.push("this is the server's answer".into());
        }
        if self.origin != Origin::Local && Catalog::standard().is_from_a_file(circuit) {
            parts.push(format!("verifier hash {verifier_hash}"));
        }
        parts.extend(self.line.as_ref().and_then(LineChoices::text));
        parts.join("; ")
    }
}
