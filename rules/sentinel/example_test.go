package sentinel_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/headroom/headroom/rules/sentinel"
)

func ExampleImport() {
	flow := strings.NewReader(`[{"resource": "/orders", "count": 20}]`)
	text, findings, err := sentinel.Import(sentinel.Options{}, sentinel.Input{Name: "flow.json", Text: flow})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range findings {
		log.Print(finding)
	}
	fmt.Printf("%s", text)
	// Output:
	// version: 1
	// limits:
	//   - name: flow-/orders
	//     match: /orders
	//     rate: 20/s
	//     algorithm: sliding_window
}
