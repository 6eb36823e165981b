package console

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

var screenshots = flag.String("screenshots", "", "a directory to save screenshots of the console in")

// browser is one tab of a Chromium that can reach only loopback.
type browser struct {
	*testing.T
	ctx context.Context

	mu     sync.Mutex
	logged []string
}

func newBrowser(t *testing.T) *browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(time.Minute),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, stopAllocator := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopAllocator)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	t.Cleanup(stopBrowser)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)); err != nil {
		t.Fatalf("Chromium did not start; ./scripts/test installs it: %v", err)
	}
	b := &browser{T: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != "debug" {
				b.mu.Lock()
				b.logged = append(b.logged, message.Text)
				b.mu.Unlock()
			}
		}
	}()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b *browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

// waitFor waits until the value of a JavaScript expression contains want.
func (b *browser) waitFor(expression, want string) {
	b.Helper()
	for deadline := time.Now().Add(45 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		got := b.eval(expression)
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("%s is %q, want %q in it; the browser logged %q", expression, got, want, b.takeLog())
		}
	}
}

// waitForText waits until an element is visible and has the text.
func (b *browser) waitForText(id, want string) {
	b.Helper()
	b.waitFor(fmt.Sprintf("(e => e.checkVisibility() ? e.value ?? e.innerText : '')(document.getElementById(%q))", id), want)
}

// click waits until a button can be hit, and presses it in the same turn. A
// pointer could miss, because each update may move the page under it.
func (b *browser) click(selector string) {
	b.Helper()
	b.waitFor(fmt.Sprintf(`(button => {
		if (!button || button.disabled) return "absent or disabled";
		button.scrollIntoView({ block: "center", behavior: "instant" });
		const box = button.getBoundingClientRect();
		if (document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) !== button) return "hidden";
		button.click();
		return "pressed";
	})(document.querySelector(%q))`, selector), "pressed")
}

func (b *browser) enter(id, text string) {
	b.Helper()
	b.eval(fmt.Sprintf("document.getElementById(%q).value = %q", id, text))
}

func (b *browser) takeLog() (logged []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	logged, b.logged = b.logged, nil
	return logged
}

func (b *browser) prefer(scheme string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

func (b *browser) screenshot(name string) {
	b.Helper()
	if *screenshots == "" {
		return
	}
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func serve(t *testing.T, pattern string, handler http.Handler) *httptest.Server {
	mux := http.NewServeMux()
	mux.Handle(pattern, handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server
}

func TestBrowserShowsAnOverload(t *testing.T) {
	t.Parallel()
	const hostile = "<script>alert(1)</script>"
	guard := guardtest.New(t, headroom.WithName(hostile), headroom.WithMaxLimit(2))
	guard.AddSource(everySection(time.Now(), `<img src=x onerror="alert(2)">`))
	server := serve(t, "/debug/headroom/", newConsole(t, guard))
	var load sync.WaitGroup
	load.Go(func() { offer(t.Context(), guard, headroom.Request{Route: hostile}, 300, make(chan struct{}, 2)) })
	t.Cleanup(load.Wait)

	b := newBrowser(t)
	b.do(chromedp.Navigate(server.URL + "/debug/headroom"))
	b.waitForText("headline", "Refusing")
	b.waitForText("facts", hostile)
	b.waitForText("tables", hostile)
	b.waitForText("warnings", "<img src=x")
	b.waitFor("document.querySelectorAll('body script, main img').length", "0")
	b.waitFor("document.getElementById('edit').checkVisibility()", "false")

	const picture = "document.querySelector('#charts canvas').toDataURL()"
	b.waitFor("document.getElementById('charts').dataset.points >= 2", "true")
	b.eval("window.earlier = " + picture)
	b.waitFor("window.earlier !== "+picture, "true")
	b.waitFor("Number(document.querySelectorAll('#charts .u-value')[2].innerText) > 0", "true")
	b.screenshot("light")

	b.prefer("dark")
	b.waitFor("getComputedStyle(document.body).backgroundColor", "rgb(15, 19, 24)")
	b.screenshot("dark")
	b.do(chromedp.EmulateViewport(375, 740, chromedp.EmulateMobile))
	b.waitFor("document.documentElement.scrollWidth + ' ' + (document.querySelector('#charts canvas').clientWidth < 375)", "375 true")
	b.screenshot("phone")

	b.waitFor("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.href))", "true")
	if logged := b.takeLog(); len(logged) > 0 {
		t.Errorf("the browser logged %q", logged)
	}

	server.Close()
	b.waitForText("stale", "does not answer")
}

func TestBrowserMakesChanges(t *testing.T) {
	t.Parallel()
	e := newEditable(t, token)
	server, b := serve(t, "/console", e), newBrowser(t)
	applyElsewhere := func(rate string) {
		_, version := e.live.Text()
		if err := e.live.Apply(context.Background(), rulesText(rate), version); err != nil {
			t.Fatal(err)
		}
	}
	b.do(chromedp.Navigate(server.URL + "/console"))
	b.waitForText("edit", "Token")
	b.enter("token", "wrong")
	b.click("#unlock-button")
	b.waitForText("result", "not this console's token")
	b.enter("token", token)
	b.click("#unlock-button")
	b.waitForText("rules", "5/s")
	b.waitForText("durability", "will not outlive a restart")

	b.enter("rules", rulesText("fast"))
	b.click("#validate")
	b.waitForText("result", "line 4")
	b.enter("rules", rulesText("6/s"))
	b.click("#apply")
	b.waitForText("result", "Applied")
	wantText(t, e.inForce(), "6/s")

	// With no edit under way, the page follows another's change. With one, it keeps both.
	applyElsewhere("7/s")
	b.waitForText("rules", "7/s")
	b.enter("rules", rulesText("9/s"))
	applyElsewhere("8/s")
	b.waitForText("theirs", "8/s")
	b.waitForText("rules", "9/s")
	b.screenshot("conflict")
	b.click("#keep-mine")
	b.click("#apply")
	b.waitForText("tables", "9/s")
	wantText(t, e.inForce(), "9/s")

	b.click("fieldset:nth-child(1) button:nth-child(4)")
	b.waitForText("warnings", "pinned at 2")
	b.waitForText("warnings", "off: coupons")
	b.click("fieldset:nth-child(2) button:nth-child(2)")
	b.waitForText("tables", "on, by its switch")
	b.click("fieldset:nth-child(1) button:nth-child(1)")
	b.click("fieldset:nth-child(2) button:nth-child(1)")
	b.waitFor("[...document.querySelectorAll('[aria-pressed=true]')].map(b => b.innerText)", "auto,auto")

	// The browser itself logs the replies to the wrong token and the invalid rules.
	for _, text := range b.takeLog() {
		if !strings.Contains(text, "401") && !strings.Contains(text, "422") {
			t.Errorf("the browser logged %q", text)
		}
	}
}
