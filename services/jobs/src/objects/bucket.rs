//! Opens the object store that a URL names.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;

use crate::url::decoded;
use crate::{Error, Result};

/// An S3 bucket or a folder. Opening one sends nothing.
#[derive(Clone)]
pub struct Bucket {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) url: String,
    folder: Option<PathBuf>,
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Setting(format!("cannot use --blob-url: {why}"))
}

impl Bucket {
    /// Takes `s3://BUCKET/PREFIX` or `file://DIR`. S3's endpoint, region and key come from the `AWS_` variables. Only with
    /// `uses_cloud_identity` may the key be missing, and the machine's cloud then be asked for one.
    pub fn open(url: &str, uses_cloud_identity: bool) -> Result<Self> {
        let (store, folder) = match url.split_once("://") {
            Some(("file", folder)) if !folder.is_empty() => {
                let folder = decoded(folder);
                (open_folder(&folder)?, Some(folder.into()))
            }
            Some(("s3", place)) if place.contains(['@', '?', '#']) => {
                return Err(unusable(
                    "it takes no user, password or options; those go in the AWS_ variables",
                ));
            }
            Some(("s3", place)) if !place.is_empty() && !place.starts_with('/') => {
                let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
                (open_s3(bucket, prefix, uses_cloud_identity)?, None)
            }
            _ => return Err(unusable("give s3://BUCKET/PREFIX or file://DIR")),
        };
        Ok(Self { store, url: url.into(), folder })
    }

    /// In a folder, the library writes a file as `NAME#1` and then renames it. It cannot delete what a crash leaves there.
    pub(super) async fn delete_unfinished_write(&self, path: &Path) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        match tokio::fs::remove_file(folder.join(format!("{path}#1"))).await {
            Err(why) if why.kind() != ErrorKind::NotFound => Err(self.away(why)),
            _ => Ok(()),
        }
    }
}

fn open_folder(folder: &str) -> Result<Arc<dyn ObjectStore>> {
    let about_the_folder = |why: &dyn std::fmt::Display| unusable(format!("{folder}: {why}"));
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|why| about_the_folder(&why))?;
    let store = LocalFileSystem::new_with_prefix(folder).map_err(|why| about_the_folder(&why))?;
    // The library does not wait for the disk unless it is told to.
    Ok(Arc::new(store.with_fsync(true)))
}

#[cfg(feature = "s3")]
fn open_s3(bucket: &str, prefix: &str, uses_cloud_identity: bool) -> Result<Arc<dyn ObjectStore>> {
    use std::time::Duration;

    use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
    use object_store::prefix::PrefixStore;
    use object_store::{ClientConfigKey, RetryConfig};

    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    if let Some(path) = std::env::var_os("AWS_SECRET_ACCESS_KEY_FILE").filter(|it| !it.is_empty()) {
        if std::env::var_os("AWS_SECRET_ACCESS_KEY").is_some_and(|key| !key.is_empty()) {
            return Err(unusable(
                "set AWS_SECRET_ACCESS_KEY or AWS_SECRET_ACCESS_KEY_FILE, not both",
            ));
        }
        // The error leaves out the path, which may be the secret itself by mistake.
        let secret = std::fs::read_to_string(path).map_err(|why| {
            unusable(format!("cannot read the file of AWS_SECRET_ACCESS_KEY_FILE: {why}"))
        })?;
        builder = builder.with_secret_access_key(secret.trim());
    }
    let setting = |key| builder.get_config_value(&key).unwrap_or_default();
    if setting(AmazonS3ConfigKey::AccessKeyId).is_empty() && !uses_cloud_identity {
        return Err(unusable(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --blob-cloud-identity",
        ));
    }
    let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint].map(setting);
    if endpoints.iter().any(|url| url.contains('@')) {
        return Err(unusable("the endpoint takes no user or password"));
    }
    if endpoints.iter().any(|url| url.starts_with("http://"))
        && setting(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp)) != "true"
    {
        return Err(unusable(
            "its endpoint has no TLS; if a private network protects it, set AWS_ALLOW_HTTP=true",
        ));
    }
    // A job that meets an outage goes back to the queue, so one request need not try for long.
    let retry = RetryConfig {
        max_retries: 3,
        retry_timeout: Duration::from_secs(10),
        ..RetryConfig::default()
    };
    // The HTTP client takes the process's default provider, and an error only means that it is set.
    Arc::unwrap_or_clone(crate::tls_provider()).install_default().ok();
    let store = builder.with_retry(retry).build().map_err(unusable)?;
    Ok(Arc::new(PrefixStore::new(store, Path::parse(prefix).map_err(unusable)?)))
}

#[cfg(not(feature = "s3"))]
fn open_s3(_: &str, _: &str, _: bool) -> Result<Arc<dyn ObjectStore>> {
    Err(unusable("this build has no S3; build with the cargo feature s3"))
}
