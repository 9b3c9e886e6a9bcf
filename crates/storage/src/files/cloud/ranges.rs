//! Fetches ranges of an object in the background. A request is stopped when the last thing that holds it is dropped.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use object_store::GetOptions;
use object_store::path::Path as Key;

use super::client::Connection;
use super::waiting::wait;
use crate::Result;
use crate::files::{CHANGED, FileInfo, split_root};

/// A longer range is fetched in several requests at once.
const REQUEST_BYTES: u64 = 4 << 20;

thread_local! {
    /// What is being [served](Prefetched::serve) on this thread.
    static SERVED: RefCell<Option<Rc<State>>> = const { RefCell::new(None) };
}

/// A file in an object store, as it was listed.
#[derive(Clone)]
pub struct Object {
    connection: Arc<Connection>,
    key: Key,
    file: FileInfo,
}

#[derive(Clone)]
struct Request {
    range: Range<u64>,
    response: Shared<BoxFuture<'static, Response>>,
}

type Response = std::result::Result<Bytes, Arc<io::Error>>;

/// The part of a request's answer that a reader wants.
pub(super) struct Piece {
    request: Request,
    range: Range<u64>,
}

impl Piece {
    /// There are fewer bytes than were asked for if the object ends before them.
    pub(super) fn wait(&self) -> io::Result<Bytes> {
        let Request { range, response } = &self.request;
        let bytes = wait(response.clone())?.map_err(|error| io::Error::new(error.kind(), error))?;
        let place = |offset: u64| ((offset - range.start) as usize).min(bytes.len());
        Ok(bytes.slice(place(self.range.start)..place(self.range.end)))
    }
}

/// A range that is on its way.
pub struct Fetch {
    range: Range<u64>,
    pub(super) pieces: Vec<Piece>,
}

impl Fetch {
    /// Where it is in the object.
    pub fn range(&self) -> &Range<u64> {
        &self.range
    }

    /// The range's bytes, after those of `prefix`.
    pub fn wait(&self, prefix: &[u8]) -> io::Result<Bytes> {
        let length = prefix.len() + (self.range.end - self.range.start) as usize;
        let bytes = match &self.pieces[..] {
            [only] if prefix.is_empty() => only.wait()?,
            pieces => {
                let mut joined = Vec::with_capacity(length);
                joined.extend_from_slice(prefix);
                for piece in pieces {
                    joined.extend_from_slice(&piece.wait()?);
                }
                joined.into()
            }
        };
        if bytes.len() == length { Ok(bytes) } else { Err(io::Error::new(io::ErrorKind::UnexpectedEof, CHANGED)) }
    }
}

impl Object {
    /// `None` for a local file.
    pub fn of(file: &FileInfo) -> Result<Option<Self>> {
        match split_root(&file.path).0 {
            "" => Ok(None),
            root => super::bucket(root)?.object(file).map(Some),
        }
    }

    pub(super) fn new(connection: Arc<Connection>, key: Key, file: &FileInfo) -> Self {
        Self { connection, key, file: file.clone() }
    }

    /// Starts to fetch a range. What `earlier` has of it, or what has been [`Prefetched`], is not asked for again.
    pub fn fetch(&self, range: Range<u64>, earlier: Option<&Fetch>) -> io::Result<Fetch> {
        let earlier = earlier.iter().flat_map(|fetch| &fetch.pieces);
        let mut under_way: Vec<_> = earlier.map(|piece| piece.request.clone()).collect();
        if let Some(served) = SERVED.with_borrow(Clone::clone)
            && served.object.file.path == self.file.path
        {
            served.position.set(Some(range.start));
            let requests = served.requests.borrow();
            let overlaps = |request: &&Request| request.range.start < range.end && range.start < request.range.end;
            under_way.extend(requests.iter().filter(overlaps).cloned());
        }
        Ok(Fetch { pieces: self.cover(&range, &under_way)?, range })
    }

    /// The pieces of a range, in order, with new requests for the gaps between those that are `under_way`.
    fn cover(&self, range: &Range<u64>, under_way: &[Request]) -> io::Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut start = range.start;
        while start < range.end {
            let request = match under_way.iter().find(|request| request.range.contains(&start)) {
                Some(request) => request.clone(),
                None => {
                    let later = under_way.iter().map(|request| request.range.start).filter(|&later| later > start);
                    self.request(start..later.fold(range.end.min(start.saturating_add(REQUEST_BYTES)), u64::min))?
                }
            };
            let end = request.range.end.min(range.end);
            pieces.push(Piece { request, range: start..end });
            start = end;
        }
        Ok(pieces)
    }

    fn request(&self, range: Range<u64>) -> io::Result<Request> {
        let key = self.key.clone();
        // The version makes an object that was replaced an error, and not a mix of two.
        let if_match = self.file.version.clone();
        let has_version = if_match.is_some();
        let options = GetOptions { range: Some(range.clone().into()), if_match, ..GetOptions::default() };
        let sent = self.connection.start(move |client| {
            let key = key.clone();
            let options = options.clone();
            async move { client.store.get_opts(&key, options).await?.bytes().await }
        })?;
        let response = sent.map(move |outcome| match outcome? {
            Err(object_store::Error::NotFound { .. } | object_store::Error::Precondition { .. }) if has_version => {
                Err(io::Error::other(CHANGED))
            }
            outcome => Ok(outcome?),
        });
        Ok(Request { range, response: response.map(|outcome| outcome.map_err(Arc::new)).boxed().shared() })
    }
}

/// Ranges of an object that are asked for before its reader wants them, and perhaps before it has a reader.
pub struct Prefetched(Rc<State>);

struct State {
    object: Object,
    requests: RefCell<Vec<Request>>,
    /// Where the range starts that a reader asked for last.
    position: Cell<Option<u64>>,
}

impl Prefetched {
    /// Nothing yet of a file. `None` if it is local, or if its store cannot be used, which its reader will report.
    pub fn of(file: &FileInfo) -> Option<Self> {
        let object = Object::of(file).ok()??;
        Some(Self(Rc::new(State { object, requests: RefCell::default(), position: Cell::default() })))
    }

    /// Asks for what it lacks of a range. A failure is left for the reader of those bytes to meet.
    pub fn start(&self, range: &Range<u64>) {
        let mut requests = self.0.requests.borrow_mut();
        for Piece { request, .. } in self.0.object.cover(range, &requests).unwrap_or_default() {
            if !requests.iter().any(|known| known.range == request.range) {
                requests.push(request);
            }
        }
    }

    /// Lets go of the requests that lie inside a range.
    pub fn release(&self, range: &Range<u64>) {
        self.0
            .requests
            .borrow_mut()
            .retain(|request| request.range.start < range.start || request.range.end > range.end);
    }

    /// The size of all that it holds or waits for.
    pub fn bytes(&self) -> u64 {
        self.0.requests.borrow().iter().map(|request| request.range.end - request.range.start).sum()
    }

    /// Whether each request has had its answer.
    pub fn has_arrived(&self) -> bool {
        self.0.requests.borrow().iter().all(|request| request.response.clone().now_or_never().is_some())
    }

    /// Calls `read`, in which any reader of the file gets these bytes without asking for them again. So no format needs to
    /// know of prefetching.
    pub fn serve<T>(&self, read: impl FnOnce() -> T) -> T {
        /// Puts back what was served before, even after a panic.
        struct Restore(Option<Rc<State>>);

        impl Drop for Restore {
            fn drop(&mut self) {
                SERVED.set(self.0.take());
            }
        }

        let _restore = Restore(SERVED.replace(Some(Rc::clone(&self.0))));
        read()
    }

    /// Where the range starts that a reader asked for last, if it has asked since the last call.
    pub fn take_position(&self) -> Option<u64> {
        self.0.position.take()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::files::{Entry, file_system, in_memory_bucket};

    fn stored(content: &[u8]) -> FileInfo {
        let path = format!("{}/file", in_memory_bucket());
        let files = file_system(&path).unwrap();
        files.put(&path, content).unwrap();
        let Some(Entry::File(file)) = files.stat(&path).unwrap() else { panic!("it was just written") };
        file
    }

    fn read(file: &FileInfo, range: Range<u64>) -> io::Result<Bytes> {
        Object::of(file).unwrap().unwrap().fetch(range, None)?.wait(b"")
    }

    #[test]
    fn any_range_is_put_together_from_what_was_prefetched_and_what_was_not() {
        let content: Vec<u8> = (0..20).collect();
        let file = stored(&content);
        let prefetched = Prefetched::of(&file).unwrap();
        [3..6, 10..15, 5..8].iter().for_each(|range| prefetched.start(range));
        assert_eq!(prefetched.bytes(), 10);

        for (start, end) in (0..=20).flat_map(|start| (start..=20).map(move |end| (start, end))) {
            let bytes = prefetched.serve(|| read(&file, start..end)).unwrap();
            assert_eq!(bytes, content[start as usize..end as usize]);
            assert_eq!(prefetched.take_position(), Some(start));
        }
    }

    #[test]
    fn only_what_is_served_outlasts_its_object() {
        let file = stored(b"0123456789");
        let files = file_system(&file.path).unwrap();
        let prefetched = Prefetched::of(&file).unwrap();
        prefetched.start(&(0..10));
        prefetched.serve(|| read(&file, 0..1)).unwrap();
        files.put(&file.path, b"abcdefghij").unwrap();

        let mut text = String::new();
        prefetched.serve(|| files.open(&file, 2, 10).unwrap().read_to_string(&mut text)).unwrap();

        assert_eq!(text, "23456789");
        assert_eq!(read(&file, 2..4).unwrap_err().to_string(), CHANGED);
        prefetched.release(&(0..10));
        assert_eq!(prefetched.serve(|| read(&file, 2..4)).unwrap_err().to_string(), CHANGED);
    }

    #[test]
    fn an_object_of_many_requests_is_read_whole() {
        let content: Vec<u8> = (0..3 * REQUEST_BYTES + 5).map(|at| (at % 251) as u8).collect();
        let file = stored(&content);

        let mut streamed = Vec::new();
        file_system(&file.path)
            .unwrap()
            .open(&file, 0, file.bytes - 200_000)
            .unwrap()
            .read_to_end(&mut streamed)
            .unwrap();

        assert!(streamed == content);
        assert!(read(&file, 1..file.bytes).unwrap() == content[1..]);
    }
}
