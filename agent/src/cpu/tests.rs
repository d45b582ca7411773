use super::*;

/// Reads a cgroup whose `file` has these texts in turn, every ten nanoseconds; "" removes it.
fn intervals(file: &str, texts: &[&str]) -> (Vec<(Range<u64>, u64)>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let (sink, warnings) = mpsc::channel();
    let warn = Arc::new(move |text: &str| sink.send(text.to_owned()).unwrap());
    let mut meter = Meter::new(0, "Shop".into(), CpuSource::Cgroup(folder.path().into()), warn);
    let path = folder.path().join(file);
    let mut found = Vec::new();
    for (nth, text) in texts.iter().enumerate() {
        std::fs::write(&path, text).unwrap();
        if text.is_empty() {
            std::fs::remove_file(&path).unwrap();
        }
        meter
            .sample(10 * nth as u64, nth + 1 == texts.len(), |time, used| found.push((time, used)));
    }
    (found, warnings.try_iter().collect())
}

#[test]
fn idle_periods_are_merged() {
    let (found, warnings) = intervals("cpuacct.usage", &["5", "5", "5", "12\n", "13", "13"]);
    assert_eq!(found, [(0..20, 0), (20..30, 7), (30..40, 1), (40..50, 0)]);
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn an_outage_or_a_restart_leaves_a_gap_and_one_warning() {
    let stat = |usage| format!("usage_usec {usage}\nuser_usec 1\n");
    let [a, b, c, d] = [50, 53, 2, 6].map(stat);
    let (found, warnings) = intervals("cpu.stat", &["", &a, &b, &c, &d, "", &a, &b]);
    assert_eq!(found, [(10..20, 3000), (30..40, 4000), (60..70, 3000)]);
    assert!(
        matches!(&warnings[..], [only] if only.starts_with("cannot read the CPU time of Shop"))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_is_read_by_its_id_or_its_pid_file_with_its_ended_threads() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}\n/var/lib/db\n", std::process::id())).unwrap();
    let before = CpuSource::Pid(std::process::id() as i32).read().unwrap().total;
    let own_time = || Duration::from(nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap());
    thread::spawn(move || while own_time() < Duration::from_millis(5) {}).join().unwrap();
    let after = CpuSource::PidFile(file.path().into()).read().unwrap().total;
    assert!(after - before >= Duration::from_millis(5));
}

#[test]
fn the_available_cores_are_the_least_of_affinity_and_all_quotas() {
    let root = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let cores = || allowance::of_process(root.path(), 7);
    assert_eq!(cores(), None);
    write("proc/7/status", "Name:\tshop\nCpus_allowed:\t4f\nCpus_allowed_list:\t0-3,6\n");
    write("proc/7/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/old\n0::/pod/shop\n");
    write("sys/fs/cgroup/pod/shop/cpu.max", "max 100000\n");
    write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n");
    write("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
    assert_eq!(cores(), Some(5.0));
    write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    assert_eq!(cores(), Some(2.5));
    write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "50000\n");
    assert_eq!(cores(), Some(0.5));

    let group = || allowance::of_cgroup(root.path(), &root.path().join("sys/fs/cgroup/pod/shop"));
    write("sys/devices/system/cpu/online", "0-7\n");
    assert_eq!(group(), Some(2.5));
    write("sys/fs/cgroup/pod/shop/cpuset.cpus.effective", "2,3\n");
    assert_eq!(group(), Some(2.0));
}
