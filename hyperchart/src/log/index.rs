//! How the lines of a log fit together. Readers and writers obey these same rules.

use super::ancestry::Ancestry;
use super::line::Seal;
use super::{BranchOp, Chunk, Damage, Fact, Line, LogFault, MAIN, Millis, Position, Record, Seq, Usage, encode};
use crate::{Object, Str};
use std::ops::{Range, RangeInclusive};

/// A record is found by reading about this many bytes.
const MARK_SPACING: u64 = 16 << 10;

/// A batch continues on a new line after this many bytes, so that reading it takes little memory.
const LINE_TARGET: usize = 256 << 10;

const MAX_BRANCH_CHARS: usize = 128;

/// A line of history.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// Its name.
    pub name: Str,
    /// Its latest record.
    pub head: Option<Seq>,
    /// What it was created with.
    pub metadata: Option<Object>,
    /// When it was created.
    pub created: Millis,
    /// When its head last changed.
    pub updated: Millis,
}

/// The shape of a log so far: its branches, which record follows which, and where records are.
///
/// A log with no lines counts as having an empty `main`.
#[derive(Clone, Debug)]
pub struct Index {
    branches: Vec<Branch>,
    jumps: Vec<HeadJump>,
    /// Places in `branches`, of those whose line has been seen.
    created: foldhash::HashMap<Str, usize>,
    ancestry: Ancestry,
    /// Starts of lines, each with the first record at or after it.
    marks: Vec<(Seq, Position)>,
    end: Position,
    versioned: bool,
    usage: Usage,
}

/// A fork or a rewind, which puts a branch's head on a record that was already there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeadJump {
    /// Which of the two it is.
    pub op: BranchOp,
    /// The branch.
    pub branch: Str,
    /// Its head before a rewind.
    pub from: Option<Seq>,
    /// Its head afterwards.
    pub to: Option<Seq>,
    /// When it was made.
    pub time: Millis,
    /// The number of the first record that was written after it.
    pub next_seq: Seq,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            branches: vec![Branch { name: MAIN.into(), head: None, metadata: None, created: 0, updated: 0 }],
            jumps: Vec::new(),
            created: Default::default(),
            ancestry: Ancestry::default(),
            marks: vec![(1, Position::default())],
            end: Position::default(),
            versioned: false,
            usage: Usage::default(),
        }
    }
}

impl Index {
    /// Every branch, oldest first.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// Every fork and rewind, oldest first.
    pub fn jumps(&self) -> &[HeadJump] {
        &self.jumps
    }

    /// The branch called `name`.
    pub fn branch(&self, name: &str) -> Result<&Branch, LogFault> {
        if name == MAIN { Ok(&self.branches[0]) } else { Ok(&self.branches[self.place(name)?]) }
    }

    /// The number that the next record gets.
    pub fn next_seq(&self) -> Seq {
        self.ancestry.last() + 1
    }

    /// What agents have spent in the whole log. Money is gone on every branch, and after a rewind too.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The end of the last whole line.
    pub fn end(&self) -> Position {
        self.end
    }

    /// Fails unless record `seq` exists.
    pub fn require(&self, seq: Seq) -> Result<Seq, LogFault> {
        if self.ancestry.has(seq) { Ok(seq) } else { Err(LogFault::NoSuchRecord(seq)) }
    }

    /// The parent of record `seq`, if it exists and has one.
    pub fn parent(&self, seq: Seq) -> Option<Seq> {
        self.ancestry.parent(seq)
    }

    /// Whether `seq` is `head` or one of its ancestors.
    pub fn in_history(&self, head: Option<Seq>, seq: Seq) -> bool {
        head.is_some_and(|head| self.ancestry.contains(head, seq))
    }

    /// `head` and its ancestors, oldest first.
    pub fn history(&self, head: Option<Seq>) -> Vec<RangeInclusive<Seq>> {
        self.histories([head])
    }

    /// The records in any of these histories, oldest first. In each range, a record is the child of the one before.
    pub fn histories(&self, heads: impl IntoIterator<Item = Option<Seq>>) -> Vec<RangeInclusive<Seq>> {
        self.ancestry.histories(heads.into_iter())
    }

    /// Whole lines that hold the records `seqs`, and few others.
    pub fn span(&self, seqs: RangeInclusive<Seq>) -> Range<Position> {
        let after = |seq: &Seq| self.marks.partition_point(|(first, _)| first <= seq);
        let end = self.marks.get(after(seqs.end())).map_or(self.end, |(_, position)| *position);
        self.marks[after(seqs.start()).saturating_sub(1)].1..end
    }

    /// Takes the chunk that starts at [`end`](Self::end), passing on each line that it accepts.
    /// It stops before a damaged line.
    pub fn feed(&mut self, chunk: &Chunk, mut on_line: impl FnMut(&Line)) -> Result<(), Damage> {
        let start = self.end;
        for entry in &chunk.entries {
            self.end = start + entry.start;
            self.check_seal(entry.seal)
                .and_then(|()| self.check(&entry.line))
                .map_err(|fault| self.end.damage(fault))?;
            self.versioned |= entry.seal == Seal::Version;
            self.apply(&entry.line);
            on_line(&entry.line);
        }
        self.end = start + chunk.length();
        chunk.end(start).map(drop)
    }

    /// Checks a new line, takes it, and appends its bytes to `out`. A refused line changes nothing.
    pub fn append(&mut self, line: &Line, out: &mut Vec<u8>) -> Result<(), LogFault> {
        // Such names are read, since TypeScript Hyperchart allows them, but a branch names directories.
        if let Line::Branch { op: BranchOp::Create, branch, .. } = line
            && (branch == "." || branch == ".." || branch.contains(char::is_control))
        {
            return Err(LogFault::BadBranchName);
        }
        self.check(line)?;
        let start = out.len();
        line.encode_sealed(self.next_seal(), out)?;
        self.apply(line);
        self.wrote_line(out.len() - start);
        Ok(())
    }

    /// Like [`append`](Self::append) for a batch, which becomes several lines if it is very large.
    pub fn append_batch(
        &mut self,
        branch: &str,
        records: &[Record],
        time: Millis,
        out: &mut Vec<u8>,
    ) -> Result<(), LogFault> {
        self.check_batch(branch, records)?;
        let start = out.len();
        let mut encode_line = |records, seal| {
            let before = out.len();
            let count = encode::batch(branch, records, time, seal, LINE_TARGET, out);
            count.map(|count| (count, out.len() - before)).inspect_err(|_| out.truncate(start))
        };
        let first = encode_line(records, self.next_seal())?;
        let (mut later, mut done) = (Vec::new(), first.0);
        while done < records.len() {
            let line = encode_line(&records[done..], Seal::Checksum)?;
            done += line.0;
            later.push(line);
        }
        for (count, length) in [first].into_iter().chain(later) {
            self.apply_batch(branch, count, time);
            self.wrote_line(length);
        }
        self.count_usage(records);
        Ok(())
    }

    /// Appends the log's first line, unless it has one.
    pub fn begin(&mut self, time: Millis, out: &mut Vec<u8>) -> Result<(), LogFault> {
        if self.created.is_empty() { self.append(&Line::first(time), out) } else { Ok(()) }
    }

    fn next_seal(&self) -> Seal {
        if self.versioned { Seal::Checksum } else { Seal::Version }
    }

    fn wrote_line(&mut self, length: usize) {
        self.versioned = true;
        self.end = self.end.after_line(length);
    }

    fn place(&self, branch: &str) -> Result<usize, LogFault> {
        self.created.get(branch).copied().ok_or_else(|| match check_name(branch) {
            Ok(()) if branch == MAIN => LogFault::NoMain,
            Ok(()) => LogFault::NoSuchBranch(branch.into()),
            Err(fault) => fault,
        })
    }

    fn check_seal(&self, seal: Seal) -> Result<(), LogFault> {
        match (seal, self.versioned) {
            (Seal::None, true) => Err(LogFault::NoChecksum),
            (Seal::Checksum, false) => Err(LogFault::NoVersion),
            _ => Ok(()),
        }
    }

    fn check(&self, line: &Line) -> Result<(), LogFault> {
        let (op, branch, head) = match line {
            Line::Batch { branch, records, .. } => return self.check_batch(branch, records),
            Line::Branch { op, branch, head, .. } => (op, branch, head),
        };
        match op {
            BranchOp::Move => _ = self.place(branch)?,
            BranchOp::Create if self.created.is_empty() && branch != MAIN => return Err(LogFault::NoMain),
            BranchOp::Create if self.created.contains_key(branch) => {
                return Err(LogFault::BranchExists(branch.clone()));
            }
            BranchOp::Create => check_name(branch)?,
        }
        head.map_or(Ok(()), |head| self.require(head).map(drop))
    }

    fn check_batch(&self, branch: &str, records: &[Record]) -> Result<(), LogFault> {
        let mut head = self.branches[self.place(branch)?].head;
        for (record, expected) in records.iter().zip(self.next_seq()..) {
            if record.seq != expected {
                return Err(LogFault::WrongSeq { expected, found: record.seq });
            }
            if head.replace(expected) != record.parent {
                return Err(LogFault::WrongParent(expected));
            }
        }
        if records.is_empty() { Err(LogFault::EmptyBatch) } else { Ok(()) }
    }

    /// Takes a checked line that starts at `self.end`.
    fn apply(&mut self, line: &Line) {
        if let Line::Branch { op, ref branch, head, time, .. } = *line
            && !self.created.is_empty()
        {
            let from = self.created.get(branch).and_then(|&place| self.branches[place].head);
            self.jumps.push(HeadJump { op, branch: branch.clone(), from, to: head, time, next_seq: self.next_seq() });
        }
        match *line {
            Line::Batch { ref branch, ref records, time } => {
                self.apply_batch(branch, records.len(), time);
                self.count_usage(records);
            }
            Line::Branch { op: BranchOp::Move, ref branch, head, time, .. } => {
                let moved = &mut self.branches[self.created[branch]];
                (moved.head, moved.updated) = (head, time);
            }
            Line::Branch { op: BranchOp::Create, ref branch, head, ref metadata, time } => {
                let (name, metadata, place) = (branch.clone(), metadata.clone(), self.created.len());
                // The first line replaces the `main` that stood in for it.
                self.branches.truncate(place);
                self.created.insert(name.clone(), place);
                self.branches.push(Branch { name, head, metadata, created: time, updated: time });
            }
        }
    }

    fn count_usage(&mut self, records: &[Record]) {
        for record in records {
            if let Fact::Usage { usage, .. } = record.fact {
                self.usage += usage;
            }
        }
    }

    fn apply_batch(&mut self, branch: &str, count: usize, time: Millis) {
        if self.marks.last().is_some_and(|(_, mark)| self.end.bytes - mark.bytes >= MARK_SPACING) {
            self.marks.push((self.next_seq(), self.end));
        }
        let branch = &mut self.branches[self.created[branch]];
        self.ancestry.extend(branch.head, count as u64);
        (branch.head, branch.updated) = (Some(self.ancestry.last()), time);
    }
}

fn check_name(branch: &str) -> Result<(), LogFault> {
    let too_long = branch.chars().nth(MAX_BRANCH_CHARS).is_some();
    if too_long || branch.trim().is_empty() || branch.contains(['\0', '/', '\\']) {
        return Err(LogFault::BadBranchName);
    }
    Ok(())
}
