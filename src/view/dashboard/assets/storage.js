// A browser may forbid storage, as in a sandboxed frame, and then even naming it throws.

/** @typedef {"localStorage" | "sessionStorage"} StorageArea */

/**
 * @param {StorageArea} area
 * @param {string} key
 */
export function recall(area, key) {
  try {
    return window[area].getItem(key);
  } catch {
    return null;
  }
}

/**
 * @param {StorageArea} area
 * @param {string} key
 * @param {string} value
 */
export function remember(area, key, value) {
  try {
    window[area].setItem(key, value);
  } catch {
    // The value then lasts as long as the page.
  }
}
