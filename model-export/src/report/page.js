"use strict";
const filter = document.getElementById("filter");
const operations = [...document.querySelectorAll(".operation")];

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const operation of operations) {
    const name = operation.dataset.name.toLowerCase();
    operation.hidden = !words.every((word) => name.includes(word));
  }
  const shown = operations.filter((operation) => !operation.hidden).length;
  document.getElementById("matches").textContent = words.length ? `${shown} of ${operations.length} match` : "";
}

// Unfolds the operation that a link leads to, even if the filter hides it.
function reveal(hash) {
  const operation = document.getElementById(hash.slice(1));
  if (!operations.includes(operation)) return;
  if (operation.hidden) {
    filter.value = "";
    applyFilter();
  }
  operation.open = true;
  operation.scrollIntoView();
  // The browser's own jump to the anchor takes the focus away, so this waits for it.
  setTimeout(() => operation.firstElementChild.focus({ preventScroll: true }));
}

filter.addEventListener("input", applyFilter);
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    filter.focus();
  }
});
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link?.dataset.component) {
    filter.value = link.dataset.component;
    applyFilter();
  }
  if (link) reveal(link.getAttribute("href"));
});
reveal(location.hash);

const graph = document.querySelector(".graph");
function highlightArrows(event) {
  const node = event.target.closest("[data-node]")?.dataset.node;
  for (const part of graph.querySelectorAll("[data-from]")) part.classList.toggle("highlighted", part.dataset.from === node);
}
graph.addEventListener("pointerover", highlightArrows);
graph.addEventListener("focusin", highlightArrows);

// A what-if panel has a template for each parameter, which holds an answer for each value.
for (const controls of document.querySelectorAll(".controls")) {
  const [parameter, slider, output] = ["select", "input", "output"].map((name) => controls.querySelector(name));
  const answer = controls.nextElementSibling;
  const asRecorded = [...answer.childNodes];
  const answers = () => controls.parentElement.querySelectorAll("template")[parameter.selectedIndex - 1]?.content.children;
  const showAnswer = () => {
    const chosen = answers()?.[slider.value];
    output.textContent = chosen ? `= ${chosen.dataset.value}` : "";
    slider.setAttribute("aria-valuetext", chosen?.dataset.value ?? "");
    answer.replaceChildren(...(chosen ? [chosen.cloneNode(true)] : asRecorded));
  };
  slider.addEventListener("input", showAnswer);
  const selectParameter = () => {
    slider.hidden = !answers();
    slider.max = (answers()?.length ?? 1) - 1;
    slider.value = parameter.selectedOptions[0].dataset.typical ?? 0;
    showAnswer();
  };
  parameter.addEventListener("change", selectParameter);
  parameter.selectedIndex = 1;
  selectParameter();
}
