// Hostlists such as n[01-04],gpu7, read and written as _hostlist.py does.

const MAX_NAMES = 100000;
const tooLong = new Set(); // the hostlists that held more

/** Split at the commas that are outside brackets. */
const atCommas = (text) => text.match(/(?:\[[^[\]]*\]|[^,])+/g) || [];

/** Return the names, or none if this is no hostlist or holds more than MAX_NAMES. */
function expand(hostlist) {
  let all = [];
  for (const expression of atCommas(hostlist)) {
    let names = [""];
    for (const [place, part] of expression.split(/\[([^[\]]*)\]/).entries()) {
      const endings = place % 2 ? numbersIn(part) : [part];
      if (all.length + names.length * endings.length > MAX_NAMES) {
        tooLong.add(hostlist);
        return [];
      }
      names = names.flatMap((name) => endings.map((ending) => name + ending));
    }
    all = all.concat(names);
  }
  return all;
}

function numbersIn(ranges) {
  const numbers = [];
  for (const range of ranges.split(",")) {
    const [, low, high = low] = range.match(/^(\d{1,15})(?:-(\d{1,15}))?$/) || [];
    if (!low) return [];
    if (numbers.length + (high - low) >= MAX_NAMES) return new Array(MAX_NAMES + 1);
    for (let each = Number(low); each <= Number(high); each++) numbers.push(String(each).padStart(low.length, "0"));
  }
  return numbers;
}

function fold(names) {
  const split = [...new Set(names)].sort(natural).map((name) => name.match(/^(.*?)(\d{1,15})(\D*)$/) || [name]);
  const groups = groupBy(split, ([name, prefix, digits, suffix]) => (digits ? `${prefix}[]${suffix}` : name));
  return [...groups.values()].map(foldGroup).join(",");
}

function foldGroup(group) {
  const [name, prefix, , suffix] = group[0];
  if (group.length === 1) return name;
  const ranges = [];
  for (const [, , digits] of group) {
    const last = ranges.at(-1);
    if (last && digits === String(Number(last.high) + 1).padStart(last.low.length, "0")) last.high = digits;
    else ranges.push({ low: digits, high: digits });
  }
  return `${prefix}[${ranges.map(({ low, high }) => (low === high ? low : `${low}-${high}`))}]${suffix}`;
}
