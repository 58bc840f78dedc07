// The model, and the pieces that several parts of the page show. Its text is never parsed as HTML.

const byId = (id) => document.getElementById(id);
const { criterion, targets, columns, nodes } = JSON.parse(byId("model").textContent);
const count = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  children.forEach((child) => made.append(child));
  return made;
}

function bar(parts) {
  const spans = parts.map(([share, colour]) => {
    const span = element("span", "");
    Object.assign(span.style, { width: `${100 * share}%`, background: colour ?? "" });
    return span;
  });
  return element("div", "bar", ...spans);
}

function labelledBar(name, share, text, colour) {
  return [element("span", "", name), bar([[share, colour]]), element("span", "", text)];
}

// Where a regression node's value lies between the tree's least and greatest.
function position(node, output) {
  const [low, high] = targets[output].range;
  return high > low ? (node.values[output] / 2 - low / 2) / (high / 2 - low / 2) : 1;
}

function distributionBar(node) {
  if (node.values) return bar([[position(node, 0)]]);
  const inClassOrder = [...node.shares[0]].sort(([a], [b]) => a - b);
  return bar(inClassOrder.map(([code, share]) => [share, targets[0].colours[code]]));
}

function verdict(node) {
  if (node.values) return node.prediction;
  return `${node.prediction} (${node.shares.map((shares) => shares[0][2]).join(", ")})`;
}

// The node's ancestors and itself, from the root down.
function pathTo(id) {
  const path = [];
  for (let step = id; step !== undefined; step = nodes[step].parent) path.push(step);
  return path.reverse();
}

// One condition for each column on the way to a node, with gaps that training never met dimmed.
function conditionsOf(id) {
  const last = new Map();
  for (const step of pathTo(id).slice(1)) {
    last.set(nodes[nodes[step].parent].feature, nodes[step].condition);
  }
  const made = element("span", "", last.size ? "" : "every row");
  [...last.values()].forEach(([test, also, trained], index) => {
    if (index) made.append(element("b", "", " and "));
    made.append(element("bdi", "", test));
    if (also) made.append(element("span", trained ? "" : "muted", ` (or ${also})`));
  });
  return made;
}
