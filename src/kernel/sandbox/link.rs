//! The socket between a server and a supervisor. A message is some descriptors, a length and JSON.
//! Commands travel on it, so that their secrets are in no supervisor's arguments or environment.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::descriptors;

pub fn send(mut link: &UnixStream, message: &impl Serialize, fds: &[OwnedFd]) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    descriptors::send(link, fds)?;
    link.write_all(&json.len().to_ne_bytes())?;
    link.write_all(&json)
}

pub fn receive<T: DeserializeOwned, const FDS: usize>(
    link: &UnixStream,
) -> io::Result<(T, [OwnedFd; FDS])> {
    let (message, fds) = receive_any(link)?;
    let fds = fds
        .try_into()
        .map_err(|_| io::Error::other("a descriptor did not arrive"))?;
    Ok((message, fds))
}

pub(super) fn receive_any<T: DeserializeOwned>(
    mut link: &UnixStream,
) -> io::Result<(T, Vec<OwnedFd>)> {
    let fds = descriptors::receive(link)?;
    let mut length = [0; size_of::<usize>()];
    link.read_exact(&mut length)?;
    let mut json = vec![0; usize::from_ne_bytes(length)];
    link.read_exact(&mut json)?;
    Ok((serde_json::from_slice(&json)?, fds))
}
