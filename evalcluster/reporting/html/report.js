
// This file connects each section's form to the code that draws that section.
function start(explorer) {
  const section = document.getElementById(explorer.id);
  const [notice, panel, form] = [".notice", ".panel", "form"].map((name) => section.querySelector(name));
  const say = (text) => Object.assign(notice, { textContent: text, hidden: !text });
  const benchmarks = DATA.benchmarks.filter(({ judges }) => judges.length >= explorer.fewestJudges);
  const leftOut = DATA.judgesLeftOut &&
    `This page has no room for the verdicts of ${counted(DATA.judgesLeftOut, "judge")}. judgments.parquet has them.`;
  if (!window.DecompressionStream) return say("This section needs a browser from 2023 or later.");
  say(leftOut || (benchmarks.length ? "" : explorer.absence));
  if (!benchmarks.length) return;

  const fields = form.elements;
  setOptions(fields.benchmark, benchmarks.map(({ title }, n) => [n, title]));
  fields.benchmark.value = Math.max(benchmarks.findIndex(({ chosen }) => chosen), 0);
  fields.benchmark.parentElement.hidden = DATA.benchmarks.length < 2;
  let shown = null;
  let latest = 0;

  async function update() {
    const [turn, benchmark] = [++latest, benchmarks[fields.benchmark.value]];
    section.ariaBusy = "true";
    if (benchmark !== shown) {
      // A benchmark's chosen judges are its first.
      explorer.judgeFields.forEach((name, n) => {
        setOptions(fields[name], benchmark.judges.map((judge, position) => [position, judge.name]));
        fields[name].value = n;
      });
      setOptions(fields.slice, [["", "All"]]);
      shown = benchmark;
    }
    const judges = explorer.judgeFields.map((name) => benchmark.judges[fields[name].value]);
    await load(benchmark, judges);
    if (turn !== latest) return;
    explorer.show(section, benchmark, judges);
    panel.hidden = false;
    section.ariaBusy = "false";
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}

[mistakes, disagreements].forEach(start);
