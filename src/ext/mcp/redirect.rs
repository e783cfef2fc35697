//! Where a redirect may lead. Headers and arguments are meant for one origin, and never leave it.

use peacrab::base::text;
use ureq::http::Uri;

/// The address to try next, or why there is none.
pub fn follow(from: &str, location: &str) -> Result<String, String> {
    let refused = || {
        // A query may hold a credential.
        let place = text::preview(location.split('?').next().unwrap_or(""), 200);
        format!("it redirects to another origin, {place}; if you trust that, make it the `url`")
    };
    let from: Uri = from.parse().map_err(|_| refused())?;
    let (Some(scheme), Some(authority)) = (from.scheme_str(), from.authority()) else {
        return Err(refused());
    };
    let location = location.split('#').next().unwrap_or("");
    let before_query = location.split('?').next().unwrap_or("");
    let absolute = if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if before_query.contains("://") {
        location.to_owned()
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if before_query.is_empty() {
        format!("{scheme}://{authority}{}{location}", from.path())
    } else {
        let (folder, _) = from.path().rsplit_once('/').unwrap_or_default();
        format!("{scheme}://{authority}{folder}/{location}")
    };
    let to: Uri = absolute.parse().map_err(|_| refused())?;
    // A server behind a proxy that ends TLS takes itself for `http:`. Only its path is believed.
    let forgot_tls = scheme == "https" && to.port_u16() == from.port_u16();
    let same_origin = to.scheme() == from.scheme() && port(&to) == port(&from);
    let host = |uri: &Uri| uri.host().map(str::to_ascii_lowercase);
    if host(&to) != host(&from) || !(same_origin || forgot_tls) {
        return Err(refused());
    }
    let path = to.path_and_query().map_or("/", |path| path.as_str());
    Ok(format!("{scheme}://{authority}{path}"))
}

fn port(uri: &Uri) -> u16 {
    let secure = uri.scheme_str() == Some("https");
    uri.port_u16().unwrap_or(if secure { 443 } else { 80 })
}
