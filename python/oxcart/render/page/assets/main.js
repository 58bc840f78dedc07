// Fills the page.

const MOST_IMPORTANCES = 10;

const ranked = [...columns].sort((a, b) => b.importance[0] - a.importance[0]);
for (const { name, importance } of ranked.slice(0, MOST_IMPORTANCES)) {
  const [share, text] = importance;
  byId("importances").append(...labelledBar(name, share / (ranked[0].importance[0] || 1), text));
}
if (ranked.length > MOST_IMPORTANCES) {
  const rest = `and ${count(ranked.length - MOST_IMPORTANCES)} more`;
  byId("importances").append(element("span", "muted note", rest));
}
byId("importances-section").hidden = !ranked.length;
startTree();
startForm();
startRules();
