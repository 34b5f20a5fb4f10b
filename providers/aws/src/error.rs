//! AWS's errors in its own words, less what is secret.

use std::error::Error;

use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_types::error::ErrorMetadata;
use subnetctl_core::{CloudError, ErrorKind, root_cause};

/// Every AWS service's errors are of this one type.
pub fn plain<E: ProvideErrorMetadata + Error + 'static>(
    error: SdkError<E, HttpResponse>,
) -> CloudError {
    let Some(status) = error.raw_response().map(|response| response.status().as_u16()) else {
        let kind = if let SdkError::ConstructionFailure(_) = error {
            ErrorKind::Refused
        } else {
            ErrorKind::Interrupted
        };
        return kind.error(format!("AWS cannot be reached: {}", cause(&error)));
    };
    let Some(code) = error.code() else {
        let is_cut_short = matches!(error, SdkError::ResponseError(_));
        let kind = if is_cut_short { ErrorKind::Interrupted } else { ErrorKind::of_status(status) };
        return kind
            .error(format!("AWS's reply (HTTP {status}) cannot be read: {}", root_cause(&error)));
    };
    refusal(status, code, words(error.message()))
}

/// What lies behind an error that wraps a call, such as one of the credential chain.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    let mut chain = std::iter::successors(Some(error), |&error| error.source());
    if let Some(reply) = chain.find_map(|error| error.downcast_ref::<ErrorMetadata>())
        && let Some(code) = reply.code()
    {
        return format!("{} ({code})", words(reply.message()));
    }
    let cause = root_cause(error);
    if cause.contains("UnknownIssuer") {
        return format!("{cause}; if a proxy inspects TLS, name its CA in AWS_CA_BUNDLE");
    }
    cause
}

/// The lines after the first can quote the request, with its session token.
fn words(message: Option<&str>) -> &str {
    let line = message.unwrap_or_default().lines().next().unwrap_or_default();
    let secrets = ["Encoded authorization", "The Canonical String"];
    let end = secrets.into_iter().filter_map(|secret| line.find(secret)).min();
    line[..end.unwrap_or(line.len())].trim_end_matches(['.', ' '])
}

fn refusal(status: u16, code: &str, message: &str) -> CloudError {
    let credentials =
        |advice: &str| ErrorKind::Credentials.error(format!("{advice} ({code}: {message})"));
    let kind = match code {
        "ExpiredToken" | "ExpiredTokenException" => {
            return credentials("the AWS credentials have expired; sign in again");
        }
        "RequestExpired" => {
            return credentials(
                "the AWS credentials have expired; sign in again, or check this machine's clock",
            );
        }
        "SignatureDoesNotMatch" | "InvalidSignatureException" => {
            return credentials(
                "AWS does not accept the credentials; check them, and this machine's clock",
            );
        }
        // A region that is switched off answers in just the same way.
        "AuthFailure" | "InvalidClientTokenId" | "UnrecognizedClientException" => {
            return credentials(
                "AWS does not accept the credentials; check them, and that the account has \
                 enabled the region",
            );
        }
        "RequestLimitExceeded"
        | "Throttling"
        | "ThrottlingException"
        | "TooManyRequestsException" => ErrorKind::Throttled,
        "UnauthorizedOperation" | "AccessDenied" | "AccessDeniedException" | "OptInRequired" => {
            if let Some((_, rest)) = message.split_once("service control policy") {
                return denied_by_policy(rest);
            }
            ErrorKind::Denied
        }
        "InvalidSubnet.Conflict" | "Resource.AlreadyAssociated" => ErrorKind::Conflict,
        _ if code.ends_with(".NotFound") => ErrorKind::NotFound,
        _ => ErrorKind::of_status(status),
    };
    kind.error(format!("{message} ({code})"))
}

/// Names no caller, action or region, so that all that one policy denies reads as one cause.
fn denied_by_policy(rest: &str) -> CloudError {
    let arn = rest.split_whitespace().find(|word| word.contains("/service_control_policy/"));
    let policy = match arn {
        Some(arn) => format!("the service control policy {}", arn.trim_end_matches(['.', ','])),
        None => "a service control policy".into(),
    };
    ErrorKind::DeniedByPolicy.error(format!("{policy} denies access, whatever the role allows"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_service_control_policy_is_a_denial_by_policy() {
        for (reason, kind) in [
            ("with an explicit deny in a service control policy", ErrorKind::DeniedByPolicy),
            ("because no service control policy allows the action", ErrorKind::DeniedByPolicy),
            ("with an explicit deny in an identity-based policy", ErrorKind::Denied),
            ("because no permissions boundary allows the action", ErrorKind::Denied),
        ] {
            for code in ["UnauthorizedOperation", "AccessDenied", "AccessDeniedException"] {
                let message = format!("User: someone is not authorized {reason}");
                assert_eq!(refusal(403, code, &message).kind, kind, "{code} {reason}");
            }
        }
    }
}
