//! Writes an object in parts, while earlier parts are still on their way.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use object_store::multipart::PartId;
use object_store::path::Path as Key;
use object_store::{ObjectStoreExt, PutPayload};
use tokio_util::task::AbortOnDropHandle;

use super::background::Uploads;
use super::bucket::Bucket;
use super::waiting::{stopped, wait};
use crate::error::Context;
use crate::files::{Draft, FileSystem, OpenUpload, Upload};
use crate::{Result, block_on};

/// The least that S3 allows for a part.
const PART_BYTES: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// If it is dropped unfinished, it is aborted: a store charges for the parts of an open upload.
pub struct CloudUpload {
    bucket: Bucket,
    path: String,
    key: Key,
    /// `None` until the first part is sent, and after the upload has been handed over.
    id: Option<String>,
    buffer: Vec<u8>,
    in_flight: VecDeque<AbortOnDropHandle<object_store::Result<PartId>>>,
    parts: Vec<String>,
    bytes: u64,
    has_failed: bool,
}

impl CloudUpload {
    pub fn new(bucket: Bucket, path: &str, key: Key) -> Self {
        Self {
            bucket,
            path: path.to_owned(),
            key,
            id: None,
            buffer: Vec::new(),
            in_flight: VecDeque::new(),
            parts: Vec::new(),
            bytes: 0,
            has_failed: false,
        }
    }

    /// Opens the upload if it is not open, and gives its id. This is never stopped, since only the id can abort it.
    async fn begin(&mut self) -> io::Result<String> {
        // Buffers and compressors write again as they are dropped, and must not go on after a gap.
        if self.has_failed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        self.has_failed = true;
        let key = self.key.clone();
        let created = self.bucket.connection.start(move |client| {
            let key = key.clone();
            async move { client.multipart.create_multipart(&key).await }
        })?;
        let id = created.await??;
        self.has_failed = false;
        Ok(self.id.insert(id).clone())
    }

    /// Sends what is in the buffer, and waits until no more than `most_in_flight` parts are on their way.
    async fn send(&mut self, id: &str, most_in_flight: usize) -> io::Result<()> {
        self.has_failed = true;
        if !self.buffer.is_empty() {
            let number = self.parts.len() + self.in_flight.len();
            let part = (self.key.clone(), id.to_owned(), PutPayload::from(std::mem::take(&mut self.buffer)));
            self.in_flight.push_back(self.bucket.connection.start(move |client| {
                let (key, id, content) = part.clone();
                async move { client.multipart.put_part(&key, &id, number, content).await }
            })?);
        }
        let surplus = self.in_flight.len().saturating_sub(most_in_flight);
        for part in self.in_flight.drain(..surplus) {
            self.parts.push(part.await??.content_id);
        }
        self.has_failed = false;
        Ok(())
    }

    /// [`send`](Self::send), on the writer's own thread. It gives the upload's id.
    fn send_now(&mut self, most_in_flight: usize) -> io::Result<String> {
        let id = block_on(self.begin())?;
        wait(self.send(&id, most_in_flight))??;
        Ok(id)
    }

    fn sent(&mut self, id: String) -> OpenUpload {
        OpenUpload { id, parts: std::mem::take(&mut self.parts), bytes: self.bytes }
    }

    /// Whether it can be sent in one request.
    fn is_small(&self) -> bool {
        self.id.is_none() && !self.has_failed
    }
}

impl Write for CloudUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        self.bytes += taken as u64;
        if self.buffer.len() == PART_BYTES || self.has_failed {
            self.send_now(PARTS_IN_FLIGHT - 1)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for CloudUpload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.is_small() {
            return self.bucket.put(&self.path, &self.buffer);
        }
        let id = self.send_now(0).context("write", &self.path)?;
        let upload = self.sent(id);
        self.bucket.complete(&self.path, &upload)?;
        self.id = None;
        Ok(())
    }

    fn finish_among(mut self: Box<Self>, uploads: &mut Uploads) -> Result<()> {
        if !self.is_small() {
            return Upload::finish(self);
        }
        uploads.start(self.path.clone(), self.buffer.capacity(), |stop| async move {
            let object = (self.key.clone(), PutPayload::from(std::mem::take(&mut self.buffer)));
            let put = self.bucket.connection.start(move |client| {
                let (key, content) = object.clone();
                async move { client.store.put(&key, content).await }
            });
            let put = async { io::Result::Ok(stop.run_until_cancelled(put?).await.ok_or_else(stopped)???) };
            put.await.map(|_| None).context("write", &self.path)
        })
    }
}

impl Draft for CloudUpload {
    fn finish(mut self: Box<Self>, uploads: &mut Uploads) -> Result<()> {
        let bytes = self.buffer.capacity() + self.in_flight.len() * PART_BYTES;
        uploads.start(self.path.clone(), bytes, |stop| async move {
            let id = self.begin().await.context("write", &self.path)?;
            let sent = stop.run_until_cancelled(self.send(&id, 0)).await;
            sent.unwrap_or_else(|| Err(stopped())).context("write", &self.path)?;
            self.id = None;
            Ok(Some(self.sent(id)))
        })
    }
}

impl Drop for CloudUpload {
    fn drop(&mut self) {
        self.in_flight.clear();
        if let Some(id) = self.id.take() {
            // Nobody waits for this, since the store may be why the upload ends. A later write sweeps up if it fails.
            let upload = Arc::new((self.key.clone(), id));
            let aborted = self.bucket.connection.start(move |client| {
                let upload = Arc::clone(&upload);
                async move { client.multipart.abort_multipart(&upload.0, &upload.1).await }
            });
            let _ = aborted.map(AbortOnDropHandle::detach);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufRead;
    use std::net::TcpListener;

    use object_store::aws::AmazonS3ConfigKey::{AccessKeyId, Endpoint, SecretAccessKey};

    use super::super::client::Connection;
    use super::*;

    /// A bucket whose server refuses one request.
    fn forbidden() -> Bucket {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", server.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut client, _) = server.accept().unwrap();
            io::BufReader::new(&client).lines().map(io::Result::unwrap).find(String::is_empty);
            client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 6\r\n\r\ndenied").unwrap();
        });
        let config = [(Endpoint, endpoint), (AccessKeyId, "id".into()), (SecretAccessKey, "key".into())];
        Bucket::new(Connection::to_s3("s3://bucket", config.into()))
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
