// Starts the history's page. The files in _report/page/shared/ and then in page/ come before this one, by their names.

const FILTERS = ["search", "kind", "source", "gpu"];
let answer, events, hostsByName; // set once the data is unpacked

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function drawHeader() {
  const { events: count } = answer.summary.all;
  document.title = byId("title").textContent = `reaper history${answer.narrowing && ` of ${answer.narrowing}`}`;
  byId("when").textContent = `${counted(count, "event")}, ${when(answer.since)} to ${when(answer.until)}. All times are in UTC.`;
  EVENTS.ifEmpty = `This page begins at ${when(answer.since)}. To look further back, run the playbook history with a longer reaper_since.`;
  if (count === events.length) return;
  const oldest = when(events.at(-1).time);
  const until = new Date(Date.parse(events.at(-1).time) + 1000).toISOString().replace(".000", ""); // the history has fractions
  const advice = `run the playbook history with reaper_since=${answer.since} and reaper_until=${until}.`;
  const limit = add(byId("when").parentNode, "p", "", "matter urgent");
  limit.id = "limit";
  add(limit, "b", `The search covers only the newest ${number(events.length)} events, back to ${oldest}. `);
  limit.append(`For the ${number(count - events.length)} older ones, ${advice}`);
  byId("when").after(limit);
  EVENTS.ifEmpty = `Events before ${oldest} were not searched.`;
}

function drawControls() {
  const [kinds, sources] = [addMenu("kind", "Event"), addMenu("source", "Source")];
  for (const [kind, count] of Object.entries(answer.summary.all.kinds)) addChoice(kinds, kind, words(kind), count);
  for (const source of answer.sources) addChoice(sources, source, `by the ${source}`, answer.summary.sources[source]);
}

const listForFilters = () => EVENTS;
const draw = () => drawPage(currentView());

function start(data) {
  answer = data;
  events = eventsIn(data.columns);
  hostsByName = groupBy(data.summary.nodes.flatMap(({ name }) => namesOf({ host: name })), ([name]) => name);
  drawHeader();
  drawControls();
  drawOverview();
  listen();
  if (byId("search").value) changeView({ search: byId("search").value }, true); // typed while it was being unpacked
  draw();
}

byId("title").textContent = "reaper history";
byId("when").textContent = "Opening...";
unpack(JSON.parse(byId("data").textContent)).then(start, (error) => {
  byId("when").textContent = `This browser could not unpack the events (${error.message}). Use a newer one, or open history.csv.`;
});
