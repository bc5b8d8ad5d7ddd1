// Requests to the server. Every failure becomes an error with a sentence for the user.

const REPLY_SECONDS = 30;
const CHARACTERS_PER_SECOND = 1000; // A long text gets more time: enough for a slow transformer.

/** Sends `body` as JSON if there is one. `controller` lets the caller cancel the request. */
export async function request(route, body, controller = new AbortController()) {
  const json = JSON.stringify(body);
  const post = json && { method: "POST", headers: { "Content-Type": "application/json" }, body: json };
  const seconds = REPLY_SECONDS + Math.floor((json?.length ?? 0) / CHARACTERS_PER_SECOND);
  const timer = setTimeout(() => controller.abort(), 1000 * seconds);
  let reply, content;
  try {
    reply = await fetch(route, { ...post, signal: controller.signal });
    if (reply.headers.get("Content-Type")?.includes("json")) content = await reply.json();
  } catch {
    throw new Error(
      controller.signal.aborted
        ? `The server did not reply in ${seconds} seconds. Check that it is running, and try again.`
        : "The server cannot be reached. Check that it is still running.",
    );
  } finally {
    clearTimeout(timer);
  }
  if (reply.ok && content) return content;
  if (reply.status === 413) throw new Error("The text is longer than the server takes. Shorten it.");
  throw new Error(content?.error ?? `The server failed, with status ${reply.status}.`);
}
