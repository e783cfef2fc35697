//! Telegram's peers: `<chat id>[:<topic id>]`.

use std::fmt;

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Thread {
    pub id: i64,
    pub topic: Option<i64>,
}

impl Thread {
    pub fn parse(peer: &str) -> Option<Thread> {
        match peer.split_once(':') {
            Some((id, topic)) => Some(Thread {
                id: id.parse().ok()?,
                topic: Some(topic.parse().ok()?),
            }),
            None => Some(Thread {
                id: peer.parse().ok()?,
                topic: None,
            }),
        }
    }

    /// The parameters that address it.
    pub fn address(self) -> Value {
        let mut parameters = json!({"chat_id": self.id});
        if let Some(topic) = self.topic {
            parameters["message_thread_id"] = topic.into();
        }
        parameters
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.id)?;
        self.topic.map_or(Ok(()), |topic| write!(f, ":{topic}"))
    }
}
