use std::sync::Arc;

use async_trait::async_trait;
use subnetctl_core::events::{EventSource, Message};
use subnetctl_core::{Calls, CloudResult, Target};

use crate::Aws;
use crate::partition::queue_region;
use crate::session::caller_target;

struct Queue {
    aws: Aws,
    calls: Arc<Calls>,
    target: Target,
    url: String,
}

impl Aws {
    /// An SQS queue, read with the caller's own credentials.
    pub fn queue(&self, url: &str) -> Arc<dyn EventSource> {
        Arc::new(Queue {
            aws: self.clone(),
            calls: Arc::clone(&self.calls),
            target: caller_target(),
            url: url.into(),
        })
    }
}

impl Queue {
    async fn client(&self) -> CloudResult<aws_sdk_sqs::Client> {
        let region = queue_region(&self.url);
        let session = self.aws.sessions.own(None, region.unwrap_or_default()).await?;
        let config = session.in_region(region.unwrap_or(session.home_region()));
        Ok(aws_sdk_sqs::Client::new(&config))
    }
}

#[async_trait]
impl EventSource for Queue {
    async fn receive(&self) -> CloudResult<Vec<Message>> {
        let wait = (self.calls.timeout().as_secs() / 2).min(20) as i32;
        let request = self
            .client()
            .await?
            .receive_message()
            .queue_url(&self.url)
            .max_number_of_messages(10)
            .wait_time_seconds(wait);
        let messages =
            call!(self, "ReceiveMessage", request.clone()).await?.messages.into_iter().flatten();
        let message = |it: aws_sdk_sqs::types::Message| {
            Some(Message {
                id: it.message_id?,
                receipt: it.receipt_handle?,
                body: it.body.unwrap_or_default().into(),
            })
        };
        Ok(messages.filter_map(message).collect())
    }

    async fn acknowledge(&self, messages: &[Message]) -> CloudResult<()> {
        let request = self.client().await?.delete_message().queue_url(&self.url);
        for message in messages {
            call!(self, "DeleteMessage", request.clone().receipt_handle(&message.receipt)).await?;
        }
        Ok(())
    }
}
