//! `[[terraform]]`: where the states are.

use subnetctl_core::Invalid;
use url::Url;

use super::{bucket_url, globs};

#[derive(Clone, Debug)]
pub struct StateLocation {
    /// The location as the scope file has it.
    pub written: String,
    /// `None` for files, which are relative to the scope file.
    pub bucket: Option<Url>,
    /// What was written, then where its backend keeps other workspaces.
    pub globs: Vec<String>,
}

impl StateLocation {
    pub fn parse(text: &str, workspaces: bool) -> Result<Self, Invalid> {
        let (bucket, glob) = match text.split_once("://") {
            Some((scheme, rest)) => {
                let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
                (Some(bucket(scheme, name)?), key_glob(key))
            }
            None if text.ends_with('/') => (None, format!("{text}**/*.tfstate")),
            None => (None, text.to_owned()),
        };
        globs::pattern(&glob, "stacks/*/terraform.tfstate")?;
        let mut globs = vec![glob];
        if workspaces {
            let others = other_workspaces(bucket.as_ref().map(Url::scheme), &globs[0]);
            globs.extend(others);
        }
        Ok(Self { written: text.to_owned(), bucket, globs })
    }
}

fn bucket(scheme: &str, name: &str) -> Result<Url, Invalid> {
    let object = bucket_url(&format!("{scheme}://{name}/key")).ok();
    // With a `#` or the like in the name, the path would be another.
    let Some(mut url) = object.filter(|url| url.path() == "/key") else {
        return Err(Invalid::hinted(
            "this is not in a bucket",
            "write a path, s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY",
        ));
    };
    url.set_path("/");
    Ok(url)
}

/// A prefix stands for everything under it, since a backend's key can have any name.
fn key_glob(key: &str) -> String {
    if key.is_empty() || key.ends_with('/') {
        format!("{key}**/*")
    } else if key.ends_with("**") {
        format!("{key}/*")
    } else {
        key.to_owned()
    }
}

fn other_workspaces(scheme: Option<&str>, glob: &str) -> Option<String> {
    let directory_of =
        |file: &str| glob.strip_suffix(file).filter(|rest| rest.is_empty() || rest.ends_with('/'));
    Some(match scheme {
        Some("s3") => format!("env:/*/{glob}"),
        Some("gs") => format!("{}*.tfstate", directory_of("default.tfstate")?),
        Some(_) => format!("{glob}env:*"),
        None => {
            format!("{}terraform.tfstate.d/*/terraform.tfstate", directory_of("terraform.tfstate")?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_backend_keeps_its_workspaces_elsewhere() {
        for (text, expected) in [
            ("shown.json", "shown.json"),
            ("stacks/", "stacks/**/*.tfstate"),
            (
                "*/terraform.tfstate",
                "*/terraform.tfstate */terraform.tfstate.d/*/terraform.tfstate",
            ),
            ("s3://b/net/state", "net/state env:/*/net/state"),
            ("s3://b/net/", "net/**/* env:/*/net/**/*"),
            ("gs://b", "**/*"),
            ("gs://b/net/default.tfstate", "net/default.tfstate net/*.tfstate"),
            ("gs://b/net/prod.tfstate", "net/prod.tfstate"),
            ("az://c/net/**", "net/**/* net/**/*env:*"),
        ] {
            assert_eq!(StateLocation::parse(text, true).unwrap().globs.join(" "), expected);
            assert_eq!(StateLocation::parse(text, false).unwrap().globs.len(), 1);
        }
    }

    #[test]
    fn a_location_names_no_host() {
        for text in ["https://example.com/state", "s3://user@b/k", "s3://b:80/k", "s3://b#/k", "[a"]
        {
            assert!(StateLocation::parse(text, true).is_err(), "{text}");
        }
    }
}
