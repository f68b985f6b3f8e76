//! Handing open files to another process.

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

const SPACE: usize = rustix::cmsg_space!(ScmRights(1));

/// Has the programs that this process starts inherit `file`, and gives its number.
pub(crate) fn pass_on(file: &impl AsFd) -> io::Result<RawFd> {
    rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?;
    Ok(file.as_fd().as_raw_fd())
}

/// Before `main`: takes a file that the parent has [passed on](pass_on).
pub(crate) fn take(number: RawFd) -> OwnedFd {
    // SAFETY: `main` never runs, so nothing else in this process owns what it inherited.
    unsafe { OwnedFd::from_raw_fd(number) }
}

pub(crate) fn send(socket: &UnixStream, file: &impl AsFd) -> io::Result<()> {
    let (mut space, files) = ([MaybeUninit::uninit(); SPACE], [file.as_fd()]);
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&files));
    Ok(net::sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, net::SendFlags::empty()).map(drop)?)
}

/// Fails once the other side has closed.
pub(crate) fn receive(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, net::RecvFlags::empty())?;
    let file = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut files)) => files.next(),
        _ => None,
    };
    file.ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// Whether stdout and stderr go to the same file.
pub(crate) fn outputs_are_one() -> bool {
    let (out, err) = (rustix::fs::fstat(io::stdout()), rustix::fs::fstat(io::stderr()));
    out.ok().zip(err.ok()).is_some_and(|(out, err)| (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino))
}
