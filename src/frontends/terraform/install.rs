//! Puts a copy of this program where Terraform looks for providers.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::PathBuf;
use std::{env, fs};

use subnetctl_core::file;

use crate::support::error::{Error, FailureKind, Result};

pub const SOURCE: &str = "terraform.local/subnetctl/subnetctl";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A lock file holds a digest of the program, through any link. So this makes a copy, and replaces
/// another build of the same version only by `force`.
pub fn install(mirror: Option<PathBuf>, force: bool) -> Result<PathBuf> {
    let mirror = mirror.or_else(default_mirror).ok_or_else(|| {
        Error::hinted("it is not known where the home directory is", "name a mirror with --dir")
    })?;
    let directory = mirror.join(SOURCE).join(VERSION).join(platform());
    let path = directory.join(format!("terraform-provider-subnetctl_v{VERSION}{EXE_SUFFIX}"));
    let own = env::current_exe().map_err(Error::new)?;
    let program = fs::read(&own).map_err(|error| Error::file("read", &own, &error))?;
    let is_same = fs::read(&path).map(|installed| installed == program);
    if matches!(is_same, Ok(false)) && !force {
        return Err(FailureKind::Refused.error(
            format!("{} is another build of version {VERSION}", path.display()),
            "replace it with --force, and then take the provider out of each .terraform.lock.hcl",
        ));
    }
    let copy = || {
        fs::create_dir_all(&directory)?;
        if !matches!(is_same, Ok(true)) {
            file::replace(&path, |out| out.write_all(&program))?;
        }
        fs::set_permissions(&path, fs::metadata(&own)?.permissions())
    };
    copy().map_err(|error| Error::file("write", &path, &error)).map(|()| path)
}

fn default_mirror() -> Option<PathBuf> {
    let directory = match OS {
        "windows" => PathBuf::from(env::var_os("APPDATA")?).join("terraform.d"),
        _ => env::home_dir()?.join(".terraform.d"),
    };
    Some(directory.join("plugins"))
}

/// In Go's words.
fn platform() -> String {
    let system = if OS == "macos" { "darwin" } else { OS };
    let processor = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}
