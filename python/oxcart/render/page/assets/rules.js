// The leaf table, from the highest rate to the lowest, a batch at a time.

// A long table starts short, so that it does not bury the rest of the page.
const RULES_AT_ONCE = table.order.length > 50 ? 20 : 50;
const MOST_PRINTED_RULES = 1000;

const placeOf = new Map(table.order.map((id, place) => [id, place]));
const shifted = new Set(table.shifted);
const figureColumns = table.groups.flatMap(([title, group]) =>
  group.map(([heading, cells], index) => ({
    heading,
    cells,
    className: title && !index ? "first" : "",
    isRate: title === "Training rows" && heading === rateName,
  })),
);
let matching = table.order;

function leafHeadings() {
  const spanning = (title, colSpan) =>
    Object.assign(element("th", title ? "first" : "", title), { colSpan });
  const titles = table.groups.map(([title, group]) => spanning(title, group.length));
  const headings = figureColumns.map(({ heading, className }) => element("th", className, heading.replace("% ", "%\u00a0")));
  return [
    element("tr", "", spanning("", 2), ...titles),
    element("tr", "", element("th", "", "leaf"), element("th", "rule", "rule"), ...headings),
  ];
}

function ruleRow(id) {
  const link = element("button", "", `${id}`);
  link.title = "Show in the outline";
  link.onclick = () => reveal(id);
  const figures = figureColumns.map(({ cells, className, isRate }) =>
    element("td", className, isRate ? pill(nodes[id]) : cells[placeOf.get(id)]),
  );
  const rule = element("td", "rule", conditionsOf(id));
  return element("tr", shifted.has(id) ? "shifted" : "", element("td", "", link), rule, ...figures);
}

function showMoreRules(more = RULES_AT_ONCE) {
  const body = byId("rules");
  body.append(...matching.slice(body.rows.length, body.rows.length + more).map(ruleRow));
  byId("rule-count").textContent = `${count(body.rows.length)} of ${count(matching.length)}`;
  byId("more").hidden = body.rows.length === matching.length;
}

function filterRules() {
  const wanted = byId("search").value.trim().toLowerCase();
  const mentions = (text) => text.toLowerCase().includes(wanted);
  // How many columns on the way to each node have the text in their merged condition. A node's
  // condition replaces that of `earlier`, its nearest ancestor with one on the same column.
  const has = nodes.map(({ condition }) => Number(condition !== undefined && mentions(condition)));
  const found = [0];
  nodes.slice(1).forEach(({ parent, earlier }, index) => {
    found.push(found[parent] + has[index + 1] - (has[earlier] ?? 0));
  });
  matching = table.order.filter((id) => found[id] || mentions(nodes[id].prediction));
  byId("rules").replaceChildren();
  showMoreRules();
}

function startRules() {
  byId("search").oninput = filterRules;
  byId("more").onclick = () => showMoreRules();
  window.onbeforeprint = () => showMoreRules(MOST_PRINTED_RULES);
  byId("leaf-headings").append(...leafHeadings());
  showMoreRules();
}
