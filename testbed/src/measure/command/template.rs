//! An argument of a command in which parameters are filled in, such as `--size={megabytes}M`.

use crate::measure::parameters::{Parameters, cell};

/// At most this many of the texts that a template can become are listed.
const MAX_EXPANSIONS: usize = 10_000;

#[derive(Default)]
pub(super) struct Template(Vec<Part>);

enum Part {
    Text(String),
    /// The value of the parameter at this position.
    Parameter(usize),
}

impl Template {
    /// `{name}` stands for a parameter's value, and `{{name}}` for `{name}`. Other braces are text.
    pub(super) fn parse(mut rest: &str, parameters: &Parameters) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, after)) = rest.split_once('{') {
            parts.push(Part::Text(before.into()));
            let (part, behind) = if let Some((name, behind)) = name_between(after, "{", "}}") {
                (Part::Text(format!("{{{name}}}")), behind)
            } else if let Some((name, behind)) = name_between(after, "", "}") {
                (Part::Parameter(parameters.position(name)?), behind)
            } else {
                (Part::Text("{".into()), after)
            };
            parts.push(part);
            rest = behind;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }

    /// The argument at the point whose values are `cells`.
    pub(super) fn fill(&self, cells: &[String]) -> String {
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => text.as_str(),
            Part::Parameter(index) => &cells[*index],
        });
        texts.collect()
    }

    /// The arguments that it can become, for all values of its parameters.
    pub(super) fn expansions(self, parameters: &Parameters) -> Vec<String> {
        let mut texts = vec![String::new()];
        for part in self.0 {
            let ends = match part {
                Part::Text(text) => vec![text],
                Part::Parameter(index) => {
                    let values = parameters.all[index].domain.values().take(MAX_EXPANSIONS);
                    values.map(|value| cell(&value)).collect()
                }
            };
            let longer =
                texts.iter().flat_map(|text| ends.iter().map(move |end| text.clone() + end));
            texts = longer.take(MAX_EXPANSIONS).collect();
        }
        texts
    }
}

/// If `text` begins with a name between `open` and `close`, returns the name and the rest.
fn name_between<'t>(text: &'t str, open: &str, close: &str) -> Option<(&'t str, &'t str)> {
    let (name, rest) = text.strip_prefix(open)?.split_once(close)?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_name.then_some((name, rest))
}
