// The form that follows a typed row to its leaf.

const hasLevels = ({ kind }) => ["boolean", "ordered", "category"].includes(kind);

function fieldFor(column) {
  const field = element(hasLevels(column) ? "select" : "input", "");
  field.id = `field-${column.feature}`;
  if (hasLevels(column)) {
    field.add(new Option(column.kind === "boolean" ? "(missing)" : "(missing or other)", ""));
    column.levels.forEach((level, code) => field.add(new Option(level, code)));
  } else {
    const [read, example] = formatOf(column);
    field.placeholder = read === readNumber ? "" : example;
  }
  return element("label", "", breakable(column.name), field);
}

function typedValue(column) {
  const field = byId(`field-${column.feature}`);
  const text = field.value.trim();
  const value = text === "" ? NaN : formatOf(column)[0](text, column);
  field.setAttribute("aria-invalid", value === undefined);
  // The model's file had these values in place of missing ones.
  return column.markers.map(Number).includes(value) ? NaN : value;
}

function goesLeft({ threshold, listed, missingLeft }, value) {
  if (Number.isNaN(value)) return missingLeft;
  return listed ? listed.includes(value) !== missingLeft : value <= Number(threshold);
}

function trace() {
  const row = new Map(columns.map((column) => [column.feature, typedValue(column)]));
  const unread = columns.find(({ feature }) => row.get(feature) === undefined);
  const result = byId("result");
  if (unread) {
    delete result.dataset.leaf;
    result.textContent = `Type ${unread.name} like ${formatOf(unread)[1]}`;
    markPath([]);
    return;
  }
  for (const column of columns) {
    for (const [feature, part] of column.parts ?? []) {
      row.set(feature, calendarPart(part, row.get(column.feature), column));
    }
  }
  let id = 0;
  while (nodes[id].children) {
    id = nodes[id].children[goesLeft(nodes[id], row.get(nodes[id].feature)) ? 0 : 1];
  }
  result.dataset.leaf = id;
  result.textContent = `Leaf ${id}: ${verdict(nodes[id])}`;
  markPath(pathTo(id));
  select(id);
}

function startForm() {
  const form = byId("fields");
  columns.forEach((column) => form.append(fieldFor(column)));
  form.oninput = trace;
  form.onsubmit = (event) => event.preventDefault();
  byId("result").textContent = columns.length ? "Fill in a field." : verdict(nodes[0]);
}
