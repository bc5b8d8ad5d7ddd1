// The Passage view: each reader's answer, its attention and its other candidates.

import { bar, codePointSlicer, confidence, element, userText } from "./elements.js";
import { fieldsOf, keepFields, onSubmit, sender } from "./forms.js";

const EXAMPLES = {
  Bees: {
    context:
      "A honey bee that has found flowers returns to the hive and dances on the comb. The angle of " +
      "the dance gives the direction of the food relative to the sun, and its duration gives the " +
      "distance. Other workers follow the dancer in the dark, sensing its movements with their " +
      "antennae, and then fly out to search.",
    question: "What does the duration of the dance tell the other bees?",
  },
  Ferry: {
    context:
      "The ferry leaves Bergen at noon and reaches Stavanger in the early evening. On Friday the " +
      "crossing was cancelled because of a storm, and the 240 passengers were taken south by bus. " +
      "Service resumed on Sunday, once the harbour had been cleared.",
    question: "Why was the crossing cancelled?",
  },
  Tides: {
    context:
      "Tides are caused mainly by the gravity of the Moon. When the Sun and the Moon line up, their " +
      "pulls add together and produce spring tides, which have the greatest range. When they stand " +
      "at right angles, the weaker neap tides occur. Most coasts see two high tides a day.",
    question: "Which tides have the greatest range?",
  },
};

export function startPassage(view) {
  const form = view.querySelector("form");
  const send = sender(view, "explain", (readings, pair) => ({
    summary: summarize(readings, pair, fieldsOf(form)),
    nodes: readings.map((reading, number) => readingCard(reading, pair.context, number)),
  }));
  keepFields(form);
  onSubmit(form, send);

  for (const [name, example] of Object.entries(EXAMPLES)) {
    const button = Object.assign(element("button.chip", name), { type: "button" });
    button.addEventListener("click", () => {
      // The user's text is never replaced. The example's card shows its passage anyway.
      if (isUsersOwn(fieldsOf(form))) return send(example);
      for (const [field, text] of Object.entries(example)) form.elements[field].value = text;
      form.requestSubmit();
    });
    view.querySelector("#examples").append(button);
  }
}

function isUsersOwn({ context, question }) {
  const isExample = Object.values(EXAMPLES).some((example) => example.context === context);
  return !isExample && (context + question).trim() !== "";
}

function summarize(readings, pair, fields) {
  const agree = new Set(readings.map((reading) => reading.answers[0].answer)).size === 1;
  const verdict = readings.length > 1 ? ` The readers ${agree ? "agree" : "disagree"}.` : "";
  if (Object.values(EXAMPLES).includes(pair) && isUsersOwn(fields)) {
    return `An example, which leaves your text as it is: “${pair.question}”${verdict}`;
  }
  return `The answer to “${pair.question}”${verdict}`;
}

function readingCard({ reader, answers, attention }, context, number) {
  const [best] = answers;
  const slice = codePointSlicer(context);
  const { passage, words } = markedPassage(slice, best, attention?.offsets ?? []);
  return element(
    "article.card.best.reading",
    element(
      "div.result",
      userText("p.label.reader", reader),
      element("div.heading", userText("h2.answer", best.answer), confidence(best.confidence)),
    ),
    element("div.evidence", passage, attention && attentionMap(attention, words, number, slice)),
    element("div.candidates", element("h3.label", "Candidates"), candidates(answers)),
  );
}

/** The passage with its answer marked, and an element for each word that the attention covers. */
function markedPassage(slice, answer, offsets) {
  const words = offsets.map(([start, end]) => element("span.word", slice(start, end)));
  const between = (from, to) => {
    const nodes = [];
    offsets.forEach(([start, end], index) => {
      if (start < from || end > to) return;
      nodes.push(slice(from, start), words[index]);
      from = end;
    });
    return [...nodes, slice(from, to)];
  };
  const mark = element("mark", between(answer.start, answer.end));
  const passage = userText("blockquote", between(0, answer.start), mark, between(answer.end, Infinity));
  passage.tabIndex = 0; // This lets the keyboard scroll it.

  // A hidden passage has no size and cannot be scrolled, so this waits until it is displayed.
  const observer = new ResizeObserver(() => {
    if (!passage.clientHeight) return;
    scrollPassageTo(mark);
    observer.disconnect();
  });
  observer.observe(passage);
  return { passage, words };
}

/** Scrolls only the passage's own box, and only if `node` is outside it. */
function scrollPassageTo(node) {
  const passage = node.closest("blockquote");
  const top = node.offsetTop - passage.scrollTop;
  if (top >= 0 && top + node.offsetHeight <= passage.clientHeight) return;
  passage.scrollTop = node.offsetTop - Math.max(passage.clientHeight - node.offsetHeight, 0) / 2;
}

function candidates(answers) {
  const rows = answers.map(({ answer, score }) =>
    element("li", userText("span", answer), bar(score), element("span.count", score.toFixed(2))),
  );
  const hint = "Each span’s probability among this passage’s spans, not its chance of being right.";
  return element("div", element("ol", rows), element("p.hint", hint));
}

/** One strip for each question word, across the passage. Choosing one shades the passage by it. */
function attentionMap({ question_words, offsets, weights }, words, number, slice) {
  const highest = Math.max(...weights.map((row) => Math.max(...row))) || 1;
  const rows = question_words.map((word, index) => {
    const shades = weights[index].map((weight) => Math.max(weight, 0) / highest);
    const choice = Object.assign(element("input"), { type: "radio", name: `word-${number}` });
    choice.addEventListener("change", () => {
      words.forEach((node, place) => node.style.setProperty("--weight", shades[place]));
      scrollPassageTo(words[shades.indexOf(Math.max(...shades))]);
    });
    return element("label", choice, userText("span", word), strip(shades));
  });
  const outside = slice(0, offsets[0][0]) + slice(offsets.at(-1)[1]);
  const hint =
    (outside.trim() ? `This covers the ${words.length} words read together with the answer. ` : "") +
    "How much each passage word, from left to right, attends to each question word. " +
    "Choose a word to shade the passage by it.";
  const legend = element("legend.label", "Attention");
  return element("fieldset.attention", legend, element("div.strips", rows), element("p.hint", hint));
}

function strip(shades) {
  const stops = shades.map((shade, place) => {
    const end = (100 * (place + 1)) / shades.length;
    return `rgb(var(--heat) / ${shade}) 0 ${end}%`;
  });
  const node = element("span.strip");
  node.style.backgroundImage = `linear-gradient(to right, ${stops})`;
  return node;
}
