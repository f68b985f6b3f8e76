//! What the runner and a keeper say to each other.
//!
//! The runner sends a header (the length of what follows, with descriptors attached) and a [`Launch`].
//! The keeper answers with [`Report`]s. The runner cancels by closing its side.

use super::Heartbeat;
use super::Leftover;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

/// A command with nothing left to look up. No part of it holds a NUL.
pub(super) struct Launch {
    pub program: PathBuf,
    /// What the program sees as its own name.
    pub name: OsString,
    pub dir: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// After this time on the wall clock, in milliseconds, it is refused as [`TOO_LATE`].
    pub not_after: u64,
    /// It is ended if this stops.
    pub heartbeat: Option<Heartbeat>,
    /// Present for a script, whose output and these files may be finished by what it leaves running.
    pub artifacts: Option<Vec<PathBuf>>,
}

pub(super) const TOO_LATE: i32 = libc::ECANCELED;

impl Launch {
    pub fn encode(&self) -> Vec<u8> {
        let (file, patience) =
            self.heartbeat.as_ref().map(|beat| (beat.file.as_os_str(), beat.patience.as_nanos())).unwrap_or_default();
        let [not_after, patience, count] =
            [self.not_after.into(), patience, self.args.len() as u128].map(|number| OsString::from(number.to_string()));
        let head = [self.program.as_os_str(), &self.name, self.dir.as_os_str(), file, &not_after, &patience, &count];
        let artifact_count = OsString::from(self.artifacts.as_ref().map_or(String::new(), |all| all.len().to_string()));
        let artifacts = self.artifacts.iter().flatten().map(|path| path.as_os_str());
        let rest = self.args.iter().chain(self.env.iter().flat_map(|(name, value)| [name, value]));
        let fields = head.into_iter().chain([&*artifact_count]).chain(artifacts).chain(rest.map(OsString::as_os_str));
        fields.map(OsStr::as_bytes).collect::<Vec<_>>().join(&0)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.split(|&byte| byte == 0).map(|field| OsStr::from_bytes(field).to_owned());
        let (program, name, dir) = (fields.next()?.into(), fields.next()?, fields.next()?.into());
        let file = Some(fields.next()?).filter(|file| !file.is_empty());
        let mut number = || fields.next()?.to_str()?.parse::<u64>().ok();
        let (not_after, patience, count) = (number()?, Duration::from_nanos(number()?), number()?);
        let artifacts = number().map(|count| fields.by_ref().take(count as usize).map(PathBuf::from).collect());
        let heartbeat = file.map(|file| Heartbeat { file: file.into(), patience });
        let args = fields.by_ref().take(count as usize).collect();
        let env = std::iter::from_fn(|| fields.next().zip(fields.next())).collect();
        Some(Self { program, name, dir, args, env, not_after, heartbeat, artifacts })
    }
}

/// The descriptors that go with a [`Launch`].
pub(super) struct Descriptors {
    /// A shared lock, which the keeper holds until the action's last process is gone.
    pub lease: OwnedFd,
    /// The reading ends of both outputs, held just as long. Without them, a script that printed while
    /// cleaning up after the runner's death would die of SIGPIPE.
    pub readers: [OwnedFd; 2],
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    pub stdin: Option<OwnedFd>,
}

const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(6));

/// Announces a launch of `length` bytes. An idle keeper's socket is empty, so this never has to wait.
pub(super) fn send_header(socket: BorrowedFd, length: usize, sent: Descriptors) -> io::Result<()> {
    let always = [&sent.lease, &sent.readers[0], &sent.readers[1], &sent.stdout, &sent.stderr];
    let fds: Vec<_> = always.into_iter().chain(&sent.stdin).map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&fds));
    net::sendmsg(socket, &[IoSlice::new(&length.to_ne_bytes())], &mut attached, net::SendFlags::empty())?;
    Ok(())
}

/// Waits for the next launch. Fails when the runner has closed its side.
pub(super) fn receive(mut socket: &UnixStream) -> io::Result<(Launch, Descriptors)> {
    let mut header = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut header)], &mut attached, net::RecvFlags::empty())
    })?;
    socket.read_exact(&mut header[received.bytes..])?;
    let Some(RecvAncillaryMessage::ScmRights(fds)) = attached.drain().next() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut fds = fds.filter(|fd| rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC).is_ok());
    let mut next = || fds.next().ok_or(io::ErrorKind::InvalidData);
    let descriptors = Descriptors {
        lease: next()?,
        readers: [next()?, next()?],
        stdout: next()?,
        stderr: next()?,
        stdin: next().ok(),
    };
    let mut body = vec![0; usize::from_ne_bytes(header)];
    socket.read_exact(&mut body)?;
    Ok((Launch::decode(&body).ok_or(io::ErrorKind::InvalidData)?, descriptors))
}

/// What a keeper tells the runner.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(super) enum Report {
    /// It has started up, and signals meant for the runner no longer reach it.
    Ready,
    /// The program runs with this pid, which is also its group's.
    Started(i32),
    /// The system would not start the program, with this errno.
    Refused(i32),
    /// The script itself has exited at this time, and has left processes running.
    Exited(u64),
    /// The script has exited, and this process is being ended.
    Leftover(Leftover),
    /// Every process is gone since `at`, and the main one had this wait status. The keeper can be used again.
    Ended { status: i32, at: u64 },
    /// As `Ended`, but processes that we may not signal are left, so the keeper exits.
    Abandoned(i32),
}

impl Report {
    /// A line of JSON.
    pub fn encode(&self) -> Vec<u8> {
        format!("{}\n", serde_json::json!(self)).into_bytes()
    }
}
