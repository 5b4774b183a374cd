// Connects the player to Streamlit, which calls this again, with the same DOM, whenever the data or the theme changes.

import { PlayerView } from "../player/view.js";
import { PreviewLoader } from "./previews.js";

/** Render the plots in `data`, forward the user's actions to Python, and return the cleanup function. */
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".descent-lab");
  root.dataset.key = data.key;
  root.playerView ??= new PlayerView(root);
  root.previewLoader ??= new PreviewLoader(root.playerView);
  root.playerView.onAction = (event, value) => {
    const action = data.actions[event];
    if (action) dispatchEvent(new CustomEvent("descent-lab-action", { detail: { action, value } })); // see actions.js
  };
  root.playerView.render(data);
  return () => {
    root.previewLoader.close();
    root.playerView.close();
  };
}
