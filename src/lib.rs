//! Owns the examples, end-to-end tests and benchmarks of the workspace.

#[cfg(doctest)]
#[doc = include_str!("../docs/code.md")]
struct Code;

#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct Testing;

#[cfg(doctest)]
#[doc = include_str!("../docs/actors.md")]
struct Actors;

#[cfg(doctest)]
#[doc = include_str!("../docs/reuse.md")]
struct Reuse;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/quickstart.md")]
struct Quickstart;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

#[cfg(doctest)]
#[doc = include_str!("../docs/agents.md")]
struct Agents;

#[cfg(doctest)]
#[doc = include_str!("../docs/clients.md")]
struct Clients;

#[cfg(doctest)]
#[doc = include_str!("../hyperchart-cli/src/hosts/files/SKILL.md")]
struct Skill;
