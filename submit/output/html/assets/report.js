
const CARDS = 6;
const VIEWS = {
  all: () => true,
  kernels: (row) => row.kernel,
  flagged: (row) => row.flag || VIEWS.regressed(row),
  regressed: (row) => row.finding?.outcome === "regressed",
  failed: (row) => row.flag === "failed",
  unlaunchable: (row) => row.flag === "unlaunchable",
  spills: (row) => row.flag === "spills",
  scratch: (row) => row.scratch || row.dynamic_stack,
  limited: (row) => row.flag === "limited",
  wins: (row) => row.win,
};
const SELECTION = ["module", "function", "gpu", "strategy"];
const byId = (id) => document.getElementById(id);

function readData() {
  const { fields, rows, commands } = JSON.parse(byId("data").textContent);
  const named = rows.map((values, rank) => {
    const row = { rank };
    fields.forEach((field, index) => (row[field] = values[index]));
    return row;
  });
  return { rows: named, commands };
}

function columnsFor(rows) {
  // A column is as wide as its title and its longest figure, so that none is cut.
  const fits = (title, longest) => `${Math.ceil(Math.max(10 * title.length + 4, 8.4 * longest)) + 14}px`;
  const most = (key) => rows.reduce((found, row) => Math.max(found, key(row) ?? 0), 0);
  const word = (title, meaning, field) => {
    const width = fits(title, 0.9 * most((row) => row[field].length));
    return { title, meaning, width, className: "", key: (row) => row[field], show: (row) => row[field] };
  };
  const name = (title, meaning, field, width, className) => {
    const key = (row) => row[field].toLowerCase();
    return { title, meaning, width, className: "", key, show: (row) => bothEnds(row[field], className) };
  };
  const number = (title, meaning, key, show, longest = grouped(most(key)).length + 1) =>
    ({ title, meaning, width: fits(title, longest), className: "number", key, show });
  const count = (title, meaning, field, estimated) =>
    most((row) => row[field]) && number(title, meaning, (row) => row[field], (row) => figure(row, field, estimated));
  const waves = (row) =>
    element("span", row.win && !row.is_llvms ? "good" : "", row.waves ? `${figure(row, "waves")} of ${row.ceiling}` : "");
  const times = [["Cached", "hit the cache"], ["Memory", "go to memory"]].map(([title, where], at) => {
    const change = (row) => row.changes[at] ?? null;
    return rows.some((row) => row.changes.length)
      ? number(title, `The change in modelled time from LLVM's schedule to ours, if loads ${where}`, change, (row) => percent(change(row)), 7)
      : count(title, `Modelled clocks for each wave, if loads ${where}`, title.toLowerCase(), true);
  });
  const flag = "What needs attention most, or that our schedule is better than LLVM's";
  return [
    { title: "Flag", meaning: flag, width: "98px", className: "", key: (row) => row.rank, show: badge },
    name("Function", "Its name, without parameters", "name", "minmax(200px, 3fr)", "name"),
    name("Module", "The file that it is in", "module", "minmax(130px, 2fr)", "muted"),
    word("GPU", "The GPU that it is compiled for", "mcpu"),
    rows.some((row) => row.strategy !== rows[0].strategy) && word("Strategy", "How it was scheduled", "strategy"),
    number("Waves", "Waves on each SIMD, of the most that its work-group size and LDS allow", (row) => row.waves, waves, 8),
    count("LLVM", "The waves of LLVM's own schedule", "llvm_waves", false),
    count("Ours", "The waves of our schedule, where the row is of LLVM's", "our_waves", false),
    word("Limit", "What keeps it from more waves", "limit"),
    count("VGPRs", "Vector registers", "vgpr"),
    count("AGPRs", "Accumulation registers", "agpr"),
    count("SGPRs", "Scalar registers", "sgpr"),
    count("Spills", "VGPRs that are spilled; as an estimate, those over the budget", "spills"),
    count("S-spills", "SGPRs that are spilled", "sgpr_spills"),
    rows.some(VIEWS.scratch) && number("Scratch", "Bytes for each lane; + marks a dynamic stack", (row) => row.scratch, scratch),
    count("LDS", "Bytes for each work-group", "lds", false),
    ...times,
  ].filter(Boolean);
}

function searchText(row) {
  const { name, signature, symbol, module, mcpu, strategy, limit } = row;
  return (row.text ??= [name, signature, symbol, module, mcpu, strategy, limit].join("\n").toLowerCase());
}

function showFlagged(rows) {
  const functions = new Map();
  for (const row of rows.filter(VIEWS.flagged)) {
    const key = [row.module, row.symbol || row.name, row.mcpu].join("\n");
    if (!functions.has(key)) functions.set(key, row);
  }
  byId("cards").append(...[...functions.values()].slice(0, CARDS).map((row) => card(row)));
  byId("flagged").hidden = functions.size === 0;
  byId("more").hidden = functions.size <= CARDS;
  byId("more").firstChild.textContent = `and ${grouped(functions.size - CARDS)} more`;
}

function selectedBy(state, rows) {
  if (!state.has("function")) return null;
  const [module, symbol, gpu, strategy] = SELECTION.map((key) => state.get(key));
  const same = rows.filter((row) => (row.symbol || row.name) === symbol && row.mcpu === gpu);
  const here = same.filter((row) => row.module === module);
  return here.find((row) => row.strategy === strategy) ?? here[0] ?? same[0] ?? null;
}

// The address holds the whole state, so links, reload and Back all go through `render`.
function main() {
  const { rows, commands } = readData();
  const columns = columnsFor(rows);
  const state = () => new URLSearchParams(location.hash.slice(1));
  let filtered = null;

  function render() {
    const now = state();
    const [search, view] = [now.get("q") ?? "", Object.hasOwn(VIEWS, now.get("show")) ? now.get("show") : "all"];
    [byId("search").value, byId("show").value] = [search, view];
    table.sort(now.get("sort") ?? "");
    if (filtered !== `${view} ${search}`) {
      filtered = `${view} ${search}`;
      const words = search.toLowerCase().split(/\s+/).filter(Boolean);
      table.filter((row) => VIEWS[view](row) && words.every((word) => searchText(row).includes(word)));
    }
    byId("count").value = `${grouped(table.shown.length)} of ${grouped(rows.length)} rows`;
    const row = selectedBy(now, table.shown) ?? (now.has("function") ? table.shown[0] : null);
    table.select(row ?? null);
    byId("details").replaceChildren(row ? details(row, commands) : "");
  }

  function change(values, how = "pushState") {
    const next = state();
    for (const [key, value] of new URLSearchParams(values)) value ? next.set(key, value) : next.delete(key);
    history[how](null, "", `#${next}`);
    render();
  }

  function arrive() {
    render();
    if (location.hash.length > 1) byId(table.selected ? "details" : "search").scrollIntoView();
  }

  const table = new Table(byId("table"), columns, rows, {
    sort: (order) => change({ sort: order }),
    step: (row) => change(address(row), "replaceState"),
    click: (row) => {
      change(address(row));
      byId("details").scrollIntoView({ block: "nearest" });
    },
  });
  showFlagged(rows);
  const meanings = columns.flatMap(({ title, meaning }) => [element("dt", "", title), element("dd", "", meaning)]);
  byId("columns").lastChild.append(...meanings);
  byId("search").addEventListener("input", () => change({ q: byId("search").value }, "replaceState"));
  byId("show").addEventListener("change", () => change({ show: byId("show").value }));
  addEventListener("hashchange", arrive);
  arrive();
}

main();
