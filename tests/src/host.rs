//! Runs a server, either in a container of the image that `tests/run` names, or natively. In both
//! cases a shell in an empty folder restarts the server on the same port whenever the server exits.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::geteuid;
use tempfile::TempDir;
use testcontainers::bollard::models::PortBinding;
use testcontainers::core::Mount;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

use crate::{Authority, docker, output_of};

const PRELUDE: &str = r#"
    umask 077
    for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
    export PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=postgres PGPASSWORD=$PASSWORD
"#;
/// Both servers take this signal as "stop now", and PostgreSQL stops its own children.
const STOP: &str = "touch stop; kill -INT $(cat pid)";
const CONTAINER_PORT: u16 = 7000;
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The options for starting a server.
#[derive(Default)]
pub struct Setup<'a> {
    /// If set, the server accepts only mutual TLS, with certificates from this authority.
    pub tls: Option<&'a Authority>,
    /// Extra flags for the server's command line.
    pub flags: &'a str,
    /// The size of the server's disk. Setting a size needs a container.
    pub disk_bytes: Option<i64>,
    /// Whether the server runs natively, with its files on disk. A container keeps its files in
    /// memory.
    pub on_disk: bool,
}

/// One server's container or folder.
pub struct Host {
    pub(crate) port: u16,
    /// The server's password.
    pub password: String,
    kind: Kind,
}

enum Kind {
    Container(Box<ContainerAsync<GenericImage>>),
    Native { shell: Mutex<Child>, folder: TempDir },
}

impl Host {
    /// Starts a server with the scripts `prepare` and `serve`. The scripts get the variables
    /// `HOST`, `PORT`, `PASSWORD` and `FLAGS`. With TLS, the scripts also get `CA` and the files
    /// `ca`, `cert` and `key`.
    pub(crate) async fn start(
        image_variable: &str,
        prepare: &str,
        serve: &str,
        setup: &Setup<'_>,
    ) -> Self {
        let password = format!("password{:x}", getrandom::u64().unwrap());
        let [ca, cert, key] = setup
            .tls
            .map(Authority::server_files)
            .unwrap_or_default()
            .map(|path| std::fs::read_to_string(path).unwrap_or_default());
        let variables = [
            ("PASSWORD", password.clone()),
            ("FLAGS", setup.flags.into()),
            ("CA", ca),
            ("CERT", cert),
            ("KEY", key),
        ];
        let script = format!(
            r#"{PRELUDE}
            echo "$CA" > ca; echo "$CERT" > cert; echo "$KEY" > key
            {prepare}
            until [ -e stop ]; do
                [ -e hold ] || {{ {serve} & echo $! > pid || true; wait $! || true; }}
                sleep 0.1
            done"#
        );
        let (kind, port) = match std::env::var(image_variable).ok().filter(|_| !setup.on_disk) {
            Some(image) => container(&image, &script, variables, setup.disk_bytes).await,
            None => {
                assert_eq!(setup.disk_bytes, None, "a disk of its own needs Docker: run tests/run");
                native(&script, variables)
            }
        };
        Self { port, password, kind }
    }

    /// Arranges the removal of a server that is held in a static, and so is never dropped. A shell
    /// reads a pipe from this process, and removes the server when the pipe closes. The pipe closes
    /// even if this process is killed.
    pub(crate) fn remove_when_this_process_ends(&self) {
        let mut watcher = match &self.kind {
            Kind::Container(container) => {
                let mut command = Command::new("sh");
                command.args(["-c", "cat; docker rm --force --volumes $0", container.id()]);
                command
            }
            Kind::Native { folder, .. } => {
                let wait = "while kill -0 $(cat pid); do sleep 0.1; done; sleep 1";
                shell(&format!(r#"cat; {STOP} || true; {wait}; rm -r "$PWD""#), folder)
            }
        };
        // The watcher has its own process group, so that it survives a Ctrl-C.
        watcher.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        std::mem::forget(watcher.spawn().unwrap());
    }

    pub(crate) fn assert_alive(&self) {
        if let Kind::Native { shell, .. } = &self.kind {
            assert_eq!(
                shell.lock().unwrap().try_wait().unwrap(),
                None,
                "a server did not start: run tests/run"
            );
        }
    }

    /// Runs a script in the server's folder, asserts success, and returns its output.
    pub async fn run(&self, script: &str) -> String {
        let script = [PRELUDE, script].concat();
        match &self.kind {
            Kind::Container(container) => {
                docker(&["exec", "-w", "/tmp", container.id(), "sh", "-ec", &script]).await
            }
            Kind::Native { folder, .. } => {
                let mut command = shell(&script, folder);
                command.env("PORT", self.port.to_string()).env("PASSWORD", &self.password);
                output_of(command.into()).await
            }
        }
    }

    pub(crate) async fn hold_down(&self, signal: &str) {
        self.run(&format!("touch hold; kill -{signal} $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done")).await;
    }

    pub(crate) async fn release(&self) {
        self.run("rm hold").await;
    }

    /// Rewrites one of this server's URLs, so that another server can reach it.
    pub(crate) async fn url_from_a_host(&self, url: &str) -> String {
        match self.kind {
            Kind::Container(_) => self.url_from_a_container(url).await,
            Kind::Native { .. } => url.into(),
        }
    }

    /// Rewrites one of this server's URLs, so that another container can reach the server.
    pub async fn url_from_a_container(&self, url: &str) -> String {
        let Kind::Container(container) = &self.kind else {
            panic!("this needs Docker: run tests/run")
        };
        let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        let address = docker(&["inspect", "--format", format, container.id()]).await;
        url.replace(
            &format!("127.0.0.1:{}", self.port),
            &format!("{}:{CONTAINER_PORT}", address.trim()),
        )
    }
}

async fn container(
    image: &str,
    script: &str,
    variables: [(&str, String); 5],
    disk_bytes: Option<i64>,
) -> (Kind, u16) {
    let (name, tag) = image.rsplit_once(':').unwrap();
    let on_loopback = || {
        let binding = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
        [(format!("{CONTAINER_PORT}/tcp"), Some(vec![binding]))].into()
    };
    let container = GenericImage::new(name, tag)
        .with_entrypoint("sh")
        .with_exposed_port(CONTAINER_PORT.into())
        .with_cmd(["-ec", &format!("cd /tmp; {script}")])
        .with_user("nobody")
        .with_mount(disk_bytes.into_iter().fold(Mount::tmpfs_mount("/tmp"), Mount::with_size_bytes))
        .with_env_var("HOST", "0.0.0.0")
        .with_env_var("PORT", CONTAINER_PORT.to_string())
        .with_host_config_modifier(move |config| {
            config.publish_all_ports = Some(false);
            config.port_bindings = Some(on_loopback());
        });
    let container = variables
        .into_iter()
        .fold(container, |container, (name, value)| container.with_env_var(name, value));
    let container = container.start().await.unwrap();
    let port = container.get_host_port_ipv4(CONTAINER_PORT).await.unwrap();
    (Kind::Container(container.into()), port)
}

fn shell(script: &str, folder: &TempDir) -> Command {
    let mut command = Command::new("sh");
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["-ec", script]).current_dir(folder);
    command
}

fn native(script: &str, variables: [(&str, String); 5]) -> (Kind, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let folder =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    if geteuid().is_root() {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let mut command = shell(script, &folder);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command.envs([("HOST", "127.0.0.1"), ("PORT", &port.to_string())]).envs(variables);
    (Kind::Native { shell: command.spawn().unwrap().into(), folder }, port)
}

impl Drop for Kind {
    fn drop(&mut self) {
        if let Self::Native { shell: running, folder } = self {
            shell(STOP, folder).stderr(Stdio::null()).status().ok();
            running.get_mut().map(Child::wait).ok();
        }
    }
}
