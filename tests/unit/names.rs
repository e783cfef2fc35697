//! The names in `src/main.rs` are all that a build without an extension knows of it, so they must be true.

use std::any::Any;
use std::collections::BTreeSet;

use peacrab::agent::model::wire::WireFormat;
use peacrab::agent::slash::SlashCommand;
use peacrab::agent::style::ToolStyle;
use peacrab::agent::tool::Tool;
use peacrab::cli::Command;
use peacrab::config::Section;
use peacrab::extension::{Name, Row, Rows};
use peacrab::http::{OpenRoute, Route};

use crate::EXTENSIONS;

fn of<T: Row>(rows: Rows) -> impl Iterator<Item = &'static T> {
    rows.iter()
        .filter_map(|row| (*row as &dyn Any).downcast_ref())
}

/// Whether a path in the list stands for a route's path.
fn covers(listed: &str, path: &str) -> bool {
    let start = listed.strip_suffix("/*");
    listed == path
        || start.is_some_and(|start| format!("{path}/").starts_with(&format!("{start}/")))
}

#[test]
fn each_entry_names_what_its_rows_add() {
    for extension in EXTENSIONS {
        let Some(rows) = extension.rows else { continue };
        let keys = of::<Section>(rows).flat_map(|section| section.keys);
        let mut added = Vec::from_iter(keys.map(|key| Name::Key(key)));
        added.extend(of::<Command>(rows).map(|row| Name::Command(row.name)));
        added.extend(of::<SlashCommand>(rows).map(|row| Name::Slash(row.name)));
        added.extend(of::<Tool>(rows).map(|row| Name::Tool(row.name)));
        added.extend(of::<WireFormat>(rows).map(|row| Name::Value(row.name)));
        added.extend(of::<&dyn ToolStyle>(rows).map(|row| Name::Value(row.name())));

        let listed = extension.names.iter().filter_map(|name| match *name {
            Name::Switch(key) | Name::Tuning(key) => Some(Name::Key(key)),
            Name::Path(_) | Name::Channel(_) | Name::Folder(_) => None,
            other => Some(other),
        });
        let shown = |name: Name| format!("{name:?}");
        assert_eq!(
            BTreeSet::from_iter(listed.map(shown)),
            BTreeSet::from_iter(added.into_iter().map(shown)),
            "{}",
            extension.name
        );
    }
}

#[test]
fn each_entry_names_the_paths_of_its_routes() {
    for extension in EXTENSIONS {
        let Some(rows) = extension.rows else { continue };
        let listed = Vec::from_iter(extension.names.iter().filter_map(|name| match *name {
            Name::Path(path) => Some(path),
            _ => None,
        }));
        // A route with a query adds to a path that another extension owns.
        let routes = of::<Route>(rows).map(|route| route.path);
        let paths = Vec::from_iter(routes.filter(|path| !path.contains('?')));
        for path in &paths {
            let is_listed = listed.iter().any(|listed| covers(listed, path));
            assert!(is_listed, "{} does not list {path}", extension.name);
        }
        for listed in listed {
            let is_served = paths.iter().any(|path| covers(listed, path))
                || of::<OpenRoute>(rows).any(|route| (route.matches)(listed));
            assert!(is_served, "{} does not serve {listed}", extension.name);
        }
    }
}
