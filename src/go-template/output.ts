import { isCollection, isScalar, parseAllDocuments, visit } from 'yaml';
import type { Json } from '../support/json.js';
import { kubectlTags } from '../support/yaml-scalars.js';

/**
 * A template's output as Cluster API reads it: the first document, with the scalars of YAML 1.1. Undefined if that does
 * not seem to be YAML, of which Go's parser and this one have slightly different ideas.
 */
export function readOutput(text: string): Json | undefined {
  const [document] = parseAllDocuments(text, {
    schema: 'core',
    customTags: kubectlTags,
    resolveKnownTags: false,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
  });
  if (!document) return /^%/m.test(text) ? undefined : null;
  if (document.errors.length + document.warnings.length > 0) return undefined;
  try {
    let isReadAlike = true;
    visit(document, {
      // To Go's parser, a question mark between brackets always starts a key.
      Scalar(_, { type, source }, path) {
        const isBracketed = path.some((node) => isCollection(node) && node.flow);
        isReadAlike &&= !(isBracketed && type === 'PLAIN' && source?.includes('?'));
      },
      Pair(_, { key }) {
        isReadAlike &&= isScalar(key) && key.value !== null;
      },
    });
    return isReadAlike ? JSON.parse(JSON.stringify(document.toJS())) : undefined;
  } catch {
    // An alias that is undefined, holds itself or expands too far.
    return undefined;
  }
}
