// An agent in JavaScript, with nothing but fetch. It reads its prompt and proposes a better one.
//
//   export LEARNGATE_URL=$(learngate status --json | jq -r .url)
//   export LEARNGATE_TOKEN=$(learngate tokens add support web-agent --role agent)
//   node examples/agent.mjs

/**
 * @typedef {object} Version
 * @property {string} id
 * @property {string} content
 * @property {"candidate" | "active" | "retired" | "rejected" | "rolled_back"} status
 * @property {string[]} reasons
 * @property {boolean} stale
 */

const { LEARNGATE_URL, LEARNGATE_TOKEN } = process.env;
if (!LEARNGATE_URL || !LEARNGATE_TOKEN) throw new Error("Set LEARNGATE_URL and LEARNGATE_TOKEN.");

/**
 * A GET, or with a body a POST. Every try carries the same key, so a write is committed once.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Version>}
 */
async function call(path, body) {
  const headers = { Authorization: `Bearer ${LEARNGATE_TOKEN}`, "Idempotency-Key": crypto.randomUUID() };
  const request = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) };
  for (let attempt = 0; attempt < 5; attempt++) {
    const response = await fetch(`${LEARNGATE_URL}/v1${path}`, request).catch(() => null);
    if (response && response.status !== 503) {
      const answer = await response.json();
      if (!response.ok) throw new Error(`${answer.error.code}: ${answer.error.message}`);
      return answer;
    }
    await new Promise((resume) => setTimeout(resume, 250 * 2 ** attempt));
  }
  throw new Error("No answer from learngate. `learngate status` shows what runs.");
}

const prompt = await call("/active/prompt");
console.log(`active ${prompt.id}${prompt.stale ? " (stale)" : ""}`);

const candidate = await call("/versions", {
  kind: "prompt",
  parent: prompt.id,
  content: `${prompt.content}Name the file.\n`,
  summary: "Name the file",
});
// A rejection is an answer like any other.
console.log(`proposed ${candidate.id}: ${[candidate.status, ...candidate.reasons].join(" ")}`);
