import { render } from "preact";
import { App } from "./app.js";
import "./styles/base.css";
import "./styles/components.css";
import "./styles/forms.css";
import "./styles/pictures.css";
import "./styles/phone.css";
import { applyTheme } from "./theme.js";

applyTheme();
const root = document.getElementById("app");
if (root) render(<App />, root);
