import { startDocuments } from "./documents.js";
import { call } from "./parts.js";
import { startPassage } from "./passage.js";

function show(usual) {
  const chosen = ["#documents", "#passage"].includes(location.hash) ? location.hash : usual;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === chosen ? "page" : null;
    document.querySelector(`${link.hash}-view`).hidden = link.hash !== chosen;
  }
}

try {
  const server = await call("health");
  const usual = server.documents ? "#documents" : "#passage";
  startDocuments(document.querySelector("#documents-view"), server);
  startPassage(document.querySelector("#passage-view"));
  addEventListener("hashchange", () => show(usual));
  show(usual);
  document.querySelector("section:not([hidden]) :is(input, textarea)").focus();
} catch (error) {
  Object.assign(document.querySelector("#failure"), { hidden: false, textContent: error.message });
}
