//! Keeps an overwrite that is computed from its own folder from undoing what others have written there meanwhile.

use std::collections::{BTreeSet, HashMap};

use super::file_writer::mark_in;
use super::{Destination, OwnTokens, Partitions};
use crate::files::{join, name, parent, relative, resolved};
use crate::input::Listing;
use crate::{Error, Result};

/// `partitions` are those that the write replaces, unless it replaces all. A program knows what it has written itself,
/// so files with its `own_tokens` are no conflict.
pub fn check_inputs(
    destination: &Destination,
    partitions: Option<&Partitions<'_>>,
    own_tokens: &OwnTokens,
) -> Result<()> {
    let folder = &destination.folder;
    let is_own = |file: &&Content<'_>| mark_in(name(file.path)).is_some_and(|token| own_tokens.contains(token));
    for input in destination.inputs.iter().filter(|input| input.overlaps(folder)) {
        let again = input.again()?;
        let before = replaced(input, folder, partitions)?;
        let now = replaced(&again, folder, partitions)?;
        let (own, foreign): (Vec<_>, Vec<_>) = now.difference(&before).partition(is_own);
        if !foreign.is_empty() || own.is_empty() && before != now {
            return Err(Error::Refused(format!(
                "nothing was written to {folder}: it has changed since this job read it, and the overwrite would undo \
                 that change; run the job again"
            )));
        }
    }
    Ok(())
}

/// What tells a file from another. An object that is uploaded again as it was has not changed, though its time has.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Content<'a> {
    path: &'a str,
    bytes: u64,
    version: Option<&'a str>,
}

/// The files of a listing that the write replaces, by whichever path they were reached.
fn replaced<'a>(
    listing: &'a Listing,
    folder: &str,
    partitions: Option<&Partitions<'_>>,
) -> Result<BTreeSet<Content<'a>>> {
    let real_folder = resolved(folder);
    let mut real_parents = HashMap::new();
    let mut found = BTreeSet::new();
    for file in listing.files() {
        let real_parent =
            real_parents.entry(parent(&file.path).unwrap_or_default()).or_insert_with_key(|path| resolved(path));
        let real = join(real_parent, name(&file.path));
        if let Some(path) = relative(&file.path, folder).or(relative(&real, &real_folder))
            && partitions.map_or(Ok(true), |partitions| partitions.hold(path))?
        {
            found.insert(Content { path: &file.path, bytes: file.bytes, version: file.version.as_deref() });
        }
    }
    Ok(found)
}
