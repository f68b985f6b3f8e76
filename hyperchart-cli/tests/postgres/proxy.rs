//! A network between a client and the test's database, which can fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

/// A request that holds this is carried out once, and its answer is lost.
pub const LOSE_THE_ANSWER: &str = "lose the answer";

const READY_FOR_QUERY: &[u8] = b"Z\0\0\0\x05I";

#[derive(Default)]
pub struct Proxy {
    pub answers_lost: AtomicUsize,
    /// How often the server has finished an answer.
    pub round_trips: AtomicUsize,
    /// While this is set, nothing passes and nothing is closed.
    pub is_cut: AtomicBool,
    is_repeat: AtomicBool,
}

impl Proxy {
    /// Gives the URL that leads through it.
    pub fn before(url: &str) -> (Arc<Self>, String) {
        let server = url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:")).unwrap().to_owned();
        let (listener, proxy) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Self::default()));
        let url = format!("{}&sslmode=disable", url.replace(&server, &listener.local_addr().unwrap().to_string()));
        let shared = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // The database may be down.
                let Ok(server) = TcpStream::connect(&server) else { continue };
                let is_doomed = Arc::new(AtomicBool::new(false));
                for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (proxy, is_doomed) = (shared.clone(), is_doomed.clone());
                    thread::spawn(move || proxy.carry(from, to, is_request, &is_doomed));
                }
            }
        });
        (proxy, url)
    }

    fn carry(&self, mut from: TcpStream, mut to: TcpStream, is_request: bool, is_doomed: &AtomicBool) {
        to.set_nodelay(true).unwrap();
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let is_marked = is_request && String::from_utf8_lossy(&buffer[..count]).contains(LOSE_THE_ANSWER);
            if is_marked && !self.is_repeat.fetch_xor(true, SeqCst) {
                is_doomed.store(true, SeqCst);
            }
            // The server answers only after it has committed.
            if !is_request && is_doomed.load(SeqCst) {
                self.answers_lost.fetch_add(1, SeqCst);
                break;
            }
            if !is_request && buffer[..count].ends_with(READY_FOR_QUERY) {
                self.round_trips.fetch_add(1, SeqCst);
            }
            if !self.is_cut.load(SeqCst) && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    }
}
