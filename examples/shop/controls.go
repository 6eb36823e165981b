package main

import (
	_ "embed"
	"html/template"
	"net/http"
	"slices"
)

//go:embed controls.html
var controlsPage string

// control is a row of buttons, of which one is pressed.
type control struct {
	Name    string
	Choices []string
	Chosen  func() int
	choose  func(int)
}

func (s *shop) addControls() {
	controls := []control{{"shoppers", []string{"calm", "rush"},
		func() int { return int(s.shoppers.mood.Load()) }, func(i int) { s.shoppers.mood.Store(int32(i)) }}}
	for _, name := range []string{"orders", "stock"} {
		condition := &s.services[name].trouble
		controls = append(controls, control{name, []string{healthy: "healthy", slow: "slow", hanging: "hanging", broken: "broken"},
			func() int { return int(condition.Load()) }, func(i int) { condition.Store(int32(i)) }})
	}
	page := template.Must(template.New("").Parse(controlsPage))
	s.pages.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _ = page.Execute(w, controls) })
	for _, c := range controls {
		s.pages.HandleFunc("POST /set/"+c.Name+"/{choice}", func(w http.ResponseWriter, r *http.Request) {
			choice := slices.Index(c.Choices, r.PathValue("choice"))
			if choice < 0 {
				http.NotFound(w, r)
				return
			}
			c.choose(choice)
			http.Redirect(w, r, "/", http.StatusSeeOther)
		})
	}
}
