//! One request to a service.

use std::io::{Cursor, Read};

use peacrab::agent::ActiveCall;
use peacrab::base::{Cancel, mask, net, text};
use peacrab::config::Config;
use peacrab::extension::{self, Row};
use peacrab::limits::{APPROVAL_BYTES, SILENCE_WAIT};
use peacrab::sandbox::{Approver, Network, Question, QuestionKind, WebAccess, WebError};
use serde_json::Value;
use ureq::http::{Request, Uri};

use super::masked::Masked;
use super::settings::{Service, Services};

/// Those that change nothing. The last two are WebDAV's.
const READING: [&str; 5] = ["GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT"];
/// These belong to one connection, could turn one request into another, or could have an echoed
/// secret come packed or in pieces.
const NOT_SENT: [&str; 13] = [
    "host",
    "connection",
    "keep-alive",
    "te",
    "upgrade",
    "expect",
    "content-length",
    "transfer-encoding",
    "authorization",
    "cookie",
    "accept-encoding",
    "range",
    "forwarded",
];
const NOT_SENT_PARTS: [&str; 5] = [
    "proxy-",
    "x-forwarded-",
    "-method",
    "x-original-",
    "x-rewrite-",
];
/// A cookie would be a credential too.
const NOT_RETURNED: [&str; 6] = [
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "set-cookie",
    "authentication-info",
];

pub struct ServiceRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

pub struct ServiceResponse {
    pub status: u16,
    /// Their names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Box<dyn Read + Send>,
}

impl ServiceResponse {
    pub fn json(value: &Value) -> ServiceResponse {
        ServiceResponse {
            status: 200,
            headers: vec![("content-type".into(), "application/json".into())],
            body: Box::new(Cursor::new(value.to_string())),
        }
    }
}

/// A request that may be sent.
pub struct ServiceCall(Box<dyn FnOnce() -> Result<ServiceResponse, WebError> + Send>);

/// A service that an extension answers itself. One of the config's with the same name wins.
pub struct BuiltIn {
    pub name: &'static str,
    pub is_set_up: fn(&Config) -> bool,
    /// Decides who may, and asks a person if need be.
    pub authorize:
        fn(ServiceRequest, &WebAccess, &ActiveCall, &Cancel) -> Result<ServiceCall, WebError>,
}

impl Row for BuiltIn {}

fn built_in(call: &ActiveCall, url: &str) -> Option<&'static BuiltIn> {
    let host = net::host(url)?;
    let name = host.strip_suffix(".internal")?;
    extension::rows::<BuiltIn>().find(|own| own.name == name && (own.is_set_up)(&call.hub.config()))
}

fn find(call: &ActiveCall, url: &str) -> Option<(String, Service)> {
    let name = net::host(url)?.strip_suffix(".internal")?.to_owned();
    let service = call.hub.config().section::<Services>().get(&name)?.clone();
    Some((name, service))
}

pub fn is_service(call: &ActiveCall, url: &str) -> bool {
    find(call, url).is_some() || built_in(call, url).is_some()
}

impl ServiceCall {
    pub fn new(
        send: impl FnOnce() -> Result<ServiceResponse, WebError> + Send + 'static,
    ) -> ServiceCall {
        ServiceCall(Box::new(send))
    }

    /// Asks the owner if the request may change something.
    pub fn authorize(
        request: ServiceRequest,
        web: &WebAccess,
        call: &ActiveCall,
        cancel: &Cancel,
    ) -> Result<ServiceCall, WebError> {
        let refuse = |problem: String| Err(WebError::Refused(problem));
        if *web.network() == Network::Off {
            return refuse("this agent's `network` is off".into());
        }
        let Some((name, service)) = find(call, &request.url) else {
            let own = built_in(call, &request.url).ok_or(WebError::NotHttp)?;
            let host = net::host(&request.url).unwrap_or_default();
            let authorized = (own.authorize)(request, web, call, cancel)?;
            call.audit("service", host.trim_end_matches(".internal"));
            return Ok(authorized);
        };
        if !service.is_open_to(&call.grant.caller) {
            return refuse(format!(
                "the service {name} is the owner's, who can name others in services.{name}.people"
            ));
        }
        let leads_upwards = |url: &str| {
            let path =
                net::percent_decode(url.split('?').next().unwrap_or("")).unwrap_or("..".into());
            path.split(['/', '\\', ';']).any(|part| part == "..")
                || path.to_lowercase().contains("%2e")
        };
        // WebDAV's MOVE and COPY name a second place.
        let destinations = request
            .headers
            .iter()
            .filter(|(header, _)| header.eq_ignore_ascii_case("destination"));
        if leads_upwards(&request.url)
            || destinations
                .into_iter()
                .any(|(_, to)| leads_upwards(&String::from_utf8_lossy(to)))
        {
            return refuse("a service's path cannot lead upwards".into());
        }
        if ["TRACE", "TRACK", "CONNECT"].contains(&request.method.as_str()) {
            return refuse(format!("{} is not passed on to a service", request.method));
        }
        let overrides = request.url.to_lowercase().contains("_method=");
        if !service.write && (overrides || !READING.contains(&request.method.as_str())) {
            web.ask(None, question(&name, &request), cancel)
                .map_err(|why| {
                    WebError::Refused(format!(
                        "{} {} was not approved: {why}",
                        request.method, request.url
                    ))
                })?;
        }
        call.audit("service", &name);
        Ok(ServiceCall::new(move || forward(&name, &service, request)))
    }

    pub fn send(self) -> Result<ServiceResponse, WebError> {
        let response = (self.0)()?;
        Ok(ServiceResponse {
            body: Box::new(Masked::new(response.body)),
            ..response
        })
    }
}

/// It follows no redirect, so the headers go nowhere else.
fn forward(
    name: &str,
    service: &Service,
    request: ServiceRequest,
) -> Result<ServiceResponse, WebError> {
    let (url, origin) = real_address(service, &request.url)?;

    let mut sent = Request::builder().method(request.method.as_str()).uri(&url);
    let is_passed = |header: &str| {
        let is_ours = service
            .headers
            .keys()
            .any(|own| own.eq_ignore_ascii_case(header));
        !is_ours
            && !NOT_SENT.contains(&header)
            && !NOT_SENT_PARTS.iter().any(|part| header.contains(part))
    };
    for (header, value) in request
        .headers
        .iter()
        .filter(|(header, _)| is_passed(&header.to_lowercase().replace('_', "-")))
    {
        sent = match header.eq_ignore_ascii_case("destination") {
            true => sent.header(
                header,
                real_address(service, &String::from_utf8_lossy(value))?.0,
            ),
            false => sent.header(header, value.as_slice()),
        };
    }
    for (header, value) in &service.headers {
        sent = sent.header(header, value);
    }
    let client = net::client(&url, service.ca_file.as_deref()).map_err(WebError::Refused)?;
    let client = client
        .allow_non_standard_methods(true)
        .timeout_recv_response(Some(SILENCE_WAIT))
        .timeout_per_read(Some(SILENCE_WAIT))
        .build()
        .new_agent();
    let is_bare =
        request.body.is_empty() && !["POST", "PUT", "PATCH"].contains(&request.method.as_str());
    let response = if is_bare {
        sent.body(()).map(|sent| client.run(sent))
    } else {
        sent.body(request.body).map(|sent| client.run(sent))
    };
    let response = response.map_err(|_| WebError::NotHttp)?.map_err(|error| {
        WebError::Transport(format!("the service {name}: {}", net::describe(&error)))
    })?;

    let (head, body) = response.into_parts();
    if head
        .headers
        .get("content-encoding")
        .is_some_and(|packing| !["gzip", "identity"].iter().any(|known| packing == known))
    {
        return Err(WebError::Transport(format!(
            "the service {name} answered in a packing that cannot be checked for its key"
        )));
    }
    let returned = head.headers.iter().filter(|(header, _)| {
        !NOT_RETURNED.contains(&header.as_str()) && *header != "content-encoding"
    });
    let headers = returned.map(|(header, value)| {
        let value = String::from_utf8_lossy(value.as_bytes());
        let own = value
            .strip_prefix(origin)
            .filter(|rest| rest.starts_with('/'))
            .map(|rest| format!("http://{name}.internal{rest}"));
        (header.to_string(), mask(own.as_deref().unwrap_or(&value)))
    });
    let headers = headers
        .filter(|(header, _)| mask(header) == *header)
        .collect();
    Ok(ServiceResponse {
        status: head.status.as_u16(),
        headers,
        body: Box::new(body.into_reader()),
    })
}

/// Where an address under a service's `.internal` name leads, and the service's scheme, host and port.
fn real_address<'a>(service: &'a Service, url: &str) -> Result<(String, &'a str), WebError> {
    let uri: Uri = url.parse().map_err(|_| WebError::NotHttp)?;
    let (base, own_query) = service
        .base_url
        .split_once('?')
        .map_or((&*service.base_url, None), |(base, query)| {
            (base, Some(query))
        });
    let base_path = base
        .parse::<Uri>()
        .map_err(|_| WebError::NotHttp)?
        .path()
        .trim_end_matches('/')
        .to_owned();
    let origin = base
        .trim_end_matches('/')
        .strip_suffix(&base_path)
        .unwrap_or(base);
    // A server's own links, such as WebDAV's, have the base's path already.
    let rest = uri
        .path()
        .strip_prefix(&base_path)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .unwrap_or(uri.path());
    // The base may be one file, such as a calendar's.
    let rest = if rest == "/" && (own_query.is_some() || base_path.contains('.')) {
        ""
    } else {
        rest
    };
    if !(rest.is_empty() || rest.starts_with('/')) {
        return Err(WebError::NotHttp);
    }
    let query = [own_query, uri.query()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("&");
    Ok((
        format!(
            "{origin}{base_path}{rest}{}{query}",
            if query.is_empty() { "" } else { "?" }
        ),
        origin,
    ))
}

fn question(name: &str, request: &ServiceRequest) -> Question {
    let body = String::from_utf8_lossy(&request.body);
    let shown = text::head(&body, APPROVAL_BYTES / 2);
    let rest = (shown.len() < body.len()).then(|| {
        format!(
            "\nNOT SHOWN: the rest of {}",
            text::size(request.body.len() as u64)
        )
    });
    let place = request
        .headers
        .iter()
        .filter(|(header, _)| header.eq_ignore_ascii_case("destination"));
    let place: String = place
        .map(|(_, to)| format!("\nDestination: {}", String::from_utf8_lossy(to)))
        .collect();
    Question {
        kind: QuestionKind::Host,
        title: format!("change something at the service {name}"),
        subject: format!(
            "{} {}{place}\n\n{shown}{}",
            request.method,
            request.url,
            rest.unwrap_or_default()
        )
        .trim_end()
        .to_owned(),
        always: None,
        is_personal: true,
        setting: Some(format!("set services.{name}.write to true")),
    }
}
