//! How every cloud's buckets are reached.

use std::sync::Arc;
use std::time::Duration;

use object_store::{ClientOptions, ObjectStore, RetryConfig};

use crate::{Calls, CloudError, CloudResult, ErrorKind, root_cause};

/// Plain HTTP is allowed only to an endpoint that the environment names that way.
pub fn client_options(calls: &Calls, endpoint: Option<&str>) -> ClientOptions {
    let is_plain = endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"));
    ClientOptions::new().with_timeout(calls.timeout()).with_allow_http(is_plain)
}

/// object_store's default would go on for three minutes.
pub fn retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() }
}

pub fn built(store: object_store::Result<impl ObjectStore>) -> CloudResult<Arc<dyn ObjectStore>> {
    Ok(Arc::new(store.map_err(|error| ErrorKind::Refused.error(error.to_string()))?))
}

pub fn without_credentials(error: CloudError) -> object_store::Error {
    object_store::Error::Generic { store: "credentials", source: error.into() }
}

/// Why a request failed, in the cloud's own words where it gave any.
pub fn cause(error: &object_store::Error) -> String {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    match (error, words(&error.to_string())) {
        (NotFound { .. }, _) => "the bucket does not exist".into(),
        (PermissionDenied { .. } | Unauthenticated { .. }, Some(words)) => {
            format!("access is denied: {words}")
        }
        (PermissionDenied { .. } | Unauthenticated { .. }, None) => "access is denied".into(),
        (_, Some(words)) => words,
        (_, None) => root_cause(error),
    }
}

/// The message and the code of an XML error. Its other elements can quote the session token.
fn words(reply: &str) -> Option<String> {
    let element = |name: &str| {
        let (_, rest) = reply.split_once(&format!("<{name}>"))?;
        rest.split(['<', '\n']).next()
    };
    Some(format!("{} ({})", element("Message")?.trim_end_matches('.'), element("Code")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_its_message_and_nothing_that_it_quotes() {
        let reply = "400: <?xml version=\"1.0\"?>\n<Error><Code>ExpiredToken</Code><Message>The \
                     provided token has expired.</Message><Token-0>secret</Token-0></Error>";
        let error = object_store::Error::Generic { store: "S3", source: reply.into() };
        assert_eq!(cause(&error), "The provided token has expired (ExpiredToken)");
    }
}
