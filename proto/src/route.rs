//! Operations of HTTP, such as `GET /users/*/feed`, and the requests that match them.

/// The field of a request that holds the values in its path.
pub const PATH_FIELD: &str = "path";
/// The field of a request that holds the parameters of its query.
pub const QUERY_FIELD: &str = "query";
/// The field of a request or a reply that holds its body.
pub const BODY_FIELD: &str = "body";

/// A method with a path. That is a route if it has placeholders, and otherwise also a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestLine<'a> {
    /// The method, such as `GET`.
    pub method: &'a str,
    /// The path, which begins with a slash.
    pub path: &'a str,
    /// What follows the `?`, if there is one.
    pub query: Option<&'a str>,
}

impl<'a> RequestLine<'a> {
    /// The line for a request's `target`, which is a path or, for a proxy, a whole URL.
    pub fn new(method: &'a str, target: &'a str) -> Self {
        let target = target.split('#').next().unwrap_or_default();
        let (location, query) = target.split_once('?').unzip();
        let location = location.unwrap_or(target);
        let path = if location.starts_with('/') {
            location
        } else {
            let after_scheme = location.split_once("://").map_or("", |(_, rest)| rest);
            after_scheme.find('/').map_or("/", |start| &after_scheme[start..])
        };
        Self { method, path, query }
    }

    /// Reads the name of an operation, or a request such as `GET /users/ann/feed?limit=5`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (method, target) = text.trim().split_once(' ')?;
        let target = target.trim_start();
        let is_method = method.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_target =
            target.starts_with('/') || target.starts_with("http") && target.contains("://");
        if is_method && is_target { Some(Self::new(method, target)) } else { None }
    }

    /// The segments of the path that are not empty, without parameters such as `;jsessionid=…`.
    pub fn segments(self) -> impl Iterator<Item = &'a str> {
        let bare = self.path.split('/').filter_map(|segment| segment.split(';').next());
        bare.filter(|segment| !segment.is_empty())
    }

    /// The index of each segment that holds a value, with the name of its field.
    pub fn variables(self) -> impl Iterator<Item = (usize, String)> {
        let placeholders =
            self.segments().enumerate().filter(|(_, segment)| is_placeholder(segment));
        placeholders.map(|(index, segment)| {
            (index, placeholder_name(segment).map_or_else(|| segment_field(index), str::to_owned))
        })
    }

    /// Among the `routes` that this request matches, those that have the earliest fixed words.
    pub fn best_matches<T>(self, routes: impl IntoIterator<Item = (T, RequestLine<'a>)>) -> Vec<T> {
        let vagueness = |route: RequestLine| Vec::from_iter(route.segments().map(vagueness));
        let mut matching: Vec<_> =
            routes.into_iter().filter(|(_, route)| self.matches(*route)).collect();
        let least = matching.iter().map(|(_, route)| vagueness(*route)).min();
        matching.retain(|(_, route)| Some(vagueness(*route)) == least);
        matching.into_iter().map(|(item, _)| item).collect()
    }

    fn matches(self, route: RequestLine) -> bool {
        let fits = |(segment, pattern): (&str, &str)| match pattern.split_once('*') {
            Some((start, _)) if vagueness(pattern) == 1 => {
                let end = pattern.rsplit('*').next().unwrap_or_default();
                segment.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
            }
            _ => is_placeholder(pattern) || segment == pattern,
        };
        self.method.eq_ignore_ascii_case(route.method)
            && self.segments().count() == route.segments().count()
            && self.segments().zip(route.segments()).all(fits)
    }
}

/// Whether a segment of a route stands for values: `*`, `{id}`, `:id`, `<int:id>`, `[id]` or `(\d+)`.
pub fn is_placeholder(segment: &str) -> bool {
    segment.starts_with(':') || segment.contains(['*', '{', '<', '[', '('])
}

/// The name in `{id}`, `:id` or `<int:id>`, if such a placeholder is the whole segment.
pub fn placeholder_name(segment: &str) -> Option<&str> {
    let inner = segment.trim_start_matches(['{', '<', '[']).trim_end_matches(['}', '>', ']']);
    let name = inner.rsplit(':').next()?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if is_name && is_placeholder(segment) { Some(name) } else { None }
}

/// The name of the field for the segment at `index`, unless its placeholder gives it one.
pub fn segment_field(index: usize) -> String {
    format!("segment{}", index + 1)
}

/// A fixed word has 0, a word with a value in it such as `user-*` has 1, and a placeholder has 2.
fn vagueness(segment: &str) -> u8 {
    let is_partial =
        segment.contains('*') && !is_placeholder(&segment.replace('*', "")) && segment != "*";
    if is_partial { 1 } else { 2 * u8::from(is_placeholder(segment)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_means_the_route_with_the_earliest_fixed_words() {
        let routes =
            ["GET /*/feed", "GET /users/{name}", "GET /users/me", "GET /users/*.json", "PUT /*"];
        let best = |request| {
            let routes = routes.map(|route| (route, RequestLine::parse(route).unwrap()));
            RequestLine::parse(request).unwrap().best_matches(routes)
        };
        assert_eq!(best("GET /users/feed"), ["GET /users/{name}"]);
        assert_eq!(best("get https://shop.test/users/me/?all=1"), ["GET /users/me"]);
        assert_eq!(best("GET /users/17.json"), ["GET /users/*.json"]);
        assert_eq!(best("GET /ann/feed"), ["GET /*/feed"]);
        assert_eq!([best("PUT /a/b"), best("POST /a")], [[""; 0]; 2]);
        assert_eq!(RequestLine::parse("SELECT a / b"), None);
    }
}
