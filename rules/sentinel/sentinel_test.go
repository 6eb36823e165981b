package sentinel_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/sentinel"
)

func importText(options sentinel.Options, file string) (string, []sentinel.Finding, error) {
	text, findings, err := sentinel.Import(options, sentinel.Input{Name: "in.json", Text: strings.NewReader(file)})
	return string(text), findings, err
}

func differs(f sentinel.Finding) bool { return f.Differs }

// differences maps each rule that does not carry over whole to words of its finding.
var differences = map[string]string{
	`{"resource": "a", "count": 1, "strategy": 2, "refResource": "web"}`:                              "is left out: a limit on calls that enter through",
	`{"resource": "a", "count": 1, "strategy": 1}`:                                                    "is left out: it counts a related resource and has no refResource",
	`{"resource": "a", "count": 1, "strategy": 1, "refResource": "b", "limitApp": "other"}`:           "is left out: counting another",
	`{"resource": "a ", "count": 1}`:                                                                  `it is now "a"`,
	`{"resource": "a", "count": 1, "limitApp": " default"}`:                                           `it is now "default"`,
	`{"resource": "a", "count": -1}`:                                                                  "is left out: count is -1",
	`{"resource": "a", "count": "1,5"}`:                                                               `is left out: count is "1,5"`,
	`{"resource": "a", "count": 1e30}`:                                                                "is left out: count is 1e+30",
	`{"resource": "a", "count": 1, "Count": 2}`:                                                       "are the same key",
	`{"resource": "a", "count": 1, "controlBehavior": 7}`:                                             "is left out: controlBehavior is 7",
	`{"resource": "a", "count": 1, "limitApp": "Default"}`:                                            "write it in lower case",
	`{"resource": "a", "count": 1, "graed": 0}`:                                                       `["graed"] are no keys of a java-flow rule`,
	`{"resource": "(?=a)", "count": 1, "regex": true}`:                                                "RE2",
	`{"resource": "/a/**", "count": 1}`:                                                               "correct match by hand",
	`{"count": 1}`:                                                                                    "it has no resource",
	`{"resource": "a", "count": 1, "intervalSec": 5}`:                                                 "is left out: a gateway rule",
	`{"resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 1}}`:              "each has its own",
	`{"resource": "a", "threshold": 1, "tokenCalculateStrategy": 2}`:                                  "is left out: a rate that follows memory",
	`{"resource": "a", "threshold": 1, "metricType": 1}`:                                              "if this is a hotspot rule",
	`{"resource": "a", "threshold": 0, "retryTimeoutMs": 1, "statIntervalMs": 1}`:                     "a threshold of 0",
	`{"resource": "a", "threshold": 1, "retryTimeoutMs": 1}`:                                          "statIntervalMs is missing",
	`{"resource": "a", "count": 50, "grade": 1, "timeWindow": 1}`:                                     "is left out: error_ratio",
	`{"resource": "a", "limitApp": "x, y"}`:                                                           "takes the space",
	`{"resource": "a", "paramIdx": 0, "count": 1, "paramFlowItemList": [{"object": "x"}]}`:            "it has no count",
	`{"resource": "a", "paramIdx": 0, "count": 1, "paramFlowItemList": [{"object": "", "count": 1}]}`: "the empty value",
	`{"resource": "a", "paramIndex": 0, "specificItems": [{"valStr": "x"}]}`:                          "not of the type",
	`{"highestCpuUsage": 0.8}`:                                                                        "Sentinel refuses everything",
	`{"metricType": 0, "triggerCount": 8, "strategy": -1}`:                                            "Sentinel refuses everything",
	`{"metricType": 2, "triggerCount": 0}`:                                                            "ceiling of 0",
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	for rule, want := range differences {
		text, findings, err := importText(sentinel.Options{}, "[\n\n"+rule+"]")
		if err != nil {
			t.Errorf("%s: %v", rule, err)
			continue
		}
		i := slices.IndexFunc(findings, differs)
		if i < 0 || !strings.HasPrefix(findings[i].String(), "in.json:3: ") || !strings.Contains(findings[i].Message, want) {
			t.Errorf("%s: findings = %v, want %q on line 3", rule, findings, want)
		}
		if strings.Contains(want, "is left out") && text != "version: 1\n" {
			t.Errorf("%s was said to be left out, and gave\n%s", rule, text)
		}
	}
}

func TestOneBadRuleLeavesTheRest(t *testing.T) {
	text, findings, err := importText(sentinel.Options{}, `[{"resource": "a", "count": 1}, {"resource": "b", "limitApp": "x"}]`)
	if err != nil || len(findings) != 1 || !strings.Contains(findings[0].Message, `"b" is left out`) || !strings.Contains(text, "flow-a") {
		t.Errorf("%s%v %v", text, findings, err)
	}
}

func TestWhatNoDecisionShowsIsCarriedOver(t *testing.T) {
	for _, c := range []struct {
		options    sentinel.Options
		file, want string
	}{
		{file: `{"resource": "a", "count": 9, "controlBehavior": 2, "clusterMode": true, "clusterConfig": {"flowId": 7, "thresholdType": 1, "fallbackToLocalWhenFail": false}}`,
			want: "rate: 9/s algorithm: sliding_window shared: true on_failure: allow"},
		{file: `{"highestSystemLoad": 4.5, "avgRt": 200}`, want: "system: load: 4.5 latency: 200ms"},
		{file: `[{"metricType": 4, "triggerCount": 0.8, "strategy": 1}, {"metricType": 4, "triggerCount": 0.7, "strategy": 1}]`, want: "cpu: 70%"},
		{file: `{"resource": "a", "metricType": 1, "paramIndex": -1, "threshold": 5, "durationInSec": 1, "paramsMaxCapacity": 900}`, want: "max_keys: 900"},
		{sentinel.Options{Kind: "go-hotspot", Params: map[int]string{0: "query:sku"}}, `{"resource": "a", "metricType": 0, "threshold": 5}`, "key: query:sku"},
		{sentinel.Options{Caller: "header:S-User"}, `[]`, "caller: header:S-User"},
	} {
		text, findings, err := importText(c.options, c.file)
		if err != nil || slices.ContainsFunc(findings, differs) || !strings.Contains(strings.Join(strings.Fields(text), " "), c.want) {
			t.Errorf("%s gave\n%s%v %v, want %q", c.file, text, findings, err, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "[\n{\"resource\": \"订单\", \"count\": 20, \"limitApp\": \"default\"}\n]"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want, _, _ := importText(sentinel.Options{}, clean)
	for _, file := range []string{
		"\uFEFF" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"),
		`{"Resource": "订单", "COUNT": "20", "limit_app": null}`,
		`[{"resource": "\u8ba2\u5355", "count": 2e1, "id": 3, "app": "shop", "gmtCreate": 1700000000000, "clusterMode": false, "clusterConfig": {"x": 1}}]`,
	} {
		if text, findings, err := importText(sentinel.Options{}, file); text != want || findings != nil || !strings.Contains(text, "订单") {
			t.Errorf("%q gave\n%s%v %v", file, text, findings, err)
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	for file, want := range map[string]string{
		" \n":                          "it is empty",
		"[\n{\"count\": 1},\n]":        "line 3: invalid character ']'",
		"[{\"count\": 1}":              "unexpected end",
		"[{\"resource\": \"\xb6\"}]":   "not in UTF-8",
		"[{},\n7]":                     `line 2: "7" stands where an object should`,
		`{"name": "package"}`:          "not Sentinel rules",
		strings.Repeat("[", 1_000_000): "exceeded max depth",
		"[" + strings.Repeat("{},", rules.MaxRules) + "{}]": "more rules than the limit",
	} {
		if _, _, err := importText(sentinel.Options{}, file); err == nil || !strings.HasPrefix(err.Error(), "in.json: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", file, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, _, err := sentinel.Import(sentinel.Options{}, sentinel.Input{Text: endless{}}); err == nil || !strings.Contains(err.Error(), "over the limit of 4 MiB") {
		t.Error(err)
	}
}

// FuzzImport holds that a rule is either in the output or in a finding, whatever the input.
func FuzzImport(f *testing.F) {
	for rule := range differences {
		f.Add(rule)
	}
	f.Add(`{"resource": "GET:/a/:b", "paramIdx": 0, "count": 1, "burstCount": 1, "paramFlowItemList": [{"object": "1", "classType": "int", "count": 2}]}`)
	f.Fuzz(func(t *testing.T, rule string) {
		text, findings, err := importText(sentinel.Options{}, rule)
		if err != nil {
			return
		}
		file, err := rules.Parse([]byte(text))
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		// A system rule may have every threshold off.
		_, asSystem, _ := importText(sentinel.Options{Kind: "java-system"}, rule)
		isEmpty := len(file.Limits)+len(file.Lists)+len(file.Breakers) == 0 && file.System == rules.System{}
		if isEmpty && !slices.ContainsFunc(findings, differs) && len(asSystem) > 0 {
			t.Errorf("the rule vanished: %v", findings)
		}
	})
}

func BenchmarkImport(b *testing.B) {
	for _, count := range []int{100, 1000, 10_000} {
		list := make([]string, count)
		for i := range list {
			list[i] = fmt.Sprintf(`{"resource": "GET:/api/things%d/:id", "count": 20, "grade": 1, "limitApp": "default"}`, i)
		}
		file := "[" + strings.Join(list, ",\n") + "]"
		b.Run(fmt.Sprint("rules=", count), func(b *testing.B) {
			for b.Loop() {
				if _, findings, err := importText(sentinel.Options{}, file); err != nil || findings != nil {
					b.Fatal(findings, err)
				}
			}
		})
	}
}
