// A list of any length, of which only the visible rows are fetched and drawn.

import { useQueries, type UseQueryOptions } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { type CSSProperties, type RefObject, useCallback, useRef } from "react";
import { queries } from "../api/queries";
import type { PageQuery } from "../api/types";

const PAGE_ROWS = 100;

interface Options<Page, Row> {
  pageQuery: (page: PageQuery) => UseQueryOptions<Page>;
  total: number;
  rowHeight: number;
  rowsOf: (page: Page) => Row[];
  scroller: RefObject<HTMLElement | null>;
  /** The height of a heading that sticks above the rows in the scroller. */
  headHeight?: number;
  /** Whether rows are as tall as their content. `rowHeight` is then a first guess. */
  measured?: boolean;
}

/** The attributes that put a row's element where it belongs. */
export interface RowAttributes {
  style: CSSProperties;
  ref?: (element: Element | null) => void;
  "data-index": number;
}

interface Paged<Row> {
  height: number;
  /** A row is undefined while it loads. */
  visible: { position: number; row: Row | undefined; place: RowAttributes }[];
  error: Error | null;
  reveal: (position: number) => void;
  rowAt: (position: number) => Promise<Row | undefined>;
}

export function pageParams(page = 0): PageQuery {
  return { offset: page * PAGE_ROWS, limit: PAGE_ROWS };
}

function pageOf(position: number): number {
  return Math.floor(position / PAGE_ROWS);
}

export function usePagedList<Page, Row>(options: Options<Page, Row>): Paged<Row> {
  const { pageQuery, total, rowHeight, rowsOf, scroller, headHeight = 0, measured } = options;
  const list = useVirtualizer({
    count: total,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 8,
    scrollMargin: headHeight,
    scrollPaddingStart: headHeight + rowHeight,
    scrollPaddingEnd: rowHeight,
  });
  const items = list.getVirtualItems();
  const numbers = [...new Set(items.map(({ index }) => pageOf(index)))];
  const pages = useQueries({
    queries: numbers.map((page) => pageQuery(pageParams(page))),
  });
  const hasRevealed = useRef(false);
  // A step to a neighbour scrolls little. A jump puts the row at the top, to read on from.
  const reveal = useCallback(
    (position: number) => {
      const { startIndex = 0, endIndex = 0 } = list.range ?? {};
      const isNear = hasRevealed.current && position >= startIndex - 2 && position <= endIndex + 2;
      hasRevealed.current = true;
      list.scrollToIndex(position, { align: isNear ? "auto" : "start" });
    },
    [list],
  );

  return {
    height: list.getTotalSize(),
    visible: items.map(({ index, start }) => {
      const page = pages[numbers.indexOf(pageOf(index))]?.data;
      const row = page && rowsOf(page)[index % PAGE_ROWS];
      const grows = measured && row !== undefined;
      const style: CSSProperties = {
        position: "absolute",
        insetInline: 0,
        top: start - headHeight,
        height: grows ? undefined : rowHeight,
      };
      return {
        position: index,
        row,
        place: { style, ref: grows ? list.measureElement : undefined, "data-index": index },
      };
    }),
    error: pages.find(({ error }) => error)?.error ?? null,
    reveal,
    rowAt: async (position) => {
      const page = await queries.fetchQuery(pageQuery(pageParams(pageOf(position))));
      return rowsOf(page)[position % PAGE_ROWS];
    },
  };
}
