export function without<Table extends object>(table: Table, name: string): Table {
  return Object.fromEntries(Object.entries(table).filter(([other]) => other !== name)) as Table;
}
