// Gives a page switch by the server one entry in the browser's history.
//
// `st.switch_page` pushes two: the new query on the old path, and then the new path. Back would stop at the first,
// which shows the old page with the new settings.

/** Make `history.pushState` replace the current entry if it keeps the query and follows a push with no input between. */
export function mergePageSwitchEntries() {
  const pushState = history.pushState.bind(history);
  let hasInputSincePush = true;
  for (const type of ["click", "keydown", "popstate"]) {
    addEventListener(type, () => (hasInputSincePush = true), { capture: true });
  }
  history.pushState = (state, unused, url) => {
    if (!hasInputSincePush && new URL(url, location.href).search === location.search) {
      history.replaceState(state, unused, url);
    } else {
      pushState(state, unused, url);
    }
    hasInputSincePush = false;
  };
}
