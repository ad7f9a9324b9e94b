use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use proofmill_client::Client;
use proofmill_client::proto::{Job, JobFilter, JobSelection, JobState, ListJobsRequest};
use proofmill_jobs::{JobId, Migrate, Scope};
use proofmill_workers::GpuJobs;
use serde_json::json;
use tokio::time::timeout;

use super::circuits::save_for_verifiers;
use super::export::ProofFiles;
use super::operators;
use crate::args::{
    Device, FilterFlags, Format, Global, Jobs, JobsCommand, Operator, SelectedJobs, Settings,
    State, pairs,
};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::files::NewFile;
use crate::output::{
    Output, VerifierHints, WrittenProof, job_json, job_rows, print_proof, row, state, times,
};
use crate::progress;

const PAGE_JOBS: usize = 1000;

pub(super) async fn run(mut global: Global, args: Jobs, output: Output) -> Result<Exit> {
    global.require_storage("jobs")?;
    global.require_folder()?;
    if let Some(operator) = global.operator.clone() {
        let tenant = tenant_to_act_as(&global, &args).await?;
        global.operator = Some(Operator { tenant, ..operator });
    }
    let operator = global.operator.as_ref();
    let (command, has_feed) = (args.command, operator.is_none_or(|it| it.tenant.is_some()));
    let settings = Settings::from_environment()?;
    let needs = match (&command, settings.work.device) {
        _ if operator.is_some() => Needs::NoWorkers,
        (JobsCommand::Wait { .. }, Device::Auto) => Needs::Workers(Some(GpuJobs::Asked)),
        (JobsCommand::Wait { .. }, device) => Needs::Workers(device.gpu_jobs()),
        _ => Needs::NoWorkers,
    };
    let act = async |client: Client| {
        match command {
            JobsCommand::List { filter: flags, limit } => {
                list(&client, filter(&flags)?, limit.unwrap_or(usize::MAX), output).await?
            }
            JobsCommand::Get { id } => show(&client.explain_job(&id).await?, output)?,
            JobsCommand::Wait { ids, timeout: limit } => {
                let limit = limit.unwrap_or(Duration::MAX);
                return timeout(limit, wait(&client, &ids, has_feed, output)).await.map_err(
                    |_| {
                        let message = format!(
                            "not every job ended within {} s (--timeout); the jobs go on",
                            limit.as_secs_f64()
                        );
                        Failure::new(Exit::TimedOut, message)
                    },
                )?;
            }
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

/// Checks an operator's command, and returns the one tenant that it is about, if there is one.
async fn tenant_to_act_as(global: &Global, args: &Jobs) -> Result<Option<String>> {
    let storage = operators::open(global, &args.database, Migrate::Refuse).await?;
    let tenant = match (&args.tenant, &args.command) {
        (Some(name), _) => Some(storage.tenants.get(name).await?.name),
        // A proof comes with its circuit, which only its tenant can find. The API reports a bad id.
        (None, JobsCommand::Proof { id, .. }) => match id.parse() {
            Ok(id) => storage.jobs.get(Scope::AllTenants, id).await.ok().map(|job| job.tenant),
            Err(_) => None,
        },
        (None, JobsCommand::Cancel(jobs) | JobsCommand::Delete(jobs))
            if jobs.ids.is_empty() && !args.all_tenants =>
        {
            return Err(Failure::input(
                "this would change the jobs of every tenant; give --tenant NAME, or --all-tenants",
            ));
        }
        _ => None,
    };
    storage.close().await;
    Ok(tenant)
}

fn show(job: &Job, output: Output) -> Result<()> {
    let mut rows = job_rows(job);
    let for_operators = [("tenant", &job.tenant), ("worker", &job.worker)];
    rows.extend(
        for_operators
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .map(|(label, name)| row(label, name)),
    );
    rows.extend([row("attempts", job.attempts), row("device", crate::output::device(job))]);
    let compute = [("CPU time", job.cpu_seconds), ("GPU time", job.gpu_seconds)];
    rows.extend(
        compute
            .iter()
            .filter(|(_, time)| *time > 0.0)
            .map(|(label, time)| row(label, format!("{time:.3} s"))),
    );
    let times = ["accepted", "started", "ended"].into_iter().zip(times(job));
    rows.extend(times.filter_map(|(label, time)| Some(row(label, time?))));
    output.print(&job_json(job), &rows)
}

/// Prints a job at once, so a long list streams. A table would have to wait for its last row.
fn summarise(job: &Job, output: Output) -> Result<()> {
    let [accepted, ..] = times(job);
    let mut cells =
        vec![job.id.clone(), format!("{:<9}", state(job)), accepted.unwrap_or_default()];
    cells.extend(
        [&job.tenant, &job.circuit_name].into_iter().filter(|name| !name.is_empty()).cloned(),
    );
    cells.extend(job.labels.iter().map(|(key, value)| format!("{key}={value}")));
    cells.extend(job.error.iter().map(|error| error.message.clone()));
    output.print(&job_json(job), &[cells.join("  ")])
}

fn filter(flags: &FilterFlags) -> Result<JobFilter> {
    let state = match flags.state {
        None => JobState::Unspecified,
        Some(State::Queued) => JobState::Queued,
        Some(State::Running) => JobState::Running,
        Some(State::Succeeded) => JobState::Succeeded,
        Some(State::Failed) => JobState::Failed,
        Some(State::Cancelled) => JobState::Cancelled,
    };
    let timestamp =
        |us: i64| (SystemTime::UNIX_EPOCH + Duration::from_micros(us.unsigned_abs())).into();
    Ok(JobFilter {
        state: state.into(),
        created_since: flags.since.map(timestamp),
        created_before: flags.until.map(timestamp),
        circuit_name: flags.circuit.clone().unwrap_or_default(),
        labels: pairs("--label", "label", &flags.labels)?,
    })
}

fn selection(jobs: &SelectedJobs) -> Result<JobSelection> {
    let mut filter = filter(&jobs.filter)?;
    if let Some(age) = jobs.older_than {
        filter.created_before = Some((SystemTime::now() - age).into());
    }
    Ok(JobSelection { ids: jobs.ids.clone(), filter: jobs.ids.is_empty().then_some(filter) })
}

/// One id names a job that must exist and allow it. Any other selection passes over the jobs that do not.
async fn cancel(client: &Client, jobs: &SelectedJobs, output: Output) -> Result<()> {
    if let [id] = &jobs.ids[..] {
        return summarise(&client.cancel(id).await?, output);
    }
    let count = client.cancel_jobs(selection(jobs)?).await?;
    output.print(&json!({ "cancelled_jobs": count }), &[format!("Jobs cancelled: {count}")])
}

async fn delete(client: &Client, jobs: &SelectedJobs, output: Output) -> Result<()> {
    if let [id] = &jobs.ids[..] {
        client.delete(id).await?;
        return output
            .print(&json!({ "id": id, "deleted": true }), &[format!("Deleted job {id}.")]);
    }
    let count = client.delete_jobs(selection(jobs)?).await?;
    output.print(&json!({ "deleted_jobs": count }), &[format!("Jobs deleted: {count}")])
}

async fn list(client: &Client, filter: JobFilter, mut limit: usize, output: Output) -> Result<()> {
    let mut request =
        ListJobsRequest { state: filter.state, filter: Some(filter), ..ListJobsRequest::default() };
    while limit > 0 {
        request.page_size = limit.min(PAGE_JOBS) as i32;
        let page = client.list_jobs(request.clone()).await?;
        page.jobs.iter().try_for_each(|job| summarise(job, output))?;
        if page.next_page_token.is_empty() {
            break;
        }
        (request.page_token, limit) = (page.next_page_token, limit.saturating_sub(page.jobs.len()));
    }
    Ok(())
}

/// Prints the jobs in the order of `ids`. Several share their tenant's feed, and one alone shows its own progress.
async fn wait(client: &Client, ids: &[String], has_feed: bool, output: Output) -> Result<Exit> {
    // A call of its own says what is wrong with a malformed id.
    let canonical = |id: &String| {
        id.parse::<JobId>().ok().filter(|_| has_feed && ids.len() > 1).map(|id| id.to_string())
    };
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
