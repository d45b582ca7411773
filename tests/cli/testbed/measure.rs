//! `seffer measure`.

use std::collections::BTreeSet;

use super::fixtures::{gallery, stub};
use crate::common::{Folder, Run};

const MEASURE: [&str; 4] = ["measure", "experiment.toml", "-o", "table.csv"];
/// This command prints the parameter `n`.
const ECHO: &str = "[command]\nrun = ['echo', '{n}']\nresult = 'output'\n";

fn measure(folder: &Folder, experiment: &str) -> Run {
    folder.write("experiment.toml", experiment);
    folder.run(&MEASURE)
}

fn rows(folder: &Folder) -> Vec<Vec<String>> {
    let content = folder.read("table.csv");
    let mut reader = csv::Reader::from_reader(&content[..]);
    reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

/// Runs an experiment, and returns the values of `n` in the order of the runs.
fn run_order(head: &str, parameters: &str, command: &str) -> Vec<f64> {
    let folder = Folder::new();
    measure(&folder, &format!("{head}\n[parameters]\n{parameters}\n{command}")).succeeds();
    rows(&folder).iter().map(|row| row[0].parse().unwrap()).collect()
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn each_design_has_its_points() {
    let repeated =
        run_order("repeats = 3\nconstraints = ['n % 2 == 0']", "n = { min = 1, max = 6 }", ECHO);
    assert_eq!(sorted(repeated.clone()), [2., 2., 2., 4., 4., 4., 6., 6., 6.]);
    assert!(repeated.chunk_by(|a, b| a == b).count() > 3, "{repeated:?}");
    let points = |head, range| sorted(run_order(head, range, ECHO));
    assert_eq!(points("", "n = { min = 0.1, max = 0.3, step = 0.1 }"), [0.1, 0.2, 0.3]);
    assert_eq!(points("levels = 3", "n = { min = 0, max = 100 }"), [0., 50., 100.]);

    let mut random =
        points("points = 20\nconstraints = ['n > 9e8']", "n = { min = 1, max = 1000000000 }");
    random.dedup();
    assert!(random.len() == 20 && random[0] > 9e8, "{random:?}");
}

#[test]
fn an_adaptive_design_closes_in_on_a_jump() {
    let jump =
        "[command]\nrun = ['sh', '-c', 'echo $(($0 > 700 ? 9 : 1))', '{n}']\nresult = 'output'";
    let points = run_order("design = 'adaptive'\npoints = 45", "n = { min = 1, max = 1000 }", jump);
    // Of 45 random points, two or three would be as near.
    assert!(points.iter().filter(|n| (*n - 700.).abs() < 30.).count() >= 6, "{:?}", sorted(points));
}

#[test]
fn fit_reads_the_table_and_leaves_out_failed_runs() {
    let folder = Folder::new();
    let script =
        "test $0 != 13 || (echo unlucky >&2; false) && echo working && echo $((3 * $0 + 2))";
    let command = format!("[command]\nrun = ['sh', '-c', '{script}', '{{n}}']\nresult = 'output'");
    let experiment = format!("[parameters]\nn = {{ min = 1, max = 30 }}\n{command}");
    measure(&folder, &experiment).succeeds().says("1 run failed");
    assert!(rows(&folder).iter().any(|row| *row == ["13", "", "failed: exit status: 1; unlucky"]));
    let fitted = folder.run_line("fit table.csv --target result").succeeds().stdout;
    assert!(fitted.starts_with("result = 3 * n + 2"), "{fitted}");
}

#[test]
fn values_reach_a_command_as_they_are() {
    let (folder, word) = (Folder::new(), "a \"b\", $(touch made); *");
    let command = "[command]\nrun = ['touch', './{word}']";
    measure(&folder, &format!("[parameters]\nword = ['{word}']\n{command}")).succeeds();
    assert_eq!(folder.names(), [word, "experiment.toml", "table.csv", "table.csv.subject"]);
    assert_eq!(rows(&folder)[0][0], word);
}

#[test]
fn a_command_that_does_not_end_is_a_failed_run() {
    let folder = Folder::new();
    let command = "[command]\nrun = ['sleep', '{n}']\ntimeout = '1s'";
    measure(&folder, &format!("[parameters]\nn = [0.05, 600]\n{command}")).succeeds();
    let mut rows = rows(&folder);
    rows.sort();
    assert!(rows[0][1].parse::<f64>().unwrap() >= 0.05, "{rows:?}");
    assert_eq!(rows[1], ["600", "", "failed: no end within 1s"]);
}

#[test]
fn an_interrupted_experiment_goes_on_where_it_was() {
    let folder = Folder::new();
    // The fifth run interrupts seffer.
    let script = "echo >>runs; [ $(wc -l <runs) != 5 ] || (kill -s INT $PPID; sleep 1); echo $0";
    let command = format!("[command]\nrun = ['sh', '-c', '{script}', '{{n}}']\nresult = 'output'");
    let experiment = format!("points = 10\n[parameters]\nn = {{ min = 1, max = 999 }}\n{command}");
    assert_eq!(measure(&folder, &experiment).status, Some(130));
    let first = rows(&folder);
    folder.write("table.csv", [&folder.read("table.csv")[..], b"12,1"].concat());

    folder.run(&MEASURE).succeeds().says("10 runs, 4 of them from before");
    let all = rows(&folder);
    assert_eq!((&all[..4], BTreeSet::from_iter(&all).len()), (&first[..], 10));
    assert_eq!(folder.read("runs").len(), 11);
    folder.run(&MEASURE).succeeds().says("nothing was left to run");
    folder.run_line("measure experiment.toml -o /dev/null").refuses("must be a regular file");
}

#[test]
fn only_the_same_subject_is_resumed() {
    let folder = Folder::new();
    let experiment = |head: &str, most: u32, factor: u32| {
        let run = format!("['sh', '-c', 'echo >>log; sh times.sh {{n}} {factor}']");
        format!("{head}\n[parameters]\nn = {{ min = 1, max = {most} }}\n[command]\nrun = {run}")
    };
    folder.write("times.sh", "echo $(($1 * $2))");
    folder.write("log", "the command's own output is no part of the subject");
    measure(&folder, &experiment("", 2, 2)).succeeds();
    measure(&folder, &experiment("# wider", 3, 2)).succeeds().says("3 runs, 2 of them from before");

    let table = folder.read("table.csv");
    measure(&folder, &experiment("", 4, 100)).refuses("the command, the operation or the warm-up");
    measure(&folder, &experiment("warm_up = 1", 4, 2)).refuses("has changed");
    folder.write("times.sh", "echo $(($1 + $2))");
    measure(&folder, &experiment("", 4, 2)).refuses("times.sh has changed");
    std::fs::remove_file(folder.path("table.csv.subject")).unwrap();
    folder.run(&MEASURE).refuses("table.csv.subject is missing");
    assert_eq!(folder.read("table.csv"), table);
    folder.run(&[&MEASURE[..], &["--force"]].concat()).succeeds();
    assert_eq!(rows(&folder).len(), 4);
}

#[test]
fn a_file_whose_name_holds_a_parameter_is_part_of_the_subject() {
    let folder = Folder::new();
    let experiment = "[parameters]\nn = { min = 1, max = 3 }\n\
                      [command]\nrun = ['sh', '-c', 'cat in-{n}.txt >>out-{n}.txt']";
    for n in 1..=3 {
        folder.write(&format!("in-{n}.txt"), "data");
        folder.write(&format!("out-{n}.txt"), "an output of an earlier experiment");
    }
    measure(&folder, experiment).succeeds();
    measure(&folder, experiment).succeeds();
    for name in ["in-3.txt", "in-2.txt", "in-1.txt"] {
        folder.write(name, "other data");
        measure(&folder, experiment).refuses(&format!("{name} has changed"));
    }
    folder.run_line("measure experiment.toml -o in-2.txt --force").refuses("is read by");
}

#[test]
fn an_operation_is_timed() {
    let folder = gallery();
    let replies =
        "delay = '0.001 * sizes'\nstatus = 'if len(image) == 3000 then \"ABORTED\" else \"OK\"'";
    let _service = stub(&folder, &["[[stub]]\noperation = 'Gallery/Add'\n", replies].concat());
    let grpc = "[grpc]\ntarget = 'unix:gallery'\nprotos = ['box.proto']\noperation = 'Gallery/Add'\n\
                fields = { sizes = '10 * n', 'len(image)' = '1000 * n' }";
    measure(&folder, &format!("[parameters]\nn = [1, 2, 3]\n{grpc}")).succeeds();
    let mut rows = rows(&folder);
    rows.sort();
    assert!(rows[1][1].parse::<f64>().unwrap() >= 0.02, "{rows:?}");
    assert_eq!(rows[2], ["3", "", "failed: ABORTED"]);
}

#[test]
fn bad_experiments_are_refused_before_any_run() {
    let folder = gallery();
    let unreachable =
        "[grpc]\ntarget = 'unix:nobody'\nprotos = ['box.proto']\noperation = 'Gallery/Add'";
    let empty_range = "experiment.toml:3: `n`: the range from 2 to 1 is empty";
    let no_point = "experiment.toml:1: no point of this design meets";
    for (head, range, subject, cause) in [
        ("", "{ min = 2, max = 1 }", ECHO, empty_range),
        ("constraints = ['n > 2']", "[1, 2]", ECHO, no_point),
        ("constraints = ['m > 2']", "[1, 2]", ECHO, "there is no parameter `m`"),
        ("", "{ min = 0.0, max = 1.0 }", ECHO, "give it a `step`"),
        ("", "{ min = 0, max = 9000000000 }", ECHO, "more than 200000 points"),
        ("", "[1]", "[command]\nrun = ['echo {n}']", "no shell reads this"),
        ("", "[1]", "[command]\nrun = ['echo', '{m}']", "there is no parameter `m`"),
        ("", "[1]\nrepeats = 3", ECHO, "move it above [parameters]"),
        ("", "[1]", unreachable, "cannot reach unix:nobody"),
    ] {
        measure(&folder, &format!("{head}\n[parameters]\nn = {range}\n{subject}")).refuses(cause);
    }
    assert_eq!(folder.names(), ["box.proto", "experiment.toml"]);

    folder.write("table.csv", "precious,data\n1,2\n");
    measure(&folder, &format!("[parameters]\nn = [1]\n{ECHO}")).refuses("is not this experiment's");
    assert_eq!(folder.read("table.csv"), b"precious,data\n1,2\n");
}
