extension HTML {
  /// The style of every page, in the console's colours. It avoids `light-dark()`, which older phones lack.
  static let styleSheet: HTML = """
    :root {
      color-scheme: light dark;
      --page: #f4f6f9; --card: #fff; --line: #dde2ea; --edge: #8b95a5; --text: #1b2330; --muted: #596577;
      --accent: #1f5fd1; --good: #136c38; --warning: #875200; --bad: #b3231c;
    }
    @media (prefers-color-scheme: dark) {
      :root {
        --page: #0f1319; --card: #181e27; --line: #2b3442; --edge: #66738a; --text: #e4e9f0; --muted: #9aa6b8;
        --accent: #79aaff; --good: #5fd38d; --warning: #f2b84b; --bad: #ff8d85;
      }
    }
    * { box-sizing: border-box; }
    :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
    body {
      max-width: 42rem; margin: 0 auto; padding: 1rem 1rem 3rem; background: var(--page); color: var(--text);
      font: 1rem/1.45 system-ui, sans-serif; overflow-wrap: anywhere;
    }
    header { display: flex; gap: 0.5rem; align-items: center; color: var(--muted); font-weight: 600; }
    header svg { width: 1.1rem; height: 1.1rem; fill: var(--accent); }
    h1 { margin: 1rem 0; font-size: 1.5rem; line-height: 1.2; }
    h2 { margin: 0; font-size: 1.1rem; }
    p, dl, ul, pre, .actions { margin: 0.75rem 0 0; }
    a { color: var(--accent); }
    small, dt { display: block; color: var(--muted); font-size: 0.875rem; }
    dd { margin: 0 0 0.5rem; }
    section { margin-top: 1rem; padding: 1rem; border: 1px solid var(--line); border-radius: 10px;
      background: var(--card); }
    section > :first-child { margin-top: 0; }
    section > :last-child, dd:last-child { margin-bottom: 0; }
    section.bad, section.warning { border-left: 4px solid var(--tone); }
    ul { padding: 0; list-style: none; }
    li { padding: 0.65rem 0; border-top: 1px solid var(--line); }
    section > ul:last-child > li:last-child { padding-bottom: 0; }
    li p { margin: 0.15rem 0; }
    .row { display: flex; flex-wrap: wrap; gap: 0 0.75rem; justify-content: space-between; align-items: baseline; }
    .good { --tone: var(--good); }
    .warning { --tone: var(--warning); }
    .bad { --tone: var(--bad); }
    .state { color: var(--tone); font-size: 0.875rem; font-weight: 600; }
    .tag { display: inline-block; margin: 0.15rem 0; padding: 0 0.5rem; border: 1px solid var(--line);
      border-radius: 0.75rem; background: var(--page); font-size: 0.875rem; }
    code, pre { font: 0.875rem/1.45 ui-monospace, monospace; }
    pre { padding: 0.75rem; border-radius: 6px; background: var(--page); white-space: pre-wrap;
      -webkit-user-select: all; user-select: all; }
    pre span, time { display: inline-block; }
    #access-key { font-size: 1.25rem; -webkit-user-select: all; user-select: all; }
    #access-key span + span { margin-left: 0.6em; }
    nav { display: flex; flex-wrap: wrap; gap: 0 1.25rem; margin: -0.5rem 0; }
    nav a { padding: 0.5rem 0; }
    label { display: block; margin-top: 0.75rem; }
    input, select, button, .button { min-height: 2.75rem; padding: 0.6rem 1rem; border: 1px solid var(--edge);
      border-radius: 6px; background: var(--card); color: var(--text); font: inherit; }
    input, select { width: 100%; margin-top: 0.25rem; padding-inline: 0.65rem; }
    button, .button { display: inline-block; text-align: center; text-decoration: none; cursor: pointer; }
    .primary, .danger { border-color: transparent; background: var(--accent); color: var(--card); font-weight: 600; }
    .danger { background: var(--bad); }
    .actions { display: flex; flex-wrap: wrap; gap: 0.75rem; }
    li > a { display: inline-block; padding: 0.35rem 0; font-size: 0.875rem; }
    .qr { display: block; width: 16rem; max-width: 100%; margin: 0.75rem auto 0; border-radius: 6px; }
    """
}
