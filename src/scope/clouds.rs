//! `[aws]`, `[gcp]` and `[azure]`. Ids and regions end up in URLs, so each is held to its form.

use std::collections::HashSet;
use std::sync::Arc;

use subnetctl_core::{
    Account, AzureEnvironment, CloudSettings, Directory, Identity, Invalid, Provider, Secret,
};

use super::ids::{account_of_any_cloud, region_of_any_cloud};
use super::labels::check_settable;
use super::table::{Table, Value};

#[derive(Clone, Debug)]
pub struct Clouds {
    pub(super) aws: CloudSettings,
    pub(super) gcp: CloudSettings,
    pub(super) azure: CloudSettings,
}

impl Clouds {
    pub(super) fn read(root: &Table<'_>) -> Self {
        Self {
            aws: read(root, Provider::Aws),
            gcp: read(root, Provider::Gcp),
            azure: read(root, Provider::Azure),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &CloudSettings> {
        [&self.aws, &self.gcp, &self.azure].into_iter()
    }
}

fn read(root: &Table<'_>, provider: Provider) -> CloudSettings {
    let table = root.table(provider.as_str());
    let mut settings = CloudSettings::new(provider);
    settings.select = table.get("select", Value::tags).unwrap_or_default();
    for key in settings.select.keys() {
        table.get("select", |value| value.check(check_settable(key)));
    }
    let keys = table.table("tag_keys");
    let tag_key = |value: Value<'_>| {
        value.parsed(|key| {
            check_settable(key)?;
            provider.check_tag(key, "a").map_err(Invalid::new)?;
            Ok(key.to_owned())
        })
    };
    let chosen = &mut settings.tag_keys;
    for (name, slot) in
        [("owner", &mut chosen.owner), ("env", &mut chosen.env), ("tier", &mut chosen.tier)]
    {
        if let Some(given) = keys.get(name, |value| value.nonempty_list(tag_key)) {
            *slot = given;
        }
    }
    settings.azure_environment = match table.get("cloud", Value::choice) {
        Some("usgovernment") => AzureEnvironment::UsGovernment,
        Some("china") => AzureEnvironment::China,
        _ => AzureEnvironment::Public,
    };

    let template = Account { provider, regions: regions(&table, provider), ..Account::default() };
    let (accounts, directory) = match provider {
        Provider::Aws => ("accounts", "organization"),
        Provider::Gcp => ("projects", "organization"),
        Provider::Azure => ("subscriptions", "tenant"),
    };
    let mut seen = HashSet::new();
    for entry in table.tables(accounts) {
        let account = read_account(&entry, &template);
        if !account.id.is_empty() && !seen.insert(account.id.clone()) {
            entry.error_at(
                "id",
                format!("{} is listed twice", account.id),
                "merge the two entries",
            );
        }
        settings.accounts.push(Arc::new(account));
    }
    let directory = table.table(directory);
    settings.directory = directory.exists().then(|| read_directory(&directory, template));
    settings
}

fn regions(table: &Table<'_>, provider: Provider) -> Option<Vec<String>> {
    let region = |value: Value<'_>| {
        value.parsed(|text| {
            let region = region_of_any_cloud(text);
            let numbered = region.ends_with(|c: char| c.is_ascii_digit()) && region.contains('-');
            let valid = made_of(&region, "-") && (numbered || provider == Provider::Azure);
            let example = match provider {
                Provider::Aws => "eu-central-1",
                Provider::Gcp => "europe-west3",
                Provider::Azure => "westeurope",
            };
            valid.then_some(region).ok_or_else(|| {
                Invalid::hinted(
                    format!("`{text}` is not a region"),
                    format!("write it like {example}"),
                )
            })
        })
    };
    let mut regions = table.get("regions", |value| value.list_or_all(region))?;
    regions.sort();
    regions.dedup();
    Some(regions)
}

fn read_account(table: &Table<'_>, template: &Account) -> Account {
    let provider = template.provider;
    let id = table
        .require("id", |value| value.parsed(|id| account_id(provider, id)))
        .unwrap_or_default();
    let role = |value: Value<'_>| {
        value.parsed(|arn| match role_account(arn)? {
            owner if owner == id || id.is_empty() => Ok(arn.to_owned()),
            owner => Err(Invalid::hinted(
                format!("this role is in account {owner}, not {id}"),
                "correct one of the two",
            )),
        })
    };
    let principals = (table.get("role_arn", role), table.get("write_role_arn", role));
    let (read, write) = identities(table, principals);
    let group = |value: Value<'_>| word_of(value, "-_.()", "a resource group's name");
    Account {
        provider,
        id,
        name: table.get("name", Value::word),
        regions: if table.has("regions") {
            regions(table, provider)
        } else {
            template.regions.clone()
        },
        resource_groups: table
            .get("resource_groups", |value| value.nonempty_list(group))
            .unwrap_or_default(),
        read,
        write,
    }
}

fn read_directory(table: &Table<'_>, template: Account) -> Directory {
    let provider = template.provider;
    let role_name = |value: Value<'_>| {
        value.parsed(|name| match made_of(name, "+=,.@_-/") {
            true => Ok(name.trim_start_matches('/').to_owned()),
            false => Err(Invalid::hinted(
                format!("`{name}` is not a role's name"),
                "write it like subnetctl-read",
            )),
        })
    };
    let read_role =
        (provider == Provider::Aws).then(|| table.require("role_name", role_name)).flatten();
    let (mut read, mut write) =
        identities(table, (read_role, table.get("write_role_name", role_name)));
    let numbered = |kind: &'static str| {
        move |value: Value<'_>| {
            value.parsed(|id| {
                let number = id.trim_start_matches(kind).trim_start_matches('/');
                let valid = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
                valid.then(|| format!("{kind}/{number}")).ok_or_else(|| {
                    Invalid::hinted(format!("`{id}` is not a number"), "write it like 123456789")
                })
            })
        }
    };
    let (roots, list_as) = match provider {
        Provider::Aws => {
            let unit = |value: Value<'_>| word_of(value, "-", "the id of an organizational unit");
            let list_role =
                |value: Value<'_>| value.parsed(|arn| role_account(arn).map(|_| arn.to_owned()));
            let list_as =
                Identity { principal: table.get("list_role_arn", list_role), ..read.clone() };
            (table.get("units", |value| value.nonempty_list(unit)).unwrap_or_default(), list_as)
        }
        Provider::Gcp => {
            if !table.has("id") && !table.has("folders") {
                table.error("there is nowhere to look for projects", "add `id` or `folders`");
            }
            let organization = table.get("id", numbered("organizations"));
            let folders = table.get("folders", |value| value.nonempty_list(numbered("folders")));
            (folders.unwrap_or(Vec::from_iter(organization)), read.clone())
        }
        Provider::Azure => {
            table.at_most_one_of(&["id", "tenant_id"]);
            if let Some(tenant) = table.get("id", tenant) {
                std::iter::once(&mut read)
                    .chain(&mut write)
                    .for_each(|who| who.tenant = Some(tenant.clone()));
            }
            (Vec::new(), read.clone())
        }
    };
    let exclude = table.list("exclude", |value| value.parsed(|id| account_id(provider, id)));
    Directory {
        roots,
        list_as,
        exclude: exclude.unwrap_or_default(),
        member: Account { read, write, ..template },
    }
}

/// The read identity, and the write identity if the table gives one. A table has the keys of one
/// cloud only.
fn identities(
    table: &Table<'_>,
    roles: (Option<String>, Option<String>),
) -> (Identity, Option<Identity>) {
    let client = |value: Value<'_>| value.parsed(guid);
    let reader = roles
        .0
        .or(table.get("service_account", service_account))
        .or(table.get("client_id", client));
    let writer = roles
        .1
        .or(table.get("write_service_account", service_account))
        .or(table.get("write_client_id", client));
    table.at_most_one_of(&["external_id", "external_id_env"]);
    let from_environment = table.get("external_id_env", |value| value.parsed(variable_name));
    let read = Identity {
        principal: reader,
        profile: table.get("profile", Value::word),
        tenant: table.get("tenant_id", tenant),
        external_id: table
            .get("external_id", Value::word)
            .map(Secret::Given)
            .or(from_environment.map(Secret::FromEnvironment)),
    };
    let write = match (writer, table.get("writable", Value::flag)) {
        (Some(_), Some(false)) => {
            table.error_at(
                "writable",
                "`writable = false` contradicts the write identity",
                "remove one of them",
            );
            None
        }
        (Some(principal), _) => Some(Identity { principal: Some(principal), ..read.clone() }),
        (None, writable) => writable.unwrap_or_default().then(|| read.clone()),
    };
    (read, write)
}

pub(super) fn service_account(value: Value<'_>) -> Option<String> {
    let address = word_of(value, "-_.@", "a service account's address")?;
    if address.contains('@') {
        return Some(address);
    }
    let hint = "write it like NAME@PROJECT.iam.gserviceaccount.com";
    value.check(Err(Invalid::hinted("this is not an address", hint)))
}

/// An external id shows in the other account's CloudTrail, so it must not be a credential.
fn variable_name(name: &str) -> Result<String, Invalid> {
    let upper = name.to_ascii_uppercase();
    let is_credential =
        ["TOKEN", "SECRET", "PASSWORD", "_KEY"].iter().any(|word| upper.contains(word));
    if !made_of(name, "_") || (is_credential && !upper.contains("EXTERNAL")) {
        return Err(Invalid::hinted(
            format!("`{name}` cannot hold an external id"),
            "use a variable such as ACME_EXTERNAL_ID",
        ));
    }
    Ok(name.into())
}

fn tenant(value: Value<'_>) -> Option<String> {
    word_of(value, "-.", "a tenant's id or domain")
}

fn word_of(value: Value<'_>, punctuation: &str, what: &str) -> Option<String> {
    value.parsed(|word| match made_of(word, punctuation) {
        true => Ok(word.to_lowercase()),
        false => Err(Invalid::hinted(
            format!("`{word}` is not {what}"),
            "copy it from the cloud's console",
        )),
    })
}

fn made_of(text: &str, punctuation: &str) -> bool {
    text.contains(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
}

fn guid(text: &str) -> Result<String, Invalid> {
    let parsed = uuid::Uuid::try_parse(text).map(|id| id.to_string());
    parsed.map_err(|_| {
        Invalid::hinted(
            format!("`{text}` is not an id"),
            "write it like 5b3c2a10-0000-4000-8000-00000000a2e1",
        )
    })
}

fn account_id(provider: Provider, text: &str) -> Result<String, Invalid> {
    let id = account_of_any_cloud(text);
    match provider {
        Provider::Aws if is_aws_account(&id) => Ok(id),
        Provider::Aws => Err(Invalid::hinted(
            format!("`{text}` is not an AWS account id"),
            "write all 12 digits in quotes, leading zeros too",
        )),
        Provider::Gcp if made_of(&id, "-.:") && id.starts_with(char::is_alphabetic) => Ok(id),
        Provider::Gcp => Err(Invalid::hinted(
            format!("`{text}` is not a project id"),
            "use the id, such as acme-prod, and not the name or number",
        )),
        Provider::Azure => guid(&id),
    }
}

pub(super) fn is_aws_account(id: &str) -> bool {
    id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit())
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
        _ => Err(Invalid::hinted(
            format!("`{arn}` is not a role's ARN"),
            "write it like arn:aws:iam::111111111111:role/NAME",
        )),
    }
}
