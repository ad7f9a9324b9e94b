use crate::{Error, Result};

/// A password with a bare `/`, `?` or `#` ends the host early. Its pieces would then be taken for a
/// host and a port, which errors do show.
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
