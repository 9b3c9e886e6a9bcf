//! A proxy in front of the S3 server that holds writes. It stops a program's tasks at a known point, with no change to
//! the program.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use super::S3;

#[derive(Default)]
struct State {
    /// The start of the paths whose writes are held.
    closed: Option<String>,
    /// Who has been held there.
    held: Vec<IpAddr>,
}

/// It serves until the tests' process ends.
#[derive(Clone)]
pub struct WriteGate {
    address: SocketAddr,
    state: Arc<(Mutex<State>, Condvar)>,
}

impl WriteGate {
    pub fn before(s3: &S3) -> Self {
        let server = s3.address();
        let listener = TcpListener::bind((server.ip(), 0)).unwrap();
        let gate = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let own = gate.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let own = own.clone();
                thread::spawn(move || own.relay(client, server));
            }
        });
        gate
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Holds the writes under a path such as `/bucket/folder`, or none, and lets all others go on.
    pub fn hold(&self, path: Option<&str>) {
        let (state, changed) = &*self.state;
        *state.lock().unwrap() = State { closed: path.map(str::to_owned), held: Vec::new() };
        changed.notify_all();
    }

    /// The address of the first client that is held.
    pub fn first_held(&self) -> Option<IpAddr> {
        self.state.0.lock().unwrap().held.first().copied()
    }

    fn relay(&self, mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let mut server = TcpStream::connect(server)?;
        let mut answers = server.try_clone()?;
        let mut asker = client.try_clone()?;
        thread::spawn(move || io::copy(&mut answers, &mut asker).and_then(|_| asker.shutdown(Shutdown::Both)));
        let mut buffer = vec![0; 1 << 16];
        // A client sends a request's head in one piece, and only once it has the last answer.
        while let bytes @ 1.. = client.read(&mut buffer)? {
            self.wait_if_held(&buffer[..bytes], client.peer_addr()?.ip());
            server.write_all(&buffer[..bytes])?;
        }
        server.shutdown(Shutdown::Both)
    }

    fn wait_if_held(&self, sent: &[u8], client: IpAddr) {
        let Some(path) = sent.strip_prefix(b"POST ").or_else(|| sent.strip_prefix(b"PUT ")) else { return };
        let is_held = |state: &mut State| state.closed.as_ref().is_some_and(|start| path.starts_with(start.as_bytes()));
        let (state, changed) = &*self.state;
        let mut state = state.lock().unwrap();
        if is_held(&mut state) {
            state.held.push(client);
            drop(changed.wait_while(state, is_held));
        }
    }
}
