// The model, and the pieces that several parts of the page show. Its text is never parsed as HTML.

const byId = (id) => document.getElementById(id);
const { rateName, targets, columns, nodes, table } = JSON.parse(byId("model").textContent);
const MOST_CONDITIONS = 60;
const count = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  children.forEach((child) => made.append(child));
  return made;
}

// A name that a line may break after an underscore, and so need not break within a word.
function breakable(name) {
  const parts = name.length > 24 ? name.split(/(?<=_)/) : [name];
  return element("span", "", ...parts.flatMap((part) => [part, element("wbr", "")]));
}

function labelledBar(name, length, text, colour) {
  const filled = element("span", "");
  Object.assign(filled.style, { width: `${100 * length}%`, background: colour ?? "" });
  return [breakable(name), element("div", "bar", filled), element("span", "", text)];
}

// A node's rate or mean, on its colour.
function pill({ rate: [text, background, color] }) {
  const made = element("span", "pill", text);
  Object.assign(made.style, { background, color });
  return made;
}

// What a node predicts. A class comes with the shares that it rests on.
function verdict(node) {
  if (!targets[0].classes) return node.prediction;
  return `${node.prediction} (${node.evidence})`;
}

// The node's ancestors and itself, from the root down.
function pathTo(id) {
  const path = [];
  for (let step = id; step !== undefined; step = nodes[step].parent) path.push(step);
  return path.reverse();
}

// One condition for each column on the way to a node. A very long rule is given by its end.
function conditionsOf(id) {
  const last = new Map();
  for (const step of pathTo(id).slice(1)) {
    last.set(nodes[nodes[step].parent].feature, nodes[step].condition);
  }
  const made = element("span", "", last.size ? "" : "every row");
  if (last.size > MOST_CONDITIONS) {
    made.append(element("b", "", `${count(last.size - MOST_CONDITIONS)} earlier conditions and `));
  }
  [...last.values()].slice(-MOST_CONDITIONS).forEach((condition, index) => {
    // A comparison stays with its bound.
    const text = element("bdi", "", condition.replace(/([<>]=?) /g, "$1\u00a0"));
    made.append(index ? " " : "", element("span", "clause", index ? element("b", "", "and ") : "", text));
  });
  return made;
}
