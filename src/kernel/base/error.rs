//! The one error that users see: a code for programs, and a message with cause and remedy.

use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::masks::mask;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    UnknownAgent,
    Conflict,
    TooLarge,
    QueueFull,
    Busy,
    AgentUnavailable,
    StorageFull,
    AllModelsFailed,
    ContextOverflow,
    Refused,
    Timeout,
    Budget,
    Interrupted,
    #[serde(other)]
    Internal,
}

impl Code {
    pub fn error(self, message: impl AsRef<str>) -> Error {
        Error {
            code: self,
            message: mask(message.as_ref()),
        }
    }

    pub fn http_status(self) -> u16 {
        match self {
            Code::InvalidRequest | Code::ContextOverflow | Code::Refused => 400,
            Code::Unauthorized => 401,
            Code::Forbidden => 403,
            Code::NotFound | Code::UnknownAgent => 404,
            Code::Conflict => 409,
            Code::TooLarge => 413,
            Code::QueueFull | Code::Busy | Code::Budget => 429,
            Code::Interrupted | Code::Internal => 500,
            Code::AllModelsFailed => 502,
            Code::AgentUnavailable => 503,
            Code::Timeout => 504,
            Code::StorageFull => 507,
        }
    }
}

pub fn invalid(message: impl AsRef<str>) -> Error {
    Code::InvalidRequest.error(message)
}

/// Names a failed file operation on our own data by what the owner can do about it.
pub fn storage(path: &Path, cause: io::Error) -> Error {
    let path = path.display();
    match cause.raw_os_error().unwrap_or(0) {
        libc::EMFILE | libc::ENFILE | libc::ENOMEM => exhausted(cause),
        libc::ENOSPC
        | libc::EDQUOT
        | libc::EFBIG
        | libc::EROFS
        | libc::EACCES
        | libc::EPERM
        | libc::EIO => Code::StorageFull.error(format!(
            "Cannot use {path}: {cause}. Free some space or make it writable, then try again."
        )),
        _ => Code::Internal.error(format!("Cannot use {path}: {cause}.")),
    }
}

pub fn exhausted(cause: io::Error) -> Error {
    Code::Busy.error(format!(
        "The system is out of threads, descriptors or memory ({cause}). Try again shortly."
    ))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}
