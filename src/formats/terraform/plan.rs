//! Reads `tofu show -json` of plans. A plan holds secrets, so only addresses, ids and ranges are
//! kept, and no error quotes from it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use globwalk::{FileType, GlobWalkerBuilder};
use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::change::{Action, Identity, ResourceChange, Sides};
use super::configuration::{Code, Configuration};
use super::resources::{AZAPI_UPDATE, Attributes};
use super::types::{ResourceType, cloud_of};
use crate::support::error::{Error, Result};
use crate::support::{files, text};

const MAX_MIB: u64 = 512;
const HOW_TO_SHOW: &str =
    "run `tofu plan -out tfplan`, and give what `tofu show -json tfplan` prints";
const NOT_A_PLAN: &str = "is not a whole Terraform plan in JSON";

/// Plans that are to be applied together, in no known order.
#[derive(Debug, Default)]
pub struct Plans {
    pub count: usize,
    pub changes: Vec<ResourceChange>,
    /// The new private ranges of which it is not known whether they take space.
    pub unlisted: Vec<(Identity, IpNet)>,
    /// The tokens of the offers that this program's own provider is to reserve, each with its plan.
    pub offers: Vec<(usize, String)>,
    /// The JSON files in a directory that are about something else.
    pub skipped: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Document<'a> {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    #[serde(borrow)]
    resource_changes: Option<Vec<ChangeRecord<'a>>>,
    #[serde(default)]
    configuration: Configuration,
    prior_state: Option<State>,
    #[serde(default)]
    errored: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateResource {
    address: String,
    depends_on: Vec<String>,
    #[serde(rename = "type")]
    resource_type: String,
    values: Option<OfferValues>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OfferValues {
    name: Value,
    token: Value,
}

impl StateModule {
    /// By the name of its claim, the token of each offer that was made for the plan.
    fn offers(&self) -> HashMap<&str, &str> {
        let own = self.resources.iter().filter(|it| it.resource_type == "subnetctl_offer");
        let own =
            own.flat_map(|it| &it.values).filter_map(|it| it.name.as_str().zip(it.token.as_str()));
        own.chain(self.child_modules.iter().flat_map(Self::offers)).collect()
    }

    fn dependencies(self) -> HashMap<String, Vec<String>> {
        let inner = self.child_modules.into_iter().flat_map(Self::dependencies);
        self.resources.into_iter().map(|it| (it.address, it.depends_on)).chain(inner).collect()
    }
}

#[derive(Deserialize)]
struct ChangeRecord<'a> {
    address: String,
    module_address: Option<String>,
    mode: Option<String>,
    deposed: Option<IgnoredAny>,
    #[serde(rename = "type")]
    resource_type: String,
    #[serde(borrow)]
    change: Values<'a>,
}

/// The values stay text until they are known to be needed.
#[derive(Deserialize)]
struct Values<'a> {
    actions: Vec<String>,
    #[serde(borrow)]
    before: Option<&'a RawValue>,
    #[serde(borrow)]
    after: Option<&'a RawValue>,
    #[serde(borrow)]
    after_unknown: Option<&'a RawValue>,
}

impl Plans {
    /// Each path is a plan, or a directory with plans at any depth.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut plans, mut seen, mut files) = (Self::default(), HashSet::new(), Vec::new());
        for path in paths {
            let mut found = if path.is_dir() { plans.files_in(path)? } else { vec![path.clone()] };
            found.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
            files.extend(found);
        }
        for file in &files {
            let name = file.display().to_string();
            let added = plans.add(&read_text(file)?, (files.len() > 1).then_some(&name));
            added.map_err(|fault| Error::hinted(format!("{name} {fault}"), HOW_TO_SHOW))?;
        }
        Ok(plans)
    }

    /// Hidden directories are left out, since Terragrunt's cache has copies of a unit's files.
    fn files_in(&mut self, directory: &Path) -> Result<Vec<PathBuf>> {
        let failed = |error: std::io::Error| Error::file("read", directory, &error);
        let walk =
            GlobWalkerBuilder::from_patterns(directory, &["*.json", "tfplan", "*.tfplan", "!.*/"]);
        let walk = walk.file_type(FileType::FILE).follow_links(true).case_insensitive(true);
        let (mut files, mut binaries) = (Vec::new(), Vec::new());
        for entry in
            walk.sort_by(|a, b| a.path().cmp(b.path())).build().map_err(|it| failed(it.into()))?
        {
            let path = entry.map_err(|error| failed(error.into()))?.into_path();
            if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
                binaries.push(path);
            } else if is_about_something_else(&path)? {
                self.skipped.push(path);
            } else {
                files.push(path);
            }
        }
        let shown = HashSet::<_>::from_iter(files.iter().map(|file| file.parent()));
        if let Some(plan) = binaries.iter().find(|plan| !shown.contains(&plan.parent())) {
            let cause = format!("{} has no plan in a .json file beside it", plan.display());
            return Err(Error::hinted(cause, HOW_TO_SHOW));
        }
        if files.is_empty() {
            let cause = format!("{} has no plan in a .json file", directory.display());
            return Err(Error::hinted(cause, HOW_TO_SHOW));
        }
        Ok(files)
    }

    /// Fails with what is wrong with the text, as the end of a sentence.
    pub fn add(&mut self, text: &str, file: Option<&String>) -> Result<(), &'static str> {
        let document: Document<'_> = serde_json::from_str(text).map_err(|_| NOT_A_PLAN)?;
        if document.planned_values.is_none() && document.resource_changes.is_none() {
            return Err("is JSON but no Terraform plan; it may be a state, or encrypted");
        }
        let major = document.format_version.as_deref().and_then(|it| it.split('.').next());
        if !matches!(major, None | Some("0" | "1")) {
            return Err("has a format that is newer than this subnetctl reads");
        }
        if document.errored {
            return Err("is of a plan that failed, and so lacks changes");
        }
        let mut records = document.resource_changes.unwrap_or_default();
        let state = document.prior_state.unwrap_or_default().values.root_module;
        let (offered, plan) = (state.offers(), self.count);
        self.offers.extend(records.iter().filter_map(|it| Some((plan, it.offer(&offered)?))));
        records.retain(|it| {
            it.mode.as_deref() != Some("data") && cloud_of(&it.resource_type).is_some()
        });
        let is_listed = |it: &ChangeRecord<'_>| {
            ResourceType::named(&it.resource_type).is_some()
                || it.resource_type.starts_with("azapi")
        };
        let addresses = records.iter().filter(|it| is_listed(it)).map(|it| &*it.address);
        let code = Code::new(&document.configuration, addresses);
        let mut needed = state.dependencies();
        for record in &records {
            let action = record.action()?;
            if !is_listed(record) && matches!(action, Action::Keep | Action::Destroy) {
                continue;
            }
            let who = record.identity(self.count, file);
            let sides = record.sides(action, needed.remove(&who.address))?;
            let unlisted = sides.unlisted_ranges(&record.resource_type);
            self.unlisted.extend(unlisted.into_iter().map(|range| (who.clone(), range)));
            if action == Action::Destroy && sides.outlives(&record.resource_type) {
                continue;
            }
            // A patch changes a resource that is there, and leaves it so when it is destroyed.
            match action {
                _ if record.resource_type != AZAPI_UPDATE => {
                    self.changes.extend(sides.changes(&who, action, &code));
                }
                Action::Keep | Action::Destroy => {}
                _ => self.changes.extend(sides.changes_by_patch(&who, &code)),
            }
        }
        self.count += 1;
        Ok(())
    }
}

fn read_text(path: &Path) -> Result<String> {
    Ok(text::decode(files::read_bytes(path, MAX_MIB)?).unwrap_or_default())
}

/// Whether a file is whole JSON, and neither named as a plan nor printed by `show`.
fn is_about_something_else(path: &Path) -> Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if name.contains("plan") {
        return Ok(false);
    }
    let text = read_text(path)?;
    let keys = ["format_version", "resource_changes", "planned_values", "encrypted_data"];
    let is_shown = keys.iter().any(|key| text.contains(&format!("\"{key}\"")));
    Ok(!is_shown && serde_json::from_str::<IgnoredAny>(&text).is_ok())
}

impl ChangeRecord<'_> {
    /// An existing claim keeps its first `offer`, so that of an update is among the data sources'.
    fn offer(&self, offered: &HashMap<&str, &str>) -> Option<String> {
        let after = self.change.after.filter(|_| self.resource_type == "subnetctl_claim")?;
        let after: Value = serde_json::from_str(after.get()).ok()?;
        let token = match self.action().ok()? {
            Action::Keep | Action::Destroy => None,
            Action::Update => offered.get(after["name"].as_str()?).copied(),
            _ => after["offer"].as_str(),
        };
        token.map(Into::into)
    }

    fn action(&self) -> Result<Action, &'static str> {
        Ok(match Vec::from_iter(self.change.actions.iter().map(String::as_str))[..] {
            // What Terraform forgets stays as it is.
            ["no-op" | "read" | "forget"] => Action::Keep,
            ["create"] | ["create", "forget"] | ["forget", "create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Destroy,
            ["delete", "create"] => Action::Replace,
            ["create", "delete"] => Action::CreateBeforeDestroy,
            _ => return Err("has an action that this subnetctl does not know"),
        })
    }

    fn identity(&self, plan: usize, file: Option<&String>) -> Identity {
        let deposed = if self.deposed.is_some() { " (deposed)" } else { "" };
        let address = format!("{}{deposed}", self.address);
        let label = file.map_or(address.clone(), |file| format!("{address} in {file}"));
        Identity { address, label, plan, module: self.module_address.clone() }
    }

    fn sides(&self, action: Action, needed: Option<Vec<String>>) -> Result<Sides, &'static str> {
        let value = |raw: Option<&RawValue>| match raw.map(|it| serde_json::from_str(it.get())) {
            Some(Ok(fields)) => Ok(Some(Value::Object(fields))),
            Some(Err(_)) => Err(NOT_A_PLAN),
            None => Ok(None),
        };
        let attributes = |raw| value(raw).map(|it| Attributes::new(&self.resource_type, it?));
        let Values { before, after, after_unknown, .. } = self.change;
        let (before, after) = match action {
            Action::Keep => (after.or(before), after.or(before)),
            Action::Destroy => (before, None),
            Action::Create => (None, Some(after.ok_or(NOT_A_PLAN)?)),
            _ => (before, Some(after.ok_or(NOT_A_PLAN)?)),
        };
        // Old versions write `false` where nothing is unknown.
        let unknown = value(after_unknown).unwrap_or_default().unwrap_or_default();
        Ok(Sides { before: attributes(before)?, after: attributes(after)?, unknown, needed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_whole_plan_is_refused_and_not_quoted() {
        let with = |change: &str| {
            format!(
                r#"{{"resource_changes": [{{"address": "a", "type": "aws_vpc", "change": {change}}}]}}"#
            )
        };
        for text in [
            "PK\u{3}\u{4}hunter2",
            r#"{"version": 4, "resources": []}"#,
            r#"{"format_version": "1.0", "values": {}}"#,
            r#"{"encrypted_data": "hunter2"}"#,
            r#"{"resource_changes": "hunter2"}"#,
            r#"{"format_version": "2.0", "planned_values": {}}"#,
            r#"{"planned_values": {}, "errored": true}"#,
            &with(r#"{"actions": ["hunter2"], "after": {}}"#),
            &with(r#"{"actions": [], "after": {}}"#),
            &with(r#"{"actions": ["create"], "after": "hunter2"}"#),
            &with(r#"{"actions": ["create"]}"#),
        ] {
            assert!(!Plans::default().add(text, None).unwrap_err().contains("hunter2"), "{text}");
        }
        Plans::default().add(r#"{"format_version": "1.2", "planned_values": {}}"#, None).unwrap();
    }
}
