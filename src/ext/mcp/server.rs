//! One MCP server. It starts in the background, and again when it has died or is stuck. Its last tool
//! list is kept on disk, so a slow start neither delays a run nor changes its prompt.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use peacrab::base::{Cancel, Stop, disk, lock, mask, spawn};

use super::buffer::Spool;
use super::catalogue::{Listing, McpTool};
use super::client::Client;
use super::limits::{MCP_BACK_OFF, MCP_LIST_BYTES};
use super::protocol::McpError;
use super::raw;
use super::settings::McpServer;

pub struct Server {
    pub name: String,
    pub config: McpServer,
    home: PathBuf,
    spool: Spool,
    /// Every run takes this lock, so no client may be dropped under it: dropping one waits for its process.
    state: Mutex<ServerState>,
    connecting: AtomicBool,
    closing: Cancel,
}

#[derive(Default)]
struct ServerState {
    client: Option<Arc<Client>>,
    tools: Option<Vec<Arc<McpTool>>>,
    /// What was last logged about the list.
    warning: Option<String>,
    failures: u32,
    /// The last failure to start, and when to try again.
    down: Option<(String, Instant)>,
}

impl Server {
    pub fn new(name: &str, config: &McpServer, home: PathBuf, spool: Spool) -> Arc<Server> {
        Arc::new(Server {
            name: name.to_owned(),
            config: config.clone(),
            home,
            spool,
            state: Mutex::default(),
            connecting: false.into(),
            closing: Cancel::default(),
        })
    }

    /// The tools that the config takes from it.
    pub fn tools(&self) -> Vec<Arc<McpTool>> {
        lock(&self.state).tools.clone().unwrap_or_default()
    }

    /// Empty if it has none, or is not up.
    pub fn instructions(&self) -> String {
        let state = lock(&self.state);
        state
            .client
            .as_ref()
            .map_or(String::new(), |client| client.instructions.clone())
    }

    pub fn awaits_first_list(&self) -> bool {
        self.connecting.load(SeqCst) && lock(&self.state).tools.is_none()
    }

    fn cache(&self) -> PathBuf {
        self.spool.folder.join(format!("{}.json", self.name))
    }

    /// Escapes and field names make the file larger than the list.
    fn cached(&self) -> Option<Vec<u8>> {
        let read = disk::read_up_to(File::open(self.cache()).ok()?, 2 * MCP_LIST_BYTES);
        read.ok().map(|(bytes, _)| bytes)
    }

    pub fn load_cached_tools(&self) {
        if lock(&self.state).tools.is_some() {
            return;
        }
        let json = self.cached().unwrap_or_default();
        let mut listing = Listing::new(&self.config);
        if raw::each(serde_json::from_slice(&json).ok(), |tool| listing.add(tool)) {
            let tools = listing.prepare(&self.name, &self.spool.budget);
            lock(&self.state).tools = Some(tools);
        }
    }

    /// Starts the server, or lists its tools again, in the background if that is due.
    pub fn ensure_running(self: &Arc<Server>) {
        let state = lock(&self.state);
        let (down, client) = (state.down.as_ref(), state.client.as_ref());
        let cooling_down = down.is_some_and(|(_, until)| Instant::now() < *until);
        let is_healthy = client.is_some_and(|client| client.is_alive() && !client.should_list());
        if is_healthy || cooling_down || self.connecting.swap(true, SeqCst) {
            return;
        }
        let server = Arc::clone(self);
        let started = spawn("mcp-start", move || {
            // Calls wait for this flag, so not even a panic may leave it set.
            let _ = catch_unwind(AssertUnwindSafe(|| server.refresh()));
            server.connecting.store(false, SeqCst);
        });
        self.connecting.fetch_and(started.is_ok(), SeqCst);
    }

    fn refresh(&self) {
        let connected = self.connect();
        if self.closing.check().is_err() {
            return;
        }
        match connected {
            Ok((client, listing)) => self.adopt(client, &listing),
            Err(error) => {
                log::error!("MCP server {}: {error}", self.name);
                let mut state = lock(&self.state);
                let wait = Duration::from_millis(500 << state.failures.min(8)).min(MCP_BACK_OFF);
                state.down = Some((error.to_string(), Instant::now() + wait));
                state.failures += 1;
            }
        }
    }

    fn connect(&self) -> Result<(Arc<Client>, Listing<'_>), McpError> {
        let old = lock(&self.state).client.take();
        // The old process goes first, since it may hold a lock or a port that the new one needs.
        // Only a call that still waits for it keeps it longer.
        if let Some(client) = old.filter(|client| client.is_alive()) {
            match client.list(&self.config, &self.closing) {
                Ok(listing) => return Ok((client, listing)),
                Err(error) => log::warn!("MCP server {}: {error}; starting anew", self.name),
            }
        }
        self.closing.check().map_err(|_| McpError::Unanswered)?;
        let (config, closing) = (&self.config, &self.closing);
        let client = Client::open(&self.name, config, &self.home, &self.spool, closing)?;
        let listing = client.list(config, closing)?;
        Ok((Arc::new(client), listing))
    }

    fn adopt(&self, client: Arc<Client>, listing: &Listing) {
        let (tools, warning) = (
            listing.prepare(&self.name, &self.spool.budget),
            listing.warning(),
        );
        let fresh = ServerState {
            client: Some(client),
            tools: Some(tools),
            warning: warning.clone(),
            ..ServerState::default()
        };
        let before = std::mem::replace(&mut *lock(&self.state), fresh);
        if let Some(warning) = warning.filter(|warning| before.warning.as_ref() != Some(warning)) {
            log::warn!("MCP server {}: {warning}", self.name);
        }
        let json = listing.to_json();
        if self.cached().as_ref() != Some(&json) {
            // Best effort: without the cache file, the next start waits for the list.
            let _ = disk::make_folder(&self.spool.folder)
                .and_then(|()| disk::replace(&self.cache(), &json, None));
        }
    }

    /// Waits until the server is up, or says why it is not.
    pub fn client(self: &Arc<Server>, cancel: &Cancel) -> Result<Arc<Client>, String> {
        loop {
            self.ensure_running();
            while self.connecting.load(SeqCst) {
                let slept = cancel.sleep(Duration::from_millis(5));
                slept.map_err(|_| "the run was stopped")?;
            }
            let state = lock(&self.state);
            match (&state.client, &state.down) {
                (Some(client), _) => return Ok(Arc::clone(client)),
                (None, Some((why, _))) => return Err(mask(why)),
                // Another run has just begun a new listing.
                (None, None) if self.connecting.load(SeqCst) => {}
                (None, None) => return Err("it cannot start".into()),
            }
        }
    }

    pub fn close(&self) {
        self.closing.stop(Stop::Shutdown);
        let client = lock(&self.state).client.take();
        drop(client);
    }
}
