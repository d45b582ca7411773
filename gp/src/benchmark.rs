//! Exposes the evaluator to `benches/evaluator.rs`.

use seffer_model::Expr;

use crate::Table;
use crate::data::{Catalog, Data};
use crate::tree::{Evaluator, Node, Tree};

/// A function that evaluates all `formulas` on `table`; none unless they are arithmetic on its
/// columns.
pub fn evaluation_loop(table: &Table, formulas: &[Expr]) -> Option<impl FnMut() + use<>> {
    let data = Data::new(table);
    let mut evaluator = Evaluator::default();
    let trees: Vec<_> = formulas.iter().map(|f| tree(f, &data.catalog)).collect::<Option<_>>()?;
    Some(move || {
        for tree in &trees {
            std::hint::black_box(evaluator.run(tree, &data.columns, data.rows()));
        }
    })
}

fn tree(expr: &Expr, catalog: &Catalog) -> Option<Tree> {
    Some(match expr {
        Expr::Number(number) => Node::Number(*number).into(),
        Expr::Unary(op, a) => Tree::unary(*op, &tree(a, catalog)?),
        Expr::Binary(op, a, b) => Tree::binary(*op, &tree(a, catalog)?, &tree(b, catalog)?),
        _ => Tree::feature(catalog.features.iter().position(|feature| feature.source == *expr)?),
    })
}
