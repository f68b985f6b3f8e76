//! What the runner and a keeper say to each other.
//!
//! The runner sends a header (the length of what follows, with descriptors attached) and a [`Launch`].
//! The keeper answers with [`Report`]s. The runner cancels by closing its side.

use crate::store::Heartbeat;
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
}

pub(super) const TOO_LATE: i32 = libc::ECANCELED;

impl Launch {
    pub fn encode(&self) -> Vec<u8> {
        let (file, patience) =
            self.heartbeat.as_ref().map(|beat| (beat.file.as_os_str(), beat.patience.as_nanos())).unwrap_or_default();
        let [not_after, patience, count] =
            [self.not_after.into(), patience, self.args.len() as u128].map(|number| OsString::from(number.to_string()));
        let head = [self.program.as_os_str(), &self.name, self.dir.as_os_str(), file, &not_after, &patience, &count];
        let rest = self.args.iter().chain(self.env.iter().flat_map(|(name, value)| [name, value]));
        let fields = head.into_iter().chain(rest.map(OsString::as_os_str));
        fields.map(OsStr::as_bytes).collect::<Vec<_>>().join(&0)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.split(|&byte| byte == 0).map(|field| OsStr::from_bytes(field).to_owned());
        let (program, name, dir) = (fields.next()?.into(), fields.next()?, fields.next()?.into());
        let file = Some(fields.next()?).filter(|file| !file.is_empty());
        let mut number = || fields.next()?.to_str()?.parse::<u64>().ok();
        let (not_after, patience, count) = (number()?, Duration::from_nanos(number()?), number()?);
        let heartbeat = file.map(|file| Heartbeat { file: file.into(), patience });
        let args = fields.by_ref().take(count as usize).collect();
        let env = std::iter::from_fn(|| fields.next().zip(fields.next())).collect();
        Some(Self { program, name, dir, args, env, not_after, heartbeat })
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Report {
    /// It has started up, and signals meant for the runner no longer reach it.
    Ready,
    /// The program runs with this pid, which is also its group's.
    Started(i32),
    /// The system would not start the program, with this errno.
    Refused(i32),
    /// Every process is gone, and the main one had this wait status. The keeper can be used again.
    Ended(i32),
    /// As `Ended`, but processes that we may not signal are left, so the keeper exits.
    Abandoned(i32),
}

impl Report {
    pub const SIZE: usize = 5;

    pub fn encode(self) -> [u8; Self::SIZE] {
        let (tag, number) = match self {
            Self::Ready => (0, 0),
            Self::Started(pid) => (1, pid),
            Self::Refused(errno) => (2, errno),
            Self::Ended(status) => (3, status),
            Self::Abandoned(status) => (4, status),
        };
        let [a, b, c, d] = number.to_ne_bytes();
        [tag, a, b, c, d]
    }

    pub fn decode([tag, number @ ..]: [u8; Self::SIZE]) -> Option<Self> {
        let number = i32::from_ne_bytes(number);
        let by_tag =
            [Self::Ready, Self::Started(number), Self::Refused(number), Self::Ended(number), Self::Abandoned(number)];
        by_tag.get(usize::from(tag)).copied()
    }
}
