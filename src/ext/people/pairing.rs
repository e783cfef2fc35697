//! One-time codes. Whoever sends one to the bot becomes the person that it was made for.
//!
//! A code has 60 random bits, and only its digest is stored.

use std::collections::HashMap;

use peacrab::agent::Hub;
use peacrab::base::{Code, DAY, Digest, Result, clock, fingerprint, invalid, is_identifier};
use peacrab::config::Config;
use peacrab::sandbox::Role;
use peacrab::sys;

use super::directory::HasDirectory;
use super::limits::{PAIRING_CODES, PAIRING_LIFETIME, PAIRING_SENDERS, PAIRING_TRIES};
use super::pairings::{PairingCode, PairingStore, change_pairings};
use super::person::RightChanges;
use super::settings::check_people_folder;

/// No two of these characters look alike.
const ALPHABET: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const LENGTH: usize = 12;

fn digest(code: &str) -> String {
    Digest::of(code).hex(32)
}

/// Returns the code as it is shown, and its record. A person's older code is void.
pub fn make_code(
    hub: &Hub,
    name: &str,
    role: Option<Role>,
    rights: Option<RightChanges>,
) -> Result<(String, PairingCode)> {
    if !is_identifier(name) {
        return Err(invalid(
            "A person's name here has 1 to 64 ASCII letters, digits, - and _.",
        ));
    }
    let random = sys::random_hex(LENGTH);
    let bytes =
        (0..LENGTH).filter_map(|at| u8::from_str_radix(random.get(2 * at..2 * at + 2)?, 16).ok());
    let mut code: String = bytes
        .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
        .collect();
    let record = change_pairings(hub, |config, pairings| {
        check_people_folder(config)?;
        let known = config
            .directory()
            .everyone()
            .into_iter()
            .find(|own| own.eq_ignore_ascii_case(name));
        let (name, now) = (known.unwrap_or(name), clock::now());
        if config.directory().is_unnamed(name) {
            return Err(invalid(format!(
                "{name} is only made from an id in allowFrom. Choose a name for them."
            )));
        }
        if rights.is_some() && config.directory().people.contains_key(name) {
            return Err(invalid(format!(
                "{name} is in the config, which decides their rights. Set people.{name}.grant and deny there."
            )));
        }
        let record = PairingCode {
            rights,
            digest: digest(&code),
            person: name.to_owned(),
            role: role_for(config, name, role)?,
            expires_at: now + PAIRING_LIFETIME.as_millis() as i64,
            used_by: None,
        };
        pairings.codes.retain(|old| {
            old.expires_at + DAY > now && (old.person != name || old.used_by.is_some())
        });
        if pairings.codes.len() >= PAIRING_CODES {
            return Err(Code::Busy.error(format!(
                "{PAIRING_CODES} codes were made within a day. Try again tomorrow."
            )));
        }
        pairings.codes.push(record.clone());
        Ok(record)
    })?;
    code.insert(8, '-');
    code.insert(4, '-');
    Ok((code, record))
}

/// A code adds an id to someone who is known, and never changes their role.
fn role_for(config: &Config, name: &str, asked: Option<Role>) -> Result<Role> {
    match (
        config.directory().person(name).ok().map(|known| known.role),
        asked,
    ) {
        (Some(role), Some(asked)) if role != asked => Err(invalid(format!(
            "{name} has the role {}. To change it, set people.{name}.role in the config, or remove them first.",
            role.name()
        ))),
        (Some(role), _) | (None, Some(role)) => Ok(role),
        (None, None) => Err(invalid(format!(
            "{name} is new. Give a role: owner, member or guest."
        ))),
    }
}

fn is_live(code: &PairingCode) -> bool {
    // A clock that was set back must not make a code last.
    let left = code.expires_at - clock::now();
    code.used_by.is_none() && (1..=2 * PAIRING_LIFETIME.as_millis() as i64).contains(&left)
}

pub fn is_open(pairings: &PairingStore) -> bool {
    pairings.codes.iter().any(is_live)
}

/// The code, if a message is nothing else. It may follow `/pair`, or the `/start` of a link to the bot.
fn code_in(message: &str) -> Option<String> {
    let message = Some(message.trim())
        .filter(|message| message.len() <= 64)?
        .to_ascii_uppercase();
    let code = ["/PAIR", "/START"]
        .iter()
        .find_map(|word| message.strip_prefix(word))
        .unwrap_or(&message);
    let code: String = code.chars().filter(|c| c.is_alphanumeric()).collect();
    (code.len() == LENGTH && code.bytes().all(|byte| ALPHABET.contains(&byte))).then_some(code)
}

/// Ends each live code that `message` holds. Returns whether there was one.
pub fn void(hub: &Hub, message: &str) -> bool {
    if !is_open(&hub.config().directory().pairings) {
        return false;
    }
    let codes = message
        .split_whitespace()
        .chain(message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'))
        .chain([message])
        .filter_map(code_in);
    let given: Vec<_> = codes.map(|code| digest(&code)).collect();
    let is_it = |code: &PairingCode| given.contains(&code.digest) && is_live(code);
    let voided = change_pairings(hub, |_, pairings| {
        Ok(pairings.codes.extract_if(.., |code| is_it(code)).count())
    });
    voided.is_ok_and(|count| count > 0)
}

pub enum Redeemed {
    /// It is no code of ours, and so an ordinary message.
    No,
    /// What to tell the sender.
    Refused(&'static str),
    Paired {
        person: String,
        role: Role,
        is_repeat: bool,
    },
}

/// The wrong codes of each sender since the newest code was made.
#[derive(Default)]
pub struct Tries {
    newest: String,
    wrong: HashMap<u64, u32>,
}

/// `id` is the sender, as `<channel>:<user>`.
pub fn redeem(hub: &Hub, tries: &mut Tries, id: &str, message: &str) -> Result<Redeemed> {
    let Some(given) = code_in(message).map(|code| digest(&code)) else {
        return Ok(Redeemed::No);
    };
    change_pairings(hub, |config, pairings| {
        let directory = config.directory();
        let newest = pairings.codes.last().map_or("", |code| &code.digest);
        if tries.newest != newest {
            *tries = Tries {
                newest: newest.to_owned(),
                ..Tries::default()
            };
        }
        let sender = fingerprint(id);
        let is_blocked = match tries.wrong.get(&sender) {
            Some(wrong) => *wrong >= PAIRING_TRIES,
            None => tries.wrong.len() >= PAIRING_SENDERS,
        };
        let Some(code) = pairings.codes.iter_mut().find(|code| code.digest == given) else {
            if !is_blocked {
                *tries.wrong.entry(sender).or_default() += 1;
            }
            return Ok(Redeemed::No);
        };
        // To someone who guesses, a right code must look like a wrong one.
        if is_blocked {
            return Ok(Redeemed::No);
        }
        let (person, role) = (code.person.clone(), code.role);
        if code.used_by.as_deref() == Some(id) && pairings.ids.get(id) == Some(&person) {
            return Ok(Redeemed::Paired {
                person,
                role,
                is_repeat: true,
            });
        }
        let known = directory.person(&person).ok();
        if !is_live(code) || known.as_ref().is_some_and(|known| known.role != role) {
            return Ok(Redeemed::Refused(
                "That code has been used, or has expired. Ask the owner for a new one.",
            ));
        }
        if directory.lists_id(id) {
            return Ok(Redeemed::Refused(
                "The config already says who you are, so the code was not used.",
            ));
        }
        if directory
            .name_with(id)
            .is_some_and(|holder| holder != person)
        {
            return Ok(Redeemed::Refused(
                "You are paired as someone else, so the code was not used. The owner can remove that person first.",
            ));
        }
        code.used_by = Some(id.to_owned());
        if let Some(rights) = code.rights.clone() {
            pairings.rights.insert(person.clone(), rights);
        }
        if role == Role::Owner {
            // Whoever is first now stays so.
            pairings.first = directory
                .first_id()
                .filter(|first| *first != id)
                .map(str::to_owned);
            pairings.owners = directory.owners().into_iter().map(str::to_owned).collect();
            pairings
                .owners
                .extend(known.is_none().then(|| person.clone()));
        }
        if known.is_none() {
            // Ids that an earlier person of this name left behind must not come back.
            pairings.ids.retain(|_, holder| *holder != person);
            pairings.roles.insert(person.clone(), role);
        }
        pairings.ids.insert(id.to_owned(), person.clone());
        Ok(Redeemed::Paired {
            person,
            role,
            is_repeat: false,
        })
    })
}
