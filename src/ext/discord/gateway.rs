//! Receiving. Discord takes no acknowledgement: our count of events moves on only when one has
//! been dealt with, and a resumed session replays all after it.

use std::time::{Duration, Instant};

use peacrab::base::clock;
use peacrab::sandbox::Scope;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::api::{DiscordApi, snowflake};
use super::catch_up::{ReadPositions, id_at};
use super::incoming::{BotUser, EventReader};
use crate::ext::channels::limits::CHANNEL_CALL_WAIT;
use crate::ext::channels::{ChannelError, Inbox, Retry, text_in};
use crate::ext::websocket::{Socket, SocketEvent};

/// Servers, their messages, and private messages.
const INTENTS: u64 = 1 | 512 | 4096;
/// Without it, only private messages and mentions have their text.
const CONTENT_INTENT: u64 = 32768;
/// Discord resets the token of a bot that uses up its new sessions of a day.
const SESSIONS_RESERVED: u64 = 50;

const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;

#[derive(Deserialize)]
struct GatewayFrame<'a> {
    op: u8,
    #[serde(borrow)]
    d: Option<&'a RawValue>,
    s: Option<u64>,
    t: Option<String>,
}

/// A server's event lists all its members and emoji too, which are not read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Guild {
    joined_at: Option<String>,
    roles: Vec<Value>,
    channels: Vec<Value>,
    threads: Vec<Value>,
}

struct Resumable {
    id: String,
    url: String,
}

struct GatewayConnection {
    socket: Socket,
    every: Duration,
    beaten_at: Instant,
    heard_at: Instant,
}

pub struct Gateway {
    positions: ReadPositions,
    me: BotUser,
    intents: u64,
    connection: Option<GatewayConnection>,
    session: Option<Resumable>,
    /// The last event that was dealt with.
    seq: Option<u64>,
}

impl GatewayConnection {
    fn send(&mut self, op: u8, data: Value) -> Result<(), ChannelError> {
        self.socket.send(json!({"op": op, "d": data}).to_string())
    }

    fn beat_if_due(&mut self, seq: Option<u64>) -> Result<(), ChannelError> {
        if self.beaten_at.elapsed() < self.every {
            return Ok(());
        }
        self.beaten_at = Instant::now();
        self.send(HEARTBEAT, seq.into())
    }
}

impl Gateway {
    pub fn new(positions: ReadPositions) -> Gateway {
        Gateway {
            positions,
            me: BotUser::default(),
            intents: INTENTS | CONTENT_INTENT,
            connection: None,
            session: None,
            seq: None,
        }
    }

    /// Returns once an event has been dealt with. After an error the socket is dropped, without the
    /// closing frame that would end the session.
    pub fn receive(&mut self, api: &DiscordApi, inbox: &Inbox) -> Result<(), ChannelError> {
        let mut connection = self
            .connection
            .take()
            .map_or_else(|| self.connect(api), Ok)?;
        loop {
            connection.beat_if_due(self.seq)?;
            let due_in = connection
                .every
                .saturating_sub(connection.beaten_at.elapsed());
            let bytes = match connection.socket.read(due_in)? {
                SocketEvent::Data(bytes) => bytes,
                SocketEvent::Closed(code) => return Err(self.closed(code)),
                // Discord answers each heartbeat, so silence means a dead connection.
                SocketEvent::Nothing
                    if connection.heard_at.elapsed() > connection.every * 3 / 2 =>
                {
                    return Err(ChannelError::transient(
                        "the gateway has fallen silent. Connecting again.",
                    ));
                }
                SocketEvent::Nothing => continue,
            };
            let Ok(frame) = serde_json::from_slice::<GatewayFrame>(&bytes) else {
                continue;
            };
            let data = frame.d.map_or("null", RawValue::get);
            match frame.op {
                DISPATCH => {
                    self.dispatch(
                        api,
                        inbox,
                        &mut connection,
                        frame.t.as_deref().unwrap_or(""),
                        data,
                    )?;
                    self.seq = frame.s.or(self.seq);
                }
                HELLO => self.greet(api, &mut connection, data)?,
                HEARTBEAT => connection.send(HEARTBEAT, self.seq.into())?,
                RECONNECT => {
                    std::thread::sleep(Duration::from_secs(1));
                    return Ok(());
                }
                INVALID_SESSION => {
                    self.session.take_if(|_| data != "true");
                    return Err(ChannelError::transient(
                        "the session has ended. Connecting again.",
                    ));
                }
                _ => {}
            }
            connection.heard_at = Instant::now();
            // These come on a connection that fails at once, too, and must not reset the back-off.
            if !matches!(
                (frame.op, frame.t.as_deref()),
                (HELLO, _) | (_, Some("READY" | "RESUMED" | "GUILD_CREATE"))
            ) {
                self.connection = Some(connection);
                return Ok(());
            }
        }
    }

    fn connect(&mut self, api: &DiscordApi) -> Result<GatewayConnection, ChannelError> {
        let url = match &self.session {
            Some(session) => session.url.clone(),
            None => new_sessions_address(api)?,
        };
        let socket = Socket::open(&format!(
            "{}/?v=10&encoding=json",
            url.trim_end_matches('/')
        ));
        // The address for resuming may be gone for good.
        let socket = socket.inspect_err(|_| self.session = None)?;
        Ok(GatewayConnection {
            socket,
            every: CHANNEL_CALL_WAIT,
            beaten_at: Instant::now(),
            heard_at: Instant::now(),
        })
    }

    fn greet(
        &mut self,
        api: &DiscordApi,
        connection: &mut GatewayConnection,
        hello: &str,
    ) -> Result<(), ChannelError> {
        let hello: Value = serde_json::from_str(hello).unwrap_or_default();
        connection.every = Duration::from_millis(
            hello["heartbeat_interval"]
                .as_u64()
                .unwrap_or(41_250)
                .clamp(100, 600_000),
        );
        if let Some(session) = &self.session {
            return connection.send(
                RESUME,
                json!({"token": api.token, "session_id": session.id, "seq": self.seq}),
            );
        }
        self.seq = None;
        let properties = json!({"os": "linux", "browser": "peacrab", "device": "peacrab"});
        connection.send(
            IDENTIFY,
            json!({"token": api.token, "intents": self.intents, "properties": properties}),
        )
    }

    fn closed(&mut self, code: u16) -> ChannelError {
        match code {
            4004 => ChannelError::permanent(
                "the credentials were refused. Correct discord.token, and reload.",
            ),
            4014 if self.intents != INTENTS => {
                self.intents = INTENTS;
                ChannelError::transient(
                    "in servers the bot sees only what mentions it. For more, turn on its Message Content intent in the developer portal, and reload.",
                )
            }
            4010..=4014 => ChannelError::permanent(format!(
                "the gateway refuses this bot, with the code {code}. Check it in the developer portal, and reload."
            )),
            _ => {
                self.session
                    .take_if(|_| matches!(code, 1000 | 1001 | 4003 | 4007 | 4009));
                ChannelError::transient(format!(
                    "the gateway closed, with the code {code}. Connecting again."
                ))
            }
        }
    }

    fn dispatch(
        &mut self,
        api: &DiscordApi,
        inbox: &Inbox,
        connection: &mut GatewayConnection,
        kind: &str,
        data: &str,
    ) -> Result<(), ChannelError> {
        let seq = self.seq;
        let keep_alive = &mut || connection.beat_if_due(seq);
        let event = || serde_json::from_str::<Value>(data).unwrap_or_default();
        let scope_of = |event: &Value| Scope::of(event["guild_id"].is_string());
        let reader = EventReader {
            api,
            inbox,
            me: &self.me,
        };
        match kind {
            "READY" => return self.begin(api, inbox, &event(), keep_alive),
            "GUILD_CREATE" => {
                return self.enter(
                    api,
                    inbox,
                    serde_json::from_str(data).unwrap_or_default(),
                    keep_alive,
                );
            }
            "MESSAGE_CREATE" => {
                let message = event();
                self.positions.take(&reader, &message, scope_of(&message))?;
            }
            "MESSAGE_UPDATE" => {
                let message = event();
                let is_our_thread = self.positions.is_our_thread(&message);
                reader.take_message(&message, scope_of(&message), true, is_our_thread)?;
            }
            "INTERACTION_CREATE" => reader.take_press(&event()),
            _ => {}
        }
        Ok(())
    }

    /// The session can be resumed only once the private chats are read, or their gap would be lost.
    fn begin(
        &mut self,
        api: &DiscordApi,
        inbox: &Inbox,
        ready: &Value,
        keep_alive: &mut dyn FnMut() -> Result<(), ChannelError>,
    ) -> Result<(), ChannelError> {
        self.me.id = text_in(&ready["user"]["id"]).to_owned();
        let is_first = self.positions.sign_in(&self.me.id, clock::now())?;
        let reader = EventReader {
            api,
            inbox,
            me: &self.me,
        };
        for user in inbox.served().iter().filter(|_| !is_first) {
            match api.open_private(user.parse().unwrap_or(0)) {
                Err(error) if error.is_final() => {
                    log::warn!("Discord: there is no private chat with {user}: {error}")
                }
                chat => self
                    .positions
                    .catch_up(&reader, &chat?, Scope::Private, 0, keep_alive)?,
            }
        }
        self.session = Some(Resumable {
            id: text_in(&ready["session_id"]).to_owned(),
            url: text_in(&ready["resume_gateway_url"]).to_owned(),
        });
        Ok(())
    }

    fn enter(
        &mut self,
        api: &DiscordApi,
        inbox: &Inbox,
        guild: Guild,
        keep_alive: &mut dyn FnMut() -> Result<(), ChannelError>,
    ) -> Result<(), ChannelError> {
        let ours = guild
            .roles
            .iter()
            .filter(|role| role["tags"]["bot_id"] == *self.me.id);
        self.me
            .roles
            .extend(ours.map(|role| snowflake(&role["id"])));
        let joined = guild
            .joined_at
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let earliest = joined.map_or(0, |time| id_at(time.as_millisecond()));
        let reader = EventReader {
            api,
            inbox,
            me: &self.me,
        };
        let mut chats = guild.channels.iter().chain(&guild.threads);
        chats.try_for_each(|chat| {
            self.positions
                .catch_up(&reader, chat, Scope::Group, earliest, keep_alive)
        })
    }
}

/// Discord keeps the count, so it holds across our restarts.
fn new_sessions_address(api: &DiscordApi) -> Result<String, ChannelError> {
    let gateway = api
        .get("/gateway/bot")
        .map_err(|error| error.while_receiving("Correct discord.token"))?;
    let limit = &gateway["session_start_limit"];
    if limit["remaining"]
        .as_u64()
        .is_some_and(|left| left <= SESSIONS_RESERVED)
    {
        let wait = Duration::from_millis(
            limit["reset_after"]
                .as_u64()
                .unwrap_or(0)
                .clamp(1000, 86_400_000),
        );
        return Err(ChannelError {
            message: format!(
                "the bot has started too many sessions today, and waits {} minutes.",
                wait.as_secs().div_ceil(60)
            ),
            retry: Retry::After(wait),
        });
    }
    Ok(text_in(&gateway["url"]).to_owned())
}
