// The filter, and links within the page. Each entry of the history holds the state of the page.
const filters = ["filter", "component", "mark"].map((id) => document.getElementById(id));
const operations = [...document.querySelectorAll(".operation")];
const folds = [...document.querySelectorAll("details")];
const links = [...document.querySelectorAll("a")];

// The operation that a link has led to stays in the list, even if the filter would hide it.
let linked = null;

function applyFilter() {
  const [text, component, mark] = filters.map((filter) => filter.value);
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const isMatch = ({ dataset }) =>
    words.every((word) => dataset.name.toLowerCase().includes(word)) &&
    (!component || dataset.component === component) &&
    (!mark || dataset.marks.split(" ").includes(mark));
  for (const operation of operations) operation.hidden = !isMatch(operation) && operation !== linked;
  const matches = `${operations.filter(isMatch).length} of ${operations.length} match`;
  const extra = linked && !isMatch(linked) ? ", and a link has led to one more" : "";
  document.getElementById("matches").textContent = words.length || component || mark ? matches + extra : "";
}

function setFilter(values) {
  filters.forEach((filter, index) => (filter.value = values[index]));
  applyFilter();
}

function remember(link) {
  const state = {
    filter: filters.map((filter) => filter.value),
    linked: operations.indexOf(linked),
    open: folds.map((fold) => fold.open),
    left: link && { link: links.indexOf(link), scroll: scrollY },
  };
  history.replaceState(state, "");
}

function restore(state) {
  linked = operations[state.linked] ?? null;
  setFilter(state.filter);
  folds.forEach((fold, index) => (fold.open = state.open[index]));
  fitDiagrams();
  if (!state.left) return;
  // The browser's own jump to the entry's anchor takes the focus away, so this waits for it.
  setTimeout(() => {
    links[state.left.link]?.focus({ preventScroll: true });
    scrollTo(0, state.left.scroll);
  });
}

// Unfolds what a link leads to, and moves the focus there.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  linked = target.closest(".operation");
  applyFilter();
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  fitDiagrams();
  const focused = target.matches("details") ? target.firstElementChild : Object.assign(target, { tabIndex: -1 });
  focused.focus({ preventScroll: true });
  target.scrollIntoView({ block: target.closest(".flow, .parts") ? "center" : "start", inline: "center" });
}

function arrive() {
  if (history.state) restore(history.state);
  else reveal(location.hash);
  remember();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  remember(link);
  const { component = "", mark = "" } = link.dataset;
  if (component || mark) setFilter(["", component, mark]);
  history.pushState(null, "", link.getAttribute("href"));
  arrive();
});
addEventListener("popstate", arrive);
// A page that is reloaded may be of another model, so it does not take over the state.
reveal(location.hash);
remember();

for (const filter of filters) {
  filter.addEventListener("input", () => {
    linked = null;
    applyFilter();
    remember();
  });
}
for (const fold of folds) fold.firstElementChild.addEventListener("click", () => setTimeout(remember));
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input:not([type=range])") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    filters[0].focus();
  }
});
