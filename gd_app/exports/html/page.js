// The saved page, which is also a notebook's output.

import { isDarkTheme } from "../../player/loading.js";
import { FigureEditor } from "../figure_editor.js";
import { StandalonePlayer, darkSchemeQuery, decompressElement, readPayload, renderLegend } from "./standalone.js";

// The notebook's iframe that contains this page, or null if there is none or it is cross-origin.
const hostFrame = window.frameElement;

/** Set the page's light or dark theme from the notebook that contains it, or else from the system. */
function applyTheme() {
  document.documentElement.classList.toggle("dark", hostFrame ? isDarkTheme(hostFrame) : darkSchemeQuery.matches);
}

applyTheme();
if (hostFrame) {
  document.documentElement.classList.add("framed");
  new ResizeObserver(() => (hostFrame.style.height = `${document.body.offsetHeight + 2}px`)).observe(document.body);
}

const root = document.querySelector(".descent-lab");
const payload = await readPayload("payload");
const plotlyUrl = URL.createObjectURL(await decompressElement("plotly", "text/javascript;charset=utf-8"));
if (payload.figure) await new FigureEditor(document.querySelector(".figure-editor")).render({ ...payload.figure, plotly: plotlyUrl });
const player = new StandalonePlayer(root, plotlyUrl);

/** Apply the current theme, and redraw the legend and the plots in its colours. */
function updateTheme() {
  applyTheme();
  renderLegend(payload.spec);
  player.render();
}

/** Redraw if the theme of the notebook that contains this page differs from the page's. */
function syncNotebookTheme() {
  if (isDarkTheme(hostFrame) !== isDarkTheme(root)) updateTheme();
}

updateTheme();
await player.load(payload);
darkSchemeQuery.onchange = updateTheme;
if (hostFrame) new MutationObserver(syncNotebookTheme).observe(hostFrame.ownerDocument.body, { attributes: true });
