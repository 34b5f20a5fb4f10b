use aws_sdk_organizations::error::ProvideErrorMetadata;
use aws_sdk_organizations::types::{Account as Member, AccountState};
use subnetctl_core::{Account, Calls, CloudResult, Directory, ErrorKind, Target, required};

use crate::Aws;
use crate::error::plain;
use crate::session::caller_target;

/// AWS allows a thousand; more means that the units form a circle.
const MAX_UNITS: usize = 10_000;

struct Caller<'a> {
    calls: &'a Calls,
    target: Target,
}

impl Aws {
    /// Whether the caller is in an organization, and may list its accounts.
    pub(crate) async fn can_list_organization(&self) -> CloudResult<bool> {
        let session = self.sessions.own(None, "").await?;
        let client = aws_sdk_organizations::Client::new(session.at_home());
        let attempt = || async {
            match client.list_accounts().max_results(1).send().await {
                Ok(_) => Ok(true),
                Err(error) if error.code() == Some("AWSOrganizationsNotInUseException") => {
                    Ok(false)
                }
                Err(error) => Err(plain(error)),
            }
        };
        match self.calls.run(&caller_target(), "ListAccounts", attempt).await {
            Err(error) if error.is_denial() => Ok(false),
            listed => listed,
        }
    }

    pub(crate) async fn organization_members(
        &self,
        directory: &Directory,
    ) -> CloudResult<Vec<Account>> {
        let hint = directory.member.regions.iter().flatten().next().map_or("", String::as_str);
        let (session, caller) = self.sessions.any(&directory.list_as, hint).await?;
        let client = aws_sdk_organizations::Client::new(session.at_home());
        let at = Caller { calls: &self.calls, target: caller_target() };

        let mut members = Vec::new();
        if directory.roots.is_empty() {
            members = list!(at, "ListAccounts", client.list_accounts(), accounts).await?;
        }
        let mut units = directory.roots.clone();
        for _ in 0..MAX_UNITS {
            let Some(unit) = units.pop() else { break };
            members.extend(
                list!(
                    at,
                    "ListAccountsForParent",
                    client.list_accounts_for_parent().parent_id(&unit),
                    accounts
                )
                .await?,
            );
            let request = client.list_organizational_units_for_parent().parent_id(&unit);
            let children = list!(
                at,
                "ListOrganizationalUnitsForParent",
                request.clone(),
                organizational_units
            )
            .await?;
            units.extend(children.into_iter().filter_map(|child| child.id));
        }
        if !units.is_empty() {
            return Err(ErrorKind::Malformed.error("the organization's units never end"));
        }

        let partition = caller.split(':').nth(1).unwrap_or("aws");
        let account = |member: &Member| {
            let id = required(member.id(), "an account's id")?;
            let mut account = directory.named_member(id, member.name());
            for role in std::iter::once(&mut account.read)
                .chain(&mut account.write)
                .flat_map(|it| &mut it.principal)
            {
                *role = format!("arn:{partition}:iam::{}:role/{role}", account.id);
            }
            Ok(account)
        };
        members.iter().filter(|member| is_active(member)).map(account).collect()
    }
}

/// `Status` is retired in favour of `State`, and a reply can have either.
#[allow(deprecated)]
fn is_active(member: &Member) -> bool {
    match member.state() {
        Some(state) => *state == AccountState::Active,
        None => member.status().is_none_or(|status| status.as_str() == "ACTIVE"),
    }
}
