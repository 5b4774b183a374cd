// The parts of a page that hosts the player with no Python server: its payloads, its legend and the player itself.

import { appendElement, decodeBase64, isDarkTheme } from "../../player/loading.js";
import { PlayerView } from "../../player/view.js";

export const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");

/** Return the gzipped, base64-encoded text of the element `id` as a Blob with the MIME type `type`. */
export async function decompressElement(id, type) {
  const compressed = new Blob([decodeBase64(document.getElementById(id).textContent)]);
  const blob = await new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  return new Blob([blob], { type });
}

/** Return the compressed JSON in the element `id`: the plots and frames (`spec`), and any precomputed descents for the
 * rate slider (`rates`) and report figure. See `encode_player` in page.py. */
export async function readPayload(id) {
  return JSON.parse(await (await decompressElement(id, "application/json")).text());
}

/** Fill the page's legend from a player spec, in the colours of the current theme. */
export function renderLegend({ legend, darkColours }) {
  const element = document.querySelector("p.legend"); // plotly's legends have the same class
  const colourMap = isDarkTheme(element) ? darkColours : {};
  element.replaceChildren();
  for (const [colours, text] of legend) {
    const item = appendElement("span", "", element);
    for (const colour of colours) appendElement("i", "swatch", item).style.background = colourMap[colour] ?? colour;
    item.append(` ${text}`);
  }
}

/** A player in the element `root`. Releasing its slider keeps the preview, since nothing can compute a new run. */
export class StandalonePlayer {
  constructor(root, plotlyUrl) {
    this.plotlyUrl = plotlyUrl;
    this.view = root.playerView = new PlayerView(root, (action) => action === "slide" && this.view.lockPreview());
  }

  /** Display the plots and frames in `spec`, and enable the rate slider if its precomputed `rates` are given. */
  async load({ spec, rates }) {
    this.spec = { ...spec, plotly: this.plotlyUrl, clickable: false };
    await this.render();
    if (!rates) return;
    this.view.addPreview(rates);
    const restoreButton = document.querySelector(".restore");
    restoreButton.textContent = `Back to the rate ${spec.sliders[0].text}`;
    restoreButton.onclick = () => this.view.sliders[0].resetToSpec();
  }

  /** Draw the loaded spec, if there is one, in the current theme. */
  render() {
    return this.spec && this.view.render(this.spec);
  }
}
