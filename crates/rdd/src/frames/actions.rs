//! Jobs over frames.

use bytes::Bytes;
use firesteel_runtime::{Job, Result, codec, is_existing_output};
use firesteel_storage::block_file::{self, TemporaryFolder};
use firesteel_storage::files::FileInfo;
use firesteel_storage::output::{Destination, OutputFileWriter, SaveMode, StagedFile};
use firesteel_storage::{Compression, Residence, Sweeper};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Frames, Site, chunk};
use crate::Rdd;
use crate::graph::Shape;
use crate::job::{Scope, check_result_size};

/// Submits a job, and waits for its results.
pub type RunJob<'a> = &'a dyn Fn(Job) -> Result<Vec<Bytes>>;

/// How frames are written to a file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum SavedAs {
    /// Each is a line.
    Lines(Option<Compression>),
    /// They follow each other, with nothing between them.
    Bytes,
}

fn decoded<T: DeserializeOwned>(results: &[Bytes], site: &Site) -> Result<Vec<T>> {
    results.iter().map(|result| codec::decode(result).map_err(|error| site.error(error))).collect()
}

impl Frames {
    /// The frames of each of these partitions.
    pub fn collect(&self, site: &Site, partitions: Vec<u32>, run: RunJob<'_>) -> Result<Vec<Bytes>> {
        let count = self.partitions();
        if let Some(missing) = partitions.iter().find(|&&partition| partition >= count) {
            return Err(site.error(format_args!("there is no partition {missing} among {count}")));
        }
        run(self.rdd.job(site, Scope::Some(partitions), &(), |_, step, input| {
            let mut result = Vec::new();
            for chunk in input {
                result.append(&mut chunk?);
                check_result_size(&result, &step.task)?;
            }
            Ok(result.into())
        })?)
    }

    /// Writes a file for each partition, to a folder that holds no data. A retried driver knows the write by `identity`.
    pub fn save(&self, site: &Site, identity: &str, folder: String, form: SavedAs, run: RunJob<'_>) -> Result<()> {
        let inputs = self.listings();
        let exists = site.error(format_args!("{folder} already exists; save to another folder, or delete it first"));
        let destination = Destination { folder, mode: SaveMode::ErrorIfExists, inputs, ..Destination::default() };
        let saved = self.rdd.driver.save(identity, destination, |staging| {
            let job = self.rdd.job(site, Scope::All, &(staging, form), |state, step, input| {
                let (staging, form) = &**state;
                let (ending, compression) = match *form {
                    SavedAs::Lines(compression) => ("\n", compression),
                    SavedAs::Bytes => ("", None),
                };
                let attempt = step.task.description().id.0;
                let mut files = OutputFileWriter::new(staging, step.partition, attempt, "", compression);
                let mut bytes = Vec::new();
                for chunk in input {
                    bytes.clear();
                    for frame in chunk::frames(&chunk?) {
                        bytes.extend_from_slice(chunk::content(frame));
                        bytes.extend_from_slice(ending.as_bytes());
                    }
                    files.write(&bytes)?;
                }
                Ok(codec::encode(&files.finish()?)?)
            })?;
            Ok(decoded::<Vec<StagedFile>>(&run(job)?, site)?.into_iter().flatten().collect())
        });
        // The usual message advises a save mode, which these saves do not have.
        saved.map_err(|error| if is_existing_output(&error) { exists } else { error })
    }

    /// Stores the frames in a new folder inside `parent`. Gives a dataset that reads them from there, and that folder.
    pub fn checkpoint(&self, site: &Site, parent: &str, run: RunJob<'_>) -> Result<(Self, String)> {
        let folder = TemporaryFolder::create(parent, "checkpoint").map_err(|error| site.error(error))?;
        let path = folder.path().to_owned();
        let sweeper = path.starts_with('/').then(|| Sweeper::of(path.as_ref()));
        let job = self.rdd.job(site, Scope::All, &path, |folder, step, input| {
            let stored = chunk::store(input, step.task.parts_writer(Residence::MemoryUpTo(usize::MAX)))?;
            let name = format!("{}-attempt-{}", step.partition, step.task.description().id);
            Ok(codec::encode(&block_file::write(folder, &name, stored.read(0))?)?)
        })?;
        let files: Vec<FileInfo> = decoded(&run(job)?, site)?;
        let shape = Shape { leases: vec![Box::new((folder, sweeper))], ..Shape::source(files.len()) };
        let stored = Rdd::new(&self.rdd.driver, site, Ok((shape, files)), |files, step| {
            Ok(Box::new(block_file::read(&files[step.partition as usize])?.map(|chunk| Ok(chunk?))))
        });
        Ok((Self::of(stored)?, path))
    }
}
