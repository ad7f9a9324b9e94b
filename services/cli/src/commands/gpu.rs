//! `gpu`: what a worker on this machine would find.

use proofmill_catalog::Catalog;
use serde_json::{Value, json};

use crate::failure::{Exit, Result};
use crate::output::{Output, row};

/// Fails, after listing the adapters, if none can be used.
pub(super) fn run(output: Output) -> Result<Exit> {
    let (adapters, mut lines) = list_adapters();
    let found = Catalog::standard()
        .find_gpu()
        .and_then(|gpu| gpu.open().map(|()| gpu.open_for_each_system()));
    let mut systems = Vec::new();
    for (system, why) in found.iter().flat_map(|gpu| gpu.systems()) {
        let reason = why.map(|why| &why.message);
        lines.push(row(system, reason.map_or("can use it".into(), |why| format!("cannot: {why}"))));
        systems.push(json!({ "system": system, "usable": why.is_none(), "reason": reason }));
    }
    let advice = found.as_ref().ok().and_then(|gpu| gpu.missed_card());
    lines.extend(advice.iter().map(|advice| row("note", advice)));
    output.print(&json!({ "adapters": adapters, "systems": systems, "note": advice }), &lines)?;
    Ok(found.map(|_| Exit::Done)?)
}

/// Each adapter as an object, and all of them as lines.
#[cfg(feature = "gpu")]
fn list_adapters() -> (Vec<Value>, Vec<String>) {
    let describe = |adapter: proofmill_catalog::Candidate| {
        let proofmill_catalog::Candidate { name, kind, driver, passed_over, .. } = adapter;
        let line = match &passed_over {
            None => row("using", format!("{name} ({kind}, {driver})")),
            Some(why) => row("passed over", format!("{name} ({kind}, {driver}): {why}")),
        };
        (json!({ "name": name, "kind": kind, "driver": driver, "passed_over": passed_over }), line)
    };
    proofmill_catalog::survey().into_iter().map(describe).unzip()
}

#[cfg(not(feature = "gpu"))]
fn list_adapters() -> (Vec<Value>, Vec<String>) {
    Default::default()
}
