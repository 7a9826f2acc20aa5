
// This file compares two judges, judgment by judgment.
const ROUNDING = 1e-9;

// Return the name of each result of a comparison.
function resultNames(benchmark, [one, other]) {
  const unlabelled = { unlabelledAgree: "No label, and they agree", unlabelledDiffer: "No label, and they disagree" };
  if (!benchmark.scores) {
    const [first, second] = [one, other].map(({ name }) => `Only ${name} is right`);
    return { agree: "Both are right", first, second, neither: "Neither is right", ...unlabelled };
  }
  const [first, second] = [one, other].map(({ name }) => `${name} is closer to the label`);
  return { agree: "They agree", first, second, neither: "They disagree, and are equally far off", oneScore: "Only one gave a score", ...unlabelled };
}
const LABELLED_RESULTS = ["agree", "first", "second", "neither"];

// Return the result of comparing two outcomes and whether they disagree, or null if they cannot be compared.
function compared(scores, label, a, b) {
  if (!a?.counted || !b?.counted) return null;
  if (a.verdict === null && b.verdict === null && (scores || label === null)) return null;
  if (scores && (a.verdict === null || b.verdict === null)) return ["oneScore", true];
  const differ = scores ? Math.abs(a.verdict - b.verdict) > scores.tolerance + ROUNDING : a.verdict !== b.verdict;
  if (label === null) return [differ ? "unlabelledDiffer" : "unlabelledAgree", differ];
  if (scores) {
    const lead = Math.abs(b.verdict - label) - Math.abs(a.verdict - label);
    return [!differ ? "agree" : lead > ROUNDING ? "first" : lead < -ROUNDING ? "second" : "neither", differ];
  }
  if (a.credit === 1) return b.credit === 1 ? ["agree", false] : ["first", true];
  return b.credit === 1 ? ["second", true] : ["neither", differ];
}

// Return the two judges' outcomes on an item, order by order. One that saw no order stands for both.
function outcomePairs(judges, item) {
  const all = judges.map((judge) => judge.outcomes(item));
  const orders = all[0].length < all[1].length ? all[1] : all[0];
  return orders.map((_, order) => all.map((outcomes, n) => outcomes[judges[n].ordered ? order : 0]));
}

// Count the results on all items, and then on each slice.
function tallies(benchmark, judges) {
  const all = [null, ...benchmark.sliceNames].map(() => ({ results: {}, shared: 0, differ: 0, leftOut: 0, labelled: 0, credits: [0, 0], unshared: 0 }));
  for (let item = 0; item < benchmark.size; item++) {
    const here = [all[0], ...benchmark.slicesOf(item).map((slice) => all[slice + 1])];
    for (const [a, b] of outcomePairs(judges, item)) {
      const [result, differ] = compared(benchmark.scores, benchmark.label(item), a, b) ?? [];
      for (const tally of here) {
        if (!result) {
          tally.leftOut += Boolean(a || b);
          tally.unshared += [a, b].some((one) => (one?.credit ?? null) !== null);
          continue;
        }
        tally.results[result] = (tally.results[result] ?? 0) + 1;
        tally.shared++;
        tally.differ += differ;
        if (a.credit === null) continue;
        tally.labelled++;
        tally.credits[0] += a.credit;
        tally.credits[1] += b.credit;
      }
    }
  }
  return all;
}

function fillTable(table, headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell, n) => element(tag, n ? "number" : "", cell)));
  table.replaceChildren(element("thead", "", row("th", headings)), element("tbody", "", ...rows.map((cells) => row("td", cells))));
}

// Half-way cases go to the even digit, as they do in the report's tables.
function percent(part, whole) {
  const value = 100 * (part / whole);
  const halfWay = Number.isInteger(value * 4) && !Number.isInteger(value * 2);
  return `${(halfWay ? 0.2 * Math.round(value * 5) : value).toFixed(1)}%`;
}

function readingNotes(benchmark, judges, tally) {
  const { scores } = benchmark;
  const [one, other] = judges;
  const twice = judges.some((judge) => judge.outcomes(0).length > 1);
  const orderless = twice && judges.find((judge) => !judge.ordered);
  const halves = [0, 1].some((n) => tally.credits[n] !== (tally.results.agree ?? 0) + (tally.results[["first", "second"][n]] ?? 0));
  return sentences(
    twice && "Each order of a pair is one judgment.",
    orderless && `${orderless.name} scores each response alone, so its one verdict stands for both orders.`,
    scores &&
      `Scores are put on ${scores.labelled ? "the labels'" : "one"} scale and rounded to the nearest ${Number((10 ** -scores.decimals).toPrecision(1))}. ` +
        `Two scores disagree if they are more than ${scores.tolerance} apart, which is half a standard deviation.`,
    scores?.labelled && "Scores with no known scale are given the labels' mean and spread, which removes any leniency.",
    scores?.labelled && "A judge that is always too high can be further from the labels and still have the better correlation.",
    benchmark.weighted && UNEQUAL_DRAW,
    !scores && !benchmark.weighted && tally.labelled &&
      `On the ${counted(tally.labelled, "labelled judgment")} here, ${one.name} has an accuracy of ${percent(tally.credits[0], tally.labelled)} and ` +
        `${other.name} of ${percent(tally.credits[1], tally.labelled)}${halves ? ", with a tie as half right" : ""}.`,
    tally.leftOut && `This leaves out ${counted(tally.leftOut, "judgment")} that one judge lacks, or that cannot be scored.`,
    !scores && !benchmark.weighted && tally.unshared && "The tables above use all of a judge's own judgments, so their figures can differ.",
    "These are counts, and do not show that a difference is more than chance.",
  );
}

const disagreements = {
  id: "disagreements",
  fewestJudges: 2,
  absence: "No benchmark has two judges to compare.",
  judgeFields: ["one", "other"],

  show(section, benchmark, judges) {
    const { slice, outcome } = section.querySelector("form").elements;
    const part = (name) => section.querySelector(name);
    const [one, other] = judges;
    const [whole, ...bySlice] = tallies(benchmark, judges);
    const tally = slice.value === "" ? whole : bySlice[slice.value];
    const names = resultNames(benchmark, judges);
    const shown = Object.keys(names).filter((key) => whole.results[key] || (whole.labelled && LABELLED_RESULTS.includes(key)));
    const listable = shown.filter((key) => !["agree", "unlabelledAgree"].includes(key));
    setSliceOptions(slice, benchmark);
    setOptions(outcome, [["", "All disagreements"], ...listable.map((key) => [key, names[key]])]);

    const where = `${onBenchmarkWords(benchmark)}${inSliceWords(benchmark, slice.value)}`;
    let totals = `${one.name} and ${other.name} disagree in ${number(tally.differ)} of the ${counted(tally.shared, "judgment")} that they share${where}.`;
    if (!tally.shared) {
      totals = sentences(
        `${one.name} and ${other.name} have no judgment in common${where}, so they cannot be compared item by item.`,
        benchmark.ownAnswers && "A model judges only its own answers here.",
      );
    }
    part(".totals").textContent = one === other ? "Choose two different judges." : totals;
    part(".comparison").hidden = one === other || !tally.shared;
    if (part(".comparison").hidden) return;

    const count = (from, key) => from.results[key] ?? 0;
    const columns = benchmark.weighted ? 2 : 3;
    fillTable(part(".counts"), ["Result", "Judgments", "Share"].slice(0, columns),
      shown.map((key) => [names[key], number(count(tally, key)), percent(count(tally, key), tally.shared)].slice(0, columns)),
    );
    part(".reading").textContent = readingNotes(benchmark, judges, tally);
    part(".by-slice").hidden = !bySlice.length;
    fillTable(part(".by-slice table"), ["Slice", ...shown.map((key) => names[key])],
      bySlice.map((from, n) => [benchmark.sliceNames[n], ...shown.map((key) => number(count(from, key)))]),
    );

    const comparisons = (item) =>
      outcomePairs(judges, item).map(([a, b]) => compared(benchmark.scores, benchmark.label(item), a, b) ?? []);
    const wanted = ([result, differ]) => (outcome.value ? result === outcome.value : differ);
    const heading = (item) => {
      const [[result], ...rest] = comparisons(item).filter(wanted);
      if (rest.some(([another]) => another !== result)) return "The result depends on the order";
      const name = result === "unlabelledDiffer" ? "They disagree" : names[result];
      return comparisons(item).every(([each]) => each === result) ? name : `${name}, in one order`;
    };
    showItems(section, {
      benchmark,
      judges,
      items: itemsWhere(benchmark, (item) => inSlice(benchmark, item, slice.value) && comparisons(item).some(wanted)),
      what: outcome.value ? `The result is “${names[outcome.value]}” on` : "They disagree on",
      heading,
    });
  },
};
