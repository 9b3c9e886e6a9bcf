//! Second copies of map outputs: taken over from a peer that is leaving, or written to the backup folder.

use std::sync::{Arc, mpsc as blocking};

use firesteel_storage::{PartsWriter, Residence, backup, block, block_on};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::shuffle_writer::SMALL_OUTPUT;
use crate::protocol::{Fetch, MapOutput, OutputKey, Peer, ToDriver, backup_path};
use crate::transport::{Allowance, Unreadable};

/// Pulls whole outputs from a peer, and tells the driver whether this executor now has them all. It blocks.
pub fn take_over(shared: &Arc<Shared>, from: Peer, outputs: Vec<MapOutput>) {
    let outcome = pull(shared, from, &outputs);
    shared.driver.send(ToDriver::TookOver(from.executor, outcome.map(|()| outputs)));
}

fn pull(shared: &Arc<Shared>, from: Peer, outputs: &[MapOutput]) -> Result<(), String> {
    let keys = outputs.iter().map(|output| OutputKey::Map(output.shuffle, output.task)).collect();
    let (fetcher, (sink, mut arrivals)) = (Arc::clone(shared), mpsc::channel(2));
    let transfer = AbortOnDropHandle::new(shared.runtime.spawn(async move {
        let request = Fetch { executor: from.executor, outputs: keys, parts: None };
        fetcher.fetch(from, &request, &Allowance::new(&fetcher.settings), &sink, |blocks| blocks).await
    }));
    let writer = |_| PartsWriter::new(&shared.scratch, &shared.budget, Residence::MemoryUpTo(SMALL_OUTPUT));
    let mut copies: Vec<_> = outputs.iter().map(writer).collect();
    for fetched in std::iter::from_fn(|| arrivals.blocking_recv()).flatten() {
        let copy = copies.get_mut(fetched.output).ok_or("it sent what was not asked for")?;
        block::open(&fetched.sealed)
            .and_then(|_| copy.append_sealed(fetched.part, fetched.sealed))
            .map_err(|error| error.to_string())?;
    }
    block_on(transfer).map_err(|error| error.to_string())?.map_err(|Unreadable(_, cause)| cause)?;
    for (output, copy) in outputs.iter().zip(copies) {
        shared.store.put_map_output(output.shuffle, output.task, copy.finish().map_err(|error| error.to_string())?);
    }
    Ok(())
}

/// Takes finished map outputs, each with its number of reducers.
pub type BackupQueue = blocking::Sender<(MapOutput, u32)>;

/// Starts the thread that copies outputs to the backup folder, one at a time, until the queue is dropped.
pub fn start_backups(shared: &Arc<Shared>, folder: String) -> Result<BackupQueue, String> {
    let (shared, (queue, finished)) = (Arc::clone(shared), blocking::channel::<(MapOutput, u32)>());
    let back_up = move |(output, reducers): (MapOutput, u32)| {
        // If it is gone, its shuffle has been released since.
        let Some(parts) = shared.store.get(OutputKey::Map(output.shuffle, output.task)) else { return };
        match backup::write(&backup_path(&folder, output.shuffle, output.task), &parts, reducers) {
            Ok(()) => shared.driver.send(ToDriver::BackedUp(Ok(output))),
            Err(error) => shared.driver.send(ToDriver::BackedUp(Err(error.to_string()))),
        }
    };
    let thread =
        std::thread::Builder::new().name("backup".into()).spawn(move || finished.into_iter().for_each(back_up));
    thread.map(|_| queue).map_err(|error| format!("cannot start the backup thread: {error}"))
}
