// The search box. Every list's rows are searched by one description: {hosts, job, user, pids, verdict, outcomes, kind, text}.

const FIELDS = {
  node: (row, value) => row.hosts.some((host) => hostsNamed(value).has(host)),
  job: (row, value) => `${row.job}.`.toLowerCase().startsWith(`${value}.`), // 12 is also 12.head
  user: (row, value) => row.user?.toLowerCase() === value,
  pid: (row, value) => row.pids?.includes(Number(value)),
  verdict: (row, value) => row.verdict === value,
  kind: (row, value) => row.kind === value,
  outcome: (row, value) => row.outcomes?.includes(value),
};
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

/** Return a test of a row's description. It must match every word, and be on any of the nodes that are named. */
function parseSearch(query) {
  const places = [];
  const tests = [];
  for (const token of query.toLowerCase().match(/(?:[a-z]+:)?"[^"]*"?|\S+/g) || []) {
    const word = token.replace(/^([a-z]+:)?"([^"]*)"?$/, "$1$2");
    const [, field, value] = word.match(/^([a-z]+):(.+)$/) || [];
    if (token.startsWith('"')) tests.push(contains(word));
    else if (field === "node") places.push(value);
    else if (Object.hasOwn(FIELDS, field)) tests.push((row) => value.split(",").some((each) => FIELDS[field](row, each)));
    else if (hostsNamed(word).size) places.push(word);
    else if (/^\d+(,\d+)*,?$/.test(word)) tests.push(hasNumber(atCommas(word)));
    else tests.push(contains(word));
  }
  if (places.length) tests.push((row) => places.some((each) => FIELDS.node(row, each)));
  return (row) => tests.every((test) => test(row));
}

function whyNoMatch(query) {
  const isTooLong = [...tooLong].some((each) => query.toLowerCase().includes(each));
  return isTooLong ? "A hostlist may have at most 100,000 names." : "Nothing here matches. The tabs count what does.";
}

const contains = (text) => (row) => row.text.includes(text);

/** The pid 123 is not a part of the job 41234. */
function hasNumber(numbers) {
  const pattern = new RegExp(`(^|\\D)(${numbers.join("|")})(\\D|$)`);
  return (row) => pattern.test(row.text);
}

const searchText = (...parts) => parts.flat(Infinity).filter(Boolean).join("\n").toLowerCase();
