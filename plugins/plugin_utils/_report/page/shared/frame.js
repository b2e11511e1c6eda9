// The controls and the tabs, and the list that they choose. A page gives FILTERS (the ids of its controls), LISTS,
// hostsByName, matchingItems(view), listForFilters(view, matching) and draw().

let totals = null; // by list, all its items

function addMenu(id, label) {
  const menu = Object.assign(document.createElement("select"), { id, autocomplete: "off" });
  menu.setAttribute("aria-label", label);
  addChoice(menu, "", `any ${label.toLowerCase()}`, true);
  byId("after-menus").before(menu);
  return menu;
}

/** An empty choice is hidden, not left out: a link to yesterday's drained nodes must show none, rather than all. */
function addChoice(parent, value, title, hasRows) {
  Object.assign(add(parent, "option", title), { value, hidden: !hasRows });
}

const valueOf = (control) => (control.type !== "checkbox" ? control.value : control.checked ? "yes" : "");

function listen() {
  let isTyping = false; // one search is one step for Back, however many keys it took
  const filter = (key, replace) => changeView({ [key]: valueOf(byId(key)), rows: "", open: "" }, replace);
  for (const key of FILTERS.filter((each) => each !== "search")) byId(key).onchange = () => filter(key);
  byId("search").onblur = () => (isTyping = false);
  byId("search").oninput = () => {
    filter("search", isTyping);
    isTyping = true;
  };
  byId("reset").onclick = () => changeView({ ...filtersOf({}), rows: "", open: "" });
  addEventListener("hashchange", () => {
    isTyping = false;
    draw();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || byId("node").open) return;
    event.preventDefault();
    byId("search").focus();
  });
}

function drawTabs(view, chosen, matching) {
  const tab = (text, target, isChosen) => {
    const link = keepFocus(addLink(byId("tabs"), text, target), `tab ${target.list}`);
    if (isChosen) link.setAttribute("aria-current", "page");
  };
  byId("tabs").replaceChildren();
  tab("Overview", {}, !chosen);
  for (const list of LISTS.filter((each) => totals.get(each).length || [LISTS[0], chosen].includes(each))) {
    tab(`${list.title} ${number(matching.get(list).length)}`, { ...filtersOf(view), list: list.id }, list === chosen);
  }
}

/** With no list chosen, a filter goes to a list that can answer it, and no filter to the overview. */
function drawPage(view) {
  totals ??= matchingItems({ search: "" });
  const isFiltered = FILTERS.some((key) => view[key].trim());
  const matching = isFiltered ? matchingItems(view) : totals;
  const list = LISTS.find((each) => each.id === view.list) || (isFiltered ? listForFilters(view, matching) : null);
  const focused = document.activeElement;
  for (const key of FILTERS.filter((each) => valueOf(byId(each)) !== view[each])) {
    byId(key)[byId(key).type === "checkbox" ? "checked" : "value"] = view[key];
  }
  drawTabs(view, list, matching);
  byId("overview").hidden = Boolean(list);
  byId("list").replaceChildren();
  if (list) drawList(list, matching.get(list), totals.get(list).length, view);
  if (!focused.isConnected || focused.closest("[hidden]")) refocus(focused.dataset.focus);
}

function addTile(parent, label, value, view) {
  const tile = view ? addLink(parent, "", view) : add(parent, "div");
  add(tile, "span", label);
  add(tile, "b", value);
}
