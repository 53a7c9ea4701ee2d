import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Resource } from "../api/use-resource.js";
import { Pending } from "./notice.js";

export interface Column<Row> {
  name: string;
  /** Shown in place of the name, which screen readers still get. */
  header?: ComponentChildren;
  width?: string;
  cell: (row: Row) => ComponentChildren;
  /** A smaller, second line. */
  detail?: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row) => string | number;
  rowHeight?: number;
  /** With more rows than this, only those in view exist, and each is cut to `rowHeight`. */
  windowAbove?: number;
  /** Stay at the end as rows arrive, until the user scrolls away from it. */
  tail?: boolean;
}

/** No less than the greatest height that the style sheet gives a windowed table. */
const VIEW_HEIGHT = 560;
const SPARE_ROWS = 8;

export function Table<Row>(props: TableProps<Row>): VNode {
  const { label, columns, rows, rowKey, rowHeight = 48, windowAbove = 40, tail } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const [topRow, setTopRow] = useState(0);

  const windowed = rows.length > windowAbove;
  const size = windowed ? Math.ceil(VIEW_HEIGHT / rowHeight) + 2 * SPARE_ROWS : rows.length;
  const first = Math.max(0, Math.min(topRow - SPARE_ROWS, rows.length - size));
  const visible = rows.slice(first, first + size);

  const measure = () => {
    const element = scroller.current;
    if (!element) return;
    atEnd.current = element.scrollHeight - element.scrollTop - element.clientHeight < rowHeight;
    setTopRow(Math.floor(element.scrollTop / rowHeight));
  };
  useLayoutEffect(() => {
    if (tail && atEnd.current) scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
    measure();
  }, [rows.length]);

  const gap = (count: number) => count > 0 && <tr aria-hidden="true" style={{ height: `${count * rowHeight}px` }} />;
  return (
    <div
      ref={scroller}
      class={windowed ? "table windowed" : "table"}
      role="group"
      aria-label={label}
      tabIndex={windowed ? 0 : undefined}
      onScroll={measure}
    >
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map(({ name, header, width }) => (
              <th key={name} scope="col" style={{ width }}>
                <span class={header === undefined ? undefined : "unseen"}>{name}</span>
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {gap(first)}
          {visible.map((row, index) => (
            <tr key={rowKey(row)} aria-rowindex={first + index + 2} style={{ height: `${rowHeight}px` }}>
              {columns.map(({ name, header, cell, detail }) => (
                <td key={name} data-label={header === undefined ? name : undefined}>
                  {cell(row)}
                  {detail && <small>{detail(row)}</small>}
                </td>
              ))}
            </tr>
          ))}
          {gap(rows.length - first - visible.length)}
        </tbody>
      </table>
    </div>
  );
}

/** A card with the table of a list from the server, or with `empty` if that has no items. */
export function ListCard<Row>({
  list,
  empty,
  ...table
}: Omit<TableProps<Row>, "rows"> & { list: Resource<Row[]>; empty: VNode }): VNode {
  if (!list.data) return <Pending on={[list]} />;
  return <div class="card">{list.data.length > 0 ? <Table {...table} rows={list.data} /> : empty}</div>;
}

export function actionsColumn<Row>(width: string, buttons: (row: Row) => ComponentChildren): Column<Row> {
  return { name: "Actions", header: "", width, cell: (row) => <div class="row end">{buttons(row)}</div> };
}
