"use strict";
// Text from the cluster reaches the page only through textContent and attributes, never as markup.
const report = JSON.parse(document.getElementById("report").textContent);
const PAGE = 100;
const view = { node: "", user: "", column: null, descending: false, shown: PAGE };

const byId = (id) => document.getElementById(id);
const words = (name) => name.replace("_", " ");
const natural = new Intl.Collator("en", { numeric: true }).compare;
const size = (bytes) => (bytes >= 2 ** 30 ? `${(bytes / 2 ** 30).toFixed(1)} GiB` : `${Math.round(bytes / 2 ** 20)} MiB`);

function age(seconds) {
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) || ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

const COLUMNS = [
  { title: "Node", value: (f) => f.host },
  { title: "Job", value: (f) => f.job },
  { title: "User", value: (f) => f.user },
  { title: "Verdict", value: (f) => f.verdict },
  { title: "Outcome", value: (f) => f.outcome, tag: true },
  { title: "Processes", value: (f) => f.processes.length, show: String },
  { title: "Age", value: (f) => f.age, show: age },
  { title: "Cores", value: (f) => f.cores, show: (cores) => cores.toFixed(1) },
  { title: "Memory", value: (f) => f.memory, show: size },
  { title: "GPUs", value: (f) => f.gpus.length, show: String },
  { title: "Command", value: (f) => f.command, className: "command" },
];

function drawHeader() {
  const { totals } = report;
  const mode = report.mode === "check" ? "cleanup --check" : report.mode;
  document.title = byId("title").textContent = `reaper ${mode} of ${report.nodes.length} nodes`;
  byId("when").textContent =
    `${report.finished}, ${report.seconds} s, scheduler: ${report.scheduler}${report.narrowed ? ", narrowed" : ""}`;
  report.problems.forEach((problem) => add(byId("problems"), "p", problem));
  if (report.ok) add(byId("problems"), "p", "Nothing needs a person.", "ok");
  report.stuck_jobs.slice(0, 10).forEach((job) =>
    add(byId("problems"), "p", `Job ${job.job} has been completing for ${age(job.seconds)} on ${job.nodes}.`));
  const cleanup = report.mode === "cleanup";
  const [held, label] = cleanup ? [totals.won_back, "won back"] : [totals.still_held, "held"];
  const would = report.mode === "check" ? "would be " : "";
  const tiles = [
    [totals.verdicts.leftover, "leftovers"], [totals.verdicts.stray, "strays"], [totals.verdicts.spared, "spared"],
    [totals.processes.killed, "killed"], [totals.drained, `nodes ${would}drained`], [totals.returned, `nodes ${would}returned`],
    [held.cores.toFixed(1), `cores ${label}`], [size(held.memory), label], [held.gpus, `GPUs ${label}`],
  ];
  for (const [number, text] of tiles) {
    const tile = add(byId("totals"), "div");
    add(tile, "b", number);
    add(tile, "span", text);
  }
}

function describeNode(node) {
  const service = node.service && [words(node.service.outcome), node.service.reason, node.service.detail].filter(Boolean).join(": ");
  const parts = [words(node.outcome), node.detail, service || node.reason, node.kill_task_failed_but_clean && "clean now"];
  if (node.hooks && node.hooks !== "present") parts.push(`hooks: ${node.hooks}`);
  if (node.held) parts.push("held by a person");
  if (node.return_check) parts.push(`return check: ${node.return_check.detail}`, node.return_check.output);
  if (node.reboot) parts.push(`reboot ${node.reboot.outcome}`, node.reboot.detail);
  return `${node.host}: ${parts.filter(Boolean).join("; ")}`;
}

function drawMap() {
  for (const [outcome, count] of Object.entries(report.totals.nodes)) {
    if (count) add(byId("legend"), "span", `${count} ${words(outcome)}`, `tag ${outcome}`);
  }
  const dense = byId("map").classList.toggle("dense", report.nodes.length > 120);
  for (const node of [...report.nodes].sort((a, b) => natural(a.host, b.host))) {
    const cell = add(byId("map"), "button", dense ? "" : node.host, node.outcome);
    cell.title = describeNode(node);
    cell.onclick = () => {
      narrow({ node: node.host });
      cell.classList.add("chosen");
      byId("node").textContent = cell.title;
    };
  }
}

function drawUsers() {
  const users = new Map();
  for (const finding of report.findings.filter((f) => ["leftover", "stray"].includes(f.verdict))) {
    const user = users.get(finding.user) || { processes: 0, nodes: new Set(), cores: 0, memory: 0, gpus: new Set() };
    user.processes += finding.processes.length;
    user.nodes.add(finding.host);
    user.cores += finding.cores;
    user.memory += finding.memory;
    finding.gpus.forEach((gpu) => user.gpus.add(finding.host + gpu));
    users.set(finding.user, user);
  }
  byId("users-section").hidden = users.size === 0;
  for (const [name, user] of [...users].sort((a, b) => b[1].processes - a[1].processes).slice(0, 10)) {
    const row = add(byId("users").tBodies[0], "tr");
    add(row, "td", name);
    [user.processes, user.nodes.size, user.cores.toFixed(1), size(user.memory), user.gpus.size]
      .forEach((number) => add(row, "td", number, "number"));
    row.onclick = () => narrow({ user: name });
  }
}

function toggleEvidence(row, finding) {
  if (row.nextSibling?.className === "evidence") return row.nextSibling.remove();
  const evidence = add(row.parentNode, "tr", "", "evidence");
  row.after(evidence);
  const cell = add(evidence, "td");
  cell.colSpan = COLUMNS.length;
  if (finding.rule) add(cell, "p", `Spared by the rule: ${finding.rule}`);
  for (const process of finding.processes) {
    const fate = [words(process.outcome), process.signal, process.detail].filter(Boolean).join(", ");
    const holds = [...process.gpus, ...Object.entries(process.details).map(([key, value]) => `${words(key)}: ${value}`)];
    const lines = [`${process.pid} (parent ${process.ppid})  ${process.command}`, process.evidence, fate, holds.join("; ")];
    add(cell, "pre", lines.filter(Boolean).join("\n    "));
  }
}

function drawFindings() {
  const needle = byId("search").value.trim().toLowerCase();
  const verdict = byId("verdict").value;
  const text = (f) => [f.host, f.job, f.user, f.outcome, f.evidence, ...f.processes.map((p) => p.command)].join("\n");
  const findings = report.findings.filter((f) =>
    (!view.node || f.host === view.node) && (!view.user || f.user === view.user) &&
    (!verdict || f.verdict === verdict) && (!needle || text(f).toLowerCase().includes(needle)));
  if (view.column) {
    const { value, show } = view.column;
    findings.sort((a, b) => (show ? value(a) - value(b) : natural(value(a), value(b))) * (view.descending ? -1 : 1));
  }
  const body = byId("findings").tBodies[0];
  body.replaceChildren();
  for (const finding of findings.slice(0, view.shown)) {
    const row = add(body, "tr", "", "finding");
    for (const column of COLUMNS) {
      const value = column.value(finding);
      if (column.tag) add(add(row, "td"), "span", words(value), `tag ${value}`);
      else add(row, "td", column.show ? column.show(value) : value, column.show ? "number" : column.className);
    }
    row.tabIndex = 0;
    row.onclick = () => toggleEvidence(row, finding);
    row.onkeydown = (event) => event.key === "Enter" && row.click();
  }
  const scope = view.node || view.user;
  byId("count").textContent = `${findings.length} of ${report.findings.length}${scope ? `, only ${scope}` : ""}`;
  byId("more").hidden = findings.length <= view.shown;
}

function narrow(scope) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  Object.assign(view, { node: "", user: "", shown: PAGE }, scope);
  drawFindings();
}

function drawControls() {
  const header = byId("findings").tHead.rows[0];
  for (const column of COLUMNS) {
    const cell = add(header, "th", "", column.show ? "number" : "");
    add(cell, "button", column.title).onclick = () => {
      view.descending = view.column === column ? !view.descending : Boolean(column.show);
      view.column = column;
      [...header.cells].forEach((each) => each.removeAttribute("aria-sort"));
      cell.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
      drawFindings();
    };
  }
  Object.entries(report.totals.verdicts).forEach(([verdict, count]) => count && add(byId("verdict"), "option", verdict));
  byId("search").oninput = byId("verdict").onchange = drawFindings;
  byId("reset").onclick = () => {
    byId("search").value = byId("verdict").value = "";
    narrow({});
  };
  byId("more").onclick = () => {
    view.shown += 5 * PAGE;
    drawFindings();
  };
}

drawHeader();
drawMap();
drawUsers();
drawControls();
drawFindings();
