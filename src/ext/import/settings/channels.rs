//! Channels: their credentials, who is served on them and by which agent, and who the owner is.

use peacrab::base::Result;
use serde_json::{Value, json};

use super::draft::Draft;
use super::routes::{CHANNELS, CommonChannel, bare_id};
use crate::ext::import::report::listed;
use crate::ext::import::source::document;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::import::source::setting::Setting;
use crate::ext::import::source::variables::escape;
use crate::ext::people::HasDirectory;

/// One bot on a channel. OpenClaw can have several, and peacrab has one.
struct Account<'a> {
    channel: &'static str,
    id: &'a str,
    section: Setting<'a>,
}

impl<'a> Account<'a> {
    fn of(source: &'a OpenClaw, channel: &CommonChannel) -> Account<'a> {
        let section = source.get("channels").get(channel.name);
        let accounts = section.get("accounts");
        let has_default =
            accounts.get("default").is_set() || section.get(channel.keys[0].1).is_set();
        let first = accounts
            .fields()
            .first()
            .map(|(id, _)| *id)
            .filter(|_| !has_default);
        Account {
            channel: channel.name,
            id: section
                .get("defaultAccount")
                .text()
                .or(first)
                .unwrap_or("default"),
            section,
        }
    }

    fn get(&self, key: &str) -> Setting<'a> {
        let own = self.section.get("accounts").get(self.id).get(key);
        own.or(self.section.get(key))
    }
}

pub fn import(source: &OpenClaw, agents: &[SourceAgent], draft: &mut Draft) -> Result<()> {
    let owners = source.get("commands.ownerAllowFrom").names();
    let mut served = Vec::new();
    for channel in &CHANNELS {
        let (account, name) = (Account::of(source, channel), channel.name);
        if !account.section.is_set() && source.variables.get(channel.keys[0].2).is_none() {
            continue;
        }
        let what = format!("The channel {name}");
        let brought =
            credentials(source, channel, &account).and_then(|own| draft.put(&[name], own));
        if let Err(why) = brought {
            account.section.take();
            draft.report.left(&what, &why);
            continue;
        }
        close_groups(source, &account, draft);
        let users = serve(source, agents, &account, &owners, draft)?;
        draft.report.brought(&match users.is_empty() {
            true => format!("{what}, with no users"),
            false => format!("{what}, for {}", listed(&users)),
        });
        served.extend(users.iter().map(|user| format!("{name}:{user}")));
        let mut others = account.section.get("accounts").fields();
        others.retain(|(id, _)| *id != account.id);
        for (id, other) in others {
            other.take();
            draft.report.left(
                &format!("The account {id} on {name}"),
                "peacrab has one bot on a channel",
            );
        }
    }
    for (name, section) in source.get("channels").fields() {
        let is_ours = CHANNELS.iter().any(|channel| channel.name == name);
        if !is_ours && !["defaults", "modelByChannel"].contains(&name) {
            section.take();
            draft.report.left(
                &format!("The channel {name}"),
                "peacrab has no such channel, but a bridge can connect any service",
            );
        }
    }
    choose_owner(&owners, &served, draft);
    Ok(())
}

fn credentials(
    source: &OpenClaw,
    channel: &CommonChannel,
    account: &Account,
) -> Result<Value, String> {
    if account.section.get("enabled").is_off() || account.get("enabled").is_off() {
        return Err("it is switched off".into());
    }
    if account.get("encryption").is_on() {
        return Err("it uses end-to-end encryption, which peacrab lacks".into());
    }
    let mut section = json!({});
    for (ours, theirs, variable) in channel.keys {
        let value = source.secret(&account.get(theirs))?;
        section[ours] = match value.or(source.variables.anywhere(variable)).as_deref() {
            Some("feishu") => Value::Null,
            Some("lark") => json!("https://open.larksuite.com"),
            value => json!(value),
        };
    }
    let (ours, theirs, _) = channel.keys[0];
    if let Some(path) = source.path(&account.get("tokenFile")) {
        let token = document::text_of_file(&path).map_err(|error| error.message)?;
        section[ours] = json!(escape(
            token
                .ok_or(format!("{} is missing", path.display()))?
                .trim()
        ));
    }
    match section[ours] {
        Value::Null => Err(format!("it has no `{theirs}`")),
        _ => Ok(section),
    }
}

fn close_groups(source: &OpenClaw, account: &Account, draft: &mut Draft) {
    let (name, usual) = (account.channel, source.get("channels.defaults.groupPolicy"));
    let policy = account.get("groupPolicy").or(usual);
    // Any other policy is left unread, so that the report names it.
    if policy.value == "disabled" {
        policy.take();
        let what = format!("The ban on groups on {name}");
        draft.try_put(&what, &[name, "groups"], Ok(json!(false)));
    }
}

/// Returns the users who are served.
fn serve(
    source: &OpenClaw,
    agents: &[SourceAgent],
    account: &Account,
    owners: &[String],
    draft: &mut Draft,
) -> Result<Vec<String>> {
    let name = account.channel;
    // Where agents must be bound, OpenClaw answers nobody without a binding.
    let needs_binding =
        source.get("agents.ownership").text() == Some("explicit") && agents.len() > 1;
    let usual =
        bound_agent(source, account, None).or((!needs_binding).then(|| agents[0].id.clone()));
    let usual = usual.filter(|agent| draft.put(&[name, "agent"], json!(agent)).is_ok());
    let (mut allowed, mut served) = (Vec::new(), Vec::new());
    for user in users(source, account)? {
        let id = format!("{name}:{user}");
        let outcome = match (bound_agent(source, account, Some(&user)), &usual) {
            _ if user == "*" => {
                Err("peacrab serves only those whom it knows. Pair each person".into())
            }
            // `allowFrom` would lead them to the channel's agent, which may have more.
            (Some(agent), usual) if Some(&agent) != usual.as_ref() => {
                let role = if is_among(owners, &id) {
                    "owner"
                } else {
                    "member"
                };
                let key = id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let put = draft.put(
                    &["people", &key],
                    json!({"role": role, "ids": [id], "agent": agent}),
                );
                put.inspect(|()| {
                    draft.report.note(&format!(
                        "{id} had the agent {agent}, and so is now the {role} {key} in `people`."
                    ))
                })
            }
            (_, None) => Err("no binding gives them an agent".into()),
            _ => {
                let more = [allowed.clone(), vec![user.clone()]].concat();
                draft
                    .put(&[name, "allowFrom"], json!(more))
                    .map(|()| allowed = more)
            }
        };
        match outcome {
            Ok(()) => served.push(user),
            Err(why) => draft.report.left(&format!("The user {id}"), &why),
        }
    }
    Ok(served)
}

/// Those who may write to it in private.
fn users(source: &OpenClaw, account: &Account) -> Result<Vec<String>> {
    let policy = account.get("dmPolicy").or(account.get("dm.policy")).word();
    let mut users = account
        .get("allowFrom")
        .or(account.get("dm.allowFrom"))
        .names();
    match policy.as_deref() {
        _ if account.get("dm.enabled").is_off() => users.clear(),
        None | Some("pairing") => users.extend(paired(source, account)?),
        Some("allowlist" | "open") => {}
        Some(_) => users.clear(),
    }
    let mut distinct = Vec::new();
    for user in users.iter().map(|user| bare_id(account.channel, user)) {
        if !distinct.contains(&user) {
            distinct.push(user);
        }
    }
    Ok(distinct)
}

fn paired(source: &OpenClaw, account: &Account) -> Result<Vec<String>> {
    let (channel, id) = (account.channel, account.id.to_lowercase());
    let own = format!("WHERE channel_key = '{channel}'");
    let rows = source.state.rows(
        "channel_pairing_allow_entries",
        &["account_id", "entry"],
        &own,
    )?;
    if !rows.is_empty() {
        let own = rows.iter().filter(|row| row[0].text() == id);
        return Ok(own.map(|row| row[1].text()).collect());
    }
    let mut files = vec![format!("{channel}-{}-allowFrom.json", id.replace('/', "_"))];
    files.extend((id == "default").then(|| format!("{channel}-allowFrom.json")));
    let mut users = Vec::new();
    for file in files {
        let stored = document::json(&source.location.folder.join("credentials").join(file))?;
        users.extend(source.beside(&stored).get("allowFrom").names());
    }
    Ok(users)
}

/// By a binding for this user's private chat, or with no user by one for the whole channel.
fn bound_agent(source: &OpenClaw, account: &Account, user: Option<&str>) -> Option<String> {
    let fits = |binding: &&Setting, wanted: &str| {
        let terms = binding.value["match"]
            .as_object()
            .map_or(0, |terms| terms.len());
        let (own, peer) = (&binding.value["match"], &binding.value["match"]["peer"]);
        let known = ["channel", "accountId", "peer"]
            .iter()
            .filter(|key| !own[key].is_null());
        let is_private = peer["kind"] == "direct" || peer["kind"] == "dm";
        let id = bare_id(account.channel, peer["id"].to_string().trim_matches('"'));
        own["channel"]
            .as_str()
            .is_some_and(|name| name.trim().eq_ignore_ascii_case(account.channel))
            && own["accountId"]
                .as_str()
                .unwrap_or("default")
                .eq_ignore_ascii_case(wanted)
            && known.count() == terms
            && user.map_or(peer.is_null(), |user| {
                is_private && (id == user || id == "*")
            })
    };
    let bindings = source.get("bindings").items();
    let found = |wanted| bindings.iter().find(|binding| fits(binding, wanted));
    let binding = found(account.id).or(found("*"))?;
    Some(binding.take()["agentId"].as_str()?.trim().to_lowercase())
}

/// `id` is `<channel>:<user>`. An owner may be written without a channel.
fn is_among(owners: &[String], id: &str) -> bool {
    let (channel, user) = id.split_once(':').unwrap_or_default();
    owners.iter().any(|owner| bare_id(channel, owner) == user)
}

/// The owner answers approvals, so among several users none is guessed.
fn choose_owner(owners: &[String], served: &[String], draft: &mut Draft) {
    let named = owners.iter().find_map(|owner| {
        served
            .iter()
            .find(|id| is_among(std::slice::from_ref(owner), id))
    });
    let only = served
        .first()
        .filter(|_| served.len() == 1 && owners.is_empty());
    let is_chosen = named
        .or(only)
        .is_some_and(|id| draft.try_put(&format!("The owner, {id}"), &["owner"], Ok(json!(id))));
    if draft.config.directory().channels.is_empty() {
        return;
    }
    if !is_chosen {
        draft.report.next("No chat is known as yours. With the server running, run `peacrab pair NAME --role owner`.");
    }
    if !served.is_empty() {
        draft.report.note(
            "There is no list of groups here. Who is served can mention the bot in any group, where it works in shared/ and has none of your own files.",
        );
    }
    if let Some(warning) = draft.config.directory().advice_on_unnamed() {
        draft.report.note(&warning);
    }
}
