// What is said about nodes: the groups that they fall into, what to do about each, and one node's own sheet.

const MAX_IN_SHEET = 20; // items of one list

const changed = (node, outcome) => node.service?.outcome === outcome;
const reasonOf = (node) => (node.service && !changed(node, "failed") ? node.service.reason : node.reason);
const isDrained = (node) => reasonOf(node).startsWith("reaper:") && !changed(node, "returned");
const needs = (kind) => (node) => kind in node.needs_person;
const hostlistOf = (nodes) => fold(nodes.map((node) => node.host));
const playbook = (name) => (nodes) =>
  `ansible-playbook -i INVENTORY hpcops.reaper.${name} -e ${shellWord(`reaper_limit=${hostlistOf(nodes)}`)}`;

function survivorsOf(node) {
  const survivors = findingsOn(node).flatMap((each) => each.processes).filter((each) => each.outcome === "survived");
  return [...new Set(survivors.map((each) => each.detail))].filter(Boolean).sort().join("; ") || node.detail;
}

// Worst first. `urgent` marks the matters that fail a run. A `title` follows a count of nodes.
const MATTERS = [
  {
    id: "stuck", urgent: true, title: "with processes that survived SIGKILL", has: needs("survivors"), why: survivorsOf,
    next: "Mend what the processes wait for, and they die by themselves. A wait in rpc_, nfs_, ptlrpc_ or folio_wait_ is for " +
      "a file server, and one in fuse_ or request_wait_answer for a FUSE daemon. If it is in a GPU's driver, reset the GPU. " +
      "If nothing helps, reboot the node. Then run:",
    command: playbook("cleanup"),
  },
  {
    id: "not_killed", urgent: true, title: "where the kill failed", has: needs("kill_failed"), why: (node) => node.detail,
    next: "The leftovers may still be there. Mend the cause, and run:", command: playbook("cleanup"),
  },
  {
    id: "not_confirmed", urgent: true, title: "unconfirmed", has: needs("unconfirmed"), why: (node) => node.detail,
    next: "They are not known to be clean. For an error from ssh or sudo, try the login by hand. " +
      "A node that gives no answer, or has a process that cannot be read, often has a hung file system. Then look again:",
    command: playbook("audit"),
  },
  {
    id: "gpu_held", urgent: true, title: "with a GPU that no live job claims", has: needs("gpu_held"), why: (node) => node.detail,
    next: "End what holds it. If it belongs there, protect it with reaper_spare. Then run:", command: playbook("cleanup"),
  },
  {
    id: "check_failed", urgent: true, title: "that failed the return check", has: needs("check_failed"),
    why: (node) => node.return_check.detail,
    next: "They stay drained. Each node's sheet has the check's output. Mend the cause, and run:", command: playbook("cleanup"),
  },
  {
    id: "no_reboot", urgent: true, title: "that a reboot cannot mend", has: needs("no_reboot"),
    why: (node) => node.reboot.detail, next: "Look at them by hand. Give one a drain reason of your own while you work on it.",
  },
  {
    id: "over_cap", urgent: true, title: "left in service by reaper_max_drains", has: needs("over_cap"),
    why: (node) => node.service.detail,
    next: "They still get jobs. So many failures point to one cause, such as a file server: look for that before you raise the cap.",
  },
  {
    id: "not_changed", urgent: true, title: "whose state the scheduler did not change", has: needs("not_changed"),
    why: (node) => node.service.detail, next: "Mend the scheduler's complaint, and run:", command: playbook("cleanup"),
  },
  {
    id: "stranded", urgent: true, title: "that no sweep can return", has: needs("stranded"),
    why: (node) => node.outage.detail, next: "Do as it says beside each, and run:", command: playbook("cleanup"),
  },
  {
    id: "drained", title: "drained", preview: "drained, or that would be", has: isDrained,
    next: "They finish their jobs, and get no new ones. The next full cleanup that finds one clean returns it.",
  },
  {
    id: "dirty", title: "with leftovers", has: (node) => node.outcome === "leftovers",
    next: "This run changed nothing. To clean them:", command: playbook("cleanup"),
  },
  {
    id: "rebooting", title: "being rebooted, or waiting for it", has: (node) => node.reboot && !node.held && !needs("no_reboot")(node),
    why: (node) => node.reboot.detail || node.reboot.outcome, next: "Nothing to do. A later cleanup returns them.",
  },
  {
    id: "held", title: "held by a person", has: (node) => node.held, why: reasonOf,
    next: "No run changes their state or their reason.",
  },
  {
    id: "by_scheduler", title: "that the scheduler took out of service by itself",
    has: (node) => node.outage?.by === "scheduler" && !node.outage.needs_a_person, why: (node) => node.outage.detail,
    next: "No person holds them. Mend the cause, and resume them.",
  },
  {
    id: "clean_now", title: 'drained with "Kill task failed", and clean now',
    has: (node) => node.kill_task_failed_but_clean && !changed(node, "returned"), next: "To return them:",
    command: (nodes) => `${playbook("cleanup")(nodes)} -e reaper_return_kill_task_failed=true`,
  },
  {
    id: "hooks", title: "with missing or stale hooks", has: (node) => ["missing", "stale"].includes(node.hooks),
    why: (node) => node.hooks, next: "Install them again:", command: playbook("setup"),
  },
  {
    id: "unlisted", title: "that the scheduler does not list", has: (node) => node.unlisted,
    next: "They are cleaned, but never drained. If one is a node, set its reaper_node_name.",
  },
];

const needsAPerson = (node) => Object.keys(node.needs_person).length > 0;
const troubleOf = (node) => [...new Set([node.detail, ...Object.values(node.needs_person)])].filter(Boolean).join("; ");

/** A node is shown by its outcome, unless that would look harmless while the node needs a person. */
const LOOKS = Object.keys(GLOSSARY.node); // worst first
const lookOf = (node) => (needsAPerson(node) && LOOKS.indexOf(node.outcome) > LOOKS.indexOf("other_trouble") ? "other_trouble" : node.outcome);

const titleOf = (matter) => (report.mode === "check" && matter.preview) || matter.title;

/** Return the choices of the control "nodes". */
function nodeGroups() {
  const would = report.mode === "check" ? "would be " : "";
  return [
    { id: "attention", title: "need a person", has: needsAPerson },
    ...MATTERS.map((matter) => ({ ...matter, title: titleOf(matter), section: "To do" })),
    ...["drained", "returned"].map((outcome) => (
      { id: `just_${outcome}`, title: `${would}${outcome} by this run`, has: (node) => changed(node, outcome) }
    )),
    ...LOOKS.map((look) => ({ id: look, title: words(look), has: (node) => lookOf(node) === look, section: "Outcome" })),
  ];
}

function stateOf(node) {
  const would = report.mode === "check" ? "would be " : "";
  if (changed(node, "drained") || changed(node, "returned")) return would + node.service.outcome;
  if (changed(node, "over_cap")) return "not drained: over the cap";
  if (changed(node, "failed")) return "not changed";
  return node.held ? "held by a person" : isDrained(node) ? "drained earlier" : "";
}

function factsOf(node) {
  return [
    ["Why", troubleOf(node)],
    ["Scheduler's name", node.node_name !== node.host && node.node_name],
    ["State", [stateOf(node), node.service?.detail].filter(Boolean).join(": ")],
    ["Reason", reasonOf(node)],
    ["Reason before", node.reason !== reasonOf(node) && node.reason],
    ["Return check", node.return_check && [node.return_check.passed ? "passed" : node.return_check.detail, node.return_check.output].join("\n")],
    ["Reboot", node.reboot && [node.reboot.outcome, node.reboot.detail].filter(Boolean).join(": ")],
    ["Hooks", node.hooks],
  ];
}

function addHostlists(parent, nodes) {
  const [hosts, names] = [hostlistOf(nodes), fold(nodes.map((node) => node.node_name).filter(Boolean))];
  addCopyable(parent, hosts, "the hostlist");
  if (nodes.some((node) => node.node_name && node.node_name !== node.host)) {
    add(parent, "p", "As the scheduler names them:", "faint");
    addCopyable(parent, names, "the scheduler's hostlist");
  }
}

function addNextStep(parent, matter, nodes) {
  add(parent, "p", matter.next);
  if (!matter.command) return;
  addCopyable(parent, matter.command(nodes), "the command");
  if (report.narrowed) add(parent, "p", "This run was narrowed, and that command is not. It covers every job and user.");
}

/** The sheet lies over the page, so that it is on the screen wherever the node was chosen. */
function drawNodeSheet(view) {
  const sheet = byId("node");
  if (!view.node) return sheet.close();
  if (sheet.open && sheet.dataset.host === view.node) return;
  sheet.dataset.host = view.node;
  sheet.replaceChildren();
  const node = nodeByHost.get(view.node);
  const top = add(sheet, "header");
  add(top, "h2", view.node).id = "node-title";
  if (node) addTag(top, lookOf(node));
  add(top, "button", "Close").onclick = () => changeView({ node: "" });
  if (node) fillNodeSheet(sheet, node, view);
  else add(sheet, "p", "This report has no such node.");
  if (!sheet.open) sheet.showModal();
  top.lastChild.focus();
  sheet.scrollTop = 0;
}

function fillNodeSheet(sheet, node, view) {
  addFacts(sheet, [...factsOf(node), ["Outcome", explained("node", node.outcome)]]);
  for (const matter of MATTERS.filter((each) => each.has(node))) {
    const section = add(sheet, "section", "", matter.urgent ? "matter urgent" : "matter");
    add(section, "h3", `Nodes ${titleOf(matter)}`);
    addNextStep(section, matter, [node]);
  }
  const found = LISTS.filter((list) => list.heading).map((list) => [list, rowsOf(list).filter((row) => row.hosts.includes(node.host))]);
  for (const [list, rows] of found) {
    for (const { item } of rows.slice(0, MAX_IN_SHEET)) {
      add(sheet, "h3", list.heading(item));
      list.open?.(sheet, item, view);
    }
    if (rows.length > MAX_IN_SHEET) {
      addLink(add(sheet, "p"), `All ${counted(rows.length, list.noun)}`, { list: list.id, search: `node:${node.host}` });
    }
  }
  if (!found.some(([, rows]) => rows.length)) add(sheet, "p", emptySheetText(node));
  if (node.holders.length) addLink(add(sheet, "p"), "Who holds its GPUs and memory", { list: HOLDERS.id, search: `node:${node.host}` });
}

function emptySheetText(node) {
  if (node.outcome === "skipped") return "It was not contacted, because it is powered down or not responding.";
  return node.outcome === "unconfirmed" ? "What is on it is not known." : "Nothing was found on it.";
}
