//! The config's `mail`.

use std::path::PathBuf;

use peacrab::base::{expand_tilde, masks};
use peacrab::config::{Checked, Config, ConfigError, Document, Section, require};
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::ext::services;

pub const SECTION: Section = Section {
    keys: &["mail"],
    read,
    check: |config| services::check_free(config, "mail", mail_of(config).is_some()),
};

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Mail {
    pub address: String,
    /// Shown to recipients beside the address.
    #[serde(default)]
    pub name: String,
    /// Once read, these two have a scheme and a port. Without `smtp`, nothing can be sent.
    imap: String,
    pub smtp: Option<String>,
    user: Option<String>,
    password: String,
    /// Who may use it, beside the owners.
    #[serde(default)]
    pub people: Vec<String>,
    ca_file: Option<PathBuf>,
}

pub fn mail_of(config: &Config) -> Option<&Mail> {
    config.section::<Option<Mail>>().as_ref()
}

/// Only what every mail program shows and routes in one way: no name, quotes, comment or route.
pub fn is_address(text: &str) -> bool {
    let is_made_of = |part: &str, marks: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    text.split_once('@')
        .is_some_and(|(user, domain)| is_made_of(user, "._+-='&") && is_made_of(domain, ".-"))
}

fn read(document: &Document, config: &mut Config) -> Checked {
    let mut section: Option<Mail> = document.object("mail")?;
    if let Some(mail) = &mut section {
        masks::register("mail.password", &mail.password);
        mail.address = mail.address.trim().to_owned();
        require(
            is_address(&mail.address),
            "mail.address",
            "expected an address alone, such as ada@example.org; a name goes in mail.name",
        )?;
        require(
            !mail.name.contains(char::is_control),
            "mail.name",
            "must be one line",
        )?;
        require(!mail.password.is_empty(), "mail.password", "is empty")?;
        mail.user = Some(
            mail.user
                .as_ref()
                .unwrap_or(&mail.address)
                .trim()
                .to_owned(),
        );
        mail.imap = server(&mail.imap, "imap", (993, 143))?;
        let smtp = mail
            .smtp
            .as_ref()
            .map(|smtp| server(smtp, "smtp", (465, 587)));
        mail.smtp = smtp.transpose()?;
        mail.ca_file = mail.ca_file.take().map(|path| {
            config
                .home
                .join(expand_tilde(&path.to_string_lossy()).unwrap_or(path))
        });
    }
    config.set_section(section);
    Ok(())
}

/// A scheme that ends in `s` starts with TLS. The other goes over to it with STARTTLS.
fn server(
    written: &str,
    protocol: &str,
    (tls_port, plain_port): (u16, u16),
) -> Result<String, ConfigError> {
    let wrong = || {
        let problem =
            format!("expected host, host:port, {protocol}s://host:port or {protocol}://host:port");
        ConfigError::Key(format!("mail.{protocol}"), problem)
    };
    let written = written.trim().trim_end_matches('/').to_lowercase();
    let (scheme, place) = match written.split_once("://") {
        Some((scheme, place)) => (Some(scheme), place),
        None => (None, &*written),
    };
    let uri: Uri = place.parse().map_err(|_| wrong())?;
    let (host, port) = (uri.host().ok_or_else(wrong)?, uri.port_u16());
    if place != port.map_or(host.to_owned(), |port| format!("{host}:{port}")) {
        return Err(wrong());
    }
    let starts_with_tls = match scheme.map(|scheme| scheme.strip_prefix(protocol)) {
        Some(Some("s")) => true,
        Some(Some("")) => false,
        Some(_) => return Err(wrong()),
        // Nearly every provider has IMAP on 993 and SMTP on 587.
        None => port.map_or(protocol == "imap", |port| port == tls_port),
    };
    Ok(match starts_with_tls {
        true => format!("{protocol}s://{host}:{}", port.unwrap_or(tls_port)),
        false => format!("{protocol}://{host}:{}", port.unwrap_or(plain_port)),
    })
}
