// Calls the worker that served the page. docs/dashboard.md describes the API.

const KEY = "crawlstream-token";
let token = withStorage(() => sessionStorage.getItem(KEY));

function withStorage(use) {
  try {
    return use();
  } catch {
    return null; // a browser may forbid storage
  }
}

export function setToken(text) {
  // A header holds bytes, and the worker compares them with the token's UTF-8.
  token = String.fromCharCode(...new TextEncoder().encode(text.trim()));
  withStorage(() => sessionStorage.setItem(KEY, token));
}

export async function call(path, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = body
    ? { method: "POST", body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } }
    : { headers };
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(body ? 60_000 : 15_000) });
    answer = await response.json();
  } catch {
    throw new Error("This worker does not answer. If its crawl has ended, it has stopped");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
