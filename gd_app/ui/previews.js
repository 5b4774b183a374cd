// Fetches a player's preview sweeps from the route in previews.py, one at a time, after it has rendered.

const FETCH_DELAY_MS = 250; // skips the previews of a spec that is replaced at once

export class PreviewLoader {
  /** Poll `playerView` for the precomputed slider and hover frames that it lacks. */
  constructor(playerView) {
    this.playerView = playerView;
    this.timer = setInterval(() => this.updateRequest(), FETCH_DELAY_MS);
  }

  /** Abort a request that the current spec no longer needs, and start the next one. */
  updateRequest() {
    const { playerView, request } = this;
    if (request && request.cacheKey === playerView.spec.previewKeys[request.name]) return;
    request?.controller.abort();
    const [name] = playerView.missingPreviews;
    this.request = name && { name, cacheKey: playerView.spec.previewKeys[name], controller: new AbortController() };
    if (name) this.fetchPreview(this.request);
  }

  /** Fetch the precomputed frames `name` for the player, and start the next request. A failure is retried later. */
  async fetchPreview({ name, cacheKey, controller: { signal } }) {
    try {
      const response = await fetch(`previews/${name}/${cacheKey}`, { signal });
      if (!response.ok) throw new Error(`Preview request failed with status ${response.status}`);
      this.playerView.addPreview({ name, cacheKey, json: await response.text() });
    } catch {
      if (!signal.aborted) this.retryTimer = setTimeout(() => (this.request = null), 20 * FETCH_DELAY_MS);
      return;
    }
    this.request = null;
    this.updateRequest();
  }

  /** Stop polling, and abort any request. */
  close() {
    clearInterval(this.timer);
    clearTimeout(this.retryTimer);
    this.request?.controller.abort();
  }
}
