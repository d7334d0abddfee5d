//! No files import each other, directly or through others. What a `mod.rs` itself defines belongs to all its files.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::Peekable,
    path::Path,
    sync::LazyLock,
};

use itertools::Itertools;
use regex::Regex;

use crate::project::layout::files_in;

/// The segments of a path, such as `store`, `ledger`, `balances`.
type Segments = Vec<String>;

/// Adds each path of a `use` tree, or the one path of an expression.
fn read_tree<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>, mut path: Segments, found: &mut Vec<Segments>) {
    while let Some(word) = tokens.next_if(|token| token.starts_with(|c: char| c.is_alphabetic() || c == '_')) {
        match word {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(word.to_owned()),
        }
        if tokens.next_if_eq(&"::").is_none() {
            return found.push(path);
        }
    }
    while tokens.next_if(|token| ["{", ","].contains(token)).is_some() {
        read_tree(tokens, path.clone(), found);
        while tokens.next_if(|token| ![",", "}", ";"].contains(token)).is_some() {}
        if tokens.next_if_eq(&"}").is_some() {
            return;
        }
    }
}

fn paths_in(module: &Segments, source: &str) -> Vec<Segments> {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|pub\([^)]*\)").unwrap());
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\w)+|::|[!-~]").unwrap());
    let code = NOISE.replace_all(source, "");
    let (mut tokens, mut found) = (TOKEN.find_iter(&code).map(|it| it.as_str()).peekable(), Vec::new());
    while let Some(&next) = tokens.peek() {
        match next {
            "crate" | "super" => read_tree(&mut tokens, module.clone(), &mut found),
            _ if tokens.next() == Some("use") => read_tree(&mut tokens, module.clone(), &mut found),
            _ => {}
        }
    }
    found
}

/// The file that defines what `path` names, behind any re-export.
fn home<'a>(imports: &'a BTreeMap<Segments, Vec<Segments>>, path: &[String]) -> Option<&'a Segments> {
    let (module, its_imports) = (0..=path.len()).rev().find_map(|length| imports.get_key_value(&path[..length]))?;
    let is_directory = imports.keys().any(|other| other.len() > module.len() && other.starts_with(module));
    if !is_directory {
        return Some(module);
    }
    let name = path.get(module.len())?;
    home(imports, its_imports.iter().find(|it| it.last() == Some(name) && **it != path[..=module.len()])?)
}

#[test]
fn there_is_no_import_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = BTreeMap::new();
    for file in files_in(&root).into_iter().filter(|file| file.extension().is_some_and(|it| it == "rs")) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module =
            name.iter().map(|it| it.to_str().unwrap().to_owned()).filter(|it| it != "mod" && it != "lib").collect();
        let paths = paths_in(&module, &std::fs::read_to_string(&file).unwrap());
        imports.insert(module, paths);
    }
    let needs =
        |module| imports[module].iter().filter_map(|path| home(&imports, path)).filter(move |other| *other != module);
    let mut edges =
        BTreeSet::from_iter(imports.keys().flat_map(|module| needs(module).map(move |other| (module, other))));
    assert!(edges.len() > 500, "the imports were not understood");
    // What is left once all loose ends are cut off lies on or between circles.
    loop {
        let (count, (importers, imported)): (_, (BTreeSet<&Segments>, BTreeSet<&Segments>)) =
            (edges.len(), edges.iter().copied().unzip());
        edges.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if edges.len() == count {
            break;
        }
    }
    assert!(
        edges.is_empty(),
        "{}",
        edges.iter().map(|(from, to)| format!("{} -> {}", from.join("/"), to.join("/"))).join("\n")
    );
}
