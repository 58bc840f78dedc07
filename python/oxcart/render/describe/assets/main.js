// Fills the page.

const ranked = [...columns].sort((a, b) => b.importance[0] - a.importance[0]);
for (const { name, importance } of ranked) {
  const [share, text] = importance;
  byId("importances").append(...labelledBar(name, share / (ranked[0].importance[0] || 1), text));
}
startTree();
startForm();
startRules();
