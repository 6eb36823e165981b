package rules_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/rules"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbered texts all have the same size.
func numbered(i int) string { return limit(fmt.Sprintf("rate: %d/h", i)) }

// writeOld gives every file the same modification time.
func writeOld(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	must(t, os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)))
}

func TestAFileThatIsEditedBrokenAndReplaced(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	writeOld(t, path, numbered(1))
	s := watch(t, newGuard(t), rules.Locate(path))
	s.admits(1, 2, get("/"))
	for want, text := range map[string]string{
		"the text is empty": "", "is not a rate": strings.TrimSuffix(numbered(2), "h\n"), "over the limit": strings.Repeat("#", rules.MaxSize+1),
	} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		s.awaitError(want)
		s.admits(0, 1, get("/"))
	}
	must(t, os.Remove(path))
	s.awaitError("rules.yaml")
	s.admits(0, 1, get("/"))
	for i := 2; i <= 4; i++ {
		writeOld(t, path+".new", numbered(i))
		must(t, os.Rename(path+".new", path))
		s.awaitText(numbered(i))
	}
	s.admits(4, 5, get("/"))
}

func TestAFileInAConfigMapVolume(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege on Windows")
	}
	t.Parallel()
	root := t.TempDir()
	in := func(name ...any) string { return filepath.Join(root, fmt.Sprint(name...)) }
	publish := func(i int) {
		must(t, os.Mkdir(in("..v", i), 0o700))
		writeOld(t, in("..v", i, "/rules.yaml"), numbered(i))
		must(t, os.Symlink(fmt.Sprint("..v", i), in("..data_tmp")))
		must(t, os.Rename(in("..data_tmp"), in("..data")))
		must(t, os.RemoveAll(in("..v", i-1)))
	}
	publish(1)
	must(t, os.Symlink("..data/rules.yaml", in("rules.yaml")))
	s := watch(t, newGuard(t), rules.FromFile(in("rules.yaml")))
	for i := 2; i <= 4; i++ {
		publish(i)
		s.awaitText(numbered(i))
	}
	// No event in the watched directory tells of this one.
	writeOld(t, in("..v4/rules.yaml"), numbered(5))
	s.awaitText(numbered(5))
}

func TestAURL(t *testing.T) {
	t.Parallel()
	published := &mutable{text: numbered(1)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := published.read(r.Context())
		if _, password, _ := r.BasicAuth(); err != nil || password != "hunter2" {
			w.WriteHeader(http.StatusForbidden)
		} else if string(text) == header {
			w.Header().Set("Content-Length", "1000")
		}
		_, _ = w.Write(text)
	}))
	defer server.Close()
	address := strings.Replace(server.URL, "//", "//reader:hunter2@", 1) + "/rules?token=hunter2"
	s := watch(t, newGuard(t), rules.FromURL(address, server.Client(), 10*time.Millisecond))
	fails := func(want string) {
		t.Helper()
		s.awaitError(want)
		if state := s.Snapshot().Rules; strings.Contains(state.Error, "hunter2") || state.Version != rules.Version([]byte(numbered(2))) {
			t.Errorf("got %+v, want the last good version and no password", state)
		}
	}
	published.set(numbered(2), nil)
	s.awaitText(numbered(2))
	published.set(numbered(3), os.ErrPermission)
	fails("the status is 403")
	published.set(header, nil) // valid, but the reply is cut short
	fails("unexpected EOF")
	server.Close()
	fails("dial")
}
