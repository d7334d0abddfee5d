//! Writes the output of commands.

use std::io::Write;

/// Writes to standard output. Unlike `print!`, it does not panic when the reader of a pipe has exited.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
