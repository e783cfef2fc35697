//! The loop's question to a model: the request for one round, and the message that the reply leaves.

use std::sync::Arc;

use super::bad_reply::BadReply;
use super::filter::Filter;
use super::hook::hooks;
use super::model::wire::{Finish, Piece, Prompt, Reply};
use super::model::{self, AttemptError, CallError, Class, ModelError, ModelRequest, Requester};
use super::omission::Omission;
use super::plan::Plan;
use super::prefix;
use super::run::Run;
use super::style::Codec;
use super::transcript::{Audience, Custom, FailedAttempt, least_tokens, view};
use super::{compact, replay};
use crate::base::{
    Assistant, Block, Halt, Message, Notice, StopReason, Usage, WindowUse, clock, mask,
};
use crate::config::{Model, Quirks};
use crate::queue::RunMode;
use crate::sandbox::Principal;

pub struct Answer {
    pub message: Assistant,
    /// It was cut off inside a tool call, which has been left out.
    pub lost_call: bool,
}

pub fn ask(run: &mut Run, plan: &mut Plan) -> Result<Answer, Halt> {
    if let Some(message) = conclusion(run, plan) {
        return Ok(Answer {
            message,
            lost_call: false,
        });
    }
    let mut round = Round {
        run,
        plan,
        asked: RoundState::default(),
        omission: None,
        sent_files: false,
    };
    let failures = match round.complete() {
        Err(CallError::Failed(failures)) => failures,
        ended => return Ok(ended?),
    };
    if let Some((model, failure)) = failures.most_suspect() {
        for omission in Omission::candidates(round.run, failure, round.sent_files) {
            (round.omission, round.asked) = (Some(omission), RoundState::default());
            match round.complete() {
                Ok(answer) => {
                    omission.store(round.run)?;
                    round.notice(
                        Notice::Warning,
                        omission.warning(&model.name, &failure.message),
                    );
                    return Ok(answer);
                }
                Err(CallError::Failed(_)) => {}
                Err(CallError::Halted(halt)) => return Err(halt),
            }
        }
    }
    Err(failures.error().into())
}

/// The reply that the last round's tool style gives by itself, with no request.
fn conclusion(run: &mut Run, plan: &Plan) -> Option<Assistant> {
    let (prefix, model) = (plan.prefix.as_ref()?, &plan.models[0]);
    let style = prefix.style.as_ref()?;
    let audience = Audience {
        model,
        quirks: Quirks::default(),
        prompt: &prefix.digest,
        has_tools: true,
        image_exists: &|_| false,
    };
    let text = style.conclusion(&view(&run.transcript.history, &audience).turns)?;
    run.stream.say(&text);
    Some(Assistant {
        provider: model.provider.clone(),
        model: model.id.clone(),
        ..Assistant::said(&text)
    })
}

struct Round<'a, 'run> {
    run: &'a mut Run<'run>,
    plan: &'a mut Plan,
    asked: RoundState,
    /// What its requests are tried without.
    omission: Option<Omission>,
    sent_files: bool,
}

impl Round<'_, '_> {
    fn complete(&mut self) -> Result<Answer, CallError> {
        let (mut order, mut line) = (self.run.call_options(), self.plan.models.clone());
        // With retries, a server that fails now and then would seem to have been cured by the omission.
        if self.omission.is_some() {
            order.retries = 0;
        }
        let answer = model::complete(order, &mut line, self);
        self.plan.models = line;
        answer
    }
}

/// What the current model was last asked, and how its next request must differ.
#[derive(Default)]
struct RoundState {
    model: String,
    window: usize,
    /// Our guesses at the tokens of the prompt's prefix, and of the whole request.
    prefix: usize,
    estimate: usize,
    binding: String,
    /// The name of its stored prompt, and what the attempt has cost.
    prompt: String,
    usage: Usage,
    /// After an overflow: the most history that the next request may hold.
    ceiling: Option<usize>,
    /// Some servers ignore `tool_choice`, so a closing round that brings no words is repeated without tools.
    bare: bool,
    /// It lasts until a request has another `prompt`.
    codec: Option<Box<dyn Codec>>,
    has_tools: bool,
    /// What was wrong with its last reply. The next request tells it.
    bad_reply: Option<BadReply>,
}

impl Requester for Round<'_, '_> {
    type Answer = Answer;

    fn question(&mut self, model: &Arc<Model>, _: Quirks) -> Result<ModelRequest, AttemptError> {
        let Round {
            run,
            plan,
            asked,
            omission,
            sent_files,
        } = self;
        if asked.model != model.name {
            *asked = RoundState {
                model: model.name.clone(),
                ..RoundState::default()
            };
        }
        if let Some(bad_reply) = asked.bad_reply.take() {
            run.record(Message::note(bad_reply.note()))
                .map_err(Halt::from)?;
        }
        let prefix = plan.build_prefix(run, model, asked.bare)?;
        // Building the prefix may have asked the server about the model, and so have changed these.
        let quirks = run.services.models.cache.quirks(model);
        let room = prefix.room(model, prefix::scale(&run.transcript.history, model));
        let room = room.saturating_sub(prefix.surplus(&run.transcript.history));
        plan.room = room.min(asked.ceiling.unwrap_or(usize::MAX));
        compact::make_room(run, plan, model, &prefix)?;

        let preview = omission.map(|omission| omission.preview(run));
        let history = preview.as_ref().unwrap_or(&run.transcript.history);
        let store = &run.services.toolbox.store;
        let (has_tools, closing) = (!prefix.tools.is_empty(), run.progress.closing);
        let image_exists = &|name: &str| store.find(name).is_some();
        let seen = view(
            history,
            &Audience {
                model,
                quirks,
                prompt: &prefix.digest,
                has_tools,
                image_exists,
            },
        );
        *sent_files |= seen.images > 0;
        let prompt = Prompt {
            system: &prefix.system,
            tools: &prefix.tools,
            turns: &seen.turns,
            forbid_tools: closing,
            reserve: prefix.reserve(model),
        };
        asked.estimate = prefix.tokens + history.tokens() + seen.images * prefix.image_tokens();
        asked.estimate += prefix.surplus(history);
        let name = prefix.name();
        if asked.prompt != name {
            (asked.prompt, asked.codec) = (name, None);
        }
        let codec = asked.codec.get_or_insert_with(|| prefix.codec());
        let body = codec.encode(model, quirks, &prompt, &store.folder);
        (asked.window, asked.prefix, asked.binding) = (prefix.window, prefix.tokens, seen.binding);
        hooks().for_each(|hook| hook.before_request(run, model, Some((plan, &prefix))));
        run.store_notices();
        run.events.awaiting(&model.name);
        asked.has_tools = has_tools;
        run.stream.begin(filter(run, plan));
        Ok(ModelRequest {
            body,
            tokens: asked.estimate,
        })
    }

    fn on_piece(&mut self, piece: Piece) {
        if let Some(codec) = &mut self.asked.codec {
            self.run.stream.take(codec.on_piece(piece));
        }
        self.run.count_memory();
    }

    fn judge(&mut self, model: &Model, reply: Reply, usage: Usage) -> Result<Answer, ModelError> {
        let (run, estimate) = (&mut *self.run, self.asked.estimate);
        let reported = reply.usage.is_some_and(|usage| usage.prompt() > 0);
        let expected =
            (estimate as f64 * prefix::scale(&run.transcript.history, model).min(1.0)) as usize;
        // Odd text can feign a cut, and the smaller window would be everyone's.
        let grant = &run.request.grant;
        let is_trusted = grant.caller.is_owner()
            || (grant.caller == Principal::Allowed && run.request.options().typed);
        if reported
            && is_trusted
            && !model.needs_key
            && prefix::was_cut_silently(expected, usage.prompt() as usize)
        {
            shrink_window(run, model, expected, usage.prompt() as usize);
        }
        let window = run.services.models.cache.window(model);
        run.context = Some(WindowUse {
            tokens: usage.prompt() + u64::from(usage.output),
            window,
        });
        let is_same_prompt = run.transcript.history.prompt() == Some(&self.asked.prompt);
        let message = Assistant {
            prompt: if is_same_prompt {
                String::new()
            } else {
                self.asked.prompt.clone()
            },
            api: model.api.clone(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            usage,
            timestamp: clock::now(),
            estimate: if reported { estimate } else { 0 },
            binding: self.asked.binding.clone(),
            ..Assistant::default()
        };
        let reply = match &mut self.asked.codec {
            Some(codec) => codec.finish(reply, &mut |rest| run.stream.take(rest))?,
            None => reply,
        };
        assemble(run, &mut self.asked, reply, message)
    }

    fn failed(&mut self, failure: &ModelError) {
        self.run.stream.retract();
        let attempt = FailedAttempt {
            model: self.asked.model.clone(),
            prompt: self.asked.prompt.clone(),
            problem: mask(&failure.message),
            usage: std::mem::take(&mut self.asked.usage),
        };
        self.run.store_for_people(attempt.body());
        self.asked.bare |= self.run.progress.closing && failure.class == Class::Empty;
    }

    fn shrink_request(
        &mut self,
        model: &Model,
        window: Option<usize>,
        size: Option<usize>,
    ) -> bool {
        let Round { run, asked, .. } = self;
        let history = &run.transcript.history;
        let mut ceiling = history.tokens() * 2 / 3;
        if let (Some(window), Some(real)) = (window, size)
            && real > window
        {
            let scale = real as f64 / (asked.prefix + history.tokens()) as f64;
            ceiling =
                ceiling.min(((window as f64 * 0.75 / scale) as usize).saturating_sub(asked.prefix));
        }
        let ceiling = *asked
            .ceiling
            .insert(ceiling.max(least_tokens(history, run.id)));
        ceiling < history.tokens() || run.services.models.cache.window(model) != asked.window
    }

    fn spent(&mut self, usage: &Usage) {
        self.run.usage.add(usage);
        self.asked.usage = *usage;
    }

    fn notice(&mut self, kind: Notice, message: String) {
        self.run.events.notice(kind, message);
        self.run.store_notices();
    }

    fn tell_owner(&self, topic: &str, message: &str) {
        self.run.tell_owner_once(topic, message);
    }
}

fn filter(run: &Run, plan: &Plan) -> Filter {
    // A client that has turned our tools off may have taught the model calls of its own.
    if run.request.options().mode != RunMode::Agent {
        return Filter::default();
    }
    let names = plan.tools.specs.iter().map(|tool| tool.name.clone());
    Filter::with_tools(names.collect())
}

/// Puts together the message to store, from the filtered text and the calls that may run.
fn assemble(
    run: &mut Run,
    asked: &mut RoundState,
    mut reply: Reply,
    mut message: Assistant,
) -> Result<Answer, ModelError> {
    let said = run.stream.finish(reply.finish);
    replay::mask_thinking(&mut reply);
    message.layout = replay::layout(&mut reply, &said);
    let cut = reply.finish == Finish::Length;
    let lost_call = cut && (said.cut_in_call || !reply.calls.is_empty()) && !run.progress.closing;
    // The closing round has been told already, and its words count whatever follows them.
    if reply.calls.is_empty() && !run.progress.closing {
        let wrote_call =
            said.bad_reply == Some(BadReply::BrokenCall) || !said.written_calls.is_empty();
        asked.bad_reply = if wrote_call && !asked.has_tools {
            Some(BadReply::NoTools)
        } else {
            said.bad_reply
        };
        if let Some(bad_reply) = asked.bad_reply {
            return Err(bad_reply.failure());
        }
    }
    let mut calls = if reply.calls.is_empty() {
        said.written_calls
    } else {
        reply.calls
    };
    calls.retain(|_| !cut && !run.progress.closing);
    let reasoned = !reply.thinking.is_empty() || !said.thought.is_empty();
    if said.text.is_empty() && calls.is_empty() && !lost_call && (cut || !said.silenced) {
        return Err(Class::Empty.failure(match (cut, reasoned) {
            (true, _) => "it reached its output limit before saying anything; raise maxOutputTokens or the window",
            (false, true) => "it gave only reasoning, and no reply",
            (false, false) => "its reply was empty",
        }));
    }
    if let Some(reason) = reply.odd_finish {
        let warning = format!(
            "The model stopped with `{}`, so its reply may be incomplete.",
            mask(&reason)
        );
        run.events.notice(Notice::Warning, warning);
    }
    message.silent = said.silenced && said.text.is_empty();
    message.stop_reason = match () {
        _ if cut => StopReason::Length,
        _ if calls.is_empty() => StopReason::Stop,
        _ => StopReason::ToolUse,
    };
    message.content = reply.thinking;
    message
        .content
        .extend((!said.thought.is_empty()).then(|| Block::thinking(said.thought, None)));
    message
        .content
        .extend((!said.text.is_empty()).then(|| Block::text(said.text)));
    message
        .content
        .extend(calls.into_iter().map(Block::ToolCall));
    Ok(Answer { message, lost_call })
}

fn shrink_window(run: &Run, model: &Model, estimate: usize, reported: usize) {
    run.services
        .models
        .cache
        .suspect_window(model, reported.max(2048));
    let message = format!(
        "{} read only {reported} of about {estimate} prompt tokens, so its server cuts prompts. Later requests will be \
         smaller. Raise its window (OLLAMA_CONTEXT_LENGTH for Ollama) or set contextWindow.",
        model.name
    );
    run.events.notice(Notice::Warning, message);
}
