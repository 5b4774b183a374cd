// A preview of a print figure as SVG, with an input for each axis title and a download link.

import { appendElement, loadPlotly } from "../player/loading.js";

const AXIS_LABELS = { xaxis: "x axis title", xaxis2: "Lower x axis title", yaxis: "y axis title" };
// The user's titles, by the default that each replaces. They outlive an editor, but stay in this tab.
const editedTitles = new Map();

/** Return `text` with the characters escaped that plotly reads as markup. */
function escapeMarkup(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Return the text that `escapeMarkup` turned into `markup`. */
function unescapeMarkup(markup) {
  return markup.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

export class FigureEditor {
  /** Add the preview image, the container of the title inputs and the download button to the element `root`. */
  constructor(root) {
    this.image = appendElement("img", "", root);
    const toolbar = appendElement("div", "figure-toolbar", root);
    this.inputs = appendElement("div", "figure-titles", toolbar);
    const button = appendElement("button", "", toolbar, { type: "button", textContent: "Download SVG" });
    button.onclick = () => this.downloadImage();
  }

  /** Show the plotly figure in `json`. `plotly` is the URL of plotly.js, and `alt` describes the figure. */
  render({ json, plotly, config, alt }) {
    Object.assign(this, { json, plotlyUrl: plotly, config });
    this.image.alt = alt;
    const { layout } = JSON.parse(json);
    const axes = Object.keys(AXIS_LABELS).filter((axis) => layout[axis]?.title.text);
    const titles = axes.map((axis) => layout[axis].title.text);
    if (this.titlesKey !== JSON.stringify(titles)) {
      this.titlesKey = JSON.stringify(titles);
      this.inputs.replaceChildren();
      const hasOneXAxis = !(axes.includes("xaxis") && axes.includes("xaxis2"));
      axes.forEach((axis, i) => this.addTitleInput(AXIS_LABELS[hasOneXAxis ? axis.slice(0, 5) : axis], titles[i]));
    }
    return this.updateImage();
  }

  /** Add an input, captioned `label`, that edits the axis title whose default is the markup `defaultTitle`. */
  addTitleInput(label, defaultTitle) {
    const value = editedTitles.get(defaultTitle) ?? unescapeMarkup(defaultTitle);
    const input = appendElement("input", "", appendElement("label", "", this.inputs, { textContent: label }), { value });
    input.oninput = () => {
      editedTitles.set(defaultTitle, input.value);
      this.updateImage();
    };
  }

  /** Return a data URL of the figure as SVG, with the edited titles. */
  async createImageUrl() {
    const figure = { ...JSON.parse(this.json), config: this.config };
    for (const axis of Object.keys(AXIS_LABELS)) {
      const title = figure.layout[axis]?.title;
      if (editedTitles.has(title?.text)) title.text = escapeMarkup(editedTitles.get(title.text));
    }
    const { width, height } = figure.layout;
    return (await loadPlotly(this.plotlyUrl)).toImage(figure, { format: "svg", width, height });
  }

  /** Redraw the preview. The result is discarded if a later call has started meanwhile. */
  async updateImage() {
    const request = (this.latestRequest = this.createImageUrl());
    const url = await request;
    if (request === this.latestRequest) this.image.src = url;
  }

  /** Download the latest preview as fit.svg. */
  async downloadImage() {
    Object.assign(document.createElement("a"), { href: await this.latestRequest, download: "fit.svg" }).click();
  }
}
