// Connects a FigureEditor to Streamlit, which calls this again, with the same DOM, whenever the data changes.

import { FigureEditor } from "../exports/figure_editor.js";

/** Render the print figure in `data`, in an editor that is created on the first call. */
export default async function ({ parentElement, data }) {
  const root = parentElement.querySelector(".figure-editor");
  root.editor ??= new FigureEditor(root);
  await root.editor.render(data);
  root.dataset.drawn = "";
}
