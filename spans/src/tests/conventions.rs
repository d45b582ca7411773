use seffer_proto::Name;

use super::*;

fn parse(kind: &str, name: &str, tags: Value) -> Span {
    read(zipkin(kind, name, tags).to_string()).unwrap().remove(0)
}

/// Checks the peer (if there is one), the name and the status of a Zipkin span.
#[track_caller]
fn check(kind: &str, name: &str, tags: Value, expected: &str) {
    let span = parse(kind, name, tags);
    let found = format!("{} {} {}", span.peer.unwrap_or_default(), span.name, span.status);
    assert_eq!(found.trim_start(), expected);
}

#[test]
fn rpcs_are_named_by_their_method() {
    check(
        "CLIENT",
        "x",
        json!({"rpc.system": "grpc", "rpc.service": "a.B", "rpc.method": "C", "rpc.grpc.status_code": "5", "net.peer.name": "b"}),
        "b a.B/C NOT_FOUND",
    );
    check(
        "CLIENT",
        "x",
        json!({"rpc.system.name": "grpc", "rpc.method": "a.B/C", "rpc.response.status_code": "UNAVAILABLE", "server.address": "10.0.0.1"}),
        "a.B/C UNAVAILABLE",
    );
    check("CLIENT", "grpc.a.B/C", json!({"component": "gRPC", "error": ""}), "a.B/C UNKNOWN");
    check("SERVER", "Recv.grpc.a.B.C", json!({"grpc.code": "Canceled"}), "grpc.a.B/C CANCELLED");
    check("SERVER", "a.B.C", json!({"FailFast": "true", "status.code": "5"}), "a.B/C NOT_FOUND");
    check(
        "CLIENT",
        "x",
        json!({"rpc.method": "a.B/C", "server.address": "dns:///b.shop.svc:50051"}),
        "b.shop a.B/C OK",
    );
}

#[test]
fn each_rpc_system_has_its_own_statuses() {
    let status = |system: &str, key: &str, value: &str| {
        parse("CLIENT", "x", json!({"rpc.system.name": system, "rpc.method": "m", key: value}))
            .status
            .to_string()
    };
    assert_eq!(
        status("connectrpc", "rpc.response.status_code", "deadline_exceeded"),
        "DEADLINE_EXCEEDED"
    );
    assert_eq!(status("connect_rpc", "rpc.connect_rpc.error_code", "canceled"), "CANCELLED");
    assert_eq!(status("jsonrpc", "rpc.jsonrpc.error_code", "-32601"), "UNIMPLEMENTED");
    assert_eq!(status("jsonrpc", "rpc.response.status_code", "-32602"), "INVALID_ARGUMENT");
    assert_eq!(status("jsonrpc", "rpc.response.status_code", "5"), "UNKNOWN");
    assert_eq!(status("dubbo", "rpc.response.status_code", "SERVER_ERROR"), "UNKNOWN");
    assert_eq!(status("aws-api", "http.status_code", "404"), "NOT_FOUND");
    assert_eq!(status("grpc", "error.type", "UNAVAILABLE"), "UNAVAILABLE");
    assert_eq!(status("grpc", "error.type", "java.io.IOException"), "UNKNOWN");
    assert_eq!(status("grpc", "error", "rpc error: code = NotFound desc = x"), "NOT_FOUND");
}

#[test]
fn opencensus_gives_any_span_a_status() {
    for (tags, expected) in [
        (json!({"census.status_code": "NOT_FOUND"}), "NOT_FOUND"),
        (json!({"status.code": "14", "db.system": "redis"}), "UNAVAILABLE"),
        (json!({"error": "ABORTED"}), "ABORTED"),
        (json!({"status.code": "1", "error": "true"}), "CANCELLED"),
        (json!({"status.code": "1"}), "OK"),
        (json!({"status.code": "1", "rpc.system": "grpc"}), "OK"),
        (json!({"status.code": "200"}), "OK"),
    ] {
        assert_eq!(parse("CLIENT", "a", tags.clone()).status.to_string(), expected, "{tags}");
    }
    check("CLIENT", "sent.a.b.c", json!({"error": "NOT_FOUND"}), "a.b/c NOT_FOUND");
    check("SERVER", "recv.a.b.c", json!({}), "a.b/c OK");
    check("SERVER", "sent.mail.count", json!({}), "sent.mail.count OK");
}

#[test]
fn grpc_s_own_spans_have_a_kind_sizes_and_a_status() {
    let event = |name, size| json!({"name": name, "attributes": [{"key": "message-size", "value": {"intValue": size}}]});
    let events = json!([
        event("Inbound message", "5"),
        event("Outbound message", "7"),
        event("Outbound message", "1")
    ]);
    let rest = format!(
        r#""status": {{"code": 2, "message": "NOT_FOUND: no such item"}}, "events": {events}"#
    );
    for (prefix, kind, sizes) in
        [("Recv", SpanKind::Server, [5, 8]), ("Attempt", SpanKind::Client, [8, 5])]
    {
        let json = OTLP.replace("\"status\": {}", &rest).replace("\"kind\": 2", "\"kind\": 1");
        let span =
            read(json.replace("/a.Shop/Buy", &format!("{prefix}.a.Shop.Buy"))).unwrap().remove(0);
        assert_eq!(
            (&*span.name, span.kind, span.sizes, span.status),
            ("a.Shop/Buy", kind, sizes.map(Some), Status(5))
        );
    }
}

#[test]
fn sizes_come_from_attributes_and_annotations() {
    let mut span = zipkin("SERVER", "a", json!({"request_size": "12"}));
    span["annotations"] = json!([{"timestamp": 6, "value": r#""message":{"message.type":"SENT","message.uncompressed_size":34}"#}]);
    assert_eq!(read(span.to_string()).unwrap()[0].sizes, [Some(12), Some(34)]);
}

#[test]
fn http_calls_are_named_by_their_route_or_else_their_path() {
    check(
        "SERVER",
        "GET",
        json!({"http.request.method": "GET", "http.route": "/u/{id}", "http.response.status_code": "404"}),
        "GET /u/{id} NOT_FOUND",
    );
    check(
        "SERVER",
        "HTTP GET /u/17",
        json!({"http.method": "GET", "http.url": "/u/17?a=b"}),
        "GET /u/* OK",
    );
    check("SERVER", "get /u/:name", json!({"http.path": "/u/ann"}), "GET /u/:name OK");
    check(
        "SERVER",
        "x",
        json!({"http.method": "GET", "http.route": "/**", "url.path": "/cart"}),
        "GET /cart OK",
    );
    check("SERVER", "x", json!({"http.method": "tiger", "url.path": "/cart"}), "HTTP /cart OK");
    check(
        "SERVER",
        "GET /users/ann/{x}",
        json!({"url.path": "/users/ann/{x}"}),
        "GET /users/*/* OK",
    );
    check("SERVER", "GET /u/{id}", json!({"http.method": "GET"}), "GET /u/{id} OK");
    let pattern = json!({"http.method": "GET", "http.route": "GET /u/{id}"});
    check("SERVER", "x", pattern, "GET /u/{id} OK");
    check("SERVER", "ingress", json!({"http.method": "PUT"}), "PUT ingress OK");
    check(
        "CLIENT",
        "POST",
        json!({"http.method": "POST", "http.url": "https://pay.test:8443/v1/cards/ann?k=1", "http.status_code": "503"}),
        "pay.test POST /v1/cards/* UNAVAILABLE",
    );
}

#[test]
fn micrometer_s_and_istio_s_tags_are_read() {
    check(
        "SERVER",
        "http post /orders/weekly-draft",
        json!({"method": "POST", "uri": "/orders/weekly-draft", "status": "503"}),
        "POST /orders/weekly-draft UNAVAILABLE",
    );
    check(
        "CLIENT",
        "http get",
        json!({"method": "GET", "uri": "/items/{id}", "status": "IO_ERROR", "client.name": "stock"}),
        "stock GET /items/{id} UNAVAILABLE",
    );
    check(
        "CLIENT",
        "http get",
        json!({"method": "GET", "uri": "/users/ann?k=1", "status": "200"}),
        "http GET /users/* OK",
    );
    check("CLIENT", "get prices", json!({"method": "get", "status": "500"}), "get prices OK");
    let proxy = |cluster| json!({"http.method": "POST", "http.url": "http://pay:8080/charge", "upstream_cluster": cluster});
    let name = "pay.shop.svc.cluster.local:8080/*";
    check(
        "CLIENT",
        name,
        proxy("outbound|8080|v1|pay.shop.svc.cluster.local"),
        "pay.shop POST /charge OK",
    );
    check("CLIENT", name, proxy("PassthroughCluster"), "pay POST /charge OK");
    check("SERVER", name, proxy("inbound|8080||"), "POST /charge OK");
}

#[test]
fn database_calls_are_named_without_their_data() {
    check(
        "CLIENT",
        "SELECT",
        json!({"db.system.name": "postgresql", "db.query.text": "SELECT a FROM t WHERE n = 'ann'"}),
        "postgresql SELECT a FROM t WHERE n = ? OK",
    );
    check(
        "CLIENT",
        "SET user:ann",
        json!({"db.system": "redis", "db.statement": "SET user:ann secret"}),
        "redis SET OK",
    );
    check(
        "CLIENT",
        "find",
        json!({"db.system": "mongodb", "db.statement": "{\"name\": \"ann\"}", "db.mongodb.collection": "users", "db.operation": "find"}),
        "mongodb find users OK",
    );
    check(
        "CLIENT",
        "x",
        json!({"db.system.name": "mssql", "db.operation.name": "EXECUTE", "db.stored_procedure.name": "ReadCart"}),
        "mssql EXECUTE ReadCart OK",
    );
    check(
        "CLIENT",
        "x",
        json!({"db.system.name": "mysql", "db.operation.name": "SELECT", "db.query.summary": "SELECT carts items"}),
        "mysql SELECT carts items OK",
    );
    check(
        "CLIENT",
        "search",
        json!({"db.system": "opensearch", "db.statement": "ann"}),
        "opensearch search OK",
    );
}

#[test]
fn messages_are_named_by_their_destination() {
    let tags =
        |destination| json!({"messaging.system": "mq", "messaging.destination.name": destination});
    check("PRODUCER", "x", tags("orders"), "mq send orders OK");
    check(
        "PRODUCER",
        "x",
        json!({"messaging.destination.name": "orders"}),
        "broker send orders OK",
    );
    check("CONSUMER", "x", tags("users.ann.inbox-17"), "mq process users.*.inbox-* OK");
    check("PRODUCER", "x", tags("https://me:pw@sqs.test/123456/orders"), "mq send /*/orders OK");
    check(
        "PRODUCER",
        "x",
        json!({"messaging.system": "mq", "messaging.destination": "ann", "messaging.temp_destination": "true"}),
        "mq send (temporary) OK",
    );
    for (stated, operation, expected) in [
        ("PRODUCER", "create", SpanKind::Internal),
        ("CLIENT", "send", SpanKind::Producer),
        ("CONSUMER", "receive", SpanKind::Client),
        ("INTERNAL", "process", SpanKind::Consumer),
    ] {
        let tags = json!({"messaging.system": "mq", "messaging.operation.type": operation});
        assert_eq!(parse(stated, "x", tags).kind, expected);
    }
}

#[test]
fn a_span_s_own_name_loses_its_data() {
    for (name, expected) in [
        ("update cart", "update cart"),
        ("update password", "update password"),
        ("/users/ann?token=tiger", "/users/*"),
        ("DELETE /users/o'hara=1", "DELETE /users/*"),
        ("GET users/ann", "GET /users/*"),
        ("SELECT a / 2 FROM t", "SELECT a / ? FROM t"),
        ("fetch https://ann:tiger@git.test/users/ann", "fetch /users/*"),
        ("select a from t where b = 'ann/x/y'", "select a from t where b = ?"),
        ("alter user ann identified by tiger", "ALTER USER"),
        ("SET user:ann tiger", "SET"),
        ("greet Alice, user:bob7 and john.smith", "greet *, user:* and *"),
        ("cache.get user:quillon:cart token:tiger", "cache.get user:*:cart token:*"),
        ("user:create User::enrol", "user:create User::enrol"),
        ("com.martin.Cart.add", "com.*.Cart.add"),
        ("greet 'ann o'hara' as=ann, ann@example.org", "greet * as=*, *"),
        ("get cache-20150901 sha256 xQwTzPxYnLmVbRsJ", "get cache-* sha256 *"),
        ("load job-1f0e3dad-abcd-4f89-9a0c-0305e82c3301.json", "load job-*.json"),
    ] {
        assert_eq!(&*parse("SERVER", name, json!({})).name, expected);
    }
    check(
        "SERVER",
        "x",
        json!({"http.method": "POST", "http.route": "/v1/bot123456:AAEkQwTzPxYnLmVbRsJd/{id}"}),
        "POST /v1/*:*/{id} OK",
    );
}

#[test]
fn a_peer_has_no_credentials() {
    for key in ["peer.service", "server.address", "http.url"] {
        for address in [
            "ann:tiger@pay:80",
            "amqp://ann:ti/ger@pay/x",
            "https://tiger@pay?k=ann@x",
            "pay:80;password=tiger",
        ] {
            let span = parse("CLIENT", "x", json!({key: address}));
            assert_eq!(span.peer.as_deref(), Some("pay"), "{key} = {address}");
            assert!(!span.name.contains("ger"), "{}", span.name);
        }
    }
}

#[test]
fn whole_paths_are_kept_only_on_request() {
    let span =
        zipkin("SERVER", "GET", json!({"http.request.method": "GET", "url.path": "/users/ann/17"}));
    let name = |keeps_paths| {
        let options = SpanOptions { keeps_paths, ..SpanOptions::default() };
        read_with(span.to_string().as_bytes(), &options).unwrap().0[0].name.to_string()
    };
    assert_eq!([false, true].map(name), ["GET /users/*/*", "GET /users/ann/*"]);
}

#[test]
fn a_service_without_a_name_is_named_after_its_workload() {
    let service = |tags| {
        let mut span = zipkin("SERVER", "a", tags);
        span["localEndpoint"]["serviceName"] = "unknown_service:java".into();
        let (spans, warnings) =
            read_with(span.to_string().as_bytes(), &SpanOptions::default()).unwrap();
        (format!("{} {:?}", spans[0].service, spans[0].namespace), warnings.len())
    };
    assert_eq!(
        service(json!({"k8s.deployment.name": "cart", "service.namespace": "eu"})),
        ("cart Some(\"eu\")".into(), 0)
    );
    assert_eq!(service(json!({})), ("unknown_service:java None".into(), 1));
}

#[test]
fn each_sampler_states_what_it_knows() {
    use Sampling::{LowerBound, NoProbability, Probability, Unstated};
    let jaeger = |sampler: &str, parameter: &str| json!({"sampler.type": sampler, "sampler.param": parameter});
    let state = |state: &str| json!({"w3c.tracestate": state});
    for (tags, expected) in [
        (jaeger("const", "true"), Probability(1.0)),
        (jaeger("probabilistic", "0.3"), Probability(0.3)),
        (jaeger("probabilistic", "0"), NoProbability),
        (jaeger("lowerbound", "0.001"), LowerBound),
        (jaeger("ratelimiting", "0.5"), NoProbability),
        (jaeger("remote", "0.5"), NoProbability),
        (
            json!({"sampler.type": "probabilistic", "sampler.param": "0.1", "sampling.priority": "1"}),
            Probability(1.0),
        ),
        (state("a=b, ot=rv:1;th:c"), Probability(0.25)),
        (state("ot=th:0"), Probability(1.0)),
        (state("ot=th:fffffffffffffffff"), NoProbability),
        (state("ot=r:5;p:3"), Probability(0.125)),
        (state("ot=p:63"), NoProbability),
        (state("ot=rv:1"), Unstated),
        (json!({"SampleRate": "50", "w3c.tracestate": "ot=th:0"}), Probability(0.02)),
        (json!({"sampling.probability": "0.5"}), Probability(0.5)),
        (json!({"_MS.sampleRate": "25"}), Probability(0.25)),
    ] {
        assert_eq!(parse("SERVER", "a", tags.clone()).sampling, expected, "{tags}");
    }
    let span =
        read(OTLP.replace("\"status\": {}", "\"traceState\": \"ot=th:8\"")).unwrap().remove(0);
    assert_eq!(span.sampling, Probability(0.5));
}

#[test]
fn an_attribute_named_like_a_secret_is_stored_only_on_request() {
    let span = zipkin("SERVER", "a", json!({"card.number": "4111111111111111111"})).to_string();
    let options = SpanOptions::default().attribute(Side::Request, "card.number");
    let (spans, warnings) = read_with(span.as_bytes(), &options).unwrap();
    assert!(spans[0].attributes.is_empty() && warnings[0].ends_with("--keep-text card.number"));
    let (spans, warnings) = read_with(span.as_bytes(), &options.keep_text("card.number")).unwrap();
    assert_eq!(spans[0].attributes[0].2, Attribute::Number(4_111_111_111_111_111_111_i128.into()));
    assert!(warnings.is_empty());
}

#[test]
fn only_named_attributes_are_kept_and_a_misspelt_one_is_pointed_out() {
    let tags = json!({"cart.items": "3", "gift": "true", "shelf": "01234", "skus": "[\"ab\", \"c\"]", "user": "ann"});
    let keys = ["cart.items", "gift", "shelf", "skus", "cart.item"];
    let options = keys
        .iter()
        .fold(SpanOptions::default(), |options, key| options.attribute(Side::Request, key));
    let (spans, warnings) = read_with(
        json!([zipkin("SERVER", "a", tags), {"traceId": "1", "id": "1"}]).to_string().as_bytes(),
        &options,
    )
    .unwrap();
    let kept =
        Vec::from_iter(spans[0].attributes.iter().map(|(_, name, value)| (&**name, value.clone())));
    let expected = [
        ("cart_items", Attribute::Number(3.0.into())),
        ("gift", Attribute::Flag(true)),
        ("shelf", Attribute::Text("01234".into())),
        (
            "skus",
            Attribute::Texts([2, 1].map(|length| TextDigest { length, fingerprint: None }).into()),
        ),
    ];
    assert_eq!(kept, expected);
    assert!(
        warnings[0].ends_with("1 of 2 spans")
            && warnings[1].ends_with("did you mean `cart.items`?"),
        "{warnings:?}"
    );
}

/// The arguments of a server's span, with the length in place of each text.
fn arguments(tags: Value) -> Vec<String> {
    let describe = |(_, name, value): &(Side, Name, Attribute)| match value {
        Attribute::Number(number) => format!("{name} = {number}"),
        Attribute::Flag(flag) => format!("{name} = {flag}"),
        Attribute::Numbers(numbers) => format!("{name}: {} numbers", numbers.len()),
        Attribute::Texts(texts) => format!("{name}: {} texts", texts.len()),
        Attribute::Text(text) => panic!("the text `{text}` is kept"),
    };
    parse("SERVER", "GET", tags).attributes.iter().map(describe).collect()
}

#[test]
fn a_query_gives_numbers_flags_and_counts_but_no_text() {
    let url = "http://shop/feed?limit=5&full=true&id=7&id=8&size=1&size=2&q=ann&pin=1234&quillon";
    assert_eq!(
        arguments(json!({"http.method": "GET", "http.url": url})),
        [
            "query.limit = 5",
            "query.full = true",
            "query.id: 2 texts",
            "query.size: 2 numbers",
            "query.q: 1 texts",
            "query.pin: 1 texts"
        ]
    );
}

#[test]
fn a_header_is_an_argument_if_it_is_a_quantity() {
    let tags = json!({
        "http.request.method": "GET",
        "http.request.header.x-page-size": "25",
        "http.request.header.x-user-id": "77",
        "http.request.header.x-otp": "123456",
        "http.request.header.accept": "text/html",
    });
    assert_eq!(arguments(tags), ["headers.x_page_size = 25"]);
}
