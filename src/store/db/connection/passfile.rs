//! Reads the password file `~/.pgpass`, whose lines have the form `host:port:database:user:password`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

/// Returns the password of the first line whose first four fields match `wanted`.
pub fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    let metadata = fs::metadata(file).ok()?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is ignored: it must be a plain file with mode 0600 or less", file.display());
        return None;
    }
    let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
    text.lines().filter(|line| !line.starts_with('#')).find_map(|mut line| {
        for wanted in wanted {
            line = match (line.strip_prefix("*:"), field(line)) {
                (Some(rest), _) => rest,
                (None, (value, rest)) => rest.filter(|_| value == wanted)?,
            };
        }
        Some(field(line).0)
    })
}

/// Returns the unescaped first field, and the rest of the line after its colon.
fn field(line: &str) -> (String, Option<&str>) {
    let (mut value, mut characters) = (String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (value, Some(characters.as_str())),
            '\\' => value.push(characters.next().unwrap_or('\\')),
            _ => value.push(character),
        }
    }
    (value, None)
}
