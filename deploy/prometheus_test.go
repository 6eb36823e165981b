package deploy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headroom/headroom/internal/redistest"
)

// prometheusServer is the URL of a real Prometheus.
type prometheusServer string

// startPrometheus scrapes target as the job, namespace and pod that the Kubernetes examples expect.
func startPrometheus(t *testing.T, target string) prometheusServer {
	directory := t.TempDir()
	config := filepath.Join(directory, "prometheus.yml")
	err := os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: shop
    static_configs: [{targets: [%q], labels: {namespace: shop, pod: shop-1}}]
`, must(filepath.Abs(alertsFile)), target), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	command := exec.CommandContext(t.Context(), "prometheus", "--log.level=error",
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(directory, "data"), "--web.listen-address="+address)
	command.Stderr = t.Output()
	if err := command.Start(); err != nil {
		t.Fatalf("Prometheus did not start; ./scripts/test installs it: %v", err)
	}
	t.Cleanup(func() { command.Wait() })
	return prometheusServer("http://" + address)
}

// answers returns an error unless the query gives a number.
func (p prometheusServer) answers(query string) error {
	reply, err := http.PostForm(string(p)+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	var body struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&body); err != nil {
		return err
	}
	if len(body.Data.Result) == 0 || string(body.Data.Result[0].Value[1]) == `"NaN"` {
		return fmt.Errorf("no data for %s %s", query, body.Error)
	}
	return nil
}

// await waits until each query has given a number.
func (p prometheusServer) await(t *testing.T, queries ...string) {
	t.Helper()
	eventually(t, func() (failures error) {
		queries = slices.DeleteFunc(queries, func(query string) bool {
			err := p.answers(query)
			failures = errors.Join(failures, err)
			return err == nil
		})
		return failures
	})
}

// dashboardQueries returns those of the panels, annotations and variables, as Grafana would send them.
func dashboardQueries(t *testing.T) (queries []string) {
	type target struct{ Expr string }
	var board struct {
		Panels      []struct{ Targets []target }
		Annotations struct{ List []target }
		Templating  struct{ List []struct{ Query string } }
	}
	readYAML(t, "grafana/headroom.json", &board)
	var targets []target
	for _, annotation := range board.Annotations.List {
		// It marks a moment, which Grafana finds with a range query.
		targets = append(targets, target{"max_over_time((" + annotation.Expr + ")[2m:500ms])"})
	}
	for _, panel := range board.Panels {
		targets = append(targets, panel.Targets...)
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range board.Templating.List {
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			targets = append(targets, target{fmt.Sprintf(`%s and on (%s) {%[2]s!="", __name__="headroom_mode"}`, match[1], match[2])})
		}
	}
	expand := strings.NewReplacer("$__rate_interval", "1m", "$__interval", "1s", "$job", "shop", "$instance", ".*", "$guard", "default")
	for _, target := range targets {
		queries = append(queries, expand.Replace(target.Expr))
	}
	return queries
}

func autoscalerQueries(t *testing.T) []string {
	var keda struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ Query string } }
		}
	}
	readYAML(t, "kubernetes/keda.yaml", &keda)
	var adapter struct {
		Rules struct {
			Custom []struct {
				Series  string `yaml:"seriesQuery"`
				Metrics string `yaml:"metricsQuery"`
			}
		}
	}
	readYAML(t, "kubernetes/prometheus-adapter-values.yaml", &adapter)
	rule := adapter.Rules.Custom[0]
	expand := strings.NewReplacer("<<.GroupBy>>", "pod", "<<.LabelMatchers>>", `namespace="shop",pod=~"shop-1|shop-2"`)
	queries := []string{keda.Spec.Triggers[0].Metadata.Query, rule.Series, expand.Replace(rule.Metrics)}
	for _, query := range queries {
		if !strings.Contains(query, `bottleneck="local"`) {
			t.Errorf("an autoscaler would follow a full database: %s", query)
		}
	}
	return queries
}

// alertSelectors returns the series that the alerts read. promtool's cases make theirs up, so they would miss a renamed label.
func alertSelectors(t *testing.T) (selectors []string) {
	selector := regexp.MustCompile(`headroom[\w:]+(\{[^}]*\})?`)
	for _, rule := range alertRules(t) {
		selectors = append(selectors, selector.FindAllString(rule.Expr, -1)...)
	}
	return selectors
}

func TestEveryQueryHasDataOnAnOverloadedServer(t *testing.T) {
	t.Parallel()
	shop := startShop(t)
	admin := httptest.NewServer(promhttp.HandlerFor(registryOf(shop.guard), promhttp.HandlerOpts{}))
	t.Cleanup(admin.Close)
	server := startPrometheus(t, admin.Listener.Addr().String())
	endCalm := shop.offer(t, 40)
	// Prometheus takes five seconds to find its target.
	server.await(t, "headroom_mode offset 1s")

	endSurge := shop.offer(t, 300)
	server.await(t, `headroom_group_refusing_since_seconds > 0`)
	text, version := shop.rules.Text()
	if err := shop.rules.Apply(t.Context(), text+"# changed\n", version); err != nil {
		t.Fatal(err)
	}
	queries := slices.Concat(dashboardQueries(t), autoscalerQueries(t), alertSelectors(t))
	t.Logf("%d queries", len(queries))
	server.await(t, append(queries, `ALERTS{alertname="HeadroomShedding"}`)...)

	endCalm()
	endSurge()
	server.await(t,
		fmt.Sprint(`headroom_requests_total{route="GET /orders", result="success"} == `, shop.answered.Load()),
		fmt.Sprint(`headroom_requests_total{route="GET /orders", result="refused"} == `, shop.refused.Load()),
		fmt.Sprint(`sum(headroom_refusals_total{shadow="false"}) == `, shop.refused.Load()),
	)
}
