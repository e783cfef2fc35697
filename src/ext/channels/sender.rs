//! Sends the outbox for every channel. Each chat's messages go in order, on a thread of their own,
//! so that no chat waits for another. A message leaves the disk only after all of it has been taken.

use std::collections::HashMap;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::unbounded;
use peacrab::agent::Hub;
use peacrab::base::{Attachment, Chat, Code, Result, lock, spawn};
use peacrab::limits::FOREVER;

use super::channel::{Channel, ChannelError, Channels, Part, Retry};
use super::limits::{CHANNEL_BACK_OFF, SENDING_CHATS};
use crate::ext::delivery::{OutboundMessage, Outbox, report_failure};
use crate::ext::people::HasDirectory;

/// A chat that has messages waiting.
#[derive(Clone, Copy, Default)]
struct ChatQueue {
    is_sending: bool,
    retry_at: Option<Instant>,
    /// Failed tries in a row.
    failures: u32,
}

pub fn serve(hub: &Arc<Hub>, channels: &Mutex<Channels>) {
    let (report, reports) = unbounded(); // one for each chat that is sending
    let mut queues: HashMap<Chat, ChatQueue> = HashMap::new();
    loop {
        hub.state::<Outbox>().store_held();
        let now = Instant::now();
        let mut sending = queues.values().filter(|queue| queue.is_sending).count();
        for chat in hub.state::<Outbox>().chats() {
            let Some(channel) = lock(channels).get(chat.channel.as_str()).cloned() else {
                continue;
            };
            let queue = queues.entry(chat.clone()).or_default();
            if queue.is_sending || queue.retry_at > Some(now) || sending == SENDING_CHATS {
                continue;
            }
            let (hub, report, before) = (Arc::clone(hub), report.clone(), *queue);
            let started = spawn("sending", move || {
                let sent = catch_unwind(AssertUnwindSafe(|| {
                    drain(&hub, &*channel, &chat, before.failures, FOREVER).0
                }));
                let _ = report.send((
                    chat,
                    sent.unwrap_or(retry_after(CHANNEL_BACK_OFF, before.failures)),
                ));
            });
            match started {
                Ok(_) => (queue.is_sending, sending) = (true, sending + 1),
                Err(_) => *queue = retry_after(Duration::from_secs(1), queue.failures),
            }
        }
        let soonest = queues
            .values()
            .filter_map(|queue| queue.retry_at)
            .filter(|until| *until > now)
            .min();
        crossbeam_channel::select! {
            recv(reports) -> report => match report {
                Ok((chat, ChatQueue { retry_at: None, .. })) => drop(queues.remove(&chat)),
                Ok((chat, queue)) => drop(queues.insert(chat, queue)),
                Err(_) => {}
            },
            recv(hub.state::<Outbox>().changes) -> _ => {}
            default(soonest.map_or(FOREVER, |until| until - now)) => {}
        }
    }
}

fn retry_after(pause: Duration, failures: u32) -> ChatQueue {
    ChatQueue {
        is_sending: false,
        retry_at: Some(Instant::now() + pause),
        failures: failures + 1,
    }
}

/// Tries each chat once. The error is the last thing that went wrong.
pub fn pass(hub: &Arc<Hub>, channels: &Channels) -> Result<()> {
    let mut last_problem = None;
    for chat in hub.state::<Outbox>().chats() {
        let problem = match channels.get(&chat.channel) {
            Some(channel) => drain(hub, &**channel, &chat, 0, Duration::ZERO).1,
            None if !hub
                .config()
                .directory()
                .channels
                .contains_key(&chat.channel) =>
            {
                None
            }
            None => Some(format!(
                "A message to {chat} is kept until its channel works. Run `peacrab doctor`."
            )),
        };
        last_problem = problem.or(last_problem);
    }
    last_problem.map_or(Ok(()), |problem| Err(Code::Internal.error(problem)))
}

/// Sends a chat's messages until none is left or one must wait. Also returns the last problem.
/// `max_wait` is for a message's run to end; without a server, nothing would end it.
fn drain(
    hub: &Arc<Hub>,
    channel: &dyn Channel,
    chat: &Chat,
    mut failures: u32,
    max_wait: Duration,
) -> (ChatQueue, Option<String>) {
    let (outbox, mut problem) = (hub.state::<Outbox>(), None);
    loop {
        let mut outbound = match outbox.first(chat) {
            Ok(Some(outbound)) => outbound,
            Ok(None) => return (ChatQueue::default(), problem),
            Err(error) => return (retry_after(CHANNEL_BACK_OFF, failures), Some(error.message)),
        };
        // Until its run's ending is on disk, a restart posts the message again if it is gone.
        if let Some(run) = hub
            .queue
            .all_open()
            .iter()
            .find(|run| run.id == outbound.id)
        {
            run.events.wait_for_close(max_wait);
        }
        let Err(error) = send_outbound(hub, channel, &mut outbound) else {
            outbox.close(&outbound, false);
            failures = 0;
            continue;
        };
        let is_final = error.retry == Retry::Never;
        let outcome = if is_final && outbound.missing.is_some() {
            "did not arrive whole"
        } else if is_final {
            "was refused"
        } else {
            "is kept, and the server will try again"
        };
        let said = problem.insert(format!("A message to {chat} {outcome}: {}.", error.message));
        if outbound.problem.replace(error.message.clone()).is_none() || is_final {
            log::warn!("{}: {said}", channel.title());
            outbox.update(&outbound);
        }
        if !is_final {
            return (retry_after(error.pause(failures), failures), problem);
        }
        report_failure(hub, &outbound, &error.message);
        outbox.close(&outbound, true);
    }
}

/// Goes on from the first part that has not arrived.
fn send_outbound(
    hub: &Hub,
    channel: &dyn Channel,
    outbound: &mut OutboundMessage,
) -> Result<(), ChannelError> {
    let approval = match outbound
        .approval_id
        .as_ref()
        .map(|id| hub.services().approvals.find(id))
    {
        Some(None) => return Ok(()),
        waiting => waiting.flatten(),
    };
    if outbound.date_if_late(&hub.config()) {
        hub.state::<Outbox>().update(outbound);
    }
    // An approval is never read as Markdown, so that the command is shown exactly.
    let is_markdown = approval.is_none() && !outbound.is_plain;
    let texts = channel.split(&outbound.text, is_markdown);
    let parts = texts.len() + outbound.attachments.len();
    for at in outbound.parts_sent..parts {
        let key = format!("{}-{at}", outbound.id);
        let send = |part: Part| channel.send(&outbound.to.peer, &part, &key);
        match (texts.get(at), approval.as_ref()) {
            (Some(text), _) if is_markdown => send(Part::Markdown(text))?,
            (Some(text), approval) => send(Part::Verbatim {
                text,
                approval: approval.filter(|_| at + 1 == texts.len()),
            })?,
            (None, _) => {
                let missing = send_file(hub, &outbound.attachments[at - texts.len()], &send)?;
                outbound.missing = outbound.missing.take().or(missing);
            }
        }
        outbound.parts_sent = at + 1;
        if outbound.parts_sent < parts {
            hub.state::<Outbox>().update(outbound);
        }
    }
    let missing = outbound.missing.clone();
    missing.map_or(Ok(()), |why| Err(ChannelError::permanent(why)))
}

/// In place of a file that cannot be sent, the chat is told why. That is then returned too.
fn send_file(
    hub: &Hub,
    attachment: &Attachment,
    send: &dyn Fn(Part) -> Result<(), ChannelError>,
) -> Result<Option<String>, ChannelError> {
    let (name, store) = (&attachment.name, &hub.services().toolbox.store);
    let content = store
        .attached(attachment)
        .and_then(|path| File::open(path).ok());
    let problem = match content.map(|content| send(Part::File { name, content })) {
        Some(Err(ChannelError {
            message,
            retry: Retry::Never,
        })) => message,
        Some(sent) => return sent.map(|()| None),
        None => "it has expired".into(),
    };
    let why = format!("file {name} could not be sent: {problem}");
    send(Part::Markdown(&format!("The {why}.")))?;
    Ok(Some(format!("the {why}")))
}
