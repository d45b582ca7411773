#!/usr/bin/env python3
"""Uses reports in headless Chromium, as files and served: on a desktop and a phone, light and dark.

Needs Debian's chromium and `pip install playwright`. Leaves screenshots in FOLDER.
"""

import argparse
import json
import random
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

HOSTILE = "/</script><img src=x onerror=document.write(1)>"
SCREENS = {"desk": {"width": 1400, "height": 1000}, "phone": {"width": 375, "height": 800}}
SECTIONS = ["Findings", "Where time and bytes go", "Response time over load", "Calls per request"]
COLUMNS = "name, price, weight, colour, stock, supplier, created, changed"

# For each label of the graph: whether it lies on its own arrow and on no other, and clear of labels.
LABELS_ON_ARROWS = """labels => labels.map(label => {
    const centre = new DOMPoint(label.getAttribute("x"), label.getAttribute("y"));
    const under = [...document.querySelectorAll(".edge path")].filter(p => p.isPointInStroke(centre));
    const a = label.getBBox();
    const touched = labels.map(other => other.getBBox()).filter(b =>
        a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height);
    return under.length === 1 && under[0] === label.previousElementSibling && touched.length === 1;
})"""


@dataclass
class Seffer:
    program: Path
    folder: Path

    def run(self, command: str) -> str:
        words = shlex.split(command.removeprefix("seffer "))
        return subprocess.check_output([self.program, *words], cwd=self.folder, text=True)

    def json(self, command: str) -> Any:
        return json.loads(self.run(f"{command} --json"))

    @contextmanager
    def serving(self, model: str) -> Iterator[str]:
        command: list[str | Path] = [self.program, "report", model, "--serve"]
        server = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        try:
            urls = (url for line in server.stderr or [] for url in re.findall(r"http://\S+", line))
            yield next(urls)
        finally:
            server.terminate()
            server.wait()


def large_system() -> list[dict[str, Any]]:
    """Zipkin spans of 20 services in four tiers, with ten routes each."""
    dice, spans = random.Random(1), list[dict[str, Any]]()

    def serve(service: int, route: int, trace: str, parent: str | None, start: int) -> int:
        items, own = dice.randint(1, 3), f"{len(spans) + 1:016x}"
        path = HOSTILE if (service, route) == (0, 0) else f"/area{route}/things"
        span: dict[str, Any] = {"traceId": trace, "id": own, "parentId": parent, "kind": "SERVER"}
        span["tags"] = {"http.method": "GET", "http.route": path, "items": str(items)}
        span["localEndpoint"] = {"serviceName": f"service-{chr(97 + service)}"}
        spans.append(span)
        end = start + dice.randint(200, 300)
        for _ in range((items if service < 5 else 1) if service < 15 else 0):
            end = serve(service // 5 * 5 + 5 + (service + route) % 5, route, trace, own, end) + 50
        span.update(timestamp=start, duration=end - start)
        return end

    for request in range(1000):
        start = 1_700_000_000_000_000 + 50_000 * request
        serve(request % 5, request // 5 % 10, f"{request + 1:032x}", None, start)
    return spans


def shop() -> list[dict[str, Any]]:
    """Zipkin spans of orders: a query per item, a cache, and a loop that nothing explains."""
    dice, spans = random.Random(1), list[dict[str, Any]]()
    for order in range(1, 201):
        items, start = dice.randint(1, 9), 1_700_000_000_000_000 + 200_000 * order
        queries = [f"SELECT {COLUMNS} FROM items WHERE id = {order + n}" for n in range(items)]
        queries += [f"SELECT {COLUMNS}, vat FROM items WHERE id = {order}"] * (dice.random() < 0.3)
        queries += [f"INSERT INTO audit VALUES ({n})" for n in range(dice.randint(1, 4))]
        common = {"traceId": f"{order:032x}", "localEndpoint": {"serviceName": "shop"}}
        end = start + 500
        for nth, query in enumerate(queries):
            duration = dice.randint(2000, 3000)
            span = {"id": f"{nth + 2:016x}", "parentId": f"{1:016x}", "kind": "CLIENT"}
            tags = {"db.system": "postgresql", "db.statement": query}
            spans.append(common | span | {"tags": tags, "timestamp": end, "duration": duration})
            end += duration + 100
        tags = {"http.method": "POST", "http.route": "/orders", "items": str(items)}
        span = {"id": f"{1:016x}", "kind": "SERVER"}
        spans.append(common | span | {"tags": tags, "timestamp": start, "duration": end - start})
    return spans


def write_reports(seffer: Seffer) -> None:
    for name, spans in {"large": large_system(), "shop": shop()}.items():
        (seffer.folder / "spans.json").write_text(json.dumps(spans))
        seffer.run(f"import spans.json --attribute items --force -o {name}.trace")
        seffer.run(f"learn {name}.trace --force -o {name}.json")
    model = json.loads((seffer.folder / "shop.json").read_text())
    model["components"] = [{"name": "shop", "replicas": 1, "workers": 2}]
    (seffer.folder / "shop.json").write_text(json.dumps(model))
    for name, page in {"model": "demo", "large": "large", "shop": "shop"}.items():
        seffer.run(f"report {name}.json -o {page}.html")


@contextmanager
def visit(
    browser: Browser, url: str, screen: str = "desk", scheme: str = "light"
) -> Iterator[Page]:
    """A page that may log nothing, and fetch nothing but its own answers."""
    options: dict[str, Any] = {"viewport": SCREENS[screen], "color_scheme": scheme}
    page = browser.new_page(offline=url.startswith("file:"), **options)
    problems: list[str] = []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: problems.extend({sent.url} - {url, f"{url}answer"}))
    page.goto(url)
    yield page
    page.close()
    assert not problems, problems


def tile(part: Locator, name: str) -> Locator:
    return part.locator(f".tiles > div:has(dt:text-is('{name}')) dd").first


def overflows(frame: Locator) -> bool:
    return bool(frame.evaluate("frame => frame.scrollWidth > frame.clientWidth"))


def check_looks(page: Page, scheme: str) -> None:
    """What holds for every report on every screen."""
    assert page.locator("h2").all_inner_texts()[: len(SECTIONS)] == SECTIONS
    expect(page.locator("#legend dd").first).to_be_visible()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
    assert not overflows(page.locator("html"))
    assert not any(overflows(frame) for frame in page.locator(".diagram:visible").all())
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(paper[4:].split(",")[0]) < 128) == (scheme == "dark"), paper
    on_arrows = page.locator(".edge text").evaluate_all(LABELS_ON_ARROWS)
    assert on_arrows and all(on_arrows), on_arrows
    for named in [".graph a", ".operation h3"]:
        names = page.locator(named).all_text_contents()
        assert len(set(names)) == len(names) > 1, names


def read_overview(page: Page, seffer: Seffer) -> None:
    expect(page).to_have_title("shop · seffer")
    finding = page.locator("#finding-1")
    expect(finding.locator("code.formula")).to_contain_text("items")
    expect(finding).to_contain_text("at 10 times")
    expect(page.locator("#costs .stacked li").first).to_contain_text("postgresql")
    greatest = seffer.json("predict shop.json /orders --rate 1")["max_rate"]
    expect(page.locator("#load .capacity")).to_contain_text(f"at most {greatest:.3g} a second")
    expect(page.locator("#load .plot")).to_contain_text("requests a second")

    finding.get_by_text("this step").click()
    step = page.locator(".flow :focus")
    expect(step).to_be_in_viewport()
    expect(step.locator(".mark.finding").first).to_have_text("1")
    shares = page.locator(".operation[open] .call .time").all_inner_texts()
    assert len(shares) == 3 and 85 < sum(int(text.split()[-1][:-1]) for text in shares) < 100


def follow_unexplained_parts(page: Page) -> None:
    page.locator("#mark").select_option("matters")
    expect(page.locator(".operation:visible")).to_have_count(1)
    marks = page.locator(".flow .unexplained a.mark.matters")
    expect(marks).to_have_count(2)
    marks.last.click()
    part = page.locator(".parts :focus")
    expect(part).to_be_in_viewport()
    expect(part).to_contain_text(re.compile("matters.*repeat.*What to do"))
    expect(page.get_by_text(re.compile(r"Yes: .*SELECT.*\. No: nothing"))).to_be_visible()


def slide(page: Page, seffer: Seffer) -> None:
    expect(page.locator("#costs")).to_contain_text(re.compile(r"[kM]B to and from each component"))
    panel = page.locator(".stored").first
    expect(panel.locator("output")).to_have_text("as recorded")
    panel.get_by_label("Change").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(panel.locator("output")).to_have_text("= 1000")
    predicted = seffer.json(panel.locator(".command").inner_text())["operations"]
    calls = panel.locator("tr", has_text="Hashing/Hash").locator("td").nth(1)
    assert float(calls.inner_text()) == predicted["fileshare.Hashing/Hash"]["calls"] == 1000
    expect(panel.locator(".warning").first).to_contain_text("extrapolation")

    panel.get_by_label("Change").select_option("len(compress.reply.data)")
    most = float(panel.locator(".range").inner_text().split()[-1])
    panel.get_by_label("Its value").press("End")
    assert float(panel.locator("output").inner_text()[2:]) >= 100 * most > 1e7

    axes = " ".join(page.locator(".card .plot").all_text_contents())
    assert re.search(r"a sample: \d+ of \d+ cases", axes) and "(log scale)" in axes


def fill(form: Locator, *changes: tuple[str, str, str], load: tuple[str, str] = ("", "")) -> None:
    for row in reversed(form.locator(".change").all()):
        row.get_by_label("What changes").clear()
        row.get_by_label("The value or factor").clear()
    for nth, (target, verb, value) in enumerate(changes):
        row = form.locator(".change").nth(nth)
        row.get_by_label("What changes").fill(target)
        row.get_by_label("How it changes").select_option(label=verb)
        row.get_by_label("The value or factor").fill(value)
    form.get_by_label("The load", exact=True).fill(load[0])
    form.get_by_label("The unit of the load").select_option(label=load[1] or "a second")


def get_command(page: Page, seffer: Seffer) -> None:
    page.get_by_text("Ask anything").first.click()
    form = page.locator(".ask").first
    fill(form, ("len(files)", "is", "77"), ("len(files[])", "times", "2"))
    predicted = seffer.json(form.locator(".command").inner_text())["operations"]
    assert predicted["fileshare.Hashing/Hash"]["calls"] == 77
    expect(form).to_contain_text("seffer report model.json --serve")


def ask(page: Page, *changes: tuple[str, str, str], load: tuple[str, str] = ("", "")) -> Locator:
    form = page.locator(".ask").first
    fill(form, *changes, load=load)
    form.get_by_text("Predict", exact=True).click()
    answer = form.locator(".answer")
    expect(answer).to_have_attribute("aria-busy", "false", timeout=60_000)
    return answer


def agrees_with_command(answer: Locator, seffer: Seffer) -> bool:
    said = seffer.run(answer.locator(".command").inner_text())
    times = [tile(answer, name).inner_text() for name in ["mean time", "p50"]]
    return all(time in said for time in times)


def ask_about_uploads(page: Page, seffer: Seffer) -> None:
    answer = ask(page, ("len(files)", "is", "200"), ("len(files[])", "times", "3"))
    expect(answer.locator("tr", has_text="Hashing/Hash").locator("td").nth(1)).to_have_text("200")
    assert agrees_with_command(answer, seffer)
    answer = ask(page, ("hash.status", "is", "UNAVAILABLE"))
    expect(answer).to_contain_text("never ended with UNAVAILABLE")
    expect(ask(page, ("len(filez)", "is", "1"))).to_contain_text("did you mean")
    expect(ask(page, (HOSTILE, "is", "1")).locator("img")).to_have_count(0)
    expect(ask(page, ("len(files)", "is", "1e9"))).to_contain_text("too large")


def ask_about_orders(page: Page, seffer: Seffer) -> None:
    options = page.locator("datalist").first.locator("option")
    targets = options.evaluate_all("options => options.map(option => option.value)")
    repeat, chance = (next(t for t in targets if t.startswith(f)) for f in ["repeat(", "chance("])
    answer = ask(page, ("items", "is", "10"), (repeat, "is", "20"), (chance, "is", "0.5"))
    expect(tile(answer, "calls")).to_have_text("30.5")
    expect(ask(page, load=("150", "a second"))).to_contain_text("cannot keep up")
    assert agrees_with_command(ask(page, load=("5", "users")), seffer)
    answer = ask(page, ("workers(shop)", "is", "8"), load=("150", "a second"))
    expect(answer.locator(".capacity")).to_contain_text("8 workers")
    assert agrees_with_command(answer, seffer)


def zoom(page: Page) -> None:
    frame = page.locator(".diagram.flow").first
    page.locator(".views .zoom").first.click()
    assert overflows(frame)
    page.get_by_text("Show whole").click()
    assert not overflows(frame)


def list_a_component(page: Page) -> None:
    page.locator(".graph a", has_text="service-f").click()
    expect(page.locator(".operation:visible h3 .component")).to_have_text(["service-f"] * 10)


def go_back(page: Page) -> None:
    page.locator("#filter").fill("area7")
    page.locator(".operation:visible > summary").click()
    link = page.locator(".operation:visible .flow .call a")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    expect(page.locator("summary:focus")).to_be_in_viewport()
    page.locator("#filter").fill("area1")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("area7")
    expect(page.locator(".operation:visible")).to_have_count(1)
    expect(link).to_be_focused()
    assert link.bounding_box() == place
    page.go_back()
    expect(page.locator(".operation:visible")).to_have_count(200)
    expect(page.locator(".graph a:focus")).to_be_in_viewport()


def find_by_keyboard(page: Page) -> None:
    page.keyboard.press("/")
    page.keyboard.type("onerror")
    expect(page.locator(".operation:visible h3")).to_contain_text(HOSTILE)
    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    page.locator(".operation[open] .links a").first.press("Enter")
    expect(page.locator("summary:focus")).to_contain_text("service-f")
    expect(page.locator(".operation[open]")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where `seffer demo` has written")
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    args = parser.parse_args()
    seffer = Seffer(args.seffer.resolve(), args.folder.resolve())
    write_reports(seffer)
    urls = {name: (seffer.folder / f"{name}.html").as_uri() for name in ["demo", "shop", "large"]}

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, screen, scheme in product(urls, SCREENS, ["light", "dark"]):
            with visit(browser, urls[name], screen, scheme) as page:
                check_looks(page, scheme)
                picture = seffer.folder / f"{name}-{screen}-{scheme}.png"
                page.screenshot(path=picture, full_page=name != "large")
        for screen in SCREENS:
            with visit(browser, urls["shop"], screen) as page:
                read_overview(page, seffer)
                follow_unexplained_parts(page)
            with visit(browser, urls["large"], screen) as page:
                list_a_component(page)
                go_back(page)
                find_by_keyboard(page)
        with visit(browser, urls["demo"], "phone") as page:
            zoom(page)
            slide(page, seffer)
            get_command(page, seffer)
        with seffer.serving("model.json") as url, visit(browser, url) as page:
            ask_about_uploads(page, seffer)
        with seffer.serving("shop.json") as url:
            for screen, scheme in [("desk", "light"), ("phone", "dark")]:
                with visit(browser, url, screen, scheme) as page:
                    ask_about_orders(page, seffer)
                    check_looks(page, scheme)
                    picture = seffer.folder / f"served-{screen}-{scheme}.png"
                    page.locator(".what-if").first.screenshot(path=picture)


if __name__ == "__main__":
    main()
