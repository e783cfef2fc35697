//! Who has sent each stored file, and which are still needed. A sweep goes by both.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use super::{Hub, service};
use crate::base::{Block, Message, records, store};
use crate::queue::Request;

/// Whatever in a text could be the name of a stored file, without its extension.
pub(super) fn digests_in(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = text.split(|byte| !byte.is_ascii_hexdigit());
    words
        .filter(|word| word.len() >= 16)
        .flat_map(str::from_utf8)
}

pub(super) fn each_digest_in(path: &Path, visit: &mut impl FnMut(&str)) {
    let Ok(file) = File::open(path) else { return };
    for (_, line) in records::forwards(&file, 0)
        .into_iter()
        .flatten()
        .map_while(Result::ok)
    {
        digests_in(&line).for_each(&mut *visit);
    }
}

/// The digests that unfinished runs and unsent replies name.
pub(super) fn needed(hub: &Hub) -> HashSet<String> {
    let mut needed = HashSet::new();
    for request in hub
        .queue
        .all_open()
        .iter()
        .flat_map(|run| hub.queue.journal.request(&run.id))
    {
        needed.extend(
            digests_in(&serde_json::to_vec(&request).unwrap_or_default()).map(str::to_owned),
        );
    }
    for path in service::services().flat_map(|service| service.referring_files(hub)) {
        each_digest_in(&path, &mut |digest| _ = needed.insert(digest.to_owned()));
    }
    needed
}

pub(super) fn sweep(hub: &Hub) {
    hub.services().toolbox.store.sweep(&|| needed(hub));
}

/// The files that a person has sent, or has been sent, count as theirs. Others can be made again.
pub(super) fn note(hub: &Hub, request: &Request, message: &Message) {
    let store = &hub.services().toolbox.store;
    let attachments = match message {
        Message::User(_) => &[][..],
        Message::Assistant(reply) => &reply.attachments,
        Message::ToolResult(result) => result.details.attachment.as_slice(),
    };
    let received = message
        .content()
        .iter()
        .filter(|_| matches!(message, Message::User(_)))
        .filter_map(store::name_in);
    // A job or a webhook is apart from the person in whose name it runs.
    let owner = request
        .grant
        .caller
        .prefix()
        .or(request.options().account.clone());
    for name in received.chain(
        attachments
            .iter()
            .filter_map(|sent| sent.url.rsplit('/').next()),
    ) {
        store.claim(name, owner.as_deref());
    }
    if store.is_sweep_due() {
        sweep(hub);
    }
}

/// Removes what was stored for a request that has been refused.
pub(crate) fn discard(hub: &Hub, files: &[Block]) {
    let names: Vec<_> = files.iter().filter_map(store::name_in).collect();
    if !names.is_empty() {
        hub.services().toolbox.store.discard(&names, &needed(hub));
    }
}
