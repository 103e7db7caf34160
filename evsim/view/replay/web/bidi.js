// Text in a right-to-left script is isolated, or it would turn round the words and arrows near it.

const LETTER =
  "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}]";
const TURNS = new RegExp(`${LETTER}|\\p{Bidi_Control}`, "u");
const WORDS = new RegExp(`${LETTER}(?:[ _\\p{M}\\p{Join_Control}-]*${LETTER})*\\d*`, "gu");

/** One of the user's names. */
export const isolated = (name) => (TURNS.test(name) ? `\u2068${name}\u2069` : name);

/** A sentence from the engine, which may have such names in it. */
export const withIsolatedWords = (text) => text.replace(WORDS, isolated);

export const unisolated = (name) => name.replace(/^\u2068(.*)\u2069$/s, "$1");
