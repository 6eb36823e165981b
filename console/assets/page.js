"use strict";

(() => {
  const paragraph = () => element("p");

  function showVerdict({ tone, headline, facts }) {
    byId("verdict").dataset.tone = tone;
    setText(byId("headline"), headline);
    document.title = `${headline} · Headroom`;
    fill(byId("facts"), facts, () => element("div", "", element("dt"), element("dd")), (holder, fact) => {
      setText(holder.firstChild, fact.label);
      holder.className = fact.time ? "time" : "";
      const lines = fact.lines.flatMap((line) => line.split("\n"));
      if (fact.time) lines.unshift(formatTime(fact.time));
      fill(holder.lastChild, lines, paragraph, setText);
    });
  }

  function showLog(list, lines) {
    // A cap moves too often to read, so a list holds still while it is scrolled back.
    list.classList.toggle("held", list.scrollTop > 0);
    if (list.scrollTop > 0) return;
    fill(list, lines, () => element("li", "", element("time"), element("span")), (item, line) => {
      setText(item.firstChild, formatTime(line.time));
      setText(item.lastChild, line.text);
    });
  }

  function makeTable() {
    const table = element("table", "", element("thead", "", element("tr")), element("tbody"));
    const scroller = element("div", "scroller", table);
    scroller.tabIndex = 0;
    return element("section", "card", element("h2"), element("p", "note"), scroller);
  }

  function showTable(section, table) {
    const [title, note, scroller] = section.children;
    const showCell = (cell, text, column) => {
      setText(cell, text);
      cell.className = column < table.words ? "" : "number";
    };
    setText(title, table.title);
    setText(note, table.note + (table.omitted ? ` ${table.omitted} more rows are left out.` : ""));
    scroller.hidden = !table.rows;
    fill(scroller.querySelector("tr"), table.columns, () => element("th"), showCell);
    fill(scroller.querySelector("tbody"), table.rows, () => element("tr"), (line, row) => {
      line.className = row.alert ? "alert" : "";
      fill(line, row.cells, () => element("td"), showCell);
    });
  }

  let last = null;
  let lastAdvance = Date.now();

  function show(state) {
    setText(byId("guard"), `guard ${state.guard} · ${state.mode}`);
    setText(byId("clock"), formatTime(state.time));
    showVerdict(state.verdict);
    fill(byId("warnings"), state.warnings, paragraph, setText);
    showLog(byId("events"), state.events);
    showLog(byId("moves"), state.moves);
    fill(byId("tables"), state.tables, makeTable, showTable);
    charts.add(state, state.recording !== last?.recording);
    editor.update(state);
    if (state.time !== last?.time) lastAdvance = Date.now();
    last = state;
  }

  // An old "Not refusing" must never pass for a current one.
  function showStale(problem) {
    byId("stale").hidden = !problem;
    document.body.classList.toggle("stale", Boolean(problem));
    if (!problem) return;
    setText(byId("stale"), `${problem} ` + (last ? `What follows is from ${formatTime(last.time)}. ` : "") + "Trying again.");
    document.title = "Out of date · Headroom";
  }

  async function fetchState() {
    try {
      const response = await fetch(`?state&recording=${last?.recording ?? ""}&after=${last?.pointCount ?? 0}`, { signal: AbortSignal.timeout(5000) });
      if (response.ok) return await response.json();
      showStale(`The service answers with status ${response.status}.`);
    } catch {
      showStale("The service does not answer.");
    }
    return null;
  }

  async function poll() {
    const state = await fetchState();
    setTimeout(poll, 1000);
    if (!state) return;
    show(state);
    showStale(Date.now() - lastAdvance > 5000 ? "The service has stopped recording." : "");
  }

  poll();
})();
