// Calling the server, and putting what goes wrong into words for a person at a page.

const PATIENCE_MS = 10_000;
const SLOWEST_BYTES_PER_MS = 50; // a poor phone signal
const NO_IMAGE = "That file is not an image. Choose a photo, such as a JPEG, PNG or HEIC.";
const TOO_LARGE = "That image is too large. Choose a smaller copy.";
const ADVICE = {
  empty: "That file is empty. Choose another.",
  damaged_image: "That image is damaged or cut short. Save it again, or choose another.",
  several_pages: "That file has several pages. Choose one with a single page.",
  body_too_large: TOO_LARGE,
  too_many_pixels: TOO_LARGE,
  too_many_pages: "That file has too many pages.",
  too_complex: "That image cannot be read. Save it again, or choose another.",
  unknown_model: "That model is no longer served. Choose another.",
  model_required: "No model here is meant for this image. Choose one under Model.",
  wrong_model: "That model does not read numbers. Choose another under Model.",
  model_unavailable: "That model is not ready.",
  overloaded: "The server is busy.",
  upload_stalled: "The upload was too slow.",
  internal: "The server failed on this image. Try another.",
};

export class Failure extends Error {
  constructor(message, { mayPass = false, needsKey = false } = {}) {
    super(mayPass ? `${message} Trying again…` : message);
    Object.assign(this, { mayPass, needsKey });
  }
}

export async function call(path, { key, body, signal }) {
  const deadline = AbortSignal.timeout(PATIENCE_MS + Math.round((body?.size ?? 0) / SLOWEST_BYTES_PER_MS));
  let response, reply;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: key ? { Authorization: `Bearer ${asBytes(key)}` } : {},
      body,
      signal: AbortSignal.any(signal ? [signal, deadline] : [deadline]),
    });
    reply = await response.json().catch(() => null); // a proxy's error is HTML
  } catch {
    const words = deadline.aborted ? "The server is not answering." : "The server cannot be reached.";
    throw new Failure(words, { mayPass: true });
  }
  if (!response.ok || !reply) throw failureOf(response.status, reply?.code);
  return reply;
}

function failureOf(status, code) {
  if (status === 401) return new Failure("Enter a valid API key.", { needsKey: true });
  if (code in ADVICE) return new Failure(ADVICE[code], { mayPass: status === 503 || status === 408 });
  if (status === 413) return new Failure(TOO_LARGE);
  if (code) return new Failure(NO_IMAGE); // the server took it for some other kind of request
  return new Failure("The server cannot be reached.", { mayPass: true });
}

// A header holds bytes, and the server knows a key by its UTF-8.
function asBytes(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}
