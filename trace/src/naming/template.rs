//! Routes that the user states.

use std::str::FromStr;

use seffer_proto::route::is_placeholder;

use super::{RawName, segments, separator};

/// A route such as `/users/{name}/feed`, or a destination or host such as `orders.*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Template(String);

impl Template {
    /// Finds the template that matches `raw`. Among several, the earliest fixed word wins.
    pub(super) fn best<'a>(templates: &'a [Self], raw: &RawName) -> Option<&'a str> {
        let separator = separator(raw);
        let parts = |template: &'a Self| segments(&template.0, separator);
        let matches = |template: &&'a Self| {
            let mut given = segments(&raw.text, separator);
            let agrees =
                |part: &str| given.next().is_some_and(|text| is_placeholder(part) || text == part);
            template.0.starts_with('/') == raw.text.starts_with('/')
                && parts(template).all(agrees)
                && given.next().is_none()
        };
        let placeholders =
            |template: &&'a Self| parts(template).map(is_placeholder).collect::<Vec<_>>();
        templates.iter().filter(matches).min_by_key(placeholders).map(|template| &*template.0)
    }
}

impl FromStr for Template {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty()
            || text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '?')
        {
            return Err("write a route without its method and query, such as /users/{name}/feed");
        }
        Ok(Self(text.to_owned()))
    }
}
