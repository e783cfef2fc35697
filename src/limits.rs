//! Every bound, with what happens at it. `Limits` holds those that the config can change.

use std::time::Duration;

use serde::Deserialize;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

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
    /// Commands in the background. Then another is refused.
    pub processes: usize,
    /// One of those. Then it is killed, and reported.
    pub background_seconds: Seconds,
    /// Child runs that have not ended. Then another is refused.
    pub children: usize,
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
    /// Tokens a day. Then runs end with `budget`.
    pub daily_tokens: Option<u64>,
    pub daily_scheduled_tokens: Option<u64>,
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
            processes: 16,
            background_seconds: seconds(86_400),
            children: 8,
            run_seconds: seconds(1800),
            approval_seconds: seconds(300),
            idle_seconds: seconds(10),
            waiting_seconds: seconds(5),
            retry_seconds: Seconds(Duration::from_millis(500)),
            grace_seconds: seconds(3),
            daily_tokens: None,
            daily_scheduled_tokens: Some(1_000_000),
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
pub const STACK_BYTES: usize = 512 * KIB;
/// How long a command waits for another one that holds the home. Then it fails.
pub const LOCK_WAIT: Duration = Duration::from_secs(600);
/// The config, a workspace file or a SKILL.md. A larger config is refused; the others are cut.
pub const TEXT_FILE_BYTES: usize = MIB;

// The HTTP server. Past any of these the request is refused and its connection closed.
pub const HEAD_BYTES: usize = 16 * KIB;
/// A parsed header takes far more memory than its bytes.
pub const HEAD_LINES: usize = 200;
pub const HEAD_WAIT: Duration = Duration::from_secs(10);
pub const BODY_WAIT: Duration = Duration::from_secs(120);
pub const KEEP_ALIVE: Duration = Duration::from_secs(60);
pub const WRITE_WAIT: Duration = Duration::from_secs(30);
pub const MEMORY_WAIT: Duration = Duration::from_secs(2);
/// For tiny_http to parse a head.
pub const BACKEND_WAIT: Duration = Duration::from_secs(10);
/// For a refused client to finish sending.
pub const REFUSAL_WAIT: Duration = Duration::from_secs(2);
/// For the responses that are under way at shutdown.
pub const LAST_REPLIES_WAIT: Duration = Duration::from_secs(1);

// Entry and the API. Past these comes `invalid_request`; `waitMs` and `limit` are clamped.
pub const KEY_CHARS: usize = 200;
pub const IMAGES_PER_MESSAGE: usize = 8;
/// Items and fields in one body: parsed, each takes far more memory than its few bytes.
pub const JSON_VALUES: usize = 20_000;
pub const RESULT_WAIT: Duration = Duration::from_secs(3600);
pub const PAGE_ITEMS: usize = 1000;
/// A page of messages ends early once it holds this much.
pub const PAGE_BYTES: usize = 512 * KIB;

// Events. A client that is further behind catches up through a `reset`.
pub const BACKLOG_BYTES: usize = 128 * KIB;
pub const RECENT_RUNS: usize = 16;
/// A longer reply's result is synced at once: under a memory cap, unsynced pages count against it.
pub const PLAIN_REPLY_BYTES: usize = 8 * KIB;
/// What each further thread is taken to cost. A budget shrinks by that.
pub const UNCOUNTED_THREADS: usize = 64;
pub const THREAD_BYTES: usize = 64 * KIB;
/// The events of all sessions. A reader that is further behind, or was away for longer, gets a `sync`.
pub const BOARD_BYTES: usize = 256 * KIB;
pub const BOARD_LINGER: Duration = Duration::from_secs(300);
/// The notices of one run that wait to be stored. Further ones are only streamed.
pub const UNSTORED_NOTICES: usize = 100;
/// What the record keeps of a command, or of a message that reached no model. A longer one is cut.
pub const UNHEARD_BYTES: usize = 4 * KIB;
/// The entries at a transcript's start among which its title is looked for.
pub const TITLE_ENTRIES: usize = 40;

// Traces and usage.
/// The stored prompts, and likewise the transcripts of scheduled runs. Then the oldest are deleted,
/// as they are after `limits.fileDays`.
pub const TRACE_BYTES: u64 = 32 << 20;
/// The combinations of model, person and job that are counted apart on one day. Further ones count only in its total.
pub const USAGE_ROWS: usize = 1000;
/// The days of one report. More are refused.
pub const USAGE_DAYS: u64 = 3660;

// The web page.
/// The entries of a workspace among which Markdown files are looked for. Then the list says that it is cut.
pub const LISTED_FILES: usize = 20_000;
/// `doctor`, started from the page. Then it is killed.
pub const DOCTOR_WAIT: Duration = Duration::from_secs(600);
/// Below this, the disk is reported as nearly full.
pub const LOW_DISK_BYTES: u64 = 50 << 20;

/// Workers with nothing to do. Then the one idle longest retires early.
pub const IDLE_WORKERS: usize = 20;

// Storage.
/// A result in the journal. A longer one is stored cut, and the session has all of it.
pub const RESULT_BYTES: usize = 4 * MIB;
/// Disk that is set aside, and given up when the rest is full.
pub const RESERVE_BYTES: u64 = 2 << 20;
/// How long a job or a delivery waits for room on the disk. Then it fails.
pub const ROOM_WAIT: Duration = Duration::from_secs(7 * 86_400);
/// The longest pause between its tries.
pub const ROOM_BACK_OFF: Duration = Duration::from_secs(10);
/// The record of jobs' firings. Then it is written anew, with the last of each.
pub const FIRINGS_BYTES: u64 = 512 << 10;
/// By this age the kernel has written a change that nobody synced. Its own default is 30 seconds.
pub const WRITE_BACK: Duration = Duration::from_secs(600);
/// How often a server looks whether files of its home were changed or removed.
pub const HOME_CHECK_EVERY: Duration = Duration::from_secs(1);
/// A stored line. A longer one counts as damage.
pub const RECORD_BYTES: usize = 16 * MIB;
/// Transcript loaded since the last compaction. What is older stays on disk, unseen by the model.
pub const HISTORY_BYTES: usize = 8 * MIB;
/// The journal starts a new file here, so that start-up reads little.
pub const SEGMENT_BYTES: u64 = 64 << 10;
/// Starts without progress. Then the run is set aside as `interrupted`.
pub const FRUITLESS_STARTS: u32 = 5;
/// All pins of a session. Then `/pin` refuses.
pub const PIN_BYTES: usize = 8 * KIB;

// Models. Past these the attempt fails.
pub const CONNECT_WAIT: Duration = Duration::from_secs(10);
pub const REPLY_BYTES: usize = 512 * KIB;
pub const EVENT_BYTES: usize = 2 * MIB;
pub const CALLS_PER_REPLY: usize = 128;
/// Images sent to a vision model: the newest few, until this many user messages have followed them.
pub const RECENT_IMAGES: usize = 3;
pub const IMAGE_TURNS: usize = 8;
/// Silence while a model thinks, unless `firstTokenSeconds` is set. Then the attempt has timed out.
pub const THINKING_WAIT: Duration = Duration::from_secs(900);
/// The least output worth asking for. With credit for less, the account counts as empty.
pub const LEAST_OUTPUT_TOKENS: usize = 256;
/// Blocks or items in one reply. Then the attempt fails.
pub const BLOCKS_PER_REPLY: usize = 1024;
/// Kept free for a reply, in place of `REPLY_TOKENS`, where each request must name a limit.
/// Thinking counts towards it, and newer models think unasked.
pub const CAPPED_REPLY_TOKENS: usize = 32_000;

// Reading a model's text.
/// What is held back as the possible start of a mark. Then it is shown.
pub const MARK_BYTES: usize = 192;
/// Emphasis and punctuation on either side of a silent token, in bytes. Then it is text.
pub const TOKEN_TRIMMINGS: usize = 6;
/// Times that a message is read again because what began like a call was prose. After half of
/// them only marked calls are looked for; after all, a mark with no call fails the attempt.
pub const FALSE_STARTS: usize = 16;
/// Nesting in a written call's arguments. Then the attempt fails.
pub const WRITTEN_DEPTH: usize = 64;

// The prompt. Past these, text is cut and model and owner are told.
pub const WORKSPACE_TOKENS: usize = 12_000;
pub const SKILL_LIST_TOKENS: usize = 4000;
pub const SKILL_FOLDERS: usize = 5000;
pub const SKILL_DEPTH: usize = 6;
/// MCP tools that leave the history less than one such part of the window are left out.
pub const LEAST_HISTORY_SHARE: usize = 8;

// Tools.
/// Levels, and values tried, in checking one call against its schema. Then the call is refused.
pub const SCHEMA_DEPTH: usize = 200;
pub const SCHEMA_STEPS: usize = 200_000;
/// Edits in one call. Then it is refused.
pub const EDITS: usize = 200;
/// What a tool may hold without asking the budget, so that small work never waits.
pub const UNCOUNTED_BYTES: usize = 128 * KIB;
/// The kernel's limit for one argument, which is how a shell gets its command.
pub const COMMAND_BYTES: usize = 128 * KIB - 1;
/// A command's output. Then it is stopped.
pub const OUTPUT_BYTES: u64 = 16 << 20;
/// A file to edit or a page to fetch. Then the edit is refused, or the page cut.
pub const DOCUMENT_BYTES: usize = 2 * MIB;
/// An image, a download or a file to send. Then it is refused.
pub const MEDIA_BYTES: u64 = 20 << 20;
/// A line of a page that is given in parts. Then it is broken.
pub const PAGE_LINE_BYTES: usize = 1000;
/// What `read` passes over. Then it stops and says so.
pub const SCAN_BYTES: u64 = 256 << 20;
pub const FOLDER_ENTRIES: usize = 10_000;
pub const FETCH_WAIT: Duration = Duration::from_secs(30);
pub const REDIRECTS: u32 = 5;
/// A command that needs approval must be readable whole in a chat. Then it is refused.
pub const APPROVAL_BYTES: usize = 16 * KIB;
/// The same call with the same result among the last ten: a warning, then the closing round.
pub const REPEATS_WARN: usize = 3;
pub const REPEATS_STOP: usize = 5;
/// What links, indentation and spanned cells may add to a short page. On a long one they may bring
/// the text to twice the page's size. Then they are left out, and the text says so.
pub const HTML_SPARE_BYTES: usize = 4096;
/// Deeper nesting is not indented further.
pub const HTML_INDENT_BYTES: usize = 40;
/// Columns in which spans are followed.
pub const HTML_SPANNED_COLUMNS: usize = 256;
/// A longer cell is taken for part of the page's layout, and goes on in lines of its own.
pub const HTML_CELL_BYTES: usize = 2000;
/// Open elements, which bounds the work for each tag. Then one is ended early.
pub const HTML_DEPTH: usize = 256;
/// A link with a longer address keeps only its words.
pub const HTML_LINK_BYTES: usize = 2000;

// Jobs and deliveries. Past these, adding one is refused.
pub const JOBS: usize = 200;
pub const JOB_BYTES: usize = 8 * KIB;
pub const CRON_BYTES: usize = KIB;
pub const LETTERS: usize = 5000;
/// So that one chat which takes nothing leaves room for the others.
pub const LETTERS_FOR_ONE_CHAT: usize = 1000;
/// The earlier firings that a job keeps, and how much of what it last said. Then the rest is forgotten.
pub const JOB_HISTORY: usize = 10;
pub const JOB_TOLD_BYTES: usize = 500;
/// The output or body that reaches a chat as it is, since the model has failed. Then it is cut.
pub const UNREAD_BYTES: usize = 2500;
/// What a check printed. Then it is cut, with a way to the rest.
pub const CHECK_BYTES: usize = 2000;

// Commands in the background.
/// Two files of this size hold the newest output. Then the older is deleted.
pub const PROCESS_LOG_BYTES: u64 = 1 << 20;
/// All that is written to one. Then more is refused.
pub const PROCESS_INPUT_BYTES: u64 = 1 << 20;
/// The end of its output that wakes its session.
pub const PROCESS_TAIL_BYTES: u64 = 2000;
/// The end of its output that the API gives.
pub const PROCESS_SHOWN_BYTES: u64 = 64 << 10;
/// The longest that `poll` waits. A longer wait is refused.
pub const PROCESS_POLL_WAIT: Duration = Duration::from_secs(30);
/// What a command leaves gets this long to end by itself. Then it is adopted.
pub const PROCESS_LINGER: Duration = Duration::from_millis(150);
/// Between SIGTERM and SIGKILL.
pub const PROCESS_GRACE: Duration = Duration::from_secs(2);
/// Those that have ended and been reported. Then the oldest is deleted.
pub const ENDED_PROCESSES: usize = 16;
/// The processes, and the child runs, of one member or guest. Then another is refused.
pub const LODGER_ERRANDS: usize = 4;
/// A sandbox's temporary folder that no command has used. Then it is deleted.
pub const TEMPORARY_LASTS: Duration = Duration::from_secs(3600);

// Notes that are taken before a conversation leaves the model's view.
/// What the model is shown of it, at most a quarter of its window. Then the oldest is left out.
pub const NOTES_SOURCE_TOKENS: usize = 8000;
/// The lines that are kept of its answer, and the length of each.
pub const NOTES_LINES: usize = 20;
pub const NOTE_BYTES: usize = 400;
/// The call waits until no other run has been open for so long; the second, for a model that takes one call at a time.
pub const NOTES_QUIET: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];
/// Then it is made all the same.
pub const NOTES_PATIENCE: Duration = Duration::from_secs(600);

// `web_search`.
pub const WEB_RESULTS: usize = 5;
pub const MOST_WEB_RESULTS: usize = 10;
/// A query, which is then refused; and a result's text, which is then cut.
pub const WEB_QUERY_CHARS: usize = 400;
pub const WEB_SNIPPET_BYTES: usize = 300;
/// One provider. Then the next is tried.
pub const WEB_SEARCH_WAIT: Duration = Duration::from_secs(15);

// Documents.
/// One converter. Then it is killed.
pub const CONVERTER_WAIT: Duration = Duration::from_secs(60);
/// What goes into the message that a document came with, less in a small window. The model can read on.
pub const DOCUMENT_SHOWN_BYTES: usize = 8 * KIB;
/// Files with one message. Then it is refused.
pub const FILES_PER_MESSAGE: usize = 16;

// Undo.
/// The copies of one run. Then further files are changed without one.
pub const UNDO_RUN_BYTES: u64 = 16 << 20;
/// All copies, and the runs that they are of. Then the oldest are deleted, as they are after `UNDO_LASTS`.
pub const UNDO_BYTES: u64 = 64 << 20;
pub const UNDO_RUNS: usize = 500;
pub const UNDO_LASTS: Duration = Duration::from_secs(30 * 86_400);
/// The files of a workspace's skills that are watched for changes.
pub const WATCHED_SKILL_FILES: usize = 5000;

// `skills add`. Past these it is refused.
pub const SKILL_FILES: usize = 2000;
pub const SKILL_BYTES: u64 = 32 << 20;
pub const CLONE_WAIT: Duration = Duration::from_secs(300);

// Webhooks.
/// A body that only its signature can vouch for, and that is therefore read first. Then 413.
pub const SIGNED_BODY_BYTES: usize = MIB;
/// The part of a body that a model or a chat gets. The whole is then a file.
pub const WEBHOOK_TEXT_BYTES: usize = 12 * KIB;
/// Calls of one webhook, unless it sets `perHour`. Then 429.
pub const WEBHOOK_CALLS_AN_HOUR: u32 = 120;

// People. A lodger is a member or a guest.
/// The jobs of one lodger, and their shortest interval. Past these, adding one is refused.
pub const LODGER_JOBS: usize = 20;
pub const LODGER_JOB_INTERVAL: Duration = Duration::from_secs(60);
/// What `memory_add` lets a memory grow to. Then it refuses.
pub const GUEST_MEMORY_BYTES: u64 = 256 << 10;
/// How long a pairing code is good.
pub const PAIRING_LASTS: Duration = Duration::from_secs(3600);
/// Codes that are kept at once. Then `pair` refuses.
pub const PAIRING_CODES: usize = 100;
/// Wrong codes from one sender. Then none of theirs counts until the next code is made.
pub const PAIRING_TRIES: u32 = 5;
/// Senders whose wrong codes are counted. Then a new sender's code counts only after the next is made.
pub const PAIRING_SENDERS: usize = 10_000;

// Commands.
/// For each task of `tune`, so that a model that is lost does not take all day.
pub const TUNE_ROUNDS: usize = 6;
pub const TUNE_REPLY_TOKENS: usize = 1024;
/// Piped or pasted text: above any `limits.messageBytes`, which is then what refuses it.
pub const INPUT_BYTES: usize = 5 << 20;
/// Lines that the arrow keys bring back. Then the oldest is forgotten.
pub const RECALLED_LINES: usize = 200;
/// How often the retention rules are applied.
pub const TIDY_EVERY: Duration = Duration::from_secs(600);

// The HTTP server.
/// A thread of the model pool with nothing to do. Then it leaves, unless it is the last.
pub const SPARE_THREAD_WAIT: Duration = Duration::from_secs(5);
/// How often a delayed reply finds out whether its client is still there.
pub const CLIENT_CHECK_EVERY: Duration = Duration::from_secs(5);
/// Of a client's own history, only the newest part is taken.
pub const CLIENT_HISTORY_BYTES: usize = 2 << 20;
/// Subschemas tried for one reply, and their nesting. Then the reply counts as unfit.
pub const FORMAT_STEPS: usize = 200_000;
pub const FORMAT_DEPTH: usize = 100;
/// Stop sequences in one request. More are refused.
pub const STOP_SEQUENCES: usize = 64;
/// The lines, from the end of a reply, at which its JSON may begin. Then it counts as having none.
pub const JSON_STARTS: usize = 64;

// The scheduler.
/// The wall clock may be set while we sleep, so with jobs waiting it is read at least this often.
pub const CLOCK_CHECK_EVERY: Duration = Duration::from_secs(30);
/// One-time jobs that have fired stay listed, up to this many.
pub const FINISHED_JOBS: usize = 20;

// Channels.
/// Chats that are being sent to at one moment, each on a thread. Further ones wait for a thread.
pub const SENDING_CHATS: usize = 32;
/// The longest pause between tries, unless the service asks for a longer one.
pub const CHANNEL_BACK_OFF: Duration = Duration::from_secs(30);
/// How long a reload waits for a changed channel to let go. Then the new one starts beside it.
pub const CHANNEL_HANDOVER: Duration = Duration::from_secs(2);
/// One call to a chat service. Then it has failed, and is tried again.
pub const CHANNEL_CALL_WAIT: Duration = Duration::from_secs(30);
/// One upload or download. Then it has failed.
pub const CHANNEL_FILE_WAIT: Duration = Duration::from_secs(300);
/// A chat service's answer to a call. Then the call has failed.
pub const CHANNEL_REPLY_BYTES: usize = 4 << 20;
/// The files of one chat message. Then its sender is asked to send fewer.
pub const CHANNEL_FILES: usize = 20;
/// How long a chat's message waits for room in its session's queue. Then its sender is told.
pub const CHANNEL_QUEUE_WAIT: Duration = Duration::from_secs(2);
/// The messages of one chat that are fetched after an absence. Then the log says that some were not.
pub const CHANNEL_CATCH_UP: usize = 10_000;
/// The chats of one channel whose place is kept. Then the quietest is forgotten.
pub const CHANNEL_CHATS: usize = 2000;
/// What a group said while the bot was not addressed: groups, messages of each, and bytes of a
/// message. Then the oldest is forgotten, or the message cut.
pub const OVERHEARD_GROUPS: usize = 50;
pub const OVERHEARD_MESSAGES: usize = 20;
pub const OVERHEARD_BYTES: usize = 500;
/// A line from a bridge, with its files in base64. Then it is refused.
pub const BRIDGE_LINE_BYTES: usize = 32 * MIB;
/// Lines that a bridge has not read. Then sending to it has failed, and is tried again.
pub const BRIDGE_UNREAD_LINES: usize = 1024;
/// One voice note. Then its sender is asked to type it.
pub const TRANSCRIBE_WAIT: Duration = Duration::from_secs(300);
/// Replies held in memory because the disk refused them. Further ones are logged as lost.
pub const UNSTORED_LETTERS: usize = 100;

// What is learned about models.
/// Further tries of a warm-up, whose server may still be loading. Then it is left out.
pub const WARM_UP_RETRIES: u32 = 3;
/// A provider's error. The rest is not read.
pub const ERROR_BYTES: usize = 64 << 10;
/// A local server may be restarted with another window.
pub const PROBE_LASTS: Duration = Duration::from_secs(600);
/// How long a server is believed to cut prompts.
pub const SUSPICION_LASTS: Duration = Duration::from_secs(3600);
/// Requests may name any model, so the table is bounded.
pub const KNOWN_MODELS: usize = 256;
/// Asking a server for its window. Then the window is assumed.
pub const WINDOW_PROBE_WAIT: Duration = Duration::from_secs(2);
/// Kept free for a reply, unless `maxOutputTokens` is set or the window is small.
pub const REPLY_TOKENS: usize = 8192;
/// A server's list of models. A larger one tells nothing.
pub const MODEL_LIST_BYTES: usize = 4 << 20;
pub const MODEL_LIST_VALUES: usize = 400_000;
/// Asking a public service for its list. Then the window is assumed.
pub const MODEL_LIST_WAIT: Duration = Duration::from_secs(10);

// Compaction.
/// For each model. Then the older messages are trimmed without a summary.
pub const SUMMARY_RETRIES: u32 = 1;
/// Summary calls for one compaction. When a far smaller model takes over, what is older than these can read is dropped.
pub const SUMMARY_PARTS: usize = 4;
/// Space for a note that says history was dropped, when there is none for a summary.
pub const LEAST_SUMMARY_TOKENS: usize = 40;
/// A summary. A longer one is cut.
pub const SUMMARY_TOKENS: usize = 2000;
/// The newest messages, which stay word for word.
pub const KEPT_TOKENS: usize = 20_000;

// MCP servers.
/// The check of a server after a call that it left unanswered. Then it is started again.
pub const MCP_PROBE_WAIT: Duration = Duration::from_secs(2);
/// The handshake, or the whole tool list. Then the server counts as down.
pub const MCP_START_WAIT: Duration = Duration::from_secs(60);
/// Pages and tools of one server's list. Further ones are left out.
pub const MCP_PAGES: usize = 50;
pub const MCP_TOOLS: usize = 500;
/// One message from a server. Past it, the call fails.
pub const MCP_MESSAGE_BYTES: usize = 8 << 20;
/// How long after our start a run waits for a server whose tools have never been seen.
pub const MCP_FIRST_LIST_WAIT: Duration = Duration::from_secs(3);
/// The longest pause before a server is started again.
pub const MCP_BACK_OFF: Duration = Duration::from_secs(60);
/// The parts of one result. Further ones are counted, and left out.
pub const MCP_RESULT_PARTS: usize = 20_000;
/// One server's list of tools. Further ones are left out, with a warning.
pub const MCP_LIST_BYTES: usize = 2 << 20;
/// One tool's schema. A tool with a larger one is left out, with a warning.
pub const MCP_SCHEMA_BYTES: usize = 64 << 10;
/// One tool's description. The rest is cut.
pub const MCP_DESCRIPTION_BYTES: usize = 2000;
/// Calls that time out in a row. Then the server is started again, even if it still lists its tools.
pub const MCP_TIMEOUTS: u32 = 2;
/// How often one call is sent again at the server's request. Then it fails.
pub const MCP_CALL_ROUNDS: usize = 5;
/// A cursor or a call's state, which we send back. With a longer one, the list or the call fails.
pub const MCP_STATE_BYTES: usize = 64 << 10;
/// Telling a server that nobody waits for a call any more.
pub const MCP_CANCEL_WAIT: Duration = Duration::from_millis(300);
/// A message that is received in memory, and waits for nothing. A larger one goes through a file.
pub const MCP_SMALL_MESSAGE_BYTES: usize = 64 << 10;
/// A name, an id or an address in a server's message. A longer one is not taken.
pub const MCP_NAME_BYTES: usize = 1024;
/// Schemas within schemas. What lies deeper may be any value, and says so.
pub const MCP_SCHEMA_DEPTH: usize = 20;
/// What references may add to one schema. Further ones may be any value, and say so.
pub const MCP_INLINED_BYTES: usize = 64 << 10;
/// The tools of all servers in one request. OpenAI takes 128, with ours. Others are left out, with a warning.
pub const MCP_OFFERED_TOOLS: usize = 112;
/// Their descriptions and schemas, which could otherwise fill any window. Likewise.
pub const MCP_OFFERED_BYTES: usize = 256 << 10;
/// Messages that a server has yet to read. Further calls fail.
pub const MCP_UNREAD_MESSAGES: usize = 256;
/// From closing a server's input to killing it.
pub const MCP_LEAVE_WAIT: Duration = Duration::from_millis(300);
/// A longer line of a server's log is divided.
pub const MCP_LOG_LINE_BYTES: u64 = 4096;

// `memory_search`. Past these, text is divided or left out.
pub const PASSAGE_BYTES: usize = 400;
pub const SEARCH_LINE_BYTES: u64 = 4096;
pub const SEARCH_HITS: usize = 6;
pub const MOST_SEARCH_HITS: usize = 50;
pub const SEARCH_TERMS: usize = 32;
/// One stored message. The rest of a longer one is not searched.
pub const SEARCH_RECORD_BYTES: u64 = 1 << 20;
/// The passages that stay in the running while the words' rarity is still being learned.
pub const SEARCH_CANDIDATES: usize = 1024;
/// One hit, with the messages around it.
pub const HIT_BYTES: usize = 1200;
/// One search. Then it gives the best so far, and says so.
pub const SEARCH_WAIT: Duration = Duration::from_secs(60);

// `peacrab backup`.
/// For an instant in which the server writes nothing. Then no archive is made.
pub const BACKUP_WAIT: Duration = Duration::from_secs(60);
/// Open files, about one for each conversation, if the system allows as many. Then no archive is made.
pub const BACKUP_DESCRIPTORS: usize = 500_000;
/// A file of this size is read again, this often, if it changes meanwhile. Then it is copied as it comes, and named.
pub const BACKUP_HELD_BYTES: u64 = 4 << 20;
pub const BACKUP_REREADS: usize = 100;

// `peacrab import`. What is past one of these is named in the report.
/// One file of settings, or one conversation, which from a database counts twice.
pub const IMPORT_FILE_BYTES: usize = 256 * MIB;
/// Files and folders in one workspace.
pub const IMPORT_ENTRIES: usize = 1_000_000;
/// Levels of `$include`, as in OpenClaw, and files in all.
pub const IMPORT_INCLUDE_DEPTH: usize = 10;
pub const IMPORT_INCLUDES: usize = 1000;
/// Copies of a database that changes each time.
pub const IMPORT_COPY_TRIES: usize = 10;
/// One call of sqlite3, zstd or Python.
pub const IMPORT_HELPER_WAIT: Duration = Duration::from_secs(600);
/// The names in one line of the report. Then the list is cut.
pub const IMPORT_LISTED_BYTES: usize = 2000;
/// Instructions that would be cut in a window of this size are pointed out.
pub const IMPORT_SMALL_WINDOW: usize = 8192;

// The guided tool style.
/// `auto` guides a local model with fewer parameters than this.
pub const SMALL_MODEL_PARAMETERS: u64 = 3_000_000_000;
/// The share of the window that worked examples may take. Then some are left out.
pub const GUIDED_EXAMPLE_EIGHTHS: usize = 4;
/// The share of the window kept for a reply is one in this many, unless the config sets a limit.
pub const GUIDED_REPLY_SHARE: usize = 8;
/// Failed actions for one message. Then the model can only say what failed.
pub const GUIDED_FAILURES: usize = 3;
/// Absolute paths from the conversation that an action may name. Then the oldest is left out.
pub const GUIDED_PATHS: usize = 16;
/// The longest message that is said again after what the model has looked up.
pub const GUIDED_RESTATED_BYTES: usize = 400;
/// Text held back as the possible start of an action. Then it is shown.
pub const GUIDED_HELD_BYTES: usize = 200;

// Others.
/// Names searched for the one nearest to a missing file. Deeper ones are not suggested.
pub const NEAREST_ENTRIES: usize = 500;
/// Slips in a config, such as a number in quotes, that are read as meant. A further one is an error.
pub const CONFIG_SLIPS: usize = 500;
/// Of a limit on processes and threads, commands leave the server half, and at most this many.
pub const TASKS_KEPT: u64 = 1024;
/// How long a supervisor waits for what it has killed. Then that is left behind, so that the run can end.
pub const KILL_WAIT: Duration = Duration::from_secs(2);
/// Standing problems that are remembered as reported. Then all may be reported again.
pub const KNOWN_PROBLEMS: usize = 1000;
/// Damaged journal records that the owner is told of at one start.
pub const DAMAGE_REPORTS: usize = 20;
/// Deleting a busy session. Then the request gets `busy`, and the deletion still happens.
pub const DELETE_WAIT: Duration = Duration::from_secs(60);
/// A written interval or delay: about ten years. A longer one is refused.
pub const LONGEST_DURATION: Duration = Duration::from_secs(320_000_000);
/// The calls among which repeats are counted, so that a loop of two calls is caught too.
pub const REPEATS_AMONG: usize = 10;
/// Shorter values, such as the dummy key `none`, would mask ordinary words.
pub const SHORTEST_SECRET: usize = 8;
/// Nesting in a skill's front matter. Then the skill is skipped, with the reason.
pub const FRONT_MATTER_DEPTH: usize = 16;
