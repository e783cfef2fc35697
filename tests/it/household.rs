//! Who an id in `allowFrom` is, what a household shares, and what a reused name does not get.

use crate::harness::bot_api::{BOT_TOKEN, BotApi};
use crate::harness::*;
use crate::pairing::{from, pair};
use crate::telegram::message;

pub struct House {
    pub home: Home,
    pub api: BotApi,
    pub server: Server,
}

fn config(api: &BotApi, allowed: &[i64], mut more: Value) -> Value {
    more["telegram"] = json!({"token": BOT_TOKEN, "allowFrom": allowed, "baseUrl": format!("http://127.0.0.1:{}", api.port)});
    more
}

impl House {
    pub fn new(allowed: &[i64], more: Value) -> House {
        let api = BotApi::start();
        let home = Home::with(config(&api, allowed, more));
        home.write("workspace/MEMORY.md", "the owner's secret\n");
        let server = home.serve();
        House { home, api, server }
    }

    fn reload(&self, allowed: &[i64], more: Value) {
        self.home.configure(config(&self.api, allowed, more));
        assert_eq!(self.home.cli(&["reload"]).code, 0);
    }

    /// Whatever is asked meanwhile is allowed.
    pub fn settles(&self) {
        self.api.all_confirmed();
        until("all is done", || {
            for asked in self.server.get("/v1/approvals")["items"]
                .as_array()
                .unwrap()
            {
                self.server.answer(asked, true);
            }
            let status = self.server.get("/v1/status");
            status["queues"] == json!([]) && status["outbox"] == 0
        });
    }

    /// The model makes one call in each round. Returns its last request.
    pub fn says(&self, user: i64, chat: i64, words: &str, steps: Vec<Step>) -> wire::Seen {
        steps
            .into_iter()
            .for_each(|step| _ = self.home.model.reply([step]));
        let mut fields = json!({"text": words});
        if chat < 0 {
            fields["reply_to_message"] =
                json!({"message_id": 1, "from": {"id": 42, "is_bot": true}, "text": "Hello"});
        }
        self.api.push(message(user, chat, fields));
        self.settles();
        self.home.model.last()
    }

    pub fn pairs(&self, user: i64, name: &str, role: &str) {
        self.api.push(from(user, &pair(&self.home, name, role)));
        self.settles();
    }

    fn has_owners_memory(&self, user: i64) -> bool {
        self.says(user, user, "hello", vec![])
            .system()
            .contains("the owner's secret")
    }

    fn last_sent(&self) -> String {
        let sent = self.api.calls("sendMessage").pop().unwrap();
        sent.json["text"].as_str().unwrap().to_owned()
    }
}

pub fn append(path: &str, line: &str) -> Step {
    call(
        "write",
        json!({"path": path, "content": format!("{line}\n"), "append": true}),
    )
}

pub fn search(query: &str) -> Step {
    call("memory_search", json!({"query": query}))
}

#[test]
fn one_id_in_allow_from_keeps_the_owners_memory_and_every_other_is_a_member() {
    let house = House::new(&[1], json!({}));
    assert!(house.has_owners_memory(1));
    house.says(1, 1, "my umbrella is green", vec![]);
    house.says(1, 1, "/approve a1", vec![]);
    has(house.last_sent(), "Only the owner");

    house.reload(&[1, 2], json!({}));
    assert!(!house.has_owners_memory(1) && !house.has_owners_memory(2));
    has(
        house.says(1, 1, "and now?", vec![]).raw,
        "umbrella is green",
    );
    has(house.home.model.last().newest(), "from Ann]");
    has(house.home.cli(&["doctor"]).out, r#""owner": "telegram:1""#);
    house.says(1, 1, "/new", vec![]);
    has(
        house.says(1, 1, "go", vec![search("umbrella")]).newest(),
        "green",
    );
    lacks(
        house.says(2, 2, "go", vec![search("umbrella")]).newest(),
        "green",
    );

    house.reload(&[1, 2], json!({"owner": "telegram:2"}));
    assert!(!house.has_owners_memory(1) && house.has_owners_memory(2));
    has(
        house.home.model.last().system(),
        "Household: owner, telegram-1 (member).",
    );
    has(
        house.home.cli(&["people", "remove", "telegram-1"]).err,
        "Remove telegram:1 from allowFrom",
    );

    house.says(1, 1, "go", vec![append("MEMORY.md", "likes tea")]);
    house.pairs(1, "kari", "member");
    has(house.says(1, 1, "hello", vec![]).system(), "likes tea");
}

#[test]
fn the_only_id_stays_first_when_an_owner_is_paired_but_a_later_one_is_a_member() {
    let house = House::new(&[1], json!({}));
    house.pairs(5, "zoe", "owner");
    assert!(house.has_owners_memory(1));
    house.reload(&[2], json!({}));
    assert!(!house.has_owners_memory(2));
}

#[test]
fn a_path_means_one_file_whoever_speaks() {
    let house = House::new(&[1, 2], json!({"owner": "telegram:1"}));
    house.home.write("workspace/diary.txt", "the owner's diary");
    house.pairs(8, "ola", "guest");
    let code = house
        .home
        .cli(&[
            "pair",
            "per",
            "--role",
            "guest",
            "--grant",
            "Shared, send",
            "--deny",
            "web",
        ])
        .out;
    house.api.push(from(9, code.trim()));
    for (user, chat, path) in [
        (2, -5, "shopping.md"),
        (1, -5, "shopping.md"),
        (9, -5, "shared/shopping.md"),
        (1, -5, "./shared/shopping.md"),
        (1, 1, "shared/shopping.md"),
        (2, 2, "shared/shopping.md"),
        (9, 9, "shared/shopping.md"),
        (8, -5, "shopping.md"),
    ] {
        house.says(user, chat, "go", vec![append(path, &user.to_string())]);
    }
    assert_eq!(
        house.home.read("workspace/shared/shopping.md"),
        "2\n1\n9\n1\n1\n2\n9\n"
    );
    has(house.last_sent(), "✗");
    assert!(
        !house
            .says(9, 9, "hi", vec![])
            .tool_names()
            .contains(&"web_fetch")
    );
    let in_group = house.says(
        1,
        -5,
        "go",
        vec![call("read", json!({"path": "../diary.txt"}))],
    );
    has(in_group.system(), "This is a group chat");
    lacks(&in_group.raw, "the owner's diary");

    house.says(
        2,
        -5,
        "go",
        vec![call("write", json!({"path": "other.md", "content": "x"}))],
    );
    house.says(2, -5, "/undo", vec![]);
    assert!(!house.home.path.join("workspace/shared/other.md").exists());
    has(
        house
            .home
            .cli(&["pair", "new", "--role", "guest", "--grant", "sharde"])
            .err,
        "sharde",
    );
}

#[test]
fn someone_without_the_right_to_shared_gets_no_folder_of_that_name() {
    let people = json!({"kari": {"role": "member", "ids": ["telegram:7"], "deny": ["shared"]}});
    let house = House::new(&[], json!({"people": people}));
    house
        .home
        .write("workspace/shared/MEMORY.md", "a shared fact");
    house.home.write("people/kari/main/shared/old.md", "hers");
    let seen = house.says(7, 7, "go", vec![append("shared/list.md", "milk")]);
    has(seen.newest(), "Error");
    lacks(&seen.raw, "a shared fact");
    let own = house.home.files("people/kari/main");
    assert!(own.iter().any(|folder| folder.join("old.md").exists()));
}

#[test]
fn what_one_saves_for_the_household_the_others_have_but_a_guest_has_not() {
    let house = House::new(&[1, 2], json!({"owner": "telegram:1"}));
    house.pairs(8, "ola", "guest");
    let steps = vec![
        append("shared/MEMORY.md", "Mia is allergic to nuts"),
        append("shared/memory/house.md", "The stopcock is under the sink"),
    ];
    house.says(2, 2, "go", steps);
    has(
        house.says(1, 1, "hi", vec![]).system(),
        "## shared/MEMORY.md\nMia is allergic",
    );
    has(house.says(1, -5, "hi", vec![]).system(), "Mia is allergic");
    for user in [1, 2] {
        let found = house.says(user, user, "go", vec![search("stopcock")]);
        has(found.newest(), "shared/memory/house.md");
        lacks(found.newest(), "workspace/");
    }
    let guests = house.says(8, 8, "go", vec![search("Mia stopcock")]);
    lacks(&guests.raw, "allergic");
    lacks(&guests.raw, "sink");
}

#[test]
fn a_job_for_someone_else_lacks_its_makers_memory_and_knows_its_reader() {
    let house = House::new(&[1], json!({"owner": "telegram:1"}));
    house.pairs(7, "kari", "member");
    house
        .home
        .write("people/kari/main/MEMORY.md", "kari's secret");
    let job = json!({"at": "1h", "message": "Ask about dinner", "to": "owner"});
    house.says(7, 7, "go", vec![call("cron", job)]);
    house
        .server
        .run_job(&house.server.get("/v1/jobs")["items"][0]);
    let seen = house.home.model.last();
    has(
        seen.system(),
        "writing for kari, but your reply goes to the owner",
    );
    lacks(&seen.raw, "'s secret");
    lacks(seen.system(), "talking with kari");
}

#[test]
fn a_name_that_comes_back_with_another_token_starts_afresh() {
    let guest = |token: &str| json!({"people": {"guest": {"role": "guest", "token": token}}});
    let house = House::new(&[], guest("the-first-token"));
    let seen_by = |token: &str, words: &str| {
        let request = json!({"message": words, "sessionKey": "main", "channel": {"name": "web"}, "respond": "final"});
        assert_eq!(
            house.server.call_as(token, "POST", "/v1/runs", request).1["status"],
            "ok"
        );
        house.home.model.last().raw
    };
    house
        .home
        .model
        .reply([call("memory_add", json!({"text": "fact of the first"}))]);
    house.home.model.reply([call(
        "cron",
        json!({"at": "1h", "text": "job of the first"}),
    )]);
    seen_by("the-first-token", "words of the first");
    // A new token alone, and a return with the old one, are the same person.
    house.reload(&[], guest("the-second-token"));
    house.reload(&[], json!({}));
    house.reload(&[], guest("the-second-token"));
    has(seen_by("the-second-token", "hi"), "words of the first");

    house.reload(&[], json!({}));
    house.reload(&[], guest("the-third-token"));
    house.home.model.reply([search("first")]);
    lacks(seen_by("the-third-token", "hi"), "of the first");
    assert_eq!(house.server.get("/v1/jobs")["items"], json!([]));
    let aside = house.home.files("people").pop().unwrap();
    assert!(aside.join("main/MEMORY.md").exists() && aside.join(".sessions/main").exists());
}

#[test]
fn a_failure_that_the_model_gets_past_is_one_plain_line_in_a_chat() {
    let house = House::new(&[1], json!({}));
    let steps = vec![
        call("read", json!({"path": "letter.docx"})),
        call("read", json!({"path": "letter.doc"})),
        call("read", json!({"path": "MEMORY.md"})),
        text("It is about the rent."),
    ];
    house.says(1, 1, "go", steps);
    assert_eq!(
        house.last_sent(),
        "✗ Failed on the way: reading a file.\n\nIt is about the rent."
    );
}

#[test]
fn nobody_gets_the_owners_memory_by_what_happens_to_others() {
    let house = House::new(&[1, 2], json!({}));
    house.pairs(1, "ann", "member");
    assert!(!house.has_owners_memory(2));
    house.says(2, 2, "go", vec![append("MEMORY.md", "likes tea")]);
    let people = |role: &str| json!({"people": {"bob": {"role": role, "ids": ["telegram:2"]}}});
    house.reload(&[1, 2], people("member"));
    has(house.says(2, 2, "hi", vec![]).system(), "likes tea");
    house.reload(&[3], people("owner"));
    assert!(!house.has_owners_memory(3));

    house.reload(&[1], json!({}));
    assert_eq!(house.home.cli(&["people", "remove", "ann"]).code, 0);
    assert!(!house.has_owners_memory(1));
}

#[test]
fn the_ids_of_someone_who_left_the_config_do_not_come_back_with_the_name() {
    let kari = |ids: &[&str]| json!({"people": {"kari": {"role": "member", "ids": ids}}});
    let house = House::new(&[], kari(&[]));
    house.pairs(7, "kari", "member");
    house.says(7, 7, "go", vec![append("MEMORY.md", "likes tea")]);
    house.reload(&[], json!({}));
    house.reload(&[], kari(&[]));
    house.pairs(7, "kari", "member");
    has(house.home.read("people/kari/main/MEMORY.md"), "likes tea");

    house.reload(&[], json!({}));
    house.reload(&[], kari(&["telegram:8"]));
    lacks(house.says(8, 8, "hi", vec![]).raw, "likes tea");
    lacks(house.says(7, 7, "still here", vec![]).raw, "still here");
}

#[test]
fn in_a_group_commands_and_the_prompt_name_files_as_the_file_tools_do() {
    let house = House::new(
        &[1],
        json!({"agents": {"main": {"groups": {"exec": true, "memory": true}}}}),
    );
    let steps = vec![
        append("list.md", "a"),
        exec("mkdir -p shared; echo b >> shared/list.md"),
        call("read", json!({"path": "../MEMORY.md"})),
    ];
    let seen = house.says(1, -5, "go", steps);
    assert_eq!(house.home.read("workspace/shared/list.md"), "a\nb\n");
    has(seen.system(), "## ../MEMORY.md\nthe owner's secret");
    has(seen.newest(), "the owner's secret");
}

#[test]
fn a_run_for_a_guest_has_neither_memory() {
    let house = House::new(&[1], json!({"owner": "telegram:1"}));
    house.pairs(8, "ola", "guest");
    house
        .home
        .write("workspace/shared/MEMORY.md", "the household's secret");
    house
        .home
        .model
        .reply([call("read", json!({"path": "shared/MEMORY.md"}))]);
    house
        .server
        .run(json!({"message": "Greet Ola", "to": "person:ola"}));
    let seen = house.home.model.last();
    has(seen.system(), "your reply goes to ola (guest)");
    lacks(&seen.raw, "'s secret");
    lacks(&seen.raw, "Household");
}

#[test]
fn answering_someone_of_the_household_needs_no_approval_but_a_guests_words_are_outside_text() {
    let people = json!({"ola": {"role": "guest", "ids": ["telegram:8"], "grant": ["message"]}});
    let house = House::new(&[1, 2], json!({"owner": "telegram:1", "people": people}));
    let tell = |target: &str| call("message", json!({"target": target, "message": "Dinner"}));
    for (sender, questions) in [(2, 0), (8, 1)] {
        house.says(sender, sender, "go", vec![tell("owner")]);
        house.says(1, 1, "go", vec![tell("telegram-2")]);
        let sent = house.api.calls("sendMessage");
        let asked = sent
            .iter()
            .filter(|sent| sent.raw.contains("text from outside"));
        assert_eq!(asked.count(), questions);
    }
}
