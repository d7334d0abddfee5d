//! Checks that no files import each other, directly or through others.
//!
//! What a `mod.rs` itself defines counts as a file of its own. What it only re-exports is traced to the defining file.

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

/// The paths that one source file mentions.
struct SourceFile {
    /// Every path, including those that are re-exported.
    mentioned: Vec<Segments>,
    /// The paths that the file's own code depends on.
    needed: Vec<Segments>,
}

impl SourceFile {
    fn parse(module: &Segments, source: &str) -> Self {
        static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*").unwrap());
        static DECLARATION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^(pub(\([^)]*\))? )?(use [^;]*|mod \w+);").unwrap());
        static CHILD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bmod (\w+);").unwrap());
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u:\w)+(::)?").unwrap());
        static INLINE_MODULE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\bmod \$?\w+ \{.*?\n\}").unwrap());

        let code = COMMENT.replace_all(source, "");
        // Inside an inline module, `super` is the file itself.
        let code = INLINE_MODULE.replace_all(&code, |found: &regex::Captures| found[0].replace("super::", "self::"));
        let mentioned = paths_in(module, &code);
        let definitions = DECLARATION.replace_all(&code, "");
        let words: BTreeSet<&str> = WORD.find_iter(&definitions).map(|word| word.as_str()).collect();
        let is_used = |name: &String| words.contains(name.as_str()) || words.contains(format!("{name}::").as_str());

        // A re-export is a dependency only if the file's own definitions use it too.
        let mut needed = paths_in(module, &definitions);
        for declaration in DECLARATION.find_iter(&code).map(|found| found.as_str()) {
            let is_private = declaration.starts_with("use ");
            let paths = paths_in(module, declaration).into_iter();
            needed.extend(paths.filter(|path| is_private || path.last().is_some_and(is_used)));
        }
        // A parent reaches a child without an import, as in `child::item`.
        for (_, [child]) in CHILD.captures_iter(&code).map(|found| found.extract()) {
            if words.contains(format!("{child}::").as_str()) {
                needed.push([module.as_slice(), &[child.to_owned()]].concat());
            }
        }
        Self { mentioned, needed }
    }
}

/// Returns the file that defines what `path` names, behind any re-export.
fn defining_file<'a>(files: &'a BTreeMap<Segments, SourceFile>, path: &[String]) -> Option<&'a Segments> {
    let (module, file) = (0..=path.len()).rev().find_map(|length| files.get_key_value(&path[..length]))?;
    let is_directory = files.keys().any(|other| other.len() > module.len() && other.starts_with(module));
    if !is_directory {
        return Some(module);
    }
    let Some(name) = path.get(module.len()) else { return Some(module) };
    match file.mentioned.iter().find(|it| it.last() == Some(name) && **it != path[..=module.len()]) {
        Some(reexported) => defining_file(files, reexported),
        None => Some(module),
    }
}

/// Returns every file that `start` depends on, directly or through others.
fn reachable_from<'a>(
    edges: &BTreeMap<&'a Segments, BTreeSet<&'a Segments>>,
    start: &'a Segments,
) -> BTreeSet<&'a Segments> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(file) = pending.pop() {
        pending.extend(edges[file].iter().filter(|&&next| reached.insert(next)));
    }
    reached
}

#[test]
fn there_is_no_import_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = BTreeMap::new();
    for file in files_in(&root).into_iter().filter(|file| file.extension().is_some_and(|it| it == "rs")) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module =
            name.iter().map(|it| it.to_str().unwrap().to_owned()).filter(|it| it != "mod" && it != "lib").collect();
        let parsed = SourceFile::parse(&module, &std::fs::read_to_string(&file).unwrap());
        files.insert(module, parsed);
    }
    let mut edges = BTreeMap::new();
    for (module, file) in &files {
        let needed = file.needed.iter().filter_map(|path| defining_file(&files, path));
        edges.insert(module, BTreeSet::from_iter(needed.filter(|other| *other != module)));
    }
    assert!(edges.values().map(BTreeSet::len).sum::<usize>() > 500, "the imports were not understood");

    let mut circular = Vec::new();
    for &imported in edges.keys() {
        let importers = reachable_from(&edges, imported).into_iter().filter(|file| edges[file].contains(imported));
        circular.extend(importers.map(|importer| format!("{} -> {}", importer.join("/"), imported.join("/"))));
    }
    assert!(circular.is_empty(), "these imports lie on a circle:\n{}", circular.iter().sorted().join("\n"));
}
