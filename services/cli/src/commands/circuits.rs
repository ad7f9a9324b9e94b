//! `circuits`, and what every command does with a circuit that is given as a file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use futures_util::{TryStreamExt, stream};
use proofmill_catalog::Circuit;
use proofmill_client::proto::{self, ListCircuitsRequest, RegisterCircuitRequest};
use proofmill_client::{Client, Code};
use serde_json::json;
use tokio::sync::mpsc;

use crate::args::{CircuitsCommand, Global, Settings};
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::{Output, row};
use crate::progress;
use crate::service::embedded::Needs;

const PIECE_BYTES: u64 = 1 << 20;

/// No name has a dot or a slash.
pub(crate) fn is_path(circuit: &str) -> bool {
    circuit.contains(|c| c == '.' || std::path::is_separator(c))
}

/// What the service calls a circuit. A file is uploaded if the service lacks it.
pub(super) async fn reference(client: &Client, circuit: &str) -> Result<String> {
    if is_path(circuit) {
        return Ok(upload(client, Path::new(circuit), RegisterCircuitRequest::default()).await?.id);
    }
    if !Circuit::is_reserved(circuit)
        && Path::new(circuit).is_file()
        && client.circuit(circuit).await.is_err()
    {
        return Err(Failure::input(format!(
            "no circuit is named {circuit}; for the file, write ./{circuit}"
        )));
    }
    Ok(circuit.into())
}

/// The same for a verifier, who does not bring a removed circuit back by using it.
pub(super) async fn reference_to_verify(client: &Client, circuit: &str) -> Result<String> {
    if is_path(circuit)
        && let Some(id) = id_of(Path::new(circuit))?
        && client.download_circuit(&id).await.is_ok()
    {
        return Ok(id);
    }
    reference(client, circuit).await
}

/// The circuit itself, from wherever it is.
pub(super) async fn fetch(global: &Global, settings: &Settings, circuit: &str) -> Result<Circuit> {
    if is_path(circuit) {
        let read = Circuit::read(BufReader::new(files::open(Path::new(circuit))?));
        return read.map_err(|error| Failure::input(error.message).about(circuit));
    }
    if Circuit::is_reserved(circuit) || !global.keeps() {
        return Ok(Circuit::built_in(circuit)?);
    }
    let download = async |client: Client| {
        Ok(client.download_circuit(circuit).await?.map_ok(Vec::from).try_concat().await?)
    };
    Ok(Circuit::read(&global.with_client(settings, Needs::NoWorkers, download).await?[..])?)
}

/// A pipe can be read only once, so it has no id until it is sent.
fn id_of(path: &Path) -> Result<Option<String>> {
    let hash = || {
        Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_hex().to_string())
    };
    path.is_file().then(hash).transpose().map_err(|why| files::unreadable(path, &why))
}

async fn upload(
    client: &Client,
    path: &Path,
    mut first: RegisterCircuitRequest,
) -> Result<proto::Circuit> {
    let about_the_file = |error: proofmill_client::Error| match error.field.as_deref() {
        Some("data" | "id") => Failure::from(error).about(path.display()),
        _ => error.into(),
    };
    if let Some(id) = id_of(path)? {
        first.id = id;
        match client.register_circuit(first.clone(), stream::empty()).await {
            Err(error) if error.status == Code::NotFound => {}
            known => return known.map_err(about_the_file),
        }
    }

    let (mut file, (pieces, mut outgoing)) = (files::open(path)?, mpsc::channel(2));
    let bar = progress::bytes("uploading", std::fs::metadata(path).map_or(0, |file| file.len()));
    let reading = tokio::task::spawn_blocking(move || {
        loop {
            let mut piece = Vec::new();
            bar.inc(file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? as u64);
            if piece.is_empty() || pieces.blocking_send(piece.into()).is_err() {
                return Ok(());
            }
        }
    });
    let registered =
        client.register_circuit(first, stream::poll_fn(move |cx| outgoing.poll_recv(cx))).await;
    if reading.is_finished() {
        reading.await?.map_err(|why| files::unreadable(path, &why))?;
    }
    registered.map_err(about_the_file)
}

pub(super) async fn run(global: &Global, command: CircuitsCommand, output: Output) -> Result<Exit> {
    global.require_keeping("circuits")?;
    if !matches!(command, CircuitsCommand::Add { .. }) {
        global.require_folder()?;
    }
    let act = async |client: Client| match command {
        CircuitsCommand::Add { name, files, replace } => {
            let [file] = &files[..] else {
                return Err(Failure::input("a Bristol circuit is one file"));
            };
            if name.is_empty() {
                return Err(Failure::input("the name is empty"));
            }
            let first =
                RegisterCircuitRequest { name, replace, ..RegisterCircuitRequest::default() };
            show(&upload(&client, file, first).await?, output)
        }
        CircuitsCommand::List => list(&client, output).await,
        CircuitsCommand::Get { name } => show(&client.circuit(&name).await?, output),
        CircuitsCommand::Export { name, output: path } => {
            export(&client, &name, &path, output).await
        }
        CircuitsCommand::Remove { name } => {
            let circuit = client.circuit(&name).await?;
            client.delete_circuit(&name).await?;
            output.print(&object(&circuit), &[format!("Removed {name}.")])
        }
    };
    global
        .with_client(&Settings::from_environment()?, Needs::NoWorkers, act)
        .await
        .map(|()| Exit::Done)
}

fn name(circuit: &proto::Circuit) -> Option<&str> {
    Some(&circuit.name[..]).filter(|name| !name.is_empty())
}

fn object(circuit: &proto::Circuit) -> serde_json::Value {
    let proto::Circuit { id, verifier_hash, kind, size_bytes, summary, .. } = circuit;
    json!({
        "id": id,
        "name": name(circuit),
        "verifier_hash": verifier_hash,
        "kind": kind,
        "size_bytes": size_bytes,
        "summary": summary,
    })
}

fn show(circuit: &proto::Circuit, output: Output) -> Result<()> {
    let rows = [
        row("name", name(circuit).unwrap_or("-")),
        row("id", &circuit.id),
        row("verifier hash", &circuit.verifier_hash),
        row("circuit", format!("{}: {}", circuit.kind, circuit.summary)),
    ];
    output.print(&object(circuit), &rows)
}

async fn list(client: &Client, output: Output) -> Result<()> {
    let mut request = ListCircuitsRequest { page_size: 1000, ..ListCircuitsRequest::default() };
    loop {
        let page = client.list_circuits(request.clone()).await?;
        for circuit in &page.circuits {
            let line =
                format!("{}  {}  {}", circuit.id, name(circuit).unwrap_or("-"), circuit.summary);
            output.print(&object(circuit), &[line])?;
        }
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

async fn export(client: &Client, name: &str, path: &Path, output: Output) -> Result<()> {
    // A removed circuit is no longer described, and can still be exported.
    let circuit = client.circuit(name).await.ok();
    let mut pieces =
        client.download_circuit(circuit.as_ref().map_or(name, |circuit| &circuit.id)).await?;
    let mut file = NewFile::create(path)?;
    let bar =
        progress::bytes("downloading", circuit.as_ref().map_or(0, |circuit| circuit.size_bytes));
    while let Some(piece) = pieces.try_next().await? {
        file.write(&piece)?;
        bar.inc(piece.len() as u64);
    }
    drop(bar);
    file.finish()?;
    let own = json!({ "file": path.to_string_lossy() });
    let object = crate::output::merged([circuit.as_ref().map(object).unwrap_or_default(), own]);
    let line = format!("Wrote {}. Give it to `proofmill verify` as --circuit.", path.display());
    Output { displaced: files::is_standard(path), ..output }.print(&object, &[line])
}
