/** The ways in which a later JSON Schema of the plan would refuse, or alter, a plan that met an earlier one. */
export function narrowings(earlier, later): string[] {
  const resolved = (node, root) => (node.$ref ? root.$defs[node.$ref.split('/').at(-1)] : node);
  const variantsOf = (node) => {
    const tagOf = ({ properties }) => (properties?.kind ?? properties?.check)?.const;
    return new Map((node.oneOf ?? node.anyOf ?? []).map((each, index) => [tagOf(each) ?? index, each]));
  };

  function* compare(oldNode, newNode, path: string): Generator<string> {
    if (!newNode) return yield `${path} is gone`;
    const [old, next] = [resolved(oldNode, earlier), resolved(newNode, later)];
    const member = (name: string) => (path ? `${path}.${name}` : name);
    if (`${old.type} ${old.const}` !== `${next.type} ${next.const}`) yield `${path} has another type`;
    if (next.enum && !old.enum?.every((value) => next.enum.includes(value))) yield `${path} has fewer values`;
    for (const name of next.required ?? []) {
      if (!old.required?.includes(name)) yield `${member(name)} is now required`;
    }
    // A default would be filled in on reading, and the plan would no longer match its digest.
    for (const [name, property] of Object.entries<object>(next.properties ?? {})) {
      if ('default' in property) yield `${member(name)} has a default`;
    }
    for (const [name, property] of Object.entries(old.properties ?? {})) {
      yield* compare(property, next.properties?.[name], member(name));
    }
    for (const [tag, variant] of variantsOf(old)) {
      yield* compare(variant, variantsOf(next).get(tag), `${path}[${tag}]`);
    }
    for (const key of ['items', 'additionalProperties']) {
      if (old[key]) yield* compare(old[key], next[key], path);
    }
  }
  return [...compare(earlier, later, '')];
}
