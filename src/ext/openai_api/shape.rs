//! What an OpenAI client demands of the reply: `response_format` and `stop`. Any model may be
//! behind the agent, so it is asked in words, and its reply is checked here.

use peacrab::agent::model::weight;
use peacrab::base::{Code, Result, invalid};
use peacrab::limits::{JSON_STARTS, JSON_VALUES};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::limits::STOP_SEQUENCES;
use super::schema::{misfit, unsupported};

#[derive(Deserialize)]
pub struct ResponseFormat {
    r#type: String,
    json_schema: Option<NamedSchema>,
}

#[derive(Deserialize)]
struct NamedSchema {
    description: Option<String>,
    schema: Option<Box<RawValue>>,
}

pub struct ReplyShape {
    schema: Option<Value>,
    stop: Vec<String>,
    /// For the system prompt.
    pub instruction: Option<String>,
}

impl ReplyShape {
    pub fn new(format: Option<&ResponseFormat>, mut stop: Vec<String>) -> Result<ReplyShape> {
        if stop.len() > STOP_SEQUENCES {
            return Err(invalid(format!(
                "`stop` may have {STOP_SEQUENCES} sequences."
            )));
        }
        stop.retain(|sequence| !sequence.is_empty());
        let (schema, wanted) = match format
            .map(|format| (format.r#type.as_str(), &format.json_schema))
        {
            None | Some(("text", _)) => {
                return Ok(ReplyShape {
                    schema: None,
                    stop,
                    instruction: None,
                });
            }
            Some(("json_object", _)) => (json!({"type": "object"}), "one JSON object".to_owned()),
            Some((
                "json_schema",
                Some(NamedSchema {
                    description,
                    schema: Some(schema),
                }),
            )) => {
                let about = description.as_deref().unwrap_or("");
                (
                    checkable(schema)?,
                    format!("JSON that fits this schema: {schema}\n{about}"),
                )
            }
            Some(_) => {
                return Err(invalid(
                    "`response_format` must be text, json_object, or json_schema with a schema.",
                ));
            }
        };
        let instruction =
            format!("A program reads your final reply. Write no other words in it, only {wanted}");
        Ok(ReplyShape {
            schema: Some(schema),
            stop,
            instruction: Some(instruction),
        })
    }

    /// Nothing is demanded, so text can be passed on as it comes.
    pub fn is_unconstrained(&self) -> bool {
        self.schema.is_none() && self.stop.is_empty()
    }

    pub fn apply<'a>(&self, reply: &'a str) -> Result<&'a str> {
        let end = self
            .stop
            .iter()
            .filter_map(|sequence| reply.find(sequence))
            .min();
        let reply = reply.split_at(end.unwrap_or(reply.len())).0;
        let Some(schema) = &self.schema else {
            return Ok(reply);
        };
        let problem = match last_json(reply) {
            None => "it is not JSON".to_owned(),
            Some((written, value)) => match misfit(schema, &value) {
                None => return Ok(written),
                Some(problem) => problem,
            },
        };
        Err(Code::AllModelsFailed.error(format!(
            "The agent ran, but its reply does not fit `response_format`: {problem}. Ask again, or use a more able model."
        )))
    }
}

fn checkable(schema: &RawValue) -> Result<Value> {
    let schema: Option<Value> = serde_json::from_str(schema.get()).ok();
    let schema = schema
        .filter(Value::is_object)
        .ok_or_else(|| invalid("The schema of `response_format` must be an object."))?;
    match unsupported(&schema) {
        Some(keyword) => Err(invalid(format!(
            "peacrab cannot hold a reply to `{keyword}` in `response_format`. Remove it from the schema."
        ))),
        None => Ok(schema),
    }
}

/// The JSON that a reply ends with. Before it may stand a code fence, or what was said between tool calls.
fn last_json(reply: &str) -> Option<(&str, Value)> {
    let reply = reply.trim_end().trim_end_matches("```");
    let starts = reply
        .rmatch_indices('\n')
        .map(|(at, _)| reply.split_at(at + 1).1);
    let starts = starts
        .filter(|rest| rest.starts_with(['{', '[']))
        .take(JSON_STARTS);
    std::iter::once(reply).chain(starts).find_map(|rest| {
        if weight(rest) > JSON_VALUES {
            return None;
        }
        Some((rest.trim(), serde_json::from_str(rest).ok()?))
    })
}
