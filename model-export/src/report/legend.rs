//! Says what the shapes, marks and words of the page mean.

use maud::{Markup, html};

pub(super) fn section() -> Markup {
    let shapes = [
        (
            html! { span.node.call { "Call" small.time { "×2 · 3 ms · 15%" } } },
            "A call: how often a request makes it, and for how long all those calls delay the reply.",
        ),
        (html! { span.node.work { "work 2 ms" } }, "Own time, or a value that later steps read."),
        (
            html! { span.node.decision { "if n > 3" } },
            "A branch, or the condition that ends a loop.",
        ),
        (html! { span.node.loop { "↻ for each" } }, "A loop around the steps in its frame."),
        (html! { span.node.fork { "in parallel" } }, "Steps that run at the same time."),
        (html! { span.node.end { "return OK" } }, "Where a request begins or ends."),
        (html! { span.mark.finding { "1" } }, "The finding with this number is about the step."),
        (
            html! { span.node.unexplained { "chance(0.3)" span.mark.matters { "?" } } },
            "Not explained, and it changes calls, time or bytes. Predictions use its recorded average.",
        ),
        (
            html! { span.mark { "?" } },
            "Not explained, but it changes no calls or time, and few bytes.",
        ),
    ];
    let words = [
        ("own", "Time in the operation itself, with whatever was not recorded."),
        ("transit", "Time between a caller and its callee."),
        ("waiting", "Time in the queue for a worker, a core or a connection."),
        ("p99", "The time that 99% of requests stay under."),
        ("files[]", "One element of the list files, whose length is len(files)."),
        ("about", "A typical value, around which the recorded ones scatter."),
    ];
    html! {
        section #legend {
            h2 { "Legend" }
            dl.legend.panel {
                @for (shape, meaning) in shapes { div { dt.flow { (shape) } dd { (meaning) } } }
                @for (word, meaning) in words { div { dt { code { (word) } } dd { (meaning) } } }
            }
        }
    }
}
