// Starts the page. The files in page/ come before this one, by their names, and use one another only inside functions.

const report = JSON.parse(byId("report").textContent);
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

/** An empty choice is hidden, not left out: a link to yesterday's drained nodes must show none, rather than all. */
function addChoice(parent, value, title, hasRows) {
  Object.assign(add(parent, "option", title), { value, hidden: !hasRows });
}

function listen() {
  let isTyping = false; // one search is one step for Back, however many keys it took
  const filter = (key, replace) => changeView({ [key]: byId(key).value, rows: "", open: "" }, replace);
  for (const key of FILTERS.filter((each) => each !== "search")) byId(key).onchange = () => filter(key);
  byId("search").onblur = () => (isTyping = false);
  byId("search").oninput = () => {
    filter("search", isTyping);
    isTyping = true;
  };
  byId("reset").onclick = () => changeView({ ...filtersOf({}), rows: "", open: "" });
  byId("node").oncancel = (event) => {
    event.preventDefault();
    changeView({ node: "" });
  };
  byId("node").onclose = () => byId("node").open || changeView({ node: "" }, true);
  addEventListener("hashchange", () => {
    isTyping = false;
    draw();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || byId("node").open) return;
    event.preventDefault();
    byId("search").focus();
  });
}

/** With no list chosen, a filter goes to the first list that has an answer, and no filter to the overview. */
function chosenList(view, matching) {
  const named = LISTS.find((list) => list.id === view.list);
  if (named || !FILTERS.some((key) => view[key].trim())) return named;
  const isAboutNodes = view.nodes && !view.verdict && !view.outcome;
  return isAboutNodes ? NODES : [...FOUND_ON_NODES, NODES].find((list) => matching.get(list).length) || FINDINGS;
}

function drawTabs(view, chosen, matching, totals) {
  const tab = (text, target, isChosen) => {
    const link = keepFocus(addLink(byId("tabs"), text, target), `tab ${target.list}`);
    if (isChosen) link.setAttribute("aria-current", "page");
  };
  byId("tabs").replaceChildren();
  tab("Overview", {}, !chosen);
  for (const list of LISTS.filter((each) => totals.get(each).length || [FINDINGS, chosen].includes(each))) {
    tab(`${list.title} ${number(matching.get(list).length)}`, { ...filtersOf(view), list: list.id }, list === chosen);
  }
}

function drawPage(view) {
  const [matching, totals] = [matchingItems(view), matchingItems({ search: "" })];
  const list = chosenList(view, matching);
  const focused = document.activeElement;
  for (const key of FILTERS) if (byId(key).value !== view[key]) byId(key).value = view[key];
  drawTabs(view, list, matching, totals);
  byId("overview").hidden = Boolean(list);
  byId("list").replaceChildren();
  if (list) drawList(list, matching.get(list), totals.get(list).length, view);
  if (!focused.isConnected || focused.closest("[hidden]")) refocus(focused.dataset.focus);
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
draw();
