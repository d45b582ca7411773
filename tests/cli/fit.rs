//! `seffer fit`: its results, and the tables that it reads or refuses.

mod exports;
mod lists;

use serde_json::Value;

use crate::common::{Folder, Run};

const COST: &str = "if cached then 0 else size + load";

/// The header and forty rows in which `cost` follows [`COST`].
fn cells() -> Vec<Vec<String>> {
    let row = |at: u32| {
        let size = f64::from(at * 7919 % 9001 + 50);
        let load = f64::from(at * 13 % 37) / 4.0;
        let cached = at.is_multiple_of(3);
        let mode = ["read", "écrit"][at as usize % 2];
        let cost = if cached { 0.0 } else { size + load };
        format!("{size} {mode} {cached} {load} {cost}")
    };
    let lines = ["size mode cached load cost".to_owned()].into_iter().chain((0..40).map(row));
    lines.map(|line| line.split(' ').map(str::to_owned).collect()).collect()
}

fn joined(cells: &[Vec<String>], delimiter: &str) -> String {
    cells.iter().map(|row| row.join(delimiter) + "\n").collect()
}

/// A table with `header`, and a line for each of `rows`.
fn table(header: &str, rows: impl Iterator<Item = String>) -> String {
    rows.fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

/// A time that grows with `size`, and scatters by up to 5%.
fn timings() -> String {
    let row = |at: u32| {
        let size = f64::from(at * 41 + 10);
        let noise = f64::from(at * at * 7919 % 101) / 1000.0;
        format!("{size},{:.3}", (5.0 + 0.02 * size) * (0.95 + noise))
    };
    table("size,cost", (0..100).map(row))
}

/// Fits `table` in `folder`, with the quick searches alone.
fn fit_in(folder: &Folder, table: impl AsRef<[u8]>, flags: &str) -> Run {
    folder.write("t.csv", table);
    folder.run_line(&format!("fit t.csv --target cost --effort 0 {flags}"))
}

fn fit(table: impl AsRef<[u8]>, flags: &str) -> Run {
    fit_in(&Folder::new(), table, flags)
}

#[track_caller]
fn result(table: impl AsRef<[u8]>, flags: &str) -> Value {
    fit(table, &format!("--json {flags}")).json()
}

#[test]
fn an_exact_formula_comes_with_its_evidence() {
    let rows = (0..10_000).step_by(200).map(|n| format!("{n},{}", if n > 4100 { n } else { 7 }));
    let run = fit(table("size,cost", rows), "").succeeds();
    for line in [
        "cost = if size > 4000 then size else 7",
        "error      none on 50 rows",
        "held out   none on 10 rows",
        "range      size from 0 to 9800",
        "threshold  size between 4000 and 4200",
        "stopped    at an exact fit",
    ] {
        assert!(run.stdout.lines().any(|found| found == line), "{line} in {}", run.stdout);
    }
}

#[test]
fn a_curve_is_tested_on_unseen_rows_and_has_simpler_runners_up() {
    let found = result(timings(), "--threads 1");
    assert_eq!(found["rule"], "noisy");
    assert_eq!(found["held_out"]["error"]["rows"], 20);
    assert!((0.01..0.04).contains(&found["held_out"]["error"]["mean"].as_f64().unwrap()));
    for runner in found["runners_up"].as_array().unwrap() {
        assert!(runner["nodes"].as_u64() < found["nodes"].as_u64());
    }
    assert_eq!(found, result(timings(), "--threads 3"));
}

#[test]
fn a_rule_survives_exceptions() {
    let cost = |n| if [5, 19, 26].contains(&n) { n * 7919 % 1000 } else { 3 * n };
    let found = result(table("n,cost", (1..=40).map(|n| format!("{n},{}", cost(n)))), "");
    assert_eq!([&found["formula"], &found["rule"]], ["3 * n", "mostly"]);
}

#[test]
fn every_way_to_save_a_table_gives_the_same_result() {
    let clean = joined(&cells(), ",");
    let expected = result(&clean, "");
    assert_eq!(expected["formula"], COST);
    let mut grouped = cells();
    for row in grouped.iter_mut().skip(1).filter(|row| row[0].len() == 4) {
        row[0].insert(1, '_');
    }
    let texts = [
        joined(&cells(), "\t"),
        joined(&cells(), " , "),
        joined(&grouped, ";").replace('.', ",").replace('_', "."),
        joined(&grouped, "\t").replace('_', ","),
        clean.replace('\n', "\r\n\r\n,,,,\r\n"),
        clean.replace("true", "TRUE").replace("false", "False"),
        format!("\u{feff}{clean}"),
        format!("Cost\nExported:,today\n\n{clean}Total,,,,99\n"),
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = clean.chars().map(|letter| letter as u8).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, windows]) {
        assert_eq!(result(&bytes, ""), expected, "{}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(result(clean.replace("cost", "COST"), "")["formula"], COST);
}

#[test]
fn rows_with_missing_cells_are_counted() {
    let mut cells = cells();
    cells[3][0].clear();
    cells[9][4] = "N/A".into();
    let run = fit(joined(&cells, ","), "").succeeds().prints("none on 38 rows");
    run.says("left out 2 rows with missing cells, the first in line 4");
}

#[test]
fn a_wrong_or_ambiguous_table_is_refused_with_the_cause() {
    for (table, message) in [
        ("n,cost\n1,2\n\n\n1O,3\n4,5\n", "t.csv, line 5, column `n`: `1O` is not a number"),
        ("n;cost\n1.500;2\n20;3\n", "line 2, column `n`: `1.500` may hold a decimal mark"),
        ("n;cost\n1.500;2.5 ms\n20;3 ms\n", "column `n`: `1.500` may hold a decimal mark"),
        ("n,cost\n1,2\n1,5,3\n", "line 3 has 3 cells, but the header has 2"),
        ("n,cost\n1,2\n2,\"3\n4,5\n", "line 3 opens a quote"),
        ("n,cost,note\n1,2,a\n2,4,\"b\n3,6,c", "line 3 opens a quote"),
        ("n,price\n1,2\n", "there is no column `cost`; line 1 names `n`, `price`"),
        ("n,n,cost\n1,2,3\n", "columns 1 and 2 are both called `n`"),
        ("n,cost\n1,2 kg\n2,4 kg\n", "`2 kg` is not a number; remove the units"),
        ("n,cost\n1,2 ms\n2,4\n3,6 ms\n", "line 3, column `cost`: `4` is not convertible to ms"),
        ("n,cost\n1,2\n2,4 ms\n3,6\n", "line 3, column `cost`: `4 ms` is not a plain number"),
        ("n,cost\n", "no rows below the header"),
        ("n,cost\n1,\n", "no row has a value"),
        ("PK\u{3}\u{4}\0\0", "it is not text"),
        ("", "it is empty"),
    ] {
        fit(table, "").refuses(message);
    }
    assert_eq!(result("n;cost\n1;1.500\n2;1.500\n", "--decimal comma")["formula"], "1500");
}

#[test]
fn only_the_chosen_columns_are_read() {
    let mut cells = cells();
    cells.truncate(21);
    cells[5][3] = "oops".into();
    let found = result(joined(&cells, ","), "--columns SIZE,cached");
    assert_eq!(found["rule"], "noisy");
    assert!(!found["formula"].as_str().unwrap().contains("load"));
    fit(joined(&cells, ","), "--columns cost").refuses("the target cannot also be a feature");
}

#[test]
fn predictions_keep_their_rows() {
    let folder = Folder::new();
    folder.write("new.csv", "Load;cached;size\n0,5;false;100\n1;false;\n2;FALSE;50000\n");
    let run = fit_in(&folder, joined(&cells(), ","), "--predict new.csv").succeeds();
    assert_eq!(
        run.stdout,
        "Load,cached,size,predicted cost\n\"0,5\",false,100,100.5\n1,false,,\n2,FALSE,50000,50002\n"
    );
    run.says("`size` lies outside the fitted values in 1 row, first in line 4");
}

#[test]
fn the_plot_shows_each_row_and_keeps_names_as_text() {
    let folder = Folder::new();
    fit_in(&folder, timings(), "--plot t.csv").refuses("must end in .svg");
    fit_in(&folder, timings().replace("size", "<a&b>"), "--plot t.svg").succeeds();
    let svg = folder.read_text("t.svg");
    assert_eq!(svg.matches("<circle").count(), 100);
    assert!(svg.contains(">&lt;a&amp;b&gt;</text>") && !svg.contains("NaN"));
}

#[test]
fn a_plot_replaces_no_table_and_no_foreign_file() {
    let folder = Folder::new();
    folder.write("t.svg", timings());
    folder.write("logo.svg", "<svg/>");
    let run = |flags| folder.run_line(&format!("fit t.svg --target=cost --effort=0 {flags}"));
    run("--plot=t.svg --force").refuses("read by this command");
    run("--plot=logo.svg").refuses("is not a plot");
    assert_eq!(folder.read_text("t.svg"), timings());
    assert_eq!(folder.read_text("logo.svg"), "<svg/>");
    run("--plot=logo.svg --force").succeeds();
    run("--plot=logo.svg").succeeds();
}

/// Times in nanoseconds, over ten years, and a `cost` that follows from them.
fn spans(cost: impl Fn(u64, u64) -> String) -> String {
    let row = |at: u64| {
        let start = 1_400_000_000_000_000_001 + at.pow(3) * 7919 % 10_007 * 31_000_000_000_037;
        let end = start + at * at * 31 % 97;
        format!("{start},{end},{}", cost(start, end))
    };
    table("start,end,cost", (0..200).map(row))
}

#[test]
fn integers_beyond_floats_are_exact() {
    let found = |cost: fn(u64, u64) -> String| {
        let result = result(spans(cost), "");
        assert!(result["rule"] == "exact" && result["error"]["exact"] == 1.0, "{result}");
        result["formula"].clone()
    };
    assert_eq!(found(|start, end| (end - start).to_string()), "end - start");
    assert_eq!(found(|start, end| (start != end).to_string()), "start < end");
    assert_eq!(found(|start, end| (end - start > 40).to_string()), "end - start > 40");
    assert_eq!(found(|_, end| end.to_string()), "end");
    assert_eq!(found(|start, _| (start + 1000).to_string()), "start + 1000");

    let ids = (0..100).map(|at| format!("{},{}", 18_000_000_000_000_000_000u64 + at, at > 37));
    assert_eq!(result(table("id,cost", ids), "")["formula"], "id > 18000000000000000037");
}

#[test]
fn predictions_keep_every_digit() {
    let folder = Folder::new();
    folder.write("new.csv", "start\n1500000000000000001\n");
    let run = fit_in(&folder, spans(|start, _| (start + 1000).to_string()), "--predict=new.csv");
    assert!(run.succeeds().stdout.ends_with(",1500000000000001001\n"));
}

#[test]
fn a_row_with_a_number_that_is_not_finite_is_left_out() {
    let mut cells = cells();
    let spellings = ["inf", "-Infinity", "NaN", "-nan", "1e999", "#DIV/0!"];
    for (row, text) in spellings.into_iter().enumerate() {
        cells[1 + row][[0, 3, 4][row % 3]] = text.into();
    }
    let result = result(joined(&cells, ","), "");
    assert!(result["formula"] == COST && result["rows_left_out"] == 6, "{result}");
}

#[test]
fn the_plot_has_a_curve_for_each_case_and_spreads_sizes_out() {
    let row = |at: u32| {
        let size = 1 << (at / 2 % 20);
        let mode = ["read", "write"][at as usize % 2];
        format!("{size},{mode},{}", if mode == "read" { size } else { 3 * size + 5 })
    };
    let folder = Folder::new();
    fit_in(&folder, table("size,mode,cost", (0..4000).map(row)), "--plot=t.svg").succeeds();
    let svg = folder.read_text("t.svg");
    for text in ["read", "write", "size (log scale)", "cost (log scale)"] {
        assert!(svg.contains(&format!(">{text}</text>")), "{text}");
    }
    assert_eq!(svg.matches(r#"stroke-width="1.5""#).count(), 2);
}

fn preset(table: &str, flags: &str) -> Run {
    let folder = Folder::new();
    folder.write("t.csv", table);
    let small = "--preset=paper --parameter=population=200 --parameter=generations=8";
    folder.run_line(&format!("fit t.csv --target=cost {small} {flags}"))
}

#[test]
fn the_preset_validates_and_predicts_alike_on_any_number_of_threads() {
    let json = |threads| preset(&timings(), &format!("--json --predict=t.csv {threads}")).json();
    let found = json("--threads=1");
    assert_eq!(found, json("--threads=3"));
    assert_eq!(found["validation"]["error"]["rows"], 20);
    assert_eq!(found["held_out"], Value::Null);
    assert!(found["error"]["mean"].as_f64().unwrap() < 0.15, "{found}");
    assert_eq!(found["predictions"].as_array().unwrap().len(), 100);
    preset(&timings(), "").succeeds().prints("\nvalidation mean ");
}

#[test]
fn bad_parameters_are_refused_with_the_allowed_ones() {
    for (option, message) in [
        ("--parameter=size=5", "NAME is one of population, generations"),
        ("--parameter=population=1e3", "`population` must be a whole number from 2 to"),
        ("--parameter=crossover=NaN", "`crossover` must be a number from 0 to 1"),
        ("--parameter=mutation", "`mutation` must be one of gaussian, local"),
        ("--effort=0", "turns evolution off"),
    ] {
        preset(&timings(), option).refuses(message);
    }
    preset("n,cost\n1,true\n2,false\n", "").refuses("needs a target of numbers");
    fit(timings(), "--parameter=generations=5").refuses("NAME is one of seeding, population");
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_best_so_far_for_a_table_on_standard_input() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    use crate::common::{send_signal, with_deadline};

    let folder = Folder::new();
    let mut command = folder.command(&["fit", "-", "--target=cost", "--effort=1000", "--json"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all((timings() + "5,\n").as_bytes()).unwrap();
    // The warning about the last row comes when the search begins.
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    with_deadline(child.id(), || stderr.read_line(&mut String::new()).unwrap());
    send_signal(child.id(), "INT");
    let found = Run::wait_for(child).json();
    assert_eq!([&found["stop"], &found["rule"]], ["interrupted", "noisy"]);
}
