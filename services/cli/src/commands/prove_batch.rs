//! `prove --batch`: one job for each line of a file, and one proof file for each job.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use proofmill_client::proto::JobSpec;
use proofmill_client::{BatchOptions, Client, Proof};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::blindings::SavedBlindings;
use super::circuits;
use super::verify::Param;
use crate::args::{Global, Prove, Settings, from_hex};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::{Output, job_json, merged};
use crate::{json_lines, progress};

/// Values are read one by one, because serde's errors would show them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    hex: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    input_file: Option<&'a RawValue>,
    public: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    labels: Option<&'a RawValue>,
    context_hex: Option<&'a RawValue>,
    context_text: Option<&'a RawValue>,
    idempotency_key: Option<&'a RawValue>,
}

fn field<T: DeserializeOwned>(
    name: &str,
    form: &str,
    value: Option<&RawValue>,
) -> Result<Option<T>> {
    let parsed = value.map(|value| serde_json::from_str(value.get())).transpose();
    parsed.map_err(|_| Failure::input(format!("\"{name}\" must be {form}")))
}

fn string(name: &str, value: Option<&RawValue>) -> Result<Option<String>> {
    field(name, "a string", value)
}

impl Line<'_> {
    fn witness(&self, settings: &Settings) -> Result<Vec<u8>> {
        let limit = settings.limits.max_request_bytes;
        let given = [
            string("text", self.text)?.map(|text| Ok(text.into_bytes())),
            string("hex", self.hex)?.map(|digits| from_hex("\"hex\"", &digits)),
            self.input.map(|input| match !input.get().starts_with(['{', '[']) {
                true => Err(Failure::input(
                    "\"input\" must be an object or a list; for a file, use \"input_file\"",
                )),
                false => Ok(input.get().into()),
            }),
            string("input_file", self.input_file)?.map(|path| files::read(Path::new(&path), limit)),
        ];
        let mut given = given.into_iter().flatten();
        given.next().filter(|_| given.next().is_none()).unwrap_or_else(|| {
            Err(Failure::input(
                "give exactly one of \"text\", \"hex\", \"input\" and \"input_file\"",
            ))
        })
    }

    fn context(&self) -> Result<Option<Vec<u8>>> {
        match (string("context_hex", self.context_hex)?, string("context_text", self.context_text)?)
        {
            (Some(_), Some(_)) => {
                Err(Failure::input("give only one of \"context_hex\" and \"context_text\""))
            }
            (Some(digits), None) => from_hex("\"context_hex\"", &digits).map(Some),
            (None, text) => Ok(text.map(String::into_bytes)),
        }
    }
}

/// The job of one line. `flags` has what the command line gives.
fn spec_of(line: &[u8], flags: &JobSpec, args: &Prove, settings: &Settings) -> Result<JobSpec> {
    if !line.starts_with(b"{") {
        return Err(Failure::input("the line is not a JSON object"));
    }
    let line: Line = serde_json::from_slice(line).map_err(|why| {
        Failure::input(why.to_string().replace(" at line 1 column ", " at column "))
    })?;
    let (program, mut spec) = (&args.proof.statement.program, flags.clone());
    spec.witness = program.added_to(Some(line.witness(settings)?))?.unwrap_or_default();
    spec.context = line.context()?.unwrap_or(spec.context);
    spec.idempotency_key = string("idempotency_key", line.idempotency_key)?.unwrap_or_default();
    if let Some(public) = field::<Vec<String>>("public", "a list of strings", line.public)? {
        spec.public_values = [program.public_values()?, public].concat();
    }
    let params: Option<BTreeMap<String, Param>> =
        field("params", "an object of strings or whole numbers", line.params)?;
    spec.params.extend(params.into_iter().flatten().map(|(key, value)| (key, value.into())));
    let labels: Option<BTreeMap<String, String>> =
        field("labels", "an object of strings", line.labels)?;
    spec.labels.extend(labels.into_iter().flatten());
    Ok(spec)
}

/// A line whose job has been handed to the client.
struct Sent {
    number: u64,
    blindings: Option<SavedBlindings>,
}

struct Report<'a> {
    path: &'a Path,
    folder: &'a Path,
    output: Output,
    bar: ProgressBar,
    exit: Exit,
    failed: u64,
}

impl Report<'_> {
    fn fail(&mut self, number: u64, failure: Failure) {
        let failure = failure.about(json_lines::place(self.path, number));
        self.exit = self.exit.max(self.bar.suspend(|| failure.report()));
        self.failed += 1;
        self.bar.inc(1);
    }

    /// Returns the file that it wrote.
    fn write(&self, Sent { number, blindings }: &Sent, proof: &Proof) -> Result<PathBuf> {
        let path = self.folder.join(format!("{number}.proof"));
        let mut file = NewFile::create(&path)?;
        file.write(&proof.file)?;
        file.finish()?;
        if self.output.json {
            let blindings_file = blindings.as_ref().map(|saved| saved.path.to_string_lossy());
            let own = json!({ "line": number, "file": path.to_string_lossy(), "blindings_file": blindings_file });
            self.bar.suspend(|| self.output.print(&merged([job_json(&proof.job), own]), &[]))?;
        }
        self.bar.inc(1);
        Ok(path)
    }
}

pub(super) async fn run(
    global: &Global,
    args: &Prove,
    path: &Path,
    output: Output,
) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let mut flags = args.proof.spec_without_witness(&args.circuit)?;
    args.add_job_flags(&mut flags)?;
    // A pipe can be read only once, so its lines are not counted first.
    let total = match files::is_stream(path) {
        true => None,
        false => Some(json_lines::read(path)?.try_fold(0, |count, line| line.map(|_| count + 1))?),
    };
    let folder = args.output.as_deref().unwrap_or(Path::new("proofs"));
    if files::is_standard(folder) {
        return Err(Failure::input("with --batch, --output names a folder"));
    }
    if args.output.is_none() && folder.read_dir().is_ok_and(|mut files| files.next().is_some()) {
        return Err(Failure::input(
            "the folder proofs is not empty; name a folder with --output, even this one",
        ));
    }
    std::fs::create_dir_all(folder).map_err(|why| {
        Failure::input(format!("cannot make the folder {}: {why}", folder.display()))
    })?;
    global.note_inherited_server();

    let prove = async |client: Client| {
        flags.circuit = circuits::reference(&client, &args.circuit).await?;
        let bar = progress::counted_if_known("proving", total);
        let report =
            RefCell::new(Report { path, folder, output, bar, exit: Exit::Done, failed: 0 });
        let (sent, mut next_index, mut unread) = (RefCell::new(HashMap::new()), 0, None);
        let lines =
            json_lines::read(path)?.map_while(|line| line.map_err(|why| unread = Some(why)).ok());
        let specs = lines.filter_map(|(number, line)| {
            let read = spec_of(&line, &flags, args, &settings)
                .and_then(|mut spec| Ok((SavedBlindings::add_to(&mut spec, folder)?, spec)));
            let (blindings, spec) =
                read.map_err(|why| report.borrow_mut().fail(number, why)).ok()?;
            sent.borrow_mut().insert(next_index, Sent { number, blindings });
            next_index += 1;
            Some(spec)
        });

        let (mut proofs, mut written) =
            (client.prove_all(specs, BatchOptions::default()).await?, 0);
        let mut outage = None;
        while let Some((index, outcome)) = proofs.next().await.unwrap_or_else(|why| {
            outage = Some(Failure::from(why));
            None
        }) {
            let line = sent.borrow_mut().remove(&index).expect("each job is returned once");
            match outcome {
                Ok(proof) => {
                    let file = report.borrow().write(&line, &proof)?;
                    written += 1;
                    if written == 1 && !circuits::is_path(&args.circuit) {
                        circuits::save_for_verifiers(&client, &proof.job, &file).await;
                    }
                }
                Err(error) => report.borrow_mut().fail(line.number, error.into()),
            }
        }
        drop(proofs);
        let first_open = sent.borrow().values().map(|line| line.number).min();
        let stopped = unread.or(outage.map(|why| match first_open {
            Some(number) => why.about(format!("some lines from {number} on have no proof")),
            None => why,
        }));
        let Report { bar, exit, failed, .. } = report.into_inner();
        drop(bar);
        if written + failed == 0 {
            return Err(
                stopped.unwrap_or_else(|| Failure::input(format!("{} has no job", path.display())))
            );
        }
        if !output.json {
            let summary = format!(
                "Proofs written to {}: {written}. Lines that failed: {failed}.",
                folder.display()
            );
            output.print(&json!({}), &[summary])?;
        }
        stopped.map_or(Ok(exit), Err)
    };
    global
        .with_client(&settings, Needs::to_prove(u32::MAX, args.proof.device, &settings), prove)
        .await
}
