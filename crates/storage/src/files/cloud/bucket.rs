//! A bucket as a [`FileSystem`].

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt};
use object_store::multipart::PartId;
use object_store::path::Path as Key;
use object_store::{Attribute, GetOptions, ObjectMeta, ObjectStoreExt, PutMode, PutPayload};

use super::client::{Client, Connection};
use super::download::Download;
use super::open_uploads;
use super::ranges::Object;
use super::upload::CloudUpload;
use crate::error::Context;
use crate::files::{Draft, Entry, FileInfo, FileSystem, ListedUpload, OpenUpload, Upload, parent, split_root};
use crate::{Error, Result};

/// How many calls are made at once.
const CONCURRENCY: usize = 64;
/// The keys in one page of a listing.
const PAGE_KEYS: usize = 1000;

#[derive(Clone)]
pub struct Bucket {
    pub connection: Arc<Connection>,
    /// Whether the store has been seen to refuse to create an object that exists.
    is_proven: Arc<AtomicBool>,
}

fn key(path: &str) -> Result<Key> {
    Key::parse(split_root(path).1).map_err(|error| Error::Refused(format!("cannot use {path}: {error}")))
}

fn if_found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Bucket {
    pub fn new(connection: Connection) -> Self {
        Self { connection: Arc::new(connection), is_proven: Arc::default() }
    }

    /// Sends a request that is made from `arguments`, and waits for its outcome.
    pub fn request<A, T, F>(&self, arguments: A, request: impl Fn(Client, A) -> F + Send + 'static) -> io::Result<T>
    where
        A: Clone + Send + 'static,
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        self.connection.call(move |client| request(client, arguments.clone()))
    }

    pub fn object(&self, file: &FileInfo) -> Result<Object> {
        Ok(Object::new(Arc::clone(&self.connection), key(&file.path)?, file))
    }

    fn path_of(&self, key: impl std::fmt::Display) -> String {
        format!("{}/{key}", self.connection.root)
    }

    fn file(&self, object: ObjectMeta) -> FileInfo {
        FileInfo {
            path: self.path_of(&object.location),
            bytes: object.size,
            version: object.e_tag,
            modified_millis: object.last_modified.timestamp_millis(),
        }
    }

    /// The object with this very key. With hierarchical names, Azure answers for a directory too.
    fn head(&self, path: &str) -> Result<Option<(Entry, SystemTime)>> {
        let found = self.request(key(path)?, |client, key| async move {
            let found = client.store.get_opts(&key, GetOptions { head: true, ..GetOptions::default() }).await;
            Ok(if_found(found)?.map(|found| (found.meta, found.attributes)))
        });
        Ok(found.context("read", path)?.map(|(object, attributes)| {
            let modified = object.last_modified.into();
            match attributes.get(&Attribute::Metadata("hdi_isfolder".into())) {
                Some(_) => (Entry::Folder(path.into()), modified),
                None => (Entry::File(self.file(object)), modified),
            }
        }))
    }

    fn has_size(&self, path: &str, bytes: u64) -> Result<bool> {
        Ok(matches!(self.head(path)?, Some((Entry::File(file), _)) if file.bytes == bytes))
    }

    /// Says whether the store took it.
    fn create_object(&self, path: &str, content: &[u8]) -> Result<bool> {
        let created =
            self.request((key(path)?, PutPayload::from(content.to_vec())), |client, (key, content)| async move {
                match client.store.put_opts(&key, content, PutMode::Create.into()).await {
                    Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                    outcome => outcome.map(|_| true),
                }
            });
        match created {
            Err(error) if error.to_string().contains("501 Not Implemented") => Err(self.unconditional()),
            created => created.context("write", path),
        }
    }

    fn unconditional(&self) -> Error {
        Error::Refused(format!(
            "cannot write to {}: its server does not honour If-None-Match, so two jobs that write to one folder could \
             lose rows; upgrade it, or if jobs never overlap, set the variable AWS_CONDITIONAL_PUT=disabled",
            self.connection.root
        ))
    }

    /// Deletes objects in bulk, and gives the first failure once all have been tried.
    fn delete_keys(&self, keys: Vec<Key>) -> io::Result<()> {
        self.request(keys, |client, keys| async move {
            let outcomes = client.store.delete_stream(futures::stream::iter(keys).map(Ok).boxed());
            let outcomes: Vec<_> = outcomes.map(if_found).collect().await;
            outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
        })
    }
}

impl FileSystem for Bucket {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        // Keys under the path come first: some stores answer for a folder as if it were an empty object.
        let is_folder = self.request(key(path)?, |client, key| async move {
            Ok(client.store.list(Some(&key)).try_next().await?.is_some() || key.is_root())
        });
        if is_folder.context("read", path)? {
            return Ok(Some(Entry::Folder(path.into())));
        }
        Ok(self.head(path)?.map(|(entry, _)| entry))
    }

    fn modified(&self, path: &str) -> Result<Option<SystemTime>> {
        Ok(self.head(path)?.map(|(_, modified)| modified))
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let listing =
            self.request(key(folder)?, |client, key| async move { client.store.list_with_delimiter(Some(&key)).await });
        let listing = listing.context("list", folder)?;
        let folders = listing.common_prefixes.into_iter().map(|key| Entry::Folder(self.path_of(key)));
        let entries = folders.chain(listing.objects.into_iter().map(|object| Entry::File(self.file(object))));
        // A console's "create folder" makes an object with the folder's own name.
        Ok(entries.filter(|entry| entry.path() != folder && wanted(entry.name())).collect())
    }

    fn list_all(&self, folder: &str) -> Result<Vec<String>> {
        let keys = self.request(key(folder)?, |client, key| async move {
            client.store.list(Some(&key)).map_ok(|object| object.location).try_collect::<Vec<_>>().await
        });
        let paths: Vec<_> = keys.context("list", folder)?.into_iter().map(|key| self.path_of(key)).collect();
        // The objects that stand for folders are not files.
        let folders: HashSet<&str> =
            paths.iter().flat_map(|path| std::iter::successors(parent(path), |path| parent(path))).collect();
        Ok(paths.iter().filter(|path| *path != folder && !folders.contains(path.as_str())).cloned().collect())
    }

    /// Its pages come one after another. So it is given up after as many as the folders would take rounds.
    fn list_flat(&self, folder: &str, inner_folders: usize) -> Option<Vec<FileInfo>> {
        let too_many = inner_folders.div_ceil(CONCURRENCY) * PAGE_KEYS;
        let objects = self.request(key(folder).ok()?, move |client, key| async move {
            client.store.list(Some(&key)).take(too_many).try_collect::<Vec<_>>().await
        });
        let objects = objects.ok().filter(|objects| objects.len() < too_many)?;
        Some(objects.into_iter().map(|object| self.file(object)).collect())
    }

    fn open(&self, file: &FileInfo, start: u64, likely_end: u64) -> Result<Box<dyn BufRead>> {
        Ok(Box::new(Download::new(self.object(file)?, start..file.bytes, likely_end)))
    }

    fn get(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let content = self.request(key(path)?, |client, key| async move {
            match if_found(client.store.get(&key).await)? {
                Some(found) => Ok(Some(found.bytes().await?.to_vec())),
                None => Ok(None),
            }
        });
        content.context("read", path)
    }

    fn make_folder(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(CloudUpload::new(self.clone(), path, key(path)?)))
    }

    fn draft(&self, path: &str, _: &str) -> Result<Box<dyn Draft>> {
        Ok(Box::new(CloudUpload::new(self.clone(), path, key(path)?)))
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        let put = self.request((key(path)?, PutPayload::from(content.to_vec())), |client, (key, content)| async move {
            client.store.put(&key, content).await
        });
        put.map(drop).context("write", path)
    }

    fn has_conditional_put(&self) -> bool {
        !self.connection.lacks_conditional_put()
    }

    fn put_if_absent(&self, path: &str, content: &[u8]) -> Result<()> {
        if !self.has_conditional_put() {
            return if self.head(path)?.is_none() { self.put(path, content) } else { Ok(()) };
        }
        // Some servers that speak S3 pass the condition over in silence.
        if self.create_object(path, content)? && !self.is_proven.load(Relaxed) {
            if self.create_object(path, content)? {
                self.delete_files(&[path.to_owned()])?;
                return Err(self.unconditional());
            }
            self.is_proven.store(true, Relaxed);
        }
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let Some((Entry::File(source), _)) = self.head(from)? else {
            return self.head(to)?.map(drop).ok_or(io::ErrorKind::NotFound).context("move", from);
        };
        if self.connection.is_azure() {
            // Azure's own copy may go on after its request has ended, and then fail for want of its source.
            let mut copy = self.create(to)?;
            io::copy(&mut self.open(&source, 0, source.bytes)?, &mut copy).context("move", from)?;
            copy.finish()?;
        } else {
            let copied = self.request((key(from)?, key(to)?), |client, (from, to)| async move {
                client.store.copy(&from, &to).await
            });
            copied.context("move", from)?;
        }
        self.delete_files(&[source.path])
    }

    fn complete(&self, path: &str, upload: &OpenUpload) -> Result<()> {
        let completed = self.request((key(path)?, upload.clone()), |client, (key, upload)| async move {
            let parts = upload.parts.into_iter().map(|content_id| PartId { content_id }).collect();
            client.multipart.complete_multipart(&key, &upload.id, parts).await
        });
        match completed {
            // Stores differ in how they say that an upload has been completed already.
            Err(_) if self.has_size(path, upload.bytes)? => Ok(()),
            completed => completed.map(drop).context("publish", path),
        }
    }

    fn abort(&self, path: &str, id: &str) -> Result<()> {
        let aborted = self.request((key(path)?, id.to_owned()), |client, (key, id)| async move {
            client.multipart.abort_multipart(&key, &id).await
        });
        match aborted {
            Err(error) if error.kind() == io::ErrorKind::NotFound || error.to_string().contains("not found") => Ok(()),
            aborted => aborted.context("abort the upload of", path),
        }
    }

    fn uploads(&self, folder: &str) -> Result<Vec<ListedUpload>> {
        let prefix = if key(folder)?.is_root() { String::new() } else { format!("{}/", key(folder)?) };
        let listed =
            self.request((self.connection.transport.clone(), prefix), |client, (transport, prefix)| async move {
                match client.signer {
                    Some(signer) => Ok(open_uploads::list(&*signer, &transport, &prefix).await),
                    None => Ok(Ok(Vec::new())),
                }
            });
        let listed =
            listed.and_then(|listed| listed.map_err(io::Error::other)).context("list the uploads in", folder)?;
        Ok(listed
            .into_iter()
            .map(|upload| ListedUpload { path: self.path_of(upload.key), id: upload.upload_id })
            .collect())
    }

    fn delete(&self, entry: &Entry) -> Result<()> {
        match entry {
            Entry::File(file) => self.delete_files(std::slice::from_ref(&file.path)),
            Entry::Folder(folder) => {
                self.delete_files(&self.list_all(folder)?)?;
                self.prune(std::slice::from_ref(folder));
                Ok(())
            }
        }
    }

    fn delete_files(&self, paths: &[String]) -> Result<()> {
        let Some(first) = paths.first() else { return Ok(()) };
        self.delete_keys(paths.iter().map(|path| key(path)).collect::<Result<_>>()?).context("delete", first)
    }

    fn concurrency(&self) -> usize {
        CONCURRENCY
    }

    fn is_remote(&self) -> bool {
        true
    }

    /// Only Azure has folders, in an account with hierarchical names. It refuses to delete one that holds anything.
    fn prune(&self, folders: &[String]) {
        if self.connection.is_azure() {
            let depth = |folder: &String| folder.matches('/').count();
            for level in folders.chunk_by(|a, b| depth(a) == depth(b)) {
                let keys = level.iter().filter_map(|folder| key(folder).ok()).filter(|key| !key.is_root());
                let _ = self.delete_keys(keys.collect());
            }
        }
    }
}
