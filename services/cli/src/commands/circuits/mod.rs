//! The `circuits` command, and the helpers with which every command finds its circuit.

mod check;
mod finding;
mod for_verifiers;
mod local;
mod uploading;

use std::path::{Path, PathBuf};

pub(crate) use finding::{
    download, fetch, is_path, means_a_registered_circuit, reference, reference_of,
};
pub(crate) use for_verifiers::{save_for_verifiers, verifying_file, verifying_part};
use futures_util::TryStreamExt;
pub(crate) use local::CircuitFiles;
use proofmill_catalog::Catalog;
use proofmill_client::Client;
use proofmill_client::proto::{self, ListCircuitsRequest, RegisterCircuitRequest};
use serde_json::json;
pub(crate) use uploading::upload;

use crate::args::{CircuitsCommand, Global, RegistryCommand, Settings};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::{Output, merged, row};
use crate::progress;

pub(super) async fn run(global: &Global, command: CircuitsCommand, output: Output) -> Result<Exit> {
    let command = match command {
        CircuitsCommand::Check { file } => return check::run(&file, output),
        CircuitsCommand::Inputs { key, public, context } => {
            return inputs(&key, &public.read(false)?, context.read()?.unwrap_or_default(), output);
        }
        CircuitsCommand::Registry(command) => command,
    };
    global.require_storage("circuits")?;
    if !matches!(command, RegistryCommand::Add { .. }) {
        global.require_folder()?;
    }
    let act = async |client: Client| match command {
        RegistryCommand::Add { name, files, replace } => {
            let files = CircuitFiles::new(&files.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
            if name.is_empty() {
                return Err(Failure::input("the name is empty"));
            }
            let first =
                RegisterCircuitRequest { name, replace, ..RegisterCircuitRequest::default() };
            show(&upload(&client, &files, first).await?, output)
        }
        RegistryCommand::List => list(&client, output).await,
        RegistryCommand::Get { name } => show(&client.circuit(&name).await?, output),
        RegistryCommand::Export { name, output: path } => {
            let circuit = export(&client, &name, &path).await?;
            let own = json!({ "file": path.to_string_lossy() });
            let object = merged([circuit.as_ref().map(object).unwrap_or_default(), own]);
            let line =
                format!("Wrote {}. Give it to `proofmill verify` as --circuit.", path.display());
            Output { to_stderr: files::is_standard(&path), ..output }.print(&object, &[line])
        }
        RegistryCommand::Remove { name } => {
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

fn inputs(key: &Path, public: &[String], context: Vec<u8>, output: Output) -> Result<Exit> {
    let circuit = CircuitFiles::new(&[key])?.read(Catalog::standard())?;
    let inputs =
        circuit.verifier_inputs(public, context).map_err(|error| Failure::input(error.message))?;
    output.print(&json!({ "inputs": inputs }), &[json!(inputs).to_string()]).map(|()| Exit::Done)
}

fn name(circuit: &proto::Circuit) -> Option<&str> {
    Some(&circuit.name[..]).filter(|name| !name.is_empty())
}

fn object(circuit: &proto::Circuit) -> serde_json::Value {
    json!(proofmill_api::json::Circuit::from(circuit.clone()))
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

/// Writes what a verifier needs of a circuit, and returns the circuit's description.
async fn export(client: &Client, name: &str, path: &Path) -> Result<Option<proto::Circuit>> {
    // The service gives no description of a removed circuit, but the circuit can still be exported.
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
    file.finish().map(|()| circuit)
}
