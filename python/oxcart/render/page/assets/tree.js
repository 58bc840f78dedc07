// The collapsible tree. Only the rows in view are elements, so neither size nor depth slows it.

const ROW_HEIGHT = 28;
const INDENT = 16;
const DEEPEST_INDENT = 20;
const FIRST_ROWS = 40;
const LONGEST_BRANCH = 400;

const treeBox = byId("tree");
const drawnNodes = byId("diagram").querySelectorAll("[data-node]");
const opened = new Set();
let visible = [];
let traced = new Set();
let selected = 0;

for (const node of nodes) node.depth = node.parent === undefined ? 0 : nodes[node.parent].depth + 1;

function openTopLevels() {
  for (let level = [0], shown = 1; level.length; ) {
    const parents = level.filter((id) => nodes[id].children);
    shown += 2 * parents.length;
    if (shown > FIRST_ROWS) break;
    parents.forEach((id) => opened.add(id));
    level = parents.flatMap((id) => nodes[id].children);
  }
}

function listRows() {
  visible = [];
  for (const pending = [0]; pending.length; ) {
    const id = pending.pop();
    visible.push(id);
    const { children, rightFirst } = nodes[id];
    if (opened.has(id)) pending.push(children[1 - rightFirst], children[rightFirst]);
  }
  byId("tree-rows").style.height = `${visible.length * ROW_HEIGHT}px`;
  drawRows();
}

function drawRows() {
  const first = Math.max(0, Math.floor(treeBox.scrollTop / ROW_HEIGHT) - 5);
  const ids = visible.slice(first, first + Math.ceil(treeBox.clientHeight / ROW_HEIGHT) + 15);
  const depths = ids.map((id) => nodes[id].depth);
  const hidden = Math.max(0, Math.min(...depths, Math.max(...depths) - DEEPEST_INDENT));
  byId("tree-rows").replaceChildren(...ids.map((id, index) => treeRow(id, first + index, hidden)));
}

function treeRow(id, index, hiddenDepth) {
  const node = nodes[id];
  const indent = element("span", "indent");
  indent.style.width = `${INDENT * (node.depth - hiddenDepth)}px`;
  const row = element(
    "div",
    traced.has(id) ? "node on-path" : "node",
    indent,
    element("span", "toggle", node.children ? (opened.has(id) ? "▾" : "▸") : "•"),
    element("span", "branch", node.branch?.slice(0, LONGEST_BRANCH) ?? "all rows"),
    element("span", "prediction", node.prediction),
    element("span", "rate", pill(node)),
    element("span", "rows muted", count(node.rows)),
  );
  Object.assign(row.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
  Object.assign(row, { id: `node-${id}`, title: node.branch ?? "" });
  row.setAttribute("role", "treeitem");
  row.setAttribute("aria-level", node.depth + 1);
  row.setAttribute("aria-selected", id === selected);
  if (node.children) row.setAttribute("aria-expanded", opened.has(id));
  row.onclick = (event) => {
    if (event.target.matches(".toggle") || id === selected) setOpen(id, !opened.has(id));
    select(id);
  };
  return row;
}

function setOpen(id, open) {
  if (open && nodes[id].children) opened.add(id);
  else opened.delete(id);
}

// Marks a row's path in the outline and in the diagram.
function markPath(path) {
  traced = new Set(path);
  for (const part of drawnNodes) part.classList.toggle("traced", traced.has(Number(part.dataset.node)));
  drawRows();
}

// Opens the way to a node, scrolls to it and describes it.
function select(id) {
  selected = id;
  pathTo(id).slice(0, -1).forEach((step) => opened.add(step));
  listRows();
  const top = visible.indexOf(id) * ROW_HEIGHT;
  const highest = top + ROW_HEIGHT - treeBox.clientHeight;
  treeBox.scrollTop = Math.min(top, Math.max(treeBox.scrollTop, highest));
  treeBox.setAttribute("aria-activedescendant", `node-${id}`);
  drawRows();
  describe(id);
}

// Brings the outline into view, with this node selected.
function reveal(id) {
  select(id);
  treeBox.focus();
}

function describe(id) {
  const node = nodes[id];
  const facts = ` · depth ${count(node.depth)} · rows ${count(node.rows)}`;
  const name = element("b", "", `${node.children ? "Node" : "Leaf"} ${id}`);
  const outputs = targets.map(({ name, classes, colours }, output) => {
    const { bars, more } = node.details[output];
    const prefix = targets.length > 1 ? `${name}: ` : "";
    const parts = bars.flatMap(([code, length, text]) =>
      labelledBar(classes ? prefix + classes[code] : name, length, text, colours?.[code]),
    );
    const note = more ? [element("span", "muted note", `and ${count(more)} more`)] : [];
    return element("div", "bars", ...parts, ...note);
  });
  const heading = element("p", "", name, element("span", "muted", facts), element("br", ""), conditionsOf(id));
  byId("details").replaceChildren(heading, ...outputs);
}

function moveByKey(event) {
  const { parent } = nodes[selected];
  const index = visible.indexOf(selected);
  const toggled = () => (setOpen(selected, !opened.has(selected)), selected);
  const moves = {
    ArrowDown: () => visible[index + 1],
    ArrowUp: () => visible[index - 1],
    ArrowRight: () => (opened.has(selected) ? visible[index + 1] : toggled()),
    ArrowLeft: () => (opened.has(selected) ? toggled() : parent),
    Enter: toggled,
    Home: () => 0,
    End: () => visible.at(-1),
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  select(moves[event.key]() ?? selected);
}

function startTree() {
  treeBox.onscroll = window.onresize = drawRows;
  treeBox.onkeydown = moveByKey;
  byId("expand").onclick = () => {
    nodes.forEach((_, id) => setOpen(id, true));
    listRows();
  };
  byId("collapse").onclick = () => {
    opened.clear();
    select(0);
  };
  byId("rate-name").textContent = rateName;
  for (const part of drawnNodes) part.onclick = () => reveal(Number(part.dataset.node));
  openTopLevels();
  select(0);
}
