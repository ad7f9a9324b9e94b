use std::collections::HashMap;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use proofmill_catalog::Circuit;
use proofmill_client::Client;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{
    ExpectedStatement, Reason, SnarkjsProof, VerifyRequest, VerifyResponse,
};
use proofmill_core::text::without_bom;
use serde_json::json;
use tokio::sync::mpsc;

use super::{batch_file, circuits, inspect};
use crate::args::{Global, Settings, Verify};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, merged, statement_json, statement_rows};
use crate::service::embedded::Needs;
use crate::{files, progress};

/// One proof file, and the request that lacks only its bytes.
pub(super) struct Item {
    pub(super) file: PathBuf,
    pub(super) request: VerifyRequest,
}

pub(super) async fn run(global: &Global, args: Verify, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    args.statement.program.check_circuit(args.circuit.as_deref().unwrap_or_default())?;
    let public = [args.statement.program.public_values()?, args.public].concat();
    // Only the service knows whether a circuit of the user's has public values.
    let is_whole = |circuit: &String| !public.is_empty() || Circuit::built_in(circuit).is_err();
    let is_named = args.any_statement || args.circuit.as_ref().is_some_and(is_whole);
    let request = VerifyRequest {
        statement: Some(ExpectedStatement {
            circuit: args.circuit.unwrap_or_default(),
            public_values: public,
            params: args.statement.params()?,
            context: args.statement.context()?,
            system: args.statement.system.unwrap_or_default(),
            ..ExpectedStatement::default()
        }),
        any_statement: args.any_statement,
        min_security_bits: args.min_security,
        source: None,
    };
    let items = match &args.batch {
        Some(path) => batch_file::read(path, &request)?,
        None if is_named => {
            args.files.into_iter().map(|file| Ok(Item { file, request: request.clone() })).collect()
        }
        None => return show_claims(global, &args.files, output),
    };
    let limit = settings.limits.max_request_bytes;
    global
        .with_client(&settings, Needs::NoWorkers, async |client| {
            check(&client, with_circuits(&client, items).await?, limit, output).await
        })
        .await
}

fn show_claims(global: &Global, files: &[PathBuf], output: Output) -> Result<Exit> {
    let mut exit = Exit::Done;
    for file in files {
        exit = exit.max(match inspect::run(global, file, output) {
            Ok(_) => {
                Failure::input("not verified: give --circuit and --public, or --any-statement")
                    .about(file.display())
                    .report()
            }
            Err(failure) => failure.report(),
        });
    }
    Ok(exit)
}

/// Puts what the service calls each circuit in the place of what was typed.
async fn with_circuits(client: &Client, mut items: Vec<Result<Item>>) -> Result<Vec<Result<Item>>> {
    let mut known = HashMap::new();
    for item in &mut items {
        let Ok(Item { request: VerifyRequest { statement: Some(statement), .. }, .. }) = item
        else {
            continue;
        };
        if !known.contains_key(&statement.circuit) {
            known.insert(
                statement.circuit.clone(),
                circuits::reference_to_verify(client, &statement.circuit).await,
            );
        }
        match known[&statement.circuit].clone() {
            Ok(reference) => statement.circuit = reference,
            Err(failure) if failure.exit == Exit::BadInput => *item = Err(failure),
            Err(failure) => return Err(failure),
        }
    }
    Ok(items)
}

/// Streams the files to the service a few at a time, and reports each in order.
async fn check(
    client: &Client,
    items: Vec<Result<Item>>,
    limit: u64,
    output: Output,
) -> Result<Exit> {
    let (requests, mut outgoing) = mpsc::channel(1);
    let (sent, mut in_order) = mpsc::unbounded_channel();
    let bar = progress::counted("verifying", items.len() as u64);
    tokio::task::spawn_blocking(move || {
        for item in items {
            let item = item.and_then(|Item { file, mut request }| {
                request.source = Some(
                    source(files::read(&file, limit)?).map_err(|why| why.about(file.display()))?,
                );
                let is_loose = request.any_statement;
                // If the call has ended, the wait for this item's answer says why.
                requests.blocking_send(request).ok();
                Ok((file, is_loose))
            });
            if sent.send(item).is_err() {
                break;
            }
        }
    });

    let mut answers =
        client.verify_stream(stream::poll_fn(move |cx| outgoing.poll_recv(cx))).await?;
    let mut exit = Exit::Done;
    while let Some(item) = in_order.recv().await {
        let outcome = match item {
            Ok((file, is_loose)) => {
                let answer = answers
                    .next()
                    .await
                    .ok_or_else(|| Failure::service("the service gave no answer"))??;
                bar.suspend(|| report(&file, answer, is_loose, output))?
            }
            Err(failure) => bar.suspend(|| failure.report()),
        };
        exit = exit.max(outcome);
        bar.inc(1);
    }
    // Reading to the end lets the call finish rather than be cancelled.
    answers.next().await;
    Ok(exit)
}

pub(super) fn is_json(file: &[u8]) -> bool {
    without_bom(file).trim_ascii_start().starts_with(b"{")
}

pub(super) fn json_text(file: Vec<u8>) -> Result<String> {
    String::from_utf8(file).map_err(|_| Failure {
        exit: Exit::InvalidProof,
        message: "it is not JSON in UTF-8".into(),
    })
}

fn source(file: Vec<u8>) -> Result<Source> {
    Ok(match is_json(&file) {
        true => Source::Snarkjs(SnarkjsProof { proof_json: json_text(file)?, public_json: None }),
        false => Source::Proof(file.into()),
    })
}

pub(super) fn report(
    file: &Path,
    answer: Result<VerifyResponse, Reason>,
    is_loose: bool,
    output: Output,
) -> Result<Exit> {
    let VerifyResponse { valid, reason, statement } = match answer {
        Ok(response) => response,
        Err(Reason { code, message }) => {
            return Ok(Failure { exit: Exit::of_code(&code), message }
                .about(file.display())
                .report());
        }
    };
    let name = file.display();
    let mut lines = Vec::new();
    match (&statement, &reason) {
        (Some(statement), _) if valid => {
            let (circuit, system, bits) =
                (&statement.circuit, &statement.system, statement.security_bits);
            let caution = if statement.benchmark_only { "; fit for benchmarks only" } else { "" };
            lines.push(format!("{name}: valid ({circuit}, {system}, {bits} bits{caution})"));
            lines.extend(
                statement_rows(statement).iter().filter(|_| is_loose).map(|row| format!("  {row}")),
            );
        }
        (_, reason) => {
            lines.push(format!("{name}: invalid: {}", reason.as_ref().map_or("", |r| &r.message)))
        }
    }
    let own = json!({
        "file": file.to_string_lossy(),
        "valid": valid,
        "reason": reason.as_ref().map(|reason| &reason.message),
        "reason_code": reason.as_ref().map(|reason| &reason.code),
    });
    output.print(&merged([statement_json(statement.as_ref()), own]), &lines)?;
    Ok(if valid { Exit::Done } else { Exit::InvalidProof })
}
