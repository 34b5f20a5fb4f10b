//! Change events and audit records, as each cloud words them.

use std::collections::BTreeSet;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::{CloudResult, Creator, Provider, Target};

/// A queue of change events.
#[async_trait]
pub trait EventSource: Send + Sync {
    /// Waits a while for messages; none is a normal answer.
    async fn receive(&self) -> CloudResult<Vec<Message>>;

    async fn acknowledge(&self, messages: &[Message]) -> CloudResult<()>;
}

#[derive(Debug)]
pub struct Message {
    pub id: String,
    pub receipt: String,
    pub body: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Changed {
        target: Target,
        /// The id of what the call made, and who made it.
        created: Option<(String, Creator)>,
    },
    /// A failed call, or one about another kind of resource.
    Ignored,
    Malformed,
}

/// The events in the body of a message.
pub fn parse(provider: Provider, body: &[u8]) -> Vec<Event> {
    let from_base64 = || serde_json::from_slice(&STANDARD.decode(body.trim_ascii()).ok()?).ok();
    let records = match serde_json::from_slice(body).ok().or_else(from_base64) {
        Some(Value::Array(records)) => records,
        Some(record) => vec![record],
        None => return vec![Event::Malformed],
    };
    let read = match provider {
        Provider::Aws => event_bridge,
        Provider::Gcp => audit_log,
        Provider::Azure => event_grid,
    };
    records.iter().map(|record| read(record).unwrap_or(Event::Malformed)).collect()
}

fn text<'a>(record: &'a Value, pointer: &str) -> Option<&'a str> {
    record.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

fn event_bridge(record: &Value) -> Option<Event> {
    let source = text(record, "/source")?;
    let detail = record.get("detail")?;
    let ("aws.ec2", Some(call)) = (source, text(detail, "/eventName")) else {
        return Some(Event::Ignored);
    };
    if text(detail, "/errorCode").is_some() || !changes_inventory(call, detail) {
        return Some(Event::Ignored);
    }
    let target =
        Target::holding(Provider::Aws, text(record, "/account")?, text(record, "/region")?);
    Some(Event::Changed { target, created: cloud_trail_creation(detail) })
}

fn changes_inventory(call: &str, detail: &Value) -> bool {
    const VERBS: [&str; 8] =
        ["Create", "Delete", "Modify", "Associate", "Disassociate", "Replace", "Accept", "Reject"];
    const NOUNS: [&str; 13] = [
        "Vpc",
        "DefaultVpc",
        "VpcCidrBlock",
        "Subnet",
        "DefaultSubnet",
        "SubnetCidrBlock",
        "SubnetAttribute",
        "SubnetCidrReservation",
        "Route",
        "RouteTable",
        "RouteTableAssociation",
        "VpcPeeringConnection",
        "TransitGatewayVpcAttachment",
    ];
    match VERBS.iter().find_map(|verb| call.strip_prefix(verb)) {
        Some("Tags") => {
            let items = detail.pointer("/requestParameters/resourcesSet/items");
            let items = items.and_then(Value::as_array).into_iter().flatten();
            let mut ids = items.filter_map(|item| text(item, "/resourceId"));
            ids.any(|id| id.starts_with("vpc-") || id.starts_with("subnet-"))
        }
        Some(noun) => NOUNS.contains(&noun),
        None => false,
    }
}

/// What a CloudTrail record says was made, and by whom.
pub fn cloud_trail_creation(record: &Value) -> Option<(String, Creator)> {
    let id = match text(record, "/eventName")? {
        "CreateSubnet" | "CreateDefaultSubnet" => {
            text(record, "/responseElements/subnet/subnetId")?
        }
        "CreateVpc" | "CreateDefaultVpc" => text(record, "/responseElements/vpc/vpcId")?,
        _ => return None,
    };
    let principal = ["/userIdentity/arn", "/userIdentity/invokedBy", "/userIdentity/principalId"];
    let creator = Creator {
        principal: principal.iter().find_map(|pointer| text(record, pointer))?.into(),
        user_agent: text(record, "/userAgent").map(Into::into),
    };
    Some((id.into(), creator))
}

fn audit_log(record: &Value) -> Option<Event> {
    let method = text(record, "/protoPayload/methodName")?;
    let about: BTreeSet<_> = method.split('.').collect();
    let relevant = ["networks", "subnetworks", "globalAddresses", "routes", "TagBindings"];
    if audited_call_failed(record) || !relevant.iter().any(|kind| about.contains(kind)) {
        return Some(Event::Ignored);
    }
    let resource = text(record, "/protoPayload/resourceName")?;
    if about.contains("TagBindings") && !resource.contains("networks") {
        return Some(Event::Ignored);
    }
    let project = text(record, "/resource/labels/project_id")
        .or_else(|| resource.split_once("projects/")?.1.split('/').next())?;
    let target = Target { provider: Provider::Gcp, account: project.into(), region: None };
    // An insert's first entry is written before it is known whether the insert works.
    let is = |flag| record.pointer(flag) == Some(&Value::Bool(true));
    let has_ended = is("/operation/last") || !is("/operation/first");
    let created = if has_ended { audit_log_creation(record) } else { None };
    Some(Event::Changed { target, created })
}

pub fn audited_call_failed(record: &Value) -> bool {
    record.pointer("/protoPayload/status/code").is_some_and(|code| code != 0)
}

/// What a Cloud Audit Logs entry says was made, and by whom.
pub fn audit_log_creation(record: &Value) -> Option<(String, Creator)> {
    let call = record.get("protoPayload")?;
    if !text(call, "/methodName")?.ends_with("networks.insert") || audited_call_failed(record) {
        return None;
    }
    let creator = Creator {
        principal: text(call, "/authenticationInfo/principalEmail")
            .or_else(|| text(call, "/authenticationInfo/principalSubject"))?
            .into(),
        user_agent: text(call, "/requestMetadata/callerSuppliedUserAgent").map(Into::into),
    };
    Some((text(call, "/resourceName")?.into(), creator))
}

fn event_grid(record: &Value) -> Option<Event> {
    // Event Grid's own schema, or CloudEvents.
    let kind = text(record, "/eventType").or_else(|| text(record, "/type"))?;
    let subject = text(record, "/data/resourceUri").or_else(|| text(record, "/subject"));
    let subject = subject.unwrap_or_default().to_ascii_lowercase();
    if !kind.ends_with("Success") || !subject.contains("/microsoft.network/virtualnetworks/") {
        return Some(Event::Ignored);
    }
    let subscription = subject.strip_prefix("/subscriptions/")?.split('/').next()?;
    let target = Target { provider: Provider::Azure, account: subscription.into(), region: None };
    // A write event covers creation and update alike, so its caller is nobody's creator.
    Some(Event::Changed { target, created: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(provider: Provider, record: &Value) -> Vec<Event> {
        parse(provider, record.to_string().as_bytes())
    }

    #[test]
    fn a_created_subnet_names_its_target_and_creator() {
        let mut event = json!({"source": "aws.ec2", "account": "1", "region": "eu-west-1", "detail": {
            "eventName": "CreateSubnet",
            "userIdentity": {"arn": "arn:aws:iam::1:user/ci"},
            "responseElements": {"subnet": {"subnetId": "subnet-1"}},
        }});
        let creator = Creator { principal: "arn:aws:iam::1:user/ci".into(), user_agent: None };
        let target = Target::holding(Provider::Aws, "1", "eu-west-1");
        let created = Some(("subnet-1".into(), creator));
        assert_eq!(parsed(Provider::Aws, &event), [Event::Changed { target, created }]);

        event["detail"]["errorCode"] = json!("Client.UnauthorizedOperation");
        assert_eq!(parsed(Provider::Aws, &event), [Event::Ignored]);
    }

    #[test]
    fn event_grid_comes_plain_or_in_base64() {
        let event = json!({
            "eventType": "Microsoft.Resources.ResourceWriteSuccess",
            "subject": "/subscriptions/AB/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v",
        });
        let target = Target::holding(Provider::Azure, "ab", "");
        let expected = [Event::Changed { target, created: None }];
        assert_eq!(parsed(Provider::Azure, &event), expected);
        assert_eq!(parse(Provider::Azure, STANDARD.encode(event.to_string()).as_bytes()), expected);
    }

    #[test]
    fn anything_else_is_malformed() {
        for provider in Provider::ALL {
            for body in [&b"{"[..], b"7", b"{}", b"\xff"] {
                assert_eq!(parse(provider, body), [Event::Malformed]);
            }
        }
    }
}
