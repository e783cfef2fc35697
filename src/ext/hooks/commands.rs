//! The owner's commands, run at fixed moments with JSON on standard input.

use std::time::Duration;

use peacrab::agent::tool::Context;
use peacrab::base::{Call, Cancel, RunResult, ToolResult, text_of};
use peacrab::config::Config;
use peacrab::sandbox::{child, secrets};
use serde::Deserialize;
use serde_json::{Value, json};

use super::settings::{HookCommand, HookEvent, HookSettings};

/// What a hook may print. Nothing at all changes nothing.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HookAnswer {
    message: Option<String>,
    drop: bool,
    allow: Option<bool>,
    reason: Option<String>,
}

fn at(config: &Config, event: HookEvent) -> impl Iterator<Item = &HookCommand> {
    config
        .section::<HookSettings>()
        .commands
        .iter()
        .filter(move |hook| hook.on == event)
}

fn run(
    config: &Config,
    hook: &HookCommand,
    mut input: Value,
    cancel: &Cancel,
) -> Result<String, String> {
    input["event"] = json!(hook.on);
    let command = child::configured(&hook.command[0], &hook.command[1..], &config.home);
    let timeout = hook
        .timeout_seconds
        .map_or(Duration::from_secs(10), |seconds| seconds.0);
    let output = child::capture(command, format!("{input}\n").as_bytes(), timeout, cancel);
    output.inspect_err(|problem| log::error!("hook {}: {problem}", hook.command[0]))
}

fn ask(
    config: &Config,
    hook: &HookCommand,
    input: Value,
    cancel: &Cancel,
) -> Result<HookAnswer, String> {
    let output = run(config, hook, input, cancel)?;
    let answer = if output.is_empty() {
        Ok(HookAnswer::default())
    } else {
        serde_json::from_str(&output)
    };
    let answer =
        answer.map_err(|cause| format!("its output is not a hook's JSON answer ({cause})"));
    answer.inspect_err(|problem| log::error!("hook {}: {problem}", hook.command[0]))
}

/// The message after each hook has seen it, or `None` if one dropped it. A failed hook changes nothing.
pub fn message(config: &Config, mut message: String, about: impl Fn() -> Value) -> Option<String> {
    for hook in at(config, HookEvent::Message) {
        let mut input = about();
        input["message"] = message.as_str().into();
        let answer = ask(config, hook, input, &Cancel::default()).unwrap_or_default();
        message = answer.message.unwrap_or(message);
        if answer.drop {
            return None;
        }
    }
    Some(message)
}

fn about_call(context: &Context, call: &Call) -> Value {
    let mut arguments = call.arguments.clone();
    secrets::mask_json(&mut arguments);
    json!({"runId": context.run_id, "sessionKey": context.session, "person": context.grant.caller.person(), "tool": call.name, "arguments": arguments})
}

/// Every hook must allow the call. One that fails denies it.
pub fn before_tool(context: &Context, call: &Call) -> Result<(), String> {
    at(context.config, HookEvent::BeforeTool).try_for_each(|hook| {
        let answer = ask(
            context.config,
            hook,
            about_call(context, call),
            context.cancel,
        )?;
        let denied = answer.allow == Some(false) || answer.drop;
        if denied {
            Err(answer.reason.unwrap_or("no reason given".into()))
        } else {
            Ok(())
        }
    })
}

pub fn after_tool(context: &Context, call: &Call, result: &ToolResult) {
    for hook in at(context.config, HookEvent::AfterTool) {
        let mut input = about_call(context, call);
        (input["result"], input["isError"]) =
            (json!(text_of(&result.content)), result.is_error.into());
        let _ = run(context.config, hook, input, context.cancel);
    }
}

/// The input for `run_end`, unless no hook wants it.
pub fn about_ending(config: &Config, result: &RunResult) -> Option<Value> {
    at(config, HookEvent::RunEnd).next()?;
    Some(json!({"runId": result.run_id, "sessionKey": result.session_key, "result": result}))
}

pub fn run_end(config: &Config, input: &Value) {
    for hook in at(config, HookEvent::RunEnd) {
        let _ = run(config, hook, input.clone(), &Cancel::default());
    }
}
