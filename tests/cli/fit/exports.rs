//! The exports of benchmark harnesses, and plain tables that only look like them.

use super::table;
use crate::common::{Folder, Run};

const SIZES: [u32; 8] = [8, 16, 64, 256, 512, 1024, 4096, 16384];

/// The time of all benchmarks below, in nanoseconds.
fn time(size: u32) -> f64 {
    f64::from(3 * size + 40)
}

/// A table with `header`, and the lines that `rows` gives for each size and its time.
fn export(header: &str, rows: impl Fn(u32, f64) -> String) -> String {
    table(header, SIZES.into_iter().map(|size| rows(size, time(size))))
}

fn fit_with(text: &str, new: &str, flags: &str) -> Run {
    let folder = Folder::new();
    folder.write("t.csv", text);
    folder.write("new.csv", new);
    folder.run_line(&format!("fit t.csv --effort 0 {flags}"))
}

#[track_caller]
fn fit(text: &str, flags: &str) -> Run {
    fit_with(text, "", flags).succeeds()
}

fn google_benchmark(suffixes: &[&str]) -> String {
    let header = "2027-01-01T10:00:00+00:00\nRunning ./bench\nRun on (8 X 2400 MHz CPU s)\n\
        CPU Caches:\n  L1 Data 32 KiB (x4)\nLoad Average: 0.52, 0.58, 0.59\n\
        name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,\
        error_occurred,error_message";
    let rows = |size: u32, time: f64| {
        let (shown, unit) = if size < 1000 { (time, "ns") } else { (time / 1000.0, "us") };
        let row = |suffix: &&str| {
            let shown = if ["_stddev", "_cv"].contains(suffix) { 0.01 } else { shown };
            let iterations = (7e8 / time).round();
            let rate = 1e9 * f64::from(size) / time;
            format!("\"BM_Sort/{size}{suffix}\",{iterations},{shown},{shown},{unit},{rate:.5e},,,,")
        };
        suffixes.iter().map(row).collect::<Vec<_>>().join("\n")
    };
    export(header, rows) + "\"BM_Sort_BigO\",,3.01,3.01,N,,,,,\n\"BM_Sort_RMS\",,0.02,0.02,,,,,,\n"
}

#[test]
fn google_benchmark_is_read_without_its_summaries() {
    let text = google_benchmark(&["", "", "_mean", "_median", "_stddev", "_cv"]);
    fit(&text, "--target real_time")
        .prints("real_time = 3 * arg1 + 40\n")
        .prints("none on 16 rows")
        .says("left out 34 rows of summaries or secondary results, the first in line 10")
        .says("the numbers in `name` are read as `arg1`")
        .says("`real_time` is converted to ns, with 1 us = 1000 ns")
        .says("with `real_time`: `iterations`, `cpu_time`, `time_unit`, `bytes_per_second`, ");
    fit(&text, "--target cpu_time").prints("cpu_time = 3 * arg1 + 40\n");
    fit(&text, "--target bytes_per_second").says("`iterations`, `real_time`, `cpu_time`, ");
}

#[test]
fn means_stand_in_for_measurements_that_are_not_listed() {
    let text = google_benchmark(&["_mean", "_median", "_stddev", "_cv"]);
    fit(&text, "--target real_time").prints("real_time = 3 * arg1 + 40\n").prints("none on 8 rows");
}

#[test]
fn columns_bring_a_result_back_and_a_name_brings_its_numbers() {
    let text = google_benchmark(&[""]);
    fit(&text, "--target real_time --columns cpu_time").prints("real_time = cpu_time\n");
    for columns in ["name", "arg1"] {
        fit(&text, &format!("--target real_time --columns {columns}")).prints("= 3 * arg1 + 40\n");
    }
    fit_with(&text, "", "--target real_time --categories name --columns arg1")
        .refuses("there is no column `arg1`");
}

#[test]
fn predictions_take_names_or_the_numbers_in_them() {
    let text = google_benchmark(&[""]);
    let predict = |new| fit_with(&text, new, "--target real_time --predict new.csv").succeeds();
    assert_eq!(predict("arg1\n100\n").stdout, "arg1,predicted real_time (ns)\n100,340\n");
    let run = predict("name\nBM_Sort/100\nBM_Sort/100_stddev\nBM_Sort/20000\nBM_Sort\n");
    assert_eq!(
        run.stdout,
        "name,predicted real_time (ns)\nBM_Sort/100,340\nBM_Sort/100_stddev,\nBM_Sort/20000,60040\n\
         BM_Sort,\n"
    );
    run.says("`arg1` lies outside the fitted values in 1 row, first in line 4");
    let found = fit_with(&text, &text, "--target real_time --predict new.csv --json").json();
    assert!(found["unit"] == "ns" && found["predictions"][7] == 49_192.0, "{found}");
}

#[test]
fn benchmarks_with_different_arguments_share_a_table() {
    let rows = |size: u32, _| {
        let name = if size < 1024 { size.to_string() } else { format!("{}k", size / 1024) };
        let copy = |threads| format!("BM_Copy<int8>/{name}/threads:{threads},{}", size * threads);
        format!("BM_Fill/{name}/real_time,{size}\n{}\n{}", copy(2), copy(5))
    };
    let new = "name\nBM_Fill/2k/real_time\nBM_Copy<int8>/10/threads:3\n";
    let run = fit_with(&export("name,ns", rows), new, "--target ns --predict new.csv").succeeds();
    let run = run.says("none on 24 rows").says("`arg1` is read with 1k = 1024");
    run.prints("real_time,2048\n").prints("threads:3,30\n");
}

#[test]
fn jmh_is_read_without_its_secondary_results() {
    let header = r#""Benchmark","Mode","Threads","Samples","Score","Score Error (99.9%)","Unit","Param: size""#;
    let rows = |size: u32, time: f64| {
        let row = |name: &str, mode: &str, score: f64, unit: &str| {
            format!(r#""a.B.sort{name}","{mode}",1,5,{score},{},"{unit}",{size}"#, score / 64.0)
        };
        [
            row("", "avgt", time, "ns/op"),
            row(":·gc.alloc.rate", "avgt", 812.5, "MB/sec"),
            row(":gc.count", "avgt", 7.0, "counts"),
            row(":p0.99", "avgt", 2.0 * time, "ns/op"),
            row("", "thrpt", 1e9 / time, "ops/s"),
        ]
        .join("\n")
    };
    fit(&export(header, rows), "--target Score")
        .prints("Score = 3 * `Param: size` + 40\n")
        .prints("none on 8 rows")
        .says("left out 8 rows whose unit cannot be converted to that of the others")
        .says("with `Score`: `Samples`, `Score Error (99.9%)`, `Unit`;")
        .says("`Score` is in ns/op");
}

#[test]
fn a_benchmark_keeps_its_rows_without_a_parameter_that_another_takes() {
    let rows = |size: u32, _| {
        format!("scan,{size},{size},\njoin,{},{size},3\njoin,{},{size},7", 3 * size, 7 * size)
    };
    fit(&export("Benchmark,Score,Param: rows,Param: tables", rows), "--target Score")
        .prints("none on 24 rows")
        .says("`Param: tables` counts as 1 for the benchmarks that do not take it");
}

#[test]
fn a_sample_of_criterion_is_divided_by_its_iterations() {
    let header = "group,function,value,throughput_num,throughput_type,sample_measured_value,unit,\
        iteration_count";
    let rows = |size: u32, time: f64| {
        let row = |count: f64| format!("sort,quick,{size},,,{},ns,{count}", count * time);
        [10.0, 20.0, 30.0].map(row).join("\n")
    };
    let text = export(header, rows);
    fit(&text, "--target sample_measured_value")
        .prints("sample_measured_value / iteration_count = 3 * value + 40\n");
    fit(&text, "--target sample_measured_value --columns value,iteration_count")
        .prints("sample_measured_value = ")
        .prints("range      iteration_count from 10 to 30");
}

/// Statistics that follow from the mean more simply than the mean follows from the size.
fn statistics(time: f64, factors: &[f64]) -> String {
    factors.iter().map(|factor| (time * factor).to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn hyperfine_gives_its_parameter_or_the_number_in_its_command() {
    let header = "command,mean,stddev,median,user,system,min,max";
    let row = |size: u32, time: f64| {
        let times = statistics(time, &[1.0, 0.03125, 1.0, 0.8751, 0.1249, 0.5, 2.0]);
        format!("python3 sort.py --items {size},{times}")
    };
    fit(&export(header, row), "--target mean")
        .prints("mean = 3 * items + 40\n")
        .says("with `mean`: `stddev`, `median`, `user`, `system`, `min`, `max`;");
    let with_parameter = |size, time| format!("{},{size}", row(size, time));
    let run = fit(&export(&format!("{header},parameter_n"), with_parameter), "--target median");
    assert!(!run.stdout.contains("items") && !run.stderr.contains("items"), "{run:?}");
    run.prints("median = 3 * parameter_n + 40\n");
}

#[test]
fn benchmark_dot_net_is_converted_to_one_unit() {
    let header =
        "Method,Job,MaxRelativeError,IterationCount,N,Mean,Error,StdDev,Ratio,Gen0,Allocated";
    let means = [
        "64.0 ns",
        "88.0 ns",
        "232.0 ns",
        "808.0 ns",
        "1,576.0 ns",
        "3.112 μs",
        "12.328 us",
        "0.049192 ms",
    ];
    let row = |(size, mean): (u32, &str)| {
        let allocated =
            if size < 1024 { format!("{size} B") } else { format!("{} KB", size / 1024) };
        format!(
            "Sort,Job-A,Default,Default,{size},\"{mean}\",1.2 ns,0.9 ns,1.00,0.0153,{allocated}"
        )
    };
    let text = table(header, SIZES.into_iter().zip(means).map(row));
    fit(&text, "--target Mean")
        .prints("Mean = 3 * N + 40\n")
        .says("`Error`, `StdDev`, `Ratio`, `Gen0`, `Allocated`;");
    fit(&text, "--target Allocated").prints("Allocated = N\n").says("`Mean`, `Error`, `StdDev`");
}

#[test]
fn pytest_and_go_have_their_sizes_in_their_names() {
    let header = "name,min,max,mean,stddev,median,iqr,outliers,ops,rounds,iterations";
    let row = |size: u32, time: f64| {
        let times = statistics(time, &[0.5, 2.0, 1.0, 0.03125, 1.0, 0.0625]);
        format!("test_a.py::test_sort[{size}],{times},3;5,{},{},1", 1.0 / time, (1e6 / time).ceil())
    };
    fit(&export(header, row), "--target mean").prints("mean = 3 * arg1 + 40\n").says(
        "`min`, `max`, `stddev`, `median`, `iqr`, `outliers`, `ops`, `rounds`, `iterations`;",
    );

    let row = |size, time: f64| {
        format!("BenchmarkSort/n={size}-8,{},{time},{time},1", (1e9 / time).ceil())
    };
    fit(&export("name,iterations,ns/op,B/op,allocs/op", row), "--target ns/op")
        .prints("`ns/op` = 3 * n + 40\n")
        .says("`iterations`, `B/op`, `allocs/op`;");
}

#[test]
fn results_are_recognised_in_tables_that_people_lay_out() {
    // A factor of 0 stands for the size, which is the input `n`.
    for (header, target, factors) in [
        ("n,y,stddev", "y", &[0.0, 1.0, 0.03125][..]),
        ("time,n,error", "time", &[1.0, 0.0, 0.03125]),
        ("y_err,n,y", "y", &[0.03125, 0.0, 1.0]),
        ("n,time_ms,time_us", "time_us", &[0.0, 0.001, 1.0]),
        ("n,latency,ci_low,ci_high", "latency", &[0.0, 1.0, 0.875, 1.125]),
        ("n,latency_p50,latency_p99", "latency_p99", &[0.0, 0.5, 1.0]),
        ("error,n,real_time,cpu_time", "real_time", &[0.03125, 0.0, 1.0, 0.5]),
    ] {
        let row = |size: u32, time: f64| {
            let cell = |factor: &f64| if *factor == 0.0 { f64::from(size) } else { factor * time };
            factors.iter().map(|factor| cell(factor).to_string()).collect::<Vec<_>>().join(",")
        };
        fit(&export(header, row), &format!("--target {target}")).prints(" = 3 * n + 40\n");
    }
}

#[test]
fn an_input_is_kept_whatever_it_is_called() {
    for header in [
        "other,iterations,seconds",
        "other,max_connections,connections",
        "other,stddev,y",
        "other,error,cost",
        "other,cpu_time,wall_time",
        "other,upper,seconds",
        "other,requests_per_second,latency_ms",
    ] {
        let text = export(header, |size, time| format!("{},{size},{time}", size % 7));
        let [_, input, target] = header.split(',').collect::<Vec<_>>()[..] else { unreachable!() };
        let run = fit(&text, &format!("--target {target}"));
        assert_eq!(run.prints(&format!("= 3 * {input} + 40\n")).stderr, "", "{header}");
    }
    for input in ["size", "max_connections", "error_rate", "rounds", "users", "Param: max"] {
        let row = |size, time: f64| format!("a,{time},{},ms,{size}", time / 64.0);
        fit(&export(&format!("name,mean,stddev,unit,{input}"), row), "--target mean")
            .says("with `mean`: `stddev`, `unit`;")
            .prints("rule       exact");
    }
}

#[test]
fn names_that_only_look_like_summaries_or_arguments_stay_as_they_are() {
    for names in [
        ["reduce_min", "reduce_max", "reduce_mean"],
        ["node1", "node2", "node3"],
        ["md5", "sha1", "sha256"],
        ["cache", "cache:hit", "cache:miss"],
    ] {
        let rows = (0..30).map(|at| format!("{},{}", names[at % 3], u8::from(at % 3 == 1)));
        let run = fit(&table("name,y", rows), "--target y").prints("none on 30 rows");
        assert_eq!(run.prints(&format!("name == \"{}\"", names[1])).stderr, "");
    }
}

#[test]
fn a_column_of_units_may_belong_to_an_input() {
    let row = |size: u32, time| match size {
        ..1024 => format!("{size},B,{time}"),
        _ => format!("{},KB,{time}", size / 1024),
    };
    let text = export("size,unit,seconds", row) + "Average,,9000\n";
    let run = fit_with(&text, "size,unit\n2,KB\n", "--target seconds --predict new.csv").succeeds();
    run.says("seconds = 3 * size + 40\n").prints("2,KB,6184\n");
}
