//! The kernel's bounds, with what happens at it. `Limits` holds those that the config can change.

use std::time::Duration;

use serde::Deserialize;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// Size of the model pool. Further attempts wait in arrival order.
    pub model_calls: usize,
    /// Messages waiting behind the running one. Then `queue_full`.
    pub queue_per_session: usize,
    /// Workers. Idle ones give way; then `busy`.
    pub live_sessions: usize,
    /// Client sockets. Then 503 `busy`.
    pub connections: usize,
    /// Bodies and histories held at once. Idle histories go first; then runs wait and requests get `busy`.
    pub memory_bytes: usize,
    /// One HTTP body. Then 413, before it is read.
    pub request_bytes: usize,
    /// One message. Then `too_large`.
    pub message_bytes: usize,
    /// One tool result. Then it is cut, with a way to the rest.
    pub tool_result_bytes: usize,
    /// Rounds with tools. Then one more without them.
    pub rounds: usize,
    /// One command. Then it is killed, with all that it started.
    pub exec_seconds: Seconds,

    /// One run. Then it ends with `timeout`.
    pub run_seconds: Seconds,
    /// One approval. Then it is denied.
    pub approval_seconds: Seconds,
    /// A worker with nothing to do. Then it retires.
    pub idle_seconds: Seconds,
    /// Silence in a run. Then a `waiting` notice.
    pub waiting_seconds: Seconds,
    /// The first back-off. It doubles with each retry.
    pub retry_seconds: Seconds,
    /// How long runs may go on after SIGTERM. Then they are left for the next start.
    pub grace_seconds: Seconds,

    /// Results and idempotency keys. Then the oldest are deleted.
    pub result_days: u32,
    pub journal_bytes: u64,
    /// Stored images, attachments and spilled output. Then the oldest are deleted.
    pub file_days: u32,
    pub file_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        let seconds = |seconds| Seconds(Duration::from_secs(seconds));
        Limits {
            model_calls: 4,
            queue_per_session: 32,
            live_sessions: 256,
            connections: 256,
            memory_bytes: 32 * MIB,
            request_bytes: 8 * MIB,
            message_bytes: 256 * KIB,
            tool_result_bytes: 16 * KIB,
            rounds: 40,
            exec_seconds: seconds(120),
            run_seconds: seconds(1800),
            approval_seconds: seconds(300),
            idle_seconds: seconds(10),
            waiting_seconds: seconds(5),
            retry_seconds: Seconds(Duration::from_millis(500)),
            grace_seconds: seconds(3),
            result_days: 7,
            journal_bytes: 32 << 20,
            file_days: 30,
            file_bytes: 256 << 20,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Seconds, Self::Error> {
        let sane = seconds > 0.0 && seconds <= FOREVER.as_secs_f64();
        sane.then(|| Seconds(Duration::from_secs_f64(seconds)))
            .ok_or("expected a positive number of seconds")
    }
}

/// A wait that only something else ends. `Duration::MAX` would overflow a deadline.
pub const FOREVER: Duration = Duration::from_secs(100_000_000);
/// Each thread's stack. The default would exhaust a 32-bit address space.
pub(crate) const STACK_BYTES: usize = 512 * KIB;
/// How long a command waits for another one that holds the home. Then it fails.
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(600);
/// The config, a workspace file or a SKILL.md. A larger config is refused; the others are cut.
pub const TEXT_FILE_BYTES: usize = MIB;

// The HTTP server. Past any of these the request is refused and its connection closed.
pub const HEAD_BYTES: usize = 16 * KIB;
/// A parsed header takes far more memory than its bytes.
pub(crate) const HEAD_LINES: usize = 200;
pub(crate) const HEAD_WAIT: Duration = Duration::from_secs(10);
pub(crate) const BODY_WAIT: Duration = Duration::from_secs(120);
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(60);
pub(crate) const WRITE_WAIT: Duration = Duration::from_secs(30);
pub const MEMORY_WAIT: Duration = Duration::from_secs(2);
/// For tiny_http to parse a head.
pub(crate) const BACKEND_WAIT: Duration = Duration::from_secs(10);
/// For a refused client to finish sending.
pub(crate) const REFUSAL_WAIT: Duration = Duration::from_secs(2);
/// For the responses that are under way at shutdown.
pub(crate) const LAST_REPLIES_WAIT: Duration = Duration::from_secs(1);

// Entry and the API. Past these comes `invalid_request`; `waitMs` and `limit` are clamped.
pub const KEY_CHARS: usize = 200;
pub const IMAGES_PER_MESSAGE: usize = 8;
/// Items and fields in one body: parsed, each takes far more memory than its few bytes.
pub const JSON_VALUES: usize = 20_000;
pub(crate) const RESULT_WAIT: Duration = Duration::from_secs(3600);
pub const PAGE_ITEMS: usize = 1000;
/// A page of messages ends early once it holds this much.
pub const PAGE_BYTES: usize = 512 * KIB;

// Events. A client that is further behind catches up through a `reset`.
pub(crate) const BACKLOG_BYTES: usize = 128 * KIB;
pub(crate) const RECENT_RUNS: usize = 16;
/// A longer reply's result is synced at once: under a memory cap, unsynced pages count against it.
pub(crate) const PLAIN_REPLY_BYTES: usize = 8 * KIB;
/// What each further thread is taken to cost. A budget shrinks by that.
pub(crate) const UNCOUNTED_THREADS: usize = 64;
pub(crate) const THREAD_BYTES: usize = 64 * KIB;
/// The notices of one run that wait to be stored. Further ones are only streamed.
pub(crate) const UNSTORED_NOTICES: usize = 100;
/// What the timeline keeps of a command, or of a message that reached no model. A longer one is cut.
pub(crate) const TIMELINE_ITEM_BYTES: usize = 4 * KIB;
/// The entries at a transcript's start among which its title is looked for.
pub(crate) const TITLE_ENTRIES: usize = 40;

// The web page.
/// The room that reports and deliveries have beyond `queuePerSession` and `liveSessions`.
pub(crate) const QUEUED_REPORTS: usize = 200;
/// What a run that keeps no conversation passes on of its message. Then it is cut.
pub(crate) const TASK_BYTES: usize = 8 * KIB;
/// Workers with nothing to do. Then the one idle longest retires early.
pub(crate) const IDLE_WORKERS: usize = 20;

// Storage.
/// A result in the journal. A longer one is stored cut, and the session has all of it.
pub(crate) const RESULT_BYTES: usize = 4 * MIB;
/// Disk that is set aside, and given up when the rest is full.
pub(crate) const RESERVE_BYTES: u64 = 2 << 20;
/// How long a background run or a delivery waits for room on the disk. Then it fails.
pub(crate) const ROOM_WAIT: Duration = Duration::from_secs(7 * 86_400);
/// The longest pause between its tries.
pub(crate) const ROOM_BACK_OFF: Duration = Duration::from_secs(10);
/// By this age the kernel has written a change that nobody synced. Its own default is 30 seconds.
pub(crate) const WRITE_BACK: Duration = Duration::from_secs(600);
/// How often a server looks whether files of its home were changed or removed.
pub(crate) const HOME_CHECK_EVERY: Duration = Duration::from_secs(1);
/// A stored line. A longer one counts as damage.
pub(crate) const RECORD_BYTES: usize = 16 * MIB;
/// Transcript loaded since the last compaction. What is older stays on disk, unseen by the model.
pub const HISTORY_BYTES: usize = 8 * MIB;
/// The journal starts a new file here, so that start-up reads little.
pub(crate) const SEGMENT_BYTES: u64 = 64 << 10;
/// Starts without progress. Then the run is set aside as `interrupted`.
pub(crate) const FRUITLESS_STARTS: u32 = 5;
/// All pins of a session. Then `/pin` refuses.
pub(crate) const PIN_BYTES: usize = 8 * KIB;

// Models. Past these the attempt fails.
pub const CONNECT_WAIT: Duration = Duration::from_secs(10);
pub(crate) const REPLY_BYTES: usize = 512 * KIB;
pub(crate) const EVENT_BYTES: usize = 2 * MIB;
pub const CALLS_PER_REPLY: usize = 128;
/// Images sent to a vision model: the newest few, until this many user messages have followed them.
pub const RECENT_IMAGES: usize = 3;
pub(crate) const IMAGE_TURNS: usize = 8;
/// Silence while a model thinks, unless `firstTokenSeconds` is set. Then the attempt has timed out.
pub(crate) const THINKING_WAIT: Duration = Duration::from_secs(900);
/// The least output worth asking for. With credit for less, the account counts as empty.
pub(crate) const LEAST_OUTPUT_TOKENS: usize = 256;
/// Blocks or items in one reply. Then the attempt fails.
pub(crate) const BLOCKS_PER_REPLY: usize = 1024;
/// Kept free for a reply, in place of `REPLY_TOKENS`, where each request must name a limit.
/// Thinking counts towards it, and newer models think unasked.
pub(crate) const CAPPED_REPLY_TOKENS: usize = 32_000;

// Reading a model's text.
/// What is held back as the possible start of a mark. Then it is shown.
pub(crate) const MARK_BYTES: usize = 192;
/// Emphasis and punctuation on either side of a silent token, in bytes. Then it is text.
pub(crate) const TOKEN_TRIMMINGS: usize = 6;
/// Times that a message is read again because what began like a call was prose. After half of
/// them only marked calls are looked for; after all, a mark with no call fails the attempt.
pub(crate) const FALSE_STARTS: usize = 16;

// The prompt. Past these, text is cut and model and owner are told.
pub const WORKSPACE_TOKENS: usize = 12_000;
pub(crate) const SKILL_LIST_TOKENS: usize = 4000;
pub const SKILL_FOLDERS: usize = 5000;
pub const SKILL_DEPTH: usize = 6;
/// External tools that leave the history less than one such part of the window are left out.
pub(crate) const LEAST_HISTORY_SHARE: usize = 8;

// Tools.
/// Levels, and values tried, in checking one call against its schema. Then the call is refused.
pub(crate) const SCHEMA_DEPTH: usize = 200;
pub(crate) const SCHEMA_STEPS: usize = 200_000;
/// Edits in one call. Then it is refused.
pub(crate) const EDITS: usize = 200;
/// What a summary quotes of the text that a call has added or replaced. Then it is cut.
pub(crate) const QUOTED_CHANGE_BYTES: usize = 80;
/// What a tool may hold without asking the budget, so that small work never waits.
pub const UNCOUNTED_BYTES: usize = 128 * KIB;
/// The kernel's limit for one argument, which is how a shell gets its command.
pub(crate) const COMMAND_BYTES: usize = 128 * KIB - 1;
/// A command's output. Then it is stopped.
pub(crate) const OUTPUT_BYTES: u64 = 16 << 20;
/// A file to edit or a page to fetch. Then the edit is refused, or the page cut.
pub const DOCUMENT_BYTES: usize = 2 * MIB;
/// An image, a download or a file to send. Then it is refused.
pub const MEDIA_BYTES: u64 = 20 << 20;
/// What `read` passes over. Then it stops and says so.
pub(crate) const SCAN_BYTES: u64 = 256 << 20;
pub(crate) const FOLDER_ENTRIES: usize = 10_000;
pub const REDIRECTS: u32 = 5;
/// What needs approval must be readable whole in a chat. Then it is refused.
pub const APPROVAL_BYTES: usize = 16 * KIB;
/// The model's files that such a command names. Then it is refused.
pub(crate) const SHOWN_FILES: usize = 64;
/// One of those that is no script. Then only its size is shown.
pub(crate) const SHOWN_DATA_BYTES: usize = 2 * KIB;
/// Requests of one call that people have refused. Then nobody is asked about further ones.
pub(crate) const REFUSALS: usize = 4;
/// A host that sends nothing for a tool's request. Then that has failed.
pub const SILENCE_WAIT: Duration = Duration::from_secs(60);
/// The stored files of a conversation that a command can read, beside those that it names: the newest.
pub(crate) const COMMAND_FILES: usize = 32;
/// Lines that are added to one call's result, such as for a refused host. Further ones are left out.
pub(crate) const REMARKS: usize = 8;
/// The latest messages of people, in which a speaker's own words are looked for.
pub(crate) const OWN_WORDS_MESSAGES: usize = 3;
/// A reply that repeats so many words of outside text in a row is outside text itself.
pub(crate) const ECHO_WORDS: usize = 6;
/// The same call with the same result among the last ten: a warning, then the closing round.
pub(crate) const REPEATS_WARN: usize = 3;
pub(crate) const REPEATS_STOP: usize = 5;

// Commands in the background.
/// A sandbox's temporary folder that no command has used. Then it is deleted.
pub(crate) const TEMPORARY_LASTS: Duration = Duration::from_secs(3600);
/// One unused file in a temporary folder that stays in use. Then it is deleted.
pub(crate) const TEMPORARY_FILE_LASTS: Duration = Duration::from_secs(86_400);

// Documents.
/// Files with one message. Then it is refused.
pub const FILES_PER_MESSAGE: usize = 16;

// Routes without a token.
/// A body that only its signature can vouch for, and that is therefore read first. Then 413.
pub(crate) const SIGNED_BODY_BYTES: usize = MIB;

// Commands.
/// Piped or pasted text: above any `limits.messageBytes`, which is then what refuses it.
pub const INPUT_BYTES: usize = 5 << 20;
/// For the first byte of a pipe, if the command has a message already. Then it goes on without, and says so.
pub(crate) const PIPE_START_WAIT: Duration = Duration::from_secs(5);
/// For each further byte of that pipe, or its end. Then the command fails.
pub(crate) const PIPE_SILENCE: Duration = Duration::from_secs(600);
/// How often the retention rules are applied.
pub(crate) const TIDY_EVERY: Duration = Duration::from_secs(600);

// The HTTP server.
/// A thread of the model pool with nothing to do. Then it leaves, unless it is the last.
pub(crate) const SPARE_THREAD_WAIT: Duration = Duration::from_secs(5);
/// How often a delayed reply finds out whether its client is still there.
pub(crate) const CLIENT_CHECK_EVERY: Duration = Duration::from_secs(5);
/// The lines, from the end of a reply, at which its JSON may begin. Then it counts as having none.
pub const JSON_STARTS: usize = 64;

// What is learned about models.
/// A provider's error. The rest is not read.
pub(crate) const ERROR_BYTES: usize = 64 << 10;
/// A local server may be restarted with another window.
pub(crate) const PROBE_LASTS: Duration = Duration::from_secs(600);
/// How long a window, or a lack of tools, is believed that only an error or a cut prompt has shown.
pub(crate) const SUSPICION_LASTS: Duration = Duration::from_secs(3600);
/// Requests may name any model, so the table is bounded.
pub(crate) const KNOWN_MODELS: usize = 256;
/// Kept free for a reply, unless `maxOutputTokens` is set or the window is small.
pub const REPLY_TOKENS: usize = 8192;

// Compaction.
/// For each model. Then the older messages are trimmed without a summary.
pub(crate) const SUMMARY_RETRIES: u32 = 1;
/// Summary calls for one compaction. When a far smaller model takes over, what is older than these can read is dropped.
pub(crate) const SUMMARY_PARTS: usize = 4;
/// Space for a note that says history was dropped, when there is none for a summary.
pub(crate) const LEAST_SUMMARY_TOKENS: usize = 40;
/// A summary. A longer one is cut.
pub(crate) const SUMMARY_TOKENS: usize = 2000;
/// The newest messages, which stay word for word.
pub(crate) const KEPT_TOKENS: usize = 20_000;

// Others.
/// Names searched for the one nearest to a missing file. Deeper ones are not suggested.
pub(crate) const NEAREST_ENTRIES: usize = 500;
/// Typos in a config, such as a number in quotes, that are read as meant. A further one is an error.
pub(crate) const CONFIG_TYPOS: usize = 500;
/// Of a limit on processes and threads, commands leave the server half, and at most this many.
pub(crate) const TASKS_KEPT: u64 = 1024;
/// For the trial of a jail. Then the command that needs one does not start.
pub(crate) const PROBE_WAIT: Duration = Duration::from_secs(20);
/// How long a jail goes by where the system's folders and the PATH last led.
pub(crate) const SYSTEM_PATHS_LAST: Duration = Duration::from_secs(10);
/// For a server on a command's own loopback. Then the port counts as closed.
pub(crate) const LOOPBACK_WAIT: Duration = Duration::from_secs(1);
/// How long a supervisor waits for what it has killed. Then that is left behind, so that the run can end.
pub(crate) const KILL_WAIT: Duration = Duration::from_secs(2);
/// Standing problems that are remembered as reported. Then all may be reported again.
pub(crate) const KNOWN_PROBLEMS: usize = 1000;
/// Damaged journal records that the owner is told of at one start.
pub(crate) const DAMAGE_REPORTS: usize = 20;
/// Deleting a busy session. Then the request gets `busy`, and the deletion still happens.
pub(crate) const DELETE_WAIT: Duration = Duration::from_secs(60);
/// A written interval or delay: about ten years. A longer one is refused.
pub(crate) const LONGEST_DURATION: Duration = Duration::from_secs(320_000_000);
/// The calls among which repeats are counted, so that a loop of two calls is caught too.
pub(crate) const REPEATS_AMONG: usize = 10;
/// Shorter values, such as the dummy key `none`, would mask ordinary words.
pub const SHORTEST_SECRET: usize = 8;
/// Nesting in a skill's front matter. Then the skill is skipped, with the reason.
pub(crate) const FRONT_MATTER_DEPTH: usize = 16;

/// A pause after which a provider's cache is cold, so that a summary costs no reuse. Then a long history is summarised.
pub(crate) const RESTING_PAUSE: Duration = Duration::from_secs(55 * 60);
