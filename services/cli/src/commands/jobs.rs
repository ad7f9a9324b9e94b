use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use futures_util::TryStreamExt;
use proofmill_client::Client;
use proofmill_client::proto::{Job, JobFilter, JobSelection, JobState, ListJobsRequest};
use proofmill_jobs::JobId;
use proofmill_workers::GpuJobs;
use serde_json::json;

use super::circuits::save_for_verifiers;
use super::export::ProofFiles;
use crate::args::{Device, Format, Global, JobsCommand, SelectedJobs, Settings, State};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::files::NewFile;
use crate::output::{
    Output, VerifierHints, WrittenProof, job_json, job_rows, print_proof, row, state, times,
};
use crate::progress;

pub(super) async fn run(global: &Global, command: JobsCommand, output: Output) -> Result<Exit> {
    global.require_storage("jobs")?;
    global.require_folder()?;
    let settings = Settings::from_environment()?;
    let needs = match (&command, settings.work.device) {
        (JobsCommand::Wait { .. }, Device::Auto) => Needs::Workers(Some(GpuJobs::Asked)),
        (JobsCommand::Wait { .. }, device) => Needs::Workers(device.gpu_jobs()),
        _ => Needs::NoWorkers,
    };
    let act = async |client: Client| {
        match command {
            JobsCommand::List { state } => list(&client, state, output).await?,
            JobsCommand::Get { id } => show(&client.job(&id).await?, output)?,
            JobsCommand::Wait { ids } => return wait(&client, &ids, output).await,
            JobsCommand::Proof { id, output: path, format } => {
                let job = match format.exported() {
                    Some(exported) => {
                        let files =
                            ProofFiles::create(&path, format.public_file(&path).as_deref(), &[])?;
                        files.write_exported(client.export(&id, exported).await?)?;
                        client.job(&id).await?
                    }
                    None => download(&client, &id, &path).await?,
                };
                let circuit_file = match format {
                    Format::Calldata => None,
                    _ => save_for_verifiers(&client, &job, &path).await,
                };
                let hints = VerifierHints { circuit_file, ..VerifierHints::default() };
                let written = WrittenProof { file: &path, format, hints, blindings_file: None };
                print_proof(output, &job, &written)?
            }
            JobsCommand::Cancel(jobs) => cancel(&client, &jobs, output).await?,
            JobsCommand::Delete(jobs) => delete(&client, &jobs, output).await?,
        }
        Ok(Exit::Done)
    };
    global.with_client(&settings, needs, act).await
}

fn show(job: &Job, output: Output) -> Result<()> {
    let mut rows = job_rows(job);
    rows.extend([row("attempts", job.attempts), row("device", crate::output::device(job))]);
    let times = ["accepted", "started", "ended"].into_iter().zip(times(job));
    rows.extend(times.filter_map(|(label, time)| Some(row(label, time?))));
    output.print(&job_json(job), &rows)
}

/// Prints a job at once, so a long list streams. A table would have to wait for its last row.
fn summarise(job: &Job, output: Output) -> Result<()> {
    let [accepted, ..] = times(job);
    let circuit = job.statement.as_ref().map_or("", |statement| &statement.circuit);
    let mut line =
        format!("{}  {:<9}  {}  {circuit}", job.id, state(job), accepted.unwrap_or_default());
    line.extend(job.error.iter().map(|error| format!("  {}", error.message)));
    output.print(&job_json(job), &[line])
}

fn state_filter(state: Option<State>) -> i32 {
    let state = match state {
        None => JobState::Unspecified,
        Some(State::Queued) => JobState::Queued,
        Some(State::Running) => JobState::Running,
        Some(State::Succeeded) => JobState::Succeeded,
        Some(State::Failed) => JobState::Failed,
        Some(State::Cancelled) => JobState::Cancelled,
    };
    state.into()
}

fn selection(SelectedJobs { ids, state, older_than, .. }: &SelectedJobs) -> JobSelection {
    let created_before = older_than.map(|age| (SystemTime::now() - age).into());
    let filter = ids.is_empty().then(|| JobFilter { state: state_filter(*state), created_before });
    JobSelection { ids: ids.clone(), filter }
}

/// One id names a job that must exist and allow it. Any other selection passes over the jobs that do not.
async fn cancel(client: &Client, jobs: &SelectedJobs, output: Output) -> Result<()> {
    if let [id] = &jobs.ids[..] {
        return summarise(&client.cancel(id).await?, output);
    }
    let count = client.cancel_jobs(selection(jobs)).await?;
    output.print(&json!({ "cancelled_jobs": count }), &[format!("Jobs cancelled: {count}")])
}

async fn delete(client: &Client, jobs: &SelectedJobs, output: Output) -> Result<()> {
    if let [id] = &jobs.ids[..] {
        client.delete(id).await?;
        return output
            .print(&json!({ "id": id, "deleted": true }), &[format!("Deleted job {id}.")]);
    }
    let count = client.delete_jobs(selection(jobs)).await?;
    output.print(&json!({ "deleted_jobs": count }), &[format!("Jobs deleted: {count}")])
}

async fn list(client: &Client, state: Option<State>, output: Output) -> Result<()> {
    let mut request = ListJobsRequest {
        page_size: 1000,
        state: state_filter(state),
        ..ListJobsRequest::default()
    };
    loop {
        let page = client.list_jobs(request.clone()).await?;
        page.jobs.iter().try_for_each(|job| summarise(job, output))?;
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

/// Prints the jobs in the order of `ids`. Several share one feed, and one alone shows its own progress.
async fn wait(client: &Client, ids: &[String], output: Output) -> Result<Exit> {
    // A call of its own says what is wrong with a malformed id.
    let canonical =
        |id: &String| id.parse::<JobId>().ok().filter(|_| ids.len() > 1).map(|id| id.to_string());
    let shared: Vec<_> = ids.iter().filter_map(canonical).collect();
    let mut awaited = if shared.is_empty() { None } else { Some(client.wait_all(shared).await?) };
    let (mut exit, mut ended, mut next_index) = (Exit::Done, HashMap::new(), 0);
    for id in ids {
        let job = match awaited.as_mut().filter(|_| canonical(id).is_some()) {
            None => progress::follow(client, id).await,
            Some(awaited) => {
                let bar = progress::counted("waiting", ids.len() as u64);
                while !ended.contains_key(&next_index) {
                    bar.set_position((next_index + ended.len()) as u64);
                    ended.extend([awaited.next().await?.expect("each id is returned once")]);
                }
                next_index += 1;
                ended.remove(&(next_index - 1)).expect("it has just been found")
            }
        };
        let job = match job.map_err(Failure::from) {
            Ok(job) => job,
            Err(failure) if failure.exit == Exit::BadInput => {
                exit = exit.max(failure.report());
                continue;
            }
            Err(failure) => return Err(failure),
        };
        summarise(&job, output)?;
        if job.state() != JobState::Succeeded {
            exit =
                exit.max(job.error.map_or(Exit::ServiceFailed, |error| Exit::of_code(&error.code)));
        }
    }
    Ok(exit)
}

async fn download(client: &Client, id: &str, path: &Path) -> Result<Job> {
    let (mut file, mut pieces) = (NewFile::create(path)?, client.download(id).await?);
    let job = client.job(id).await?;
    let bar = progress::bytes("downloading", job.proof_bytes);
    while let Some(piece) = pieces.try_next().await? {
        file.write(&piece)?;
        bar.inc(piece.len() as u64);
    }
    if bar.position() != job.proof_bytes {
        return Err(Failure::service("the service sent only a part of the proof"));
    }
    drop(bar);
    file.finish()?;
    Ok(job)
}
