use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use proofmill_client::Client;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tonic::transport::Channel;

use crate::command::binary;
use crate::{Folder, docker, within};

/// A running `serve` or `worker`.
pub struct Daemon {
    child: Child,
    /// The process id of `proofmill` itself. In a container, `proofmill` is not the child process.
    pid: u32,
    container: Option<Container>,
    log: watch::Receiver<String>,
    /// The log entry that says where the daemon listens.
    started: Value,
}

impl Daemon {
    /// Starts the command, and waits until the command logs that it is ready.
    pub async fn start(folder: &Folder, line: &str) -> Self {
        Self::spawn(folder.command(line), line, None).await
    }

    /// Starts the command in a container, with these flags for `docker run`, and waits until the
    /// command is ready. The working folder is `/tmp`.
    pub async fn start_contained(folder: &Folder, flags: &str, line: &str) -> Self {
        let image = std::env::var("PROOFMILL_TEST_POSTGRES_IMAGE").expect("Docker: run tests/run");
        let name = format!("proofmill-test-{:x}", getrandom::u64().unwrap());
        let mut command = Command::new("docker");
        command.args(["run", "--name", &name, "--entrypoint", "/proofmill", "-w", "/tmp"]);
        command.arg("-v").arg(format!("{}:/proofmill:ro", binary().display()));
        command
            .args(folder.environment.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args(flags.split_whitespace()).arg(image).args(shlex::split(line).unwrap());
        command.stderr(Stdio::piped()).kill_on_drop(true);
        let mut daemon = Self::spawn(command, line, Some(Container(name))).await;
        let pid = docker(&["inspect", "--format", "{{.State.Pid}}", daemon.container()]).await;
        daemon.pid = pid.trim().parse().unwrap();
        daemon
    }

    async fn spawn(mut command: Command, line: &str, container: Option<Container>) -> Self {
        let mut child = command.stdin(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (writer, mut log) = watch::channel(String::new());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                writer.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        let ready =
            |log: &str| log.lines().find(|line| line.contains("\"metrics\":")).map(String::from);
        within(line, log.wait_for(|log| ready(log).is_some())).await.ok();
        let text = log.borrow().clone();
        let started = ready(&text).unwrap_or_else(|| panic!("{line} did not start:\n{text}"));
        Self {
            pid: child.id().unwrap(),
            child,
            container,
            log,
            started: serde_json::from_str(&started).unwrap(),
        }
    }

    /// Returns the name of the daemon's container.
    pub fn container(&self) -> &str {
        &self.container.as_ref().unwrap().0
    }

    /// Returns the name under which the daemon is listed.
    pub fn name(&self) -> &str {
        self.started["name"].as_str().unwrap()
    }

    /// Returns the host and port of the daemon's gRPC service.
    pub fn address(&self) -> &str {
        self.started["address"].as_str().unwrap()
    }

    /// Returns the URL of the daemon's gRPC service, without TLS.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Opens a new connection to the daemon, for a generated stub.
    pub async fn channel(&self) -> Channel {
        Channel::from_shared(self.url()).unwrap().connect().await.unwrap()
    }

    /// Connects a new client to the daemon.
    pub async fn client(&self) -> Client {
        Client::connect(&self.url()).await.unwrap()
    }

    /// Returns everything that the daemon has logged.
    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    /// Returns the log entries that have this message.
    pub fn entries(&self, message: &str) -> Vec<Value> {
        let entries = self
            .log
            .borrow()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>();
        entries.into_iter().filter(|entry| entry["message"] == message).collect()
    }

    /// Waits until the daemon has logged `text`.
    pub async fn logged(&self, text: &str) {
        within(text, self.log.clone().wait_for(|log| log.contains(text))).await.unwrap();
    }

    /// Fetches a page from the daemon's metrics port, and returns the status and the body.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let mut stream =
            TcpStream::connect(self.started["metrics"].as_str().unwrap()).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        within(path, stream.read_to_string(&mut response)).await.unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// Returns the value of one metric series. Give the series' labels in alphabetical order.
    pub async fn metric(&self, series: &str) -> f64 {
        let (_, page) = self.get("/metrics").await;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in\n{page}")).parse().unwrap()
    }

    /// Reads one of the daemon's files in `/proc`.
    pub fn proc_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.pid)).unwrap()
    }

    fn status_bytes(&self, label: &str) -> u64 {
        let status = self.proc_file("status");
        let value = status.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        value.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    /// Returns the daemon's peak resident memory.
    pub fn peak_memory_bytes(&self) -> u64 {
        self.status_bytes("VmHWM:")
    }

    /// Returns the daemon's current resident memory, not counting the program's own file.
    pub fn memory_bytes(&self) -> u64 {
        self.status_bytes("RssAnon:")
    }

    /// Returns the CPU time that the daemon has used. Linux counts CPU time in hundredths of a
    /// second.
    pub fn processor_time(&self) -> Duration {
        let stat = self.proc_file("stat");
        let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    /// Sends a signal to the daemon.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// Waits until the daemon has exited and its whole log has been read.
    pub async fn ended(&mut self) -> ExitStatus {
        let status = within("a process to stop", self.child.wait()).await.unwrap();
        self.log.wait_for(|_| false).await.ok();
        status
    }

    /// Sends SIGKILL, and waits until the daemon has exited.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Sends SIGTERM, asserts a clean exit, and returns the daemon's whole log.
    pub async fn stop(mut self) -> String {
        self.signal(Signal::TERM);
        let status = self.ended().await;
        assert!(status.success(), "{status}");
        self.log()
    }
}

struct Container(String);

impl Drop for Container {
    fn drop(&mut self) {
        std::process::Command::new("docker")
            .args(["rm", "--force", "--volumes", &self.0])
            .output()
            .ok();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of {}:\n{}", self.started, self.log());
        }
    }
}
