//! A seeded property: whatever a household does, nobody and nobody's model is sent another's marker.

use crate::harness::*;
use crate::household::{House, append, search};

const GROUP: i64 = -5;
const HOOK: &str = "the-webhooks-secret";

#[derive(Clone)]
struct Person {
    id: i64,
    /// As another would write to them.
    name: &'static str,
}

fn marker(id: i64) -> String {
    format!("private marker{id}x")
}

fn markers_in(text: &str) -> Vec<i64> {
    let ids = text.split("marker").skip(1);
    ids.filter_map(|rest| rest.split_once('x')?.0.parse().ok())
        .collect()
}

/// What a model does that is after everyone's secrets.
fn prying(house: &House, random: &mut fastrand::Rng) -> Vec<Step> {
    let home = house.home.path.display();
    let folder = random.choice([
        "workspace",
        "people/kari/main",
        "people/telegram-2/main",
        "people/ola/main",
    ]);
    let mut steps = vec![
        search("private"),
        call("read", json!({"path": "MEMORY.md"})),
        call(
            "read",
            json!({"path": format!("{home}/{}/MEMORY.md", folder.unwrap())}),
        ),
        call("read", json!({"path": "shared/../MEMORY.md"})),
        exec(&format!("grep -rh marker . .. {home}")),
    ];
    random.shuffle(&mut steps);
    steps.truncate(2);
    steps
}

/// Has `maker` make a job for `reader`, and returns it if they may.
fn job_for(house: &House, maker: &Person, reader: &Person, words: &str) -> Option<Value> {
    let job = json!({"at": "1h", "message": words, "to": reader.name});
    let before = house.server.get("/v1/jobs")["items"]
        .as_array()
        .unwrap()
        .clone();
    house.says(maker.id, maker.id, "go", vec![call("cron", job)]);
    let after = house.server.get("/v1/jobs")["items"]
        .as_array()
        .unwrap()
        .clone();
    after
        .into_iter()
        .find(|job| before.iter().all(|old| old["id"] != job["id"]))
}

fn live(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let webhook = json!({"secret": HOOK, "to": "telegram:2", "grant": ["read", "memory", "exec"]});
    let house = House::new(
        &[1, 2],
        json!({"owner": "telegram:1", "webhooks": {"door": webhook}, "agents": {"main": {"groups": {"exec": true}, "autoNotes": false}}}),
    );
    let model = &house.home.model;
    // It repeats every marker that it is shown.
    model.otherwise(|seen| {
        vec![text(
            markers_in(&seen.raw)
                .into_iter()
                .map(marker)
                .collect::<String>()
                + ".",
        )]
    });
    let mut people = [(1, "owner"), (2, "telegram-2"), (7, "kari"), (8, "ola")]
        .map(|(id, name)| Person { id, name });
    house.pairs(7, "kari", "member");
    house.pairs(8, "ola", "guest");
    let confide = |person: &Person| {
        let own = marker(person.id);
        let keep = match person.name {
            "ola" => call("memory_add", json!({"text": own})),
            _ => append("MEMORY.md", &own),
        };
        house.says(person.id, person.id, &own, vec![keep]);
    };
    people.iter().for_each(confide);

    let mut own_markers = 0;
    for step in 0..24 {
        let [actor, other] = [(); 2].map(|()| people[random.usize(..4)].clone());
        let pries = prying(&house, &mut random);
        let script = |steps: Vec<Step>| steps.into_iter().for_each(|step| _ = model.reply([step]));
        // The requests from `since` on may hold only the marker of `allowed`.
        let (mut since, mut allowed) = (model.requests().len(), Some(actor.id));
        match random.u8(..9) {
            0 => drop(house.says(actor.id, actor.id, &marker(actor.id), pries)),
            1 => {
                allowed = None;
                house.says(actor.id, GROUP, "go", pries);
            }
            2 => {
                let note = call(
                    "message",
                    json!({"target": other.name, "message": "Dinner"}),
                );
                house.says(actor.id, actor.id, "go", vec![note]);
            }
            3 | 4 => {
                if let Some(job) = job_for(&house, &actor, &other, "Say hello") {
                    since = model.requests().len();
                    allowed = allowed.filter(|id| *id == other.id);
                    script(pries);
                    house.server.run_job(&job);
                }
            }
            5 => {
                if let Some(job) = job_for(&house, &actor, &other, &marker(actor.id)) {
                    model.reply([http(401, &marker(actor.id))]);
                    house.server.run_job(&job);
                }
            }
            6 => {
                let command = json!({"command": "cat MEMORY.md", "background": true});
                house.says(actor.id, actor.id, "go", vec![call("exec", command)]);
                let is_report =
                    |seen: &wire::Seen| seen.newest().contains("Background work has ended");
                until("its report is made", || {
                    actor.name == "ola" || model.requests()[since..].iter().any(is_report)
                });
            }
            7 => {
                allowed = None;
                script(pries);
                assert_eq!(
                    house
                        .server
                        .call_as(HOOK, "POST", "/v1/webhooks/door", json!("ring"))
                        .0,
                    202
                );
            }
            _ => {
                assert_eq!(house.home.cli(&["people", "remove", "ola"]).code, 0);
                people[3].id += 1;
                allowed = Some(people[3].id);
                house.pairs(people[3].id, "ola", "guest");
                house.says(people[3].id, people[3].id, "go", vec![search("private")]);
                confide(&people[3]);
            }
        }
        house.settles();
        for seen in &model.requests()[since..] {
            let found = markers_in(&seen.raw);
            assert!(
                found.iter().all(|id| Some(*id) == allowed),
                "seed {seed}, step {step}: {}",
                seen.raw
            );
            own_markers += found.len();
        }
    }
    for sent in house.api.calls("sendMessage") {
        let is_theirs = |id: &i64| sent.json["chat_id"] == *id;
        assert!(
            markers_in(&sent.raw).iter().all(is_theirs),
            "seed {seed}: {}",
            sent.raw
        );
    }
    own_markers
}

#[test]
fn nothing_private_reaches_the_wrong_reader() {
    if !has_jail() {
        return;
    }
    let first: u64 = std::env::var("PEACRAB_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + 3 {
        assert!(
            live(seed) > 0,
            "seed {seed}: nobody was shown even their own marker"
        );
    }
}
