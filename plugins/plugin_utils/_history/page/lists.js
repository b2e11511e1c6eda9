// The history's lists: the events, and the sums by user, node and period.

const when = (timestamp) => timestamp.replace("T", " ").replace("Z", "");

/** An event holds only its place in the columns, so that 100,000 are made at once. It is its own description for the search. */
class HistoryEvent {
  #text;
  constructor(place) { this.place = place; }
  get hosts() { return [this.node]; }
  get pids() { return [this.pid]; }
  get commands() { return [this.command]; }
  get text() {
    this.#text ??= [
      this.node, this.job, this.alias, this.user, this.uid, this.pid, this.kind, this.what, this.source, this.command, this.evidence,
      this.signal, this.detail, this.gpus, this.overruled && `overruled by ${this.overruled_by}: ${this.overruled}`,
    ].join("\n").toLowerCase();
    return this.#text;
  }
}

function eventsIn(columns) {
  for (const [name, { values, texts }] of Object.entries(columns)) {
    const get = texts ? function () { return texts[values[this.place]]; } : function () { return values[this.place]; };
    Object.defineProperty(HistoryEvent.prototype, name, { get });
  }
  return columns.time.values.map((_, place) => new HistoryEvent(place));
}

const actionOf = (event) => words(event.kind) + (["", "process"].includes(event.what) ? "" : ` (${event.what})`);

/** A column whose values are links to all the events that have that value. */
function searchColumn(title, field, value, className) {
  const draw = (cell, item) => value(item) && addLink(cell, value(item), { list: "events", search: termFor(field, value(item)) });
  return { ...textColumn(title, value, className), draw };
}

const EVENTS = {
  id: "events", title: "Events", noun: "event",
  key: (event) => encodeURI([event.node, event.time, event.kind, event.pid ?? event.command].join("/")),
  above(parent, items, total) {
    if (items.length < total) addCopyable(parent, fold(items.map((event) => event.node)), "the hostlist");
  },
  columns: [
    textColumn("Time", (event) => when(event.time), "time"),
    textColumn("Event", actionOf),
    searchColumn("Node", "node", (event) => event.node),
    jobColumn,
    textColumn("User", (event) => event.user),
    numberColumn("Pid", (event) => event.pid ?? 0, (pid) => pid || ""),
    textColumn("By", (event) => event.source),
    textColumn("What", (event) => event.command || event.detail, "command"),
  ],
  open: (parent, event) => addFacts(parent, [
    ["Event", explained("event", event.kind)],
    [event.what === "process" ? "Command" : "Removed", event.command],
    ["Evidence", event.evidence],
    ["Overruled", event.overruled.split(", ").map((veto) => explained("veto", veto)).join("\n")],
    ["Overruled by", event.overruled_by],
    ["Last signal", event.signal],
    ["Detail", event.detail],
    ["Age", event.age && age(event.age)],
    ["Job ended", event.since_end !== null && `${age(event.since_end)} before`],
    ["Held", [event.memory && `${size(event.memory)} of memory`, event.disk && `${size(event.disk)} of disk`].filter(Boolean).join(", ")],
    ["CPU time", event.cpu_seconds && age(event.cpu_seconds)],
    ["GPUs", event.gpus.slice(0, event.gpus_used).join(", ")],
    ["Device files open", event.gpus.slice(event.gpus_used).join(", ")],
  ]),
};

function hoursColumn(title, member) {
  const draw = (cell, total) => cell.append(`${total[`${member}_at_most`] ? "at most " : ""}${number(Math.round(total[member] * 10) / 10)}`);
  return { ...numberColumn(title, (total) => total[member]), draw };
}

const sumColumns = [
  numberColumn("Jobs", (total) => total.jobs),
  ...Object.entries({ Kills: "kill", Removals: "removal", Survivors: "survivor", Drains: "drain" })
    .map(([title, kind]) => numberColumn(title, (total) => total.kinds[kind])),
  hoursColumn("Core-hours", "core_hours"),
  hoursColumn("GPU-hours", "gpu_hours"),
  numberColumn("Memory", (total) => total.memory, size),
];
const SUMS_NOTE = "Those with the most jobs that left something come first. A search chooses the rows, but does not change their sums.";

const USERS = {
  id: "users", title: "Users", noun: "user", note: SUMS_NOTE,
  columns: [searchColumn("User", "user", (total) => total.name, "name"), ...sumColumns],
};
const NODES = {
  id: "nodes", title: "Nodes", noun: "node", note: SUMS_NOTE,
  columns: [searchColumn("Node", "node", (total) => total.name, "name"), ...sumColumns],
};
const PERIODS = {
  id: "periods", title: "Periods", noun: "period",
  note: "The figures of the trends, newest first. A search does not change them.",
  get columns() {
    const figures = chartsOf(answer.summary.trend).map(({ title, value, show }) => numberColumn(title, value, show));
    return [textColumn("From", periodOf, "name"), ...figures];
  },
};
const LISTS = [EVENTS, USERS, NODES, PERIODS];

/** Return, by list, the items that a view's filters leave. A user or a node matches by its events, or by its name. */
function matchingItems(view) {
  const isSought = parseSearch(view.search);
  const matches = (row) =>
    (!view.kind || row.kind === view.kind) && (!view.source || row.source === view.source) && (!view.gpu || row.gpus?.length) && isSought(row);
  const found = events.filter(matches);
  const sums = (all, member, describe) => {
    const names = new Set(found.map((event) => event[member]));
    return all.filter(({ name }) => names.has(name) || matches({ hosts: [], text: name.toLowerCase(), ...describe(name) }));
  };
  return new Map([
    [EVENTS, found],
    [USERS, sums(answer.summary.users, "user", (user) => ({ user }))],
    [NODES, sums(answer.summary.nodes, "node", (host) => ({ hosts: [host] }))],
    [PERIODS, [...answer.summary.trend].reverse()],
  ]);
}
