//! `seffer fit`: its results, and the tables that it reads or refuses.

use crate::common::{Folder, Run};
use serde_json::{Value, json};

const COST: &str = "if cached then 0 else size + load";

/// The header and forty rows in which `cost` follows [`COST`].
fn cells() -> Vec<Vec<String>> {
    let row = |at: u32| {
        let (size, load) = (f64::from(at * 7919 % 9001 + 50), f64::from(at * 13 % 37) / 4.0);
        let (cached, mode) = (at.is_multiple_of(3), ["read", "écrit"][at as usize % 2]);
        let cost = if cached { 0.0 } else { size + load };
        format!("{size} {mode} {cached} {load} {cost}")
    };
    let lines = ["size mode cached load cost".to_owned()].into_iter().chain((0..40).map(row));
    lines.map(|line| line.split(' ').map(str::to_owned).collect()).collect()
}

fn joined(cells: &[Vec<String>], delimiter: &str) -> String {
    cells.iter().map(|row| row.join(delimiter) + "\n").collect()
}

/// A time that grows with `size`, and scatters by up to 5%.
fn timings() -> String {
    let row = |at: u32| {
        let (size, noise) = (f64::from(at * 41 + 10), f64::from(at * at * 7919 % 101) / 1000.0);
        format!("{size},{:.3}\n", (5.0 + 0.02 * size) * (0.95 + noise))
    };
    "size,cost\n".to_owned() + &(0..100).map(row).collect::<String>()
}

fn fit(table: impl AsRef<[u8]>, options: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("t.csv", table);
    folder.run(&[&["fit", "t.csv", "--target", "cost", "--effort", "0"], options].concat())
}

#[track_caller]
fn result(table: impl AsRef<[u8]>, options: &[&str]) -> Value {
    serde_json::from_str(&fit(table, &[options, &["--json"]].concat()).succeeds().stdout).unwrap()
}

#[test]
fn an_exact_formula_comes_with_its_evidence() {
    let rows =
        (0..50).map(|at| at * 200).map(|n| format!("{n},{}\n", if n > 4100 { n } else { 7 }));
    let run = fit("size,cost\n".to_owned() + &rows.collect::<String>(), &[]).succeeds();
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
    let found = result(timings(), &["--threads", "1"]);
    assert_eq!(
        (&found["rule"], &found["held_out"]["error"]["rows"]),
        (&json!("noisy"), &json!(20))
    );
    assert!((0.01..0.04).contains(&found["held_out"]["error"]["mean"].as_f64().unwrap()));
    for runner in found["runners_up"].as_array().unwrap() {
        assert!(runner["nodes"].as_u64() < found["nodes"].as_u64());
    }
    assert_eq!(found, result(timings(), &["--threads", "3"]));
}

#[test]
fn a_rule_survives_exceptions() {
    let rows = (1..=40).map(|n| {
        format!("{n},{}\n", if [5, 19, 26].contains(&n) { n * 7919 % 1000 } else { 3 * n })
    });
    let found = result("n,cost\n".to_owned() + &rows.collect::<String>(), &[]);
    assert_eq!((&found["formula"], &found["rule"]), (&json!("3 * n"), &json!("mostly")));
}

#[test]
fn every_way_to_save_a_table_gives_the_same_result() {
    let clean = joined(&cells(), ",");
    let expected = result(&clean, &[]);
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
        assert_eq!(result(&bytes, &[]), expected, "{}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(result(clean.replace("cost", "COST"), &[])["formula"], COST);
}

#[test]
fn rows_with_missing_cells_are_counted() {
    let mut cells = cells();
    (cells[3][0], cells[9][4]) = (String::new(), "N/A".into());
    let run = fit(joined(&cells, ","), &[]).succeeds();
    assert!(run.stderr.contains("left out 2 rows with missing cells, the first in line 4"));
    assert!(run.stdout.contains("none on 38 rows"), "{}", run.stdout);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    for (table, message) in [
        ("n,cost\n1,2\n\n\n1O,3\n4,5\n", "t.csv, line 5, column `n`: `1O` is not a number"),
        ("n;cost\n1.500;2\n20;3\n", "line 2, column `n`: `1.500` may hold a decimal mark"),
        ("n,cost\n1,2\n1,5,3\n", "line 3 has 3 cells, but the header has 2"),
        ("n,cost\n1,2\n2,\"3\n4,5\n", "line 3 opens a quote"),
        ("n,price\n1,2\n", "there is no column `cost`; line 1 names `n`, `price`"),
        ("n,n,cost\n1,2,3\n", "columns 1 and 2 are both called `n`"),
        ("n,cost\n1,2 ms\n2,4 ms\n", "`2 ms` is not a number; remove the units"),
        ("n,cost\n", "no rows below the header"),
        ("n,cost\n1,\n", "no row has a value"),
        ("PK\u{3}\u{4}\0\0", "it is not text"),
        ("", "it is empty"),
    ] {
        fit(table, &[]).refuses(message);
    }
    assert_eq!(result("n;cost\n1;1.500\n2;1.500\n", &["--decimal", "comma"])["formula"], "1500");
}

#[test]
fn columns_limit_what_is_read() {
    let mut cells = cells();
    cells[5][3] = "oops".into();
    let found = result(joined(&cells, ","), &["--columns", "SIZE,cached"]);
    assert_eq!(found["rule"], "noisy");
    assert!(!found["formula"].as_str().unwrap().contains("load"));
    fit(joined(&cells, ","), &["--columns", "cost"]).refuses("the target cannot be an input");
}

#[test]
fn predictions_keep_their_rows() {
    let folder = Folder::new();
    folder.write("t.csv", joined(&cells(), ","));
    folder.write("new.csv", "Load;cached;size\n0,5;false;100\n1;false;\n2;FALSE;50000\n");
    let run = folder.run(&["fit", "t.csv", "--target", "cost", "--predict", "new.csv"]).succeeds();
    assert_eq!(
        run.stdout,
        "Load,cached,size,predicted cost\n\"0,5\",false,100,100.5\n1,false,,\n2,FALSE,50000,50002\n"
    );
    assert!(run.stderr.contains("`size` lies outside the fitted values in 1 row, first in line 4"));
}

#[test]
fn the_plot_shows_each_row_and_keeps_names_as_text() {
    let folder = Folder::new();
    folder.write("t.csv", timings().replace("size", "<a&b>"));
    let run = |plot| folder.run(&["fit", "t.csv", "--target=cost", "--effort=0", "--plot", plot]);
    run("t.csv").refuses("must end in .svg");
    run("t.svg").succeeds();
    let svg = String::from_utf8(folder.read("t.svg")).unwrap();
    assert_eq!(svg.matches("<circle").count(), 100);
    assert!(svg.contains(">&lt;a&amp;b&gt;</text>") && !svg.contains("NaN"));
}

#[test]
fn a_plot_replaces_no_table_and_no_foreign_file() {
    let folder = Folder::new();
    folder.write("t.svg", timings());
    folder.write("logo.svg", "<svg/>");
    let run = |more: &[&str]| {
        folder.run(&[&["fit", "t.svg", "--target=cost", "--effort=0"], more].concat())
    };
    run(&["--plot=t.svg", "--force"]).refuses("read by this command");
    run(&["--plot=logo.svg"]).refuses("is not a plot");
    assert_eq!(
        (folder.read("t.svg"), folder.read("logo.svg")),
        (timings().into(), "<svg/>".into())
    );
    run(&["--plot=logo.svg", "--force"]).succeeds();
    run(&["--plot=logo.svg"]).succeeds();
}

/// Times in nanoseconds, over ten years, and a `cost` that follows from them.
fn spans(cost: impl Fn(u64, u64) -> String) -> String {
    let row = |at: u64| {
        let start = 1_400_000_000_000_000_001 + at.pow(3) * 7919 % 10_007 * 31_000_000_000_037;
        let end = start + at * at * 31 % 97;
        format!("{start},{end},{}\n", cost(start, end))
    };
    "start,end,cost\n".to_owned() + &(0..200).map(row).collect::<String>()
}

#[test]
fn integers_beyond_floats_are_exact() {
    let found = |cost: fn(u64, u64) -> String| {
        let result = result(spans(cost), &[]);
        assert_eq!((&result["rule"], &result["error"]["exact"]), (&json!("exact"), &json!(1.0)));
        result["formula"].clone()
    };
    assert_eq!(found(|start, end| (end - start).to_string()), "end - start");
    assert_eq!(found(|start, end| (start != end).to_string()), "start < end");
    assert_eq!(found(|start, end| (end - start > 40).to_string()), "end - start > 40");
    assert_eq!(found(|_, end| end.to_string()), "end");
    assert_eq!(found(|start, _| (start + 1000).to_string()), "start + 1000");

    let ids = (0..100).map(|at| format!("{},{}\n", 18_000_000_000_000_000_000u64 + at, at > 37));
    let table = "id,cost\n".to_owned() + &ids.collect::<String>();
    assert_eq!(result(table, &[])["formula"], "id > 18000000000000000037");
}

#[test]
fn predictions_keep_every_digit() {
    let folder = Folder::new();
    folder.write("t.csv", spans(|start, _| (start + 1000).to_string()));
    folder.write("new.csv", "start\n1500000000000000001\n");
    let run = folder.run(&["fit", "t.csv", "--target=cost", "--effort=0", "--predict=new.csv"]);
    assert!(run.succeeds().stdout.ends_with(",1500000000000001001\n"));
}

#[test]
fn a_number_that_is_not_finite_costs_its_row() {
    let mut cells = cells();
    for (row, text) in
        ["inf", "-Infinity", "NaN", "-nan", "1e999", "#DIV/0!"].into_iter().enumerate()
    {
        cells[1 + row][[0, 3, 4][row % 3]] = text.into();
    }
    let result = result(joined(&cells, ","), &[]);
    assert_eq!((&result["formula"], &result["rows_left_out"]), (&json!(COST), &json!(6)));
}

#[test]
fn the_plot_has_a_curve_for_each_case_and_spreads_sizes_out() {
    let row = |at: u32| {
        let (size, mode) = (1 << (at / 2 % 20), ["read", "write"][at as usize % 2]);
        format!("{size},{mode},{}\n", if mode == "read" { size } else { 3 * size + 5 })
    };
    let folder = Folder::new();
    folder.write("t.csv", "size,mode,cost\n".to_owned() + &(0..4000).map(row).collect::<String>());
    folder.run(&["fit", "t.csv", "--target=cost", "--effort=0", "--plot=t.svg"]).succeeds();
    let svg = String::from_utf8(folder.read("t.svg")).unwrap();
    for text in ["read", "write", "size (log scale)", "cost (log scale)"] {
        assert!(svg.contains(&format!(">{text}</text>")), "{text}");
    }
    assert_eq!(svg.matches(r#"stroke-width="1.5""#).count(), 2);
}

fn preset(table: &str, options: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("t.csv", table);
    let small = ["--preset=paper", "--parameter=population=200", "--parameter=generations=8"];
    folder.run(&[&["fit", "t.csv", "--target=cost"], &small[..], options].concat())
}

#[test]
fn the_preset_validates_and_predicts_alike_on_any_number_of_threads() {
    let json = |threads| {
        let run = preset(&timings(), &["--json", "--predict=t.csv", threads]).succeeds();
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    let found = json("--threads=1");
    assert_eq!(found, json("--threads=3"));
    assert_eq!(
        (&found["validation"]["error"]["rows"], &found["held_out"]),
        (&json!(20), &Value::Null)
    );
    assert!(found["error"]["mean"].as_f64().unwrap() < 0.15, "{found}");
    assert_eq!(found["predictions"].as_array().unwrap().len(), 100);
    assert!(preset(&timings(), &[]).succeeds().stdout.contains("\nvalidation mean "));
}

#[test]
fn what_the_preset_cannot_do_is_named() {
    for (option, message) in [
        ("--parameter=size=5", "NAME is one of population, generations"),
        ("--parameter=population=1e3", "`population` must be a whole number from 2 to"),
        ("--parameter=crossover=NaN", "`crossover` must be a number from 0 to 1"),
        ("--parameter=mutation", "`mutation` must be one of gaussian, local"),
        ("--effort=0", "turns evolution off"),
    ] {
        preset(&timings(), &[option]).refuses(message);
    }
    preset("n,cost\n1,true\n2,false\n", &[]).refuses("needs a target of numbers");
    fit(timings(), &["--parameter=generations=5"]).refuses("NAME is one of seeding, population");
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_best_so_far_for_a_table_on_standard_input() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    let folder = Folder::new();
    let mut command = folder.command(&["fit", "-", "--target=cost", "--effort=1000", "--json"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all((timings() + "5,\n").as_bytes()).unwrap();
    // The warning about the last row comes when the search begins.
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&found["stop"], &found["rule"]), (&json!("interrupted"), &json!("noisy")));
}
