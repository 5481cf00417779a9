// Prompts and replies reach the page only as text nodes, never as markup.
const { filters, columns, results } = JSON.parse(document.getElementById("transcript-data").textContent);
const value = (name, row) => columns[name].values[columns[name].codes[row]];
const byId = (id) => document.getElementById(id);
const PAGE = 6;
let matching = [];

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function transcript(row) {
  const prompt = Array.from(value("prompt", row)); // offsets count code points
  const injections = value("interventions", row);
  const result = results[row];
  const outcome = typeof result === "string" ? result : "  → " + result.map(([answer, p]) => `${answer} ${p.toFixed(3)}`).join(" · ");
  const labels = filters.filter((name) => value(name, row)).map((name) => `${name} ${value(name, row)}`);
  for (const { kind, layer, dose } of injections) labels.push(`${kind} at layer ${layer}` + (dose === null ? "" : `, dose ${+dose.toPrecision(3)}`));
  const through = injections.some(({ stop }) => stop === null) && typeof result === "string";
  const text = element("pre");
  let done = 0;
  for (const [start, stop] of injections.map(({ characters }) => characters ?? [0, 0]).sort(([a], [b]) => a - b)) {
    if (stop <= done) continue;
    text.append(prompt.slice(done, start).join(""), element("mark", prompt.slice(Math.max(start, done), stop).join("")));
    done = stop;
  }
  text.append(prompt.slice(done).join(""), element("b", through ? element("mark", outcome) : outcome));
  const card = element("div", element("p", labels.join(" · ")), element("div", text));
  card.className = "transcript";
  return card;
}

function showMore(count) {
  const shown = byId("list").children.length;
  byId("list").append(...matching.slice(shown, shown + count).map(transcript));
  byId("more").hidden = shown + count >= matching.length;
}

function refresh() {
  const wanted = filters.map((name) => [name, byId(`filter-${name}`).value]).filter(([, choice]) => choice);
  const words = byId("search").value.toLowerCase();
  matching = [...results.keys()].filter(
    (row) =>
      wanted.every(([name, choice]) => value(name, row) === choice) &&
      (!words || `${value("prompt", row)}${results[row]}`.toLowerCase().includes(words)),
  );
  byId("matches").textContent = `${matching.length.toLocaleString("en")} trials`;
  byId("list").replaceChildren();
  showMore(PAGE);
}

for (const name of filters) {
  byId(`filter-${name}`).append(...columns[name].values.filter(Boolean).sort().map((choice) => new Option(choice, choice)));
}
byId("filters").addEventListener("input", refresh);
byId("more").addEventListener("click", () => showMore(4 * PAGE));
refresh();
