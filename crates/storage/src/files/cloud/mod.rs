//! S3, Google Cloud Storage and Azure, through `object_store`.

mod aws_profile;
mod background;
mod bucket;
mod client;
mod download;
mod open_uploads;
mod ranges;
mod settings;
mod transport;
mod upload;
mod waiting;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result};
pub use background::Uploads;
use bucket::Bucket;
use client::Connection;
pub use ranges::{Fetch, Object, Prefetched};
pub use settings::StoreSettings;
pub use waiting::stop_transfers_on;

/// Callers are plain threads, so the clients get a runtime of their own.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).thread_name("object-store").enable_all().build()
});
static STORES: LazyLock<Mutex<Stores>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Stores {
    settings: StoreSettings,
    buckets: HashMap<String, Arc<Bucket>>,
}

fn start<T: Send + 'static>(call: impl Future<Output = T> + Send + 'static) -> io::Result<AbortOnDropHandle<T>> {
    Ok(AbortOnDropHandle::new(RUNTIME.as_ref().map_err(io::Error::other)?.spawn(call)))
}

/// Sets how this process reaches object stores from now on. Files that are open keep their connections.
pub fn configure(settings: &StoreSettings) {
    let mut stores = STORES.lock();
    if stores.settings != *settings {
        *stores = Stores { settings: settings.clone(), buckets: HashMap::new() };
    }
}

pub fn canonical_root(root: &str) -> Result<String> {
    let (scheme, bucket) = root.split_once("://").unwrap_or_default();
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" => "s3",
        "gs" => "gs",
        "abfss" | "abfs" => "abfss",
        _ => return Err(Error::Refused(format!("cannot use {root}: paths may be local, s3://, gs:// or abfss://"))),
    };
    if bucket.is_empty() {
        return Err(Error::Refused(format!("cannot use {root}: it names no bucket")));
    }
    Ok(format!("{scheme}://{bucket}"))
}

pub fn bucket(root: &str) -> Result<Arc<Bucket>> {
    let mut stores = STORES.lock();
    if !stores.buckets.contains_key(root) {
        let bucket = Bucket::new(Connection::open(root, &stores.settings)?);
        stores.buckets.insert(root.to_owned(), Arc::new(bucket));
    }
    Ok(stores.buckets[root].clone())
}

/// A new bucket that only this process has. It gives the bucket's root.
#[cfg(test)]
pub fn in_memory_bucket() -> String {
    let root = format!("s3://{}", super::unique_name());
    STORES.lock().buckets.insert(root.clone(), Arc::new(Bucket::new(Connection::in_memory(&root))));
    root
}
