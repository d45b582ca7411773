//! Sums of products: the normal form in which equal terms meet and common factors show.
//!
//! Anything but `+`, `-` and `*` is an opaque factor. Horner's scheme gives a short tree back:
//!
//! ```text
//! tree          3 * (a + 7) * c + ceil(n / 8) - a * c
//! polynomial    2 a c + 21 c + 1 ceil(n / 8)
//! tree          (2 * a + 21) * c + ceil(n / 8)
//! ```

use seffer_model::{Binary, Unary};

use super::{Node, Tree};
use crate::number;

/// A product of sums that would have more terms stays an opaque factor.
const MAX_TERMS: usize = 24;

#[derive(Clone)]
struct Monomial {
    coefficient: f64,
    factors: Vec<Tree>,
}

/// No two of its terms have the same factors, and none is 0.
#[derive(Clone, Default)]
pub(super) struct Polynomial(Vec<Monomial>);

impl Monomial {
    /// The factors that are left without those of `divisor`, if it has them all.
    fn without(&self, divisor: &[Tree]) -> Option<Vec<Tree>> {
        let mut factors = self.factors.clone();
        for factor in divisor {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        Some(factors)
    }

    fn has_factors_of(&self, other: &Self) -> bool {
        let count = |of: &Self, factor: &Tree| of.factors.iter().filter(|f| *f == factor).count();
        self.factors.len() == other.factors.len()
            && self.factors.iter().all(|factor| count(self, factor) == count(other, factor))
    }

    fn equals(&self, other: &Self) -> bool {
        self.coefficient == other.coefficient && self.has_factors_of(other)
    }

    fn times(&self, other: &Self) -> Self {
        let factors = [&self.factors[..], &other.factors].concat();
        Self { coefficient: self.coefficient * other.coefficient, factors }
    }

    fn to_tree(&self) -> Tree {
        let times = |product: Tree, factor: &Tree| Tree::binary(Binary::Mul, &product, factor);
        self.factors.iter().fold(Tree::number(self.coefficient), times)
    }
}

impl Polynomial {
    pub(super) fn of(tree: &Tree) -> Self {
        let single = |coefficient: f64, factors: Vec<Tree>| {
            Self::default().plus([Monomial { coefficient, factors }])
        };
        let operand =
            |nth: usize| Self::of(&tree.children().nth(nth).expect("the arity allows it"));
        match tree[0] {
            Node::Number(value) => single(value, Vec::new()),
            Node::Unary(Unary::Neg) => Self::default().minus(&operand(0)),
            Node::Binary(Binary::Add) => operand(0).plus(operand(1).0),
            Node::Binary(Binary::Sub) => operand(0).minus(&operand(1)),
            Node::Binary(Binary::Mul) => {
                let (left, right) = (operand(0).0, operand(1).0);
                if left.len() * right.len() > MAX_TERMS {
                    return single(1.0, vec![tree.clone()]);
                }
                Self::default().plus(left.iter().flat_map(|a| right.iter().map(|b| a.times(b))))
            }
            _ => single(1.0, vec![tree.clone()]),
        }
    }

    fn plus(mut self, terms: impl IntoIterator<Item = Monomial>) -> Self {
        for term in terms {
            match self.0.iter_mut().find(|own| own.has_factors_of(&term)) {
                Some(own) => own.coefficient += term.coefficient,
                None => self.0.push(term),
            }
        }
        self.0.retain(|term| term.coefficient != 0.0);
        self
    }

    /// The terms that both have. With `in_part`, `3 * x` and `5 * x` have `3 * x` in common.
    pub(super) fn common_terms(&self, other: &Self, in_part: bool) -> Option<Self> {
        let mut common = Vec::new();
        for ours in &self.0 {
            let Some(theirs) = other.0.iter().find(|theirs| ours.has_factors_of(theirs)) else {
                continue;
            };
            if ours.equals(theirs) || in_part && ours.coefficient * theirs.coefficient > 0.0 {
                let is_smaller = ours.coefficient.abs() <= theirs.coefficient.abs();
                common.push(if is_smaller { ours.clone() } else { theirs.clone() });
            }
        }
        (!common.is_empty()).then_some(Self(common))
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        let negated = |term: &Monomial| Monomial { coefficient: -term.coefficient, ..term.clone() };
        self.clone().plus(other.0.iter().map(negated))
    }

    /// Divides both by a factor or a whole number that all their terms have, and returns that.
    pub(super) fn take_common_factor(a: &mut Self, b: &mut Self) -> Option<Tree> {
        let all = Self([&a.0[..], &b.0].concat());
        let is_common = |factor: &&Tree| all.0.iter().all(|term| term.factors.contains(factor));
        let divisor = match all.0.first()?.factors.iter().find(is_common) {
            Some(factor) => Monomial { coefficient: 1.0, factors: vec![factor.clone()] },
            None if all.content() > 1.0 => {
                Monomial { coefficient: all.content(), factors: Vec::new() }
            }
            None => return None,
        };
        *a = a.divide(&divisor).0;
        *b = b.divide(&divisor).0;
        Some(divisor.to_tree().simplified())
    }

    /// The greatest whole number that divides all coefficients.
    fn content(&self) -> f64 {
        let coefficients = || self.0.iter().map(|term| term.coefficient);
        if coefficients().all(number::is_whole) {
            coefficients().fold(0.0, number::gcd)
        } else {
            1.0
        }
    }

    /// The quotient of the terms that have the factors of `divisor`, and the other terms.
    fn divide(&self, divisor: &Monomial) -> (Self, Self) {
        let (mut quotient, mut rest) = (Vec::new(), Vec::new());
        for term in &self.0 {
            match term.without(&divisor.factors) {
                Some(factors) => {
                    quotient.push(Monomial {
                        coefficient: term.coefficient / divisor.coefficient,
                        factors,
                    });
                }
                None => rest.push(term.clone()),
            }
        }
        (Self(quotient), Self(rest))
    }

    pub(super) fn to_tree(&self) -> Tree {
        self.nested().simplified()
    }

    /// Takes the commonest factor out of its terms, again and again.
    fn nested(&self) -> Tree {
        let uses =
            |factor: &&Tree| self.0.iter().filter(|term| term.factors.contains(factor)).count();
        let commonest = self.0.iter().flat_map(|term| &term.factors).rev().max_by_key(uses);
        let Some(common) = commonest.filter(|factor| uses(factor) > 1) else { return self.flat() };
        let common = Monomial { coefficient: 1.0, factors: vec![common.clone()] };
        let (quotient, mut rest) = self.divide(&common);
        // The quotient may divide other terms too: `a * (b + 3) + 7 * b + 21` is `(b + 3) * (a + 7)`.
        let mut multiplier = Self(vec![common]);
        while let Some(other) = rest.take_multiple_of(&quotient) {
            multiplier.0.push(other);
        }
        let product = Tree::binary(Binary::Mul, &quotient.nested(), &multiplier.nested());
        Tree::binary(Binary::Add, &product, &rest.nested())
    }

    /// Removes some `multiple * sum` from the terms, and returns the multiple.
    fn take_multiple_of(&mut self, sum: &Self) -> Option<Monomial> {
        let candidates = self.divide(&sum.0[0]).0.0;
        let multiple = candidates.into_iter().find(|multiple| {
            sum.0.iter().all(|term| self.0.iter().any(|own| own.equals(&term.times(multiple))))
        })?;
        self.0.retain(|own| !sum.0.iter().any(|term| own.equals(&term.times(&multiple))));
        Some(multiple)
    }

    /// The terms in a row, the constant last. A coefficient that all of them have is written once.
    fn flat(&self) -> Tree {
        let content = self.content();
        if content > 1.0
            && self.0.iter().filter(|term| term.coefficient.abs() == content).count() > 1
        {
            let quotient = self.divide(&Monomial { coefficient: content, factors: Vec::new() }).0;
            return Tree::binary(Binary::Mul, &Tree::number(content), &quotient.flat());
        }
        let mut terms: Vec<&Monomial> = self.0.iter().collect();
        terms.sort_by_key(|term| term.factors.is_empty());
        let plus = |sum: Tree, term: Tree| Tree::binary(Binary::Add, &sum, &term);
        terms.into_iter().map(Monomial::to_tree).reduce(plus).unwrap_or_else(|| Tree::number(0.0))
    }
}
