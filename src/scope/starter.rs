//! The first scope file: read-only, commented, and holding only what was seen to work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use subnetctl_core::{Account, CloudSettings, Directory, Provider, Site};

use super::Scope;
use super::keys::{
    aws, aws_account, aws_organization, azure, azure_tenant, gcp, gcp_organization, identity,
};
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
struct TriedAccount<'a> {
    account: &'a Account,
    /// The account is the caller's own, and not only a member of the organization.
    is_own: bool,
    trials: &'a [Trial],
}

impl<'a> TriedAccount<'a> {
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
            let accounts: Vec<_> = trials
                .chunk_by(|a, b| a.site.account.id == b.site.account.id)
                .filter(|trials| trials[0].site.account.provider == provider)
                .map(|trials| {
                    let account = &trials[0].site.account;
                    let is_own = cloud.accounts.iter().any(|own| own.id == account.id);
                    TriedAccount { account, is_own, trials }
                })
                .collect();
            starter.add_cloud(cloud, &accounts, &tag_keys(provider, &uses));
        }
        starter.text += TAIL;
        starter
    }

    fn add_cloud(&mut self, cloud: &CloudSettings, accounts: &[TriedAccount<'_>], tag_keys: &str) {
        let provider = cloud.provider;
        let (readable, unreadable): (Vec<&TriedAccount<'_>>, Vec<_>) =
            accounts.iter().partition(|it| it.is_readable());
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

        let usual_regions = usual.map(TriedAccount::regions);
        for tried in kept {
            let has_own_regions = Some(tried.regions()) != usual_regions;
            if tried.is_own || has_own_regions {
                self.add_account(tried, has_own_regions);
            }
        }
        let own: Vec<_> = unreadable.iter().copied().filter(|it| it.is_own).collect();
        self.offer_accounts(&own);
        match &cloud.directory {
            Some(directory) if with_members => self.add_directory(directory, &unreadable),
            Some(directory) => self.offer_directory(directory, accounts),
            None => {}
        }
    }

    fn add_regions(&mut self, tried: &TriedAccount<'_>) {
        let mut left_out = BTreeMap::<_, BTreeSet<_>>::new();
        for Trial { site, obstacle } in tried.trials {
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
            self.note(tried.account.provider, &said);
        }
        self.text += &format!("{}\n", tried.regions());
    }

    fn add_account(&mut self, tried: &TriedAccount<'_>, has_own_regions: bool) {
        self.text += &format!("\n{}", account_table(tried.account));
        if has_own_regions {
            self.add_regions(tried);
        }
        if tried.is_own {
            self.text += "# Read-only until you say otherwise:\n# writable = true\n";
        }
    }

    /// Writes the caller's accounts that cannot be read, as comments.
    fn offer_accounts(&mut self, unreadable: &[&TriedAccount<'_>]) {
        for tried in unreadable {
            self.text += "\n";
            self.text += &comment(&format!("Left out, because {}", tried.reason()));
            self.text += &commented_out(&account_table(tried.account));
        }
        self.note_left_out(unreadable);
    }

    fn add_directory(&mut self, directory: &Directory, unreadable: &[&TriedAccount<'_>]) {
        let provider = directory.member.provider;
        let word = provider.rules().account_word;
        self.text += "\n";
        self.text += &comment(&format!("Every other {word} of the organization, new ones too."));
        self.text += &directory_table(directory);
        if !unreadable.is_empty() {
            self.text += "exclude = [\n";
            for tried in unreadable {
                self.text += &comment(&tried.reason());
                self.text += &format!("{},\n", quoted(&tried.account.id));
            }
            self.text += "]\n";
        }
        self.note(provider, "The scope takes in the whole organization.");
        let members: Vec<_> = unreadable.iter().copied().filter(|it| !it.is_own).collect();
        self.note_left_out(&members);
    }

    /// Writes an organization too little of which can be read, as comments.
    fn offer_directory(&mut self, directory: &Directory, accounts: &[TriedAccount<'_>]) {
        let provider = directory.member.provider;
        let members = || accounts.iter().filter(|it| !it.is_own);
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

    fn note_left_out(&mut self, unreadable: &[&TriedAccount<'_>]) {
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
fn with_usual_regions<'a, 'b>(kept: &[&'a TriedAccount<'b>]) -> Option<&'a TriedAccount<'b>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for &tried in kept {
        alike.entry(tried.regions()).or_default().push(tried);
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
            Provider::Aws => aws_account::role_arn.name,
            Provider::Gcp => identity::service_account.name,
            Provider::Azure => identity::client_id.name,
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
            let units = (aws_organization::units.name, list(&roots("")));
            (aws::organization.name, vec![(aws_organization::role_name.name, role), units])
        }
        Provider::Gcp => {
            let id = roots("organizations/").first().copied().map(quoted);
            let folders = (gcp_organization::folders.name, list(&roots("folders/")));
            (gcp::organization.name, vec![(gcp_organization::id.name, id), folders])
        }
        Provider::Azure => {
            (azure::tenant.name, vec![(azure_tenant::id.name, read.tenant.as_deref().map(quoted))])
        }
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
    let options = textwrap::Options::new(COMMENT_WIDTH)
        .initial_indent("# ")
        .subsequent_indent("# ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(&printable(text), options) + "\n"
}

fn commented_out(table: &str) -> String {
    table.lines().flat_map(|line| ["# ", line, "\n"]).collect()
}
