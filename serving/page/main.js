import { request } from "./api.js";
import { startDocuments } from "./documents.js";
import { startPassage } from "./passage.js";

function showView(fallback) {
  const chosen = ["#documents", "#passage"].includes(location.hash) ? location.hash : fallback;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === chosen ? "page" : null;
    document.querySelector(`${link.hash}-view`).hidden = link.hash !== chosen;
  }
}

try {
  const health = await request("health");
  const firstView = health.documents ? "#documents" : "#passage";
  startDocuments(document.querySelector("#documents-view"), health);
  startPassage(document.querySelector("#passage-view"));
  addEventListener("hashchange", () => showView(firstView));
  showView(firstView);
  document.querySelector("section:not([hidden]) :is(input, textarea)").focus();
} catch (error) {
  Object.assign(document.querySelector("#failure"), { hidden: false, textContent: error.message });
}
