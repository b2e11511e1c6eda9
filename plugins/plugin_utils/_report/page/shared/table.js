// Draws a list as a table that sorts, grows and opens. On a narrow screen, page.css turns each row into a card.

const FIRST_ROWS = 100;
const MORE_ROWS = 500;

const textColumn = (title, value, className = "") => ({ title, value, className });
const numberColumn = (title, value, show = number) => ({ title, value, show, className: "number" });
const jobColumn = textColumn("Job", (item) => jobOf(item), "job");
const tagColumn = (title, value, order) => ({ title, value, order, draw: (cell, item) => addTag(cell, value(item)) });

function drawList(list, items, total, view) {
  const parent = byId("list");
  const shown = Math.min(Math.max(parseInt(view.rows) || 0, FIRST_ROWS), items.length);
  const count = items.length === total ? counted(total, list.noun) : `${number(items.length)} of ${counted(total, list.noun)}`;
  byId("announcer").textContent = add(parent, "h2", count).textContent;
  if (!items.length) return add(parent, "p", [total ? whyNoMatch(view.search) : "There are none.", list.ifEmpty].filter(Boolean).join(" "));
  if (list.note) add(parent, "p", list.note);
  list.above?.(parent, items, total);
  const table = add(parent, "table");
  drawHead(table, list, view);
  const body = add(table, "tbody");
  for (const [place, item] of sorted(list, items, view.sort).slice(0, shown).entries()) drawRow(body, list, item, place, view);
  if (shown === items.length) return;
  const more = add(parent, "button", `Show more: ${number(items.length - shown)} are not shown`, "more");
  more.onclick = () => {
    changeView({ rows: shown + MORE_ROWS }, true);
    refocus(`${list.id} ${shown} 0`);
  };
}

/** `sort` is a column's title, after a minus sign for descending order. */
function sorted(list, items, sort) {
  const column = list.columns.find((each) => each.title === sort.replace(/^-/, ""));
  if (!column) return items;
  const order = column.order?.();
  const compare = column.show ? (a, b) => a - b : order ? (a, b) => order.indexOf(a) - order.indexOf(b) : natural;
  const sign = sort.startsWith("-") ? -1 : 1;
  const groups = groupBy(items, column.value); // many rows have few values, and comparing texts is slow
  return [...groups.keys()].sort((a, b) => sign * compare(a, b)).flatMap((value) => groups.get(value));
}

function drawHead(table, list, view) {
  const row = add(add(table, "thead"), "tr");
  for (const { title, show } of list.columns) {
    const cell = add(row, "th", "", show ? "number" : "");
    const [first, second] = show ? [`-${title}`, title] : [title, `-${title}`];
    if ([first, second].includes(view.sort)) cell.setAttribute("aria-sort", view.sort === title ? "ascending" : "descending");
    keepFocus(add(cell, "button", title), `sort ${title}`).onclick = () => changeView({ sort: view.sort === first ? second : first });
  }
  if (list.open) add(add(row, "th"), "span", "Evidence", "unseen");
}

function drawRow(body, list, item, place, view) {
  const row = add(body, "tr", "", "item");
  for (const column of list.columns) {
    const value = column.value(item);
    const cell = add(row, "td", column.draw ? "" : column.show ? column.show(value) : value, column.className);
    cell.dataset.title = column.title;
    column.draw?.(cell, item, view);
  }
  if (list.open) addOpener(row, list, item, view);
  row.querySelectorAll("a, button").forEach((control, nth) => keepFocus(control, `${list.id} ${place} ${nth}`));
}

function addOpener(row, list, item, view) {
  const [key, open] = [list.key(item), view.open.split(" ").filter(Boolean)];
  const button = add(add(row, "td", "", "opener"), "button", "Evidence");
  button.setAttribute("aria-expanded", open.includes(key));
  row.classList.add("opens");
  row.onclick = (event) => {
    const isSelecting = event.target !== button && !getSelection().isCollapsed;
    if (event.target.closest("a") || isSelecting) return;
    changeView({ open: (open.includes(key) ? open.filter((each) => each !== key) : [...open, key]).join(" ") }, true);
  };
  if (!open.includes(key)) return;
  const cell = add(add(row.parentNode, "tr", "", "evidence"), "td");
  cell.colSpan = row.cells.length;
  list.open(cell, item, view);
}
