//! Hashes content as it streams by.

use hyperchart::log::Pin;
use sha2::{Digest, Sha256};
use std::io::{self, Read};

/// A reader that knows the pin of what it has given so far.
pub(crate) struct Pinning<R> {
    content: R,
    hash: Sha256,
    size: u64,
    expected: Option<Pin>,
}

impl<R: Read> Pinning<R> {
    pub fn new(content: R) -> Self {
        Self { content, hash: Sha256::new(), size: 0, expected: None }
    }

    /// A reader that fails at its end unless it has given what `pin` describes.
    pub fn expecting(content: R, pin: &Pin) -> Self {
        Self { expected: Some(pin.clone()), ..Self::new(content) }
    }

    pub fn pin(&self) -> Pin {
        let hash = hex::encode(self.hash.clone().finalize());
        Pin::new(hash, self.size)
    }
}

impl<R: Read> Read for Pinning<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.size += count as u64;
        let ended = count == 0 && !buffer.is_empty();
        match &self.expected {
            Some(pin) if self.size > pin.size || ended && (self.size != pin.size || self.pin().hash != pin.hash) => {
                let problem = format!("the pinned file {} has changed since it was kept", pin.hash);
                Err(io::Error::new(io::ErrorKind::InvalidData, problem))
            }
            _ => Ok(count),
        }
    }
}
