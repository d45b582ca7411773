//! Finds the operation that a user means.

use seffer_proto::route::RequestLine;
use seffer_proto::{OperationId, did_you_mean};

use super::abbreviated;
use crate::{Behaviour, Model};

/// An ambiguous name is answered with this many of the operations that it could mean.
const MAX_LISTED: usize = 5;

/// A name that matches no operation of a model, or several.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownOperation(String);

impl Model {
    /// The behaviour that a user means by `[Component:][pkg.]Service/Method`, by the name of a span, a
    /// route or a statement, by a request that matches a route, or by any part of a name that no
    /// other name has.
    ///
    /// Where several components serve the method, the bare name means the one called from outside.
    pub fn find<'a>(&'a self, name: &str) -> Result<&'a Behaviour, UnknownOperation> {
        let mut found = self.find_by_whole_name(name);
        let is_whole_name = !found.is_empty();
        if !is_whole_name {
            found = self.find_by_part(name);
        }
        let is_one_method = found
            .windows(2)
            .all(|pair| pair[0].operation.short_method() == pair[1].operation.short_method());
        let is_entry = |behaviour: &&Behaviour| behaviour.outside_rate > 0.0;
        if (is_whole_name || is_one_method) && found.iter().any(is_entry) {
            found.retain(is_entry);
        }

        let label = |behaviour: &Behaviour| self.abbreviated_label(&behaviour.operation);
        Err(UnknownOperation(match found[..] {
            [only] => return Ok(only),
            [] => {
                let labels = self.behaviours.iter().map(label);
                let advice = did_you_mean(name, labels, "`seffer show` lists the operations");
                format!("no operation `{name}`; {advice}")
            }
            _ => {
                let mut labels: Vec<_> =
                    found.iter().copied().take(MAX_LISTED).map(label).collect();
                if found.len() > MAX_LISTED {
                    labels.push(format!("{} more", found.len() - MAX_LISTED));
                }
                format!("`{name}` could be {}", labels.join(" or "))
            }
        }))
    }

    fn find_by_whole_name<'a>(&'a self, name: &str) -> Vec<&'a Behaviour> {
        // The name is not split at a colon, as a route or a query may have colons of its own.
        let components = self.behaviours.iter().map(|behaviour| &*behaviour.operation.component);
        let splits = components.filter_map(|component| {
            Some((Some(component), name.strip_prefix(component)?.strip_prefix(':')?))
        });
        let (component, rest) = splits.min_by_key(|(_, rest)| rest.len()).unwrap_or((None, name));
        let method = rest.trim_start_matches('/');

        let mut served: Vec<&Behaviour> = self.behaviours.iter().collect();
        served.retain(|it| component.is_none_or(|component| *it.operation.component == *component));
        let mut found = served.clone();
        found.retain(|it| {
            has_method(&it.operation, method) || self.has_span_name(&it.operation, rest)
        });
        if found.is_empty()
            && let Some(request) = RequestLine::parse(rest)
        {
            let route =
                |it: &'a Behaviour| Some((it, RequestLine::parse(it.operation.short_method())?));
            found = request.best_matches(served.into_iter().filter_map(route));
        }
        let is_exact = |behaviour: &&Behaviour| *behaviour.operation.method == *method;
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        }
        found
    }

    /// The behaviours whose names have `part`. A whole method, as `Get` is, comes before a part of
    /// one, as in `GetAll`, and that before a match in another case.
    fn find_by_part(&self, part: &str) -> Vec<&Behaviour> {
        if part.trim().is_empty() {
            return Vec::new();
        }
        let lower_part = part.to_lowercase();
        let tests: [&dyn Fn(&OperationId) -> bool; 4] = [
            &|operation| operation.short_method() == part,
            &|operation| operation.short_method().to_lowercase() == lower_part,
            &|operation| spellings(operation).iter().any(|name| name.contains(part)),
            &|operation| {
                spellings(operation).iter().any(|name| name.to_lowercase().contains(&lower_part))
            },
        ];
        let passing = |test: &dyn Fn(&OperationId) -> bool| {
            Vec::from_iter(self.behaviours.iter().filter(|it| test(&it.operation)))
        };
        tests.into_iter().map(passing).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Some tracers name a span `HTTP GET /x` and others `GET /x`, so either matches both.
    fn has_span_name(&self, operation: &OperationId, name: &str) -> bool {
        let name = name.strip_prefix("HTTP ").unwrap_or(name);
        let prefix = operation.short_method().strip_suffix(name);
        matches!(prefix, Some("" | "HTTP ")) && self.is_from_spans(operation)
    }
}

/// Whether any name that seffer prints for `operation` has `pattern` as a part, in any case.
pub fn matches_pattern(operation: &OperationId, pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    spellings(operation).iter().any(|name| name.to_lowercase().contains(&pattern))
}

/// The full name of an operation, and the shortened ones. Each label is a part of one of them.
fn spellings(operation: &OperationId) -> [String; 3] {
    let (component, method) = (&operation.component, abbreviated(operation.short_method()));
    let shortened = |service: &str| format!("{component}:{service}/{method}");
    [operation.to_string(), shortened(operation.service()), shortened(operation.short_service())]
}

/// Whether `method` is the operation's `pkg.Service/Method`, with or without the package.
fn has_method(operation: &OperationId, method: &str) -> bool {
    let package = operation.method.strip_suffix(method);
    package.is_some_and(|package| package.is_empty() || package.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    const LONG: &str = "Db:Db/SELECT \"pages\".\"title\", \"pages\".\"slug\" FROM \"pages\" WHERE \"pages\".\"id\" = ?";

    #[test]
    fn any_part_that_one_name_has_finds_it() {
        let names = ["Get", "GetAll", "Put", "Proxy:shop.Front/Buy", LONG];
        let callees = names.map(|name| behaviour(name, vec![]));
        let model = model([buy(&[], vec![])].into_iter().chain(callees).collect());
        let short = model.short_label(&operation(LONG));
        for (part, meant) in [
            ("Get", "Get"),
            ("get", "Get"),
            ("tAl", "GetAll"),
            ("k/pu", "Put"),
            ("buy", "Buy"),
            ("Proxy", "Proxy:shop.Front/Buy"),
            ("slug", LONG),
            ("FROM pages", LONG),
            (&short, LONG),
            (short.split_once('#').unwrap().1, LONG),
        ] {
            assert_eq!(model.find(part).unwrap().operation, operation(meant), "{part}");
        }
        let error = |part| model.find(part).unwrap_err().to_string();
        assert_eq!(error("Back/G"), "`Back/G` could be shop.Back/Get or shop.Back/GetAll");
        assert!(error("/ ").starts_with("no operation"));
        assert!(error("").starts_with("no operation"));
        assert!(error("o").starts_with("`o` could be"));
        assert!(error("p").ends_with(" or 1 more"));
    }
}
