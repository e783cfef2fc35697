//! The log, on standard error. Writing to it never waits: with nobody reading, lines are dropped and counted.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use log::LevelFilter;

use super::masks::mask;
use super::{clock, env, text};
use crate::sys;

static DROPPED: AtomicU64 = AtomicU64::new(0);
/// What a pipe that is ready takes without blocking.
const PIECE_BYTES: usize = 4096;

pub fn dropped() -> u64 {
    DROPPED.load(SeqCst)
}

/// Takes one line with each write.
#[derive(Default)]
struct NonBlocking {
    /// How many of the dropped lines the log has told of.
    told: u64,
}

fn try_write(line: &[u8]) -> bool {
    line.chunks(PIECE_BYTES)
        .all(|piece| sys::writable(io::stderr()) && io::stderr().write_all(piece).is_ok())
}

impl Write for NonBlocking {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let untold = dropped() - self.told;
        if untold > 0 {
            let time = clock::iso(clock::now());
            let told = try_write(
                format!("\n{time} WARN {untold} lines were dropped, since nobody read the log\n")
                    .as_bytes(),
            );
            self.told += if told { untold } else { 0 };
        }
        if !try_write(line) {
            DROPPED.fetch_add(1, SeqCst);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Every record is masked and kept to one line, whatever text it quotes.
pub fn start(level: LevelFilter) {
    let mut logger = env_logger::Builder::new();
    logger.filter_level(level);
    if let Some(filters) = env::variable("PEACRAB_LOG").or_else(|| env::variable("RUST_LOG")) {
        logger.parse_filters(&filters);
    }
    logger.format(|out, record| {
        // At trace level ureq dumps requests in pieces that a mask could miss.
        if record.level() == log::Level::Trace && !record.target().starts_with("peacrab") {
            return Ok(());
        }
        let message = text::printable(&mask(&record.args().to_string())).replace('\n', "\\n");
        writeln!(
            out,
            "{} {} {message}",
            clock::iso(clock::now()),
            record.level()
        )
    });
    logger.target(env_logger::Target::Pipe(Box::<NonBlocking>::default()));
    let _ = logger.try_init();
    // The usual hook would wait for a reader, and mask nothing.
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}
