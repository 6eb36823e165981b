"use strict";

const editor = (() => {
  // The token lives only here, so a reload locks the page again.
  let token = null;
  // base is the rules that the operator's text started from; theirs is a newer text of someone else's.
  let base = null;
  let theirs = null;
  let seenVersion = null;
  let controls = null;
  let acting = 0;
  const text = byId("rules");
  // A textarea turns every line ending into \n.
  const edited = () => base !== null && text.value !== base.text.replace(/\r\n?/g, "\n");

  async function post(action, body = {}) {
    acting++;
    try {
      const response = await fetch(`?action=${action}`, {
        method: "POST",
        headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(30000),
      });
      if (response.status === 401) setToken(null);
      return await response.json();
    } catch (error) {
      return { error: `No answer came (${error.message}). Check above whether a change was made.` };
    } finally {
      acting--;
    }
  }

  function report(reply, success) {
    setText(byId("result"), [reply.error ?? success, ...(reply.warnings ?? [])].join("\n"));
    byId("result").className = reply.error ? "failure" : "success";
  }

  function setToken(value) {
    token = value;
    byId("unlock").hidden = token !== null;
    showControls();
  }

  function rebase(rules, replaceText) {
    base = rules;
    theirs = null;
    if (replaceText) text.value = rules.text;
    byId("editor").hidden = false;
    byId("conflict").hidden = true;
    byId("apply").disabled = false;
    setText(byId("durability"), `Editing version ${rules.version || "none"}. ` + (rules.durable
      ? "A change is saved to the rules' source, and will outlive a restart."
      : "A change holds in this instance only, until the rules' source changes. It will not outlive a restart."));
  }

  // Takes in the rules in force. The operator's own edits are never overwritten.
  function receive(rules) {
    if (!rules || rules.version === base?.version) return;
    if (!edited()) return rebase(rules, true);
    theirs = rules;
    report({}, "");
    byId("theirs").value = rules.text;
    byId("conflict").hidden = false;
    byId("apply").disabled = true;
  }

  byId("unlock").addEventListener("submit", async (event) => {
    event.preventDefault();
    token = byId("token").value.trim();
    byId("token").value = "";
    const reply = /^[ -~]+$/.test(token) ? await post("read") : { error: "That is not this console's token." };
    setToken(reply.error ? null : token);
    receive(reply.rules);
    report(reply, "Unlocked.");
  });
  byId("validate").addEventListener("click", async () => {
    report(await post("validate", { text: text.value }), "The rules are valid. Nothing is applied yet.");
  });
  byId("apply").addEventListener("click", async () => {
    const sent = text.value;
    const reply = await post("apply", { text: sent, version: base.version });
    if (reply.error) receive(reply.rules);
    else rebase(reply.rules, text.value === sent);
    report(reply, `Applied. The change will ${base.durable ? "" : "not "}outlive a restart.`);
  });
  text.addEventListener("input", () => report({}, ""));
  byId("take-theirs").addEventListener("click", () => rebase(theirs, true));
  byId("keep-mine").addEventListener("click", () => rebase(theirs, false));
  addEventListener("beforeunload", (event) => edited() && event.preventDefault());

  // Each switch is a row of buttons, so that one deliberate press makes a change.
  function showControls() {
    const shown = token !== null && controls !== null;
    byId("switches").hidden = !shown;
    if (!shown) return;
    const level = {
      name: "Level", position: controls.pinned, choices: [["auto", null], ["0", 0], ["1", 1], ["2", 2], ["3", 3]],
      set: (level) => post("level", { level }),
    };
    const features = (controls.features ?? []).map((feature) => ({
      name: feature.name, position: feature.on, choices: [["auto", null], ["on", true], ["off", false]],
      set: (on) => post("feature", { feature: feature.name, on }),
    }));
    fill(byId("switch-list"), [level, ...features], () => element("fieldset", "", element("legend"), element("div")), (group, control) => {
      setText(group.firstChild, control.name);
      fill(group.lastChild, control.choices, () => element("button"), (button, [label, value]) => {
        setText(button, label);
        button.setAttribute("aria-pressed", value === control.position);
        button.onclick = async () => report(await control.set(value), `${control.name} is now ${label}.`);
      });
    });
  }

  return {
    async update(state) {
      byId("edit").hidden = byId("edit-link").hidden = !state.editable;
      controls = state.controls;
      showControls();
      if (token === null || base === null || acting > 0 || state.rulesVersion === seenVersion) return;
      seenVersion = state.rulesVersion;
      const asked = base;
      const reply = await post("read");
      // An answer that an apply has overtaken is older than the text on the page.
      if (base === asked && acting === 0) receive(reply.rules);
    },
  };
})();
