package rules_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/rules"
)

func fullText(tb testing.TB) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func mustParse(t *testing.T, text string) *rules.File {
	t.Helper()
	file, err := rules.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func asJSON(t *testing.T, text string) []byte {
	t.Helper()
	var tree any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	encoded, err := json.MarshalIndent(tree, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestSpellingsGiveTheSameRules(t *testing.T) {
	clean := fullText(t)
	want := mustParse(t, clean)
	printed, err := want.YAML()
	if err != nil {
		t.Fatal(err)
	}
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	respell := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"printed":            string(printed),
		"JSON with tabs":     string(asJSON(t, clean)),
		"JSON, marked":       "\ufeff" + string(asJSON(t, clean)),
		"JSON, slashes":      strings.ReplaceAll(string(asJSON(t, clean)), "/", `\/`),
		"byte order mark":    "\ufeff" + clean,
		"UTF-16":             string(wide),
		"CRLF":               respell("\n", "\r\n"),
		"document markers":   "---\n" + clean + "---\n",
		"case of keys":       respell("limits:", "Limits:", "rate:", "RATE:", "max_wait", "maxWait", "open_for", "open-for"),
		"case of words":      respell("critical", "Critical", "token_bucket", "Token-Bucket", "unlimited", "UNLIMITED", "true", "Yes"),
		"spaces in rates":    respell("50/s", "50 / s", "1000/m", "1_000 per minute", "100/10s", "100 / 10 Seconds"),
		"units spelt out":    respell("50/s", "50/second", "1000/m", "1000/min", "250ms", "250 ms", "hold: 1m", "hold: 1 minute"),
		"shares":             respell("cpu: 70%", "cpu: 0.7", "95%", "95 %"),
		"quoted numbers":     respell("version: 1", `version: "1"`, "burst: 80", `burst: "80"`, "cost: 2", "cost: 2.0"),
		"anchors and merges": respell("    rate: 200/s", "    <<: {rate: 200/s, name: ignored}", "min_calls: 5", "min_calls: &five 5", "probes: 5", "probes: *five"),
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

// limit returns a file with one limit, whose keys after its name start on line 4.
func limit(keys ...string) string {
	return header + "limits:\n  - name: a\n    " + strings.Join(keys, "\n    ") + "\n"
}

func TestErrorsGiveLineCauseAndFix(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", `the text is empty; for no rules, write "version: 1"`},
		{"# nothing\n", "the text is empty"},
		{"limits: []", `line 1: version is missing; start the file with "version: 1"`},
		{"version: 2\nfuture: true", `line 1: version "2" is unknown to this release`},
		{`[{"resource": "a", "count": 1}]`, "line 1: this is not a rules file"},
		{limit("rate: 1/s", "key: [ip, route]", "except: {a: 2/s}"), `line 6: the exception for "a" can never match a key of 2 parts`},
		{limit("rate: 1/s", "key: method", "except: {get: 2/s, GET: 3/s}"), `the exception for "GET" is there twice`},
		{header + "lists: [{name: a, key: path, deny: /admin}]", "a list of paths would miss their other spellings"},
		{limit("rate: 1/s", "shared: true", "mode: leased", "algorithm: sliding_log"), "cannot be leased"},
		{header + "---\n" + header, "line 2: a second document starts here"},
		{header + "limits:\n\t- name: a", "line 3: not valid YAML or JSON: found character that cannot start any token; indent with spaces"},
		{header + "caller: caf\xe9\n", "save the file as UTF-8"},
		{"```yaml\n" + header + "```", "remove the ``` lines"},
		{"version:\u00a01\nlimits: []", "no-break spaces"},
		{"{\n// why\n\"version\": 1}", "start a comment with #"},
		{header + "limits:\n", "line 2: limits has no value; give it entries, or write limits: [] for none"},
		{header + "limits:\n  name: a", `line 3: limits must be a list; start each entry with "- "`},
		{header + "limits:\n  - rate: 1/s", "line 3: a limit has no name"},
		{limit("rate: 5/s", "brust: 5"), `line 5: unknown key "brust"; did you mean "burst"?`},
		{limit("rate: 5/s", "colour: red"), `line 5: unknown key "colour"; use one of name, match,`},
		{limit("rate: 5/s", "Rate: 6/s"), `line 5: "Rate" is already set on line 4`},
		{limit("rate:"), "line 4: rate has no value"},
		{limit("rate: 50"), `line 4: rate: "50" is not a rate; write a count and a period`},
		{limit("rate: 2.5/s"), "line 4: rate: the count in \"2.5/s\" is not a whole number; use a longer period, as in 5/2s"},
		{limit("rate: 1,000/s"), "write digits only, as in 1000/s"},
		{limit("rate: 1.000/s"), "write digits only, as in 1000/s"},
		{limit("rate: 5/month"), "is not a rate"},
		{limit("rate: 5/1us"), "line 4: rate is 5/1µs; give a period in whole milliseconds"},
		{limit("rate: 5/s", "burst: 0"), "line 5: burst is 0; set it above 0, or leave it out"},
		{limit("rate: 5/s", "burst: -1"), `line 5: burst: "-1" is not a whole number`},
		{limit("rate: 5/s", "algorithm: fixed_window", "burst: 9"), "line 6: burst is set, but fixed_window has no burst"},
		{limit("rate: 5/s", "algorithm: slidng_log"), `line 5: algorithm: "slidng_log" is unknown; did you mean "sliding_log"?`},
		{limit("rate: 5/s", "max_wait: 50"), `line 5: max_wait: "50" is not a duration`},
		{limit("rate: 5/s", "max_wait: 400d"), "line 5: max_wait is 9600h; set it to 366 days or less"},
		{limit("rate: 5/s", "shadow: maybe"), "line 5: shadow: \"maybe\" is neither true nor false"},
		{limit("match: /a"), "line 3: a limit has neither rate nor concurrency"},
		{limit("rate: 5/s", "concurrency: 5"), "line 5: a limit has both rate and concurrency"},
		{limit("concurrency: 5", "shared: true"), "line 5: only a rate can be shared"},
		{limit("concurrency: 5", "burst: 5"), "line 5: this key is for a limit with a rate"},
		{limit("rate: 5/s", "mode: exact"), "line 5: this key is for a shared limit"},
		{limit("rate: 5/s", "except: {a: 1/s}"), "line 5: this is about the values of a key"},
		{limit("rate: 5/s", "key: tenant", "except:", "  a: 1"), `line 7: the exception for "a" has no period`},
		{limit("rate: 5/s", "key: ip", "except: {a: 1/s}"), `line 6: except has "a"; write one address`},
		{limit("rate: 5/s", "key: heder:X-App"), `line 5: "heder:X-App" is not a key; did you mean "header:X-App"?`},
		{limit("rate: 5/s", "key: [header: X-App]"), "line 5: key: YAML reads \"header: X-App\" as a key and its value; remove the space"},
		{limit("rate: 5/s", "key: header: X-App"), "line 5: not valid YAML or JSON: mapping values are not allowed in this context; check the indentation, and remove the space"},
		{limit("rate: 5/s", "key: header:A, ip"), "line 5: \"A, ip\" is not one name; give several keys as a list"},
		{limit("rate: 5/s", "key: query:a, ip"), "line 5: \"a, ip\" is not one name"},
		{limit("rate: 5/s", "match: /a/{x}", "key: path:id"), `line 6: the key "path:id" needs the wildcard {id}`},
		{limit("rate: 5/s", "callers: [a, other]"), "line 5: other stands beside named callers"},
		{limit("rate: 5/s", "match: []"), "line 5: the list of patterns is empty"},
		{limit("rate: 5/s", "match: /users/:id"), `line 5: "/users/:id" is not a pattern: write a wildcard as {id}`},
		{limit("rate: 5/s", "match: /a*"), "a wildcard must be a whole segment"},
		{limit("rate: 5/s", "match: /a?b=1"), "use key: query:NAME"},
		{limit("rate: 5/s", "match: /a, /b"), "give several patterns as a list"},
		{limit("rate: 5/s", "match: GET,PUT /a"), "is not one method"},
		{limit("rate: 5/s", "match: http://a.example/b"), "leave out any scheme and port"},
		{limit("rate: 5/s", "match: regex:a)|(b"), "write it in RE2 syntax"},
		{limit("rate: 5/s", "match: *"), "put a value that starts with * or & in quotes"},
		{limit("rate: 5/s", "match: !/a /b"), "which YAML reads as a tag"},
		{limit("rate: 5/s") + "breakers:\n  - name: a", `line 6: the name "a" is already used on line 3`},
		{header + "routes:\n  - priority: critical", "line 3: a route has no match"},
		{header + "routes:\n  - {match: /a, feature: tips}\ndegradation: {features: [name: tip]}", `line 3: the feature "tips" is not among degradation's features; did you mean "tip"?`},
		{header + "lists:\n  - {name: a, allow: []}", "line 3: allow is empty, which would refuse everyone"},
		{header + "lists:\n  - name: a\n    deny:\n      - 192.0.2.1\n      - 192.0.2.256", `line 6: "192.0.2.256" is not an address`},
		{header + "trusted_proxies: 10.0.0.0/33", `line 2: "10.0.0.0/33" is not an address`},
		{header + "system:\n  cpu: 70", `line 3: cpu: "70" is not a share; write a percentage with its sign`},
		{header + "system:\n  cpu: 170%", "line 3: cpu is 170%; set it to 100% or less"},
		{header + "system:\n  rate: 0/s", "line 3: rate is 0"},
		{header + "gate:\n  max_limit: 2\n  min_limit: 5", "line 4: min_limit is 5, above max_limit 2"},
		{header + "tenants:\n  weights:\n    a: 0", `line 4: the weight of "a" is 0`},
		{header + "breakers:\n  - {name: a, error_ratio: 5%, error_count: 5}", "line 3: a breaker takes one of"},
		{header + "breakers:\n  - name: a\n    slow_ratio: 5%", "line 4: slow_ratio needs the time"},
		{header + "breakers:\n  - name: a\n    probes: 2\n    probe_successes: 3", "line 5: probe_successes is 3, above the 2 of probes"},
		{header + "outgoing:\n  - dependency: http://stock", "line 3: the dependency \"http://stock\" has a scheme"},
		{header + "outgoing:\n  - dependency: stock\n    attempts: 11", "line 4: attempts is 11; set it from 1 to 10"},
		{header + "degradation:\n  levels: [90%, 80%, 150%]", "line 3: levels must be three loads above 0 that rise"},
		{header + "degradation:\n  pin: 4", "line 3: pin is 4; levels run from 0 to 3"},
	} {
		_, err := rules.Parse([]byte(c.text))
		rejected, _ := errors.AsType[*rules.Error](err)
		if rejected == nil || len(rejected.Problems) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot  %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestTextPastALimitIsRejected(t *testing.T) {
	bomb := header + "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for _, level := range []string{"01", "12", "23", "34", "45", "56", "67", "78", "89"} {
		bomb += "a" + level[1:] + ": &a" + level[1:] + " [" + strings.Repeat("*a"+level[:1]+", ", 10) + "]\n"
	}
	for want, text := range map[string]string{
		"over the limit of 4 MiB":          header + "#" + strings.Repeat("x", rules.MaxSize),
		"aliases repeat more than":         bomb,
		"is inside its own anchor":         header + "limits: &a [*a]",
		"exceeded max depth":               header + "limits: " + strings.Repeat("[", 100_000),
		"20001 rules, over the limit":      header + "routes:\n" + strings.Repeat("- match: a\n", rules.MaxRules+1),
		"the limit is 50000 patterns":      header + "routes:\n- match: [" + strings.Repeat("a,", 50_001) + "]",
		"it is too complex":                header + "routes:\n- match: regex:" + strings.Repeat(".{1000}", 100),
		"limit is 500 regular expressions": header + "routes:\n" + repeat(501, "- match: regex:%d\n"),
		"over the limit of 1024 bytes":     header + "routes:\n- match: " + strings.Repeat("/a", 513),
		"is over 200 bytes":                header + "breakers:\n- name: " + strings.Repeat("a", 201),
	} {
		if _, err := rules.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}

func TestManyProblemsAreReportedInOrderAndCut(t *testing.T) {
	_, err := rules.Parse([]byte(header + "limits:\n" + repeat(100, "- {name: n%d, rate: fast}\n")))
	rejected, _ := errors.AsType[*rules.Error](err)
	if rejected == nil || len(rejected.Problems) != 20 || rejected.Problems[0].Line != 3 || rejected.Problems[19].Line != 22 {
		t.Errorf("got %v, want lines 3 to 22", err)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{fullText(t), ""},
		{limit("rate: 1/s", "match: GET /a/{id}") + "routes: [{match: /a/, exempt: true}]", `line 5: limit "a" can never match "GET /a/{id}": line 6 exempts all of it`},
		{limit("rate: 1/s", "match: /a/") + "routes: [{match: GET /a/, exempt: true}]", ""},
		{limit("rate: 1/s", "match: /a/b") + "routes: [{match: /a/, exempt: true}, {match: /a/b, exempt: false}]", ""},
		{limit("rate: 1/s", "match: /healthz"), "health checks skip all rules"},
		{limit("rate: 1/s", "match: PSOT /a"), "PSOT is not a usual HTTP method"},
		{limit("rate: 1/s", "match: api/orders"), "api is read as a host; start a path"},
		{limit("rate: 1/s", "match: shop.Orders/Create"), "shop.Orders is read as a host"},
		{limit("rate: 1/s", "match: POST orders"), "start the path with /"},
		{header + "routes:\n- {match: '/a/{x}', cost: 1}\n- {match: '/a/{y}', cost: 2}", `line 4: the cost of "/a/{y}" can never apply: line 3`},
		{header + "routes:\n- match: /a", "line 3: this route sets nothing"},
		{header + "lists: [{name: a, key: caller, allow: [x], deny: [x]}]", "both allowed and denied"},
		{limit("rate: 1/s") + "routes: [{match: '*', exempt: true}]", `line 3: limit "a" can never match "*"`},
		{limit("rate: 1/s", "key: header:x-forwarded-for"), "use key: ip"},
		{limit("rate: 5/s", "match: /a/") + "routes: [{match: /a/b, cost: 6}]", `line 6: "/a/b" can never pass limit "a", which holds 5 at most`},
		{limit("rate: 5/s", "burst: 6") + "routes: [{match: /a/b, cost: 6}]", ""},
		{limit("rate: 5/s", "algorithm: pacing") + "routes: [{match: /a/b, cost: 6}]", ""},
		{header + "trusted_proxies: 0.0.0.0/0", "lets any client choose its own address"},
	} {
		_, warnings, err := rules.Check([]byte(c.text))
		if err != nil || len(warnings) != min(len(c.want), 1) || c.want != "" && !strings.Contains(warnings[0].String(), c.want) {
			t.Errorf("%s\ngot  %v, %v\nwant %s", c.text, warnings, err, c.want)
		}
	}
}

// FuzzParse holds that any text is either rejected with an *Error, or prints as a text that says the same.
func FuzzParse(f *testing.F) {
	f.Add(fullText(f))
	f.Add(limit("rate: 5 per 2 min", "key: [ip, 'path:id']", "match: 'GET a.example/{id}/{rest...}'", "except: {a: 1/s burst 2}"))
	f.Add(`{"version": 1, "routes": [&a {"match": "regex:a.*", "cost": 2}, {<<: *a}], "system": {"cpu": 0.5}}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, _, err := rules.Check([]byte(text))
		if _, rejected := errors.AsType[*rules.Error](err); rejected {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		printed, err := file.YAML()
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := mustParse(t, string(printed)).YAML(); string(again) != string(printed) {
			t.Errorf("printed as\n%s\nand then as\n%s", printed, again)
		}
	})
}

func TestASyntaxErrorFarDownAListHasItsOwnLine(t *testing.T) {
	entries := repeat(50, "  - name: a%d\n    rate: 1/s\n")
	objects := repeat(50, `{"name": "a%d",`+"\n"+`"rate": "1/s"},`+"\n")
	for _, text := range []string{
		header + "limits:\n" + entries + "   burst: 1\n" + entries,
		header + "limits:\n" + entries + "  - {name: b, rate: 1/s\n" + entries,
		`{"version": 1,` + "\n" + `"limits": [` + "\n" + objects + `{"name": "b"} {"name": "c"},` + "\n" + objects + "]}",
	} {
		if _, err := rules.Parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), "line 103: ") {
			t.Errorf("got %v, want line 103", err)
		}
	}
}
