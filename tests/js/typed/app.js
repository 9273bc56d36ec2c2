// A component that knows nothing of toolcell. Backwards, no redaction of its result can hide what it saw.
export async function readBackwards(url) {
  return [...(await (await fetch(url)).text())].reverse().join("");
}
