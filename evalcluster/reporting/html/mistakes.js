
// This file lists the items on which one judge goes wrong. The kinds are those of error_cases.py.
const ERROR_KINDS = {
  Mistake: "It makes a mistake on",
  Tie: "It gives a tie, which is half right, on",
  "No verdict": "It gives no verdict on",
  "Order flip": "Swapping the responses changes its verdict on",
};
const MISSING_VERDICTS = { wrong: "counted as wrong", tie: "counted as a tie" };

function errorsOn(judge, item) {
  const outcomes = judge.outcomes(item);
  return (outcomes.errors ??= Object.keys(ERROR_KINDS).filter((kind) => outcomes.some((one) => one?.errors.includes(kind))));
}

// Return how many of a judge's judgments have a label, and sentences that account for them all.
function mistakeTotals(benchmark, judge, slice) {
  const tally = { right: 0, wrong: 0, half: 0, missing: 0, unlabelled: 0, leftOut: 0 };
  let orders = 1;
  for (const item of itemsWhere(benchmark, (item) => inSlice(benchmark, item, slice))) {
    for (const outcome of judge.outcomes(item).filter(Boolean)) {
      if (!outcome.counted) tally.leftOut++;
      else if (outcome.credit === null) tally.unlabelled++;
      else if (outcome.verdict === null) tally.missing++;
      else tally[{ 1: "right", 0.5: "half", 0: "wrong" }[outcome.credit]]++;
    }
    orders = judge.outcomes(item).length;
  }
  const labelled = tally.right + tally.wrong + tally.half + tally.missing;
  const parts = [
    `${number(tally.right)} right`,
    `${number(tally.wrong)} wrong`,
    tally.half && `${number(tally.half)} tied (half right)`,
    tally.missing && `${number(tally.missing)} with no verdict${benchmark.scores ? "" : ` (${MISSING_VERDICTS[DATA.unparsed]})`}`,
  ];
  const where = `${onBenchmarkWords(benchmark)}${inSliceWords(benchmark, slice)}`;
  return [labelled, sentences(
    labelled
      ? `${judge.name} has ${counted(labelled, "labelled judgment")}${where}: ${parts.filter(Boolean).join(", ")}.`
      : `${judge.name} has no labelled judgment${where}, so no mistake can be found.`,
    labelled && benchmark.weighted && UNEQUAL_DRAW,
    orders > 1 && "Each pair is judged twice, once in each order.",
    labelled && judge.mistakeRule,
    labelled && tally.unlabelled && `It also has ${counted(tally.unlabelled, "judgment")} with no label.`,
    tally.leftOut && `This page, like the metrics, leaves out ${counted(tally.leftOut, "other judgment")}.`,
  )];
}

function severity(benchmark, judge, item) {
  const outcomes = judge.outcomes(item);
  if (benchmark.scores) return outcomes[0].verdict === null ? -1 : Math.abs(outcomes[0].verdict - benchmark.label(item));
  const quoted = quotedJudgments(judge, item);
  return Math.max(...outcomes.map((one, order) => (one?.errors.includes("Mistake") ? (quoted[order]?.confidence ?? 0) : -1)));
}

const mistakes = {
  id: "evidence",
  fewestJudges: 1,
  absence: "No judge gave any verdicts.",
  judgeFields: ["judge"],

  show(section, benchmark, [judge]) {
    const { kind, slice, order } = section.querySelector("form").elements;
    const wrong = itemsWhere(benchmark, (item) => errorsOn(judge, item).length);
    const ofKind = (items, name) => items.filter((item) => !name || errorsOn(judge, item).includes(name));
    const here = wrong.filter((item) => inSlice(benchmark, item, slice.value));
    const kinds = Object.keys(ERROR_KINDS).filter((name) => ofKind(wrong, name).length);
    setOptions(kind, ["", ...kinds].map((name) => [name, `${name || "All"} (${number(ofKind(here, name).length)})`]));
    setSliceOptions(slice, benchmark, countsBySlice(benchmark, ofKind(wrong, kind.value)));
    const hasConfidence = (item) => quotedJudgments(judge, item).some((quoted) => quoted?.confidence);
    order.parentElement.hidden = !benchmark.scores && !wrong.some(hasConfidence);
    const [labelled, totals] = mistakeTotals(benchmark, judge, slice.value);
    section.querySelector(".totals").textContent = totals;
    showItems(section, {
      benchmark,
      judges: [judge],
      items: ofKind(here, kind.value),
      what: ERROR_KINDS[kind.value] ?? (labelled ? "It goes wrong on" : "Its verdict is missing or depends on the order on"),
      heading: (item) => errorsOn(judge, item).map((name, n) => (n ? name.toLowerCase() : name)).join(", "),
      rank: order.value === "worst" && !order.parentElement.hidden ? (item) => severity(benchmark, judge, item) : null,
    });
  },
};
