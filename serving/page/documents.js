// The Documents view: answers in their passages, and the list of files.

import { call, confidence, element, onSubmit, quoted, slicer } from "./parts.js";

const ANSWERS = 3;
const LISTED_FILES = 500;

export function startDocuments(view, server) {
  view.querySelector("#no-documents").hidden = server.documents;
  view.querySelector("#collection").hidden = !server.documents;
  if (!server.documents) return;

  const aside = view.querySelector("#contents");
  const listFiles = () =>
    call("documents").then(
      (contents) => aside.replaceChildren(...fileLists(contents)),
      (error) => aside.replaceChildren(element("p.hint", error.message)),
    );
  listFiles();
  addEventListener("focus", listFiles);

  onSubmit(view, async ({ question }) => {
    const asked = { question, top_k: ANSWERS, min_confidence: server.usual_confidence };
    const { answers, nearest } = await call("ask", asked);
    listFiles();
    if (!answers.length) return { summary: `Nothing answers “${question}”`, nodes: noAnswer(nearest) };
    const [best, ...others] = answers.map(answerCard);
    best.classList.add("best");
    const guesses = answers[0].confidence == null;
    const caveat = guesses ? " This reader always guesses, so check the passage." : "";
    return {
      summary: `Best answer, from ${answers[0].source}.${caveat}`,
      nodes: others.length ? [best, element("h2.label", "Other candidates"), ...others] : [best],
    };
  });
}

function answerCard(answer) {
  const slice = slicer(answer.passage);
  const [start, end] = [answer.start - answer.offset, answer.end - answer.offset];
  const [before, after] = [slice(0, start), slice(end)].map(unwrapped);
  return element(
    "article.card",
    element("div.heading", quoted("h2.answer", answer.text), confidence(answer.confidence)),
    quoted("blockquote", before, element("mark", unwrapped(slice(start, end))), after),
    place(answer),
  );
}

/** One line for each paragraph. */
function unwrapped(text) {
  return text.replace(/\s+/g, (blank) => (/\n.*\n/s.test(blank) ? "\n" : " "));
}

function noAnswer(nearest) {
  const why = nearest.length
    ? "The reader is not sure enough of anything in the nearest passages."
    : "No passage has any of the question’s words. Try the words that the documents would use.";
  const cards = nearest.map((passage) =>
    element("article.card", quoted("blockquote", unwrapped(passage.text)), place(passage)),
  );
  return [
    element("div.notice", element("h2", "No answer found"), element("p", why)),
    ...(cards.length ? [element("h2.label", "Nearest passages"), ...cards] : []),
  ];
}

function place({ source, page, line, heading }) {
  const parts = [page && `page ${page}`, line && `line ${line}`, heading?.replaceAll(" > ", " › ")];
  const spans = parts.filter(Boolean).map((part) => quoted("span", part));
  return element("p.place", quoted("cite", source), spans);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function fileLists({ folder, files }) {
  const indexed = files.filter((file) => file.passages);
  const skipped = files.filter((file) => file.problem);
  const passages = indexed.reduce((sum, file) => sum + file.passages, 0);
  const lists = [
    fileList("Indexed", indexed, (file) => element("span.count", `${file.passages}`)),
    fileList("Skipped", skipped, (file) => element("span.problem", file.problem)),
  ];
  return [
    quoted("h2", folder),
    element("p.hint", `${counted(passages, "passage")} in ${counted(indexed.length, "file")}`),
    ...lists.filter(Boolean),
  ];
}

function fileList(title, files, detail) {
  if (!files.length) return null;
  const listed = files.slice(0, LISTED_FILES);
  const rest = files.length - listed.length;
  const list = element(
    "ul",
    listed.map((file) => element("li", quoted("span.file", file.source), detail(file))),
    rest > 0 && element("li.hint", `and ${counted(rest, "more file")}`),
  );
  const summary = element("summary.label", `${title} (${files.length.toLocaleString("en")})`);
  const node = element("details", summary, list);
  node.id = title.toLowerCase();
  node.open = document.getElementById(node.id)?.open ?? files.length <= 20;
  return node;
}
