package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/rules"
)

const token = "correct horse battery staple"

func rulesText(rate string) string {
	return "version: 1\nlimits:\n  - name: reports\n    rate: " + rate + "\n"
}

// editable is a console over real rules and levels.
type editable struct {
	*Console
	guard  *headroom.Guard
	live   *rules.Live
	levels *degrade.Levels
}

func newEditable(t *testing.T, token string) editable {
	t.Helper()
	e := editable{guard: guardtest.New(t)}
	var err error
	if e.live, err = rules.Watch(context.Background(), e.guard, rules.FromText(rulesText("5/s"))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.live.Close() })
	e.levels = degrade.New(e.guard)
	t.Cleanup(e.levels.Close)
	e.levels.Feature("coupons", 2)
	e.Console = newConsole(t, e.guard, WithToken(token), WithRules(e.live), WithSwitches(e.levels))
	return e
}

func (e editable) post(name, body string, headers ...string) string {
	r := httptest.NewRequest(http.MethodPost, "/?action="+name, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	e.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func (e editable) inForce() string {
	text, _ := e.live.Text()
	return text
}

type durableRules struct{ RulesEditor }

func (durableRules) Durable() bool { return true }

func edit(text, version string) string {
	body, _ := json.Marshal(map[string]string{"text": text, "version": version})
	return string(body)
}

func TestOnlyTheTokenActsAndOnlyFromThePage(t *testing.T) {
	e, readOnly := newEditable(t, token+"\n"), newEditable(t, "")
	const pin = `{"level": 3}`
	wantText(t, readOnly.post("level", pin, "Authorization", "Bearer "), "403 ", "read-only")
	wantText(t, e.post("level", pin, "Authorization", ""), "401 ")
	wantText(t, e.post("read", "{}", "Authorization", "Bearer correct"), "401 ")
	wantText(t, e.post("level", pin, "Sec-Fetch-Site", "cross-site"), "403 ", "another site")
	wantText(t, e.post("level", pin, "Sec-Fetch-Site", "same-site"), "403 ")
	wantText(t, e.post("level", pin, "Origin", "http://elsewhere.test"), "403 ")
	if e.guard.Snapshot().Degradation.Pinned || readOnly.guard.Snapshot().Degradation.Pinned {
		t.Error("a refused request pinned the level")
	}
	if state(t, readOnly.Console, "").Editable {
		t.Error("a console with no token offers changes")
	}
	if page := get(e, "/?state").Body.String(); strings.Contains(page, token) || strings.Contains(page, "limits:") {
		t.Errorf("a reader is shown the token or the rules' text: %s", page)
	}
	wantText(t, e.post("level", pin, "Sec-Fetch-Site", "same-origin"), "200 ")
}

func TestBadActionsChangeNothing(t *testing.T) {
	e := newEditable(t, token)
	e.levels.Pin(1)
	wantText(t, e.post("level", `{"lvl": 3}`), "400 ", "lvl")
	wantText(t, e.post("level", ""), "400 ")
	wantText(t, e.post("level", `{"level": 9}`), "422 ", "9")
	wantText(t, e.post("feature", `{"feature": "nothing", "on": true}`), "422 ", "nothing")
	wantText(t, e.post("restart", "{}"), "404 ")
	wantText(t, e.post("validate", `{"text": "`+strings.Repeat("a", maxActionBytes)), "413 ")
	wantText(t, e.guard.Snapshot().Degradation, "Level:1 Pinned:true")

	e.Console = newConsole(t, e.guard, WithToken(token))
	wantText(t, e.post("apply", "{}"), "404 ", "WithRules")
	wantText(t, e.post("level", "{}"), "404 ", "WithSwitches")
}

func TestEditingRules(t *testing.T) {
	e := newEditable(t, token)
	_, first := e.live.Text()
	wantText(t, e.post("read", "{}"), "200 ", "5/s", first, `"durable":false`)
	wantText(t, e.post("validate", edit(rulesText("6/s"), "")), "200 ")
	wantText(t, e.post("apply", edit(rulesText("fast"), first)), "422 ", "line 4")
	wantText(t, e.inForce(), "5/s")

	wantText(t, e.post("apply", edit(rulesText("7/s"), first)), "200 ")
	wantText(t, state(t, e.Console, "").Tables, "7/s")
	wantText(t, e.post("apply", edit(rulesText("8/s"), first)), "409 ", "7/s")
	wantText(t, e.post("apply", edit(rulesText("8/s"), "")), "409 ")
	wantText(t, e.inForce(), "7/s")

	e.Console = newConsole(t, e.guard, WithToken(token), WithRules(durableRules{e.live}))
	wantText(t, e.post("read", "{}"), `"durable":true`)
}
