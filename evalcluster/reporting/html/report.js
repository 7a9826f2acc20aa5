"use strict";

// This script lists and filters the error examples. It inserts users' text only as textContent.
const PAGE_SIZE = 20;
const { cases, texts } = JSON.parse(document.getElementById("data").textContent);
const [form, list, found, more] = ["filter", "cases", "found", "more"].map((id) =>
  document.getElementById(id),
);
const CHOICES = ["benchmark", "judge", "kind"];
const folded = (text) => text.normalize().toLowerCase();
const searchable = texts.map(folded);
let matches = cases;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function card(example) {
  const summary = element("summary", "");
  summary.append(
    element("span", example.kind, "state"),
    element("span", example.summary),
    element("small", `${example.judge} · ${example.benchmark} · item ${example.id} · ${example.opening}`),
  );
  const details = element("details", "", "case");
  details.append(summary);
  for (const [heading, text] of example.parts) {
    details.append(element("h4", heading), Object.assign(element("pre", texts[text]), { dir: "auto" }));
  }
  return details;
}

function showMore() {
  list.append(...matches.slice(list.children.length, list.children.length + PAGE_SIZE).map(card));
  more.hidden = list.children.length === matches.length;
  found.textContent = `${matches.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases`;
}

function filter() {
  const words = folded(form.elements.text.value.trim());
  const hasWords = (example) =>
    folded(example.id).includes(words) || example.parts.some(([, text]) => searchable[text].includes(words));
  matches = cases.filter(
    (example) => CHOICES.every((name) => ["", example[name]].includes(form.elements[name].value)) && hasWords(example),
  );
  list.replaceChildren();
  showMore();
}

for (const name of CHOICES) {
  const values = [...new Set(cases.map((example) => example[name]))].sort();
  form.elements[name].append(...values.map((value) => new Option(value, value)));
}
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
filter();
