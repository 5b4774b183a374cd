// The saved report of a fit by group, which has a figure and no player.

import { FigureEditor } from "../figure_editor.js";
import { decompressElement, readPayload } from "./standalone.js";

const plotly = URL.createObjectURL(await decompressElement("plotly", "text/javascript;charset=utf-8"));
await new FigureEditor(document.querySelector(".figure-editor")).render({ ...(await readPayload("payload")), plotly });
