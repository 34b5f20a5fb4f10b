//! A client for one account and region.

use aws_config::SdkConfig;
use aws_sdk_ec2::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_ec2::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_ec2::error::BoxError;
use aws_sdk_ec2::types::Filter;
use subnetctl_core::{Calls, CloudResult, Identity, Site, Target};

use crate::Aws;

/// Every page of a listing: the request, the field with the items, and where they are not
/// `next_token`, the setter and the field of the token.
macro_rules! list {
    ($at:expr, $operation:literal, $request:expr, $items:ident) => {
        list!($at, $operation, $request, $items, set_next_token, next_token)
    };
    ($at:expr, $operation:literal, $request:expr, $items:ident, $set_token:ident, $token:ident) => {
        $at.calls.pages(&$at.target, $operation, |token| async {
            let page = $request.$set_token(token).send().await.map_err($crate::error::plain)?;
            let token = page.$token().map(str::to_owned);
            // Some services' lists are optional, and some are not.
            Ok((Option::<Vec<_>>::from(page.$items).unwrap_or_default(), token))
        })
    };
}

/// One call.
macro_rules! call {
    ($at:expr, $operation:literal, $request:expr) => {
        $at.calls.run(&$at.target, $operation, || async {
            $request.send().await.map_err($crate::error::plain)
        })
    };
}

pub struct Regional<'a> {
    pub calls: &'a Calls,
    pub target: Target,
    pub config: SdkConfig,
    pub ec2: aws_sdk_ec2::Client,
}

impl Aws {
    pub(crate) async fn reading(&self, site: &Site) -> CloudResult<Regional<'_>> {
        self.regional(site, &site.account.read).await
    }

    pub(crate) async fn regional(
        &self,
        site: &Site,
        identity: &Identity,
    ) -> CloudResult<Regional<'_>> {
        let (session, _) = self.sessions.of(site, identity).await?;
        let config = site
            .target
            .region
            .as_ref()
            .map_or_else(|| session.at_home().clone(), |region| session.in_region(region));
        let ec2 = aws_sdk_ec2::Client::from_conf(
            aws_sdk_ec2::config::Builder::from(&config).interceptor(WholeReply).build(),
        );
        Ok(Regional { calls: &self.calls, target: site.target.clone(), config, ec2 })
    }
}

pub fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

/// The SDK reads XML that stops halfway as a shorter list.
#[derive(Debug)]
struct WholeReply;

impl Intercept for WholeReply {
    fn name(&self) -> &'static str {
        "WholeReply"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let is_success = context.output_or_error().is_ok();
        match context.response().body().bytes().map(<[u8]>::trim_ascii_end) {
            Some(xml) if is_success && !xml.ends_with(b"Response>") => {
                Err("the XML stops halfway".into())
            }
            _ => Ok(()),
        }
    }
}
