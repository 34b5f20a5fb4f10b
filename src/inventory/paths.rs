//! Ids that are paths, as on Azure and Google Cloud, cut to what people say.

use std::sync::LazyLock;

use regex::{Captures, Regex};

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

/// The subscription or project that a path starts with.
pub fn account_in(id: &str) -> Option<&str> {
    let rest = id.strip_prefix("/subscriptions/").or(id.strip_prefix("projects/"))?;
    rest.split('/').next()
}

/// A sentence with [`short_id`] in place of each path.
pub fn with_short_ids(text: &str) -> String {
    replace_paths(text, short_id)
}

/// What is quoted is there to be pasted or run, and stays as it is. So does a URL.
pub fn replace_paths(text: &str, replacement: impl Fn(&str) -> String) -> String {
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
