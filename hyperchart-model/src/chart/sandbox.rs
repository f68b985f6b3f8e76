//! What a confined step may do besides working in its checkout.

use super::{List, Mark};
use crate::Str;

/// A `sandbox` entry of a state or a chart.
#[derive(Clone, Debug)]
pub struct SandboxEntry {
    /// What it allows; absent for `sandbox: off`.
    pub allows: Option<Sandbox>,
    /// Where it was written.
    pub mark: Mark,
}

/// What a confined step is allowed. The default allows nothing extra.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// Folders outside its checkout that it may write, as the author wrote them.
    pub writes: List<Str>,
    /// The hosts that it may reach.
    pub network: Network,
    /// The secret variables that it gets.
    pub secrets: List<Str>,
}

/// The hosts that a confined step may reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Network {
    /// These only.
    Hosts(List<Str>),
    /// Any.
    All,
}

impl Default for Network {
    fn default() -> Self {
        Self::Hosts(List::EMPTY)
    }
}

impl Sandbox {
    /// All that either allows.
    pub fn union(&self, other: &Self) -> Self {
        let both = |ours: &List<Str>, theirs: &List<Str>| -> List<Str> {
            ours.iter().chain(theirs.iter().filter(|item| !ours.contains(item))).cloned().collect()
        };
        let network = match (&self.network, &other.network) {
            (Network::Hosts(ours), Network::Hosts(theirs)) => Network::Hosts(both(ours, theirs)),
            _ => Network::All,
        };
        Self { writes: both(&self.writes, &other.writes), network, secrets: both(&self.secrets, &other.secrets) }
    }
}
