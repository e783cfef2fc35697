//! The files of `www/`, as they are written.

use peacrab::http::{Body, HttpRequest, Response};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_bytes!(concat!("www/", $name)))),*] };
}

const FILES: &[(&str, &[u8])] = embedded![
    "index.html",
    "manifest.json",
    "icon.svg",
    "icon.png",
    "base.css",
    "chat.css",
    "console.css",
    "app.js",
    "api.js",
    "dom.js",
    "format.js",
    "live.js",
    "stream.js",
    "account.js",
    "sidebar.js",
    "search.js",
    "names.js",
    "notifications.js",
    "zones.js",
    "markdown/blocks.js",
    "markdown/parse.js",
    "markdown/inline.js",
    "markdown/emphasis.js",
    "markdown/links.js",
    "chat/chat.js",
    "chat/record.js",
    "chat/log.js",
    "chat/items.js",
    "chat/step.js",
    "chat/diff.js",
    "chat/files.js",
    "chat/approvals.js",
    "chat/composer.js",
    "chat/draft.js",
    "chat/outbox.js",
    "chat/header.js",
    "console/screen.js",
    "console/jobs.js",
    "console/job-form.js",
    "console/schedule.js",
    "console/people.js",
    "console/allowed.js",
    "console/processes.js",
    "console/memory.js",
    "console/editor.js",
    "console/activity.js",
    "console/chart.js",
    "console/trace.js",
    "console/health.js",
];

pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    let wanted = if path == "/" {
        "index.html"
    } else {
        path.strip_prefix('/')?
    };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "json" => "application/manifest+json",
        "svg" => "image/svg+xml",
        _ => "image/png",
    };
    Some((content_type, content))
}

const PAGE_POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self' data: blob:; manifest-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Referrer-Policy: no-referrer\r\n";

pub fn respond(request: &HttpRequest) -> Option<Response> {
    let (content_type, content) = asset(request.path()).filter(|_| request.only_reads())?;
    Some(Response {
        headers: PAGE_POLICY,
        ..Response::new(content_type, Body::Bytes(content.into()))
    })
}
