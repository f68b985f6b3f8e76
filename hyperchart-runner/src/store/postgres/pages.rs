//! Reads something long a page at a time.

use crate::store::Stored;
use std::io::{self, BufRead, Cursor, Read};

/// Some bytes, and whether more may follow.
pub(super) type Page = (Vec<u8>, bool);

pub(super) struct Pages<F> {
    page: Cursor<Vec<u8>>,
    has_more: bool,
    fetch: F,
}

impl<F: FnMut() -> Stored<Page>> Pages<F> {
    pub fn new((first, has_more): Page, fetch: F) -> Self {
        Self { page: Cursor::new(first), has_more, fetch }
    }
}

impl<F: FnMut() -> Stored<Page>> BufRead for Pages<F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.has_more && self.page.fill_buf()?.is_empty() {
            let (bytes, has_more) = (self.fetch)().map_err(io::Error::other)?;
            (self.page, self.has_more) = (Cursor::new(bytes), has_more);
        }
        self.page.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.page.consume(count);
    }
}

impl<F: FnMut() -> Stored<Page>> Read for Pages<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.page.read(buffer)
    }
}
