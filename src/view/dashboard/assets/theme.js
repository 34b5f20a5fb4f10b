// Light or dark: the system's choice, until the reader makes another.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

const THEME_KEY = "subnetctl.theme";

export function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let choice = recall("localStorage", THEME_KEY);
  const isDark = () => (choice ? choice === "dark" : system.matches);
  const paint = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    byId("theme").ariaPressed = String(isDark());
  };

  system.addEventListener("change", paint);
  byId("theme").addEventListener("click", () => {
    choice = isDark() ? "light" : "dark";
    remember("localStorage", THEME_KEY, choice);
    paint();
  });
  paint();
}
