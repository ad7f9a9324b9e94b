//! Sends a file in pieces, and goes on after a broken connection.

use std::io::{self, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use bytes::Bytes;
use futures_util::Stream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

use crate::jobs::BACKOFF;
use crate::{Error, Result, StatusCode};

/// The service resumes the upload of a circuit only above this size, and a witness is uploaded only above it.
#[doc(hidden)]
pub const LARGE_FILE_BYTES: u64 = 16 << 20;
const PIECE_BYTES: u64 = 1 << 20;
/// How long an upload is tried again while it gets no further. A replica may take a minute to see that the
/// connection before is dead.
const PATIENCE: Duration = Duration::from_secs(120);

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// A file to upload. The file is opened again for each try, and is read on a blocking thread.
#[derive(Clone)]
pub struct UploadFile {
    open: Arc<dyn Fn() -> io::Result<Box<dyn Source>> + Send + Sync>,
    on_progress: Arc<dyn Fn(u64) + Send + Sync>,
}

/// The pieces of a file, as they are read. With a boxed stream, the compiler could not tell that a call is `Send`.
pub(crate) struct Pieces(mpsc::Receiver<Bytes>);

impl Stream for Pieces {
    type Item = Bytes;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Bytes>> {
        self.0.poll_recv(cx)
    }
}

/// The error for a file that cannot be uploaded. The service names the same field for a file's faults.
pub(crate) fn bad_file(why: impl std::fmt::Display) -> Error {
    let message = format!("cannot read the file: {why}");
    Error { field: Some("data".into()), ..Error::new(StatusCode::InvalidArgument, message) }
}

impl UploadFile {
    /// Takes a function that opens the file, such as `|| File::open("witness.wtns")`.
    pub fn new<F: Read + Seek + Send + 'static>(
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self { open: Arc::new(move || Ok(Box::new(open()?))), on_progress: Arc::new(drop) }
    }

    /// Has `on_progress` called with how many of the file's first bytes have been sent. The number falls when an upload is resumed.
    pub fn with_progress(self, on_progress: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { on_progress: Arc::new(on_progress), ..self }
    }

    /// The file's size, and its BLAKE3 hash in hex.
    pub(crate) async fn size_and_hash(&self) -> Result<(u64, String)> {
        let open = self.open.clone();
        let hash = move || {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(open()?)?;
            Ok::<_, io::Error>((hasher.count(), hasher.finalize().to_hex().to_string()))
        };
        spawn_blocking(hash).await.map_err(bad_file)?.map_err(bad_file)
    }

    /// Gives `call` the file's pieces from `offset` on.
    pub(crate) async fn send<T, F: Future<Output = Result<T>>>(
        &self,
        offset: u64,
        call: impl FnOnce(Pieces) -> F,
    ) -> Result<T> {
        let (file, (pieces, outgoing)) = (self.clone(), mpsc::channel(2));
        let (report, mut failure) = oneshot::channel();
        // A failure is reported before the pieces end, and so before the service can answer that they are too few.
        spawn_blocking(move || {
            file.read_into(offset, &pieces).map_err(|why| report.send(why)).ok()
        });
        let outcome = call(Pieces(outgoing)).await;
        failure.try_recv().map_or(outcome, |why| Err(bad_file(why)))
    }

    fn read_into(&self, offset: u64, pieces: &mpsc::Sender<Bytes>) -> io::Result<()> {
        let mut file = (self.open)()?;
        let mut position = file.seek(SeekFrom::Start(offset))?;
        loop {
            (self.on_progress)(position);
            let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
            position += file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? as u64;
            if piece.is_empty() || pieces.blocking_send(piece.into()).is_err() {
                return Ok(());
            }
        }
    }
}

/// Calls `send` with the offset that `received` gives, until that succeeds or has got no further for two minutes.
pub(crate) async fn resume<T, R, S>(received: impl Fn() -> R, send: impl Fn(u64) -> S) -> Result<T>
where
    R: Future<Output = Result<u64>>,
    S: Future<Output = Result<T>>,
{
    // Each further part puts off the time at which the retries stop, so this cannot be the library's loop.
    let (mut pauses, mut furthest, mut failing_since) = (BACKOFF.build(), 0, None::<Instant>);
    loop {
        let error = match received().await {
            Ok(offset) => {
                if offset > furthest {
                    (furthest, failing_since) = (offset, None);
                }
                match send(offset).await {
                    // The next question says whether the upload can start again.
                    Err(error) if is_passing(&error) || has_code(&error, "UPLOAD_LOST") => error,
                    outcome => return outcome,
                }
            }
            Err(error) if is_passing(&error) => error,
            Err(error) => return Err(error),
        };
        if failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(error);
        }
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
    }
}

fn has_code(error: &Error, code: &str) -> bool {
    error.code.as_deref() == Some(code)
}

/// A broken connection gives an error with no code of the service's.
fn is_passing(error: &Error) -> bool {
    match error.status {
        StatusCode::Unavailable => true,
        StatusCode::Unimplemented | StatusCode::InvalidArgument => false,
        _ => {
            let codes = ["CALLER_IDLE", "OVERLOADED", "RATE_LIMITED"];
            error.code.is_none() || codes.iter().any(|code| has_code(error, code))
        }
    }
}
