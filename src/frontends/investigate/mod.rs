//! Lets a language model answer a question by calling read-only tools.

mod model;

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc::Sender;

pub use self::model::Model;
use super::tools::{self, Definition, INSTRUCTIONS, Tools};
use crate::engine::Engine;
use crate::support::error::{Error, Result};
use crate::support::text::printable;

const MAX_QUESTION_CHARS: usize = 2000;
const MAX_TURNS: usize = 12;
const MAX_CALLS_A_TURN: usize = 8;
const MAX_TIME: Duration = Duration::from_mins(5);

pub fn check_question(question: &str) -> Result<()> {
    let fault = if question.trim().is_empty() {
        "is empty".to_owned()
    } else if question.chars().count() > MAX_QUESTION_CHARS {
        format!("is longer than {MAX_QUESTION_CHARS} characters")
    } else if question.contains(char::is_control) {
        "holds control characters".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::hinted(format!("the question {fault}"), "ask it in one plain line"))
}

/// Sends the answer to `out` as it comes, with a line for each tool call. Ends when `out` closes.
pub async fn investigate(
    engine: Engine,
    model: &Model,
    question: &str,
    out: &Sender<String>,
) -> Result<()> {
    let too_long =
        |_| Error::hinted(format!("there was no answer in {MAX_TIME:?}"), "ask something narrower");
    let answered = tokio::time::timeout(MAX_TIME, converse(engine, model, question, out));
    tokio::select! {
        ended = answered => ended.map_err(too_long)?,
        () = out.closed() => Err(Error::ClosedPipe),
    }
}

async fn converse(
    engine: Engine,
    model: &Model,
    question: &str,
    out: &Sender<String>,
) -> Result<()> {
    let say = async |text: String| out.send(text).await.map_err(|_| Error::ClosedPipe);
    let tools = Tools::new(Arc::new(engine));
    let function = |Definition { name, description, parameters }| json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}});
    let functions = tools::definitions().into_iter().map(function).collect();
    let mut messages = vec![
        json!({"role": "system", "content": INSTRUCTIONS}),
        json!({"role": "user", "content": question}),
    ];
    for _ in 0..MAX_TURNS {
        let reply = model.reply(&messages, &functions, out).await?;
        if !reply.text.is_empty() && !reply.text.ends_with('\n') {
            say("\n".into()).await?;
        }
        if reply.calls.is_empty() {
            return reply.conclusion();
        }
        messages.push(reply.as_message());
        for (at, call) in reply.calls.iter().enumerate() {
            let result = match at {
                ..MAX_CALLS_A_TURN => tools.call(&call.name, &call.arguments).await,
                _ => Err(Error::new(format!("at most {MAX_CALLS_A_TURN} tools are run a turn"))),
            };
            let (outcome, content) =
                result.unwrap_or_else(|error| (format!("failed: {error}"), tools::failure(&error)));
            let shown: String =
                format!("{} {}", call.name, call.arguments).chars().take(300).collect();
            say(format!("[tool] {} -> {}\n", printable(shown.trim_end()), printable(&outcome)))
                .await?;
            messages.push(
                json!({"role": "tool", "tool_call_id": call.id, "content": content.to_string()}),
            );
        }
    }
    Err(Error::hinted(
        format!("there was no answer after {MAX_TURNS} turns"),
        "ask something narrower",
    ))
}
