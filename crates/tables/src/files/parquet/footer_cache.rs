//! The footers that this process has read lately from object stores, by each file's path, size, time and version.
//!
//! Those of local files are not kept, since reading one again takes no round trip.

use std::sync::LazyLock;

use firesteel_storage::files::{FileInfo, is_local};
use lru::LruCache;
use parking_lot::Mutex;

use super::footer::Footer;
use crate::Result;

const MAX_BYTES: usize = 32 << 20;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(|| Mutex::new(Cache { footers: LruCache::unbounded(), bytes: 0 }));

struct Cache {
    /// Each with its size in memory.
    footers: LruCache<FileInfo, (Footer, usize)>,
    bytes: usize,
}

pub fn has(file: &FileInfo) -> bool {
    CACHE.lock().footers.contains(file)
}

/// All the footers together take no more memory than one may take in its file, which is `max_footer_bytes`.
pub(super) fn get_or_read(
    file: &FileInfo,
    max_footer_bytes: usize,
    read: impl FnOnce() -> Result<Footer>,
) -> Result<Footer> {
    if is_local(&file.path) {
        return read();
    }
    if let Some((footer, _)) = CACHE.lock().footers.get(file) {
        return Ok(footer.clone());
    }
    let footer = read()?;
    let bytes = footer.bytes() + file.path.len();
    let capacity = max_footer_bytes.min(MAX_BYTES);
    if bytes <= capacity {
        let mut cache = CACHE.lock();
        cache.bytes += bytes;
        cache.bytes -= cache.footers.put(file.clone(), (footer.clone(), bytes)).map_or(0, |(_, replaced)| replaced);
        while cache.bytes > capacity
            && let Some((_, (_, oldest))) = cache.footers.pop_lru()
        {
            cache.bytes -= oldest;
        }
    }
    Ok(footer)
}
