//! The first scope file: read-only, commented, and holding only what was seen to work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use subnetctl_core::{Account, CloudSettings, Directory, Provider, Site};

use super::Scope;
use crate::support::text::{self, count, printable};

const COMMENT_WIDTH: usize = 100;
const ALL_REGIONS: &str = "regions = \"all\"";

const MEANINGS: [(&str, &[&str]); 3] = [
    ("owner", &["owner", "team", "ownerteam", "ownedby", "squad"]),
    ("env", &["env", "environment", "stage"]),
    ("tier", &["tier", "subnettype", "layer"]),
];

const HEAD: &str = "\
# What subnetctl reads and wants. `subnetctl schema` describes every key, for editors.

# Unique in your organization. It is needed once there is a claim.
# name = \"acme\"

required_tags = [\"owner\"]
";

const TAIL: &str = "
# A claim asks for subnets; `subnetctl plan` shows which ranges they would get.
# [claims.payments]
# network = \"prod\"
# prefix_length = 24
# owner = \"team-payments\"
";

/// How one target fared.
pub struct Trial {
    pub site: Site,
    pub obstacle: Option<Obstacle>,
}

pub struct Obstacle {
    pub cause: String,
    pub fix: String,
}

/// How one account fared.
struct Candidate<'a> {
    account: &'a Account,
    /// It is the caller's own, and not only a member of the organization.
    is_own: bool,
    trials: &'a [Trial],
}

impl<'a> Candidate<'a> {
    fn is_readable(&self) -> bool {
        self.trials.iter().any(|trial| trial.obstacle.is_none())
    }

    fn obstacle(&self) -> Option<&'a Obstacle> {
        self.trials.iter().find_map(|trial| trial.obstacle.as_ref())
    }

    fn reason(&self) -> String {
        let said = self.obstacle().map(|it| format!("{}. To fix it, {}.", it.cause, it.fix));
        said.unwrap_or_default()
    }

    /// The line that names the regions which work.
    fn regions(&self) -> String {
        if self.obstacle().is_none() {
            return ALL_REGIONS.to_owned();
        }
        let working = self.trials.iter().filter(|trial| trial.obstacle.is_none());
        regions_line(&working.filter_map(|trial| trial.site.target.region.clone()).collect())
    }
}

pub struct Starter {
    pub text: String,
    /// What a person should know before opening the file.
    pub notes: Vec<String>,
    /// A file without one is of no use.
    pub names_an_account: bool,
}

impl Starter {
    /// An account's trials are adjacent. `used_keys` has an item for each tag of each resource.
    pub fn new<'a>(
        scope: &Scope,
        trials: &[Trial],
        used_keys: impl Iterator<Item = (Provider, &'a str)>,
    ) -> Self {
        let mut uses = BTreeMap::<_, usize>::new();
        used_keys.for_each(|used| *uses.entry(used).or_default() += 1);
        let mut starter =
            Self { text: HEAD.to_owned(), notes: Vec::new(), names_an_account: false };
        for provider in scope.providers() {
            let cloud = scope.cloud(provider);
            let candidates: Vec<_> = trials
                .chunk_by(|a, b| a.site.account.id == b.site.account.id)
                .filter(|trials| trials[0].site.account.provider == provider)
                .map(|trials| {
                    let account = &trials[0].site.account;
                    let is_own = cloud.accounts.iter().any(|own| own.id == account.id);
                    Candidate { account, is_own, trials }
                })
                .collect();
            starter.add_cloud(cloud, &candidates, &tag_keys(provider, &uses));
        }
        starter.text += TAIL;
        starter
    }

    fn add_cloud(&mut self, cloud: &CloudSettings, candidates: &[Candidate<'_>], tag_keys: &str) {
        let provider = cloud.provider;
        let (readable, unreadable): (Vec<&Candidate<'_>>, Vec<_>) =
            candidates.iter().partition(|it| it.is_readable());
        let every_member_works = !readable.is_empty() && unreadable.iter().all(|it| it.is_own);
        let with_members = every_member_works || readable.len() > unreadable.len();
        let kept: Vec<_> = readable.into_iter().filter(|it| it.is_own || with_members).collect();
        self.names_an_account |= !kept.is_empty();

        self.text += &format!("\n[{provider}]\n");
        let usual = with_usual_regions(&kept);
        match usual {
            Some(usual) => self.add_regions(usual),
            None => self.text += &format!("{ALL_REGIONS}\n"),
        }
        self.text += tag_keys;

        let usual_regions = usual.map(Candidate::regions);
        for candidate in kept {
            let has_own_regions = Some(candidate.regions()) != usual_regions;
            if candidate.is_own || has_own_regions {
                self.add_account(candidate, has_own_regions);
            }
        }
        let own: Vec<_> = unreadable.iter().copied().filter(|it| it.is_own).collect();
        self.offer_accounts(&own);
        match &cloud.directory {
            Some(directory) if with_members => self.add_directory(directory, &unreadable),
            Some(directory) => self.offer_directory(directory, candidates),
            None => {}
        }
    }

    fn add_regions(&mut self, candidate: &Candidate<'_>) {
        let mut left_out = BTreeMap::<_, BTreeSet<_>>::new();
        for Trial { site, obstacle } in candidate.trials {
            if let Some((obstacle, region)) = obstacle.as_ref().zip(site.target.region.as_ref()) {
                left_out.entry(&obstacle.cause).or_default().insert(region);
            }
        }
        if left_out.is_empty() {
            self.text += &comment("Naming the regions that you use makes a read cheaper.");
        }
        for (cause, regions) in left_out {
            let said = format!("Left out: {}. There, {cause}.", text::join(regions));
            self.text += &comment(&said);
            self.note(candidate.account.provider, &said);
        }
        self.text += &format!("{}\n", candidate.regions());
    }

    fn add_account(&mut self, candidate: &Candidate<'_>, has_own_regions: bool) {
        self.text += &format!("\n{}", account_table(candidate.account));
        if has_own_regions {
            self.add_regions(candidate);
        }
        if candidate.is_own {
            self.text += "# Read-only until you say otherwise:\n# writable = true\n";
        }
    }

    /// Writes the caller's accounts that cannot be read, as comments.
    fn offer_accounts(&mut self, unreadable: &[&Candidate<'_>]) {
        for candidate in unreadable {
            self.text += "\n";
            self.text += &comment(&format!("Left out, because {}", candidate.reason()));
            self.text += &commented_out(&account_table(candidate.account));
        }
        self.note_left_out(unreadable);
    }

    fn add_directory(&mut self, directory: &Directory, unreadable: &[&Candidate<'_>]) {
        let provider = directory.member.provider;
        let word = provider.rules().account_word;
        self.text += "\n";
        self.text += &comment(&format!("Every other {word} of the organization, new ones too."));
        self.text += &directory_table(directory);
        if !unreadable.is_empty() {
            self.text += "exclude = [\n";
            for candidate in unreadable {
                self.text += &comment(&candidate.reason());
                self.text += &format!("{},\n", quoted(&candidate.account.id));
            }
            self.text += "]\n";
        }
        self.note(provider, "The scope takes in the whole organization.");
        let members: Vec<_> = unreadable.iter().copied().filter(|it| !it.is_own).collect();
        self.note_left_out(&members);
    }

    /// Writes an organization too little of which can be read, as comments.
    fn offer_directory(&mut self, directory: &Directory, candidates: &[Candidate<'_>]) {
        let provider = directory.member.provider;
        let members = || candidates.iter().filter(|it| !it.is_own);
        let unreadable: Vec<_> = members().filter(|it| !it.is_readable()).collect();
        let Some(first) = unreadable.first() else { return };
        let said = format!(
            "The organization is left out. It would add {}, of which {} cannot be read. In {}, {}",
            count(members().count(), provider.rules().account_word),
            unreadable.len(),
            first.account.id,
            first.reason(),
        );
        self.text += "\n";
        self.text += &comment(&said);
        self.text += &commented_out(&directory_table(directory));
        self.note(provider, &said);
    }

    fn note_left_out(&mut self, unreadable: &[&Candidate<'_>]) {
        let Some(first) = unreadable.first() else { return };
        let ids = text::some_of(unreadable.iter().map(|it| &it.account.id));
        let place = if unreadable.len() == 1 { "There" } else { "In the first" };
        self.note(first.account.provider, &format!("Left out: {ids}. {place}, {}", first.reason()));
    }

    fn note(&mut self, provider: Provider, text: &str) {
        let note = format!("{}: {text}", provider.rules().title);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// One of the accounts whose regions are the most common.
fn with_usual_regions<'a, 'b>(kept: &[&'a Candidate<'b>]) -> Option<&'a Candidate<'b>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for &candidate in kept {
        alike.entry(candidate.regions()).or_default().push(candidate);
    }
    alike.into_values().max_by_key(Vec::len)?.first().copied()
}

/// The `tag_keys` line with its comment, or nothing.
fn tag_keys(provider: Provider, uses: &BTreeMap<(Provider, &str), usize>) -> String {
    let mut suggestions = Vec::new();
    for (meaning, words) in MEANINGS {
        let means_it = |key: &str| {
            let last_part = key.rsplit(['/', ':']).next().unwrap_or(key).to_lowercase();
            words.contains(
                &last_part.trim_start_matches("hs-").replace(['-', '_', ' '], "").as_str(),
            )
        };
        let mut keys: Vec<_> =
            uses.iter().filter(|((cloud, key), _)| *cloud == provider && means_it(key)).collect();
        keys.retain(|((_, key), _)| provider.check_tag(key, "a").is_ok());
        keys.sort_by_key(|(_, times)| Reverse(**times));
        if !keys.is_empty() {
            let keys = text::join(keys.iter().map(|((_, key), _)| quoted(key)));
            suggestions.push(format!("{meaning} = [{keys}]"));
        }
    }
    if suggestions.is_empty() {
        return String::new();
    }
    let said = "The tags that your networks use already, the most used first. The first of each \
                is written.";
    format!("{}tag_keys = {{ {} }}\n", comment(said), suggestions.join(", "))
}

fn account_table(account: &Account) -> String {
    let Account { provider, id, read, .. } = account;
    let word = provider.rules().account_word;
    let mut table = format!("[[{provider}.{word}s]]\nid = {}\n", quoted(id));
    if let Some(principal) = &read.principal {
        let key = match provider {
            Provider::Aws => "role_arn",
            Provider::Gcp => "service_account",
            Provider::Azure => "client_id",
        };
        table += &format!("{key} = {}\n", quoted(principal));
    }
    table
}

fn directory_table(directory: &Directory) -> String {
    let Account { provider, read, .. } = &directory.member;
    let roots = |kind: &str| -> Vec<&str> {
        directory.roots.iter().filter_map(|root| root.strip_prefix(kind)).collect()
    };
    let (name, keys) = match provider {
        Provider::Aws => {
            let role = read.principal.as_deref().map(quoted);
            ("organization", vec![("role_name", role), ("units", list(&roots("")))])
        }
        Provider::Gcp => {
            let id = roots("organizations/").first().copied().map(quoted);
            ("organization", vec![("id", id), ("folders", list(&roots("folders/")))])
        }
        Provider::Azure => ("tenant", vec![("id", read.tenant.as_deref().map(quoted))]),
    };
    let mut table = format!("[{provider}.{name}]\n");
    for (key, value) in keys {
        if let Some(value) = value {
            table += &format!("{key} = {value}\n");
        }
    }
    table
}

/// `regions = ["eu-central-1"]`.
pub fn regions_line(regions: &BTreeSet<String>) -> String {
    format!("regions = [{}]", text::join(regions.iter().map(|region| quoted(region))))
}

fn list(items: &[&str]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    Some(format!("[{}]", text::join(items.iter().copied().map(quoted))))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Folded lines of comment, which no text from a cloud can break out of.
fn comment(text: &str) -> String {
    let (mut lines, mut line) = (String::new(), String::new());
    for word in printable(text).split(' ') {
        if !line.is_empty() && line.len() + word.len() + 2 > COMMENT_WIDTH {
            lines += &format!("#{}\n", std::mem::take(&mut line));
        }
        line.push(' ');
        line += word;
    }
    format!("{lines}#{line}\n")
}

fn commented_out(table: &str) -> String {
    table.lines().flat_map(|line| ["# ", line, "\n"]).collect()
}
