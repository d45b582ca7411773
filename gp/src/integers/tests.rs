use super::*;
use crate::List;

/// The floats near this integer are 256 apart.
const EPOCH: i128 = 1_700_000_000_000_000_000;

fn integers(offsets: &[i128]) -> Values {
    Values::Integers(offsets.iter().map(|offset| EPOCH + offset).collect())
}

fn column(source: &str, values: Values) -> Column {
    Column::new(source.parse().unwrap(), values)
}

/// The rows have `now` at 3, 5 and 9 after the epoch, and `times` at [1, 4, 2], [] and [9, 9].
fn table(target: Values) -> Table {
    let times = column("times[]", integers(&[1, 4, 2, 9, 9]));
    let list = List { lengths: vec![3, 0, 2], columns: vec![times] };
    let table = Table::new("y", vec![column("now", integers(&[3, 5, 9]))], target).unwrap();
    table.with_lists(vec![list]).unwrap()
}

fn floats(column: &Column) -> &[f64] {
    let Values::Numbers(floats) = &column.values else {
        panic!("`{}` is not encoded", column.source)
    };
    floats
}

#[test]
fn elements_keep_their_order_and_equality_with_each_other_and_with_scalars() {
    let table = table(Values::Numbers(vec![0.0; 3]));
    let encoded = EncodedTable::new(&table).floats;
    let now = floats(&encoded.columns[0]);
    let times = floats(&encoded.lists[0].columns[0]);
    assert!([times[0], times[2], now[0], times[1], now[1], now[2]].is_sorted_by(|a, b| a < b));
    assert_eq!([times[3], times[4]], [now[2]; 2]);
}

#[test]
fn elements_get_exact_differences() {
    let table = table(Values::Numbers(vec![0.0; 3]));
    let encoded = EncodedTable::new(&table).floats;
    let [_, difference, offset] = &encoded.lists[0].columns[..] else { panic!("{encoded:?}") };
    assert_eq!(difference.source.to_string(), "now - times[]");
    assert_eq!(floats(difference), [2.0, -1.0, 1.0, 0.0, 0.0]);
    assert_eq!(offset.source.to_string(), "times[] - 1.7e18");
    assert_eq!(floats(offset), [1.0, 4.0, 2.0, 9.0, 9.0]);
}

#[test]
fn aggregates_are_verified_on_the_integers() {
    let numbers = |numbers: [f64; 3]| Values::Numbers(numbers.into());
    let last = || Values::Integers(vec![EPOCH + 2, 0, EPOCH + 9]);
    for (formula, target, expected) in [
        ("last(times[])", last(), true),
        ("max(times[])", last(), false),
        ("count(times[] < now)", numbers([2.0, 0.0, 0.0]), true),
        ("count(times[] < now)", numbers([0.0; 3]), false),
        ("count_distinct(times[])", numbers([3.0, 0.0, 1.0]), true),
        ("sum(now - times[] where times[] < max(times[]))", numbers([3.0, 0.0, 0.0]), true),
        ("any(times[] == now)", Values::Flags(vec![false, false, true]), true),
        ("any(times[] == now)", Values::Flags(vec![true, false, true]), false),
    ] {
        assert_eq!(verify::holds(&formula.parse().unwrap(), &table(target)), expected, "{formula}");
    }
}
