//! Why the learner chose a behaviour's structure, and which executions that structure misses.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use seffer_model::units::count;
use seffer_model::{Formula, Rule};
use seffer_proto::{Name, OperationId, Scalar};

use crate::execution::{Execution, seconds};
use crate::features::{Hole, Row};
use crate::structure::{Comparison, Outcome};

/// This many candidates of a comparison are listed, and this many executions for a formula.
const MAX_CANDIDATES: usize = 8;
const MAX_EXAMPLES: usize = 3;
/// An execution is shown by this many runs of calls.
const MAX_RUNS: usize = 8;

/// How one operation's behaviour was found. It prints as the text of `learn --explain`.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    comparisons: Vec<Comparison>,
    misses: Vec<Misses>,
    /// The executions that were learned from.
    executions: usize,
}

/// The executions in which a guard, count or status is not the one that its formula favours.
#[derive(Clone, Debug)]
struct Misses {
    formula: String,
    executions: usize,
    examples: Vec<String>,
}

/// The explanation of each operation.
pub type Explanations = BTreeMap<OperationId, Explanation>;

impl Explanation {
    /// `decisions` has each guard, count and status with the rows that it was fitted to.
    pub(crate) fn new(
        comparisons: Vec<Comparison>,
        decisions: Vec<(&Formula, &Hole)>,
        executions: &[Execution],
    ) -> Self {
        let start = executions.iter().map(|execution| execution.call.start).min().unwrap_or(0);
        let mut misses = Vec::new();
        for (formula, hole) in decisions {
            let wrong = hole
                .observed()
                .filter(|(row, seen)| !likeliest(&formula.rule, row).loosely_equals(seen));
            let missed: BTreeSet<u32> = wrong.map(|(row, _)| row.execution).collect();
            // The shortest executions are the easiest to follow.
            let missed = executions.iter().filter(|it| missed.contains(&it.number));
            let missed = missed.sorted_by_key(|execution| execution.children.len()).collect_vec();
            if !missed.is_empty() {
                let examples =
                    missed.iter().take(MAX_EXAMPLES).map(|it| describe(it, start)).collect();
                misses.push(Misses {
                    formula: formula.rule.to_string(),
                    executions: missed.len(),
                    examples,
                });
            }
        }
        Self { comparisons, misses, executions: executions.len() }
    }

    /// Gives provisional names their final form. One that the model lacks is called by its role.
    pub(crate) fn rename(&mut self, names: &BTreeMap<Name, Name>) {
        let candidates = self.comparisons.iter_mut().flat_map(|it| &mut it.candidates);
        let texts = candidates
            .map(|(text, _)| text)
            .chain(self.misses.iter_mut().map(|it| &mut it.formula));
        for text in texts {
            for (provisional, name) in
                names.iter().sorted_by_key(|(it, _)| std::cmp::Reverse(it.len()))
            {
                *text =
                    text.replace(&format!("`{provisional}`"), name).replace(&**provisional, name);
            }
            *text = by_roles(text);
        }
    }
}

/// `text` with `#part17.0` as `part`.
pub(crate) fn by_roles(text: &str) -> String {
    let mut pieces = text.split('#');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let rest = piece.trim_start_matches(char::is_alphabetic);
        let (role, number) =
            (&piece[..piece.len() - rest.len()], |c: char| c.is_ascii_digit() || c == '.');
        let after = rest.trim_start_matches(number);
        let joint = if rest[..rest.len() - after.len()].ends_with('.') { "." } else { "" };
        match text.strip_suffix('`').zip(after.strip_prefix('`')) {
            Some((text, after)) => format!("{text}{role}{after}"),
            None => format!("{text}{role}{joint}{after}"),
        }
    })
}

fn likeliest(rule: &Rule, row: &Row) -> Scalar {
    match rule {
        Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } => row.value(expr),
        Rule::Noisy { typical, .. } => Scalar::Number(row.value(typical).number().round()),
        Rule::Chance(chance) => Scalar::Bool(row.value(chance).number() >= 0.5),
        Rule::Random(values) => {
            let commonest = values.outcomes().iter().max_by(|a, b| a.1.total_cmp(&b.1));
            commonest.map_or(Scalar::Unset, |(value, _)| value.clone())
        }
    }
}

/// `at 1.25 s: Cart/Get, 3 × Stock/Take, then OK`
fn describe(execution: &Execution, start: u64) -> String {
    let runs = execution.children.iter().map(|call| &call.operation).dedup_with_count();
    let mut runs: Vec<String> = runs
        .map(|(times, operation)| {
            let times = if times > 1 { format!("{times} × ") } else { String::new() };
            format!("{times}{}/{}", operation.short_service(), operation.short_method())
        })
        .collect();
    if runs.len() > MAX_RUNS {
        runs.splice(MAX_RUNS.., ["…".to_owned()]);
    }
    let calls = if runs.is_empty() { "no call".to_owned() } else { runs.join(", ") };
    let (at, status) = (seconds(execution.call.start - start), execution.call.status.name());
    format!("at {at:.3} s: {calls}, then {status}")
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.comparisons.is_empty() {
            writeln!(f, "  no candidates competed, as its calls neither repeat nor overlap")?;
        }
        for Comparison { calls, candidates } in &self.comparisons {
            writeln!(f, "  candidates for the calls of {}", calls.join(", "))?;
            for (nth, (text, outcome)) in candidates.iter().enumerate().take(MAX_CANDIDATES) {
                let (bits, verdict) = match outcome {
                    Outcome::Finished(bits) => {
                        (format!("{bits:.0} bits"), if nth == 0 { "chosen" } else { "longer" })
                    }
                    Outcome::Above(bits) => (format!("over {bits:.0} bits"), "given up"),
                    Outcome::OutOfWork => ("too slow".to_owned(), "given up"),
                    Outcome::Untried(bits) => (format!("over {bits:.0} bits"), "not tried"),
                };
                writeln!(f, "    {verdict:<9} {bits:>15}  {text}")?;
            }
            if candidates.len() > MAX_CANDIDATES {
                writeln!(f, "    and {} more", candidates.len() - MAX_CANDIDATES)?;
            }
        }
        let all = count(self.executions as u64, "execution");
        if self.misses.is_empty() {
            writeln!(f, "  its guards, counts and statuses miss none of {all}")?;
        }
        for Misses { formula, executions, examples } in &self.misses {
            writeln!(f, "  `{formula}` misses {executions} of {all}, such as")?;
            examples.iter().try_for_each(|example| writeln!(f, "    {example}"))?;
        }
        Ok(())
    }
}
