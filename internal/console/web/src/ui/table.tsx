import type { ComponentChildren } from "preact";

/** A table that scrolls sideways in a narrow window. The children are its rows. */
export function Table({ name, columns, children }: { name: string; columns: string[]; children: ComponentChildren }) {
  return (
    <div class="table" tabIndex={0} role="group" aria-label={name}>
      <table aria-label={name}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col">{column}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}
