//! The one way to ask a model: for the loop, a summary or `doctor`. It owns repair, retry,
//! failover and the count of tokens. The attempt is retried, never the run.

use std::sync::Arc;

use super::failover::{self, Next, Tried};
use super::failure::{AttemptError, Class, ModelError, Suspicion};
use super::meter::{Account, check_budget, meters};
use super::wire::{Piece, Reply, RequestBody};
use crate::agent::services::Services;
use crate::agent::tool::tool_set;
use crate::base::{Cancel, Code, Error, Halt, Notice, Usage, fingerprint, text};
use crate::config::{Config, Model, Quirks};

/// Who wants an answer. It knows what to ask and what makes a good reply, and nothing of retries.
pub trait Requester {
    type Answer;

    /// The request for one attempt. A failure here counts as the model's, and is not retried.
    fn question(
        &mut self,
        model: &Arc<Model>,
        quirks: Quirks,
    ) -> Result<ModelRequest, AttemptError>;

    fn on_piece(&mut self, piece: Piece);

    /// The reply has ended, and all its text has been heard.
    fn judge(
        &mut self,
        model: &Model,
        reply: Reply,
        usage: Usage,
    ) -> Result<Self::Answer, ModelError>;

    /// What was heard of this attempt is void.
    fn failed(&mut self, _failure: &ModelError) {}

    /// The request was too long: the window and its real size, where the error names them.
    /// Returns whether the next question will be a smaller one.
    fn shrink_request(&mut self, _: &Model, _window: Option<usize>, _size: Option<usize>) -> bool {
        false
    }

    fn spent(&mut self, _usage: &Usage) {}

    fn notice(&mut self, _kind: Notice, _message: String) {}

    /// For what only the owner can mend. The same `topic` need not be told again.
    fn tell_owner(&self, _topic: &str, _message: &str) {}
}

pub struct ModelRequest {
    pub body: RequestBody,
    /// Our guess at its size, which is booked if the server reports none.
    pub tokens: usize,
}

#[derive(Clone, Copy)]
pub struct CallOptions<'a> {
    pub services: &'a Services,
    pub config: &'a Config,
    pub cancel: &'a Cancel,
    pub account: Account,
    /// Whose daily tokens it also counts against.
    pub person: Option<&'a str>,
    /// The standing work that it is for.
    pub work: Option<&'a str>,
    /// The most retries for each model, where the requester can do without an answer. Repairs are apart.
    pub retries: u32,
}

pub enum CallError {
    Failed(ModelErrors),
    Halted(Halt),
}

/// Each model that was given up on, in order. There is at least one.
pub struct ModelErrors(Vec<(Arc<Model>, ModelError)>);

/// Tries the models of `line` in order. Each that fails goes to the back, for the next call.
pub fn complete<A: Requester>(
    order: CallOptions,
    line: &mut [Arc<Model>],
    requester: &mut A,
) -> Result<A::Answer, CallError> {
    let (cache, mut failures) = (&order.services.models.cache, Vec::new());
    for left in (0..line.len()).rev() {
        let model = Arc::clone(&line[0]);
        let quirks = cache.quirks(&model);
        let failure = match ask_one(order, &model, left > 0, requester) {
            Ok(answer) => {
                cache.set_cooldown(&model, None);
                cache.note_outcome(&model, Ok(()));
                return Ok(answer);
            }
            Err(AttemptError::Halted(halt)) => return Err(CallError::Halted(halt)),
            Err(AttemptError::Failed(failure)) => failure,
        };
        if matches!(failure.class, Class::BadRequest | Class::Repairable(_)) {
            cache.learn_quirks(&model, quirks); // the repairs did not help
        }
        // These say something of one conversation, and nothing of the model.
        if !matches!(failure.class, Class::Refusal | Class::Overflow { .. }) {
            cache.note_outcome(
                &model,
                Err((failure.message.clone(), failure.remedy(&model))),
            );
        }
        if let Some(time) = failover::cooldown(&failure) {
            cache.set_cooldown(&model, Some(time));
        }
        let (name, said) = (&model.name, &failure.message);
        if failure.class == Class::Billing {
            let topic = format!("billing {name} {}", order.config.today());
            requester.tell_owner(&topic, &format!("{name} is out of credit or quota: {said}"));
        }
        line.rotate_left(1);
        let switches = left > 0 && failover::others_may_help(&failure);
        if switches {
            requester.notice(
                Notice::Failover,
                format!("{name} failed ({said}). Trying {}.", line[0].name),
            );
        }
        failures.push((model, failure));
        if !switches {
            break;
        }
    }
    Err(CallError::Failed(ModelErrors(failures)))
}

fn ask_one<A: Requester>(
    order: CallOptions,
    model: &Arc<Model>,
    has_fallback: bool,
    requester: &mut A,
) -> Result<A::Answer, AttemptError> {
    let (models, config, cancel) = (&order.services.models, order.config, order.cancel);
    let (name, mut tried) = (&model.name, Tried::default());
    loop {
        let quirks = models.cache.quirks(model);
        let question = requester.question(model, quirks)?;
        let keyed = models.cache.keyed(model);
        let failure = match attempt(order, &keyed, question, requester) {
            Err(AttemptError::Failed(failure)) => failure,
            ended => return ended,
        };
        requester.failed(&failure);
        let said = &failure.message;
        log::debug!("{name}: {said}");
        if model.api_keys.len() > 1 && failover::is_of_key(&failure) {
            models.cache.pass_over_key(&keyed);
            tried.keys += 1;
            if tried.keys < model.api_keys.len() {
                requester.notice(
                    Notice::Retry,
                    format!("{name} failed ({said}). Trying its next key."),
                );
                continue;
            }
        }
        let first_wait = config.limits.retry_seconds.0;
        match failover::after_failure(&failure, tried, has_fallback, first_wait) {
            Next::Retry(wait) if tried.retries < order.retries => {
                tried.retries += 1;
                let seconds = wait.as_secs_f32();
                requester.notice(
                    Notice::Retry,
                    format!("{name} failed ({said}). Retrying in {seconds:.1} s."),
                );
                // Up to an eighth more, so that sessions that failed together do not return together.
                let share = fingerprint(std::thread::current().id()) % 64;
                cancel.sleep(wait + wait * share as u32 / 512)?;
            }
            Next::Reconnect => tried.repairs += 1,
            Next::Repair(repaired) => {
                tried.repairs += 1;
                if repaired.no_tools && !quirks.no_tools {
                    requester.notice(
                        Notice::Warning,
                        format!("{name} cannot use tools, so it will only chat."),
                    );
                }
                if repaired.no_response_format && !quirks.no_response_format {
                    let warning =
                        format!("{name} refused the request ({said}). Going on without a schema.");
                    requester.notice(Notice::Warning, warning);
                }
                if repaired.no_external_tools && !quirks.no_external_tools {
                    let tools = tool_set::provider().map_or("tools", |provider| provider.title);
                    let warning = format!(
                        "{name} refused the request ({said}). Going on without the {tools}."
                    );
                    requester.notice(Notice::Warning, warning);
                }
                if let Some(cap) = repaired
                    .output_cap
                    .filter(|_| repaired.output_cap != quirks.output_cap)
                {
                    let warning =
                        format!("{name} is now asked for at most {cap} tokens a reply ({said}).");
                    requester.notice(Notice::Warning, warning);
                }
                models.cache.learn_quirks(model, repaired);
            }
            Next::Compact { window, prompt } => {
                if let Some(window) = window {
                    models.cache.suspect_window(model, window);
                }
                if !requester.shrink_request(model, window, prompt) {
                    return Err(failure.into());
                }
                tried.compactions += 1;
            }
            Next::Retry(_) | Next::Switch | Next::GiveUp => {
                return Err(failure.into());
            }
        }
    }
}

fn attempt<A: Requester>(
    order: CallOptions,
    model: &Arc<Model>,
    question: ModelRequest,
    requester: &mut A,
) -> Result<A::Answer, AttemptError> {
    let (models, config, cancel) = (&order.services.models, order.config, order.cancel);
    check_budget(&order, &mut |message| {
        requester.tell_owner(&format!("{message} {}", config.today()), message)
    })?;
    let (mut heard, mut is_billed) = (0, false);
    let outcome = models
        .pool
        .call(model, question.body, cancel, &mut is_billed, &mut |piece| {
            let (Piece::Text(text) | Piece::Reasoning(text)) = &piece;
            heard += text::tokens(text);
            requester.on_piece(piece);
        });
    let mut usage = Usage::default();
    if let Ok(reply) = &outcome {
        usage = reply.usage.unwrap_or_default();
        let calls = reply.calls.iter();
        heard += calls
            .map(|call| text::tokens(call.written_arguments().get()))
            .sum::<usize>();
    }
    // What was not reported is estimated.
    if is_billed && usage.prompt() == 0 {
        usage.input = question.tokens as u32;
    }
    if usage.output == 0 {
        usage.output = heard as u32;
    }
    if usage != Usage::default() {
        meters(&order).for_each(|meter| meter.record(&order, model, &usage));
        requester.spent(&usage);
    }
    Ok(requester.judge(model, outcome?, usage)?)
}

impl ModelErrors {
    /// What the last model said.
    pub fn cause(&self) -> &str {
        self.0.last().map_or("", |(_, failure)| &failure.message)
    }

    /// The model whose failure points most to what the conversation holds, with that failure.
    pub(crate) fn most_suspect(&self) -> Option<(&Model, &ModelError)> {
        let all = self.0.iter().map(|(model, failure)| (&**model, failure));
        all.filter(|(_, failure)| failure.suspicion() > Suspicion::None)
            .max_by_key(|(_, failure)| failure.suspicion())
    }

    /// Each model's name, and its failure with the remedy.
    pub fn advice(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().map(|(model, failure)| {
            let said = failure.message.trim_end_matches('.');
            (
                model.name.as_str(),
                format!("{said}. {}", failure.remedy(model)),
            )
        })
    }

    pub fn error(&self) -> Error {
        let overflowed =
            |(_, failure): &(_, ModelError)| matches!(failure.class, Class::Overflow { .. });
        let (code, lead) = match self.0.last().map(|(_, failure)| failure.class) {
            Some(Class::Refusal) => (Code::Refused, "The model refused."),
            Some(Class::Local) => (Code::Busy, "This machine could not make the request."),
            _ if self.0.iter().all(overflowed) => (
                Code::ContextOverflow,
                "This does not fit in the model's window.",
            ),
            _ => (Code::AllModelsFailed, "No model could answer."),
        };
        let lines = self
            .advice()
            .map(|(name, advice)| format!("\n- {name}: {advice}"));
        code.error(lead.to_owned() + &lines.collect::<String>())
    }
}

impl From<CallError> for Halt {
    fn from(unanswered: CallError) -> Halt {
        match unanswered {
            CallError::Failed(failures) => failures.error().into(),
            CallError::Halted(halt) => halt,
        }
    }
}
