//! Keeps the documentation true: its routes, commands, config examples and links.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

pub fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn files_under(path: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return peacrab::base::disk::entries(path)
            .flat_map(|entry| files_under(&entry, extension))
            .collect();
    }
    let wanted = path.extension().is_some_and(|own| own == extension);
    Vec::from_iter(wanted.then(|| (path.to_owned(), fs::read_to_string(path).unwrap())))
}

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

#[test]
fn every_config_key_is_documented() {
    let page = fs::read_to_string(root("docs/config.md")).unwrap();
    let words: Vec<String> = code(&page)
        .iter()
        .flat_map(|span| span.split(|c: char| !c.is_alphanumeric()))
        .map(str::to_lowercase)
        .collect();
    let source = [
        "src/config/schema.rs",
        "src/config/person.rs",
        "src/limits.rs",
        "src/front/channel/feishu/settings.rs",
        "src/front/channel/telegram/settings.rs",
    ]
    .map(|file| fs::read_to_string(root(file)).unwrap())
    .concat();
    let keys: Vec<_> = source
        .lines()
        .filter_map(|line| line.strip_prefix("    pub ")?.split_once(": "))
        .filter(|(key, _)| !key.contains(' '))
        .collect();
    assert!(keys.len() > 60);
    keys.iter()
        .filter(|(key, _)| {
            ![
                "home",
                "channels",
                "warning",
                "roster",
                "channel_kinds",
                "stamp",
            ]
            .contains(key)
        })
        .for_each(|(key, _)| {
            assert!(
                words.contains(&key.replace('_', "").replace("r#", "")),
                "{key}"
            )
        });
}

#[test]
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
    for (method, path) in routes
        .iter()
        .filter(|(_, path)| *path != "v1/events") // it never ends, and has tests of its own
        .filter(|(_, path)| cfg!(feature = "web") || !(path.is_empty() || path.contains('.')))
    {
        lacks(
            server
                .call_as(
                    TOKEN,
                    method,
                    &format!("/{}", path.replace(['{', '}'], "")),
                    Value::Null,
                )
                .1,
            "There is no route",
        );
    }
    let source = fs::read_to_string(root("src/front/http/routes.rs")).unwrap();
    let served = source
        .lines()
        .filter(|line| line.contains("\", [\"") && !line.contains("query(\"q\")"))
        .count();
    assert_eq!(
        routes
            .iter()
            .filter(|(_, path)| path.starts_with("v1/") || *path == "metrics")
            .count(),
        served
    );
}

#[test]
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
