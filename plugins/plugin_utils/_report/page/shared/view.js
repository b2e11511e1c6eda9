// The view lives in the address, after the #, and nowhere else. So reload, Back, Forward and links all show the same.

const viewKeys = () => ["list", ...FILTERS, "sort", "rows", "open", "node"];
const filtersOf = (view) => Object.fromEntries(FILTERS.map((key) => [key, view[key]]));

function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries(viewKeys().map((key) => [key, given.get(key) || ""]));
  // A link may be older than the page, and name a choice that this one lacks.
  for (const key of FILTERS.filter((each) => byId(each).options)) {
    if (![...byId(key).options].some((option) => option.value === view[key])) view[key] = "";
  }
  return view;
}

const addressOf = (view) => `#${new URLSearchParams(viewKeys().filter((key) => view[key]).map((key) => [key, view[key]]))}`;

/** With `replace`, the change is too small to be a step of its own for Back. */
function changeView(changes, replace = false) {
  const address = addressOf({ ...currentView(), ...changes });
  if (address === addressOf(currentView())) return;
  if (replace) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  draw();
}

/** Add a link to a whole view. */
function addLink(parent, text, view, className = "") {
  const link = add(parent, "a", text, className);
  link.href = addressOf(view);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for another tab or window
    event.preventDefault();
    changeView(Object.fromEntries(viewKeys().map((key) => [key, view[key]])));
    if (!view.node) scrollTo(0, 0);
  };
  return link;
}

/** Mark a control that is drawn anew with each view, so that it keeps the keyboard's focus. */
function keepFocus(element, key) {
  element.dataset.focus = key;
  return element;
}

function refocus(key) {
  const control = [...document.querySelectorAll("[data-focus]")].find((each) => each.dataset.focus === key);
  (control || byId("main")).focus({ preventScroll: true });
}
