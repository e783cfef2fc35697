//! Keeps the documentation true: its routes, commands, config examples and links.

use std::fs;
use std::path::PathBuf;

use crate::checkout::{files_under, root, source_files};
use crate::harness::*;

fn pages() -> Vec<(PathBuf, String)> {
    [
        files_under(&root("docs"), "md"),
        files_under(&root("README.md"), "md"),
    ]
    .concat()
}

/// Each inline code span, and each line of a code block.
fn code(page: &str) -> Vec<&str> {
    let parts = page.split("```").enumerate();
    parts
        .flat_map(|(at, part)| {
            if at % 2 == 1 {
                part.lines().collect()
            } else {
                part.split('`').skip(1).step_by(2).collect::<Vec<_>>()
            }
        })
        .collect()
}

#[cfg(feature = "full")]
#[test]
fn config_examples_load() {
    let mut examples = 0;
    for (path, page) in pages() {
        for example in page
            .split("```jsonc\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
        {
            let home = Home::new();
            home.write("config.json", example);
            let mut command = home.command(&["skills"]);
            command.env("HOME", home.path.with_file_name("user"));
            command.envs(
                example
                    .split("${")
                    .skip(1)
                    .map(|rest| (rest.split('}').next().unwrap(), "1:a-long-value")),
            );
            let output = finish(command.spawn().unwrap());
            assert_eq!(output.code, 0, "{}: {}", path.display(), output.err);
            examples += 1;
        }
    }
    assert!(examples >= 5);
}

/// The fields of the structs in `source` that are read from JSON, in lower case and without `_`.
fn stored_fields(source: &str) -> Vec<String> {
    let (mut fields, mut is_read, mut is_skipped) = (Vec::new(), false, false);
    for line in source.lines() {
        if line.starts_with("#[derive(") || line == "}" || line.starts_with("impl") {
            is_read = line.starts_with("#[derive(") && line.contains("Deserialize");
        }
        is_skipped |= line.contains("serde(skip") || line.contains("serde(flatten");
        let field = line
            .strip_prefix("    ")
            .and_then(|line| line.split_once(": "));
        let name = field.and_then(|(before, _)| before.strip_prefix("pub ").or(Some(before)));
        if let Some(name) = name.filter(|name| !name.contains(' '))
            && !std::mem::take(&mut is_skipped)
            && is_read
        {
            fields.push(name.replace('_', "").replace("r#", ""));
        }
    }
    fields
}

#[test]
fn every_config_key_is_documented() {
    let pages = pages();
    let spans = pages.iter().flat_map(|(_, page)| code(page));
    let words: Vec<String> = spans
        .flat_map(|span| span.split(|c: char| !c.is_alphanumeric()))
        .map(str::to_lowercase)
        .collect();
    let mut keys = Vec::new();
    for (path, source) in source_files() {
        let holders = ["config/schema.rs", "limits.rs", "settings.rs"];
        if holders.iter().any(|name| path.ends_with(name)) {
            keys.extend(stored_fields(&source));
        }
    }
    let list = fs::read_to_string(root("src/main.rs")).unwrap();
    for rest in ["Key(\"", "Switch(\"", "Tuning(\""]
        .iter()
        .flat_map(|start| list.split(start).skip(1))
    {
        let path = rest.split('"').next().unwrap();
        keys.push(path.rsplit('.').next().unwrap().to_lowercase());
    }
    assert!(keys.len() > 60);
    keys.retain(|key| !words.contains(key));
    assert_eq!(keys, [""; 0]);
}

/// A route's method and path, without its query or anything that stands for a name.
fn shape(method: &str, path: &str) -> String {
    let parts = path.split('?').next().unwrap().split('/');
    let fixed = parts.map(|part| {
        if part.starts_with(['{', '*']) {
            "_"
        } else {
            part
        }
    });
    format!("{method} {}", Vec::from_iter(fixed).join("/")).replace("/_/_", "/_")
}

/// Each `Route::new` of the source.
fn served_routes() -> Vec<String> {
    let mut routes = Vec::new();
    for (_, source) in source_files() {
        for (at, _) in source.match_indices("Route::new(") {
            let mut strings = source.split_at(at).1.split('"').skip(1).step_by(2);
            routes.push(shape(strings.next().unwrap(), strings.next().unwrap()));
        }
    }
    routes
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn documented_routes_exist_and_none_is_left_out() {
    let home = Home::new();
    let server = home.serve();
    let page = fs::read_to_string(root("docs/http-api.md")).unwrap();
    let routes = code(&page)
        .into_iter()
        .filter_map(|span| span.split(['?', '[']).next()?.split_once(" /"));
    let routes: std::collections::BTreeSet<_> = routes
        .filter(|(method, _)| matches!(*method, "GET" | "POST" | "PUT" | "PATCH" | "DELETE"))
        .collect();
    // That one never ends, and has tests of its own.
    for (method, path) in routes.iter().filter(|(_, path)| *path != "v1/events") {
        let path = format!("/{}", path.replace(['{', '}'], ""));
        lacks(
            server.call_as(TOKEN, method, &path, Value::Null).1,
            "There is no route",
        );
    }
    let documented = routes
        .iter()
        .map(|(method, path)| shape(method, &format!("/{path}")));
    let documented = Vec::from_iter(documented);
    let mut served = served_routes();
    assert!(served.len() > 30);
    served.retain(|route| !documented.contains(route));
    assert_eq!(served, [""; 0]);
}

#[test]
fn the_example_extension_is_shown_whole() {
    let page = fs::read_to_string(root("docs/extensions.md")).unwrap();
    let example = fs::read_to_string(root("tests/example/main.rs")).unwrap();
    has(page, &format!("```rust\n{example}```"));
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn documented_commands_and_flags_exist() {
    let (home, mut seen) = (Home::new(), std::collections::BTreeSet::new());
    for (_, page) in pages() {
        for line in code(&page)
            .into_iter()
            .filter_map(|span| span.trim().strip_prefix("peacrab "))
        {
            let mut words = line
                .split(['"', '\'', '#'])
                .next()
                .unwrap()
                .split([' ', '[', ']', '(', ')']);
            let command = words.next().filter(|word| {
                word.bytes().all(|byte| byte.is_ascii_lowercase()) && !word.is_empty()
            });
            seen.extend(command.into_iter().flat_map(|command| {
                let flags: Vec<_> = words
                    .by_ref()
                    .filter(|word| word.starts_with("--"))
                    .chain(["--json"])
                    .collect();
                flags
                    .into_iter()
                    .map(move |flag| (command.to_owned(), flag.to_owned()))
            }));
        }
    }
    assert!(seen.len() > 20);
    for (command, flag) in seen {
        // A last flag that no command has stops each before it does anything, and is the first to be named.
        has(
            home.cli(&[&command, &format!("{flag}=x"), "--stop-here=x"])
                .err,
            &format!("`{command}` has no option --stop-here"),
        );
    }
}

#[test]
fn links_lead_somewhere() {
    for (path, page) in pages() {
        let targets = page
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap());
        targets
            .filter(|target| !target.contains(':'))
            .for_each(|target| {
                assert!(path.with_file_name(target).exists(), "{target} in {path:?}")
            });
    }
}
