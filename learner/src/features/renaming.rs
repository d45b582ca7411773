//! Moves the variables of an expression to other paths.

use seffer_model::Expr;
use seffer_proto::{Path, Variable};

/// `expr` with each path that starts with `from` starting with `to` instead.
pub(crate) fn renamed(expr: &Expr, from: &Path, to: &Path) -> Expr {
    expr.rewrite(&mut |part| {
        let Expr::Variable(Variable { path, aspect }) = part else { return None };
        Some(Expr::read(to.join(path.segments().strip_prefix(from.segments())?), *aspect))
    })
}
