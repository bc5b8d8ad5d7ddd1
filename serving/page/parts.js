// What both views are built from. Text only ever enters the page as text nodes.

/** `element("p.note", "text", child)`. Children that are null or false are left out. */
export function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** An element of a user's own words, which may run from right to left. */
export function quoted(description, ...children) {
  return Object.assign(element(description, ...children), { dir: "auto" });
}

function percent(share) {
  return share < 0.005 ? "<1%" : share > 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

export function bar(share) {
  const node = element("span.bar");
  node.style.setProperty("--share", share);
  return node;
}

/** Nothing, for a reader that was not trained to judge its answers. */
export function confidence(share) {
  return share == null ? null : element("p.confidence", bar(share), `${percent(share)} sure`);
}

/** Slices as the server counts: by code point, where JavaScript counts an emoji as two. */
export function slicer(text) {
  const points = Array.from(text);
  return (start, end) => points.slice(start, end).join("");
}

export async function call(route, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await fetch(route, options).catch(() => {
    throw new Error("The server cannot be reached. Check that it is still running.");
  });
  if (reply.ok) return reply.json();
  if (reply.status === 413) throw new Error("The text is longer than the server takes. Shorten it.");
  const failure = await reply.json().catch(() => ({}));
  throw new Error(failure.error ?? `The server failed, with status ${reply.status}.`);
}

/** Runs `answer(fields) -> {summary, nodes}` on each submission, and shows waiting and errors. */
export function onSubmit(view, answer) {
  const [form, status, results] = ["form", ".status", ".results"].map((x) => view.querySelector(x));
  let latest = 0;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const turn = ++latest;
    results.ariaBusy = "true";
    status.className = "status waiting";
    status.textContent = "Reading…";
    const outcome = await answer(Object.fromEntries(new FormData(form))).catch((error) => ({
      summary: error.message,
      failed: true,
    }));
    if (turn !== latest) return; // a slow reply must not replace a later one
    results.replaceChildren(...(outcome.nodes ?? []));
    results.ariaBusy = "false";
    status.className = outcome.failed ? "status notice error" : "status";
    status.textContent = outcome.summary;
  });
}
