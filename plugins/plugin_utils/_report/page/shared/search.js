// The search box. Every list's rows are searched by one description, of which only `hosts` and `text` must be there:
// {hosts, job, alias, user, uid, pids, verdict, outcomes, kind, commands, time, hasGpu, text}.

const FIELDS = {
  node: (value) => (row) => row.hosts.some((host) => hostsNamed(value).has(host)),
  job: isJob,
  user: (value) => (row) => row.user?.toLowerCase() === value || String(row.uid) === value,
  pid: (value) => (row) => row.pids?.includes(Number(value)),
  command: (value) => (row) => row.commands?.some((each) => each.toLowerCase().includes(value)),
  verdict: (value) => (row) => row.verdict === value,
  kind: (value) => (row) => row.kind === value,
  outcome: (value) => (row) => row.outcomes?.includes(value),
};
// As schedulers, logs and people write them.
const SPELLINGS = {
  job: "(?:slurm_|pbs_|array_?|het_?)?job(?:[ _]?id|s)?",
  user: "user(?:[ _]?id|_?name|s)?|uid|owner",
  pid: "pids?",
  node: "node(?:_?name|list|s)?|host",
  command: "command|cmd",
};
const NAMES = Object.keys(FIELDS).map((field) => SPELLINGS[field] || field).join("|");
const TERM = new RegExp(`"([^"]*)"?|(${NAMES})(\\s*[:=]\\s*|\\s+#?)(?:"([^"]*)"?|((?:\\S*,\\s+(?=\\d))*\\S+))|\\S+`, "g");
const TASK = /^\d+((_\d+|_\[[\d,-]+\]|\+\d+|\[\d*\])(\.[\w.-]+)?|\.[a-z][\w.-]*)$/; // 7_2, 7_[1-3], 7+1, 7[2] or 7.head
const namedHosts = new Map();

/** Return [name, host] for the inventory's name of a node and the scheduler's, with and without a domain. */
function namesOf(node) {
  const names = [node.host, node.node_name].filter(Boolean).map((name) => name.toLowerCase());
  return names.flatMap((name) => [name, name.replace(/^([a-z][^.]*)\..*/, "$1")]).map((name) => [name, node.host]);
}

function hostsNamed(hostlist) {
  if (!namedHosts.has(hostlist)) {
    const found = expand(hostlist.toLowerCase()).flatMap((name) => hostsByName.get(name) || []);
    namedHosts.set(hostlist, new Set(found.map(([, host]) => host)));
  }
  return namedHosts.get(hostlist);
}

/** 12 is also 12.head and 12.batch, and stands for its tasks and parts: 12_1, 12[1] and 12+1. */
function isJob(value) {
  const [sought, server] = atFirstDot(value.replace("[]", ""));
  const names = new Set(sought.includes("_[") ? expand(sought) : [sought]);
  // Without the scheduler's word, a part of a heterogeneous job has only its leader's id, or its own, which follows that.
  const [, leader, offset] = sought.match(/^(\d+)\+(\d+)$/) || [];
  const unnamed = leader ? [leader, String(Number(leader) + Number(offset))] : [];
  return ({ job, alias }) => {
    if (!job) return false;
    const [id, own] = atFirstDot(job.toLowerCase());
    if (!own.startsWith(server) && !server.startsWith(own)) return false;
    return names.has(id) || names.has(alias) || names.has((alias || id).split(/[_+[]/, 1)[0]) || (!alias && unnamed.includes(id));
  };
}

function atFirstDot(id) {
  const dot = id.indexOf(".");
  return dot < 0 ? [id, ""] : [id.slice(0, dot), `${id.slice(dot + 1)}.`];
}

/** Return the query's terms. Each has its `text`, and may be a `phrase`, or have a `field` with its `values`. */
function termsOf(query) {
  const plain = query.toLowerCase().replace(/arrayjobid=(\d+)\s+arraytaskid=(\d+)/g, "job:$1_$2").replace(/hetjobid=(\d+)\s+hetjoboffset=(\d+)/g, "job:$1+$2");
  return [...plain.matchAll(TERM)].map(([text, phrase, name, separator, quoted, bare]) => {
    if (phrase !== undefined) return { text: phrase, phrase: true };
    if (!name) return { text };
    const field = Object.keys(FIELDS).find((each) => new RegExp(`^(?:${SPELLINGS[each] || each})$`).test(name));
    // Slurm writes alice(1001) and 4711_2(4713).
    const values = quoted === undefined ? atCommas(bare).map((each) => each.trim().replace(/(?<=.)(\(\d*\)?)?[:;]?$/, "")) : [quoted];
    // "no job here" is a sentence, and "job 7" is not.
    return { text, field, values, mayBeWords: !separator.includes(":") && !/^\d/.test(values[0]) };
  });
}

/** Return a test of a row's description. It must match every term, and be on any of the nodes that are named. */
function parseSearch(query) {
  const places = [];
  const tests = [];
  for (const { text, phrase, field, values, mayBeWords } of termsOf(query)) {
    if (phrase) tests.push(contains(text));
    else if (field === "node" && (!mayBeWords || hostsNamed(values.join()).size)) places.push(FIELDS.node(values.join()));
    else if (field) tests.push(anyOf([...values.map(FIELDS[field]), ...(mayBeWords ? [contains(text)] : [])]));
    else if (hostsNamed(text).size) places.push(FIELDS.node(text));
    else if (/^\d{4}-\d\d(-\d\d)?$/.test(text)) tests.push(anyOf([(row) => row.time?.startsWith(text), contains(text)]));
    else if (/^\d+(,\d+)*,?$/.test(text)) tests.push(hasWhole(atCommas(text)));
    else if (TASK.test(text)) tests.push(anyOf([isJob(text), hasWhole([text])]));
    else tests.push(contains(text));
  }
  if (places.length) tests.unshift(anyOf(places));
  return (row) => tests.every((test) => test(row));
}

/** Return the numbers in a query that may be pids. */
function soughtPids(query) {
  const numbers = termsOf(query).flatMap(({ text, field, values }) => (field === "pid" ? values : field ? [] : atCommas(text)));
  return new Set(numbers.map((each) => Number(each.replace(/^\D.*\[(\d+)\]$/, "$1"))));
}

function whyNoMatch(query) {
  const isTooLong = [...tooLong].some((each) => query.toLowerCase().includes(each));
  return isTooLong ? "A hostlist may have at most 100,000 names." : "Nothing here matches. The tabs count what does.";
}

const termFor = (field, value) => `${field}:${/[\s,(]/.test(value) ? `"${value}"` : value}`;
const anyOf = (tests) => (row) => tests.some((test) => test(row));
const contains = (text) => (row) => row.text.includes(text);

/** The pid 123 is not a part of the job 41234, nor the task 7_2 of 7_20. */
function hasWhole(numbers) {
  const pattern = new RegExp(`(?<!\\d)(${numbers.map((each) => each.replace(/[.+[\]]/g, "\\$&")).join("|")})(?!\\d)`);
  return (row) => pattern.test(row.text);
}

const searchText = (...parts) => parts.flat(Infinity).filter(Boolean).join("\n").toLowerCase();
