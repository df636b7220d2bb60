//! What running sandboxes may cost, going by rates that the user set.

use std::fmt;

use super::{Sandbox, State};

const GIB: f64 = (1u64 << 30) as f64;

/// Each is for one hour of running, in the user's own currency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub sandbox: Option<f64>,
    pub cpu: Option<f64>,
    pub memory_gib: Option<f64>,
}

impl Rates {
    /// `None` without rates, or if a rate is for an amount that is unknown.
    pub fn per_hour(self, sandbox: &Sandbox) -> Option<f64> {
        let gib = sandbox.resources.memory_bytes.map(|bytes| bytes as f64 / GIB);
        let parts = [(self.sandbox, Some(1.0)), (self.cpu, sandbox.resources.cpus), (self.memory_gib, gib)];
        let mut priced = parts.into_iter().filter_map(|(rate, amount)| Some((rate?, amount))).peekable();
        priced.peek()?;
        if sandbox.state != State::Running {
            return Some(0.0);
        }
        priced.map(|(rate, amount)| Some(rate * amount?)).sum()
    }
}

/// One account's sandboxes, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub count: usize,
    pub running: usize,
    pub per_hour: Option<f64>,
    /// Some are running whose cost is unknown.
    is_partial: bool,
}

impl Totals {
    pub fn add(&mut self, sandbox: &Sandbox, rates: Rates) {
        self.count += 1;
        if sandbox.state == State::Running {
            self.running += 1;
            match rates.per_hour(sandbox) {
                Some(cost) => *self.per_hour.get_or_insert(0.0) += cost,
                None => self.is_partial = true,
            }
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{} running", self.running, self.count)?;
        let bound = if self.is_partial { "over " } else { "" };
        self.per_hour.map_or(Ok(()), |cost| write!(formatter, ", estimate {bound}{cost:.2}/h"))
    }
}
