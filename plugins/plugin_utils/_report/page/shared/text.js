// Words, numbers and elements. Text from the cluster reaches the page only through add(), and never as markup.

const byId = (id) => document.getElementById(id);
const words = (name) => name.replaceAll("_", " ");
const natural = new Intl.Collator("en", { numeric: true }).compare;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const shellWord = (text) => (/^[\w.,=:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const number = new Intl.NumberFormat("en").format;
const jobOf = ({ job, alias }) => (alias ? `${alias} (${job})` : job);

const GLOSSARY = JSON.parse(byId("glossary").textContent);

/** Return a word with its meaning. `topic` is a part of glossary.py. */
const explained = (topic, word) => word && [words(word), GLOSSARY[topic][word]].filter(Boolean).join(": ");

function size(bytes) {
  const [unit, power] = [["TiB", 40], ["GiB", 30], ["MiB", 20], ["KiB", 10]].find(([, p]) => bytes >= 2 ** p) || ["B", 0];
  return `${(bytes / 2 ** power).toFixed(power >= 30 ? 1 : 0)} ${unit}`;
}

function age(seconds) {
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) || ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

const addTag = (parent, word) => add(parent, "span", words(word), `tag ${word}`);

/** As _holdings.py has it: `files` of the `gpus` are only known to be open. */
const gpuWords = (gpus, files) =>
  [(gpus > files || !files) && counted(gpus - files, "GPU"), files && `${counted(files, "device file")} open`].filter(Boolean).join(", ");

/** Add a list of [name, text] pairs, less those that have no text. */
function addFacts(parent, pairs) {
  const list = add(parent, "dl");
  for (const [name, text] of pairs.filter(([, each]) => each)) {
    add(list, "dt", name);
    add(list, "dd", text);
  }
}

function addCopyable(parent, text, what) {
  const box = add(parent, "div", "", "copyable");
  const code = add(box, "code", text);
  const button = add(box, "button", "Copy");
  button.setAttribute("aria-label", `Copy ${what}`);
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    let copied = true;
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // A page that is served over plain http has no navigator.clipboard.
      getSelection().selectAllChildren(code);
      copied = document.execCommand("copy");
    }
    byId("announcer").textContent = button.textContent = copied ? "Copied" : "Press Ctrl+C";
  };
}
