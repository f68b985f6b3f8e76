//! Reads something long a page at a time.

use crate::store::StoreResult;
use std::io::{self, BufRead, Cursor, Read};

/// Some bytes, and whether more may follow.
pub(super) type Page = (Vec<u8>, bool);

pub(super) struct PagedReader<F> {
    page: Cursor<Vec<u8>>,
    has_more: bool,
    fetch: F,
}

impl<F: FnMut() -> StoreResult<Page>> PagedReader<F> {
    pub fn new((first, has_more): Page, fetch: F) -> Self {
        Self { page: Cursor::new(first), has_more, fetch }
    }
}

impl<F: FnMut() -> StoreResult<Page>> BufRead for PagedReader<F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.has_more && self.page.fill_buf()?.is_empty() {
            let (bytes, has_more) = (self.fetch)().map_err(io::Error::other)?;
            self.page = Cursor::new(bytes);
            self.has_more = has_more;
        }
        self.page.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.page.consume(count);
    }
}

impl<F: FnMut() -> StoreResult<Page>> Read for PagedReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.page.read(buffer)
    }
}
