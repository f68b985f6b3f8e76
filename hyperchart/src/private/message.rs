//! Compile errors that are worked out while rustc evaluates a chart's tables.

const CAPACITY: usize = 2048;
const LONGEST_NAME: usize = 64;

/// The text of an error. A `const fn` has no `format!`.
#[derive(Clone, Copy)]
pub(super) struct Message {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Message {
    pub const fn new(parts: &[&str]) -> Self {
        Self { bytes: [0; CAPACITY], len: 0 }.and(parts)
    }

    /// Appends each part that still fits.
    pub const fn and(mut self, mut parts: &[&str]) -> Self {
        while let [part, rest @ ..] = parts {
            if let Some((room, _)) = self.bytes.split_at_mut(self.len).1.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
        self
    }

    /// Stops the build, pointing at the caller.
    #[track_caller]
    pub const fn raise(&self) -> ! {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => panic!("{}", text),
            Err(_) => unreachable!(),
        }
    }
}

pub(super) const fn contains(mut names: &[&str], name: &str) -> bool {
    while let [first, rest @ ..] = names {
        if same(first, name) {
            return true;
        }
        names = rest;
    }
    false
}

/// The first of `names` that is not in `among`.
pub(super) const fn first_absent<'a>(mut names: &[&'a str], among: &[&str]) -> Option<&'a str> {
    while let [name, rest @ ..] = names {
        if !contains(among, name) {
            return Some(name);
        }
        names = rest;
    }
    None
}

pub(super) const fn same(left: &str, right: &str) -> bool {
    let (mut left, mut right) = (left.as_bytes(), right.as_bytes());
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        if *a != *b {
            return false;
        }
        (left, right) = (left_rest, right_rest);
    }
    left.is_empty() && right.is_empty()
}

/// How many single-byte edits lie between two names.
pub(super) const fn distance(left: &str, right: &str) -> usize {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    if right.len() >= LONGEST_NAME {
        return usize::MAX;
    }
    let mut row = [0; LONGEST_NAME];
    let mut i = 0;
    while i <= left.len() {
        let (mut diagonal, mut j) = (0, 0);
        while j <= right.len() {
            let edits = if i == 0 || j == 0 {
                i + j
            } else {
                let replaced = diagonal + !left[i - 1].eq_ignore_ascii_case(&right[j - 1]) as usize;
                least(replaced, least(row[j], row[j - 1]) + 1)
            };
            (diagonal, row[j]) = (row[j], edits);
            j += 1;
        }
        i += 1;
    }
    row[right.len()]
}

const fn least(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}
