//! Local data that is too large for a plan. The client uploads it first, and the plan names it by its hash.

use std::collections::HashMap;

use bytes::Bytes;
use firesteel_types::refuse;
use parking_lot::Mutex;

use crate::failure::{Failure, Result, required};
use crate::proto::add_artifacts_request::{ArtifactChunk, Payload};
use crate::proto::add_artifacts_response::ArtifactSummary;

const PREFIX: &str = "cache/";
/// The most uploaded data that a session holds.
const MAX_BYTES: usize = 3 << 30;
/// The most pieces of data that a session holds or has announced.
const MAX_BLOBS: usize = 100_000;

#[derive(Default)]
pub struct Artifacts(Mutex<HashMap<String, Blob>>);

#[derive(Default)]
struct Blob {
    data: Option<Bytes>,
    /// How many DataFrames have been made of it, and not yet been kept.
    users: usize,
}

fn hash_in(name: &str) -> Result<&str> {
    name.strip_prefix(PREFIX).ok_or_else(|| Failure::unsupported(format_args!("adding the artifact {name}")))
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        refuse!(
            LimitExceeded,
            "the session's local data would pass {} GiB, which is the limit; read it from files",
            MAX_BYTES >> 30
        );
    }
    Ok(())
}

impl Artifacts {
    /// Notes that a new DataFrame needs an artifact, and says whether that is here already.
    pub fn expect(&self, name: &str) -> Result<bool> {
        let Ok(hash) = hash_in(name) else { return Ok(false) };
        let mut blobs = self.0.lock();
        if blobs.len() >= MAX_BLOBS && !blobs.contains_key(hash) {
            refuse!(LimitExceeded, "the session has {MAX_BLOBS} pieces of local data, which is the limit");
        }
        let blob = blobs.entry(hash.to_owned()).or_default();
        blob.users += 1;
        Ok(blob.data.is_some())
    }

    fn add(&self, name: &str, data: Bytes) -> Result<()> {
        let mut blobs = self.0.lock();
        check_size(blobs.values().flat_map(|blob| &blob.data).map(Bytes::len).sum::<usize>() + data.len())?;
        blobs.entry(hash_in(name)?.to_owned()).or_default().data = Some(data);
        Ok(())
    }

    /// The data with a hash. If the DataFrame `is_kept`, its plan is not going to come again.
    pub fn read(&self, hash: &str, is_kept: bool) -> Result<Bytes> {
        let mut blobs = self.0.lock();
        let missing = || Failure::invalid("it names local data that has not been uploaded to this session");
        let blob = blobs.get_mut(hash).ok_or_else(missing)?;
        let data = blob.data.clone().ok_or_else(missing)?;
        if is_kept {
            blob.users = blob.users.saturating_sub(1);
            if blob.users == 0 {
                blobs.remove(hash);
            }
        }
        Ok(data)
    }
}

/// The messages of one call that adds artifacts.
#[derive(Default)]
pub struct Upload {
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    name: String,
    data: Vec<u8>,
    chunks_left: i64,
}

fn checked(chunk: Option<ArtifactChunk>) -> Result<Bytes> {
    let ArtifactChunk { data, crc } = required(chunk, "chunk")?;
    if i64::from(crc32fast::hash(&data)) == crc {
        Ok(data)
    } else {
        Err(Failure::invalid("a chunk does not match its checksum"))
    }
}

impl Upload {
    /// Takes a message, and tells of the artifacts that are whole now.
    pub fn receive(&mut self, payload: Payload, artifacts: &Artifacts) -> Result<Vec<ArtifactSummary>> {
        let add =
            |name: String, data| artifacts.add(&name, data).map(|()| ArtifactSummary { name, is_crc_successful: true });
        let chunk = match payload {
            Payload::Batch(batch) => {
                return batch.artifacts.into_iter().map(|it| add(it.name, checked(it.data)?)).collect();
            }
            Payload::BeginChunk(begin) => {
                hash_in(&begin.name)?;
                check_size(usize::try_from(begin.total_bytes).map_err(Failure::invalid)?)?;
                self.unfinished =
                    Some(Unfinished { name: begin.name, data: Vec::new(), chunks_left: begin.num_chunks });
                begin.initial_chunk
            }
            Payload::Chunk(chunk) => Some(chunk),
        };
        let artifact = required(self.unfinished.as_mut(), "first chunk")?;
        artifact.data.extend_from_slice(&checked(chunk)?);
        check_size(artifact.data.len())?;
        artifact.chunks_left = artifact.chunks_left.saturating_sub(1);
        let whole = self.unfinished.take_if(|artifact| artifact.chunks_left <= 0);
        whole.into_iter().map(|artifact| add(artifact.name, artifact.data.into())).collect()
    }
}
