import "./theme.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { takeTokenFromAddress } from "./session.ts";

// This listener comes before the app's own, so nothing else sees an address with a token in it.
takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

render(<App />, document.getElementById("app") ?? document.body);
