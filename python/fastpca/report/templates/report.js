"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const payload = JSON.parse(document.getElementById("payload").textContent);
const config = {
  displaylogo: false,
  showSendToCloud: false, // that button would upload the data
  scrollZoom: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};

/* Plots */

// Always a copy, since plotly writes to what it is given.
function unpack(value) {
  if (Array.isArray(value)) return value.map(unpack);
  if (value === null || typeof value !== "object") return value;
  if ("shared" in value) return unpack(payload.shared[value.shared]);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpack(item)]));
}

// plotly fails on a size of nothing, which is what a collapsed frame has.
const sizeOf = (plot, width = plot.clientWidth) =>
  ({ width: Math.max(width, 240), height: Math.max(plot.clientHeight, 100) });

function draw(figure, width) {
  const plot = figure.querySelector(".plot");
  const name = figure.dataset.figure;
  const choices = payload.figures[name];
  const axes = all("select", figure).map((select) => select.value).join();
  const { data, layout } = unpack(choices[axes] ?? Object.values(choices)[0]);
  Object.assign(layout, sizeOf(plot, width));
  layout.template = unpack(payload.template);
  // On a touch screen, a swipe over a plot should scroll the page.
  if (matchMedia("(pointer: coarse)").matches && !layout.scene) layout.dragmode = false;
  const toImageButtonOptions = { filename: name, format: layout.scene ? "png" : "svg" };
  return Plotly.react(plot, data, layout, { ...config, toImageButtonOptions });
}

// Labels were placed for a wide page. On a narrow one they move in from the edge, or give way.
function fitLabels(plot) {
  const left = plot.querySelector(".nsewdrag")?.getBoundingClientRect().left;
  const right = plot.querySelector("svg").getBoundingClientRect().right;
  const shown = [];
  for (const label of all(".subplot.xy .textpoint", plot)) {
    label.style.translate = "";
    const { x, y, width, height } = label.getBoundingClientRect();
    const dx = Math.min(0, right - x - width) + Math.max(0, left - x);
    const isFree = (dy) => !shown.some((other) =>
      x + dx < other.right && other.left < x + dx + width &&
      y + dy + 3 < other.bottom && other.top + 3 < y + dy + height);
    const dy = (dx ? [-10, 10] : [0]).find(isFree);
    label.style.visibility = dy === undefined ? "hidden" : "";
    if (dy === undefined) continue;
    label.style.translate = `${dx}px ${dy}px`;
    shown.push(new DOMRect(x + dx, y + dy, width, height));
  }
}

function offerAxes(figure) {
  const selects = all("select", figure);
  let previous = selects.map((select) => select.value);
  selects.forEach((select, i) => select.addEventListener("change", () => {
    const other = selects[1 - i];
    if (other.value === select.value) other.value = previous[i];
    previous = selects.map((each) => each.value);
    draw(figure);
  }));
}

function fitPlots(width) {
  for (const plot of all(".js-plotly-plot")) {
    const size = sizeOf(plot, width);
    if (plot.layout.width === size.width) continue;
    // Axes of equal units only ever widen their ranges when resized, so they start afresh.
    if (plot.layout.yaxis?.scaleanchor) draw(plot.closest("figure"), width);
    else Plotly.relayout(plot, size);
  }
}

/* Tables */

const numberIn = (cell) => parseFloat(cell.textContent.replace(/[,<>▲]/g, ""));

function wrapInButton(cell) {
  const button = document.createElement("button");
  button.append(...cell.childNodes);
  cell.append(button);
}

function makeSortable(table) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const headers = all("thead th", table);
  headers.forEach((header, column) => {
    wrapInButton(header);
    header.addEventListener("click", () => {
      const isText = column === 0 || header.textContent === "Top variables";
      const descending = header.ariaSort ? header.ariaSort === "ascending" : !isText;
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = descending ? "descending" : "ascending";
      const compare = isText
        ? (a, b) => collator.compare(a.textContent, b.textContent)
        : (a, b) => numberIn(a) - numberIn(b);
      const rows = all("tbody tr", table);
      rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
      table.tBodies[0].append(...rows);
    });
  });
}

function makeSearchable(grid) {
  const input = grid.querySelector("input");
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    const rows = all("tbody tr", grid);
    for (const row of rows) {
      const names = all("th, .flagged td:last-child", row);
      row.hidden = !names.some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
    const found = rows.filter((row) => !row.hidden).length;
    grid.querySelector("output").value = wanted && `${found} of ${rows.length}`;
  });
}

function shade(cell) {
  if (cell.closest(".loadings") && !cell.nextSibling) return; // a communality is no correlation
  const value = numberIn(cell);
  const strength = 0.42 * Math.min(1, value * value);
  cell.style.background = `rgb(${value < 0 ? "230 130 20" : "0 114 178"} / ${strength})`;
}

/* The variables behind a flagged row */

function explain(id) {
  const cause = payload.causes.find((each) => each.id === id);
  if (!cause) return;
  document.querySelector("#causes h3 span").textContent = cause.name;
  all("#causes tbody tr").forEach((row, i) => [...row.cells].forEach((cell, j) => {
    cell.textContent = cause.rows[i][j];
    if (j >= 4) cell.style.setProperty("--bar", `${Math.max(0, numberIn(cell) || 0)}%`);
  }));
  for (const row of all("[data-row]")) row.ariaCurrent = row.dataset.row === id ? "true" : null;
  const plot = document.querySelector("[data-figure=outliers] .plot");
  const flagged = plot.data[1];
  const at = flagged.ids.indexOf(id);
  Plotly.restyle(plot, { x: [[flagged.x[at]]], y: [[flagged.y[at]]] }, 2);
}

function offerExplanations() {
  const plot = document.querySelector("[data-figure=outliers] .plot");
  const ring = { size: 17, symbol: "circle-open", color: "#1f2933", line: { width: 2 } };
  Plotly.addTraces(plot, { x: [], y: [], mode: "markers", marker: ring, name: "chosen", hoverinfo: "skip" });
  const choose = (id) => {
    explain(id);
    document.getElementById("causes").scrollIntoView({ block: "nearest" });
  };
  plot.on("plotly_click", ({ points }) => points[0].curveNumber === 1 && choose(points[0].id));
  for (const row of all("[data-row]")) {
    wrapInButton(row.cells[0]);
    row.addEventListener("click", () => choose(row.dataset.row));
  }
  explain(payload.causes[0].id);
}

/* The page */

function markCurrentSection() {
  const current = all("section").findLast((each) => each.getBoundingClientRect().top < innerHeight / 3);
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${current?.id}` ? "true" : null;
}

async function start() {
  all(".sortable table").forEach(makeSortable);
  all(".searchable:has(input)").forEach(makeSearchable);
  all(".shaded td").forEach(shade);
  addEventListener("scroll", markCurrentSection, { passive: true });
  markCurrentSection();
  for (const figure of all("[data-figure]")) {
    const plot = await draw(figure);
    plot.on("plotly_afterplot", () => fitLabels(plot));
    fitLabels(plot);
    offerAxes(figure);
    await new Promise((resume) => setTimeout(resume)); // lets the page respond between plots
  }
  if (payload.causes.length) offerExplanations();
  addEventListener("resize", () => fitPlots());
  addEventListener("beforeprint", () => {
    document.body.classList.add("printing");
    fitPlots(670); // within the margins of A4 and Letter
  });
  addEventListener("afterprint", () => {
    document.body.classList.remove("printing");
    fitPlots();
  });
  document.body.dataset.ready = "";
}

start();
