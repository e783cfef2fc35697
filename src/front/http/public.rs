//! What is served without a token.

/// The type and content of what needs no token.
pub fn content(path: &str) -> Option<(&'static str, &'static [u8])> {
    match path {
        "/healthz" => Some(("application/json", b"{\"status\":\"ok\"}\n")),
        #[cfg(feature = "web")]
        _ => super::page::asset(path),
        #[cfg(not(feature = "web"))]
        _ => None,
    }
}

/// The name in a webhook's path. Its caller has that webhook's secret, and no token.
pub fn webhook_in(path: &str) -> Option<&str> {
    path.strip_prefix("/v1/webhooks/")
        .filter(|_| cfg!(feature = "webhooks"))
}
