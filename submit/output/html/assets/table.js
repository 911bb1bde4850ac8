
// Strings among the children become text nodes: nothing on this page is parsed as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// A sortable table that keeps only the rows in view in the document.
// A column is { title, width, key(row), show(row), className }; a null key sorts last.
class Table {
  static ROW_HEIGHT = 30;
  static ROWS_DRAWN = 24;

  constructor(root, columns, rows, onSelect) {
    Object.assign(this, { root, columns, onSelect, sorted: [...rows], shown: [], selected: null });
    this.accepts = () => true;
    this.head = element("div", "head", ...columns.map((column) => this.#heading(column)));
    this.head.setAttribute("role", "row");
    this.body = element("div", "body");
    root.style.setProperty("--columns", columns.map((column) => column.width).join(" "));
    root.style.setProperty("--row-height", `${Table.ROW_HEIGHT}px`);
    root.append(this.head, this.body);
    root.addEventListener("scroll", () => this.#draw());
    root.addEventListener("keydown", (event) => this.#moveSelection(event));
  }

  filter(accepts) {
    this.accepts = accepts;
    this.shown = this.sorted.filter(accepts);
    this.body.style.height = `${this.shown.length * Table.ROW_HEIGHT}px`;
    this.root.scrollTop = 0;
    this.#draw();
  }

  #heading(column) {
    const button = element("button", column.className, column.title);
    button.setAttribute("role", "columnheader");
    button.addEventListener("click", () => {
      const ascending = button.getAttribute("aria-sort") !== "ascending";
      for (const other of this.head.children) other.removeAttribute("aria-sort");
      button.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      this.#sort(column.key, ascending ? 1 : -1);
    });
    return button;
  }

  #sort(key, direction) {
    const order = (a, b) => (a === null) - (b === null) || direction * ((a > b) - (a < b));
    this.sorted = this.sorted
      .map((row) => [key(row), row])
      .sort((a, b) => order(a[0], b[0]))
      .map((pair) => pair[1]);
    this.filter(this.accepts);
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.root.scrollTop / Table.ROW_HEIGHT) - 3);
    const inView = this.shown.slice(first, first + Table.ROWS_DRAWN);
    this.body.style.paddingTop = `${first * Table.ROW_HEIGHT}px`;
    this.body.replaceChildren(...inView.map((row) => this.#line(row)));
  }

  #line(row) {
    const line = element("div", "");
    for (const column of this.columns) {
      const cell = line.appendChild(element("div", column.className, column.show(row)));
      cell.setAttribute("role", "gridcell");
      cell.title = cell.textContent;
    }
    line.setAttribute("role", "row");
    line.setAttribute("aria-selected", row === this.selected);
    line.addEventListener("click", () => this.#select(row));
    return line;
  }

  #select(row) {
    this.selected = row;
    this.#draw();
    this.onSelect(row);
  }

  #moveSelection(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const index = this.shown.indexOf(this.selected) + step;
    if (!this.shown[index]) return;
    event.preventDefault();
    const top = index * Table.ROW_HEIGHT;
    const lowest = top + 2 * Table.ROW_HEIGHT - this.root.clientHeight;
    this.root.scrollTop = Math.min(top, Math.max(lowest, this.root.scrollTop));
    this.#select(this.shown[index]);
  }
}
