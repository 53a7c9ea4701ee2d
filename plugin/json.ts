/** Gives undefined for text that is not JSON. The parser's message is dropped, because it could quote a secret. */
export function parseJson(text: string | Buffer): unknown {
  try {
    return JSON.parse(text.toString());
  } catch {
    return undefined;
  }
}
