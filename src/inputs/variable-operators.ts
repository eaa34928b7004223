/** Unlike in a shell, all of these mean "the argument, if the variable is unset or empty". */
export const DEFAULTING = ['=', ':=', ':-', ':?', ':+'];

type Operator = (value: string, argument: string) => string;

/** The lengths of the prefixes of `value` that a pattern with `*` and `?` matches. As in Go, neither matches `/`. */
function matchingLengths(value: string, pattern: string): number[] {
  let matched = Array.from({ length: value.length + 1 }, (_, length) => length === 0);
  for (const symbol of pattern.split('')) {
    const next = [symbol === '*' && matched[0] === true];
    value.split('').forEach((character, at) => {
      const isWild = character !== '/';
      if (symbol === '*') next.push(matched[at + 1] === true || (isWild && next[at] === true));
      else next.push(matched[at] === true && (symbol === '?' ? isWild : symbol === character));
    });
    matched = next;
  }
  return matched.flatMap((isMatch, length) => (isMatch ? [length] : []));
}

const reverse = (text: string) => text.split('').reverse().join('');
const trimShortest: Operator = (value, pattern) => value.slice(matchingLengths(value, pattern).at(0));
const trimLongest: Operator = (value, pattern) => value.slice(matchingLengths(value, pattern).at(-1));

function fromEnd(trim: Operator): Operator {
  return (value, pattern) => reverse(trim(reverse(value), reverse(pattern)));
}

function replacing(replace: (value: string, old: string, next: string) => string): Operator {
  return (value, argument) => {
    const [old = '', ...rest] = argument.split(/(?<!\\)\//).map((part) => part.replaceAll('\\/', '/'));
    return replace(value, old, rest.join('/'));
  };
}

const substring: Operator = (value, argument) => {
  const [start = 0, length] = argument.split(':').map(Number);
  return value.slice(start).slice(0, length);
};

export const OPERATORS: Readonly<Record<string, Operator>> = {
  length: (value) => String(Buffer.byteLength(value)),
  '^': (value) => value.slice(0, 1).toUpperCase() + value.slice(1),
  '^^': (value) => value.toUpperCase(),
  ',': (value) => value.slice(0, 1).toLowerCase() + value.slice(1),
  ',,': (value) => value.toLowerCase(),
  ':': substring,
  '#': trimShortest,
  '##': trimLongest,
  '%': fromEnd(trimShortest),
  '%%': fromEnd(trimLongest),
  '/': replacing((value, old, next) => value.replace(old, () => next)),
  '//': replacing((value, old, next) => value.replaceAll(old, () => next)),
  '/#': replacing((value, old, next) => (value.startsWith(old) ? next + value.slice(old.length) : value)),
  '/%': replacing((value, old, next) =>
    value.endsWith(old) ? value.slice(0, value.length - old.length) + next : value,
  ),
};
