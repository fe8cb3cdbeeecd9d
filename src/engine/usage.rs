//! The tokens and money that a conversation has used.

use crate::agent::ContextParts;
use crate::protocol::Usage;

/// The sums of tokens and cost over a conversation and its tasks.
#[derive(Clone, Default)]
pub struct UsageTotals {
    all: Usage,
    of_tasks: Usage,
    cost: f64,
    unpriced_requests: usize,
    /// The provider gave no final count for these requests, and they account for `estimated_cost` of the cost.
    estimated_requests: usize,
    estimated_cost: f64,
}

impl UsageTotals {
    pub fn add(&mut self, is_of_task: bool, usage: Usage, cost: Option<f64>, is_estimate: bool) {
        if is_estimate {
            self.estimated_requests += 1;
            self.estimated_cost += cost.unwrap_or(0.0);
        }
        self.all += usage;
        if is_of_task {
            self.of_tasks += usage;
        }
        match cost {
            Some(cost) => self.cost += cost,
            None => self.unpriced_requests += 1,
        }
    }

    pub fn describe(&self, held: u64, parts: &ContextParts, window: u64, is_priced: bool) -> String {
        let Usage { input, output, cache_read, .. } = self.all;
        let mut lines = vec![format!("Tokens:  {input} in, {output} out")];
        if self.of_tasks != Usage::default() {
            lines[0] += &format!(" (of which tasks: {} in, {} out)", self.of_tasks.input, self.of_tasks.output);
        }
        lines.push(format!("Cache:   {cache_read} read ({}% of input)", percent(cache_read, input)));
        lines.push(format!("Context: {held} of {window} tokens ({}%)", percent(held, window)));
        lines.extend(parts.shares(held).iter().map(|(part, tokens)| format!("{:>15} {part}", format!("~{tokens}"))));
        lines.push(match self.unpriced_requests {
            0 if is_priced || self.cost > 0.0 => format!("Cost:    ${:.4}", self.cost),
            unpriced if self.cost > 0.0 => {
                format!(
                    "Cost:    ${:.4}, and {} of unknown price",
                    self.cost,
                    crate::util::text::count(unpriced, "request")
                )
            }
            _ => "Cost:    unknown (set the model's price under [prices] in the config file)".into(),
        });
        if self.estimated_requests > 0 {
            let share =
                if self.estimated_cost > 0.0 { format!(" of ${:.4}", self.estimated_cost) } else { String::new() };
            let requests = crate::util::text::count(self.estimated_requests, "request");
            lines.push(format!(
                "         with an estimate{share} for {requests} that the provider gave no final count of"
            ));
        }
        lines.join("\n")
    }
}

fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0)
}
