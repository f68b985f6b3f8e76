//! The last key of a line: the CRC-32 of the bytes before it.

use super::LogFault;
use std::io::Write;

const OPENING: &[u8] = br#","crc32":""#;
const CLOSING: &[u8] = br#""}"#;
const DIGITS: usize = 8;

/// Ends the line that began at `start`.
pub(super) fn close_line(out: &mut Vec<u8>, start: usize) {
    let digits = digits(&out[start..]);
    for part in [OPENING, &digits, CLOSING, b"\n"] {
        out.extend_from_slice(part);
    }
}

/// Whether `line` ends with a checksum. Fails if that does not match.
pub(super) fn verify(line: &str) -> Result<bool, LogFault> {
    let split = || {
        let (rest, stored) = line.as_bytes().strip_suffix(CLOSING)?.split_last_chunk::<DIGITS>()?;
        Some((rest.strip_suffix(OPENING)?, stored))
    };
    match split() {
        Some((summed, stored)) if digits(summed) != *stored => Err(LogFault::WrongChecksum),
        found => Ok(found.is_some()),
    }
}

fn digits(bytes: &[u8]) -> [u8; DIGITS] {
    let mut digits = [0; DIGITS];
    write!(&mut digits[..], "{:08x}", crc32fast::hash(bytes)).expect("32 bits are eight digits");
    digits
}
