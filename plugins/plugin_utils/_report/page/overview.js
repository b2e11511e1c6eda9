// The first screen: what needs a person, why, and what to do; what is still held; and the map.

const MAX_CAUSES = 5;
const MAX_NAMED_CELLS = 120;

function drawOverview() {
  const parent = byId("overview");
  const matters = MATTERS.map((matter) => [matter, sortedNodes.filter(matter.has)]).filter(([, nodes]) => nodes.length);
  drawStatus(parent);
  drawTotals(parent);
  if (matters.length || report.stuck_jobs.length || report.advice.length) add(parent, "h2", "What to do");
  for (const [matter, nodes] of matters) drawMatter(parent, matter, nodes);
  drawOtherMatters(parent);
  add(parent, "h2", "Nodes");
  drawLegend(parent);
  drawMap(parent);
}

function drawStatus(parent) {
  const status = add(parent, "section", "", `matter ${report.ok ? "ok" : "urgent"}`);
  status.id = "status";
  const { processes, nodes } = report.totals.remaining;
  if (report.ok) add(status, "h2", "Nothing needs a person.");
  if (report.ok && processes) addLink(add(status, "p"), `${counted(processes, "process")} remaining on ${counted(nodes, "node")}`, { list: REMAINING.id });
  if (report.ok) return;
  const count = report.nodes.filter(needsAPerson).length;
  const heading = add(status, "h2", count ? "" : "The run needs a person.");
  if (count) addLink(heading, `${counted(count, "node")} ${count === 1 ? "needs" : "need"} a person.`, { list: "nodes", nodes: "attention" });
  for (const problem of report.problems) add(status, "p", problem, "problem");
}

function drawTotals(parent) {
  const { totals } = report;
  const tiles = add(parent, "div", "", "tiles");
  const tile = (label, value, view) => addTile(tiles, label, value, view);
  const resources = (held) => `${held.cores.toFixed(1)} cores, ${size(held.memory)}, ${gpuWords(held.gpus, held.gpu_files)}`;
  const would = report.mode === "check" ? "would be " : "";
  tile("still held", resources(totals.still_held), { outcome: "still_held" });
  if (report.mode === "cleanup") tile("won back", resources(totals.won_back), { outcome: "won_back" });
  if (totals.remaining.processes) tile("remaining", resources(totals.remaining), { list: REMAINING.id });
  for (const [verdict, count] of Object.entries(totals.verdicts)) {
    if (count) tile(verdict, counted(count, "process"), { list: "findings", verdict });
  }
  for (const [kind, some] of groupBy(report.findings.filter((each) => each.unit), (each) => each.unit.kind)) {
    const stopped = some.filter((each) => ["killed", "gone"].includes(each.outcome)).length;
    tile(`${kind}s`, number(some.length) + (stopped ? `, ${number(stopped)} stopped` : ""), { list: "findings", search: `kind:${kind}` });
  }
  for (const [kind, { items, bytes, removed }] of Object.entries(totals.residue).filter(([, each]) => each.items)) {
    const text = `${counted(items, "item")}, ${size(bytes)}${removed ? `, ${number(removed)} removed` : ""}`;
    tile(`${kind} residue`, text, { list: "residue", search: `kind:${kind}` });
  }
  for (const change of ["drained", "returned"].filter((each) => totals[each])) {
    tile(would + change, counted(totals[change], "node"), { list: "nodes", nodes: `just_${change}` });
  }
}

function drawMatter(parent, matter, nodes) {
  const section = add(parent, "section", "", matter.urgent ? "matter urgent" : "matter");
  const view = { list: "nodes", nodes: matter.id };
  section.id = `matter-${matter.id}`;
  addLink(add(section, "h3"), `${counted(nodes.length, "node")} ${titleOf(matter)}`, view);
  addHostlists(section, nodes);
  if (matter.why) {
    const causes = [...groupBy(nodes, matter.why)].sort((a, b) => b[1].length - a[1].length);
    const list = add(section, "ul");
    for (const [why, some] of causes.slice(0, MAX_CAUSES)) {
      const item = add(list, "li", `${why || "no cause was given"}: `);
      addLink(item, some.length === 1 ? some[0].host : counted(some.length, "node"), { ...view, search: hostlistOf(some) });
    }
    if (causes.length > MAX_CAUSES) addLink(add(list, "li"), `and ${counted(causes.length - MAX_CAUSES, "other cause")}`, view);
  }
  addNextStep(section, matter, nodes);
}

function drawOtherMatters(parent) {
  if (report.stuck_jobs.length) {
    const section = add(parent, "section", "", "matter");
    addLink(add(section, "h3"), counted(report.stuck_jobs.length, STUCK_JOBS.noun), { list: STUCK_JOBS.id });
    add(section, "p", STUCK_JOBS.note);
  }
  for (const advice of report.advice) add(add(parent, "section", "", "matter"), "p", advice);
}

function drawLegend(parent) {
  const legend = add(parent, "ul");
  const byLook = groupBy(report.nodes, lookOf);
  legend.id = "legend";
  for (const look of LOOKS.filter((each) => byLook.has(each))) {
    const item = add(legend, "li");
    addLink(item, `${number(byLook.get(look).length)} ${words(look)}`, { list: "nodes", nodes: look }, `tag ${look}`);
    add(item, "span", GLOSSARY.node[look], "faint");
  }
}

/** The whole map is one Tab stop, and the arrow keys move in it. */
function drawMap(parent) {
  const isDense = sortedNodes.length > MAX_NAMED_CELLS;
  const map = add(parent, "div", "", isDense ? "dense" : "");
  map.id = "map";
  map.setAttribute("role", "toolbar");
  map.setAttribute("aria-label", "Map of the nodes");
  const cells = sortedNodes.map((node, place) => {
    const cell = add(map, "button", isDense ? (needsAPerson(node) ? "!" : "") : node.host, lookOf(node));
    cell.title = [`${node.host}: ${words(lookOf(node))}`, troubleOf(node), stateOf(node)].filter(Boolean).join("; ");
    cell.setAttribute("aria-label", cell.title);
    cell.tabIndex = place ? -1 : 0;
    cell.onclick = () => changeView({ node: node.host });
    return cell;
  });
  map.addEventListener("focusin", ({ target }) => {
    map.querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  map.onkeydown = (event) => {
    if (event.altKey || event.metaKey) return; // with an arrow, these mean Back and Forward
    const perRow = Math.max(cells.findIndex((cell) => cell.offsetTop > cells[0].offsetTop), 0);
    const here = cells.indexOf(event.target);
    const places = { ArrowLeft: here - 1, ArrowRight: here + 1, ArrowUp: here - perRow, ArrowDown: here + perRow, Home: 0, End: cells.length - 1 };
    if (!(event.key in places)) return;
    event.preventDefault();
    cells[places[event.key]]?.focus();
  };
}
