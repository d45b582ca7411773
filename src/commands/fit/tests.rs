//! What `fit` does with a formula over lists, whichever way the search has found it.

use clap::Parser;
use seffer_model::Expr;
use seffer_proto::Scalar;
use tempfile::NamedTempFile;

use super::*;

const GIFTS: &str = "sum(items[].price where items[].gift and items[].price > limit)";
/// Its `y` follows [`GIFTS`]. The list in the third row is missing.
const TABLE: &str = "items;limit;y
[{'price': 5, 'gift': True}, {'price': 9, 'gift': False}];1;5
[];2;0
;3;0
[{'price': 2, 'gift': True}, {'price': 7, 'gift': True}, {'price': 8, 'gift': True}];4;15
";

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn dataset() -> Dataset {
    let table = file(TABLE);
    let command = Command::parse_from(["fit", table.path().to_str().unwrap(), "--target=y"]);
    Dataset::read(&command.args).unwrap()
}

fn gifts() -> Expr {
    GIFTS.parse().unwrap()
}

#[test]
fn elements_stay_with_their_rows_when_a_row_is_left_out() {
    let data = dataset();
    let features = data.features_read_by(&gifts());
    let values = (0..data.rows()).map(|row| dataset::evaluate(&gifts(), &features, row));
    assert_eq!(values.collect::<Vec<_>>(), [5.0, 0.0, 15.0].map(Scalar::Number));
    assert!(data.feature_table().is_ok());
}

#[test]
fn predictions_read_the_elements_in_either_form() {
    let predict = |text| Predictions::new(file(text).path(), None, &gifts(), &dataset());
    for text in [
        "limit,items[].gift,items[].price\n2,true true false,1 30 4\n0,,\n0,NA,NA\n0,false,6\n",
        "limit;Items\n2;[{price: 1, gift: true}, {price: 30, gift: true}]\n0;[]\n0;\n0;[{price: 6}]\n",
    ] {
        let expected =
            [Scalar::Number(30.0), Scalar::Number(0.0), Scalar::Unset, Scalar::Number(0.0)];
        assert_eq!(predict(text).unwrap().values, expected, "{text}");
    }
    let error = predict("limit,items[].price\n2,1 30\n").err().unwrap();
    assert!(error.to_string().contains("there is no column `items[].gift`"), "{error}");
}

#[test]
fn the_plot_draws_each_row_over_the_value_of_the_formula() {
    let svg = plot::svg(&gifts(), &dataset());
    assert_eq!(svg.matches("<circle").count(), 3);
    assert!(svg.contains(">predicted y</text>"));
}
