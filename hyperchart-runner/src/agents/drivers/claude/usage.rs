//! Turns Claude Code's running totals into what was spent since the last reading.
//!
//! A turn can last for hours and reports its cost only at its end, so the totals are asked for after
//! each call. A resumed conversation starts from what it had spent, or from less after a crash, so its
//! first reading only sets the base.

use super::request;
use crate::agents::drivers::client::Client;
use crate::agents::drivers::json::Fields;
use crate::agents::{AgentEvent, Setup};
use hyperchart::log::Usage;
use serde_json::json;
use std::time::{Duration, Instant};

const BASE: &str = "usage-base";
const READING: &str = "usage";

/// On a subscription a reading also holds the plan's limits, which the client may have to fetch.
const SUBSCRIPTION_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct UsageCounter {
    counted: Usage,
    /// The tokens so far of the models that the client has only guessed a price for.
    guessed_tokens: u64,
    /// The calls since the last reading.
    calls: u64,
    quiet_until: Option<Instant>,
    /// The id of the last reply that a subagent got.
    subagent_reply: String,
}

fn ask(client: &mut Client, id: &str) {
    request(client, id, json!({"subtype": "get_usage", "skip_behaviors": true}));
}

/// What a conversation has spent so far.
struct Totals {
    usage: Usage,
    guessed_tokens: u64,
    /// Whether the settings give a price, which may be 0.
    has_own_price: bool,
}

fn totals(by_model: &Fields<'_>, whole: &Fields<'_>, setup: &Setup) -> Totals {
    let mut usage = Usage { cost_usd: whole.get("total_cost_usd").number().unwrap_or(0.0), ..Usage::default() };
    let (mut guessed_tokens, mut has_own_price) = (0, false);
    for (name, model) in by_model.entries().map(|(name, model)| (name, model.fields())) {
        let names = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        let (counts, estimate) = (names.map(|name| model.count(name)), model.get("costUSD").number().unwrap_or(0.0));
        usage += tokens(&model, names);
        if let Some(price) = setup.price(name).or_else(|| setup.price(&model.text("canonicalModel"))) {
            usage.cost_usd += price.of(counts) - estimate;
            has_own_price = true;
        } else if model.text("costBasis") == "unknown" {
            usage.cost_usd -= estimate;
            guessed_tokens = counts.into_iter().fold(guessed_tokens, u64::saturating_add);
        }
    }
    Totals { usage, guessed_tokens, has_own_price }
}

fn tokens(counts: &Fields<'_>, names: [&str; 4]) -> Usage {
    let [input_tokens, output_tokens, read, written] = names.map(|name| counts.count(name));
    Usage { input_tokens, output_tokens, cache_tokens: read.saturating_add(written), ..Usage::default() }
}

impl UsageCounter {
    pub fn start(is_resumed: bool, client: &mut Client) -> Self {
        if is_resumed {
            ask(client, BASE);
        }
        Self::default()
    }

    pub fn call_ended(&mut self, client: &mut Client) {
        self.calls += 1;
        if self.quiet_until.is_none_or(|until| until <= Instant::now()) {
            ask(client, READING);
        }
    }

    /// A subagent's replies are not streamed, and come as one message for each block.
    pub fn subagent_replied(&mut self, id: String, client: &mut Client) {
        if id != self.subagent_reply {
            self.subagent_reply = id;
            self.call_ended(client);
        }
    }

    /// Takes the answer to any of our requests.
    pub fn answered(&mut self, response: &Fields<'_>, setup: &Setup) -> Option<AgentEvent> {
        let (id, answer) = (response.text("request_id"), response.at("response"));
        if answer.is_set("rate_limits_available") {
            self.quiet_until = Some(Instant::now() + SUBSCRIPTION_PAUSE);
        }
        let session = answer.at("session");
        let spent = self.advance(totals(&session.at("model_usage"), &session, setup));
        spent.filter(|_| id == READING)
    }

    pub fn turn_ended(&mut self, result: &Fields<'_>, setup: &Setup) -> Option<AgentEvent> {
        let mut totals = totals(&result.at("modelUsage"), result, setup);
        if result.get("modelUsage").raw().is_empty() {
            // With no running totals, there is only this turn's count.
            let names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
            totals.usage += Usage { cost_usd: 0.0, ..self.counted };
            totals.usage += tokens(&result.at("usage"), names);
        }
        self.advance(totals)
    }

    fn advance(&mut self, Totals { usage: totals, guessed_tokens, has_own_price }: Totals) -> Option<AgentEvent> {
        let mut spent = Usage {
            input_tokens: totals.input_tokens.saturating_sub(self.counted.input_tokens),
            output_tokens: totals.output_tokens.saturating_sub(self.counted.output_tokens),
            cache_tokens: totals.cache_tokens.saturating_sub(self.counted.cache_tokens),
            // Rounding drops the noise that subtraction leaves.
            cost_usd: ((totals.cost_usd - self.counted.cost_usd).max(0.0) * 1e10).round() / 1e10,
            unpriced_calls: 0,
        };
        if spent == Usage::default() {
            return None;
        }
        self.counted += spent;
        let calls = std::mem::take(&mut self.calls);
        let is_unpriced = guessed_tokens > self.guessed_tokens || spent.cost_usd == 0.0 && !has_own_price;
        self.guessed_tokens = self.guessed_tokens.max(guessed_tokens);
        spent.unpriced_calls = if is_unpriced { calls.max(1) } else { 0 };
        Some(AgentEvent::Spent(spent))
    }
}
