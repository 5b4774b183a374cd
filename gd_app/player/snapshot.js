// Exports a static 2D plot as SVG, and any other plots as a 1920 × 1080 PNG. Neither depends on the window size.

import { appendElement, parsePayload } from "./loading.js";
import { paintOverlay } from "./paint.js";
import { Pane } from "./pane.js";
import { drawCircle } from "./shapes.js";

const IMAGE_SIZE = [1920, 1080];
const SVG_SIZE = [800, 450];
const IMAGE_MARGIN = 16;
const FOOTER_LINE_HEIGHT = 24;
const SAVE_ICON = `<svg viewBox="0 0 24 24" width="18" height="18" fill="none" stroke="currentColor" stroke-width="1.8"
  stroke-linejoin="round" aria-hidden="true"><path d="M3 7h4l2-3h6l2 3h4v13H3z"/><circle cx="12" cy="13" r="3.5"/></svg>`;

/** Append a button with a camera icon and the tooltip `label` to `parent`. */
export function addSaveButton(parent, label, onClick) {
  const button = appendElement("button", "save", parent, { type: "button", innerHTML: SAVE_ICON, title: label, ariaLabel: label });
  button.onpointerdown = (event) => event.stopPropagation(); // on the map, the click would also add a start
  button.onclick = onClick;
}

/** Download `panes` of `playerView` as `fileStem`.svg if they are all vectors, and otherwise as `fileStem`.png. */
export async function saveSnapshot(playerView, panes, fileStem) {
  const svgBlob = panes.length === 1 && (await renderSvg(playerView, panes[0]));
  const href = URL.createObjectURL(svgBlob || (await renderPng(playerView, panes)));
  Object.assign(document.createElement("a"), { href, download: `${fileStem}.${svgBlob ? "svg" : "png"}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Return the plot in a pane as an SVG blob, or null if it has an animation overlay, a 3D scene or a bitmap. */
async function renderSvg({ animation, spec, colourMap, root }, { Plotly, name }) {
  const { data, layout } = parsePayload(spec.figures[name], colourMap);
  if (animation || layout.scene) return null;
  layout.font.family = "sans-serif"; // the file does not embed the web font
  layout.paper_bgcolor = getComputedStyle(root).getPropertyValue("--background");
  const [width, height] = SVG_SIZE;
  const svg = await Plotly.toImage({ data, layout }, { format: "svg", width, height, imageDataOnly: true });
  return svg.includes("<image") ? null : new Blob([svg], { type: "image/svg+xml" });
}

/** Return `panes` of `playerView` as a PNG blob, rendered off-screen. A single pane is drawn at a larger scale. */
async function renderPng(playerView, panes) {
  const { frameState, footerItems, colourMap } = playerView;
  const scale = panes.length > 1 ? 1.6 : 2.4;
  const [width, height] = IMAGE_SIZE.map((pixels) => pixels / scale);
  const style = getComputedStyle(playerView.root);
  const [foreground, background] = [style.color, style.getPropertyValue("--background")];

  const canvas = Object.assign(document.createElement("canvas"), { width: IMAGE_SIZE[0], height: IMAGE_SIZE[1] });
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  Object.assign(context, { fillStyle: background }).fillRect(0, 0, width, height);
  const footerHeight = paintFooter(context, footerItems, width, height, foreground);

  const container = appendElement("div", "descent-lab offscreen", document.body);
  const paneGrid = appendElement("div", panes.length > 1 ? playerView.paneGrid.className : "pane-grid row", container);
  container.style.width = `${width - 2 * IMAGE_MARGIN}px`;
  paneGrid.style.height = `${height - 2 * IMAGE_MARGIN - footerHeight}px`;
  const copies = panes.map((pane) => new Pane(pane.Plotly, paneGrid, pane.name, () => {}, scale));
  try {
    for (const [i, copy] of copies.entries()) {
      copy.userCamera = panes[i].userCamera;
      const figure = JSON.parse(playerView.spec.figures[copy.name]);
      figure.layout.font.family = "sans-serif"; // plotly's image export cannot use web fonts
      await copy.render(JSON.stringify(figure), colourMap, playerView.spec.config);
      if (frameState) paintOverlay(copy, frameState);
      const { offsetLeft, offsetTop, clientWidth, clientHeight } = copy.element;
      const box = [IMAGE_MARGIN + offsetLeft, IMAGE_MARGIN + offsetTop, clientWidth, clientHeight];
      if (copy.name !== "scene") context.drawImage(await rasterizePlot(copy, scale), ...box);
      context.drawImage(copy.canvas, ...box);
    }
  } finally {
    for (const copy of copies) copy.close();
    container.remove();
  }
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** Return a pane's plotly plot as a decoded PNG image, at `scale` times its size. */
async function rasterizePlot({ Plotly, plot }, scale) {
  const image = Object.assign(new Image(), { src: await Plotly.toImage(plot, { format: "png", scale, width: null, height: null }) });
  await image.decode();
  return image;
}

/** Paint `items`, each [colours, text], in wrapped lines at the bottom of the image, and return their height. */
function paintFooter(context, items, width, height, textColour) {
  Object.assign(context, { font: '15px "Source Sans", sans-serif', textBaseline: "middle" });
  const lines = [];
  let left = Infinity;
  for (const [colours, text] of items) {
    const itemWidth = 14 * colours.length + context.measureText(text).width;
    if (left + itemWidth > width - IMAGE_MARGIN) {
      lines.push([]);
      left = IMAGE_MARGIN;
    }
    lines.at(-1).push({ left, colours, text });
    left += itemWidth + 24;
  }
  lines.forEach((line, i) => {
    const y = height - IMAGE_MARGIN / 2 - (lines.length - i - 0.5) * FOOTER_LINE_HEIGHT;
    for (const { left, colours, text } of line) {
      colours.forEach((colour, j) => drawCircle(context, [left + 5 + 14 * j, y], 5, colour));
      const x = left + 14 * colours.length + 2;
      Object.assign(context, { fillStyle: textColour }).fillText(text, x, y, width - IMAGE_MARGIN - x);
    }
  });
  return lines.length * FOOTER_LINE_HEIGHT;
}
