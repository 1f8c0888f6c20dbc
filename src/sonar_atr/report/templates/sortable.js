// Sort any table.sortable by a click on a heading. A cell's data-value overrides its text.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });
  headings.forEach((heading, column) => {
    heading.tabIndex = 0;
    heading.onkeydown = ({ key }) => key === "Enter" && heading.click();
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const value = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent.trim();
      const number = (text) => parseFloat(text.replaceAll(",", ""));
      const order = heading.matches(".number") ? (a, b) => number(a) - number(b) : collator.compare;
      const rows = [...table.tBodies[0].rows].map((row) => [value(row), row]);
      rows.sort(([a], [b]) => (a && b ? sign * order(a, b) : !a - !b)); // Empty cells stay last.
      table.tBodies[0].append(...rows.map(([, row]) => row));
    };
  });
}
