//! The `setup` command. Setup always runs on this machine, because whoever runs it sees the
//! trapdoor.

use proofmill_catalog::Catalog;
use proofmill_core::text::size;
use serde_json::json;

use super::circuits::{self, CircuitFiles};
use crate::args::{Global, Settings, Setup};
use crate::failure::{Exit, Failure, Result};
use crate::files::NewFile;
use crate::output::{Output, row};
use crate::progress;

pub(crate) const PROVING_KEY: &str = "proving.key";
pub(crate) const VERIFYING_KEY: &str = "verifying.key";
const WARNING: &str = "The trapdoor has been wiped. But whoever ran this setup could have kept it, and could then forge proofs: a verifier must trust them.";

pub(super) async fn run(global: &Global, args: Setup, output: Output) -> Result<Exit> {
    if args.circuit.ends_with(".r1cs") {
        return Err(Failure::input(
            "for a circom circuit, run `proofmill groth16 setup R1CS PTAU ZKEY`",
        ));
    }
    let settings = Settings::from_environment()?;
    let catalog = Catalog::new(settings.catalog_limits());
    let takes_no_circuit = catalog.exists_only_with_keys(&args.circuit)?;
    let system = match &args.system {
        Some(name) => catalog.system(name)?.clone(),
        None => catalog.default_setup_system(&args.circuit)?.clone(),
    };
    let mut params = args.params.read()?;
    if args.curve.is_some_and(|curve| params.insert("curve".into(), curve).is_some()) {
        return Err(Failure::input("the curve is given twice"));
    }
    let circuit = match takes_no_circuit {
        true => None,
        false => Some(circuits::fetch(global, &settings, &catalog, &args.circuit).await?),
    };

    let [proving, verifying] = [PROVING_KEY, VERIFYING_KEY].map(|name| args.output.join(name));
    if let Some(taken) = [&proving, &verifying].into_iter().find(|path| path.exists()) {
        let why =
            "proofs under it would not verify under new keys; remove it, or name another folder";
        return Err(Failure::input(format!("{} is there already, and {why}", taken.display())));
    }
    let is_new = !args.output.exists();
    std::fs::create_dir_all(&args.output)
        .map_err(|why| Failure::input(format!("cannot make {}: {why}", args.output.display())))?;
    let (mut proving_file, mut verifying_file) =
        (NewFile::create(&proving)?, NewFile::create(&verifying)?);

    let making = progress::while_running("making keys", {
        let system = system.clone();
        move |control| {
            let key = system.setup(circuit.as_ref(), &params, proving_file.stream(), control)?;
            verifying_file.write(&key)?;
            proving_file.finish().and_then(|()| verifying_file.finish()).map(|()| key)
        }
    });
    let key =
        making.await.inspect_err(|_| _ = is_new.then(|| std::fs::remove_dir(&args.output)))?;

    let verifying_bytes = key.len();
    let keys = CircuitFiles::in_memory(&verifying, key).read(&catalog)?;
    let (hash, proving_bytes) =
        (hex::encode(keys.verifier_hash()), proving.metadata().map_or(0, |file| file.len()));
    let notes: Vec<_> = [WARNING.into()].into_iter().chain(keys.key_warning()).collect();
    let object = json!({
        "circuit": keys.name(),
        "system": system.name,
        "verifier_hash": hash,
        "proving_key": proving.to_string_lossy(),
        "proving_key_bytes": proving_bytes,
        "verifying_key": verifying.to_string_lossy(),
        "verifying_key_bytes": verifying_bytes,
        "trusted_setup": true,
        "notes": notes,
    });
    let mut rows = vec![
        row("circuit", keys.name()),
        row("verifier hash", &hash),
        row("proving key", format!("{}, {}", proving.display(), size(proving_bytes))),
        row("verifying key", format!("{}, {}", verifying.display(), size(verifying_bytes as u64))),
    ];
    rows.extend(notes[1..].iter().map(|note| row("note", note)));
    rows.extend([
        String::new(),
        WARNING.into(),
        "Give the proving key to `proofmill prove` as its circuit, or register it with `proofmill circuits add`.".into(),
    ]);
    output.print(&object, &rows).map(|()| Exit::Done)
}
