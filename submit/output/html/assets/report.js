
const CARDS = 6;
const FLAGS = { failed: "failed", unlaunchable: "no launch", spills: "spills", scratch: "scratch", limited: "registers" };
const VIEWS = {
  all: () => true,
  kernels: (row) => row.kernel,
  flagged: (row) => row.flag,
  failed: (row) => row.flag === "failed",
  spills: (row) => row.flag === "spills",
  unlaunchable: (row) => row.flag === "unlaunchable",
  scratch: (row) => row.scratch || row.dynamic_stack,
  limited: (row) => row.flag === "limited",
  wins: (row) => row.win,
};
const byId = (id) => document.getElementById(id);
const grouped = new Intl.NumberFormat("en").format;

function readRows() {
  const { fields, rows } = JSON.parse(byId("data").textContent);
  return rows.map((values, rank) => {
    const row = { rank };
    fields.forEach((field, index) => (row[field] = values[index]));
    return row;
  });
}

function figure(row, field, estimated = row.estimated) {
  if (row[field] === null) return "";
  return (estimated && row[field] ? "~" : "") + grouped(row[field]);
}

function scratch(row) {
  return figure(row, "scratch") + (row.dynamic_stack ? "+" : "");
}

function percent(change) {
  const rounded = Math.round(100 * change);
  return rounded ? `${rounded > 0 ? "+" : "−"}${Math.abs(rounded)}%` : "";
}

function badge(row) {
  if (row.flag) return element("span", `badge ${row.flag}`, FLAGS[row.flag]);
  return row.win ? element("span", "badge win", "better") : "";
}

function columnsFor(rows) {
  const text = (title, field, width, className = "") => {
    const key = (row) => row[field].toLowerCase();
    return { title, width, className, key, show: (row) => row[field] };
  };
  const number = (title, key, show, width = "72px") => ({ title, width, className: "number", key, show });
  const count = (title, field, estimated, width) =>
    number(title, (row) => row[field], (row) => figure(row, field, estimated), width);
  const waves = (row) =>
    element("span", row.win ? "good" : "", row.waves ? `${figure(row, "waves")} of ${row.ceiling}` : "");
  return [
    { title: "Flag", width: "98px", className: "", key: (row) => row.rank, show: badge },
    text("Function", "name", "minmax(0, 3fr)", "name"),
    text("Module", "module", "minmax(0, 2fr)", "muted"),
    text("GPU", "mcpu", "76px"),
    rows.some((row) => row.strategy !== rows[0].strategy) && text("Strategy", "strategy", "126px"),
    number("Waves", (row) => row.waves, waves, "82px"),
    rows.some((row) => row.llvm_waves) && count("LLVM", "llvm_waves", false, "66px"),
    text("Limit", "limit", "96px", "after-number"),
    count("VGPRs", "vgpr"),
    count("AGPRs", "agpr"),
    count("SGPRs", "sgpr"),
    count("Spills", "spills", undefined, "66px"),
    rows.some((row) => row.sgpr_spills) && count("S-spills", "sgpr_spills"),
    rows.some(VIEWS.scratch) && number("Scratch", (row) => row.scratch, scratch),
    count("LDS", "lds", false, "66px"),
    ...["Cached", "Memory"].map((title, at) => {
      const change = (row) => row.changes[at] ?? null;
      if (rows.every((row) => row.cached === null)) return null;
      return rows.some((row) => row.changes.length)
        ? number(title, change, (row) => percent(change(row)), "84px")
        : count(title, title.toLowerCase(), true, "84px");
    }),
  ].filter(Boolean);
}

function summary(row) {
  const parts = [
    row.waves && `${figure(row, "waves")} of ${row.ceiling} waves`,
    row.llvm_waves && `LLVM ${row.llvm_waves}`,
    row.vgpr && `${figure(row, "vgpr")} VGPRs`,
    row.agpr && `${figure(row, "agpr")} AGPRs`,
    row.spills && `${figure(row, "spills")} spilled`,
    row.sgpr_spills && `${row.sgpr_spills} SGPRs spilled`,
    ...row.causes,
  ];
  return parts.filter(Boolean).join(" · ");
}

function time(row) {
  if (row.cached === null) return "";
  const [cached, memory] = row.changes.map((change) => ` (${percent(change) || "as"} LLVM's)`.replace("% ", "% from "));
  return `modelled clocks: ${grouped(row.cached)} cached${cached ?? ""}, ${grouped(row.memory)} from memory${memory ?? ""}`;
}

function facts(row) {
  const list = element("dl", "facts");
  const entries = [
    ["Signature", row.signature],
    ["Symbol", row.symbol],
    ["Limited by", row.limit],
    ["Time bound by", row.bound],
    ["Budget", row.curve && `${row.curve.budget} vector registers`],
    ["Scratch", VIEWS.scratch(row) && `${scratch(row)} bytes`],
    ...row.notes.map((note) => [row.flag === "failed" ? "Error" : "Note", note]),
  ];
  for (const [label, value] of entries) {
    if (value) list.append(element("dt", "", label), element("dd", "", value));
  }
  return list;
}

function card(row, ...more) {
  const words = element(
    "div",
    "",
    element("h3", "", element("span", "name", row.name), badge(row)),
    element("p", "muted", [row.module, row.mcpu, row.strategy].join(" · ")),
    element("p", "", summary(row)),
    element("p", "muted", time(row)),
    ...more,
  );
  return element("article", "card", words, row.curve ? drawCurve(row.curve) : "");
}

function showDetails(row) {
  const details = card(row, facts(row));
  if (row.by_waves.length > 1) details.append(drawTimes(row.by_waves, row.waves));
  byId("details").replaceChildren(details);
  byId("details").scrollIntoView({ block: "nearest" });
}

function searchText(row) {
  const { name, signature, symbol, module, mcpu, strategy, limit } = row;
  return (row.text ??= [name, signature, symbol, module, mcpu, strategy, limit].join("\n").toLowerCase());
}

function main() {
  const rows = readRows();
  const flagged = rows.filter((row) => row.flag && row.curve).slice(0, CARDS);
  byId("cards").append(...flagged.map((row) => card(row)));
  byId("flagged").hidden = flagged.length === 0;

  const table = new Table(byId("table"), columnsFor(rows), rows, showDetails);
  const applyFilter = () => {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const inView = VIEWS[byId("show").value];
    table.filter((row) => inView(row) && words.every((word) => searchText(row).includes(word)));
    byId("count").value = `${grouped(table.shown.length)} of ${grouped(rows.length)} rows`;
  };
  byId("search").addEventListener("input", applyFilter);
  byId("show").addEventListener("change", applyFilter);
  applyFilter();
}

main();
