//! The head of a request to the proxy.

use std::io::BufReader;

use peacrab::base::net;

use crate::ext::proxy::head::{Head, read_lines};

/// What is passed on is one request, for the very host that is judged, however the bytes arrive.
pub fn head(data: &[u8]) {
    let lines = read_lines(&mut &data[..]);
    assert_eq!(lines, read_lines(&mut BufReader::with_capacity(1, data)));
    let Ok(head) = lines.and_then(|lines| Head::parse(&lines)) else {
        return;
    };
    let place = |url: &str| (net::host(url), net::port(url));
    let scheme = head.url.split(':').next().unwrap_or("");
    assert_eq!(
        place(&format!("{scheme}://{}/", head.authority)),
        place(&head.url)
    );
    let (forwarded, mut headers) = (head.forwarded(), [httparse::EMPTY_HEADER; 128]);
    let mut request = httparse::Request::new(&mut headers);
    assert_eq!(
        request.parse(&forwarded),
        Ok(httparse::Status::Complete(forwarded.len()))
    );
    assert!(request.path.is_some_and(|path| path.starts_with('/')));
    let hosts = request
        .headers
        .iter()
        .filter(|header| header.name.eq_ignore_ascii_case("host"));
    assert_eq!(
        hosts.map(|header| header.value).collect::<Vec<_>>(),
        [head.authority.as_bytes()]
    );
}
