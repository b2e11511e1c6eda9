// The lists. Each has `items`, their `columns`, and `describe` for the search. `open` draws a row's details.
// A list with a `heading` is also shown in a node's sheet.

const OUTCOME_GROUPS = { still_held: ["survived", "failed", "dying", "would_kill", "found"], won_back: ["killed", "gone"] };
const MAX_PROCESSES = 50; // of one finding, until more are asked for

const findingsOn = (node) => findingsByHost.get(node.host) || [];
const textColumn = (title, value, className = "") => ({ title, value, className });
const numberColumn = (title, value, show = number) => ({ title, value, show, className: "number" });
const tagColumn = (title, value, order) => ({ title, value, order, draw: (cell, item) => addTag(cell, value(item)) });
const hostColumn = {
  title: "Node",
  value: (item) => item.host,
  draw: (cell, item, view) => addLink(cell, item.host, { ...view, node: item.host }),
};
const heldColumns = [
  numberColumn("Cores", (item) => item.cores, (cores) => cores.toFixed(1)),
  numberColumn("Memory", (item) => item.memory, size),
  numberColumn("GPUs", (item) => item.gpus.length),
];

function factsOfProcess(process) {
  const details = Object.entries(process.details).map(([key, value]) => [words(key), [value].flat().join(", ")]);
  return [
    ["Evidence", process.evidence],
    ["Outcome", [words(process.outcome), process.signal, process.detail].filter(Boolean).join(", ")],
    ["Holds", [size(process.memory), ...process.gpus].join(", ")],
    ["Unreadable", process.unreadable],
    ...details,
  ];
}

function addProcesses(parent, processes, limit = MAX_PROCESSES) {
  for (const process of processes.slice(0, limit)) {
    const block = add(parent, "div", "", "process");
    add(block, "code", `${process.pid} (parent ${process.ppid})  ${process.command}`);
    addFacts(block, factsOfProcess(process));
  }
  if (processes.length <= limit) return;
  const more = add(parent, "button", `Show the other ${counted(processes.length - limit, "process")}`);
  more.onclick = () => {
    const rest = document.createElement("div");
    addProcesses(rest, processes.slice(limit), Infinity);
    more.replaceWith(rest);
    rest.tabIndex = -1;
    rest.focus({ preventScroll: true });
  };
}

const FINDINGS = {
  id: "findings", title: "Findings", noun: "finding",
  items: () => report.findings,
  describe: (f) => ({
    hosts: [f.host], job: f.job, user: f.user, pids: f.processes.map((p) => p.pid), verdict: f.verdict,
    outcomes: f.processes.map((p) => p.outcome),
    text: searchText(
      f.host, f.job, f.user, f.uid, f.verdict, words(f.outcome), f.rule, f.proof, f.veto,
      f.processes.map((p) => [`${p.name}[${p.pid}]`, p.command, p.evidence, p.outcome, p.signal, p.detail, p.gpus]),
      f.processes.map((p) => [p.details.ports, p.details.open_files]),
    ),
  }),
  key: (f) => `${f.host}/${f.processes[0].id}`,
  columns: [
    hostColumn,
    textColumn("Job", (f) => f.job),
    textColumn("User", (f) => f.user),
    textColumn("Verdict", (f) => f.verdict),
    tagColumn("Outcome", (f) => f.outcome, () => Object.keys(report.totals.processes)),
    numberColumn("Processes", (f) => f.processes.length),
    numberColumn("Age", (f) => f.age, age),
    ...heldColumns,
    textColumn("Command", (f) => f.command, "command"),
  ],
  heading: (f) => `${f.verdict} of ${f.user}${f.job ? `, job ${f.job}` : ""}: ${words(f.outcome)}`,
  open(parent, finding) {
    addFacts(parent, [["Proof", finding.proof], ["Veto", finding.veto], ["Spared by", finding.rule]]);
    addProcesses(parent, finding.processes);
  },
};

const NODES = {
  id: "nodes", title: "Nodes", noun: "node",
  items() {
    const order = Object.keys(report.totals.nodes);
    return [...sortedNodes].sort((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome));
  },
  describe: (node) => ({
    hosts: [node.host],
    text: searchText(node.host, node.outcome, words(node.outcome), node.cause, factsOf(node).map(([, text]) => text)),
  }),
  columns: [
    hostColumn,
    tagColumn("Outcome", (node) => node.outcome, () => Object.keys(report.totals.nodes)),
    textColumn("State", (node) => stateOf(node)),
    textColumn("Why", (node) => node.detail, "wide"),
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
        addLink(cell, user, { ...filtersOf(view), list: "findings", search: `${view.search} user:${/\s/.test(user) ? `"${user}"` : user}`.trim() }),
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
  describe: ({ job, user, nodes }) => ({ hosts: [...hostsNamed(nodes)], job, user, text: searchText(job, user, nodes, "stuck") }),
  columns: [
    textColumn("Job", (job) => job.job),
    textColumn("User", (job) => job.user),
    numberColumn("Completing for", (job) => job.seconds, age),
    textColumn("Nodes", (job) => job.nodes, "wide"),
  ],
  heading: (job) => `job ${job.job} of ${job.user} has been completing for ${age(job.seconds)}`,
};

const LISTS = [FINDINGS, NODES, USERS, STUCK_JOBS];
const describedRows = new Map();

/** Return each item of a list with its description. */
function rowsOf(list) {
  if (!describedRows.has(list)) describedRows.set(list, list.items().map((item) => ({ item, ...list.describe(item) })));
  return describedRows.get(list);
}

const filtersOf = (view) => Object.fromEntries(FILTERS.map((key) => [key, view[key]]));

/** Return, by list, the items that a view's filters leave. A node also matches by what was found on it. */
function matchingItems(view) {
  const group = nodeGroups().find((each) => each.id === view.nodes);
  const outcomes = OUTCOME_GROUPS[view.outcome] || [view.outcome];
  const isSought = parseSearch(view.search);
  const isInGroup = (host) => !group || group.has(nodeByHost.get(host));
  const matches = (row) =>
    (!group || row.hosts.some(isInGroup)) && (!view.verdict || row.verdict === view.verdict) &&
    (!view.outcome || row.outcomes?.some((each) => outcomes.includes(each))) && isSought(row);
  const found = new Map(LISTS.filter((list) => list.heading).map((list) => [list, rowsOf(list).filter(matches)]));
  const matchingHosts = (row) => row.hosts.filter((host) => matches({ ...row, hosts: [host] }));
  const hosts = new Set([...found.values()].flat().flatMap(matchingHosts));
  found.set(NODES, rowsOf(NODES).filter((row) => hosts.has(row.item.host) || matches(row)));
  const items = new Map([...found].map(([list, rows]) => [list, rows.map((row) => row.item)]));
  return items.set(USERS, worstUsers(items.get(FINDINGS)));
}
