//! Rules for hosts and paths.

#[allow(clippy::duplicate_mod, reason = "each folder's tests are private")]
#[path = "../../../tests/support/mod.rs"]
mod support;

use std::fs;
use std::os::unix::fs::symlink;

use self::support::{json, until};
use super::Network;

use crate::agent::workspace::Workspace;
use crate::config::Config;

#[test]
fn a_list_matches_whole_names() {
    let network = Network::try_from(json!(["Example.org", "*.wiki.example", "nas.lan:8080"]))
        .ok()
        .unwrap();
    for (host, port, allowed) in [
        ("example.org", 443, true),
        ("www.example.org", 443, false),
        ("en.wiki.example", 443, true),
        ("evilwiki.example", 443, false),
        ("nas.lan", 8080, true),
        ("nas.lan", 22, false),
    ] {
        assert_eq!(
            network.allows_configured(&format!("http://{host}:{port}")),
            allowed,
            "{host}:{port}"
        );
    }
}

#[test]
fn a_link_that_is_swapped_meanwhile_leads_nowhere() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let (inside, outside) = (root.join("home/workspace/in/f"), root.join("out/f"));
    for (path, content) in [(&inside, "in"), (&outside, "OUTSIDE")] {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let config = Config::parse("{}", &root.join("home")).unwrap();
    let paths = Workspace::load(&config, "main", true).unwrap().paths;
    symlink("in", paths.workspace.join("link")).unwrap();
    std::thread::scope(|scope| {
        let user = scope.spawn(|| {
            // Both ends must have been met often, or the race was not run.
            let (mut read, mut refused) = (0, 0);
            until("the link has led both ways", || {
                for _ in 0..50 {
                    let _ = paths.write("link/f".as_ref(), b"in");
                    match paths
                        .find("link/f".as_ref())
                        .and_then(|found| std::io::read_to_string(found.open()?))
                    {
                        Ok(text) => {
                            assert_eq!(text, "in");
                            read += 1;
                        }
                        Err(cause) => {
                            refused +=
                                usize::from(cause.kind() == std::io::ErrorKind::PermissionDenied)
                        }
                    }
                }
                read >= 50 && refused >= 50
            });
        });
        for target in [&inside, &outside]
            .into_iter()
            .cycle()
            .take_while(|_| !user.is_finished())
        {
            symlink(target.parent().unwrap(), paths.workspace.join("next")).unwrap();
            std::fs::rename(paths.workspace.join("next"), paths.workspace.join("link")).unwrap();
        }
    });
    assert_eq!(fs::read_to_string(outside).unwrap(), "OUTSIDE");
}
