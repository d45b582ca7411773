//! Tables that are odd or wrong, and what their options mean.

use seffer_gp::{self as gp, Settings};
use seffer_gp::{Column, Table, Values};
use seffer_model::{Expr, Rule};

use crate::tables::text;

fn numbers(cell: impl Fn(u32) -> f64) -> Values {
    Values::Numbers((0..60).map(cell).collect())
}

fn column(name: &str, cell: impl Fn(u32) -> f64) -> Column {
    Column::new(Expr::named(name), numbers(cell))
}

fn found(columns: &[Column], target: Values) -> String {
    text(&gp::fit(&Table::new("y", columns.to_vec(), target).unwrap(), &Settings::default()))
}

fn scrambled(row: u32) -> f64 {
    f64::from(row.pow(3) * 7919 % 10_007)
}

#[test]
fn errors_name_the_table_and_the_cause() {
    let error = |table: Result<Table, _>| {
        table.map_err(|e: seffer_gp::TableError| e.to_string()).unwrap_err()
    };
    let table = |target: &[f64]| Table::new("calls", Vec::new(), Values::Numbers(target.to_vec()));
    assert_eq!(error(table(&[])), "table `calls`: there are no rows");
    assert_eq!(error(table(&[1.0, f64::NAN])), "table `calls`: the target in row 2 is not finite");
    let uneven = Table::new("calls", vec![column("n", f64::from)], Values::Flags(vec![true]));
    assert_eq!(error(uneven), "table `calls`: column `n` has 60 rows, but the target has 1");
    for weight in [-1.0, 0.0, f64::NAN, f64::INFINITY] {
        assert!(error(table(&[1.0]).unwrap().with_weights(vec![weight])).contains("weights"));
    }
    assert!(error(table(&[1.0]).unwrap().with_groups(Vec::new())).contains("groups"));
}

#[test]
fn tables_without_columns_or_with_one_row_have_a_rule() {
    assert_eq!(found(&[], numbers(scrambled)), "random");
    let one = Values::Numbers(vec![4.0]);
    assert_eq!(found(&[Column::new(Expr::named("n"), one.clone())], one), "4");
}

#[test]
fn undefined_columns_are_ignored_and_the_earlier_of_equal_ones_wins() {
    let broken = column("broken", |row| if row == 9 { f64::NAN } else { scrambled(row) });
    let columns = [broken, column("first", scrambled), column("second", scrambled)];
    assert_eq!(found(&columns, numbers(scrambled)), "first");
}

#[test]
fn extreme_numbers_can_be_copied_and_break_nothing() {
    let extremes = [f64::MAX, f64::MIN, 5e-324, -0.0, 1e-300, 1.8e19, -1.0];
    for count in 2..=extremes.len() {
        for start in 0..extremes.len() {
            let cell =
                |row: u32| extremes[(start + scrambled(row) as usize % count) % extremes.len()];
            let table = |column| Table::new("y", vec![column], numbers(cell)).unwrap();
            let mut settings = Settings::default();
            settings.evaluations = 500;
            assert!(gp::fit(&table(column("x", |row| cell(row + 1))), &settings).bits.is_finite());
            assert_eq!(
                text(&gp::fit(&table(column("x", cell)), &settings)),
                "x",
                "{count} from {start}"
            );
        }
    }
}

#[test]
fn identifiers_are_copied_subtracted_and_compared_but_never_fitted() {
    let start = |row: u32| 1e6 + 100.0 * f64::from(row);
    let wait = |row: u32| if row.is_multiple_of(3) { 0.0 } else { scrambled(row) };
    let columns = [
        column("start", start).identifier(),
        column("end", |row| start(row) + wait(row)).identifier(),
    ];
    let flags = |holds: fn(u32) -> bool| Values::Flags((0..60).map(holds).collect());
    assert_eq!(found(&columns, numbers(start)), "start");
    assert_eq!(found(&columns, numbers(wait)), "end - start");
    assert_eq!(found(&columns, flags(|row| row.is_multiple_of(3))), "start == end");
    assert_eq!(found(&columns[..1], numbers(|row| 2.0 * start(row))), "random");
    assert_eq!(found(&columns[..1], flags(|row| row >= 30)), "0.5");
}

#[test]
fn weights_decide_probabilities_and_distributions() {
    let rule = |target| {
        let table = Table::new("y", Vec::new(), target).unwrap();
        gp::fit(&table.with_weights(vec![7.0, 1.0, 0.0]).unwrap(), &Settings::quick(0)).formula.rule
    };
    assert_eq!(rule(Values::Flags(vec![true, false, false])), Rule::Chance(Expr::Number(0.87)));
    let Rule::Random(values) = rule(Values::Numbers(vec![0.0, 8.0, 1e9])) else { panic!() };
    assert_eq!(values.mean(), 1.0);
}
