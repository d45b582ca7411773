//! Counts what passes an intake, for the warnings at the end.

use std::collections::BTreeSet;

use seffer_proto::did_you_mean;
use seffer_trace::naming::Namer;
use seffer_trace::{Protocol, Sampling, Span, SpanKind};

use super::convention::{self, Service};
use super::raw::RawSpan;
use super::{RECORDS, SpanOptions};

/// So many attributes' names are remembered, to suggest one for a misspelt name.
const MAX_KEYS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub spans: u64,
    /// Those without an id or a start.
    pub incomplete: u64,
    /// Those whose records are not whole.
    pub damaged: u64,
    /// The client and server spans without an end.
    endless: u64,
    /// The HTTP requests that were served without a route or a path.
    unrouted: u64,
    nameless: u64,
    /// The least and the greatest probability of sampling that a span states.
    probabilities: Option<(f64, f64)>,
    /// The wanted attributes that some span has.
    found: BTreeSet<String>,
    keys: BTreeSet<String>,
}

impl Tally {
    pub(super) fn note_raw(&mut self, raw: &RawSpan, options: &SpanOptions) {
        self.spans += 1;
        let is_awaited = matches!(raw.stated_kind(), Some(SpanKind::Client | SpanKind::Server));
        self.endless += u64::from(is_awaited && raw.start.is_some() && raw.end.unwrap_or(0) == 0);
        for wanted in &options.attributes {
            if self.found.contains(&wanted.key) {
                continue;
            }
            if raw.attributes.get(&wanted.key).is_some() {
                self.found.insert(wanted.key.clone());
            }
            raw.attributes.keys().for_each(|key| self.note_key(key));
        }
    }

    pub(super) fn note_span(&mut self, span: &Span, service: &Service) {
        let is_served = (span.kind, span.protocol) == (SpanKind::Server, Protocol::Http);
        self.unrouted += u64::from(is_served && convention::is_bare_method(&span.name));
        self.nameless += u64::from(service.is_unknown());
        if let Sampling::Probability(probability) = span.sampling {
            self.note_probability(probability);
        }
    }

    fn note_probability(&mut self, probability: f64) {
        let (least, most) = self.probabilities.unwrap_or((probability, probability));
        self.probabilities = Some((least.min(probability), most.max(probability)));
    }

    fn note_key(&mut self, key: &str) {
        if self.keys.len() < MAX_KEYS && key.len() < 200 && !self.keys.contains(key) {
            self.keys.insert(key.to_owned());
        }
    }

    pub fn add(&mut self, other: Self) {
        self.spans += other.spans;
        self.incomplete += other.incomplete;
        self.damaged += other.damaged;
        self.endless += other.endless;
        self.unrouted += other.unrouted;
        self.nameless += other.nameless;
        if let Some((least, most)) = other.probabilities {
            self.note_probability(least);
            self.note_probability(most);
        }
        self.found.extend(other.found);
        other.keys.iter().for_each(|key| self.note_key(key));
    }

    /// Worded for the user.
    pub fn warnings(&self, options: &SpanOptions, namer: &Namer) -> Vec<String> {
        let Self { spans, incomplete, damaged, endless, unrouted, nameless, .. } = self;
        let mut warnings = Vec::new();
        if *incomplete > 0 {
            warnings.push(format!(
                "left out for lack of an id or a start: {incomplete} of {spans} spans"
            ));
        }
        if *damaged > 0 {
            warnings.push(format!(
                "left out because their `{RECORDS}` are damaged or of a newer seffer: {damaged} of {spans} spans; \
                 check that the pipeline does not shorten attributes"
            ));
        }
        if *endless > 0 {
            warnings.push(format!("{endless} of {spans} spans are of a call but have no duration, so they count as one-way; if they were cut off instead, times are too short"));
        }
        if *unrouted > 0 {
            warnings.push(format!("{unrouted} of {spans} spans serve HTTP without a route or a path, so each method is one operation; set `http.route`"));
        }
        if *nameless > 0 {
            warnings.push(format!("{nameless} of {spans} spans have no service name, so different services may count as one; set OTEL_SERVICE_NAME"));
        }
        if namer.is_full() {
            warnings.push("there are too many different paths to tell words from values in all, so later words are `*`; name the routes with --route".into());
        }
        if options.sampled.is_some() && self.probabilities.is_some_and(|(least, most)| least < most)
        {
            warnings.push("the spans state different chances of being sampled, which --sampled overrides; without it each trace is weighted by its own".into());
        }
        for wanted in &options.attributes {
            let key = &wanted.key;
            if *spans > 0 && !self.found.contains(key) {
                let hint =
                    did_you_mean(key, &self.keys, "those of resources and events are not read");
                warnings.push(format!("no span has the attribute `{key}`; {hint}"));
            } else if wanted.is_private {
                warnings.push(format!("the values of `{key}` are not stored, as it is named like a secret or like personal data; if it is neither, pass --keep-text {key}"));
            }
        }
        warnings
    }
}
