//! Imports between the layers run only one way.

use std::path::{Path, PathBuf};

pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_run_one_way() {
    let above_service = r"api::|scheduler::|app::|cli::|actix";
    for (layer, forbidden) in [
        ("base", format!("{above_service}|service::|store::|domain::|policy::")),
        (
            "policy",
            format!(
                r"{above_service}|service::|store::|domain::|clock::|diesel|tokio|async |::now\b|std::(fs|env|net)"
            ),
        ),
        ("domain", format!("{above_service}|service::|store::|Utc::now")),
        ("store", format!("{above_service}|service::|Utc::now")),
        ("service", format!("{above_service}|sql_query|Utc::now")),
        ("api", "diesel|scheduler::|Utc::now".to_owned()),
    ] {
        let forbidden = regex::Regex::new(&format!(r"\b({forbidden})")).unwrap();
        for file in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            let source = std::fs::read_to_string(&file).unwrap();
            let found = source.lines().find(|line| !line.trim_start().starts_with("//") && forbidden.is_match(line));
            assert_eq!(found, None, "in {}", file.display());
        }
    }
}
