// The table and drawings of screen.html. Users' text enters the page only as text nodes.
"use strict";
const PAGE = 15, DRAWN = 24, SHOWN_PATHS = 5, LONGEST_LABEL = 22, GREY = "#c4c4c4";
const BASES = {
  topology: "its partners in training", student: "its sequence alone", sequence: "its sequence alone",
  estimate: "an estimate from its sequence", prior: "nothing of its own",
};
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { ids, layers, outputs } = data;

function unpack(text, Type) {
  const raw = atob(text ?? ""), bytes = new Uint8Array(raw.length);
  for (let at = 0; at < raw.length; at++) bytes[at] = raw.charCodeAt(at);
  return new Type(bytes.buffer);
}

const pairs = unpack(data.pairs, Int32Array), probability = unpack(data.probability, Float32Array);
const edges = unpack(data.edges, Int32Array), edgeLayers = unpack(data.edgeLayers, Uint8Array);
const attention = unpack(data.attention, Uint8Array);
for (const column of Object.values(data.details)) {
  column.codes = unpack(column.codes, { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[column.size]);
}
const rows = Array.from({ length: pairs.length / 2 }, (_, row) => row);
const lowerIds = ids.map((id) => id.toLowerCase());
// For each entity: from a neighbour in training to the edges between them, of which a directed pair may have two.
const neighbours = ids.map(() => new Map());
edges.forEach((end, at) => {
  const other = edges[at ^ 1];
  neighbours[end].set(other, [...(neighbours[end].get(other) ?? []), at >> 1]);
});

const queryOf = (row) => pairs[2 * row + data.incoming], partnerOf = (row) => pairs[2 * row + !data.incoming];
const detail = (name, row) => data.details[name]?.values[data.details[name].codes[row]];
const scoreOf = (row) => probability[row * outputs + data.ranked];
const layerScore = (row, layer) => probability[(row + 1) * outputs - layers.length + layer];
const byScore = (row) => [...layers.keys()].sort((a, b) => layerScore(row, b) - layerScore(row, a));
const knownAs = (row) => (detail("known", row) ? "yes" : detail("held_out", row) ? "held out" : "");
const inLayer = (edge, layer) => edgeLayers[edge * Math.ceil(layers.length / 8) + (layer >> 3)] & (128 >> (layer & 7));
const colourOf = (layer = 0) => data.colours[layer] ?? `hsl(${(layer * 137.5) % 360} 75% ${60 - (layer % 3) * 12}%)`;
const figure = (value) => (value >= 0.01 ? value.toFixed(value > 0.999 ? 5 : 3) : value.toPrecision(2));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function make(tag, attributes, ...children) {
  const drawn = ["g", "line", "path", "circle", "text", "title"].includes(tag);
  const element = drawn ? document.createElementNS($("neighbourhood").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const textCell = (...children) => make("td", { class: "text" }, ...children);
const line = ([x1, y1], [x2, y2], style) => make("line", { x1, y1, x2, y2, "stroke-width": 2, ...style });
const layerName = (layer) =>
  make("span", {}, make("span", { class: "swatch", style: `background:${colourOf(layer)}` }), layers[layer]);

function node(entity, [cx, cy], fill, r, label = { x: cx, y: cy - r - 5, "text-anchor": "middle" }) {
  const id = ids[entity], short = id.length > LONGEST_LABEL ? `${id.slice(0, LONGEST_LABEL - 1)}…` : id;
  return make("g", {}, make("title", {}, id), make("circle", { cx, cy, r, fill }), make("text", label, short));
}

let matching = rows, start = 0, chosen = 0;

// The rows of the query with that very id come first, then those with it as partner, then those with a part of it.
function search() {
  const text = $("search").value.trim().toLowerCase(), onlyNew = $("only-new").checked, groups = [[], [], []];
  const fit = lowerIds.map((id) => (id === text ? 2 : +id.includes(text)));
  for (const row of rows) {
    const query = fit[queryOf(row)], partner = fit[partnerOf(row)];
    if ((query || partner) && !(onlyNew && knownAs(row))) groups[query === 2 ? 0 : partner === 2 ? 1 : 2].push(row);
  }
  [matching, start] = [groups.flat(), 0];
  choose(matching[0] ?? chosen);
}

function choose(row) {
  chosen = row;
  showTable();
  showNeighbourhood();
  showPair();
  if (data.edges) showPaths();
}

function showTable() {
  const shown = matching.slice(start, start + PAGE).map((row) => {
    const element = make(
      "tr", { tabindex: 0, class: row === chosen ? "chosen" : "" },
      textCell(ids[queryOf(row)]), make("td", {}, detail("rank", row)), textCell(ids[partnerOf(row)]),
      make("td", {}, figure(scoreOf(row))), ...(layers.length ? [textCell(layerName(byScore(row)[0]))] : []),
      textCell(data.details.known ? knownAs(row) : "not recorded"),
    );
    element.onclick = () => choose(row);
    element.onkeydown = (event) => event.key === "Enter" && choose(row);
    return element;
  });
  $("rows").replaceChildren(...shown);
  $("count").textContent = shown.length
    ? `${start + 1} to ${start + shown.length} of ${counted(matching.length, "row")}` : "No row matches.";
  $("previous").disabled = !start;
  $("next").disabled = start + PAGE >= matching.length;
}

function showNeighbourhood() {
  const query = queryOf(chosen), first = chosen + 1 - detail("rank", chosen);
  const own = rows.slice(first, first + DRAWN).filter((row) => queryOf(row) === query);
  const angles = own.map((_, at) => (2 * Math.PI * at) / own.length);
  const places = angles.map((angle) => [270 * Math.sin(angle), -195 * Math.cos(angle)]);
  const between = [], spokes = [], partners = [];
  own.forEach((row, at) => {
    own.slice(0, at).forEach((other, before) => {
      if (neighbours[partnerOf(row)].has(partnerOf(other))) {
        between.push(line(places[at], places[before], { stroke: "#e2e2e2", "stroke-width": 1 }));
      }
    });
    const [x, y] = places[at], colour = colourOf(byScore(row)[0]), side = Math.abs(x) < 1 ? 0 : Math.sign(x);
    const style = { stroke: colour, "stroke-width": row === chosen ? 5 : 2, class: "spoke" };
    spokes.push(line([0, 0], places[at], { ...style, "stroke-dasharray": knownAs(row) ? "none" : "7 5" }));
    const label = { x: x + 13 * side, y: y + 4 + (y / 195) * (side ? 9 : 20), "text-anchor": ["end", "middle", "start"][side + 1] };
    const partner = node(partnerOf(row), places[at], colour, row === chosen ? 11 : 8, label);
    partner.setAttribute("class", "partner");
    partner.onclick = () => choose(row);
    partners.push(partner);
  });
  const centre = node(query, [0, 0], "#1c1c1c", 13, { y: -20, "text-anchor": "middle", class: "centre" });
  $("query").textContent = `Around ${ids[query]}`;
  $("neighbourhood").replaceChildren(...between, ...spokes, ...partners, centre);
  $("legend").replaceChildren(...(layers.length ? [...new Set(own.map((row) => byScore(row)[0]))].map(layerName) : []));
}

function showPair() {
  const ends = [pairs[2 * chosen], pairs[2 * chosen + 1]], [source, target] = ends.map((end) => ids[end]);
  const basis = (name) => BASES[detail(name, chosen)] ?? detail(name, chosen);
  const called = detail("layers", chosen), open = detail("open_paths", chosen);
  $("pair").textContent = `${source} ${data.directed ? "→" : "and"} ${target}: ${figure(scoreOf(chosen))}`;
  $("basis").textContent = [
    `The model judges ${source} by ${basis("source_basis")}, and ${target} by ${basis("target_basis")}.`,
    layers.length ? `Layers past their thresholds: ${called || "none"}.` : "",
    detail("known_layers", chosen) ? `Known in: ${detail("known_layers", chosen)}.` : "",
    open === undefined ? "" : `The model opens ${open.toFixed(1)} virtual paths (${detail("open_prompts", chosen)}).`,
  ].join(" ");
  if (!layers.length) return;
  const columns = [["Probability", (layer) => figure(layerScore(chosen, layer))]];
  for (const end of ends) {
    const own = [...neighbours[end].values()].flat();
    if (data.edges) columns.push([`Edges of ${ids[end]}`, (layer) => own.filter((edge) => inLayer(edge, layer)).length]);
    const weights = attention.subarray(end * layers.length, (end + 1) * layers.length);
    if (weights.some(Boolean)) columns.push([`Attention of ${ids[end]}`, (layer) => `${weights[layer]}%`]);
  }
  $("layers").replaceChildren(
    make("tr", {}, make("th", {}, "Layer"), ...columns.map(([title]) => make("th", {}, title))),
    ...byScore(chosen).slice(0, DRAWN).map((layer) =>
      make("tr", {}, textCell(layerName(layer)), ...columns.map(([, value]) => make("td", {}, value(layer))))),
  );
}

// The inner entities of each path of two and of three edges, weighted as by Kovacs et al. 2019.
function pathsBetween(from, to) {
  const short = [], long = [], inner = (entity) => entity !== from && entity !== to;
  for (const a of neighbours[from].keys()) {
    if (!inner(a)) continue;
    if (neighbours[to].has(a)) short.push([a]);
    for (const b of neighbours[a].keys()) if (inner(b) && neighbours[to].has(b)) long.push([a, b]);
  }
  const cost = (path) => path.reduce((product, entity) => product * neighbours[entity].size, 1);
  return [short, long].map((paths) => paths.sort((one, other) => cost(one) - cost(other)));
}

function showPaths() {
  const from = pairs[2 * chosen], to = pairs[2 * chosen + 1], layer = byScore(chosen)[0];
  const [short, long] = pathsBetween(from, to), shown = [...short.slice(0, 3), ...long.slice(0, SHOWN_PATHS)];
  $("path-count").textContent =
    `They have ${counted(short.length, "shared partner")} and ${counted(long.length, "path")} of length 3.`;
  const height = shown.length ? 44 * shown.length + 20 : 0, ends = [[90, height / 2 + 8], [810, height / 2 + 8]];
  const lines = [], nodes = [];
  shown.forEach((inner, at) => {
    const places = inner.map((_, step) => [inner.length === 1 ? 450 : 340 + 220 * step, 44 * at + 40]);
    const path = [from, ...inner, to], points = [ends[0], ...places, ends[1]];
    path.slice(1).forEach((entity, step) => {
      const coloured = layers.length && neighbours[entity].get(path[step]).some((edge) => inLayer(edge, layer));
      lines.push(line(points[step], points[step + 1], { stroke: coloured ? colourOf(layer) : GREY }));
    });
    nodes.push(...inner.map((entity, step) => node(entity, places[step], "#777", 6)));
  });
  if (shown.length) nodes.push(node(from, ends[0], "#1c1c1c", 11), node(to, ends[1], "#1c1c1c", 11));
  $("paths").setAttribute("viewBox", `0 0 900 ${height}`);
  $("path-drawing").hidden = !shown.length;
  $("paths").replaceChildren(...lines, ...nodes);
}

$("search").oninput = $("only-new").onchange = search;
$("previous").onclick = () => { start -= PAGE; showTable(); };
$("next").onclick = () => { start += PAGE; showTable(); };
search();
