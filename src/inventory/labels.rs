//! What people call the things whose ids are paths, as on Azure and Google Cloud.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Inventory, Resource};

/// An id that is a path, cut to `GROUP/NETWORK/SUBNET` on Azure, and `NAME` on Google Cloud.
pub fn short_id(id: &str) -> String {
    match &Vec::from_iter(id.split('/'))[..] {
        ["", _, _, _, group, _, _, kinds_and_names @ ..] => {
            let names = kinds_and_names.iter().skip(1).step_by(2);
            names.fold((*group).to_owned(), |path, name| format!("{path}/{name}"))
        }
        ["projects", .., name] => (*name).to_owned(),
        _ => id.to_owned(),
    }
}

/// A sentence with [`short_id`] in place of each path.
pub fn with_short_ids(text: &str) -> String {
    replace_paths(text, short_id)
}

/// What is quoted is there to be pasted or run, and stays as it is. So does a URL.
fn replace_paths(text: &str, replacement: impl Fn(&str) -> String) -> String {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let kept = r#"`[^`]*`|"[^"]*"|'[^' ]*'|//[^ ]*"#;
        let azure = r"/subscriptions/[^/ ]+/resource[gG]roups/[^/ ]+/providers/[^/ ]+";
        let google = r"projects/[^/ ]+/(?:global|(?:regions|zones|locations)/[^/ ]+)";
        let kinds_and_names = r"(?:/[[:alpha:]]+/[[:word:].-]*[[:word:]])+";
        Regex::new(&format!("{kept}|((?:{azure}|{google}){kinds_and_names})"))
            .expect("the pattern is valid")
    });
    if !text.contains("/subscriptions/") && !text.contains("projects/") {
        return text.to_owned();
    }
    let replace = |found: &Captures<'_>| match found.get(1) {
        Some(path) => replacement(path.as_str()),
        None => found[0].to_owned(),
    };
    PATH.replace_all(text, replace).into_owned()
}

impl Inventory {
    /// A sentence with a label in place of each path. What was not read could have any namesake,
    /// so it always comes with its account.
    pub fn with_labels(&self, text: &str) -> String {
        replace_paths(text, |id| match self.any_resource(id) {
            Some(resource) => resource.label(),
            None => {
                let account = id.trim_start_matches('/').split('/').nth(1).unwrap_or_default();
                format!("{} of {}", short_id(id), self.account_names.of(account).unwrap_or(account))
            }
        })
    }

    pub(super) fn mark_namesakes(&mut self) {
        let networks = have_namesakes(self.networks.iter().map(Resource::Network));
        self.networks.iter_mut().zip(networks).for_each(|(row, has)| row.has_namesake = has);
        let subnets = have_namesakes(self.subnets.iter().map(Resource::Subnet));
        self.subnets.iter_mut().zip(subnets).for_each(|(row, has)| row.has_namesake = has);
    }
}

/// For each, whether another account has one of the same name.
fn have_namesakes<'a>(resources: impl Iterator<Item = Resource<'a>> + Clone) -> Vec<bool> {
    let mut by_name = HashMap::new();
    for resource in resources.clone() {
        let Some(name) = resource.name() else { continue };
        let (account, is_shared) = by_name.entry(name).or_insert((resource.account(), false));
        *is_shared |= *account != resource.account();
    }
    resources.map(|it| it.name().is_some_and(|name| by_name[name].1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_cut_in_prose_and_kept_where_they_are_to_be_pasted() {
        let azure = "/subscriptions/s/resourcegroups/net/providers/microsoft.network/\
                     virtualnetworks/hub/subnets/data";
        let google = "projects/shop/regions/europe-west3/subnetworks/gke";
        assert_eq!(
            with_short_ids(&format!("{azure}, ({google}) and {google}.")),
            "net/hub/data, (gke) and gke."
        );
        let kept = format!("`usage {azure}`, id = \"{google}\", https://example.com/v1/{google}");
        assert_eq!(with_short_ids(&kept), kept);
    }
}
