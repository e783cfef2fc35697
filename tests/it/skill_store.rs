//! `peacrab skills add` and `remove`.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::harness::*;

fn skill(home: &Home, folder: &str, name: &str) -> PathBuf {
    let script = home.write(
        &format!("../{folder}/scripts/install.sh"),
        format!("#!/bin/sh\ntouch {}/ran", home.path.display()),
    );
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let text = format!(
        "\u{feff}---\r\nname: {name}\r\ndescription: Tides \x1b[2J\r\nmetadata: {{\"openclaw\": {{\"requires\": {{\"bins\": [\"sh\"], \"env\": [\"TIDE_KEY\"]}}}}}}\r\n---\r\nRun it."
    );
    home.write(&format!("../{folder}/skill.md"), text)
        .parent()
        .unwrap()
        .canonicalize()
        .unwrap()
}

#[test]
fn a_folder_is_shown_copied_and_removed() {
    let home = Home::new();
    let folder = skill(&home, "download", "tides");
    let add = || home.cli(&["skills", "add", folder.to_str().unwrap()]);
    let said = add().out;
    for part in [
        "scripts/install.sh",
        "a program",
        "the program sh; the variable TIDE_KEY",
        "not offered yet: needs the variable",
    ] {
        has(&said, part);
    }
    lacks(said, "\x1b");
    has(home.cli(&["skills"]).out, "tides (managed");
    has(add().err, "there already");
    for (name, refusal) in [("..", "no skill"), ("box-health", "not added here")] {
        has(home.cli(&["skills", "remove", name]).err, refusal);
    }
    assert_eq!(home.cli(&["skills", "remove", "Tides"]).code, 0);

    symlink(home.path.join("config.json"), folder.join("notes.md")).unwrap();
    has(add().err, "notes.md is no plain file");
    has(
        home.cli(&[
            "skills",
            "add",
            skill(&home, "other", "../out").to_str().unwrap(),
        ])
        .err,
        "its name",
    );
    assert!(home.files("skills").is_empty() && !home.path.join("ran").exists());
}

#[test]
fn a_git_repository_is_cloned_and_one_of_its_skills_chosen() {
    let home = Home::new();
    let top = skill(&home, "repo/skills/a", "tides")
        .join("../..")
        .canonicalize()
        .unwrap();
    skill(&home, "repo/skills/b", "moons");
    let commit =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm t";
    if !Command::new("sh")
        .args(["-c", commit])
        .current_dir(&top)
        .status()
        .unwrap()
        .success()
    {
        return skip("git is missing");
    }
    let url = format!("file://{}", top.display());
    has(
        home.cli(&["skills", "add", &url]).err,
        "Choose one of its skills",
    );
    has(
        home.cli(&["skills", "add", &format!("{url}-gone")]).err,
        "could not clone",
    );
    assert_eq!(
        home.cli(&["skills", "add", &format!("{url}#b"), "--json"])
            .json()["skill"]["name"],
        "moons"
    );
    assert_eq!(home.files("skills"), [home.path.join("skills/moons")]);
    assert!(!home.path.join("ran").exists());
}
