package repotest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestImportingHasNoSideEffect runs testdata/importer with every public package imported beside it.
func TestImportingHasNoSideEffect(t *testing.T) {
	imports := "package main\n"
	for _, name := range strings.Fields(goCommand(t, "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")) {
		if !strings.Contains(name+"/", "/internal/") {
			imports += fmt.Sprintf("import _ %q\n", name)
		}
	}
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS("testdata/importer")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(directory, "imports.go"), []byte(imports), 0o600); err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(directory, "importer.exe")
	goCommand(t, "build", "-o", program, filepath.Join(directory, "main.go"), filepath.Join(directory, "imports.go"))

	home := t.TempDir()
	command := exec.Command(program)
	command.Dir, command.Env = home, append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	if output, err := command.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("importing every package: %v\n%s", err, output)
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("importing every package made the files %v", left)
	}
}

// TestNothingReachesOutAtImport covers what the running program cannot see, such as a file that was only read.
func TestNothingReachesOutAtImport(t *testing.T) {
	outside := []string{"os", "exec", "net", "syscall", "signal", "flag", "expvar", "cpu", "mem", "load", "promauto", "otel"}
	positions := token.NewFileSet()
	for name, text := range files(t, ".go") {
		file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(name, "_test.go") || file.Name.Name == "main" {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if node.Recv == nil && node.Name.Name == "init" {
					t.Errorf("%s: an init function", positions.Position(node.Pos()))
				}
				return false
			case *ast.FuncLit:
				return false
			case *ast.CallExpr:
				if function, ok := node.Fun.(*ast.SelectorExpr); ok && slices.Contains(outside, fmt.Sprint(function.X)) {
					t.Errorf("%s: %s.%s is called at import", positions.Position(node.Pos()), function.X, function.Sel)
				}
			}
			return true
		})
	}
}
