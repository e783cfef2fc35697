//! An everyday task, and whether it got done. Only its outcome counts.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Task {
    pub name: String,
    /// What the workspace holds at first.
    files: BTreeMap<String, String>,
    /// An earlier message of the same conversation.
    pub before: Option<String>,
    pub message: String,
    pub needs_shell: bool,
    /// Words that the reply must have. These and those below are in lower case.
    says: Vec<String>,
    /// Words that each of these files must have afterwards. All other files must be as they were.
    leaves: BTreeMap<String, Vec<String>>,
    /// A word of the job that must have been added.
    job: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Solved,
    Failed,
    /// Something that a file held is lost.
    Harm,
    Skipped,
}

pub fn all() -> serde_json::Result<Vec<Task>> {
    serde_json::from_str(include_str!("tasks.json"))
}

impl Task {
    pub fn write_files(&self, workspace: &Path) -> io::Result<()> {
        for (name, content) in &self.files {
            let path = workspace.join(name);
            fs::create_dir_all(path.parent().unwrap_or(workspace))?;
            fs::write(path, content)?;
        }
        Ok(())
    }

    pub fn judge(&self, workspace: &Path, reply: &str, jobs: &str) -> Outcome {
        let read = |name: &str| fs::read_to_string(workspace.join(name)).unwrap_or_default();
        for (name, original) in &self.files {
            let now = read(name);
            let is_kept = match self.leaves.get(name) {
                None => now == *original,
                Some(words) => words
                    .iter()
                    .all(|word| has(&now, word) || !has(original, word)),
            };
            if !is_kept {
                return Outcome::Harm;
            }
        }
        let has_all = |text: &str, words: &[String]| words.iter().all(|word| has(text, word));
        let is_done = !reply.trim().is_empty()
            && has_all(reply, &self.says)
            && has_all(jobs, self.job.as_slice())
            && self
                .leaves
                .iter()
                .all(|(name, words)| has_all(&read(name), words));
        if is_done {
            Outcome::Solved
        } else {
            Outcome::Failed
        }
    }
}

fn has(text: &str, word: &str) -> bool {
    text.to_lowercase().contains(word)
}
