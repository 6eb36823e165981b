package repotest

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/headroom/headroom"
)

// files returns the text of each file with an extension, by its path from the
// root. Like the go command, it skips testdata and names that begin with . or _.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	repository, texts := os.DirFS(root), map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skipped := entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")
		if entry.IsDir() && skipped {
			return fs.SkipDir
		}
		if !entry.IsDir() && !skipped && path.Ext(name) == extension {
			text, err := fs.ReadFile(repository, name)
			texts[name] = string(text)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

// goCommand runs the go command in the root module and returns what it prints.
func goCommand(t *testing.T, arguments ...string) string {
	t.Helper()
	// The test cache sees only the files that this process opens.
	files(t, ".go")
	files(t, ".mod")
	var problems strings.Builder
	command := exec.Command("go", arguments...)
	command.Dir, command.Stderr = root, &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(arguments, " "), err, &problems)
	}
	return string(output)
}
