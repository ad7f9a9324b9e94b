use clap_complete::Shell;

use crate::failure::{Exit, Result};
use crate::output::write_to;

pub(super) fn run(shell: Shell) -> Result<Exit> {
    // The generator would offer the hidden commands too, so leave those out. The generator also
    // panics if a write fails, so give it a buffer.
    let all = crate::args::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("proofmill").args(all.get_arguments()).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "proofmill", &mut script);
    write_to(&mut std::io::stdout(), &script).map(|()| Exit::Done)
}
