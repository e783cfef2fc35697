//! The shape of the source: layers, circles, features, and what may be said where.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkout::{files_under, root, source_files};

/// The kernel's folders, from the bottom up. Those in one layer do not know each other.
const LAYERS: &[&[&str]] = &[
    &["sys", "limits", "extension"],
    &["base"],
    &["migrate"],
    &["sandbox"],
    &["queue"],
    &["config"],
    &["agent"],
    &["http"],
    &["cli"],
];

type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The code of each module below a crate's root folder, without comments.
fn sources(folder: &str) -> BTreeMap<Module, String> {
    let module = |(path, source): (std::path::PathBuf, String)| {
        let path = path.strip_prefix(root(folder)).ok()?.with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let code: Vec<_> = source
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        Some((
            parts.filter(|part| part != "mod").collect(),
            code.join("\n"),
        ))
    };
    source_files().into_iter().filter_map(module).collect()
}

/// Each feature in Cargo.toml, with the features that it names.
fn features() -> BTreeMap<String, Vec<String>> {
    let manifest = std::fs::read_to_string(root("Cargo.toml")).unwrap();
    let table = manifest.split("[features]\n").nth(1).unwrap();
    let table = table.split("\n[").next().unwrap();
    let feature = |entry: &str| {
        let (before, list) = entry.split_once(" = [")?;
        let named = list.split('"').skip(1).step_by(2);
        let named = named.filter(|name| !name.starts_with("dep:"));
        Some((
            before.lines().last()?.to_owned(),
            named.map(str::to_owned).collect(),
        ))
    };
    table.split(']').filter_map(feature).collect()
}

/// A feature, and all that it turns on.
fn enabled_by(feature: &str, features: &BTreeMap<String, Vec<String>>) -> BTreeSet<String> {
    let (mut all, mut open) = (BTreeSet::new(), vec![feature.to_owned()]);
    while let Some(next) = open.pop() {
        if all.insert(next.clone()) {
            open.extend(features[&next].clone());
        }
    }
    all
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
fn the_kernels_folders_import_downwards() {
    let mut sources = sources("src/kernel");
    sources.retain(|module, _| module[0] != "lib");
    let layer = |module: &Module| {
        let found = LAYERS
            .iter()
            .position(|layer| layer.contains(&module[0].as_str()));
        found.unwrap_or_else(|| panic!("{module:?} is in no layer"))
    };
    let (imports, mut upwards) = (imports(&sources), Vec::new());
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 300);
    for (module, used) in &imports {
        let wrong = |used: &&Module| used[0] != module[0] && layer(used) >= layer(module);
        upwards.extend(
            used.iter()
                .filter(wrong)
                .map(|used| format!("{module:?} imports {used:?}")),
        );
    }
    assert_eq!(upwards, [""; 0]);
}

#[test]
fn an_extension_imports_only_what_its_feature_names() {
    let (mut sources, features) = (sources("src"), features());
    sources.retain(|module, _| module[0] == "ext");
    let feature = |module: &Module| module[1].replace('_', "-");
    let (mut undeclared, mut between) = (Vec::new(), 0);
    for (module, used) in imports(&sources) {
        let allowed = enabled_by(&feature(&module), &features);
        between += used.iter().filter(|used| used[1] != module[1]).count();
        let wrong = used.iter().filter(|used| !allowed.contains(&feature(used)));
        undeclared.extend(wrong.map(|used| format!("{module:?} imports {used:?}")));
    }
    assert!(between > 20);
    assert_eq!(undeclared, [""; 0]);

    let named = |(name, named): (String, Vec<String>)| {
        (
            vec![name],
            named.into_iter().map(|name| vec![name]).collect(),
        )
    };
    assert_eq!(tangled(features.into_iter().map(named).collect()), [""; 0]);
}

#[test]
fn folders_features_and_the_list_agree() {
    let mut features = features();
    let in_full = enabled_by("full", &features);
    assert_eq!(in_full, features.keys().cloned().collect());
    features.retain(|name, _| name != "default" && name != "full");
    let wanted = BTreeSet::from_iter(features.keys().map(|name| name.replace('-', "_")));

    let folders = std::fs::read_dir(root("src/ext")).unwrap();
    let folders = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(BTreeSet::from_iter(folders), wanted);

    let main = std::fs::read_to_string(root("src/main.rs")).unwrap();
    let list = main.split("\nextensions! {").nth(1).unwrap();
    let mut listed = BTreeSet::new();
    for entry in list.split("\n}").next().unwrap().split_terminator(';') {
        let mut words = entry.split_whitespace();
        let folder = words.next().unwrap();
        assert_eq!(
            words.next().unwrap().trim_matches('"'),
            folder.replace('_', "-")
        );
        listed.insert(folder.to_owned());
    }
    assert_eq!(listed, wanted);
}

#[test]
fn features_are_chosen_in_few_files_and_never_in_the_kernel() {
    let mut files = files_under(&root("src"), "rs");
    files.retain(|(_, source)| source.contains("feature = "));
    let paths = Vec::from_iter(files.into_iter().map(|(path, _)| path));
    assert!((1..=6).contains(&paths.len()), "{paths:?}");
    assert!(
        !paths
            .iter()
            .any(|path| path.starts_with(root("src/kernel"))),
        "{paths:?}"
    );
}

#[test]
fn some_words_have_one_place() {
    let places: [(&str, &[&str]); 3] = [
        ("unsafe_code", &["kernel/sys"]),
        ("tiny_http::", &["kernel/http"]),
        (
            "telegram",
            &[
                "ext/telegram",
                "ext/import/settings/routes",
                "ext/manual",
                "main",
            ],
        ),
    ];
    for (module, code) in sources("src") {
        let (module, code) = (module.join("/"), code.to_lowercase());
        for (word, places) in places {
            let may = places.iter().any(|place| module.starts_with(place));
            assert!(may || !code.contains(word), "{word} in {module}");
        }
    }
}

/// A stored or configured spelling, which stands in quotes, is no name of the kernel's own.
#[test]
fn the_kernels_code_names_no_feature() {
    for (module, code) in sources("src/kernel") {
        let unquoted: String = code.split('"').step_by(2).collect();
        for word in [
            "webhook",
            "mcp",
            "cron",
            "allowfrom",
            "pairing",
            "heartbeat",
        ] {
            let is_exempt = module
                .iter()
                .any(|part| part == "migrate" || part == "tests");
            let lines = unquoted
                .lines()
                .filter(|line| !line.trim().starts_with("//"));
            let named = lines
                .into_iter()
                .find(|line| line.to_lowercase().contains(word));
            assert!(is_exempt || named.is_none(), "{module:?}: {named:?}");
        }
    }
}

/// `cargo install --git` looks at every package in a repository, and refuses if two have a binary.
#[test]
fn only_the_product_has_a_binary() {
    let fuzzer = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz");
    let manifest = std::fs::read_to_string(fuzzer.join("Cargo.toml")).unwrap();
    assert!(manifest.lines().all(|line| line.trim() != "[[bin]]"));
    assert!(!fuzzer.join("src").exists());
}

/// docs/security.md rests on these lints, which a file has to ask for.
#[test]
fn every_file_with_a_tool_is_held_to_its_permit() {
    let lints = [
        "#![deny(clippy::disallowed_fields)]",
        "#![deny(clippy::disallowed_methods, clippy::disallowed_types)]",
    ];
    let mut files_with_tools = 0;
    for (path, source) in source_files() {
        assert!(!source.contains("allow(clippy::disallowed"), "{path:?}");
        if source.contains("= Tool {") {
            files_with_tools += 1;
            assert!(lints.iter().all(|lint| source.contains(lint)), "{path:?}");
        }
    }
    assert!(files_with_tools > 10);
}
