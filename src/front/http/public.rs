//! What is served without a token.

/// The type and content of what needs no token.
pub fn content(path: &str) -> Option<(&'static str, &'static str)> {
    match path {
        "/healthz" => Some(("application/json", "{\"status\":\"ok\"}\n")),
        #[cfg(feature = "web")]
        "/" => Some(("text/html; charset=utf-8", include_str!("page/index.html"))),
        #[cfg(feature = "web")]
        "/app.js" => Some((
            "text/javascript; charset=utf-8",
            include_str!("page/app.js"),
        )),
        #[cfg(feature = "web")]
        "/markdown.js" => Some((
            "text/javascript; charset=utf-8",
            include_str!("page/markdown.js"),
        )),
        #[cfg(feature = "web")]
        "/style.css" => Some(("text/css; charset=utf-8", include_str!("page/style.css"))),
        _ => None,
    }
}

/// The name in a webhook's path. Its caller has that webhook's secret, and no token.
pub fn webhook_in(path: &str) -> Option<&str> {
    path.strip_prefix("/v1/webhooks/")
        .filter(|_| cfg!(feature = "webhooks"))
}
