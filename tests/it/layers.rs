//! The shape of the source: layers, circles, names, and what may be said where.

use std::collections::{BTreeMap, BTreeSet};

use crate::docs::{files_under, root};

/// From the bottom up. Those in one layer do not know each other.
const LAYERS: [&[&str]; 12] = [
    &["sys", "limits"],
    &["base"],
    &["storage"],
    &["config"],
    &["confine"],
    &["transcript", "workspace", "jobs", "processes", "trace"],
    &["model", "recall"],
    &["tool"],
    &["run"],
    &["session"],
    &["front"],
    &["cli"],
];

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Each module's code, without comments.
fn sources() -> BTreeMap<Module, String> {
    let module = |(path, source): (std::path::PathBuf, String)| {
        let path = path.strip_prefix(root("src")).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let code: Vec<_> = source
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        (
            parts.filter(|part| part != "mod").collect(),
            code.join("\n"),
        )
    };
    files_under(&root("src"), "rs")
        .into_iter()
        .map(module)
        .collect()
}

/// The paths of the use tree that `text` starts with: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths(text: &mut &str, mut path: Module) -> Vec<Module> {
    *text = text.trim_start();
    if let Some(list) = text.strip_prefix('{') {
        *text = list;
        let mut all = Vec::new();
        while !text.trim_start().starts_with('}') {
            all.extend(paths(text, path.clone()));
            *text = text
                .trim_start_matches(|c| c != ',' && c != '}')
                .trim_start_matches(',');
        }
        *text = text.trim_start().strip_prefix('}').unwrap();
        return all;
    }
    let (name, rest) = text.split_at(
        text.find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len()),
    );
    match name {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    *text = rest.strip_prefix("::").unwrap_or(rest);
    if rest.starts_with("::") {
        paths(text, path)
    } else {
        vec![path]
    }
}

/// The files that each file uses. A folder's `mod.rs` uses all that it declares.
fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let used_by = |module: &Module, code: &str| {
        let starts = ["crate::", "super::"]
            .into_iter()
            .flat_map(|word| code.match_indices(word));
        let starts = starts.filter(|(at, _)| !code.split_at(*at).0.ends_with("::"));
        let named = starts.flat_map(|(at, _)| paths(&mut code.split_at(at).1, module.clone()));
        let file_of = |path: Module| {
            (1..=path.len())
                .rev()
                .map(|length| path[..length].to_vec())
                .find(|file| sources.contains_key(file))
        };
        let declared = sources
            .keys()
            .filter(|other| other.split_last().unwrap().1 == module)
            .cloned();
        named
            .filter_map(file_of)
            .chain(declared)
            .filter(|used| used != module)
            .collect()
    };
    sources
        .iter()
        .map(|(module, code)| (module.clone(), used_by(module, code)))
        .collect()
}

/// The files that lie on a circle, or between two.
fn tangled(mut imports: Imports) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.iter().any(|used| before.contains_key(used))
                && before.values().any(|used| used.contains(module))
        });
        if imports.len() == before.len() {
            return imports.keys().map(|module| module.join("::")).collect();
        }
    }
}

#[test]
fn a_circle_is_seen_however_it_is_written() {
    let tree = |last: &str| {
        let files = [
            ("a", ""),
            ("a::b", "use super::{c::{X, Y as Z}, e};"),
            ("a::c", "fn f() { crate::d::g() }"),
            ("d", last),
        ];
        let file = |(name, code): (&str, &str)| {
            (
                name.split("::").map(str::to_owned).collect(),
                code.to_owned(),
            )
        };
        let mut sources: BTreeMap<Module, String> = files.map(file).into();
        sources.insert(vec!["a".into(), "e".into()], String::new());
        tangled(imports(&sources))
    };
    assert_eq!(tree(""), [""; 0]);
    assert_eq!(
        tree("use crate::a::b::{self, Thing};"),
        ["a::b", "a::c", "d"]
    );
    assert_eq!(
        tree("use crate::a::Reexported;"),
        ["a", "a::b", "a::c", "d"]
    );
}

#[test]
fn imports_point_down_and_make_no_circle() {
    let mut sources = sources();
    sources.retain(|module, _| !["lib", "main"].contains(&module[0].as_str()));
    let layer = |module: &Module| {
        let found = LAYERS
            .iter()
            .position(|layer| layer.contains(&module[0].as_str()));
        found.unwrap_or_else(|| panic!("{module:?} lies loose in src/"))
    };
    let imports = imports(&sources);
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 500);
    for (module, used) in &imports {
        for used in used.iter().filter(|used| used[0] != module[0]) {
            assert!(layer(used) < layer(module), "{module:?} imports {used:?}");
        }
    }
    assert_eq!(tangled(imports), [""; 0]);
}

#[test]
fn some_words_have_one_place() {
    for (module, code) in sources() {
        let module = module.join("/");
        assert!(module == "sys" || !code.contains("unsafe_code"), "{module}");
        assert!(
            module.starts_with("front/http") || !code.contains("tiny_http::"),
            "{module}"
        );
    }
    for (path, source) in files_under(&root("src"), "rs") {
        let may = [
            "src/front/channel/telegram",
            "src/front/channel/mod.rs",
            "src/cli/args.rs",
            "src/cli/import/settings/routes.rs",
            "src/cli/jobs.rs",
        ];
        assert!(
            may.iter().any(|place| path.starts_with(root(place)))
                || !source.to_lowercase().contains("telegram"),
            "{path:?}"
        );
    }
}

#[test]
fn no_type_name_is_declared_twice() {
    let mut seen = BTreeMap::new();
    for (module, code) in sources() {
        for line in code.lines() {
            let words: Vec<_> = line
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !["", "pub", "super"].contains(word))
                .collect();
            // An indented `type` belongs to a trait.
            if let [kind @ ("struct" | "enum" | "trait" | "type"), name, ..] = words[..]
                && name.starts_with(char::is_uppercase)
                && !(kind == "type" && line.starts_with(' '))
            {
                assert_eq!(
                    seen.insert(name.to_owned(), module.clone()),
                    None,
                    "{name} is also in {module:?}"
                );
            }
        }
    }
    assert!(seen.len() > 200);
}

/// `cargo install --git` looks at every package in a repository, and refuses if two have a binary.
#[test]
fn only_the_product_has_a_binary() {
    let fuzzer = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz");
    let manifest = std::fs::read_to_string(fuzzer.join("Cargo.toml")).unwrap();
    assert!(manifest.lines().all(|line| line.trim() != "[[bin]]"));
    assert!(!fuzzer.join("src").exists());
}
