//! Counts what was read, for the warnings at the end.

use std::collections::BTreeSet;

use seffer_proto::did_you_mean;
use seffer_trace::naming::Namer;
use seffer_trace::naming::http::is_bare_method;

use crate::SpanOptions;
use crate::convention::Service;
use crate::raw::{RECORDS_ATTRIBUTE, RawSpan};
use crate::span::{Protocol, Sampling, Span, SpanKind};

/// This many attribute keys are remembered, to suggest one in place of a misspelt key.
const MAX_KEYS: usize = 1000;
const MAX_KEY_BYTES: usize = 200;

/// Counts of the spans that were read, and of what was wrong with them.
#[derive(Clone, Debug, Default)]
pub struct SpanStatistics {
    /// The number of all spans.
    pub spans: u64,
    /// The spans without an id or a start.
    pub(crate) incomplete: u64,
    /// The spans that carry a damaged record batch.
    pub(crate) damaged: u64,
    /// The client and server spans without an end.
    without_end: u64,
    /// The HTTP requests that were served without a route or a path.
    without_route: u64,
    without_service: u64,
    /// The least and the greatest probability of sampling that a span states.
    probabilities: Option<(f64, f64)>,
    /// The wanted attributes that some span has.
    found: BTreeSet<String>,
    keys: BTreeSet<String>,
}

impl SpanStatistics {
    pub(crate) fn note_raw(&mut self, raw: &RawSpan, options: &SpanOptions) {
        self.spans += 1;
        let is_awaited = matches!(raw.stated_kind(), Some(SpanKind::Client | SpanKind::Server));
        self.without_end +=
            u64::from(is_awaited && raw.start.is_some() && raw.end.unwrap_or(0) == 0);
        for wanted in &options.attributes {
            if self.found.contains(&wanted.key) {
                continue;
            }
            if raw.attributes.get(&wanted.key).is_some() {
                self.found.insert(wanted.key.clone());
            }
            for (key, _) in &raw.attributes.0 {
                self.note_key(key);
            }
        }
    }

    pub(crate) fn note_span(&mut self, span: &Span, service: &Service) {
        let is_served = (span.kind, span.protocol) == (SpanKind::Server, Protocol::Http);
        self.without_route += u64::from(is_served && is_bare_method(&span.name));
        self.without_service += u64::from(service.is_unknown());
        if let Sampling::Probability(probability) = span.sampling {
            self.note_probability(probability);
        }
    }

    fn note_probability(&mut self, probability: f64) {
        let (least, most) = self.probabilities.unwrap_or((probability, probability));
        self.probabilities = Some((least.min(probability), most.max(probability)));
    }

    fn note_key(&mut self, key: &str) {
        if self.keys.len() < MAX_KEYS && key.len() < MAX_KEY_BYTES && !self.keys.contains(key) {
            self.keys.insert(key.to_owned());
        }
    }

    /// How many spans were left out.
    pub fn rejected(&self) -> u64 {
        self.incomplete + self.damaged
    }

    /// Adds the counts of another file or request.
    pub fn add(&mut self, other: Self) {
        self.spans += other.spans;
        self.incomplete += other.incomplete;
        self.damaged += other.damaged;
        self.without_end += other.without_end;
        self.without_route += other.without_route;
        self.without_service += other.without_service;
        if let Some((least, most)) = other.probabilities {
            self.note_probability(least);
            self.note_probability(most);
        }
        self.found.extend(other.found);
        for key in &other.keys {
            self.note_key(key);
        }
    }

    pub(crate) fn warnings(&self, options: &SpanOptions, namer: &Namer) -> Vec<String> {
        let Self {
            spans, incomplete, damaged, without_end, without_route, without_service, ..
        } = self;
        let mut warnings = Vec::new();
        if *incomplete > 0 {
            warnings.push(format!(
                "left out for lack of an id or a start: {incomplete} of {spans} spans"
            ));
        }
        if *damaged > 0 {
            warnings.push(format!(
                "left out because their `{RECORDS_ATTRIBUTE}` are damaged or of a newer seffer: {damaged} of {spans} spans; \
                 check that the pipeline does not shorten attributes"
            ));
        }
        if *without_end > 0 {
            warnings.push(format!("{without_end} of {spans} spans are of a call but have no duration, so they count as one-way; if they were cut off instead, times are too short"));
        }
        if *without_route > 0 {
            warnings.push(format!("{without_route} of {spans} spans serve HTTP without a route or a path, so each method is one operation; set `http.route`"));
        }
        if *without_service > 0 {
            warnings.push(format!("{without_service} of {spans} spans have no service name, so different services may count as one; set OTEL_SERVICE_NAME"));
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
