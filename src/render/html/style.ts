export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f7f9; --line: #d9dde3; --ink: #1b2027; --faint: #5d6673;
  --danger: #b4232c; --danger-wash: #fdeeee; --caution: #8a5a00; --caution-wash: #fff6df;
  --calm: #17703a; --calm-wash: #e8f7ec; --accent: #2457b8; --bar: #9db7e6; --forces: #8a2aa8;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #14171c; --panel: #1c2028; --line: #343b47; --ink: #e4e8ee; --faint: #9aa4b2;
    --danger: #ff8d8d; --danger-wash: #3a1e21; --caution: #ecc15f; --caution-wash: #352c14;
    --calm: #74d694; --calm-wash: #16301f; --accent: #7fabff; --bar: #3f5c92; --forces: #dc9df2;
  }
}
* { box-sizing: border-box; print-color-adjust: exact; }
body {
  max-width: 66rem; margin: 0 auto; padding: 2rem 1.25rem 4rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
h1 { font-size: 1.5rem; line-height: 1.3; margin: .35rem 0 1.1rem; }
h2 { font-size: 1.15rem; margin: 2.4rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid var(--line); }
h3 { font-size: 1rem; margin: 1.4rem 0 .5rem; }
p { margin: .5rem 0; }
code, .diff, .names { font: 13px/1.55 ui-monospace, Menlo, Consolas, monospace; }
small, .faint, figcaption { color: var(--faint); font-size: 13px; }
.tag { margin-left: .5rem; padding: .1rem .55rem; border: 1px solid var(--line); border-radius: 1rem;
  color: var(--faint); font-size: 12px; font-weight: 400; white-space: nowrap; }
.danger { --tone: var(--danger); --wash: var(--danger-wash); }
.caution { --tone: var(--caution); --wash: var(--caution-wash); }
.calm { --tone: var(--calm); --wash: var(--calm-wash); }
.plain { --tone: var(--faint); --wash: var(--panel); }
.toned { color: var(--tone); }
.callout { margin: .5rem 0; padding: .5rem .8rem; border-left: 4px solid var(--tone); background: var(--wash); }
.facts { margin: 0 0 .8rem; border: 1px solid var(--line); border-radius: 6px; overflow: hidden; }
.facts > div { display: grid; grid-template-columns: 8rem 1fr; padding: .55rem .9rem; }
.facts > div + div { border-top: 1px solid var(--line); }
.facts > .danger { background: var(--wash); }
.facts > .danger dd:first-of-type { font-weight: 700; }
dt { color: var(--tone); font-weight: 700; }
dd { grid-column: 2; margin: 0; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th { color: var(--faint); font-size: 12px; text-align: left; background: var(--page); white-space: nowrap; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); vertical-align: top; }
td { overflow-wrap: break-word; }
.word { display: inline-block; }
.tight { white-space: nowrap; }
.scroll { max-height: 32rem; overflow: auto; }
.scroll th { position: sticky; top: 0; }
.wide, figure { margin: .6rem 0; overflow-x: auto; }
input { width: min(100%, 22rem); margin-right: .6rem; padding: .35rem .6rem; font: inherit;
  border: 1px solid var(--line); border-radius: 6px; }
.diff { margin: .6rem 0; border: 1px solid var(--line); border-radius: 6px; overflow: hidden; }
.diff > div { padding: 0 .8rem 0 3.6rem; text-indent: -2ch; white-space: pre-wrap; }
.diff > .object { padding: .25rem .8rem .25rem 1.8rem; background: var(--panel); }
.diff > .line { padding-left: 5.4rem; }
del, .removed { color: var(--danger); background: var(--danger-wash); text-decoration: none; }
ins, .added { color: var(--calm); background: var(--calm-wash); text-decoration: none; }
.forces { display: inline-block; text-indent: 0; color: var(--forces); font-weight: 700; }
svg { display: block; max-width: 100%; height: auto; margin: 0 auto; font-size: 12px; fill: var(--ink); }
svg .faint { fill: var(--faint); font-size: 11px; }
.timeline { min-width: 40rem; }
.window { fill: var(--panel); }
.rule { stroke: var(--line); }
.bar { fill: var(--bar); stroke: var(--page); }
.bar.critical { fill: var(--accent); }
.bar.actual { fill: var(--calm); }
.bar.possible { fill-opacity: .35; stroke: var(--accent); stroke-dasharray: 4 3; }
.node { fill: var(--wash); stroke: var(--tone); }
.node.critical { stroke-width: 2.5; }
.node.possible { stroke-dasharray: 4 3; }
.edge { fill: none; stroke: var(--faint); }
.arrow { fill: var(--faint); }
@media (max-width: 40rem) {
  .facts > div { display: block; }
  .tag { white-space: normal; }
}
@page { margin: 15mm; }
@media print {
  body { max-width: none; padding: 0; font-size: 12px; }
  table, .diff, .names, code, small, .faint { font-size: 10.5px; }
  input { display: none; }
  .scroll { max-height: none; overflow: visible; }
  .scroll th { position: static; }
  .timeline { min-width: 0; }
  svg { max-height: 22cm; }
  h2, h3, .object, .filterable > p { break-after: avoid; }
  tr, figure, .callout, .facts > div { break-inside: avoid; }
}
`;
