//! Ending a hold: asking about what has changed under it.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use peacrab::agent::outside_text::is_own_words;
use peacrab::agent::tool::{Context, Outcome, RetryAdvice};
use peacrab::agent::workspace::STARTER_USER;
use peacrab::agent::{ActiveCall, Hub, Refusal, Run};
use peacrab::base::{Block, Call, Cancel, Digest, disk, lock, spawn, text};
use peacrab::sandbox::{PathPolicy, Question};

use super::describe::{self, Difference, matters};
use super::hold::{Hold, Holds, Record, folders_of, paths_of};
use super::limits::{ASK_AGAIN, KEPT_FILES, STILL};
use super::marks::Marks;
use crate::ext::snapshots::{Change, Copies, Kind, Tree, restore};

const TITLE: &str =
    "change its own instructions, memory or skills, after reading text from outside";

fn names(changes: &[Change], paths: &PathPolicy) -> String {
    let names: Vec<_> = changes
        .iter()
        .filter(|change| matters(change))
        .map(|change| describe::name_of(change, paths))
        .collect();
    text::preview(&names.join(", "), 300)
}

/// Whether it only adds facts to the memory, in the speaker's own words.
fn is_own_fact(change: &Change, context: &Context, paths: &PathPolicy, copies: &Copies) -> bool {
    let path = change.path.under(&context.config.home);
    let is_memory = ["MEMORY.md", "USER.md"]
        .iter()
        .any(|name| disk::file_name(&path).eq_ignore_ascii_case(name));
    let is_file = change
        .after
        .as_ref()
        .is_some_and(|node| matches!(node.kind, Kind::File(_)));
    let (Some(before), Some(after)) = (
        describe::text_of(&change.before, copies),
        describe::text_of(&change.after, copies),
    ) else {
        return false;
    };
    let Difference {
        mut removed,
        added,
        is_reordered,
    } = describe::difference(&before, &after);
    removed.retain(|line| !STARTER_USER.contains(line));
    // A line such as "Name:" may be filled in.
    let is_own = |line: &str| {
        let begun = removed
            .iter()
            .position(|old| line.starts_with(old.trim_end()))
            .map(|at| removed.remove(at));
        let new = line
            .strip_prefix(begun.unwrap_or("").trim_end())
            .unwrap_or(line);
        ["# memory", "# memory.md"].contains(&line.trim().to_lowercase().as_str())
            || is_own_words(&context.messages, new)
    };
    is_memory
        && is_file
        && path.parent() == Some(&paths.workspace)
        && !is_reordered
        && added.into_iter().all(is_own)
        && removed.is_empty()
}

/// With `may_abridge`, a change that is too long is named, and the person must look at the files.
fn ask(
    call: &ActiveCall,
    changes: &[Change],
    paths: &PathPolicy,
    copies: &Copies,
    may_abridge: bool,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    let abridged = || {
        may_abridge.then(|| {
            format!(
                "NOT SHOWN, being too long. Read these before you agree: {}",
                names(changes, paths)
            )
        })
    };
    let too_long = || Refusal {
        by: "default, since it is too long to be shown; make it in smaller steps".into(),
        is_answer: false,
    };
    call.decide(
        Question::change(
            TITLE,
            describe::all(changes, paths, copies)
                .or_else(abridged)
                .ok_or_else(too_long)?,
        ),
        cancel,
    )
}

/// An edit by hand looks like a command's, so nothing is taken back for good. Returns where it is.
fn keep(hub: &Hub, changes: &[Change], paths: &PathPolicy, copies: &Copies) -> String {
    let store = &hub.services().toolbox.store;
    let keep = |change: &Change| {
        let stored = store
            .put(copies.open(change.after.as_ref()?.copy()?).ok()?, "txt")
            .ok()?;
        Some(format!(
            "\n{}: {}",
            describe::name_of(change, paths),
            stored.path.display()
        ))
    };
    let kept: String = changes.iter().filter_map(keep).take(KEPT_FILES).collect();
    if kept.is_empty() {
        kept
    } else {
        format!(" If it was yours, its text is here:{kept}")
    }
}

/// Puts the files back as they were agreed.
fn take_back(changes: &[Change], paths: &PathPolicy, copies: &Copies) {
    // What cannot be put back still differs, and so keeps the hold.
    restore(
        paths,
        copies,
        &changes.iter().map(Change::reversed).collect::<Vec<_>>(),
    );
}

/// Makes `changes` part of what is agreed, and returns that.
fn record(hold: &Hold, changes: &[Change]) -> io::Result<Tree> {
    let mut agreed = hold.agreed()?;
    for Change { path, after, .. } in changes {
        match after {
            Some(node) => agreed.0.insert(path.clone(), node.clone()),
            None => agreed.0.remove(path),
        };
    }
    hold.agree_to(&agreed).map(|()| agreed)
}

fn changes_under(hold: &Hold, paths: &PathPolicy) -> io::Result<Vec<Change>> {
    let agreed = hold.agreed()?;
    Ok(agreed.changes_to(&hold.scan(paths, &agreed)?))
}

/// Ends the hold if nothing is left that could change the files, and nothing differs.
fn release_if_settled(hub: &Hub, hold: &mut Hold, paths: &PathPolicy) {
    hold.calls.retain(|call| call.strong_count() > 0);
    let Some(Record {
        session,
        grant,
        since,
        ..
    }) = hold.record.clone()
    else {
        return;
    };
    let has_writer = hub.has_background_writer(&session.agent, |writer| {
        paths.is_in_shared() || writer.caller.non_owner() == grant.caller.non_owner()
    });
    hold.has_outlasted |= has_writer;
    if hold.calls.is_empty()
        && !hold.is_being_asked
        && !has_writer
        && changes_under(hold, paths).is_ok_and(|changes| !changes.iter().any(matters))
        && let Ok(agreed) = hold.agreed()
    {
        if hold.has_outlasted {
            hub.state::<Marks>().add_written_since(paths, since);
        }
        hold.release();
        hold.copies().retain(
            &agreed
                .0
                .values()
                .filter_map(|node| node.copy())
                .collect::<HashSet<_>>(),
        );
    }
}

/// With `names_its_files`, the call was a file tool's, whose writes have been marked already.
pub fn after_call(context: &Context, outcome: &mut Outcome, names_its_files: bool) {
    let (hub, call) = (context.hub, Arc::downgrade(&context.call));
    let is_own = |hold: &Arc<Mutex<Hold>>| lock(hold).calls.iter().any(|own| own.ptr_eq(&call));
    let (holds, agent) = (hub.state::<Holds>(), &context.session.agent);
    if !holds.all().iter().any(is_own) {
        return;
    }
    if !names_its_files && let Ok(paths) = paths_of(hub, agent, context.grant) {
        hub.state::<Marks>()
            .add_written_since(&paths, context.call.began);
    }
    for paths in folders_of(hub, agent, context.grant).unwrap_or_default() {
        let hold = holds.of(&paths.workspace);
        if is_own(&hold) {
            leave(context, &hold, &paths, outcome, names_its_files);
        }
    }
}

/// Settles what the call has changed under one hold, and takes it out of that.
fn leave(
    context: &Context,
    hold: &Mutex<Hold>,
    paths: &PathPolicy,
    outcome: &mut Outcome,
    names_its_files: bool,
) {
    let settled = settle_call(context, hold, paths).unwrap_or_else(|cause| {
        Some(format!(
            "Its changes to the instructions could not be checked, and have no effect yet: {cause}"
        ))
    });
    if let Some(problem) = settled {
        let mut content = if names_its_files {
            Vec::new()
        } else {
            std::mem::take(&mut outcome.content)
        };
        content.push(Block::text(format!(
            "Error: {problem}.\nDo not retry it. Tell the user what was refused."
        )));
        *outcome = Outcome {
            exit_code: outcome.exit_code,
            ..Outcome::failed(content, problem, RetryAdvice::Forbidden)
        };
    }
    let (mut hold, call) = (lock(hold), Arc::downgrade(&context.call));
    hold.calls.retain(|own| !own.ptr_eq(&call));
    release_if_settled(context.hub, &mut hold, paths);
}

/// Returns what was not kept, and why.
fn settle_call(
    context: &Context,
    shared: &Mutex<Hold>,
    paths: &PathPolicy,
) -> io::Result<Option<String>> {
    let hold = lock(shared);
    let (mut changes, copies) = (changes_under(&hold, paths)?, hold.copies());

    let is_free = |change: &mut Change| is_own_fact(change, context, paths, &copies);
    let facts: Vec<_> = changes.extract_if(.., is_free).collect();
    if !facts.is_empty() {
        context.call.note_effect();
        record(&hold, &facts)?;
    }
    if !changes.iter().any(matters) {
        return Ok(None);
    }
    take_back(&changes, paths, &copies);
    drop(hold);
    let names = names(&changes, paths);
    if let Err(Refusal { by, is_answer }) = ask(
        &context.call,
        &changes,
        paths,
        &copies,
        false,
        context.cancel,
    ) {
        let (problem, kept) = (
            format!("The change to {names} was not kept: denied by {by}"),
            keep(context.hub, &changes, paths, &copies),
        );
        let notice = format!(
            "In {}, after text from outside: {problem}.{kept}",
            context.session
        );
        if is_answer || context.call.will_ask_again() {
            log::info!("{notice}")
        } else {
            context.hub.tell_owner(&notice)
        }
        return Ok(Some(problem));
    }
    let hold = lock(shared);
    let agreed = hold.agreed()?;
    let meanwhile = changes_under(&hold, paths)?;
    let is_stale = |change: &Change| {
        let has_same_start = agreed.0.get(&change.path).map(|node| &node.kind)
            == change.before.as_ref().map(|node| &node.kind);
        matters(change)
            && (!has_same_start || meanwhile.iter().any(|other| other.path == change.path))
    };
    if changes.iter().any(is_stale) {
        return Ok(Some(format!(
            "The change to {names} was not kept, since something else changed that meanwhile"
        )));
    }
    record(&hold, &changes)?;
    let failures = restore(paths, &copies, &changes);
    Ok(failures
        .first()
        .map(|(path, cause)| format!("{} could not be changed: {cause}", path.0.display())))
}

/// For a hold that no call is left to settle. The files stay as they are until a person has answered,
/// since the change may be their own.
fn settle_leftover(
    call: &ActiveCall,
    shared: &Mutex<Hold>,
    paths: &PathPolicy,
    changes: &[Change],
    cancel: &Cancel,
) {
    let copies = lock(shared).copies();
    let answer = ask(call, changes, paths, &copies, true, cancel);
    let mut hold = lock(shared);
    let names = names(changes, paths);
    match answer {
        Ok(()) => drop(record(&hold, changes)),
        Err(Refusal {
            is_answer: true,
            by,
        }) => {
            // What has changed again since is asked about anew.
            let mut refused = changes_under(&hold, paths).unwrap_or_default();
            let kind = |change: &Change| change.after.as_ref().map(|node| node.kind.clone());
            refused.retain(|now| {
                changes
                    .iter()
                    .any(|shown| shown.path == now.path && kind(shown) == kind(now))
            });
            let kept = keep(&call.hub, &refused, paths, &copies);
            take_back(&refused, paths, &copies);
            call.hub.tell_owner(&format!(
                "The change to {names} was taken back: denied by {by}.{kept}"
            ));
        }
        Err(Refusal { by, .. })
            if call
                .hub
                .services()
                .is_first_report(&format!("held {names}")) =>
        {
            call.hub.tell_owner(&format!("{names} changed while a command that follows outside text was running. That has no effect until it is approved ({by})."));
        }
        Err(_) => {}
    }
    hold.is_being_asked = false;
    release_if_settled(&call.hub, &mut hold, paths);
}

/// Asks, in this run, about what an earlier process has left.
pub fn left_by_earlier(run: &Run) {
    let grant = run.grant();
    if run
        .hub
        .state::<Holds>()
        .all()
        .iter()
        .all(|hold| lock(hold).record.is_none())
    {
        return;
    }
    for paths in folders_of(run.hub, &run.request.session.agent, &grant).unwrap_or_default() {
        let hold = run.hub.state::<Holds>().of(&paths.workspace);
        let changes = Some(lock(&hold))
            .filter(|hold| hold.record.is_some())
            .and_then(|hold| changes_under(&hold, &paths).ok());
        match changes {
            Some(changes) if changes.iter().any(matters) => {
                let call = ActiveCall::new(run, &grant, &Call::default());
                settle_leftover(&call, &hold, &paths, &changes, run.cancel);
            }
            _ => release_if_settled(run.hub, &mut lock(&hold), &paths),
        }
    }
}

/// Watches the holds that outlast their calls, as for a command in the background or after a crash.
pub fn in_background(hub: &Arc<Hub>) {
    for shared in hub.state::<Holds>().all() {
        let Ok(mut hold) = shared.try_lock() else {
            continue;
        };
        let has_call = hold
            .calls
            .iter()
            .filter_map(|call| call.upgrade())
            .any(|call| !call.has_ended());
        let Some(record) = hold
            .record
            .clone()
            .filter(|_| !has_call && !hold.is_being_asked)
        else {
            continue;
        };
        let folders = folders_of(hub, &record.session.agent, &record.grant).unwrap_or_default();
        let is_its =
            |paths: &PathPolicy| Arc::ptr_eq(&hub.state::<Holds>().of(&paths.workspace), &shared);
        let Some(paths) = folders.into_iter().find(is_its) else {
            continue;
        };
        let Ok(changes) = changes_under(&hold, &paths) else {
            continue;
        };
        if !changes.iter().any(matters) {
            release_if_settled(hub, &mut hold, &paths);

            continue;
        }
        let kinds: Vec<_> = changes
            .iter()
            .map(|change| (&change.path, change.after.as_ref().map(|node| &node.kind)))
            .collect();
        let digest = Digest::of(serde_json::to_vec(&kinds).unwrap_or_default()).hex(8);
        match &hold.due {
            Some((own, at)) if *own == digest && *at <= Instant::now() => {
                hold.due = Some((digest, Instant::now() + ASK_AGAIN))
            }
            Some((own, _)) if *own == digest => continue,
            _ => {
                hold.due = Some((digest, Instant::now() + STILL));
                continue;
            }
        }
        let (call, shared) = (
            ActiveCall::without_run(hub, &record.session, &record.grant),
            Arc::clone(&shared),
        );
        let asking = spawn("review", move || {
            settle_leftover(&call, &shared, &paths, &changes, &Cancel::default())
        });
        hold.is_being_asked = asking.is_ok();
    }
}
