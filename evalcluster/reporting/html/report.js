"use strict";

// The evidence and its filter. Users' text only ever goes in through textContent.
const PAGE = 20;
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

function card(one) {
  const summary = element("summary", "");
  summary.append(
    element("span", one.kind, "state"),
    element("span", one.summary),
    element("small", `${one.judge} · ${one.benchmark} · item ${one.id} · ${one.opening}`),
  );
  const details = element("details", "", "case");
  details.append(summary);
  for (const [heading, text] of one.parts) {
    details.append(element("h4", heading), Object.assign(element("pre", texts[text]), { dir: "auto" }));
  }
  return details;
}

function showMore() {
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(card));
  more.hidden = list.children.length === matches.length;
  found.textContent = `${matches.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases`;
}

function filter() {
  const words = folded(form.elements.text.value.trim());
  const has = (one) =>
    folded(one.id).includes(words) || one.parts.some(([, text]) => searchable[text].includes(words));
  matches = cases.filter(
    (one) => CHOICES.every((name) => ["", one[name]].includes(form.elements[name].value)) && has(one),
  );
  list.replaceChildren();
  showMore();
}

for (const name of CHOICES) {
  const values = [...new Set(cases.map((one) => one[name]))].sort();
  form.elements[name].append(...values.map((value) => new Option(value, value)));
}
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
filter();
