// The lists. Each has `items`, their `columns`, and `describe` for the search. `open` draws a row's details.
// A list with a `heading` is also shown in a node's sheet.

const RESIDUE_OUTCOMES = ["failed", "would_remove", "found", "removed", "reported"];
const MAX_PROCESSES = 50; // of one finding, until more are asked for

const findingsOn = (node) => findingsByHost.get(node.host) || [];
const hostColumn = {
  title: "Node",
  value: (item) => item.host,
  draw: (cell, item, view) => addLink(cell, item.host, { ...view, node: item.host }),
};
const addHostsOf = (parent, items) => addHostlists(parent, [...new Set(items.map((item) => nodeByHost.get(item.host)))]);
const gpuCount = (item) => item.gpus.length ?? item.gpus;
const heldColumns = [
  numberColumn("Cores", (item) => item.cores, (cores) => cores.toFixed(1)),
  numberColumn("Memory", (item) => item.memory, size),
  { ...numberColumn("GPUs", gpuCount), draw: (cell, item) => cell.append(item.gpu_files ? gpuWords(gpuCount(item), item.gpu_files) : number(gpuCount(item))) },
];

/** Return an outcome, and the total of the report that it counts towards. */
const withItsTotal = (outcome) =>
  outcome === "reported" ? [outcome] : [outcome, ["killed", "gone", "removed"].includes(outcome) ? "won_back" : "still_held"];
const unitOf = ({ unit }) => (unit ? `${unit.manager} ${unit.kind} ${unit.name}` : "");
const commandOf = (finding) => [unitOf(finding), finding.command].filter(Boolean).join(": ");

function factsOfProcess(process) {
  const details = Object.entries(process.details).map(([key, value]) => [words(key), [value].flat().join(", ")]);
  return [
    ["Evidence", process.evidence],
    ["Outcome", [words(process.outcome), process.signal, process.detail].filter(Boolean).join(", ")],
    ["Holds", [size(process.memory), ...process.gpus_used].join(", ")],
    ["Device files open", process.gpus.filter((each) => !process.gpus_used.includes(each)).join(", ")],
    ["GPU's use", process.gpu_use],
    ["Unreadable", process.unreadable],
    ...details,
  ];
}

/** Return the processes of a finding that the search names by their pids. */
function soughtIn(finding, view) {
  const pids = soughtPids(view.search);
  return finding.processes.filter((each) => pids.has(each.pid));
}

function drawCommand(cell, finding, view) {
  const sought = soughtIn(finding, view);
  for (const { pid, command } of sought) add(add(cell, "div"), "mark", `pid ${pid}`).after(` ${command}`);
  if (!sought.includes(finding.processes[0]) || finding.unit) add(cell, "div", (sought.length ? "in " : "") + commandOf(finding));
}

function addProcesses(parent, processes, sought, limit = Math.max(MAX_PROCESSES, sought.length)) {
  for (const process of processes.slice(0, limit)) {
    const block = add(parent, "div", "", sought.includes(process) ? "process sought" : "process");
    add(block, "code", `${process.pid} (parent ${process.ppid})  ${process.command}`);
    addFacts(block, factsOfProcess(process));
  }
  if (processes.length <= limit) return;
  const more = add(parent, "button", `Show the other ${counted(processes.length - limit, "process")}`);
  more.onclick = () => {
    const rest = document.createElement("div");
    addProcesses(rest, processes.slice(limit), [], Infinity);
    more.replaceWith(rest);
    rest.tabIndex = -1;
    rest.focus({ preventScroll: true });
  };
}

const FINDINGS = {
  id: "findings", title: "Findings", noun: "finding",
  items: () => report.findings,
  describe: (f) => ({
    hosts: [f.host], job: f.job, alias: f.alias, user: f.user, pids: f.processes.map((p) => p.pid), verdict: f.verdict, kind: f.unit?.kind,
    uid: f.uid, commands: f.processes.map((p) => p.command), hasGpu: f.gpus.length > 0,
    outcomes: f.processes.flatMap((p) => withItsTotal(p.outcome)),
    text: searchText(
      f.host, f.job, f.alias, f.user, f.uid, f.verdict, words(f.outcome), f.rule, f.proof, f.veto, Object.values(f.unit || {}),
      f.processes.map((p) => [`${p.name}[${p.pid}]`, p.command, p.evidence, p.outcome, p.signal, p.detail, p.gpus]),
      f.processes.map((p) => [p.details.ports, p.details.open_files]),
    ),
  }),
  key: (f) => encodeURI(`${f.host}/${f.processes[0].id}`),
  above: addHostsOf,
  columns: [
    hostColumn,
    jobColumn,
    textColumn("User", (f) => f.user),
    textColumn("Verdict", (f) => f.verdict),
    tagColumn("Outcome", (f) => f.outcome, () => Object.keys(report.totals.processes)),
    numberColumn("Processes", (f) => f.processes.length),
    numberColumn("Age", (f) => f.age, age),
    ...heldColumns,
    { ...textColumn("Command", commandOf, "command"), draw: drawCommand },
  ],
  heading: (f) => `${f.verdict} of ${f.user}${f.job ? `, job ${jobOf(f)}` : ""}: ${words(f.outcome)}`,
  open(parent, finding, view) {
    const sought = soughtIn(finding, view);
    addFacts(parent, [
      ["Runs in", unitOf(finding)],
      ["Image", finding.unit?.image],
      ["Id", finding.unit?.id !== finding.unit?.name && finding.unit.id],
      ["Verdict", explained("verdict", finding.verdict)],
      ["Proof", explained("proof", finding.proof)],
      ["Veto", explained("veto", finding.veto)],
      ["Overruled", finding.overruled.map((veto) => explained("veto", veto)).join("\n")],
      ["Spared by", finding.rule],
    ]);
    addProcesses(parent, [...new Set([...sought, ...finding.processes])], sought);
  },
};

const howLong = (r) => (r.since_end === null ? `up to ${age(r.age)}` : age(Math.min(r.since_end, r.age)));
const whyOf = (r) => [r.verdict, r.veto].filter(Boolean).join(": ");

const REMAINING = {
  id: "remaining", title: "Remaining", noun: "remainder",
  note: "What a cleanup leaves: the spared processes of ended jobs, strays, and unknown ones. The largest come first.",
  items: () => sortedNodes.flatMap((node) => node.remaining.map((each) => ({ ...each, host: node.host })))
    .sort((a, b) => b.gpus - a.gpus || Math.round(b.cores) - Math.round(a.cores) || b.memory - a.memory),
  describe: (r) => ({
    hosts: [r.host], job: r.job, alias: r.alias, user: r.user, pids: [r.pid], verdict: r.verdict,
    commands: [r.name], hasGpu: r.gpus > 0,
    text: searchText(r.host, r.job, r.alias, r.user, r.verdict, r.veto, r.why, r.name, r.pid),
  }),
  key: (r) => encodeURI(`${r.host}/remaining/${r.pid}`),
  above: addHostsOf,
  columns: [
    hostColumn,
    jobColumn,
    textColumn("User", (r) => r.user),
    textColumn("Why", whyOf),
    numberColumn("Processes", (r) => r.processes),
    { ...numberColumn("For", (r) => Math.min(r.since_end ?? r.age, r.age)), draw: (cell, r) => cell.append(howLong(r)) },
    ...heldColumns,
    textColumn("Largest", (r) => `${r.name}[${r.pid}]`, "wide"),
  ],
  heading: (r) => `${counted(r.processes, "process")} of ${r.user} remaining, for ${howLong(r)}`,
  open(parent, r) {
    addFacts(parent, [["Verdict", explained("verdict", r.verdict)], ["Veto", explained("veto", r.veto)], ["Why", r.why], ["Release", r.release]]);
    if (r.command) addCopyable(parent, r.command, "the command that ends it now");
  },
};

const pathOf = (item) => item.path + (item.count > 1 ? ` and ${number(item.count - 1)} more like it` : "");

const RESIDUE = {
  id: "residue", title: "Residue", noun: "residue row",
  note: "What is left besides processes. A cleanup removes only the kinds in reaper_remove_residue.",
  items: () => report.residue,
  describe: (r) => ({
    hosts: [r.host], job: r.job, alias: r.alias, user: r.user, uid: r.uid, pids: r.holders, verdict: r.verdict, kind: r.kind,
    outcomes: [...withItsTotal(r.outcome), ...(r.outcome === "reported" && r.verdict !== "live" ? ["still_held"] : [])],
    text: searchText(r.host, r.job, r.alias, r.user, r.uid, r.kind, r.form, r.path, r.verdict, words(r.outcome), r.evidence, r.holders),
  }),
  key: (r) => encodeURI(`${r.host}/${r.kind}/${r.path}`),
  above: addHostsOf,
  columns: [
    hostColumn,
    jobColumn,
    textColumn("User", (r) => r.user),
    textColumn("Kind", (r) => r.kind),
    textColumn("Verdict", (r) => r.verdict),
    tagColumn("Outcome", (r) => r.outcome, () => RESIDUE_OUTCOMES),
    numberColumn("Age", (r) => r.age, age),
    numberColumn("Size", (r) => r.bytes, size),
    textColumn("Path", pathOf, "command"),
  ],
  heading: (r) => `${r.verdict} ${r.kind} of ${r.user}${r.job ? `, job ${jobOf(r)}` : ""}: ${words(r.outcome)}`,
  open: (parent, r) => addFacts(parent, [
    ["Path", pathOf(r)],
    ["Evidence", r.evidence],
    ["Holds", `${size(r.bytes)} ${r.in_memory ? "of memory" : "on disk"}${r.files > 1 ? `, in ${counted(r.files, "file")}` : ""}`],
    ["Mode", r.mode],
    ["Held by", r.holders.join(", ")],
  ]),
};

const HOLDERS = {
  id: "holders", title: "Holders", noun: "holder",
  note: "Who holds the GPUs and the most memory, live jobs and services too. An audit of a few nodes lists them.",
  items: () => sortedNodes.flatMap((node) => node.holders.map((holder) => ({ ...holder, host: node.host }))),
  describe: (h) => ({
    hosts: [h.host], job: h.job, alias: h.alias, user: h.user, pids: [h.pid], verdict: h.verdict,
    commands: [h.name], hasGpu: h.gpus.length > 0,
    text: searchText(h.host, h.job, h.alias, h.user, h.verdict, h.name, h.pid, h.gpus),
  }),
  above: addHostsOf,
  columns: [
    hostColumn,
    jobColumn,
    textColumn("User", (h) => h.user),
    textColumn("Verdict", (h) => h.verdict),
    textColumn("Name", (h) => `${h.name}[${h.pid}]`, "wide"),
    numberColumn("Processes", (h) => h.processes),
    numberColumn("Age", (h) => h.age, age),
    numberColumn("Memory", (h) => h.memory, size),
    textColumn("GPUs", (h) => (h.gpu_files ? "open: " : "") + h.gpus.join(", "), "wide"),
  ],
};

const NODES = {
  id: "nodes", title: "Nodes", noun: "node",
  items: () => [...sortedNodes].sort((a, b) => LOOKS.indexOf(lookOf(a)) - LOOKS.indexOf(lookOf(b))),
  describe: (node) => ({
    hosts: [node.host],
    text: searchText(node.host, node.outcome, words(node.outcome), node.cause, factsOf(node).map(([, text]) => text)),
  }),
  above: addHostsOf,
  columns: [
    hostColumn,
    tagColumn("Outcome", (node) => lookOf(node), () => LOOKS),
    textColumn("State", (node) => stateOf(node)),
    textColumn("Why", (node) => troubleOf(node) || (node.outcome === "noted" ? GLOSSARY.node.noted : ""), "wide"),
    textColumn("Reason", (node) => reasonOf(node), "wide"),
  ],
};

function worstUsers(findings) {
  const byUser = groupBy(findings.filter((f) => ["leftover", "stray"].includes(f.verdict)), (f) => f.user);
  const users = [...byUser].map(([user, own]) => ({
    user,
    processes: sum(own, (f) => f.processes.length),
    nodes: new Set(own.map((f) => f.host)).size,
    cores: sum(own, (f) => f.cores),
    memory: sum(own, (f) => f.memory),
    gpus: [...new Set(own.flatMap((f) => f.gpus.map((gpu) => f.host + gpu)))],
    gpu_files: new Set(own.filter((f) => f.gpu_files).flatMap((f) => f.gpus.map((gpu) => f.host + gpu))).size,
  }));
  return users.sort((a, b) => b.processes - a.processes);
}

const USERS = {
  id: "users", title: "Users", noun: "user",
  columns: [
    {
      title: "User",
      value: (item) => item.user,
      draw: (cell, { user }, view) =>
        addLink(cell, user, { ...filtersOf(view), list: "findings", search: `${view.search} ${termFor("user", user)}`.trim() }),
    },
    numberColumn("Leftovers and strays", (item) => item.processes),
    numberColumn("Nodes", (item) => item.nodes),
    ...heldColumns,
  ],
};

const STUCK_JOBS = {
  id: "stuck", title: "Stuck jobs", noun: "stuck job",
  note: "They have been completing for longer than reaper_stuck_after. An epilog hangs on one of their nodes, or a process will not die.",
  items: () => [...report.stuck_jobs].sort((a, b) => b.seconds - a.seconds),
  describe: ({ job, alias, user, nodes }) => ({ hosts: [...hostsNamed(nodes)], job, alias, user, text: searchText(job, alias, user, nodes, "stuck") }),
  columns: [
    jobColumn,
    textColumn("User", (job) => job.user),
    numberColumn("Completing for", (job) => job.seconds, age),
    textColumn("Nodes", (job) => job.nodes, "wide"),
  ],
  heading: (job) => `job ${jobOf(job)} of ${job.user} has been completing for ${age(job.seconds)}`,
};

const LISTS = [FINDINGS, REMAINING, RESIDUE, NODES, USERS, HOLDERS, STUCK_JOBS];
const FOUND_ON_NODES = [FINDINGS, REMAINING, RESIDUE, STUCK_JOBS, HOLDERS];
const describedRows = new Map();

/** Return each item of a list with its description. */
function rowsOf(list) {
  if (!describedRows.has(list)) describedRows.set(list, list.items().map((item) => ({ item, ...list.describe(item) })));
  return describedRows.get(list);
}

/** Return, by list, the items that a view's filters leave. A node also matches by what was found on it. */
function matchingItems(view) {
  const group = nodeGroups().find((each) => each.id === view.nodes);
  const isSought = parseSearch(view.search);
  const isInGroup = (host) => !group || group.has(nodeByHost.get(host));
  const matches = (row) =>
    (!group || row.hosts.some(isInGroup)) && (!view.verdict || row.verdict === view.verdict) &&
    (!view.outcome || row.outcomes?.includes(view.outcome)) && (!view.gpu || row.hasGpu) && isSought(row);
  const found = new Map(FOUND_ON_NODES.map((list) => [list, rowsOf(list).filter(matches)]));
  const matchingHosts = (row) => row.hosts.filter((host) => matches({ ...row, hosts: [host] }));
  const hosts = new Set([...found.values()].flat().flatMap(matchingHosts));
  found.set(NODES, rowsOf(NODES).filter((row) => hosts.has(row.item.host) || matches(row)));
  const items = new Map([...found].map(([list, rows]) => [list, rows.map((row) => row.item)]));
  return items.set(USERS, worstUsers(items.get(FINDINGS)));
}
