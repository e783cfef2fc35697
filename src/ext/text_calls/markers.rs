//! How a written call may begin, for the filter that watches a model's text.

use peacrab::agent::{Marker, MarkerRole};

use super::wrapping::CLOSERS;

/// As `Marker::fit` sees them: without space, and in double quotes.
const JSON_STARTS: &[&str] = &[
    r#"{"name":"#,
    r#"{"tool":"#,
    r#"{"tool_name":"#,
    r#"{"function":"#,
    r#"{"type":"function""#,
    r#"{"arguments":"#,
    r#"{"parameters":"#,
];

pub fn of_calls(tools: &[String]) -> Vec<Marker> {
    let mut markers: Vec<_> = super::marks()
        .map(|mark| Marker::new(mark, MarkerRole::Call))
        .collect();
    markers.extend(
        CLOSERS
            .iter()
            .map(|mark| Marker::new(*mark, MarkerRole::Noise)),
    );
    for start in JSON_STARTS {
        markers.push(Marker::new(*start, MarkerRole::BareJson));
        markers.push(Marker::new(format!("[{start}"), MarkerRole::BareJson));
    }
    for tool in tools {
        markers.push(Marker::new(format!("{tool}("), MarkerRole::BareName));
        markers.push(Marker::new(format!("[{tool}("), MarkerRole::BareName));
        // What is left of Mistral's and Gemma's forms where a server drops special tokens.
        markers.push(Marker::new(format!("{tool}{{"), MarkerRole::BareName));
        markers.push(Marker::new(format!("call:{tool}{{"), MarkerRole::BareName));
    }
    markers
}
