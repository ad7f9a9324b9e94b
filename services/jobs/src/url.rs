use crate::{Error, Result};

/// Rejects a URL that has an `@` after its host. An unescaped `/`, `?` or `#` in a password ends
/// the host early. Parts of the password would then be read as the host and the port, and error
/// messages show those.
pub(crate) fn check_credentials(what: &str, url: &str) -> Result<()> {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    if rest
        .split_once(['/', '?', '#'])
        .is_some_and(|(_, after_the_host)| after_the_host.contains('@'))
    {
        return Err(Error::Setting(format!(
            "{what} has an @ after its host; in a user or a password write / as %2F, ? as %3F, # as %23 and @ as %40"
        )));
    }
    Ok(())
}
