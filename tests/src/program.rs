//! A program of this machine that stands beside the service, such as a proxy or a pooler.

use std::process::Stdio;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::{Folder, eventually};

/// A running program, which is killed when this is dropped.
pub struct Program {
    /// The program's working folder, with its configuration in `config` and its output in `log`.
    pub folder: Folder,
    child: Child,
    line: String,
    port: u16,
}

/// Returns a loopback port that nothing uses. It is below the range that the system gives to outgoing connections,
/// so no other test takes it before the program starts.
pub fn free_port() -> u16 {
    let random = || 10_000 + (getrandom::u32().unwrap() % 20_000) as u16;
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(random).find(is_free).unwrap()
}

impl Program {
    /// Runs a command line in a new folder, and waits until the program listens on `port`.
    pub async fn start(line: &str, config: &str, port: u16) -> Self {
        let folder = Folder::default();
        folder.write("config", config);
        Self { child: spawn(&folder, line, port).await, folder, line: line.into(), port }
    }

    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub(crate) async fn restart(&mut self) {
        self.child = spawn(&self.folder, &self.line, self.port).await;
    }
}

async fn spawn(folder: &Folder, line: &str, port: u16) -> Child {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("PATH=$PATH:/usr/sbin; exec {line} >log 2>&1")])
        .current_dir(folder.path(""));
    let mut child = command.stdin(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let listens = async || {
        let ended = child.try_wait().unwrap();
        assert!(ended.is_none(), "{line} ended: {}", String::from_utf8_lossy(&folder.read("log")));
        TcpStream::connect(("127.0.0.1", port)).await.ok()
    };
    eventually(line, listens).await;
    child
}
