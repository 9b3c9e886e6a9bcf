//! The folders that a write must leave alone.

use std::path::PathBuf;

use super::{Log, SUCCESS};
use crate::files::{FileSystem, canonical, is_local, mounts, name, parent, relative, resolved};
use crate::foreign::{ForeignTable, Format};
use crate::{Error, Result};

/// A folder that no overwrite may empty, whether it names that folder or one around it.
#[derive(Clone, Debug)]
pub struct Protected {
    folder: String,
    what: String,
}

impl Protected {
    /// `what` is its name in a message, such as "the warehouse". A path that cannot be used needs no protection.
    pub fn new(folder: &str, what: &str) -> Option<Self> {
        Some(Self { folder: canonical(folder).ok()?, what: what.to_owned() })
    }
}

/// Refuses to overwrite a folder that is far likelier to come from an empty variable than to be meant.
pub fn check_may_be_emptied(folder: &str, protected: &[Protected]) -> Result<()> {
    let refuse = |verb: &str, what: &str| {
        Err(Error::Refused(format!(
            "cannot overwrite {folder}: it {verb} {what}; write to a folder inside it, and check that no variable in \
             the path is empty"
        )))
    };
    if parent(folder).is_none() {
        return refuse("is", if is_local(folder) { "the root of the file system" } else { "the root of a bucket" });
    }
    let target = resolved(folder);
    let of_machine = if is_local(folder) { places_of_machine() } else { Vec::new() };
    for place in of_machine.iter().chain(protected) {
        match relative(&resolved(&place.folder), &target).or(relative(&place.folder, folder)) {
            Some("") => return refuse("is", &place.what),
            Some(_) => return refuse("holds", &format!("{}, {}", place.what, place.folder)),
            None => {}
        }
    }
    Ok(())
}

/// Refuses a folder for a new Delta table if `VACUUM`, there or around it, would delete what is not its own.
pub fn check_can_hold_delta_table(files: &dyn FileSystem, folder: &str, protected: &[Protected]) -> Result<()> {
    check_partitions_have_values(folder)?;
    check_may_be_emptied(folder, protected).map_err(|refusal| {
        Error::Refused(refusal.to_string().replacen("cannot overwrite", "cannot make a Delta table in", 1))
    })?;
    match ForeignTable::around(files, folder)? {
        Some(table) if table.format != Format::Delta || table.folder != folder => Err(table.refusal_to_write(folder)),
        _ => Ok(()),
    }
}

fn places_of_machine() -> Vec<Protected> {
    let place = |folder: Option<PathBuf>, what: &str| Protected::new(folder?.to_str()?, what);
    let own =
        [place(std::env::home_dir(), "the home folder"), place(std::env::current_dir().ok(), "the working folder")];
    let volumes = mounts::all().iter().map(|mount| place(Some(mount.point.clone()), "the root of a volume"));
    own.into_iter().chain(volumes).flatten().collect()
}

/// Refuses a path such as `sales/day=`, whose folder would make its table unreadable.
pub fn check_partitions_have_values(folder: &str) -> Result<()> {
    // Base64 ends in the same way, but is long, or has two of them.
    let lacks_value =
        |name: &&str| name.strip_suffix('=').is_some_and(|column| !column.contains('=') && column.len() < 20);
    match folder.split('/').find(lacks_value) {
        Some(name) => Err(Error::Refused(format!(
            "cannot write to {folder}: its folder {name} has no value; check that no variable in the path is empty"
        ))),
        None => Ok(()),
    }
}

/// Refuses to delete these files if some are the log of another format's table inside the folder.
pub fn check_holds_no_table(folder: &str, removed: &[String]) -> Result<()> {
    match removed.iter().find_map(|path| ForeignTable::with_log_file(path, folder)) {
        Some(table) => Err(table.refusal_to_write(folder)),
        None => Ok(()),
    }
}

/// For a folder that has never been an output itself. If there are outputs inside it, it is where they are kept.
pub fn check_holds_no_output(folder: &str, removed: &[String]) -> Result<()> {
    let outputs = removed.iter().filter(|path| name(path) == SUCCESS).filter_map(|path| parent(path));
    match outputs.map(Log::root_of).find(|output| output.len() > folder.len()) {
        Some(output) => Err(Error::Refused(format!(
            "cannot overwrite {folder}: it holds another job's output, {output}; write to a folder inside it, and check \
             that no variable in the path is empty"
        ))),
        None => Ok(()),
    }
}
