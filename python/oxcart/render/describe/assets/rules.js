// The table of rules, largest leaf first, a batch at a time.

const RULES_AT_ONCE = 50;

const leaves = [...nodes.keys()].filter((id) => !nodes[id].children);
leaves.sort((a, b) => nodes[b].rows - nodes[a].rows);
let matching = leaves;

function ruleRow(id) {
  const link = element("button", "", `${id}`);
  link.title = "Show in the tree";
  link.onclick = () => {
    select(id);
    treeBox.focus();
  };
  const cells = [link, conditionsOf(id), verdict(nodes[id]), count(nodes[id].rows)];
  return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

function showMoreRules() {
  const table = byId("rules");
  const from = table.rows.length;
  table.append(...matching.slice(from, from + RULES_AT_ONCE).map(ruleRow));
  byId("rule-count").textContent = `${count(table.rows.length)} of ${count(matching.length)}`;
  byId("more").hidden = table.rows.length === matching.length;
}

function filterRules() {
  const wanted = byId("search").value.trim().toLowerCase();
  const mentions = (text) => text.toLowerCase().includes(wanted);
  // For each node, the columns whose merged condition has the text. Parents come first.
  const found = [[]];
  nodes.slice(1).forEach(({ parent, condition }) => {
    const { feature } = nodes[parent];
    const others = found[parent].filter((other) => other !== feature);
    found.push(wanted && mentions(condition[0]) ? [...others, feature] : others);
  });
  matching = leaves.filter((id) => found[id].length || mentions(nodes[id].prediction));
  byId("rules").replaceChildren();
  showMoreRules();
}

function startRules() {
  byId("search").oninput = filterRules;
  byId("more").onclick = showMoreRules;
  showMoreRules();
}
