use std::process::Stdio;

use proofmill_client::Client;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::watch;

use crate::{Folder, within};

/// A running `serve` or `worker`.
pub struct Daemon {
    child: Child,
    log: watch::Receiver<String>,
    /// The log entry that says where it listens.
    started: Value,
}

impl Daemon {
    /// Starts the command, and waits until it says that it is ready.
    pub async fn start(folder: &Folder, line: &str) -> Self {
        let mut child = folder.command(line).stdin(Stdio::null()).spawn().unwrap();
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
        Self { child, log, started: serde_json::from_str(&started).unwrap() }
    }

    /// The URL of its gRPC port.
    pub fn url(&self) -> String {
        format!("http://{}", self.started["address"].as_str().unwrap())
    }

    /// A new connection to it.
    pub async fn client(&self) -> Client {
        Client::connect(&self.url()).await.unwrap()
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    /// Waits until it has logged `text`.
    pub async fn logged(&self, text: &str) {
        within(text, self.log.clone().wait_for(|log| log.contains(text))).await.unwrap();
    }

    /// The status and the body of a page of its metrics port.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let mut stream =
            TcpStream::connect(self.started["metrics"].as_str().unwrap()).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        within(path, stream.read_to_string(&mut response)).await.unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The value of one series, named with its labels in alphabetical order.
    pub async fn metric(&self, series: &str) -> f64 {
        let (_, page) = self.get("/metrics").await;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in\n{page}")).parse().unwrap()
    }

    /// The most memory that it has had resident.
    pub fn peak_memory_bytes(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Sends SIGTERM, asserts a clean exit, and returns its whole log.
    pub async fn stop(mut self) -> String {
        self.signal(Signal::TERM);
        let status = within("a process to stop", self.child.wait()).await.unwrap();
        self.log.wait_for(|_| false).await.ok();
        assert!(status.success(), "{status}");
        self.log()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of {}:\n{}", self.started, self.log());
        }
    }
}
