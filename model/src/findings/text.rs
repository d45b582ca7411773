//! The words for findings, which the command and the report share.

use std::collections::BTreeSet;

use super::cost::FACTOR;
use super::{Cost, Finding, FindingKind, Tenfold};
use crate::Model;
use crate::show::{WIDTH, wrapped};
use crate::units::{count, seconds, whole_percent};

/// The text lists at most so many calls of a finding.
const MAX_CALLS: usize = 12;
/// The column at which the parts of a finding start, after their labels.
const INDENT: usize = 13;

impl FindingKind {
    /// Its name in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::CallPerElement => "call_per_element",
            Self::SuperlinearGrowth => "superlinear_growth",
            Self::IndependentCalls => "independent_calls",
            Self::RepeatedCalls => "repeated_calls",
            Self::NestedRetries => "nested_retries",
            Self::ConnectionPerCall => "connection_per_call",
            Self::Bottleneck => "bottleneck",
        }
    }
}

impl Cost {
    /// The words for a cost whose seconds are infinite.
    pub const ENDLESS: &str = "the queue grows without end";
}

impl Tenfold {
    /// `at 10 times len(items)`
    pub fn caption(&self) -> String {
        format!("at {FACTOR} times {}", self.input)
    }
}

impl Finding {
    /// `31% of the response time (54 ms); 82% (540 ms) at 10 times len(items)`
    pub(super) fn cost_text(&self) -> String {
        let Cost { seconds: now, share } = self.now;
        let bound = if self.kind.has_upper_bound_as_cost() { "up to " } else { "" };
        let now =
            format!("{bound}{} of the response time ({})", whole_percent(share), seconds(now));
        let Some(tenfold @ Tenfold { cost, .. }) = &self.tenfold else { return now };
        let then = if cost.seconds.is_finite() {
            format!("{} ({})", whole_percent(cost.share), seconds(cost.seconds))
        } else {
            Cost::ENDLESS.to_owned()
        };
        format!("{now}; {then} {}", tenfold.caption())
    }
}

impl Model {
    /// `findings` as a numbered list, in lines that fit a terminal. A warning that comes again is
    /// printed without its advice.
    pub fn show_findings(&self, findings: &[Finding]) -> String {
        let mut seen = BTreeSet::new();
        let mut texts = Vec::new();
        for (finding, rank) in findings.iter().zip(1..) {
            let warnings = finding.warnings.iter().map(|warning| match warning.split_once("; ") {
                Some((doubt, _)) if !seen.insert(warning) => doubt.to_owned(),
                _ => warning.clone(),
            });
            texts.push(self.show_finding(finding, rank, warnings.collect()));
        }
        texts.join("\n")
    }

    /// The operation that a finding is in, or else its component.
    fn place_of(&self, finding: &Finding) -> String {
        if finding.is_of_component {
            finding.operation.component.to_string()
        } else {
            self.short_label(&finding.operation)
        }
    }

    /// How many `findings` there are, and the first of them.
    pub fn summarise_findings(&self, findings: &[Finding]) -> Option<String> {
        let first = findings.first()?;
        let all = count(findings.len() as u64, "finding");
        let which = if findings.len() > 1 { ", the costliest" } else { "" };
        Some(format!("{all}{which} in {}: {}", self.place_of(first), first.title))
    }

    fn show_finding(&self, finding: &Finding, rank: usize, warnings: Vec<String>) -> String {
        let Finding { calls, title, formula, saving, evidence, advice, .. } = finding;
        let mut names = Vec::from_iter(calls.iter().take(MAX_CALLS).map(|it| self.short_label(it)));
        names.extend(
            (calls.len() > MAX_CALLS).then(|| format!("and {} more", calls.len() - MAX_CALLS)),
        );
        if INDENT + names.join(", ").chars().count() <= WIDTH {
            names = vec![names.join(", ")];
        }
        let calls = ["calls"].into_iter().chain(std::iter::repeat("")).zip(names);
        let saving = saving.map(|it| format!("up to {} if they ran together", seconds(it)));
        let parts = [
            ("formula", formula.clone()),
            ("cost", finding.cost_text()),
            ("saving", saving.unwrap_or_default()),
            ("evidence", evidence.clone()),
            ("advice", advice.clone()),
        ];
        let warnings = warnings.into_iter().map(|text| ("warning", text));
        let mut text = wrapped(&format!("{rank}. {}: {title}", self.place_of(finding)), 3);
        for (label, part) in calls.chain(parts).chain(warnings).filter(|(_, part)| !part.is_empty())
        {
            text += &wrapped(&format!("   {label:<0$}{part}", INDENT - 3), INDENT);
        }
        text
    }
}
