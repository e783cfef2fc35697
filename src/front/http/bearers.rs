//! Who a bearer token stands for.

use std::sync::Mutex;

use super::public;
use super::request::path_in;
use crate::base::error::{Code, Error};

use crate::base::threads::lock;
use crate::config::Config;
use crate::confine::grant::Caller;

pub struct Bearers {
    /// It changes when the token's file does.
    pub owner: Mutex<String>,
    /// The tokens of `chatTokens` and of people.
    others: Mutex<Vec<(String, Caller)>>,
}

impl Bearers {
    pub fn new(owner: String, config: &Config) -> Bearers {
        let bearers = Bearers {
            owner: owner.into(),
            others: Mutex::default(),
        };
        bearers.follow(config);
        bearers
    }

    pub fn follow(&self, config: &Config) {
        let chat = config
            .chat_tokens
            .iter()
            .map(|token| (token.trim().to_owned(), Caller::of_chat_token(token)));
        let people = config.people.iter();
        let people = people
            .filter_map(|(name, person)| Some((person.token.clone()?, Caller::of(name, person))));
        *lock(&self.others) = chat.chain(people).collect();
    }
    /// `None` for the few paths that need no token.
    pub(super) fn caller(
        &self,
        target: &str,
        authorization: Option<&str>,
    ) -> Result<Option<Caller>, Error> {
        let path = path_in(target);
        if public::content(path).is_some() || public::webhook_in(path).is_some() {
            return Ok(None);
        }
        let bearer = authorization
            .and_then(|header| header.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = bearer.map_or("", |(_, token)| token.trim());
        if same(given, &lock(&self.owner)) {
            return Ok(Some(Caller::Owner));
        }
        match lock(&self.others)
            .iter()
            .find(|(token, _)| same(given, token))
        {
            Some((_, caller)) => Ok(Some(caller.clone())),
            None => Err(Code::Unauthorized.error(
                "Send `Authorization: Bearer TOKEN`, with the token in the home's `token` file.",
            )),
        }
    }
}

/// Takes the same time wherever the two differ.
pub fn same(given: &str, token: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(given.as_bytes(), token.as_bytes()).is_ok()
}
