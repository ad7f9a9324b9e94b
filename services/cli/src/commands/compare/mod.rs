//! The `compare` command, which runs the study that `docs/choosing.md` cites on this machine. The
//! study covers a MiMC preimage under each system, a sweep of the STARK's options, range proofs,
//! and the ZKBoo paper's Table 2.

mod case;
mod plots;
mod tables;

use std::path::Path;

use proofmill_catalog::{Catalog, System};
use serde_json::json;

pub(super) use self::case::measure;
use self::case::{Case, Figures};
use crate::args::Compare;
use crate::failure::{Exit, Failure, Result};
use crate::files::NewFile;
use crate::output::{Output, merged};
use crate::progress;

/// The number of MiMC rounds that the study uses for its sweep of the STARK's options.
const SWEEP_ROUNDS: u32 = 255;
const SWEEPS: [(&str, &[u32]); 4] = [
    ("queries", &[32, 46, 64, 128, 192]),
    ("blowup", &[2, 4, 8, 16, 32]),
    ("grinding", &[0, 8, 16, 20]),
    ("folding", &[2, 4, 8, 16]),
];

/// A group of cases that share one table, and one CSV file named after `name`.
struct Study {
    name: &'static str,
    title: String,
    rows: Vec<Row>,
}

/// A case, and the one parameter that distinguishes the case from the others in its study.
struct Row {
    setting: (&'static str, u32),
    case: Case,
    figures: Option<Figures>,
}

impl Row {
    fn object(&self) -> serde_json::Value {
        let own = json!({ "circuit": self.case.circuit, "system": self.case.system, "param": self.setting.0, "value": self.setting.1 });
        merged([own, json!(self.figures)])
    }
}

fn studies(args: &Compare) -> Vec<Study> {
    let row = |circuit: &str, system: &str, setting: (&'static str, u32)| {
        let params = [(setting.0.into(), setting.1.to_string())].into();
        let case = Case {
            circuit: circuit.into(),
            system: system.into(),
            params,
            security_bits: None,
            time: args.seconds,
        };
        Row { setting, case, figures: None }
    };
    let each_system =
        |&rounds| compared().map(move |system| row("mimc", system.name, ("rounds", rounds)));
    let mimc = args.rounds.iter().flat_map(each_system).collect();
    let mut sweep: Vec<_> = SWEEPS
        .iter()
        .flat_map(|(name, values)| values.iter().map(|&value| row("mimc", "stark", (name, value))))
        .collect();
    sweep
        .iter_mut()
        .for_each(|row| _ = row.case.params.insert("rounds".into(), SWEEP_ROUNDS.to_string()));
    let range = [8, 16, 32, 64].map(|bits| row("range", "bulletproofs", ("bits", bits))).into();
    let mut sha1 = ["zkboo", "vole", "groth16"].map(|system| row("sha1", system, ("length", 55)));
    sha1[0].case.security_bits = Some(80);

    let mut studies = vec![
        Study { name: "mimc", title: "A MiMC preimage".into(), rows: mimc },
        Study {
            name: "stark",
            title: format!("The STARK's options, one at a time, at {SWEEP_ROUNDS} rounds"),
            rows: sweep,
        },
        Study { name: "range", title: "One value in a range".into(), rows: range },
        Study {
            name: "sha1",
            title: "A SHA-1 preimage, as in the ZKBoo paper's Table 2".into(),
            rows: sha1.into(),
        },
    ];
    studies.iter_mut().for_each(|study| {
        study.rows.retain(|row| Catalog::standard().system(&row.case.system).is_ok())
    });
    studies.retain(|study| !study.rows.is_empty());
    studies
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let mut file = NewFile::create(&folder.join(name))?;
    file.write(bytes)?;
    file.finish()
}

pub(super) fn run(args: &Compare, output: Output) -> Result<Exit> {
    let mut studies = studies(args);
    let mimc = Catalog::standard().built_in("mimc")?;
    studies[0].rows.iter().try_for_each(|row| mimc.check_params(&row.case.params))?;
    std::fs::create_dir_all(&args.out)
        .map_err(|why| Failure::input(format!("cannot make {}: {why}", args.out.display())))?;
    NewFile::create(&args.out.join("mimc.csv"))?;

    let bar = progress::counted("", studies.iter().map(|study| study.rows.len() as u64).sum());
    for study in &mut studies {
        for row in &mut study.rows {
            let Row { setting: (name, value), case, .. } = &*row;
            bar.set_message(format!("{} {name}={value} with {}", case.circuit, case.system));
            row.figures = Some(case.measure_in_child()?);
            if output.json {
                bar.suspend(|| {
                    output.print(&merged([json!({ "study": study.name }), row.object()]), &[])
                })?;
            }
            bar.inc(1);
        }
        let csv = tables::csv(study)
            .map_err(|why| Failure::service(format!("cannot write CSV: {why}")))?;
        write(&args.out, &format!("{}.csv", study.name), &csv)?;
        plots::of(study)?
            .iter()
            .try_for_each(|(name, svg)| write(&args.out, name, svg.as_bytes()))?;
        if !output.json {
            bar.suspend(|| output.print(&json!(null), &tables::lines(study)))?;
        }
    }
    drop(bar);
    if !output.json {
        output.print(
            &json!(null),
            &[format!(
                "Times are of one thread. The CSV files and the plots are in {}.",
                args.out.display()
            )],
        )?;
    }
    Ok(Exit::Done)
}

fn compared() -> impl Iterator<Item = &'static System> {
    Catalog::standard().systems().iter().filter(|system| system.can_prove("mimc"))
}
