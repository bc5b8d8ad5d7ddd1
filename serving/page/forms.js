// What the forms of both views do: keep their text, send it, and show the reply.

import { request } from "./api.js";

const REPEAT_MILLISECONDS = 2000; // An answer that is newer than this is not asked for again.

export function fieldsOf(form) {
  return Object.fromEntries(new FormData(form));
}

/** Restores the fields after a reload. The browser forgets them when the tab is closed. */
export function keepFields(form) {
  const key = `spanreader:${form.id}`;
  const save = () =>
    withStorage((storage) => {
      storage.removeItem(key); // If the new text does not fit, an older one must not come back.
      storage.setItem(key, JSON.stringify(fieldsOf(form)));
    });
  const saved = withStorage((storage) => JSON.parse(storage.getItem(key))) ?? {};
  for (const field of form.elements) {
    const value = saved[field.name];
    if (!value) continue;
    if (field.options) field.add(new Option(value, value)); // The server lists the others later.
    field.value = value;
  }
  for (const type of ["input", "change", "submit"]) form.addEventListener(type, save);
}

/** The page still works where the browser's storage is turned off or full. */
function withStorage(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null;
  }
}

/**
 * Gives a function that posts a body to `route`, and shows the waiting and the outcome in `view`.
 * `render(reply, body)` gives `{summary, nodes}`.
 */
export function sender(view, route, render) {
  const [status, results] = [".status", ".results"].map((name) => view.querySelector(name));
  let latest;

  function show(className, summary, nodes) {
    Object.assign(status, { className, textContent: summary });
    results.setAttribute("aria-busy", !nodes);
    if (nodes) results.replaceChildren(...nodes);
  }

  return async (body) => {
    const key = JSON.stringify(body);
    if (key === latest?.key && performance.now() < latest.repeatAfter) return;
    latest?.controller.abort();
    const sent = (latest = { key, controller: new AbortController(), repeatAfter: Infinity });
    show("status waiting", "Reading…");
    try {
      const reply = await request(route, body, sent.controller);
      if (sent !== latest) return;
      const { summary, nodes } = render(reply, body);
      show("status", summary, nodes);
      sent.repeatAfter = performance.now() + REPEAT_MILLISECONDS;
    } catch (error) {
      if (sent !== latest) return;
      show("status notice error", error.message, []);
      sent.repeatAfter = 0;
    }
  };
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action(fieldsOf(form));
  });
}
