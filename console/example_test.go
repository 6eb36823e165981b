package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/rules"
)

func Example() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	page, err := console.New(guard)
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()

	admin := http.NewServeMux()
	admin.Handle("/debug/headroom/", page)

	reply := httptest.NewRecorder()
	admin.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/debug/headroom/", nil))
	fmt.Println(reply.Code, reply.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}

func ExampleWithToken() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	levels := degrade.New(guard)
	defer levels.Close()
	live, err := rules.Watch(context.Background(), guard, rules.FromText("version: 1"))
	if err != nil {
		log.Fatal(err)
	}
	defer live.Close()

	page, err := console.New(guard,
		console.WithToken(os.Getenv("CONSOLE_TOKEN")),
		console.WithRules(live),
		console.WithSwitches(levels),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()

	reply := httptest.NewRecorder()
	page.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/?action=read", nil))
	fmt.Println("without the token, refused:", reply.Code >= 400)
	// Output: without the token, refused: true
}
