//! Running a converter on a stored file. Anyone may have made that file, so the program gets nothing else.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::path::{Path, PathBuf};

use peacrab::base::text::{self, Decoded};
use peacrab::base::{Cancel, disk};
use peacrab::config::Config;
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::{
    ChildExit, CommandNetwork, ExecMode, Sandbox, Stderr, child, confinement, path_policy,
};

use super::limits::CONVERTER_WAIT;
use super::usual::{self, FILE};

pub fn configured<'a>(config: &'a Config, kind: &str) -> Option<&'a Vec<String>> {
    #[expect(clippy::disallowed_methods, reason = "this section holds no key")]
    let mut all = config.section::<super::Converters>().0.iter();
    all.find(|(own, _)| own.trim_start_matches('.').eq_ignore_ascii_case(kind))
        .map(|(_, words)| words)
}

/// An error is a sentence's end that names the cause, and the remedy if there is one.
#[expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "the config names the program, and its sandbox is narrower than any permit"
)]
pub fn to_text(
    config: &Config,
    kind: &str,
    file: &Path,
    cancel: &Cancel,
) -> Result<String, String> {
    let (mut words, omits) = match configured(config, kind) {
        Some(words) => (words.clone(), ""),
        None => {
            let program = usual::installed(kind, |name| child::can_start(name, &config.home))?;
            (
                program.words.iter().map(|word| word.to_string()).collect(),
                program.omits,
            )
        }
    };
    if confinement::effective(ExecMode::Sandbox) != ExecMode::Sandbox {
        return Err("converters run only in the sandbox, which this system does not allow; `peacrab doctor` says how to".into());
    }
    words.extend((!words.iter().any(|word| word.contains(FILE))).then(|| FILE.into()));
    // As for a hook, `./` is the home. The converter may read the files that its own words name.
    let placed = |word: &String| {
        word.strip_prefix("./")
            .map_or(word.into(), |name| config.home.join(name))
    };
    let readable = words
        .iter()
        .map(placed)
        .filter(|path| path.is_absolute() && path.is_file());
    let readable = readable.flat_map(|path| path.canonicalize()).collect();
    let folder = config.home.join("tmp/converters");
    let paths = path_policy::PathPolicy::isolated(
        &config.home,
        folder,
        readable,
        config.writable_folders(),
    );
    let words: Vec<PathBuf> = words
        .iter()
        .map(|word| placed(&word.replace(FILE, &file.to_string_lossy())))
        .collect();
    let mut command = child::command(&words[0]);
    command.args(&words[1..]).current_dir(&paths.workspace);
    let (mut output, mut errors) = (Vec::new(), String::new());
    let exit = disk::make_folder(&paths.workspace).and_then(|()| {
        let _sandbox = Sandbox::around(&mut command, &paths, false, &[file.to_owned()])?;
        command.jail.network = CommandNetwork::None;
        child::run(
            command,
            Stderr::Tail(&mut errors),
            CONVERTER_WAIT,
            cancel,
            &mut |bytes| {
                output.extend_from_slice(bytes);
                output.len() <= DOCUMENT_BYTES
            },
        )
    });
    let (name, Decoded { text: said, flaw }) = (words[0].display(), text::decode(&output));
    match exit {
        Ok(ChildExit::Code(0)) if said.trim().is_empty() && !omits.is_empty() => Err(format!(
            "{name} found no text in it, but leaves out {omits}"
        )),
        Ok(ChildExit::Code(0)) if said.trim().is_empty() => {
            Err("it holds no text, and may be a scan; a converter with OCR could read that".into())
        }
        Ok(ChildExit::Code(0)) => Ok(match flaw {
            Some(flaw) => format!("[What {name} printed {flaw}.]\n{said}"),
            None if omits.is_empty() => said,
            None => format!("[{name} leaves out {omits}.]\n{said}"),
        }),
        Ok(ChildExit::Refused) => Ok(format!(
            "[Only the first 2 MiB of its text are here. For the rest, run {name} on it with exec.]\n{said}"
        )),
        Ok(ChildExit::Code(code)) => Err(format!(
            "{name} failed with exit code {code}: {}",
            text::preview(&errors, 300)
        )),
        Ok(ChildExit::TimedOut | ChildExit::Stopped(_)) => Err(format!(
            "{name} was stopped, or took over {CONVERTER_WAIT:?}"
        )),
        Err(cause) => Err(format!(
            "{name} could not start ({cause}); check `converters` in the config"
        )),
    }
}
