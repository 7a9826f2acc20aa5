
// This file draws a list of items, each of which opens. It inserts users' text only as text nodes.
const PAGE_SIZE = 10;
const MOST_SLICES_NAMED = 5;
const NO_VERDICT = {
  ok: "a score, but no threshold",
  unparsed: "no verdict",
  cut_off: "no verdict (cut off)",
  too_long: "not judged (too long)",
  error: "not judged (an error)",
};

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sentences = (...parts) => parts.filter(Boolean).join(" ");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className ? { className } : {});
  made.append(...children.filter((child) => child !== null));
  return made;
}

// Give a select these pairs of a value and a text, and keep its choice if that is still offered.
function setOptions(select, options) {
  const chosen = select.value;
  const same = select.length === options.length && options.every(([value], n) => select[n].value === `${value}`);
  if (same) return options.forEach(([, text], n) => (select[n].textContent = text));
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, `${value}` === chosen)));
}

function setSliceOptions(select, benchmark, counts) {
  const options = benchmark.sliceNames.map((name, n) => [n, counts ? `${name} (${number(counts[n])})` : name]);
  setOptions(select, [["", "All"], ...options]);
  select.parentElement.hidden = !options.length;
}

const inSliceWords = (benchmark, slice) => (slice === "" ? "" : ` in ${benchmark.sliceNames[slice]}`);
const onBenchmarkWords = (benchmark) => (DATA.benchmarks.length > 1 ? ` on ${benchmark.title}` : "");

// Two judges' scores are not `graded` side by side, since each may have its own limit for a mistake.
function verdictMark(benchmark, outcome, graded) {
  if (!outcome) return element("span", "mark", "not judged");
  const { verdict, credit, status } = outcome;
  const state = (graded && { 1: "right", 0.5: "half", 0: "wrong" }[credit]) || "";
  if (verdict === null) return element("span", `mark ${state}`, NO_VERDICT[status]);
  const words = benchmark.scores ? { wrong: ", a mistake" } : { right: ", right", half: ", half right", wrong: ", wrong" };
  return element("span", `mark ${state}`, `${verdict}${words[state] ?? ""}`);
}

const orderWords = (judge, order) => (judge.ordered ? `with ${"AB"[order]} shown first` : "");

function verdictLine(benchmark, item, judge, graded) {
  const outcomes = judge.outcomes(item);
  const marks = outcomes.flatMap((outcome, order) => [
    order ? "; " : "",
    verdictMark(benchmark, outcome, graded),
    outcomes.length > 1 ? ` ${orderWords(judge, order)}` : "",
  ]);
  return element("span", "said", `${judge.name}: `, ...marks);
}

const quotation = (text) => Object.assign(element("pre", "", text || "(empty)"), { dir: "auto" });

function judgmentBlocks(benchmark, item, judge) {
  if (!judge.quotes[item]) {
    const note = "Its reply did not fit in this page. judgments.parquet has it.";
    return [element("div", "", element("h4", "", judge.name), element("p", "quiet", note))];
  }
  const judgments = quotedJudgments(judge, item);
  return judgments.flatMap((judgment, order) =>
    (judgment?.replies ?? []).map((reply, n, replies) => {
      const which = replies.length > 1 ? `on response ${"AB"[n]} alone` : orderWords(judge, order);
      const prompt = judgment.prompts[n];
      const notes = sentences(
        judgment.figures && `${judgment.figures[0].toUpperCase()}${judgment.figures.slice(1)}.`,
        order && reply !== null ? "Here “A” or “the first” means response B." : "",
        reply === null ? "The judge wrote no text." : "",
        prompt === null && !judge.recorded ? "Its prompt is not in this page." : "",
      );
      const sent = prompt === null ? null : element("details", "sent",
        element("summary", "", "The prompt as sent, before any chat template"),
        quotation(promptText(benchmark, item, prompt)),
      );
      if (sent) sent.open = benchmark.answersInPrompts && !order;
      return element("div", judgments.length * replies.length > 1 ? "reply paired" : "reply",
        element("h4", "", which ? `${judge.name}, ${which}` : judge.name),
        notes ? element("p", "quiet", notes) : null,
        reply === null ? null : quotation(DATA.texts[reply]),
        sent,
      );
    }),
  );
}

// A card's texts are drawn only once it is opened.
function card(benchmark, item, judges, heading) {
  const [id, parts] = benchmark.items[item];
  const label = benchmark.label(item);
  const place = [`item ${id}`, ...benchmark.slicesOf(item).map((slice) => benchmark.sliceNames[slice])];
  const summary = element("summary", "",
    element("b", "", `${heading}.`),
    label === null ? " It has no label." : ` The label is ${label}.`,
    ...judges.map((judge) => verdictLine(benchmark, item, judge, !benchmark.scores || judges.length === 1)),
    element("small", "opening", DATA.texts[parts[0][1]].slice(0, 300)),
    element("small", "opening place", place.join(" · ")),
  );
  const details = element("details", "case", summary);
  const draw = () => {
    if (details.children.length > 1) return;
    const texts = parts.map(([name, text]) =>
      element("div", DATA.texts[name].startsWith("Response ") ? "part paired" : "part",
        element("h4", "", DATA.texts[name]),
        quotation(DATA.texts[text]),
      ),
    );
    const replies = judges.map((judge) => judgmentBlocks(benchmark, item, judge));
    details.append(...[texts, ...replies].map((blocks) => element("div", "parts", ...blocks)));
  };
  summary.addEventListener("click", draw);
  details.addEventListener("toggle", draw);
  return details;
}

// Return what a reader must know about how `sample` was drawn from `items`.
function samplingNote(benchmark, items, sample, slice) {
  if (sample.length === items.length) return "";
  const rest = "judgments.parquet has every row.";
  if (!sample.length) return rest;
  const [all, sampled] = [items, sample].map((listed) => countsBySlice(benchmark, listed));
  const missed = benchmark.sliceNames.flatMap((name, n) => (all[n] && !sampled[n] ? `${name} (${number(all[n])})` : []));
  const hasOwnSample = (n) => all[n] && !sampled[n] && benchmark.items[items.find((item) => inSlice(benchmark, item, n))];
  const more = missed.length - MOST_SLICES_NAMED;
  return sentences(
    `The sample is the start of one random order of all items (seed ${DATA.seed}), and none was skipped for its length.`,
    missed.length && `It has no item from ${missed.slice(0, MOST_SLICES_NAMED).join(", ")}${more > 0 ? ` or ${counted(more, "other slice")}` : ""}.`,
    slice === "" && all.some((_, n) => hasOwnSample(n)) && "Choosing such a slice lists those of its items that fit.",
    rest,
  );
}

// List those of `items` that the page can show fairly, and say how many that is.
// `what` starts a sentence that ends in "12 items", and `rank` gives higher numbers to the items to list first.
function showItems(section, { benchmark, judges, items, what, heading, rank }) {
  const [found, cases, more] = [".found", ".cases", ".more"].map((name) => section.querySelector(name));
  const { text, slice } = section.querySelector("form").elements;
  const words = folded(text.value.trim());
  const sample = fairSample(benchmark, items);
  const whole = sample.length === items.length;
  let matches = sample.filter((item) => !words || hasWords(benchmark, item, judges, words));
  if (rank) matches = matches.map((item) => [rank(item), item]).sort((a, b) => b[0] - a[0]).map(([, item]) => item);

  let listed = items.length > 1 ? "All are listed." : items.length ? "It is listed." : "";
  if (!whole) listed = sample.length ? `A random sample of ${number(sample.length)} is listed.` : "None fits in this page.";
  if (words && sample.length) {
    const among = whole ? "them" : `a random sample of ${number(sample.length)}, and covers only that sample`;
    listed = `The search for “${text.value.trim()}” finds ${number(matches.length)} among ${among}.`;
  }
  const unquoted = sample.filter((item) => judges.some((judge) => !judge.quotes[item])).length;
  const notes = sentences(
    samplingNote(benchmark, items, sample, slice.value),
    unquoted && `On ${counted(unquoted, "item")}, a reply did not fit in this page, so it can be neither read nor searched.`,
  );
  const total = `${what} ${counted(items.length, "item")}${inSliceWords(benchmark, slice.value)}.`;
  found.replaceChildren(sentences(total, listed), element("small", "", notes && ` ${notes}`));

  cases.replaceChildren();
  more.onclick = () => {
    const shown = cases.children.length;
    const next = matches.slice(shown, shown + Math.max(PAGE_SIZE, shown));
    cases.append(...next.map((item) => card(benchmark, item, judges, heading(item))));
    more.hidden = cases.children.length === matches.length;
    more.dataset.left = number(matches.length - cases.children.length);
    more.textContent = `Show more (${more.dataset.left} left)`;
  };
  more.onclick();
}
