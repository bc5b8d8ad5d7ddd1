// The list of indexed and skipped files, beside the answers.

import { element, userText } from "./elements.js";

const LISTED_FILES = 500;

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function fileLists({ folder, files }) {
  const indexed = files.filter((file) => file.passages);
  const skipped = files.filter((file) => file.problem);
  const passages = indexed.reduce((sum, file) => sum + file.passages, 0);
  const lists = [
    fileList("Indexed", indexed, (file) => element("span.count", `${file.passages}`)),
    fileList("Skipped", skipped, (file) => element("span.problem", file.problem)),
  ];
  return [
    userText("h2", folder),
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
    listed.map((file) => element("li", userText("span.file", file.source), detail(file))),
    rest > 0 && element("li.hint", `and ${counted(rest, "more file")}`),
  );
  const summary = element("summary.label", `${title} (${files.length.toLocaleString("en")})`);
  const node = element("details", summary, list);
  node.id = title.toLowerCase();
  node.open = document.getElementById(node.id)?.open ?? files.length <= 20;
  return node;
}
