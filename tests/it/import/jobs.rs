//! Jobs.

use super::*;

fn with(mut job: Value, more: Value) -> Value {
    job.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    job
}

#[test]
fn schedules_keep_their_times_and_zones() {
    let mover = Mover::new(json!({}));
    let jobs = [
        job(
            "zoned",
            json!({"kind": "cron", "expr": "15 30 7 * * *", "tz": "Asia/Tokyo"}),
        ),
        job(
            "anchored",
            json!({"kind": "every", "everyMs": 86_400_000, "anchorMs": 1234}),
        ),
        job("once", json!({"kind": "at", "at": "2040-01-01T10:00:00"})),
        json!({"jobId": "ancient", "schedule": {"cron": "0 1 * * *"}, "message": "ancient", "enabled": false}),
        with(
            job("far", daily()),
            json!({"delivery": {"mode": "announce", "channel": "whatsapp", "to": "+47"}}),
        ),
        job("past", json!({"kind": "at", "at": "2020-01-01T10:00:00Z"})),
        job("rapid", json!({"kind": "cron", "expr": "*/5 * * * * *"})),
        job("streamed", json!({"kind": "stream"})),
        with(
            job("shell", daily()),
            json!({"payload": {"kind": "command", "argv": ["true"]}}),
        ),
        with(job("guarded", daily()), json!({"trigger": {"script": "1"}})),
        with(job("orphan", daily()), json!({"agentId": "gone"})),
        with(job("odd", daily()), json!({"enabled": "perhaps"})),
    ];
    mover.write("cron/jobs.json", json!({"version": 1, "jobs": jobs}));
    let report = mover.import();
    for left in [
        "past", "rapid", "streamed", "shell", "guarded", "orphan", "odd",
    ] {
        has(&report, &format!("The job \"{left}\": "));
    }
    has(
        &report,
        "\"far\" is paused, since it reported to whatsapp +47",
    );
    let jobs = mover.jobs();
    let seen = |job: &Value| {
        (
            job["message"].clone(),
            job["nextAt"].as_i64().map(|at| at % 86_400_000),
        )
    };
    let expected = [
        ("zoned", Some((22 * 60 + 30) * 60_000)),
        ("anchored", Some(1234)),
        ("once", Some(10 * 3_600_000)),
        ("ancient", None),
        ("far", None),
    ];
    assert_eq!(
        jobs.iter().map(seen).collect::<Vec<_>>(),
        expected.map(|(name, at)| (json!(name), at))
    );
}

#[test]
fn a_job_fires_with_its_model_and_only_its_tools() {
    let mover = Mover::new(json!({}));
    let payload = json!({"kind": "agentTurn", "message": "Look.", "model": "mock/small", "toolsAllow": ["read", "write"]});
    let often = job("often", json!({"kind": "every", "everyMs": 1000}));
    mover.write(
        "cron/jobs.json",
        json!({"jobs": [with(often, json!({"payload": payload}))]}),
    );
    mover.import();
    mover.home.model.reply([text("All is well.")]);
    mover.home.serve().hears("main", "All is well.");
    let request = &mover.home.model.requests()[0];
    has(request.newest(), "Look.");
    assert_eq!(request.json["model"], "small");
    // `write` would bring `edit` along. This `cron` can only remove the job itself.
    assert_eq!(request.tool_names(), ["read", "cron", "send_file"]);
}

#[test]
fn what_openclaw_runs_for_itself_is_left_behind() {
    let mover = Mover::new(json!({}));
    let dream = json!({"kind": "systemEvent", "text": "__openclaw_memory_core_short_term_promotion_dream__"});
    let jobs = [
        with(job("dream", daily()), json!({"payload": dream})),
        with(
            job("tagged", daily()),
            json!({"description": "[managed-by=memory-core.dreaming.light] Light"}),
        ),
        job("mine", daily()),
    ];
    mover.write("cron/jobs.json", json!({"jobs": jobs}));
    has(mover.import(), "Jobs (dream, tagged): OpenClaw made them");
    assert_eq!(mover.jobs().len(), 1);
}

#[test]
fn a_job_for_a_channel_that_was_open_to_all_has_no_chat() {
    let telegram = json!({"botToken": "1:never-shown", "dmPolicy": "open", "allowFrom": ["*"]});
    let mover = Mover::new(json!({"channels": {"telegram": telegram}}));
    let delivery = json!({"delivery": {"mode": "announce", "channel": "telegram"}});
    mover.write(
        "cron/jobs.json",
        json!({"jobs": [with(job("news", daily()), delivery)]}),
    );
    let report = mover.import();
    has(&report, "reported to telegram, and no chat there is known");
    lacks(&report, "which did not come over");
}
