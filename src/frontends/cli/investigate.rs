use tokio::sync::mpsc;

use super::{Exit, Invocation, console};
use crate::engine::{Reach, Settings};
use crate::frontends::investigate::{Model, check_question, investigate};
use crate::support::error::Result;

/// Let a language model answer a question, with read-only tools
///
/// SUBNETCTL_LLM_URL, SUBNETCTL_LLM_MODEL and SUBNETCTL_LLM_API_KEY name a server that speaks
/// OpenAI's chat completions protocol.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl investigate \"why is eu-west-1 running out of addresses?\"")]
pub struct Args {
    /// The question, in one line
    question: String,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        check_question(&self.question)?;
        let model = Model::from_environment()?;
        let settings = Settings { reach: Reach::Narrowed, ..invocation.settings.clone() };
        let engine = invocation.open_with(invocation.scope()?, &settings)?;
        let (sender, mut receiver) = mpsc::channel::<String>(64);
        let work = async move { investigate(engine, &model, &self.question, &sender).await };
        let print = async move {
            let mut last = "\n".to_owned();
            while let Some(text) = receiver.recv().await {
                console::print(&text)?;
                last = text;
            }
            console::print(if last.ends_with('\n') { "" } else { "\n" })
        };
        let (answered, printed) = tokio::join!(work, print);
        printed.and(answered).map(|()| Exit::Done)
    }
}
