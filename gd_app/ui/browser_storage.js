// Stores the user's datasets in the tab's sessionStorage, and restores them to a session that has none.

const STORAGE_KEY = "descent-lab";

/** Return the datasets that this tab has in sessionStorage, or null if there are none or they are unreadable. */
function readStoredRecord() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null; // storage is disabled, or the value is not JSON
  }
}

/** Store the datasets in `data` in sessionStorage or, if the session has none, send it the stored ones. */
export default function ({ data, parentElement, setTriggerValue }) {
  // Streamlit may call this again with the same data, and each event triggers a rerun.
  const emitOnce = (event, value) => {
    const eventKey = JSON.stringify([event, data.session, Object.values(data.tables).map((table) => table.id)]);
    if (parentElement.lastEventKey !== eventKey) setTriggerValue(event, value);
    parentElement.lastEventKey = eventKey;
  };
  // After its session expires, the tab reconnects to a new one, which would not rerun until the next interaction.
  const app = document.querySelector("[data-test-connection-state]");
  parentElement.connectionObserver?.disconnect();
  parentElement.connectionObserver = new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED" && readStoredRecord()) setTriggerValue("missing", true);
  });
  if (app) parentElement.connectionObserver.observe(app, { attributeFilter: ["data-test-connection-state"] });

  const record = readStoredRecord();
  if (data.isEmpty) {
    if (record && data.wasDeleted) sessionStorage.removeItem(STORAGE_KEY);
    else if (record) emitOnce("restored", record);
    return;
  }
  const files = {};
  for (const { id, bundled } of Object.values(data.tables)) {
    if (bundled) continue;
    files[id] = data.files[id] ?? record?.files?.[id];
    if (!files[id]) return emitOnce("missing", true); // the rerun that sent the file was interrupted
  }
  try {
    sessionStorage.removeItem(STORAGE_KEY); // if setItem fails, a stale record must not be restored later
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ version: data.version, tables: data.tables, files }));
  } catch {
    emitOnce("full", true);
  }
}
