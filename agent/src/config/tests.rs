use seffer_proto::Shape;

use super::*;

const PROTO: &str = "syntax = 'proto3'; package shop;
    message Order { string user = 1; int32 pin = 2; int64 total = 3; }
    service Shop { rpc Place(Order) returns (Order); rpc Poll(Order) returns (Order); }";
const TAP: &str =
    "[[tap]]\nlisten = '127.0.0.1:7000'\nupstream = 'localhost:5000'\ncallee = 'Shop'\n";
const SECOND_TAP: &str =
    "[[tap]]\nlisten = '[::1]:7001'\nupstream = 'db_1:5001'\ncallee = 'Stock'\n";

/// Loads `text` below a first line that names the schema. The file is saved as on Windows.
fn load(text: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop.proto"), PROTO).unwrap();
    let path = folder.path().join("seffer.toml");
    std::fs::write(&path, format!("\u{feff}protos = ['shop.proto']\n{text}").replace('\n', "\r\n"))
        .unwrap();
    Config::load(&path).map_err(|error| error.to_string())
}

#[test]
fn a_taps_own_settings_win() {
    let top = "baggage = false\ngate_wait = '250ms'\nbackground = ['Shop:shop.Shop/Poll']";
    let config =
        load(&format!("{top}\n{TAP}{SECOND_TAP}baggage = true\ngate_wait = 1.5\n")).unwrap();
    let settings = |tap: &TapConfig| (tap.baggage, tap.gate_wait.as_millis(), tap.background.len());
    assert_eq!(
        config.taps.iter().map(settings).collect::<Vec<_>>(),
        [(false, 250, 1), (true, 1500, 0)]
    );
}

#[test]
fn fields_are_kept_and_dropped_with_a_warning_for_secrets() {
    let config =
        load(&format!("keep_text = ['shop.Order.user']\nignore = ['shop.Order.total']\n{TAP}"))
            .unwrap();
    assert_eq!(config.schema.messages["shop.Order"].fields[0].shape, Shape::KeptText);
    assert_eq!(config.schema.dropped_fields().count(), 2);
    assert!(config.warnings[0].contains("a secret: shop.Order.pin;"), "{:?}", config.warnings);
    assert!(load(&format!("ignore = ['shop.Order.pin']\n{TAP}")).unwrap().warnings.is_empty());
}

#[test]
fn a_cgroup_is_named_with_or_without_its_root() {
    let root = tempfile::tempdir().unwrap();
    for controller in ["", "cpuacct"] {
        let whole = root.path().join(controller).join("a.slice/b");
        std::fs::create_dir_all(&whole).unwrap();
        for path in [&whole, Path::new("/a.slice/b"), Path::new("a.slice/b")] {
            assert_eq!(replicas::cgroup_folder(path, root.path()), whole);
        }
    }
}

#[test]
fn a_misspelt_caller_gets_a_warning() {
    let config = load(&format!("{TAP}{SECOND_TAP}caller = 'shop'")).unwrap();
    assert!(
        config.warnings[1].ends_with(":10: no tap has the callee `shop`; did you mean `Shop`?")
    );
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let with = |old: &str, new: &str| TAP.replace(old, new);
    for (text, expected) in [
        (String::new(), "seffer.toml: there is no tap"),
        (with("upstream", "upstrem"), ":4: unknown key `upstrem`; did you mean `upstream`?"),
        (with("[[tap]]", "[[taps]]"), ":2: unknown key `taps`; did you mean `tap`?"),
        (with("[[tap]]", "[tap]"), ":2: begin each tap with [[tap]]"),
        (with("callee = 'Shop'", ""), ":2: this tap lacks the key `callee`"),
        (with("'Shop'", "' '"), ":5: \" \" is no name"),
        (with("'Shop'", "Shop"), ":5: string values must be quoted"),
        (with("127.0.0.1:7000", "7000"), ":3: `7000` lacks a host or a port"),
        (with("127.0.0.1:7000", ":7000"), ":3: `:7000` has no valid host"),
        (with("127.0.0.1", "127.0.0.256"), ":3: `127.0.0.256:7000` has no valid host"),
        (with("7000", "70000"), ":3: `127.0.0.1:70000` has no port"),
        (with("localhost", "http://localhost"), ":4: `http://localhost:5000` is a URL"),
        (with("5000", "0"), ":4: `upstream` needs the service's port"),
        (with("5000", "7000"), ":4: localhost:7000 leads back to this tap"),
        (TAP.repeat(2), "seffer.toml:3 listens on 127.0.0.1:7000 too"),
        (format!("{TAP}ignore = []"), ":6: the key `ignore` does not belong here; move it above"),
        (format!("{TAP}gate_wait = 'soon'"), ":6: expected a duration"),
        (format!("{TAP}pid = -1"), ":6: -1 is no process id or pid file"),
        (format!("{TAP}pid = 99999999"), ":6: cannot read the CPU time of process 99999999"),
        (format!("{TAP}pid = 'x.pid'\ncgroup = 'x'"), ":7: set either `pid` or `cgroup`"),
        (format!("{TAP}instance = 'a'\n{SECOND_TAP}caller = 'Shop'"), ":11: other taps name"),
        (format!("{TAP}caller_instance = 'a'"), ":6: no tap to this `caller` has the instance"),
        (format!("include = 'x'\n{TAP}"), ":2: invalid type: string \"x\", expected a list"),
        (format!("reflection = true\n{TAP}"), ":2: reflection is for configs without `protos`"),
        (format!("include = ['x']\n{TAP}"), ":2: cannot read"),
        (format!("keep_text = ['Order.user']\n{TAP}"), "did you mean `shop.Order.user`?"),
        (format!("background = ['shop.Shop/Pol']\n{TAP}"), "did you mean `shop.Shop/Poll`?"),
        (format!("background = ['Shp:shop.Shop']\n{TAP}"), ":2: no tap has the callee `Shp`"),
    ] {
        let error = load(&text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn protos_may_be_folders_and_globs_whose_warnings_are_passed_on() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("shop.proto", PROTO);
    write("new.proto", "edition = \"2023\";");
    for entry in [".", "*.proto"] {
        write("seffer.toml", &format!("protos = ['{entry}']\n{TAP}"));
        let config = Config::load(&folder.path().join("seffer.toml")).unwrap();
        assert_eq!(config.schema.methods.len(), 2);
        assert!(config.warnings[0].contains("new.proto"), "{:?}", config.warnings);
    }
}

#[test]
fn a_key_that_makes_no_sense_for_the_protocol_is_refused() {
    for (keys, cause) in [
        ("protocol = 'postgress'", "postgres"),
        ("protocol = 'redis'\nroutes = ['/a/{b}']", "cannot have `routes`"),
        ("protocol = 'mysql'\none_at_a_time = true", "cannot have `one_at_a_time`"),
        ("openapi = 'shop.proto'", "shop.proto"),
    ] {
        let error = load(&format!("{TAP}{keys}")).err().unwrap();
        assert!(error.contains(cause) && error.contains("seffer.toml:6"), "{error}");
    }
}

#[test]
fn routes_are_stated_for_all_taps_for_one_or_as_background() {
    let top = "routes = ['/a/{b}']\nbackground = ['Stock:GET /poll/{c}']";
    let config = load(&format!("{top}\n{TAP}{SECOND_TAP}routes = ['/d/{{e}}']")).unwrap();
    assert_eq!(Vec::from_iter(config.taps.iter().map(|tap| tap.routes.len())), [1, 3]);
}
