//! The words for list expressions, and for what a loop runs over.

use std::fmt;

use seffer_proto::Path;

use crate::{Domain, Expr, ListExpr, Partition, Parts, Replies, Rule, TotalLimit};

/// `hotels where hotels[].open, sorted by hotels[].price, first 4`
impl fmt::Display for ListExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = self.lists.first().map(Path::to_string).unwrap_or_default();
        write!(f, "{list}{}", self.clauses())
    }
}

impl ListExpr {
    fn clauses(&self) -> String {
        let mut clauses = Vec::new();
        clauses.extend(self.filter.iter().map(|filter| format!("where {}", filter.rule)));
        clauses.extend(self.distinct.iter().map(|key| format!("distinct by {}", key.rule)));
        clauses.extend(self.sort.iter().map(|sort| {
            format!(
                "sorted by {}{}",
                sort.key.rule,
                if sort.descending { " descending" } else { "" }
            )
        }));
        clauses.extend(self.first.iter().map(|first| format!("first {}", first.rule)));
        if clauses.is_empty() { String::new() } else { format!(" {}", clauses.join(", ")) }
    }

    fn each(&self) -> String {
        if let Some(Rule::Exact(key @ Expr::Variable(_))) =
            self.distinct.as_ref().map(|it| &it.rule)
        {
            return format!("distinct {key}{}", Self { distinct: None, ..self.clone() }.clauses());
        }
        let lists: Vec<String> = self.lists.iter().map(|list| list.each().to_string()).collect();
        lists.join(", ") + &self.clauses()
    }
}

/// The first words of a loop, or for one with a condition its last.
impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "repeat {} times", count.rule),
            Self::Elements(list) => write!(f, "for each {}", list.each()),
            Self::Parts(parts) => write!(f, "for each {parts}"),
            Self::Until { condition, .. } => write!(f, "until {}", condition.rule),
        }
    }
}

/// `batch of 25 from docs` or `group by keys[] % 4 from keys`
impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, of, partition } = self;
        let (size, total) = match partition {
            Partition::Groups { key } => return write!(f, "{name} by {} from {of}", key.rule),
            Partition::Batches { size, total } => (size, total),
        };
        let size = size.as_ref().map(|size| format!(" of {}", size.rule)).unwrap_or_default();
        write!(f, "{name}{size} from {of}")?;
        let Some(TotalLimit { weight, limit, overshoots }) = total.as_deref() else {
            return Ok(());
        };
        let (weight, limit) = (&weight.rule, &limit.rule);
        if *overshoots {
            write!(f, ", until the total of {weight} reaches {limit}")
        } else {
            write!(f, ", while the total of {weight} stays within {limit}")
        }
    }
}

impl fmt::Display for Replies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "let {} = the replies to {}", self.name, self.of)
    }
}
