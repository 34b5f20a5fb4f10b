//! Files that survive a crash, and locks that do not.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

const TEMPORARY_PREFIX: &str = ".subnetctl-";
const TEMPORARY_LETTERS: usize = 12;
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Replaces a file in one step: a reader sees the old content or the new, never a part.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = resolve(path);
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device such as /dev/stdout is written to, never replaced.
        return write(&mut OpenOptions::new().write(true).open(&path)?);
    }
    let directory =
        path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    clear_leftovers(directory);
    let mut temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .rand_bytes(TEMPORARY_LETTERS)
        .suffix(TEMPORARY_SUFFIX)
        .make_in(directory, create_locked)?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    let mut buffer = BufWriter::with_capacity(1 << 16, temporary.as_file_mut());
    write(&mut buffer)?;
    buffer.into_inner()?.sync_all()?;
    temporary.persist(&path)?;
    // Makes the rename durable. Not every system can open or sync a directory.
    File::open(directory).and_then(|directory| directory.sync_all()).ok();
    Ok(())
}

/// The lock tells other runs that the file's writer is alive.
fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    // Where the file system has no locks, no run gets one, and so none clears this file.
    file.lock().ok();
    // Another run may have cleared it before it was locked. This error asks for another name.
    if path.exists() { Ok(file) } else { Err(io::ErrorKind::AlreadyExists.into()) }
}

/// Removes the temporary files of runs that were killed while they wrote.
fn clear_leftovers(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let letters =
            name.strip_prefix(TEMPORARY_PREFIX).and_then(|it| it.strip_suffix(TEMPORARY_SUFFIX));
        if letters.is_some_and(|letters| letters.len() == TEMPORARY_LETTERS)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Waits for the advisory lock that guards `path`. It is held until the returned file is closed
/// or the process dies, so it never has to be broken.
pub fn lock(path: &Path) -> io::Result<File> {
    // The file itself cannot hold the lock, because replacing it would leave the lock behind.
    let path = resolve(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let beside = path.with_file_name(format!(".{name}.lock"));
    let writable = OpenOptions::new().create(true).append(true).open(&beside);
    // Another user's lock file cannot be written, and need not be.
    let file = writable.or_else(|denied| File::open(&beside).map_err(|_| denied))?;
    file.lock()?;
    Ok(file)
}

/// Follows a symbolic link, so that it is the linked file that changes.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_clears_what_a_killed_run_left_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let path = |name: &str| directory.path().join(name);
        let [dead, live, other] =
            [".subnetctl-aaaaaaaaaaaa.tmp", ".subnetctl-bbbbbbbbbbbb.tmp", ".subnetctl-backup"];
        drop(create_locked(&path(dead)).unwrap());
        let _writer = create_locked(&path(live)).unwrap();
        fs::write(path(other), "").unwrap();

        replace(&path("ledger.json"), |out| out.write_all(b"{}")).unwrap();

        assert_eq!([dead, live, other].map(|name| path(name).exists()), [false, true, true]);
    }
}
