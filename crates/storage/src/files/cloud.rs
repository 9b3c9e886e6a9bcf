//! S3, Google Cloud Storage and Azure, through `object_store`, with each provider's usual environment variables.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::buffered::BufWriter;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::{Entry, FileInfo, FileSystem, Upload, split_root};
use crate::error::Context;
use crate::{Error, Result, block_on};

/// A reader holds one chunk and fetches the next.
const CHUNK_BYTES: u64 = 4 << 20;
/// What is fetched at a time past the likely end, where a line is being finished.
const TAIL_BYTES: u64 = 64 << 10;
/// The least that S3 allows for a part of an upload.
const PART_BYTES: usize = 5 << 20;

/// A large copy takes minutes, so a request is given up for silence rather than for length. Plain HTTP is used only
/// for an endpoint that the user wrote that way.
const CLIENT_OPTIONS: [(ClientConfigKey, &str); 3] =
    [(ClientConfigKey::AllowHttp, "true"), (ClientConfigKey::Timeout, "15m"), (ClientConfigKey::ReadTimeout, "60s")];
const RETRY_FOR: Duration = Duration::from_secs(30);

/// Callers are plain threads, so the clients get a runtime of their own.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).thread_name("object-store").enable_all().build()
});
static BUCKETS: LazyLock<Mutex<HashMap<String, Arc<Bucket>>>> = LazyLock::new(Mutex::default);

fn start<T: Send + 'static>(call: impl Future<Output = T> + Send + 'static) -> io::Result<JoinHandle<T>> {
    Ok(RUNTIME.as_ref().map_err(io::Error::other)?.spawn(call))
}

fn wait<T: Send + 'static>(call: impl Future<Output = object_store::Result<T>> + Send + 'static) -> io::Result<T> {
    Ok(block_on(start(call)?)??)
}

pub fn canonical_root(root: &str) -> Result<String> {
    let (scheme, bucket) = root.split_once("://").unwrap_or_default();
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" => "s3",
        "gs" => "gs",
        "abfss" | "abfs" => "abfss",
        _ => return Err(Error::Refused(format!("cannot use {root}: paths may be local, s3://, gs:// or abfss://"))),
    };
    Ok(format!("{scheme}://{bucket}"))
}

pub fn connect(root: &str) -> Result<Arc<dyn FileSystem>> {
    macro_rules! build {
        ($builder:ty, $key:ident) => {{
            let retry = RetryConfig { retry_timeout: RETRY_FOR, ..RetryConfig::default() };
            let builder = <$builder>::from_env().with_url(root).with_retry(retry);
            let options = CLIENT_OPTIONS.into_iter();
            let builder = options.fold(builder, |builder, (key, value)| builder.with_config($key::Client(key), value));
            Arc::new(builder.build().context("connect to", root)?) as Arc<dyn ObjectStore>
        }};
    }
    let mut buckets = BUCKETS.lock();
    if !buckets.contains_key(root) {
        let store = match root.split(':').next() {
            Some("s3") => build!(AmazonS3Builder, AmazonS3ConfigKey),
            Some("gs") => build!(GoogleCloudStorageBuilder, GoogleConfigKey),
            _ => build!(MicrosoftAzureBuilder, AzureConfigKey),
        };
        buckets.insert(root.to_owned(), Arc::new(Bucket { root: root.to_owned(), store }));
    }
    Ok(buckets[root].clone())
}

struct Bucket {
    root: String,
    store: Arc<dyn ObjectStore>,
}

impl Bucket {
    fn locate(&self, path: &str) -> Result<(Arc<dyn ObjectStore>, Key)> {
        let key =
            Key::parse(split_root(path).1).map_err(|error| Error::Refused(format!("cannot use {path}: {error}")))?;
        Ok((Arc::clone(&self.store), key))
    }

    fn file(&self, object: ObjectMeta) -> Entry {
        Entry::File(FileInfo {
            path: format!("{}/{}", self.root, object.location),
            bytes: object.size,
            version: object.e_tag,
        })
    }
}

fn if_found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl FileSystem for Bucket {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        let (store, key) = self.locate(path)?;
        // Keys under the path come first: some stores answer for a folder as if it were an empty object.
        let found = wait(async move {
            match store.list(Some(&key)).try_next().await? {
                None if !key.is_root() => Ok(if_found(store.head(&key).await)?.map(Some)),
                _ => Ok(Some(None)),
            }
        });
        Ok(found
            .context("read", path)?
            .map(|object| object.map_or(Entry::Folder(path.into()), |object| self.file(object))))
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let (store, key) = self.locate(folder)?;
        let listing = wait(async move { store.list_with_delimiter(Some(&key)).await }).context("list", folder)?;
        let folders = listing.common_prefixes.into_iter().map(|key| Entry::Folder(format!("{}/{key}", self.root)));
        let entries = folders.chain(listing.objects.into_iter().map(|object| self.file(object)));
        // A console's "create folder" makes an object with the folder's own name.
        Ok(entries.filter(|entry| entry.path() != folder && wanted(entry.name())).collect())
    }

    fn open(&self, file: &FileInfo, start: u64, likely_end: u64) -> Result<Box<dyn BufRead>> {
        let (store, key) = self.locate(&file.path)?;
        let version = file.version.clone();
        Ok(Box::new(Download {
            store,
            key,
            version,
            unasked: start..file.bytes,
            likely_end,
            chunk: Bytes::new(),
            next: None,
        }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        let (store, key) = self.locate(path)?;
        let writer = BufWriter::with_capacity(store, key, PART_BYTES).with_max_concurrency(2);
        Ok(Box::new(CloudUpload { writer: Some(writer), path: path.into() }))
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        let ((store, key), content) = (self.locate(path)?, content.to_vec());
        wait(async move { store.put(&key, content.into()).await }).map(drop).context("write", path)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let ((store, source), (_, target)) = (self.locate(from)?, self.locate(to)?);
        let moved = wait(async move {
            match store.rename(&source, &target).await {
                // Stores differ in how they say that a copy has no source.
                Err(_) if if_found(store.head(&source).await)?.is_none() && store.head(&target).await.is_ok() => Ok(()),
                outcome => outcome,
            }
        });
        moved.context("move", from)
    }

    fn delete(&self, entry: &Entry) -> Result<()> {
        let ((store, key), is_folder) = (self.locate(entry.path())?, matches!(entry, Entry::Folder(_)));
        let deleted = wait(async move {
            if !is_folder {
                return if_found(store.delete(&key).await).map(drop);
            }
            let keys = store.list(Some(&key)).map_ok(|object| object.location).boxed();
            store.delete_stream(keys).map(if_found).try_for_each(async |_| Ok(())).await
        });
        deleted.context("delete", entry.path())
    }

    fn prune(&self, _: &str) {}
}

/// Reads an object in ranges, each of which is retried by itself, and none of which waits on a slow reader.
struct Download {
    store: Arc<dyn ObjectStore>,
    key: Key,
    version: Option<String>,
    unasked: Range<u64>,
    likely_end: u64,
    chunk: Bytes,
    next: Option<JoinHandle<object_store::Result<Bytes>>>,
}

impl Download {
    fn ask(&mut self) -> io::Result<()> {
        let length = (self.likely_end.saturating_sub(self.unasked.start) + TAIL_BYTES).min(CHUNK_BYTES);
        let range = self.unasked.start..self.unasked.end.min(self.unasked.start + length);
        if self.next.is_none() && !range.is_empty() {
            self.unasked.start = range.end;
            let (store, key) = (Arc::clone(&self.store), self.key.clone());
            // The version makes an object that was replaced an error, and not a mix of two.
            let options =
                GetOptions { range: Some(range.into()), if_match: self.version.clone(), ..GetOptions::default() };
            self.next = Some(start(async move { store.get_opts(&key, options).await?.bytes().await })?);
        }
        Ok(())
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() {
            self.ask()?;
            if let Some(next) = self.next.take() {
                self.chunk = block_on(next)??;
            }
            if self.unasked.start < self.likely_end {
                self.ask()?;
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.advance(bytes);
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

struct CloudUpload {
    /// `None` once it has been finished or aborted.
    writer: Option<BufWriter>,
    path: String,
}

impl CloudUpload {
    fn drive<T>(call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let _context = RUNTIME.as_ref().map_err(io::Error::other)?.enter();
        block_on(call)
    }

    /// A store charges for the parts of an upload until it is aborted.
    fn abort(&mut self) {
        if let Some(mut writer) = self.writer.take() {
            let _ = start(async move { writer.abort().await });
        }
    }
}

impl Write for CloudUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Buffers and compressors write again as they are dropped, and a writer that has failed would panic at that.
        Self::drive(self.writer.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(bytes)).inspect_err(|_| self.abort())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for CloudUpload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let mut writer = self.writer.take().ok_or(io::ErrorKind::BrokenPipe).context("write", &self.path)?;
        Self::drive(writer.shutdown()).context("write", &self.path)
    }
}

impl Drop for CloudUpload {
    fn drop(&mut self) {
        self.abort();
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// A bucket whose server refuses one request.
    fn forbidden() -> Bucket {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", server.local_addr().unwrap()))
            .with_allow_http(true)
            .with_bucket_name("bucket")
            .with_access_key_id("id")
            .with_secret_access_key("key");
        std::thread::spawn(move || {
            let (mut client, _) = server.accept().unwrap();
            io::BufReader::new(&client).lines().map(io::Result::unwrap).find(String::is_empty);
            client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 6\r\n\r\ndenied").unwrap();
        });
        Bucket { root: "s3://bucket".into(), store: Arc::new(store.build().unwrap()) }
    }

    #[test]
    fn an_upload_that_was_refused_takes_no_more_and_cannot_be_finished() {
        let mut upload = forbidden().create("s3://bucket/file").unwrap();

        let refusal = upload.write_all(&vec![0; PART_BYTES]).unwrap_err().to_string();

        assert!(refusal.contains("denied"), "{refusal}");
        assert_eq!(upload.write(b"more").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
        assert!(upload.finish().is_err());
    }
}
