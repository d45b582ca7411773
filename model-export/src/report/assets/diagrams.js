// Each diagram opens whole, however narrow the screen. A button then offers its actual size.
const diagramFitters = new Map();
const resizes = new ResizeObserver((entries) => {
  // Fitting changes the height, which must not happen while sizes are being reported.
  requestAnimationFrame(() => entries.forEach((entry) => diagramFitters.get(entry.target)()));
});

for (const frame of document.querySelectorAll(".diagram")) {
  const drawing = frame.firstElementChild;
  const button = Object.assign(document.createElement("button"), { className: "zoom", hidden: true });
  let isWhole = true;
  let fittedWidth = 0;
  const fit = () => {
    drawing.style.zoom = 1;
    const room = frame.clientWidth - 2 * parseFloat(getComputedStyle(frame).paddingLeft);
    const width = () => drawing.getBoundingClientRect().width;
    fittedWidth = frame.clientWidth;
    button.hidden = width() <= room;
    button.textContent = isWhole ? "Actual size" : "Show whole";
    // Borders do not shrink below a pixel, so one step may not be enough.
    for (let step = 0; isWhole && step < 5 && width() > room; step++) drawing.style.zoom *= (0.995 * room) / width();
    frame.scrollLeft = drawing.matches(".steps") ? (frame.scrollWidth - frame.clientWidth) / 2 : 0;
  };
  button.addEventListener("click", () => {
    isWhole = !isWhole;
    fit();
  });
  frame.before(button);
  diagramFitters.set(frame, () => frame.checkVisibility() && frame.clientWidth !== fittedWidth && fit());
  resizes.observe(frame);
}

function fitDiagrams() {
  diagramFitters.forEach((fit) => fit());
}

const graph = document.querySelector(".graph");
function highlightArrows(event) {
  const isLeaving = ["pointerout", "focusout"].includes(event.type);
  const node = isLeaving ? null : (event.target.closest("[data-node]")?.dataset.node ?? null);
  for (const edge of graph.querySelectorAll(".edge")) {
    edge.classList.toggle("highlighted", [edge.dataset.from, edge.dataset.to].includes(node));
  }
}
for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) graph.parentElement.addEventListener(type, highlightArrows);
