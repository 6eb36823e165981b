package deploy_test

import (
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/telemetrytest"
)

const alertsFile = "prometheus/alerts.yml"

type rule struct{ Alert, Expr string }

func alertRules(t *testing.T) []rule {
	var file struct{ Groups []struct{ Rules []rule } }
	readYAML(t, alertsFile, &file)
	return file.Groups[0].Rules
}

func readYAML[T any](t *testing.T, path string, into *T) {
	t.Helper()
	if err := yaml.Unmarshal(must(os.ReadFile(path)), into); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

func promtool(t *testing.T, input io.Reader, arguments ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "promtool", arguments...)
	command.Stdin = input
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s (./scripts/test installs it): %v\n%s", strings.Join(arguments, " "), err, output)
	}
}

func TestPromtoolAcceptsEveryMetric(t *testing.T) {
	guard := guardtest.New(t)
	guard.AddSource(telemetrytest.Source(telemetrytest.Everything))
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registryOf(guard), promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest("GET", "/", nil))
	if reply.Code != 200 {
		t.Fatal(reply.Body)
	}
	promtool(t, reply.Body, "check", "metrics")
}

func TestEachAlertFiresAndIsInTheManual(t *testing.T) {
	t.Parallel()
	const cases = "prometheus/alerts_test.yml"
	promtool(t, nil, "check", "rules", "--lint-fatal", alertsFile)
	promtool(t, nil, "test", "rules", cases)

	tested, manual := string(must(os.ReadFile(cases))), string(must(os.ReadFile("../docs/telemetry.md")))
	for _, rule := range alertRules(t) {
		if rule.Alert == "" {
			continue
		}
		if !strings.Contains(tested, "- alertname: "+rule.Alert) {
			t.Errorf("no case in %s fires %s", cases, rule.Alert)
		}
		if !strings.Contains(manual, "| `"+rule.Alert+"`") {
			t.Errorf("docs/telemetry.md does not say what to do about %s", rule.Alert)
		}
	}
}
