//! Getting one address: each redirect is judged by itself, and the body is read within the memory budget.

#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::io::Read;
use std::time::{Duration, Instant};

use peacrab::agent::tool::{Context, RetryAdvice, ToolError, stopped, tool_error};
use peacrab::base::{Cancel, Halt, Lease, text};
use peacrab::limits::{DOCUMENT_BYTES, MEMORY_WAIT, REDIRECTS, UNCOUNTED_BYTES};
use peacrab::sandbox::{Chooser, Route, WebAccess, WebError};

use super::chooser::is_same_server;
use super::limits::FETCH_WAIT;
use super::tool::{escape, join, later};
use crate::ext::services::{ServiceCall, ServiceRequest, ServiceResponse, is_service};

pub struct Fetched {
    pub url: String,
    pub status: u16,
    pub kind: String,
    pub body: Vec<u8>,
    pub cut: bool,
    /// For `body`, and for the text that is made of it.
    _room: Lease,
}

enum Hop {
    Redirect(String),
    Page(Fetched),
}

pub fn download(
    context: &Context,
    web: &WebAccess,
    mut request: ServiceRequest,
    mut chooser: Chooser,
) -> Result<Fetched, ToolError> {
    let mut left = FETCH_WAIT;
    for _ in 0..=REDIRECTS {
        let url = escape(request.url.split('#').next().unwrap_or(""));
        request.url.clone_from(&url);
        let is_get = request.method == "GET";
        let send: Box<dyn FnOnce() -> Result<ServiceResponse, WebError> + Send> =
            if is_service(&context.call, &url) {
                let permitted = ServiceCall::authorize(request, web, &context.call, context.cancel)
                    .map_err(not_fetched)?;
                Box::new(|| permitted.send())
            } else if is_get && request.body.is_empty() {
                let route = web
                    .route(&url, chooser, None, context.cancel)
                    .map_err(not_fetched)?;
                Box::new(move || get(&route, left))
            } else {
                return Err(tool_error(
                    "`method` and `body` are for services only",
                    "Leave them out, or use curl.",
                ));
            };
        let (began, room, own) = (
            Instant::now(),
            context.toolbox.documents.lease(),
            url.clone(),
        );
        let hop = context
            .cancel
            .detach(move || receive(own, send().map_err(not_fetched)?, is_get, room));
        let hop = hop.map_err(|halt| match halt {
            Halt::Stopped(_) => stopped(),
            Halt::Failed(error) => later(error.message),
        })??;
        context.call.note_outside_text();
        let next = match hop {
            Hop::Page(page) => return Ok(page),
            Hop::Redirect(location) => join(&url, &location),
        };
        left = left.saturating_sub(began.elapsed());
        // A host may pass on what a model has put in the address, so only another's choice carries over.
        if chooser == Chooser::Owner && !is_same_server(&url, &next) {
            chooser = Chooser::Other;
        }
        if is_service(&context.call, &next) && !is_same_server(&url, &next) {
            return Err(not_fetched(WebError::Refused(
                "it leads on to a service, which no page may call".into(),
            )));
        }
        request = ServiceRequest {
            method: "GET".into(),
            url: next,
            headers: Vec::new(),
            body: Vec::new(),
        };
    }
    Err(later(format!("more than {REDIRECTS} redirects")))
}

fn get(route: &Route, wait: Duration) -> Result<ServiceResponse, WebError> {
    let (head, body) = route.send(ureq::http::Request::new(()), wait)?.into_parts();
    let headers = head.headers.iter().map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    Ok(ServiceResponse {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: Box::new(body.into_reader()),
    })
}

fn receive(
    url: String,
    response: ServiceResponse,
    follows: bool,
    mut room: Lease,
) -> Result<Hop, ToolError> {
    let ServiceResponse {
        status,
        headers,
        body,
    } = response;
    let header = |name: &str| {
        headers
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, value)| value.clone())
    };
    if let Some(location) = header("location").filter(|_| follows && (300..400).contains(&status)) {
        return Ok(Hop::Redirect(location));
    }
    if let Some(packing) = header("content-encoding")
        .filter(|packing| !["gzip", "identity", ""].contains(&packing.trim()))
    {
        return Err(tool_error(
            format!(
                "it came packed as {}, which cannot be unpacked here",
                text::preview(&packing, 20)
            ),
            "Download it with exec instead.",
        ));
    }
    let (body, cut) = read_body(body, &mut room)?;
    let kind = header("content-type").unwrap_or_default().to_lowercase();
    Ok(Hop::Page(Fetched {
        url,
        status,
        kind,
        body,
        cut,
        _room: room,
    }))
}

pub fn not_fetched(error: WebError) -> ToolError {
    match error {
        WebError::Transport(problem) => later(problem),
        WebError::NotHttp => tool_error("that is not an http or https address", "Give a full URL."),
        WebError::Refused(problem) => {
            tool_error(problem, "Do not retry it. Tell the user what was refused.")
                .with(RetryAdvice::Forbidden)
        }
    }
}

/// Room is taken for what has come, so that a silent host holds none.
fn read_body(mut source: impl Read, room: &mut Lease) -> Result<(Vec<u8>, bool), ToolError> {
    let mut body = Vec::new();
    loop {
        let read = source
            .by_ref()
            .take(64 << 10)
            .read_to_end(&mut body)
            .map_err(|cause| later(cause.to_string()))?;
        // The wait is short, since this fetch holds room that others may be waiting for.
        let max_wait = Cancel::default();
        max_wait.stop_after(MEMORY_WAIT);
        if 3 * body.len() > UNCOUNTED_BYTES {
            room.wait_for(3 * body.len(), &max_wait)
                .map_err(|_| later("memory is short just now"))?;
        }
        if read == 0 || body.len() > DOCUMENT_BYTES {
            let is_cut = body.len() > DOCUMENT_BYTES;
            body.truncate(DOCUMENT_BYTES);
            return Ok((body, is_cut));
        }
    }
}
