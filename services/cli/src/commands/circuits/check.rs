//! `circuits check`, which needs no service.

use std::path::Path;

use proofmill_catalog::{Catalog, Port, PortKind, ProofSize};
use proofmill_core::Params;
use serde_json::{Value, json};

use super::CircuitFiles;
use crate::args::Settings;
use crate::failure::{Exit, Result};
use crate::output::{Output, row};

pub(super) fn run(file: &Path, output: Output) -> Result<Exit> {
    let catalog = Catalog::new(Settings::from_environment()?.catalog_limits());
    let circuit = CircuitFiles::beside(file)?.read(&catalog)?;
    let (hash, ports) = (hex::encode(circuit.verifier_hash()), circuit.ports());
    let sizes = catalog.proof_sizes(&circuit, &Params::new());

    let mut rows = vec![row("verifier hash", &hash)];
    rows.extend(
        ports
            .is_empty()
            .then(|| row("circuit", format!("{}: {}", circuit.format(), circuit.summary()))),
    );
    rows.extend(ports.iter().map(port_row));
    rows.extend(sizes.iter().map(size_row));
    rows.extend(circuit.warnings().iter().map(|warning| row("warning", warning)));
    let ports_where = |wanted: fn(PortKind) -> bool| -> Vec<_> {
        ports.iter().filter(|port| wanted(port.kind)).map(port_json).collect()
    };
    let object = json!({
        "kind": circuit.format(),
        "verifier_hash": hash,
        "summary": circuit.summary(),
        "inputs": ports_where(|kind| kind != PortKind::Computed),
        "public_values": ports_where(|kind| kind != PortKind::Secret),
        "warnings": circuit.warnings(),
        "systems": sizes.iter().map(size_json).collect::<Vec<_>>(),
    });
    output.print(&object, &rows).map(|()| Exit::Done)
}

fn port_row(port: &Port) -> String {
    let label = match port.kind {
        PortKind::Secret => "secret input",
        PortKind::Public => "public input",
        PortKind::Computed => "public output",
    };
    row(label, format!("{}: {}", port.name, port.type_name))
}

fn port_json(port: &Port) -> Value {
    json!({ "name": port.name, "type": port.type_name, "secret": port.kind == PortKind::Secret })
}

fn size_row(size: &ProofSize) -> String {
    let text = match &size.body_bytes {
        Ok(bytes) if size.needs_setup => {
            format!("{bytes} bytes, plus a header with the public values, after `proofmill setup`")
        }
        Ok(bytes) => format!("at most {bytes} bytes, plus a header with the public values"),
        Err(why) => format!("no proof: {why}"),
    };
    row(size.system, text)
}

fn size_json(size: &ProofSize) -> Value {
    json!({
        "system": size.system,
        "needs_setup": size.needs_setup,
        "max_body_bytes": size.body_bytes.as_ref().ok(),
        "error": size.body_bytes.as_ref().err().map(|why| &why.message),
    })
}
