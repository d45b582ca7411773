// Stored answers: a template for each parameter holds an answer for each value.
for (const stored of document.querySelectorAll(".stored:has(select)")) {
  const [parameter, slider, output, range, answer] = ["select", "input", "output", ".range", ".answer"].map((part) => stored.querySelector(part));
  const asRecorded = [...answer.childNodes];
  const answers = () => stored.querySelectorAll("template")[parameter.selectedIndex].content.children;
  const showAnswer = () => {
    const chosen = answers()[slider.value - 1];
    output.textContent = chosen ? `= ${chosen.dataset.value}` : "as recorded";
    slider.setAttribute("aria-valuetext", chosen?.dataset.value ?? "as recorded");
    answer.replaceChildren(...(chosen ? [chosen.cloneNode(true)] : asRecorded));
  };
  const selectParameter = () => {
    slider.max = answers().length;
    slider.value = 0;
    range.textContent = parameter.selectedOptions[0].dataset.range;
    showAnswer();
  };
  slider.addEventListener("input", showAnswer);
  parameter.addEventListener("change", selectParameter);
  selectParameter();
}

// The question in a form, as the server takes it.
function readQuestion(form) {
  const question = { operation: Number(form.dataset.operation), set: [], scale: [] };
  for (const row of form.querySelectorAll(".change")) {
    const [target, flag, value] = [...row.children].map((input) => input.value.trim());
    if (target || value) question[flag].push(`${target}=${value}`);
  }
  const { amount, load } = form.elements;
  if (amount.value) question.load = { [load.value]: Number(amount.value) };
  return question;
}

function commandOf(form) {
  const question = readQuestion(form);
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const changes = ["set", "scale"].flatMap((flag) => question[flag].map((change) => `--${flag} ${quoted(change)}`));
  const load = Object.entries(question.load ?? {}).map(([flag, amount]) => `--${flag} ${amount}`);
  return [form.dataset.command, ...changes, ...load].join(" ");
}

async function ask(form, answer, signal) {
  const warning = (text) => Object.assign(document.createElement("p"), { className: "warning", textContent: text });
  const body = JSON.stringify(readQuestion(form));
  answer.ariaBusy = true;
  try {
    const response = await fetch(form.dataset.path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
    const text = await response.text();
    if (response.ok) answer.innerHTML = text;
    else answer.replaceChildren(warning(`No prediction: ${text}`));
  } catch {
    if (signal.aborted) return;
    answer.replaceChildren(warning(`The server has stopped. Start it again, or run: ${commandOf(form)}`));
  }
  answer.ariaBusy = false;
}

for (const form of document.querySelectorAll(".ask form")) {
  const answer = form.nextElementSibling;
  const emptyRow = form.querySelector(".change").cloneNode(true);
  let pending = null;
  form.addEventListener("input", () => {
    // There is always a row for one more change.
    const lastRow = [...form.querySelectorAll(".change")].at(-1);
    if (lastRow.firstElementChild.value) lastRow.after(emptyRow.cloneNode(true));
    form.elements.amount.step = form.elements.load.value === "users" ? 1 : "any";
    if (!form.dataset.path) answer.firstElementChild.textContent = commandOf(form);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.dataset.path) return;
    pending?.abort();
    pending = new AbortController();
    ask(form, answer, pending.signal);
  });
}
