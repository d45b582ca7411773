//! Shortens a tree by writing once what several of its parts have in common.
//!
//! ```text
//! a * c + 7 * c + b                      (a + 7) * c + b
//! if x then a + c else b + c             (if x then a else b) + c
//! max(ceil(a / 8), ceil(b / 8))          ceil(max(a, b) / 8)
//! ```

use seffer_model::{Binary, Unary};

use super::polynomial::Polynomial;
use super::{Node, Tree};
use crate::data::Catalog;

/// An operation that takes one of two values.
#[derive(Clone, Copy)]
enum Choice<'a> {
    If(&'a Tree),
    /// `min` or `max`.
    Extreme(Binary),
}

impl Tree {
    /// A tree with the same values, up to rounding, and no more bits.
    pub(crate) fn factored(&self, catalog: &Catalog) -> Self {
        if self.len() <= 3 {
            return self.clone();
        }
        let operands: Vec<Self> = self.children().map(|child| child.factored(catalog)).collect();
        match (self[0], &operands[..]) {
            (Node::If, [condition, a, b]) => Choice::If(condition).of(a, b, catalog),
            (Node::Binary(op @ (Binary::Min | Binary::Max)), [a, b]) => {
                Choice::Extreme(op).of(a, b, catalog)
            }
            (Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul)), [a, b]) => {
                let tree = Self::binary(op, a, b);
                let nested = Polynomial::of(&tree).to_tree();
                shortest([tree, nested], catalog)
            }
            (Node::Binary(op), [a, b]) => Self::binary(op, a, b),
            (Node::Unary(op), [a]) => Self::unary(op, a),
            _ => self.clone(),
        }
    }

    /// An `n` for which this tree is `ceil(n / divisor)`, if its roundings are of whole numbers.
    ///
    /// With the divisor 16, `if c then ceil(a / 8) else b + 1` gives `if c then 2 * a else 16 * (b + 1)`.
    pub(crate) fn numerator(&self, divisor: f64) -> Self {
        let operands: Vec<Self> = self.children().collect();
        let of = |nth: usize| operands[nth].numerator(divisor);
        let scaled = |tree: &Self| tree.with(Binary::Mul, divisor);
        let is_rounded = |tree: &Self| {
            tree.iter().any(|node| matches!(node, Node::Unary(Unary::Ceil | Unary::Floor)))
        };
        match self[..] {
            [Node::If, ..] => Self::if_then_else(&operands[0], &of(1), &of(2)),
            [Node::Binary(op @ (Binary::Min | Binary::Max)), ..] => {
                Self::binary(op, &of(0), &of(1))
            }
            [Node::Unary(Unary::Hinge), ..] => Self::unary(Unary::Hinge, &of(0)),
            [Node::Binary(Binary::Add), ..] if !is_rounded(&operands[0]) => {
                Self::binary(Binary::Add, &scaled(&operands[0]), &of(1))
            }
            [Node::Binary(op @ (Binary::Add | Binary::Sub)), ..] => {
                Self::binary(op, &of(0), &scaled(&operands[1]))
            }
            [
                Node::Unary(op @ (Unary::Ceil | Unary::Floor)),
                Node::Binary(Binary::Div),
                ..,
                Node::Number(own),
            ] if self.end(2) == self.len() - 1 && divisor % own == 0.0 => {
                let shift = if op == Unary::Floor { 1.0 - own } else { 0.0 };
                self.subtree(2).with(Binary::Add, shift).with(Binary::Mul, divisor / own)
            }
            _ => scaled(self),
        }
    }

    /// For a choice between two numbers, what it adds to the second: `max(a, b)` adds `hinge(a - b)`.
    pub(crate) fn excess(&self) -> Option<Self> {
        let operands: Vec<Self> = self.children().collect();
        let [.., a, b] = &operands[..] else { return None };
        let difference = Polynomial::of(a).minus(&Polynomial::of(b)).to_tree();
        match self[0] {
            Node::If => Some(Self::if_then_else(&operands[0], &difference, &Self::number(0.0))),
            Node::Binary(op @ (Binary::Min | Binary::Max)) => Some(difference.with(op, 0.0)),
            _ => None,
        }
    }
}

/// The first of the shortest well-typed `trees`.
fn shortest(trees: impl IntoIterator<Item = Tree>, catalog: &Catalog) -> Tree {
    let bits = |tree: &Tree| tree.kind(0, catalog).map_or(f64::INFINITY, |_| tree.bits(catalog));
    let priced = trees.into_iter().map(|tree| (bits(&tree) as f32, tree));
    priced.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a tree").1
}

impl Choice<'_> {
    /// The shortest way to write this choice between `a` and `b`.
    fn of(self, a: &Tree, b: &Tree, catalog: &Catalog) -> Tree {
        let plain = match self {
            _ if a == b => return a.clone(),
            Self::If(condition) => Tree::if_then_else(condition, a, b),
            Self::Extreme(op) => Tree::binary(op, a, b).simplified(),
        };
        if a.len() + b.len() <= 3 || a.kind(0, catalog) != Some(super::Kind::Number) {
            return plain;
        }
        let (ours, theirs) = (Polynomial::of(a), Polynomial::of(b));
        let forms = [
            self.below_operator(a, b, catalog),
            self.below_sum(&ours, &theirs, false, catalog),
            self.below_sum(&ours, &theirs, true, catalog),
            self.below_product(ours, theirs, catalog),
        ];
        shortest([plain].into_iter().chain(forms.into_iter().flatten()), catalog)
    }

    /// The choice below a root that `a` and `b` share. A `min` or `max` passes only through
    /// operators that keep the order.
    fn below_operator(self, a: &Tree, b: &Tree, catalog: &Catalog) -> Option<Tree> {
        if a[0] != b[0] {
            return None;
        }
        let (ours, theirs): (Vec<Tree>, Vec<Tree>) =
            (a.children().collect(), b.children().collect());
        match a[0] {
            Node::Unary(op @ (Unary::Ceil | Unary::Floor | Unary::Hinge | Unary::Log2)) => {
                Some(Tree::unary(op, &self.of(&ours[0], &theirs[0], catalog)))
            }
            Node::Binary(Binary::Div) if ours[1] == theirs[1] && self.passes(&ours[1], catalog) => {
                Some(Tree::binary(Binary::Div, &self.of(&ours[0], &theirs[0], catalog), &ours[1]))
            }
            Node::Binary(Binary::Div) if ours[0] == theirs[0] && matches!(self, Self::If(_)) => {
                Some(Tree::binary(Binary::Div, &ours[0], &self.of(&ours[1], &theirs[1], catalog)))
            }
            Node::Binary(op @ (Binary::Min | Binary::Max)) => {
                let [i, j] = [[1, 1], [0, 0], [0, 1], [1, 0]]
                    .into_iter()
                    .find(|[i, j]| ours[*i] == theirs[*j])?;
                Some(Tree::binary(op, &self.of(&ours[1 - i], &theirs[1 - j], catalog), &ours[i]))
            }
            _ => None,
        }
    }

    /// The choice below the summands that `a` and `b` share, wholly or `in_part`.
    fn below_sum(
        self,
        a: &Polynomial,
        b: &Polynomial,
        in_part: bool,
        catalog: &Catalog,
    ) -> Option<Tree> {
        let shared = a.common_terms(b, in_part)?;
        let rest = self.of(&a.minus(&shared).to_tree(), &b.minus(&shared).to_tree(), catalog);
        Some(Tree::binary(Binary::Add, &rest, &shared.to_tree()).simplified())
    }

    /// The choice below a factor that `a` and `b` share.
    fn below_product(
        self,
        mut a: Polynomial,
        mut b: Polynomial,
        catalog: &Catalog,
    ) -> Option<Tree> {
        let shared = Polynomial::take_common_factor(&mut a, &mut b)?;
        if !self.passes(&shared, catalog) {
            return None;
        }
        let rest = self.of(&a.to_tree(), &b.to_tree(), catalog);
        Some(Tree::binary(Binary::Mul, &rest, &shared).simplified())
    }

    /// Whether a factor or divisor can be taken out of this choice.
    fn passes(self, factor: &Tree, catalog: &Catalog) -> bool {
        match (self, factor[0]) {
            (Self::If(_), _) => true,
            (_, Node::Number(value)) => value > 0.0,
            (_, Node::Feature(feature)) => catalog.features[feature].is_non_negative,
            _ => false,
        }
    }
}
