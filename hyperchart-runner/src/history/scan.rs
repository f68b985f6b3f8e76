//! Streams a log as decoded chunks, in order and in bounded memory.

use hyperchart::log::{Chunk, Damage, MAX_LINE_BYTES};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc;
use std::thread::{self, Scope};

const CHUNK_BYTES: usize = 128 << 10;

/// A log of up to this many chunks is not worth a thread.
const CHUNKS_IN_PLACE: usize = 8;

const MAX_DECODERS: usize = 4;
const CHUNKS_PER_DECODER: usize = 3;

pub(super) enum ScanError {
    Read(io::Error),
    Damage(Damage),
}

/// Passes on every whole line of `source`, and says whether a torn tail follows them.
pub(super) fn scan(source: impl Read, mut take: impl FnMut(&Chunk) -> Result<(), Damage>) -> Result<bool, ScanError> {
    let mut lines = Lines { source, carried: Vec::new(), ended: false };
    let mut take = |chunk: &Chunk| take(chunk).map_err(ScanError::Damage);
    let (mut bytes, mut count) = (Vec::new(), 0);
    while lines.fill(&mut bytes)? {
        take(&Chunk::decode(&bytes))?;
        count += 1;
        if count == CHUNKS_IN_PLACE {
            thread::scope(|scope| scan_on_threads(scope, &mut lines, &mut take))?;
        }
    }
    Ok(!lines.carried.is_empty())
}

/// Reads the rest of `lines`, or none of them if there is no other core or thread to be had.
fn scan_on_threads<'scope>(
    scope: &'scope Scope<'scope, '_>,
    lines: &mut Lines<impl Read>,
    take: &mut impl FnMut(&Chunk) -> Result<(), ScanError>,
) -> Result<(), ScanError> {
    let wanted = thread::available_parallelism().ok().map(usize::from).filter(|cores| *cores > 1).unwrap_or(0);
    let decoders: Vec<_> = (0..wanted.min(MAX_DECODERS)).map_while(|_| Decoder::start(scope).ok()).collect();
    let mut idle: VecDeque<_> =
        (0..CHUNKS_PER_DECODER).flat_map(|_| &decoders).map(|at| (at, Job::default())).collect();
    let mut busy = VecDeque::new();
    loop {
        while let Some((decoder, mut job)) = idle.pop_front()
            && lines.fill(&mut job.bytes)?
        {
            decoder.jobs.send(job).expect("a decoder runs until it is dropped");
            busy.push_back(decoder);
        }
        let Some(decoder) = busy.pop_front() else { return Ok(()) };
        let job = decoder.done.recv().expect("a decoder runs until it is dropped");
        take(&job.chunk)?;
        idle.push_back((decoder, job));
    }
}

/// A job returns to its decoder with the old chunk, since memory is cheapest to free where it was allocated.
#[derive(Default)]
struct Job {
    bytes: Vec<u8>,
    chunk: Chunk,
}

struct Decoder {
    jobs: mpsc::Sender<Job>,
    done: mpsc::Receiver<Job>,
}

impl Decoder {
    fn start<'scope>(scope: &'scope Scope<'scope, '_>) -> io::Result<Self> {
        let ((jobs, inbox), (outbox, done)) = (mpsc::channel::<Job>(), mpsc::channel());
        thread::Builder::new().name("log decoder".into()).spawn_scoped(scope, move || {
            for Job { bytes, chunk: used } in inbox {
                _ = outbox.send(Job { chunk: used.replaced_by(&bytes), bytes });
            }
        })?;
        Ok(Self { jobs, done })
    }
}

/// Cuts a stream at newlines.
struct Lines<R> {
    source: R,
    /// The start of a line whose end has not been read.
    carried: Vec<u8>,
    ended: bool,
}

impl<R: Read> Lines<R> {
    /// Fills `bytes` with whole lines, or with a line that is already too long. False at the end.
    fn fill(&mut self, bytes: &mut Vec<u8>) -> Result<bool, ScanError> {
        bytes.clear();
        bytes.shrink_to(2 * CHUNK_BYTES);
        bytes.append(&mut self.carried);
        while !self.ended {
            let known = bytes.len();
            bytes.reserve(CHUNK_BYTES);
            let count = self.source.by_ref().take(CHUNK_BYTES as u64).read_to_end(bytes).map_err(ScanError::Read)?;
            self.ended = count < CHUNK_BYTES;
            if let Some(newline) = memchr::memrchr(b'\n', &bytes[known..]) {
                self.carried.extend(bytes.drain(known + newline + 1..));
                return Ok(true);
            }
            if bytes.len() >= MAX_LINE_BYTES {
                self.ended = true;
                return Ok(true);
            }
        }
        std::mem::swap(bytes, &mut self.carried);
        Ok(false)
    }
}
