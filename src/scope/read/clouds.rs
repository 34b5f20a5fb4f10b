//! `[aws]`, `[gcp]` and `[azure]`. Ids and regions end up in URLs, so each is held to its form.

use std::collections::HashSet;
use std::sync::Arc;

use subnetctl_core::{Account, CloudSettings, Directory, Identity, Invalid, Provider, Secret};

use super::table::TomlTable;
use crate::scope::ids::is_aws_account;
use crate::scope::keys::declaration::{ScopeKey, ValueKind};
use crate::scope::keys::kinds::{AllOr, Word};
use crate::scope::keys::{
    account, aws, aws_account, aws_organization, azure, azure_subscription, azure_tenant, cloud,
    gcp, gcp_organization, gcp_project, identity, root, tag_keys,
};
use crate::scope::{account_of_any_cloud, check_settable, region_of_any_cloud};

pub fn settings(top: &TomlTable<'_>, provider: Provider) -> CloudSettings {
    let (own_key, accounts_key, directory_key) = match provider {
        Provider::Aws => (root::aws, aws::accounts, aws::organization),
        Provider::Gcp => (root::gcp, gcp::projects, gcp::organization),
        Provider::Azure => (root::azure, azure::subscriptions, azure::tenant),
    };
    let table = top.table(own_key);
    let mut settings = CloudSettings::new(provider);
    settings.select = table.or_default(cloud::select);
    settings.azure_environment = table.get(azure::cloud).unwrap_or(settings.azure_environment);
    settings.creates_tag_values = table.or_default(gcp::create_tag_values);
    let tag_key = |key: &str| {
        check_settable(key)?;
        provider.check_tag(key, "a").map_err(Invalid::new)?;
        Ok(key.to_owned())
    };
    let (given, chosen) = (table.table(cloud::tag_keys), &mut settings.tag_keys);
    for (key, slot) in [
        (tag_keys::owner, &mut chosen.owner),
        (tag_keys::env, &mut chosen.env),
        (tag_keys::tier, &mut chosen.tier),
    ] {
        if let Some(keys) = given.parse_each(key, tag_key) {
            *slot = keys;
        }
    }

    let regions = regions(&table, cloud::regions, provider);
    let template = Account { provider, regions, ..Account::default() };
    let listed = table.tables(accounts_key);
    let accounts = match provider {
        Provider::Aws => accounts(&listed, aws_account::id, &template),
        Provider::Gcp => accounts(&listed, gcp_project::id, &template),
        Provider::Azure => accounts(&listed, azure_subscription::id, &template),
    };
    let members = table.table(directory_key);
    let directory = members.exists().then(|| directory(&members, template));
    CloudSettings { accounts, directory, ..settings }
}

fn regions(
    table: &TomlTable<'_>,
    key: &ScopeKey<AllOr<Word>>,
    provider: Provider,
) -> Option<Vec<String>> {
    let mut regions = table.parse_each(key, |text| region(provider, text))?;
    regions.sort();
    regions.dedup();
    Some(regions)
}

pub fn region(provider: Provider, text: &str) -> Result<String, Invalid> {
    let example = match provider {
        Provider::Aws => "write it like eu-central-1",
        Provider::Gcp => "write it like europe-west3",
        Provider::Azure => "write it like westeurope",
    };
    let region = region_of_any_cloud(text);
    let numbered = region.ends_with(|c: char| c.is_ascii_digit()) && region.contains('-');
    let valid = made_of(&region, "-") && (numbered || provider == Provider::Azure);
    valid.then_some(region).ok_or_else(|| is_not(text, "a region", example))
}

fn accounts(
    tables: &[TomlTable<'_>],
    id_key: &ScopeKey<impl ValueKind<Output = String>>,
    template: &Account,
) -> Vec<Arc<Account>> {
    let mut seen = HashSet::new();
    let read = |table: &TomlTable<'_>| {
        let id = table.parse(id_key, |id| account_id(template.provider, id));
        if let Some(id) = id.as_ref().filter(|id| !seen.insert(id.to_string())) {
            table.error_at(id_key, format!("{id} is listed twice"), "merge the two entries");
        }
        Arc::new(listed_account(table, id.unwrap_or_default(), template))
    };
    tables.iter().map(read).collect()
}

fn listed_account(table: &TomlTable<'_>, id: String, template: &Account) -> Account {
    let provider = template.provider;
    let role = |arn: &str| match role_account(arn)? {
        owner if owner == id || id.is_empty() => Ok(arn.to_owned()),
        owner => Err(Invalid::hinted(
            format!("this role is in account {owner}, not {id}"),
            "correct one of the two",
        )),
    };
    let roles = [aws_account::role_arn, aws_account::write_role_arn];
    let (read, write) = identities(table, roles.map(|key| table.parse(key, role)));
    let group = |name: &str| word_of(name, "-_.()", "a resource group's name");
    let resource_groups =
        table.parse_each(azure_subscription::resource_groups, group).unwrap_or_default();
    let regions = match table.has(account::regions) {
        true => regions(table, account::regions, provider),
        false => template.regions.clone(),
    };
    Account { provider, id, name: table.get(account::name), regions, resource_groups, read, write }
}

fn directory(table: &TomlTable<'_>, template: Account) -> Directory {
    let provider = template.provider;
    let roles = [aws_organization::role_name, aws_organization::write_role_name];
    let (mut read, mut write) = identities(table, roles.map(|key| table.parse(key, role_name)));
    let (roots, list_as) = match provider {
        Provider::Aws => {
            let unit = |id: &str| word_of(id, "-", "the id of an organizational unit");
            let role = |arn: &str| role_account(arn).map(|_| arn.to_owned());
            let principal = table.parse(aws_organization::list_role_arn, role);
            (
                table.parse_each(aws_organization::units, unit),
                Identity { principal, ..read.clone() },
            )
        }
        Provider::Gcp => {
            if !table.has_any(&[gcp_organization::id, gcp_organization::folders]) {
                table.error("there is nowhere to look for projects", "add `id` or `folders`");
            }
            let whole = table.parse(gcp_organization::id, |id| numbered("organizations", id));
            let folders = table.parse_each(gcp_organization::folders, |id| numbered("folders", id));
            (folders.or(whole.map(|id| vec![id])), read.clone())
        }
        Provider::Azure => {
            table.at_most_one_of(&[azure_tenant::id, identity::tenant_id]);
            if let Some(tenant) = table.parse(azure_tenant::id, tenant) {
                for who in write.iter_mut().chain([&mut read]) {
                    who.tenant = Some(tenant.clone());
                }
            }
            (None, read.clone())
        }
    };
    let exclude = table.parse_each(account::exclude, |id| account_id(provider, id));
    Directory {
        roots: roots.unwrap_or_default(),
        list_as,
        exclude: exclude.unwrap_or_default(),
        member: Account { read, write, ..template },
    }
}

/// The read identity, and the write identity if the table gives one. A table has the keys of one
/// cloud only.
fn identities(
    table: &TomlTable<'_>,
    [read_role, write_role]: [Option<String>; 2],
) -> (Identity, Option<Identity>) {
    let reader = read_role
        .or(table.parse(identity::service_account, service_account))
        .or(table.parse(identity::client_id, guid));
    let writer = write_role
        .or(table.parse(identity::write_service_account, service_account))
        .or(table.parse(identity::write_client_id, guid));
    table.at_most_one_of(&[identity::external_id, identity::external_id_env]);
    let variable = table.parse(identity::external_id_env, variable_name);
    let given = table.get(identity::external_id);
    let read = Identity {
        principal: reader,
        profile: table.get(identity::profile),
        tenant: table.parse(identity::tenant_id, tenant),
        external_id: given.map(Secret::Given).or(variable.map(Secret::FromEnvironment)),
    };
    let write = match (writer, table.get(identity::writable)) {
        (Some(_), Some(false)) => {
            let cause = "`writable = false` contradicts the write identity";
            table.error_at(identity::writable, cause, "remove one of them");
            None
        }
        (Some(principal), _) => Some(Identity { principal: Some(principal), ..read.clone() }),
        (None, writable) => writable.unwrap_or_default().then(|| read.clone()),
    };
    (read, write)
}

pub fn service_account(text: &str) -> Result<String, Invalid> {
    let address = word_of(text, "-_.@", "a service account's address")?;
    let hint = "write it like NAME@PROJECT.iam.gserviceaccount.com";
    address.contains('@').then_some(address).ok_or(Invalid::hinted("this is not an address", hint))
}

/// An external id shows in the other account's CloudTrail, so it must not be a credential.
fn variable_name(name: &str) -> Result<String, Invalid> {
    let upper = name.to_ascii_uppercase();
    let is_credential =
        ["TOKEN", "SECRET", "PASSWORD", "_KEY"].iter().any(|word| upper.contains(word));
    if !made_of(name, "_") || (is_credential && !upper.contains("EXTERNAL")) {
        let cause = format!("`{name}` cannot hold an external id");
        return Err(Invalid::hinted(cause, "use a variable such as ACME_EXTERNAL_ID"));
    }
    Ok(name.into())
}

fn role_name(name: &str) -> Result<String, Invalid> {
    match made_of(name, "+=,.@_-/") {
        true => Ok(name.trim_start_matches('/').to_owned()),
        false => Err(is_not(name, "a role's name", "write it like subnetctl-read")),
    }
}

fn numbered(kind: &str, id: &str) -> Result<String, Invalid> {
    let number = id.trim_start_matches(kind).trim_start_matches('/');
    match !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Ok(format!("{kind}/{number}")),
        false => Err(is_not(id, "a number", "write it like 123456789")),
    }
}

fn tenant(text: &str) -> Result<String, Invalid> {
    word_of(text, "-.", "a tenant's id or domain")
}

fn word_of(word: &str, punctuation: &str, what: &str) -> Result<String, Invalid> {
    match made_of(word, punctuation) {
        true => Ok(word.to_lowercase()),
        false => Err(is_not(word, what, "copy it from the cloud's console")),
    }
}

fn made_of(text: &str, punctuation: &str) -> bool {
    text.contains(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
}

fn guid(text: &str) -> Result<String, Invalid> {
    let hint = "write it like 5b3c2a10-0000-4000-8000-00000000a2e1";
    uuid::Uuid::try_parse(text).map(|id| id.to_string()).map_err(|_| is_not(text, "an id", hint))
}

pub fn account_id(provider: Provider, text: &str) -> Result<String, Invalid> {
    let id = account_of_any_cloud(text);
    match provider {
        Provider::Aws if is_aws_account(&id) => Ok(id),
        Provider::Aws => {
            let hint = "write all 12 digits in quotes, leading zeros too";
            Err(is_not(text, "an AWS account id", hint))
        }
        Provider::Gcp if made_of(&id, "-.:") && id.starts_with(char::is_alphabetic) => Ok(id),
        Provider::Gcp => {
            let hint = "use the id, such as acme-prod, and not the name or number";
            Err(is_not(text, "a project id", hint))
        }
        Provider::Azure => guid(&id),
    }
}

fn role_account(arn: &str) -> Result<&str, Invalid> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", partition, "iam", "", account, role]
            if partition.starts_with("aws")
                && is_aws_account(account)
                && role.starts_with("role/") =>
        {
            Ok(account)
        }
        _ => Err(is_not(arn, "a role's ARN", "write it like arn:aws:iam::111111111111:role/NAME")),
    }
}

pub fn is_not(text: &str, what: &str, hint: &str) -> Invalid {
    Invalid::hinted(format!("`{text}` is not {what}"), hint)
}
