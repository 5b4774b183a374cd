// Sends the player's actions to actions.py, as the state of a component that is on every page.

import { mergePageSwitchEntries } from "./history.js";

mergePageSwitchEntries(); // here because this module loads once, on every page

const MAX_QUEUE_LENGTH = 32; // far more than a user can make in one round trip
const queue = { entries: [], listener: null }; // outlives each mount of the component

/** Listen for the player's action events, and append each to the queue in the component's state. */
export default function ({ data: { session }, setStateValue }) {
  removeEventListener("descent-lab-action", queue.listener);
  queue.listener = ({ detail }) => {
    const id = Math.max(Date.now(), (queue.entries.at(-1)?.id ?? 0) + 1);
    queue.entries = [...queue.entries, { id, session, ...detail }].slice(-MAX_QUEUE_LENGTH);
    setStateValue("queue", queue.entries);
  };
  addEventListener("descent-lab-action", queue.listener);
}
