import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./components/icon.js";

const KEY = "kubewright-theme";

/** The page follows the system until the user chooses. */
export function applyTheme(): void {
  const chosen = localStorage.getItem(KEY);
  if (chosen) document.documentElement.dataset.theme = chosen;
}

function isDark(): boolean {
  const chosen = localStorage.getItem(KEY);
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

export function ThemeButton(): VNode {
  const [dark, setDark] = useState(isDark);
  const label = dark ? "Use the light theme" : "Use the dark theme";
  const toggle = () => {
    localStorage.setItem(KEY, dark ? "light" : "dark");
    applyTheme();
    setDark(!dark);
  };
  return (
    <button class="button quiet" aria-label={label} title={label} onClick={toggle}>
      <Icon name={dark ? "sun" : "moon"} />
    </button>
  );
}
