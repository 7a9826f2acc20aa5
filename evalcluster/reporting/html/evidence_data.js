"use strict";

// This file reads the data that examples.py embeds. An item is its position in a benchmark's grid.
const DATA = JSON.parse(document.getElementById("data").textContent);

const UNEQUAL_DRAW = "Some rows were likelier than others to get a label, so counts of labelled judgments are not rates over all rows. The accuracies above allow for that.";

async function inflated(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

// Return a function that gives an item's value in a packed column.
function unpacked(column, size) {
  return (column.unpacked ??= (async () => {
    const values = await (await inflated(column.values)).json();
    const buffer = await (await inflated(column.codes)).arrayBuffer();
    const codes = new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[buffer.byteLength / size](buffer);
    return (item) => values[codes[item]];
  })());
}

// Give a benchmark its labels and slices, and give each of `judges` its outcomes, by item.
async function load(benchmark, judges) {
  benchmark.label = await unpacked(benchmark.labels, benchmark.size);
  for (const judge of judges) judge.outcomes = await unpacked(judge.column, benchmark.size);
  const names = [];
  const readers = [];
  for (const { name, values, column } of benchmark.slices) {
    const [start, position] = [names.length, await unpacked(column, benchmark.size)];
    readers.push((item) => (position(item) < 0 ? [] : start + position(item)));
    names.push(...values.map((value) => `${name}=${value}`));
  }
  benchmark.sliceNames = names;
  benchmark.slicesOf = (item) => readers.flatMap((reader) => reader(item));
}

// Return the items for which `wanted` is true, in the grid's random order.
function itemsWhere(benchmark, wanted) {
  const items = [];
  for (let item = 0; item < benchmark.size; item++) if (wanted(item)) items.push(item);
  return items;
}

// `slice` is the value of a select: a position in `sliceNames`, or "" for all items.
const inSlice = (benchmark, item, slice) => slice === "" || benchmark.slicesOf(item).includes(Number(slice));

function countsBySlice(benchmark, items) {
  const counts = benchmark.sliceNames.map(() => 0);
  for (const item of items) for (const slice of benchmark.slicesOf(item)) counts[slice]++;
  return counts;
}

// Return the items before the first one that is not quoted. A later item is in the page because
// some other list wanted it, so it would bias this sample.
function fairSample(benchmark, items) {
  const end = items.findIndex((item) => !benchmark.items[item]);
  return end < 0 ? items : items.slice(0, end);
}

function promptText(benchmark, item, prompt) {
  const [, parts] = benchmark.items[item];
  return DATA.texts[prompt].map((piece) => DATA.texts[piece < 0 ? parts[-piece - 1][1] : piece]).join("");
}

function quotedJudgments(judge, item) {
  return (judge.quotes[item] ?? []).map(
    (quoted) => quoted && { figures: quoted[0], confidence: quoted[1], replies: quoted[2], prompts: quoted[3] },
  );
}

const folded = (text) => text.normalize().toLowerCase();
const foldedTexts = [];

// A template's words are not searched, since every item would match them.
function hasWords(benchmark, item, judges, words) {
  const [id, parts] = benchmark.items[item];
  const judgments = judges.flatMap((judge) => quotedJudgments(judge, item)).filter(Boolean);
  const texts = [...parts.map(([, text]) => text), ...judgments.flatMap(({ replies }) => replies)];
  if (benchmark.answersInPrompts) {
    texts.push(...judgments.flatMap(({ prompts }) => prompts.flatMap((prompt) => DATA.texts[prompt] ?? [])));
  }
  const has = (text) => text !== null && text >= 0 && (foldedTexts[text] ??= folded(DATA.texts[text])).includes(words);
  return folded(id).includes(words) || texts.some(has);
}
