use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::within;

/// An empty working folder, and the environment of the commands run in it.
pub struct Folder {
    folder: Arc<TempDir>,
    /// The variables to set for each command. No other `PROOFMILL_` or `AWS_` variable reaches a command.
    pub environment: Vec<(&'static str, String)>,
    /// The `proofmill` to run, which is by default the one that was built with the tests.
    pub binary: PathBuf,
}

/// The result of a command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// The command's exit code.
    pub code: i32,
    /// The command's standard output.
    pub out: String,
    /// The command's standard error.
    pub err: String,
}

pub(crate) fn binary() -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("proofmill");
    assert!(path.is_file(), "{} is not built: test with --workspace", path.display());
    path
}

impl Default for Folder {
    fn default() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap().into(),
            environment: Vec::new(),
            binary: binary(),
        }
    }
}

impl Folder {
    /// Returns a handle to this folder with one more environment variable.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let environment = [&self.environment[..], &[(name, value.into())]].concat();
        Self { folder: self.folder.clone(), environment, binary: self.binary.clone() }
    }

    /// Returns a path in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the folder.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Reads a file in the folder.
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Returns the contents of every file in the folder and its subfolders, concatenated.
    pub fn read_all(&self) -> Vec<u8> {
        fn read(path: &Path) -> Vec<u8> {
            match std::fs::read_dir(path) {
                Ok(entries) => {
                    entries.map(|entry| read(&entry.unwrap().path())).collect::<Vec<_>>().concat()
                }
                Err(_) => std::fs::read(path).unwrap(),
            }
        }
        read(self.folder.path())
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(&self.binary);
        command.args(shlex::split(line).unwrap());
        command
    }

    fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("PROOFMILL_") || name.starts_with("AWS_"))
        {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command.envs(self.environment.clone()).current_dir(self.folder.path());
        command.stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Runs `proofmill` with these arguments, split as a shell would.
    pub async fn run(&self, line: &str) -> Ran {
        self.pipe(b"", line).await
    }

    /// Runs `proofmill` with these arguments, and with `input` on standard input.
    pub async fn pipe(&self, input: &[u8], line: &str) -> Ran {
        let mut child =
            self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        Ran::of(line, child).await
    }

    /// Runs a line of bash, in which `proofmill` is the built binary.
    pub async fn bash(&self, line: &str) -> Ran {
        let mut bash = self.program("bash");
        let prelude = r#"proofmill() { "$0" "$@"; }; "#;
        bash.arg("-c").arg([prelude, line].concat()).arg(&self.binary).stdout(Stdio::piped());
        Ran::of(line, bash.spawn().unwrap()).await
    }

    /// Runs a command that must succeed with `--json`, and returns the one object that it prints.
    pub async fn json(&self, line: &str) -> Value {
        let mut objects = self.run(&format!("{line} --json")).await.ok().objects();
        assert_eq!(objects.len(), 1, "{objects:?}");
        objects.remove(0)
    }
}

impl Ran {
    async fn of(line: &str, child: Child) -> Self {
        let output = within(line, child.wait_with_output()).await.unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into());
        let code = output.status.code().unwrap_or_else(|| panic!("{line} was killed: {err}"));
        Self { code, out, err }
    }

    /// Asserts success, with nothing on standard error.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.code == 0 && self.err.is_empty(), "{self:#?}");
        self
    }

    /// Asserts that the command exited with `code`, and printed exactly one line, which contains
    /// `cause`.
    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> Self {
        let text = [&self.out[..], &self.err].concat();
        assert!(
            self.code == code && text.lines().count() == 1 && text.contains(cause),
            "{self:#?}"
        );
        self
    }

    /// Parses each line of standard output as JSON.
    pub fn objects(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
