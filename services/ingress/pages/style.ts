export const STYLE = `
:root { color-scheme: light dark; --page: #f4f4f2; --card: #fff; --ink: #1c1d1f; --soft: #62656b; --line: #d5d6d2; --edge: #8d9096;
  --yes: #1f6f4a; --on-yes: #fff; --yes-tint: #e7f4ec; --no: #a82a22; --no-tint: #fbecea; }
@media (prefers-color-scheme: dark) {
  :root { --page: #131416; --card: #1d1f22; --ink: #ececea; --soft: #a3a6ad; --line: #3a3d43; --edge: #6d7179;
    --yes: #5cc593; --on-yes: #0d1f16; --yes-tint: #17302a; --no: #f2938b; --no-tint: #38201f; }
}
* { box-sizing: border-box; }
body { margin: 0; padding: 1rem .75rem 2rem; background: var(--page); color: var(--ink);
  font: 1rem/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; overflow-wrap: anywhere; }
main { max-width: 38rem; margin: 0 auto; padding: 1.25rem; background: var(--card); border: 1px solid var(--line); border-radius: .875rem; }
@media (min-width: 42rem) { body { padding-top: 3rem; } main { padding: 2rem; } }
h1 { margin: 0 0 .5rem; font-size: 1.375rem; line-height: 1.25; }
h2, legend, .field > span, summary { margin: 1.5rem 0 .375rem; padding: 0; font-size: .875rem; font-weight: 600; color: var(--soft); }
p, li, blockquote, dd, pre { margin: 0; white-space: pre-wrap; }
ul { margin: 0; padding-left: 1.25rem; }
blockquote { padding-left: .875rem; border-left: 3px solid var(--line); }
pre { padding: .75rem; background: var(--page); border-radius: .5rem; font: .8125rem/1.5 ui-monospace, Menlo, Consolas, monospace; }
dl { margin: 0; border-top: 1px solid var(--line); }
dl > div { display: grid; grid-template-columns: minmax(5rem, 1fr) 2.2fr; gap: 1rem; padding: .5rem 0; border-bottom: 1px solid var(--line); }
dt, small { color: var(--soft); }
dd { font-weight: 500; }
dd small { margin-left: .5rem; padding: 0 .375rem; border: 1px solid var(--line); border-radius: .375rem; font-weight: 400; white-space: nowrap; }
.unseen { position: absolute; width: 1px; height: 1px; padding: 0; border: 0; clip-path: inset(50%); }
fieldset { min-width: 0; margin: 1.5rem 0 -.5rem; padding: 0; border: 0; }
summary { padding: .5rem 0; margin: 1rem 0 0; color: var(--yes); cursor: pointer; }
.field, .field > span { display: block; }
details .field > span { margin-top: .5rem; }
textarea { display: block; width: 100%; padding: .625rem .75rem; font: inherit; color: inherit; background: var(--card);
  border: 1px solid var(--edge); border-radius: .5rem; resize: vertical; }
.option { display: flex; gap: .75rem; align-items: center; margin-bottom: .5rem; padding: .75rem; border: 1px solid var(--line); border-radius: .5rem; cursor: pointer; }
.option:has(:checked) { border-color: var(--yes); background: var(--yes-tint); }
.option input { flex: none; width: 1.125rem; height: 1.125rem; margin: 0; accent-color: var(--yes); }
.buttons { display: flex; gap: .75rem; margin-top: 1.5rem; }
button { flex: 1; min-height: 3rem; font: inherit; font-weight: 600; border-radius: .625rem; cursor: pointer;
  color: var(--no); background: none; border: 1px solid var(--no); }
button[value=approve] { color: var(--on-yes); background: var(--yes); border-color: var(--yes); }
:focus-visible { outline: 2px solid var(--yes); outline-offset: 2px; }
.banner { margin: 1rem 0; padding: .75rem 1rem; background: var(--page); border-radius: .625rem; }
.banner p:first-child { font-weight: 600; }
.banner p + p { margin-top: .25rem; }
.approved { background: var(--yes-tint); }
.rejected, .problem { background: var(--no-tint); }
footer { margin-top: 1.5rem; font-size: .8125rem; color: var(--soft); }
`;
