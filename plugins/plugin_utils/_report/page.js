// Starts the report's page. The files in page/shared/ and then in page/ come before this one, by their names.

const FILTERS = ["search", "nodes", "verdict", "outcome", "gpu"];
const report = JSON.parse(byId("data").textContent);
const sortedNodes = [...report.nodes].sort((a, b) => natural(a.host, b.host));
const nodeByHost = new Map(report.nodes.map((node) => [node.host, node]));
const hostsByName = groupBy(report.nodes.flatMap(namesOf), ([name]) => name);
const findingsByHost = groupBy(report.findings, (finding) => finding.host);
let drawnAddress = null; // of what lies below a node's sheet

function drawHeader() {
  const mode = report.mode === "check" ? "cleanup --check" : report.mode;
  const ago = (Date.now() - Date.parse(report.finished)) / 1000;
  document.title = byId("title").textContent = `reaper ${mode} of ${counted(report.nodes.length, "node")}`;
  byId("when").textContent = [
    `Finished ${report.finished}${ago >= 0 ? ` (${age(ago)} before this page was opened)` : ""}`,
    `took ${report.seconds} s`,
    report.scheduler && `scheduler ${report.scheduler}`,
    report.narrowed && "narrowed to some jobs, users or commands",
  ].filter(Boolean).join(", ");
}

function drawControls() {
  for (const [id, label] of [["nodes", "Node"], ["verdict", "Verdict"], ["outcome", "Outcome"]]) addMenu(id, label);
  for (const [section, some] of groupBy(nodeGroups(), (group) => group.section)) {
    const parent = section ? Object.assign(add(byId("nodes"), "optgroup"), { label: section }) : byId("nodes");
    for (const group of some) addChoice(parent, group.id, group.title, report.nodes.some(group.has));
  }
  const rows = FOUND_ON_NODES.flatMap(rowsOf);
  for (const verdict of Object.keys(report.totals.verdicts)) {
    addChoice(byId("verdict"), verdict, verdict, rows.some((row) => row.verdict === verdict));
  }
  for (const outcome of new Set(["still_held", "won_back", ...Object.keys(report.totals.processes), ...RESIDUE_OUTCOMES])) {
    addChoice(byId("outcome"), outcome, words(outcome), rows.some((row) => row.outcomes?.includes(outcome)));
  }
}

function listForFilters(view, matching) {
  const isAboutNodes = view.nodes && !view.verdict && !view.outcome && !view.gpu;
  return isAboutNodes ? NODES : [...FOUND_ON_NODES, NODES].find((list) => matching.get(list).length) || FINDINGS;
}

function draw() {
  const view = currentView();
  const below = { ...view, node: "" };
  if (!view.node) drawNodeSheet(view); // while it is open, nothing else can take the focus
  if (addressOf(below) !== drawnAddress) drawPage(below);
  drawnAddress = addressOf(below);
  drawNodeSheet(view);
}

drawHeader();
drawControls();
drawOverview();
listen();
byId("node").oncancel = (event) => {
  event.preventDefault();
  changeView({ node: "" });
};
byId("node").onclose = () => byId("node").open || changeView({ node: "" }, true);
draw();
