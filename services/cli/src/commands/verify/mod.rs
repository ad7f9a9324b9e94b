//! The `verify` command. Proofs are checked by a service within this process, unless `--remote`
//! says to trust a server.

mod batch_file;
mod circuits;
mod report;

use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use proofmill_catalog::Catalog;
use proofmill_client::Client;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, SnarkjsProof, VerifyRequest};
use proofmill_core::text::{decode, is_json};
use tokio::sync::mpsc;

pub(crate) use self::batch_file::Param;
use self::circuits::Circuits;
pub(super) use self::report::Report;
use super::inspect;
use crate::args::{Global, Settings, Verify};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::output::Output;
use crate::{files, progress};

/// One proof to check: a request that lacks only the proof's bytes, and how to report its answer.
struct Item {
    request: VerifyRequest,
    report: Report,
}

pub(super) async fn run(global: &Global, args: Verify, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    if args.remote && global.server.is_none() {
        return Err(Failure::input("--remote needs --server"));
    }
    args.statement.program.check_circuit(args.circuit.as_deref().unwrap_or_default())?;
    let is_a_kind = |name: &&String| {
        Catalog::standard().is_from_a_file(name) && Catalog::standard().is_reserved(name)
    };
    if let Some(kind) = args.circuit.as_ref().filter(is_a_kind) {
        return Err(Failure::input(format!(
            "{kind} is a kind of circuit; give the circuit's own file, name or hash as --circuit"
        )));
    }
    let given = args.public.read(args.any_statement || args.batch.is_some())?;
    let public = [args.statement.program.public_values()?, given].concat();
    // Only a circuit's file says whether that circuit has public values.
    let is_whole =
        |circuit: &String| !public.is_empty() || Catalog::standard().built_in(circuit).is_err();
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
    let item = |file| Ok(Item { request: request.clone(), report: Report::on(file) });
    let items = match &args.batch {
        Some(path) => batch_file::read(path, &request)?,
        None if is_named => args.files.into_iter().map(item).collect(),
        None => return show_claims(global, &args.files, output),
    };

    let this_process = Global::default();
    let checker = if args.remote { global } else { &this_process };
    let check_all = async |client: Client| {
        let circuits = Circuits::new(&client, global, &settings, args.remote);
        check(&client, circuits, items, settings.limits.max_request_bytes, output).await
    };
    checker.with_client(&settings, Needs::NoWorkers, check_all).await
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

/// Streams the proof files to the service a few at a time, and reports the answers in order.
async fn check(
    client: &Client,
    mut circuits: Circuits<'_>,
    items: Vec<Result<Item>>,
    limit: u64,
    output: Output,
) -> Result<Exit> {
    // A server ends a stream that stays idle, so transfer the circuits before opening the stream.
    for item in items.iter().flatten() {
        circuits.prepare(&item.request).await?;
    }
    let (requests, mut outgoing) = mpsc::channel(1);
    let (sent, mut in_order) = mpsc::unbounded_channel();
    let bar = progress::counted("verifying", items.len() as u64);

    let sending = async move {
        for item in items {
            let send = async {
                let Item { mut request, mut report } = item?;
                let file = report.file.clone();
                let bytes =
                    tokio::task::spawn_blocking(move || files::read(&file, limit)).await??;
                request.source = Some(source(bytes));
                report.origin = circuits.fill_in(&mut request).await?;
                report.shows_statement = request.any_statement;
                // If the call has ended, waiting for this item's answer will report the reason.
                requests.send(request).await.ok();
                Ok::<_, Failure>(report)
            };
            sent.send(send.await).ok();
        }
        Ok(())
    };
    let reporting = async {
        let mut answers =
            client.verify_stream(stream::poll_fn(move |cx| outgoing.poll_recv(cx))).await?;
        let mut exit = Exit::Done;
        while let Some(item) = in_order.recv().await {
            let outcome = match item {
                Ok(report) => {
                    let answer = answers.next().await;
                    let answer =
                        answer.ok_or_else(|| Failure::service("the service gave no answer"))??;
                    bar.suspend(|| report.print(answer, output))?
                }
                Err(failure) => bar.suspend(|| failure.report()),
            };
            exit = exit.max(outcome);
            bar.inc(1);
        }
        // Reading to the end lets the call finish rather than be cancelled.
        answers.next().await;
        Ok::<_, Failure>(exit)
    };
    Ok(tokio::try_join!(sending, reporting)?.1)
}

fn source(file: Vec<u8>) -> Source {
    if !is_json(&file) {
        return Source::Proof(file.into());
    }
    Source::Snarkjs(SnarkjsProof { proof_json: decode(&file).to_string(), public_json: None })
}
