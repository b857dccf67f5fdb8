// The orders in which a table's events can be reviewed.
const mean = (rows) => rows.reduce((sum, { score }) => sum + score, 0) / rows.length;

// For each label, the score that parts right from wrong by the verdicts so far.
function borders(rows) {
  const scored = rows.filter(({ score }) => score !== null);
  return new Map([...new Set(rows.map(({ label }) => label))].map((label) => {
    const judged = scored.filter((row) => row.label === label && row.verdict);
    const [right, wrong] = [true, false].map((isRight) => judged.filter(({ verdict }) => (verdict === "yes") === isRight));
    return [label, right.length && wrong.length ? (mean(right) + mean(wrong)) / 2 : 0.5];
  }));
}

export function ordered(rows, order) {
  const border = order === "doubt" && borders(rows);
  const rank = { table: () => 0, score: ({ score }) => -score, doubt: ({ label, score }) => Math.abs(score - border.get(label)) }[order];
  return rows.toSorted((a, b) => rank(a) - rank(b));
}
