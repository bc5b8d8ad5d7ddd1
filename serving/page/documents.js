// The Documents view: answers in their passages, and the state of the index.

import { request } from "./api.js";
import { codePointSlicer, confidence, element, userText } from "./elements.js";
import { fileLists } from "./files.js";
import { keepFields, onSubmit, sender } from "./forms.js";

const ANSWERS = 3;
const STATUS_MILLISECONDS = 2000;

export function startDocuments(view, health) {
  view.querySelector("#no-documents").hidden = health.documents;
  view.querySelector("#collection").hidden = !health.documents;
  if (!health.documents) return;

  const form = view.querySelector("form");
  const send = sender(view, "ask", renderAnswers);
  keepFields(form);
  onSubmit(form, ({ question, subfolder }) =>
    send({ question, subfolder: subfolder || undefined, top_k: ANSWERS }),
  );
  followIndex(view, form.elements.subfolder);
}

/** Keeps the notices, the list of files and the menu of subfolders up to date. */
async function followIndex(view, menu) {
  let listedVersion;
  while (true) {
    try {
      const { index, files_version } = await request("health");
      showNotices(view, index?.notices ?? []);
      if (files_version !== listedVersion) {
        const listing = await request("documents");
        view.querySelector("#contents").replaceChildren(...fileLists(listing));
        fillMenu(menu, listing.subfolders);
        listedVersion = files_version;
      }
    } catch (error) {
      showNotices(view, [error.message]);
    }
    await new Promise((resolve) => setTimeout(resolve, STATUS_MILLISECONDS));
    if (document.hidden) await new Promise(requestAnimationFrame); // A hidden tab gets no frame.
  }
}

function showNotices(view, notices) {
  const box = view.querySelector("#index-notices");
  if (box.textContent === notices.join("")) return; // A screen reader would say it all again.
  box.replaceChildren(...notices.map((notice) => element("p", notice)));
}

/** A chosen subfolder that has gone stays chosen, so that a search is never widened unasked. */
function fillMenu(menu, subfolders) {
  const chosen = menu.value;
  const names = [...new Set([...subfolders, chosen])].filter(Boolean);
  menu.replaceChildren(menu.options[0], ...names.map((name) => new Option(name, name)));
  menu.value = chosen;
  menu.closest("label").hidden = !names.length;
}

function renderAnswers({ answers, nearest }, { question, subfolder }) {
  if (!answers.length) {
    const scope = subfolder ? ` in ${subfolder}` : "";
    return { summary: `Nothing${scope} answers “${question}”`, nodes: noAnswer(nearest) };
  }
  const [best, ...others] = answers.map(answerCard);
  best.classList.add("best");
  return {
    summary: `Best answer, from ${answers[0].source}.`,
    nodes: others.length ? [best, element("h2.label", "Other candidates"), ...others] : [best],
  };
}

function answerCard(answer) {
  const [title, text] =
    answer.kind === "passage"
      ? [element("h2.label", "This passage answers it"), unwrapLines(answer.passage)]
      : [userText("h2.answer", answer.text), markedText(answer)];
  return element(
    "article.card",
    element("div.heading", title, confidence(answer.confidence)),
    userText("blockquote", text),
    citation(answer),
  );
}

function markedText({ passage, start, end, offset }) {
  const slice = codePointSlicer(passage);
  const [from, to] = [start - offset, end - offset];
  const [before, inside, after] = [slice(0, from), slice(from, to), slice(to)].map(unwrapLines);
  return [before, element("mark", inside), after];
}

/** Puts each paragraph on one line, so that the browser can wrap it to the page's width. */
function unwrapLines(text) {
  return text.replace(/\s+/g, (blank) => (/\n.*\n/s.test(blank) ? "\n" : " "));
}

function noAnswer(nearest) {
  const why = nearest.length
    ? "Nothing in the nearest passages is likely enough to be the answer."
    : "No passage matches the question. Try the words that the documents would use.";
  const cards = nearest.map((passage) =>
    element("article.card", userText("blockquote", unwrapLines(passage.text)), citation(passage)),
  );
  return [
    element("div.notice", element("h2", "No answer found"), element("p", why)),
    ...(cards.length ? [element("h2.label", "Nearest passages"), ...cards] : []),
  ];
}

function citation({ source, page, line, heading }) {
  const parts = [page && `page ${page}`, line && `line ${line}`, heading?.replaceAll(" > ", " › ")];
  const spans = parts.filter(Boolean).map((part) => userText("span", part));
  return element("p.citation", userText("cite", source), spans);
}
