//! The host's side of a dispatch: writes the jobs for the device, and turns the bodies that come
//! back into proof files.

use proofmill_core::{Result, parallel};
use zeroize::Zeroizing;

use super::Job;
use super::plan::{INPUT_AT, Plan, QUESTION_BYTES_AT};
use crate::transcript::{self, Coins, bit_pairs};

/// One core copies proofs more slowly than the device makes them.
const COPYING_THREADS: usize = 4;
const PIECE_BYTES: usize = 768 << 10;

/// Writes each job's record, and then the program.
pub(super) fn write_jobs(plan: &Plan, jobs: &[Job], upload: &mut wgpu::BufferViewMut) {
    let mut at = 0;
    let mut append = |bytes: &[u8]| {
        upload.slice(at..at + bytes.len()).copy_from_slice(bytes);
        at += bytes.len();
    };
    jobs.iter().for_each(|job| append(&record(plan, job)));
    append(bytemuck::cast_slice(&plan.instructions));
}

fn record(plan: &Plan, job: &Job) -> Zeroizing<Vec<u8>> {
    let Job { instance, input, entropy } = job;
    let coins = Coins::derive(entropy, instance, input, plan.layout.repetitions);
    let question = transcript::question(instance.header, plan.layout.repetitions, &coins.salt);
    let mut record = Zeroizing::new(vec![0; 4 * plan.job_words]);
    for (word, bytes) in [
        (0, &coins.salt[..]),
        (QUESTION_BYTES_AT, &(question.len() as u32).to_le_bytes()),
        (INPUT_AT, input),
        (plan.public_at, instance.function.public),
        (plan.seeds_at, coins.seeds()),
        (plan.question_at, &question),
    ] {
        record[4 * word..][..bytes.len()].copy_from_slice(bytes);
    }
    record
}

fn threads(plan: &Plan, files: usize) -> usize {
    (4 * plan.body_words() * files).div_ceil(PIECE_BYTES).min(COPYING_THREADS)
}

/// Allocates each job's file: its header, followed by room for the longest body.
pub(super) fn blank_files(plan: &Plan, jobs: &[Job]) -> Result<Vec<Vec<u8>>> {
    let mut files = vec![Vec::new(); jobs.len()];
    parallel::try_for_each(
        threads(plan, jobs.len()),
        files.iter_mut().zip(jobs),
        |(file, job)| {
            let header = job.instance.header;
            *file = vec![0; header.len() + plan.layout.max_body_bytes() as usize];
            file[..header.len()].copy_from_slice(header);
            Ok(())
        },
    )?;
    Ok(files)
}

/// Copies each body into its file, and truncates the file to the length that its challenge implies.
pub(super) fn fill_files(
    plan: &Plan,
    mut files: Vec<Vec<u8>>,
    bodies: &[u8],
) -> Result<Vec<Vec<u8>>> {
    let (layout, threads) = (&plan.layout, threads(plan, files.len()));
    let (repetitions, max_body_bytes) =
        (layout.repetitions as usize, layout.max_body_bytes() as usize);
    let mut pieces = Vec::new();
    for (file, body) in files.iter_mut().zip(bodies.chunks(4 * plan.body_words())) {
        let challenge =
            bit_pairs(body[layout.preamble_bytes() - repetitions.div_ceil(4)..].iter().copied());
        let without_share = challenge.take(repetitions).filter(|&e| e == 0).count();
        let (start, length) =
            (file.len() - max_body_bytes, max_body_bytes - without_share * layout.input_bytes);
        file.truncate(start + length);
        pieces
            .extend(file[start..].chunks_mut(PIECE_BYTES).zip(body[..length].chunks(PIECE_BYTES)));
    }
    parallel::try_for_each(threads, pieces.into_iter(), |(to, from)| {
        to.copy_from_slice(from);
        Ok(())
    })?;
    Ok(files)
}
