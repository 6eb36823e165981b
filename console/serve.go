package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"
	"strconv"
)

//go:embed assets
var assets embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// ServeHTTP serves the page at every path. Its files, its figures and its
// actions are told apart by the query.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	switch query := r.URL.Query(); {
	case r.Method == http.MethodPost:
		c.act(w, r, query.Get("action"))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD, POST")
		writeProblem(w, http.StatusMethodNotAllowed, "Use GET to read and POST to act.")
	case query.Has("state"):
		// With no number, the reader gets every point.
		after, _ := strconv.Atoi(query.Get("after"))
		writeJSON(w, http.StatusOK, c.view(c.recorder.read(query.Get("recording"), after)))
	case query.Has("asset"):
		serveAsset(w, query.Get("asset"))
	default:
		serveAsset(w, "index.html")
	}
}

func serveAsset(w http.ResponseWriter, name string) {
	content, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil {
		writeProblem(w, http.StatusNotFound, "The console has no such file.")
		return
	}
	// Package mime asks the system, and Windows may call a script plain text, which nosniff would block.
	types := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content)
}

func writeJSON[T view | reply](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// It can fail only because the reader has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func writeProblem(w http.ResponseWriter, status int, problem string) {
	writeJSON(w, status, reply{Error: problem})
}
