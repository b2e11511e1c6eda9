// The history's first screen: the sums and the trends.

const CHARTS = [
  { title: "Kills", value: (total) => total.kinds.kill },
  { title: "Removals", value: (total) => total.kinds.removal },
  { title: "Drains", value: (total) => total.kinds.drain },
  { title: "Kills that a pilot would make", value: (total) => total.kinds.would_kill },
  { title: "Core-hours wasted", value: (total) => total.core_hours, isBound: (total) => total.core_hours_at_most },
  { title: "GPU-hours wasted", value: (total) => total.gpu_hours, isBound: (total) => total.gpu_hours_at_most },
  { title: "Memory won back", value: (total) => total.memory, inBytes: true },
  { title: "Memory that a pilot would win back", value: (total) => total.would_win_back.memory, inBytes: true },
];
const STEP_NAMES = { 3600: "hour", 86400: "day", 604800: "week" };

/** Return the charts that have something to show. */
const chartsOf = (trend) => CHARTS.filter(({ value }) => trend.some(value)).map((chart) => (
  { ...chart, title: chart.title + (chart.isBound && trend.some(chart.isBound) ? " (at most)" : ""), show: chart.inBytes ? size : number }
));
const startOf = (period) => when(period.name).slice(0, answer.summary.trend_step < 86400 ? 16 : 10);
const periodOf = (period) => startOf(period) + (whyPartial(period) && ` (${whyPartial(period)})`);

/** The first and the last period may reach beyond the time that was asked for. */
function whyPartial(period) {
  const start = Date.parse(period.name);
  if (start + 1000 * (answer.summary.trend_step - 1) > Date.parse(answer.until)) return "unfinished";
  return start < Date.parse(answer.since) ? "incomplete" : "";
}

function drawOverview() {
  const parent = byId("overview");
  const { all, trend, trend_step: step } = answer.summary;
  if (!all.events) return add(parent, "p", `There are no events. ${EVENTS.ifEmpty}`);
  const tiles = add(parent, "div", "", "tiles");
  for (const [kind, count] of Object.entries(all.kinds)) {
    if (count) addTile(tiles, words(kind), counted(count, "event"), { list: EVENTS.id, kind });
  }
  for (const [label, figures] of answer.amounts) addTile(tiles, label, figures);
  add(parent, "h2", `Trends, per ${STEP_NAMES[step] || `${step / 86400} days`}`);
  const partial = trend.filter(whyPartial).map(periodOf);
  if (partial.length) add(parent, "p", `A striped bar covers only a part of its period, so it may look low: ${partial.join(" and ")}.`, "faint");
  const charts = add(parent, "div", "", "charts");
  for (const chart of chartsOf(trend)) drawChart(add(charts, "figure"), chart, trend);
  addLink(add(parent, "p"), "These figures as a table", { list: PERIODS.id });
}

/** Return the top of an axis: a round number whose half is round too. */
function roundUp(peak, inBytes) {
  const unit = inBytes ? 1024 ** Math.floor(Math.log2(peak) / 10) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(peak / unit));
  return power * [2, 4, 6, 8, 10].find((each) => each * power >= peak || each === 10);
}

function drawChart(figure, { title, value, show, inBytes }, trend) {
  const top = roundUp(Math.max(...trend.map(value)), inBytes);
  add(figure, "figcaption", title);
  const scale = add(figure, "div", "", "y-axis");
  for (const tick of [top, top / 2, 0]) add(scale, "span", show(tick));
  const bars = add(figure, "div", "", "bars");
  for (const period of trend) {
    const bar = add(bars, "div", "", whyPartial(period) && "partial");
    bar.title = `${periodOf(period)}: ${show(value(period))}`;
    add(bar, "i").style.height = `${value(period) && Math.max((100 * value(period)) / top, 1)}%`;
  }
  bars.setAttribute("role", "img");
  bars.setAttribute("aria-label", `${title}. The tab Periods has the figures.`);
  const dates = add(figure, "div", "", "x-axis");
  const labelled = new Set([trend[0], trend[Math.floor(trend.length / 2)], trend.at(-1)]);
  for (const period of labelled) add(dates, "span", answer.summary.trend_step < 86400 ? startOf(period).slice(5) : startOf(period));
}
