//! Tables whose cells hold lists.

use serde_json::json;

use super::{fit, fit_in, result, table};
use crate::common::Folder;

/// The numbers of one row: up to six, from 0 to 59.
fn days(row: usize) -> Vec<usize> {
    (0..row * 5 % 7).map(|at| (row * 37 + at * at * 23 + row * at * 11) % 60).collect()
}

fn joined(row: usize, separator: &str, element: impl Fn(usize) -> String) -> String {
    days(row).into_iter().map(element).collect::<Vec<_>>().join(separator)
}

fn numbers(row: usize, separator: &str) -> String {
    joined(row, separator, |day| day.to_string())
}

fn in_quotes(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

/// Sixty rows in which `cost` is three times the length of the list, plus 2.
fn by_length(header: &str, cell: impl Fn(usize) -> String) -> String {
    let row = |row| format!("{},{}", in_quotes(&cell(row)), 3 * days(row).len() + 2);
    table(&format!("{header},cost"), (0..60).map(row))
}

fn records(row: usize) -> String {
    let record =
        |day| json!({"price": day, "gift": day % 3 == 0, "to": {"zone": day % 4}, "tags": [1]});
    days(row).into_iter().map(record).collect::<serde_json::Value>().to_string()
}

#[test]
fn every_way_to_write_a_list_gives_its_length() {
    for text in [
        by_length("days", |row| format!("[{}]", numbers(row, ", "))),
        by_length("days", |row| format!("[{}]", numbers(row, " "))),
        by_length("days", |row| format!("{{{}}}", numbers(row, ","))),
        by_length("days", |row| format!("[{}]", joined(row, ", ", |day| format!("'d {day}'")))),
        by_length("days", |row| format!("[{}]", joined(row, ",", |_| "True".into()))),
        by_length("days", records),
        by_length("days[]", |row| numbers(row, ";")),
        by_length("days[]", |row| numbers(row, " ")),
        by_length("days[].n", |row| joined(row, "; ", |day| format!("{day},5"))),
    ] {
        let found = result(&text, "");
        assert_eq!(found["formula"], "3 * len(days) + 2", "{text}");
        assert_eq!(found["rows_left_out"], 0, "{text}");
    }
}

#[test]
fn names_in_brackets_and_cells_named_as_categories_stay_categories() {
    let rows = |cells: [&'static str; 2]| {
        (0..20).map(move |at| format!("{},{}", cells[at % 2], at % 2 * 7))
    };
    let formula =
        |cells, flags| result(table("level,cost", rows(cells)), flags)["formula"].to_string();
    assert!(formula(["[INFO]", "[WARN]"], "").contains(r#"level == \"["#));
    assert!(formula(["[1]", "[1 2]"], "--categories level").contains(r#"level == \"["#));
}

#[test]
fn a_broken_list_is_refused_with_its_line() {
    for (table, message) in [
        (
            "x,cost\n[1],1\n\"[1, 2\",2\n[],3\n",
            "line 3, column `x`: `[1, 2` cannot be read as a list",
        ),
        ("x,cost\n[1],1\n7,2\n[],3\n", "line 3, column `x`: `7` cannot be read as a list"),
        ("x,cost\n[1 2],1\n[3 4O],2\n", "line 3, column `x[]`: `4O` is not a number"),
        ("x,cost\n[1],1\n[[1]],2\n", "the column mixes plain values, lists or records"),
        ("x,cost\n[1],1\n[1,2],2\n", "line 3 has 3 cells, but the header has 2; put quotes"),
        (
            "x[].a,x[].b,cost\n1;2,3;4,1\n1;2,3,2\n",
            "line 3, column `x[].b`: `3` has 1 element, but `x[].a` has 2",
        ),
        ("n,cost\n1,[1]\n2,[]\n", "the target `cost` is a list"),
        ("n,cost[]\n1,1;2\n2,3\n", "the target `cost[]` is a list"),
    ] {
        fit(table, "").refuses(message);
    }
}

#[test]
fn a_row_without_its_list_or_an_element_is_left_out() {
    let cell = |row| match row {
        4 => String::new(),
        9 => "NA".to_owned(),
        11 => "[1, null]".to_owned(),
        13 => r#"[{"price": null, "gift": true}]"#.to_owned(),
        14 => r#"[{"price": 1}]"#.to_owned(),
        _ => {
            format!("[{}]", joined(row, ",", |day| format!(r#"{{"price": {day}, "gift": false}}"#)))
        }
    };
    let text = by_length("items", cell).replace("[1, null]", "[null]");
    let run = fit(text, "").succeeds().prints("on 56 rows");
    let run = run.says("left out 4 rows with missing cells, the first in line 6");
    run.says("`items[].gift` counts as false in 1 element without it, the first in line 16");
}

#[test]
fn columns_choose_a_list_or_its_fields() {
    let text = by_length("items", records).replacen(r#"""zone"":1"#, r#"""zone"":""x"""#, 1);
    for flags in ["", "--columns items", "--columns items[]", "--columns items[].to"] {
        fit(&text, flags).refuses("column `items[].to.zone`: `x` is not a number");
    }
    for flags in [
        "--columns 'len(items)'",
        "--columns 'items[].price,len(items[].tags)'",
        "--categories items[].to.zone",
    ] {
        assert_eq!(result(&text, flags)["formula"], "3 * len(items) + 2", "{flags}");
    }
    fit(&text, "--columns items[].cost")
        .refuses("there is no `items[].cost`; the list has `len(items)`, `items[].price`");
}

#[test]
fn predictions_take_a_list_in_any_form_or_its_length() {
    let folder = Folder::new();
    for (new, expected) in [
        ("days\n[]\n[1 2 3 4 5 6 7 8]\n", "days,predicted cost\n[],2\n[1 2 3 4 5 6 7 8],26\n"),
        (
            "id,days[]\na,\nb,1;2;3;4;5;6;7\n",
            "id,days[],predicted cost\na,,2\nb,1;2;3;4;5;6;7,23\n",
        ),
        ("len(days)\n1\n10\n", "len(days),predicted cost\n1,5\n10,32\n"),
    ] {
        folder.write("new.csv", new);
        let text = by_length("days", |row| format!("[{}]", numbers(row, ", ")));
        let run = fit_in(&folder, text, "--predict new.csv").succeeds();
        assert_eq!(run.stdout, expected);
        run.says("`len(days)` lies outside the fitted values in 1 row, first in line 3");
    }
}

#[test]
fn a_formula_reads_the_elements_of_a_list() {
    let late = |row| days(row).into_iter().filter(|day| *day > 30).count();
    let row = |row| {
        format!("{},{}", in_quotes(&format!("[{}]", numbers(row, ", "))), late(row).div_ceil(2))
    };
    let found = result(table("days,cost", (0..200).map(row)), "");
    assert_eq!(found["formula"], "ceil(count(days[] > 30) / 2)");
}
