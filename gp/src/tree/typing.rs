//! The type check of trees. An identifier may only be copied, subtracted, or compared with a feature:
//!
//! ```text
//! end - start > 500     a flag
//! 2 * start             ill-typed
//! ```

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::data::Catalog;
use crate::kind::Kind;

impl Tree {
    /// The kind of the subtree at `at`; none if it is ill-typed.
    pub(crate) fn kind(&self, mut at: usize, catalog: &Catalog) -> Option<Kind> {
        self.check(&mut at, catalog)
    }

    fn check(&self, next: &mut usize, catalog: &Catalog) -> Option<Kind> {
        let at = *next;
        *next += 1;
        match self[at] {
            Node::Number(number) => number.is_finite().then_some(Kind::Number),
            Node::Bool(_) => Some(Kind::Flag),
            Node::Category(_) => Some(Kind::Category),
            Node::Feature(feature) => Some(catalog.features[feature].kind),
            Node::Unary(op) => {
                let kind = if op == Unary::Not { Kind::Flag } else { Kind::Number };
                (self.check(next, catalog)? == kind).then_some(kind)
            }
            Node::Binary(op) => {
                let operands = (self.check(next, catalog)?, self.check(next, catalog)?);
                let of_features =
                    matches!(self[at + 1..*next], [Node::Feature(_), Node::Feature(_)]);
                result(op, operands, of_features)
            }
            Node::If => {
                let condition = self.check(next, catalog)?;
                let (a, b) = (self.check(next, catalog)?, self.check(next, catalog)?);
                let kind = if a == a.general() { b } else { a };
                (condition == Kind::Flag && a.general() == b.general()).then_some(kind)
            }
        }
    }
}

fn result(op: Binary, (a, b): (Kind, Kind), of_features: bool) -> Option<Kind> {
    let alike = a.general() == b.general();
    match (op, a, b) {
        (Binary::And | Binary::Or, ..) => (alike && a == Kind::Flag).then_some(Kind::Flag),
        (_, Kind::Number, Kind::Number) => Some(if op.is_comparison() { Kind::Flag } else { a }),
        (Binary::Equal | Binary::NotEqual, ..)
            if a == Kind::Fingerprint || b == Kind::Fingerprint =>
        {
            (a == b).then_some(Kind::Flag)
        }
        (Binary::Equal | Binary::NotEqual, ..) => {
            (alike && (of_features || a == Kind::Category)).then_some(Kind::Flag)
        }
        (Binary::Sub, Kind::Identifier, Kind::Identifier) => Some(Kind::Number),
        (Binary::Sub, Kind::Identifier, Kind::Number) if of_features => Some(Kind::Identifier),
        _ => None,
    }
}
