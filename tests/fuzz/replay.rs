//! The fuzz targets without a fuzzer: every seed and finding, and a few seeded mutations of them.

#[path = "targets.rs"]
mod targets;

use std::path::{Path, PathBuf};

use targets::TARGETS;

const MUTANTS_PER_TARGET: usize = 100;

fn corpus(target: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fuzz/corpus")
        .join(target);
    let read = |path: PathBuf| (path.clone(), std::fs::read(path).expect("a readable seed"));
    let mut seeds: Vec<_> = peacrab::base::disk::entries(&folder).map(read).collect();
    assert!(!seeds.is_empty(), "{} has no seeds", folder.display());
    seeds.sort();
    seeds
}

/// Replaces a short stretch with nothing, a random byte, or a stretch of `donor`.
fn mutate(input: &mut Vec<u8>, donor: &[u8], random: &mut fastrand::Rng) {
    let mut stretch = |bytes: &[u8]| {
        let start = random.usize(..=bytes.len());
        start..(start + random.usize(..16)).min(bytes.len())
    };
    let (place, borrowed) = (stretch(input), stretch(donor));
    let replacement = match random.u8(..3) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        _ => donor[borrowed].to_vec(),
    };
    input.splice(place, replacement);
}

#[test]
fn the_corpus_passes() {
    peacrab::cli::install(crate::EXTENSIONS);
    for (name, target) in TARGETS {
        for (path, input) in corpus(name) {
            assert!(
                std::panic::catch_unwind(|| target(&input)).is_ok(),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn mutants_of_the_corpus_pass() {
    peacrab::cli::install(crate::EXTENSIONS);
    for (name, target) in TARGETS {
        let (seeds, mut random) = (corpus(name), fastrand::Rng::with_seed(1));
        for _ in 0..MUTANTS_PER_TARGET {
            let mut input = seeds[random.usize(..seeds.len())].1.clone();
            for _ in 0..random.usize(1..4) {
                mutate(
                    &mut input,
                    &seeds[random.usize(..seeds.len())].1,
                    &mut random,
                );
            }
            assert!(
                std::panic::catch_unwind(|| target(&input)).is_ok(),
                "{name}: {}",
                input.escape_ascii()
            );
        }
    }
}
