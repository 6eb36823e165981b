package repotest

import (
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^[ \t]*```(\\w*)[^\n]*\n(.*?)^[ \t]*```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]^]+\]: +(\S+)|(?:src|href)="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// paragraphs splits code at blank lines. Each line is put between newlines, with its spacing evened out.
func paragraphs(code string) (found []string) {
	paragraph := "\n"
	for line := range strings.Lines(code + "\n\n") {
		if words := strings.Fields(line); len(words) > 0 {
			paragraph += strings.Join(words, " ") + "\n"
		} else if paragraph != "\n" {
			found, paragraph = append(found, paragraph), "\n"
		}
	}
	return found
}

// flatten returns code as one paragraph.
func flatten(code string) string {
	return strings.ReplaceAll(strings.Join(paragraphs(code), ""), "\n\n", "\n")
}

// standsIn reports whether flattened source has a snippet's lines in order. It
// may have more lines only where the snippet has a blank one.
func standsIn(snippet []string, source string) bool {
	for _, paragraph := range snippet {
		at := strings.Index(source, paragraph)
		if at < 0 {
			return false
		}
		source = source[at+len(paragraph)-1:]
	}
	return true
}

func TestStandsIn(t *testing.T) {
	source := flatten("func f() {\n\ta  := 1\n\n\tbb := 2\n\tc()\n\td()\n}")
	for snippet, want := range map[string]bool{
		"a := 1\nbb := 2": true, "a := 1\n\nd()": true, "a := 1\nd()": false, "d()\n\nc()": false, "b := 2": false,
	} {
		if got := standsIn(paragraphs(snippet), source); got != want {
			t.Errorf("%q: %v, want %v", snippet, got, want)
		}
	}
}

func TestGoSnippetsAreCompiled(t *testing.T) {
	var sources []string
	for _, text := range files(t, ".go") {
		if source := flatten(text); !strings.Contains(source, "\n//go:build ignore\n") {
			sources = append(sources, source)
		}
	}
	for name, text := range files(t, ".md") {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			snippet := paragraphs(block[2])
			if block[1] == "go" && !slices.ContainsFunc(sources, func(source string) bool { return standsIn(snippet, source) }) {
				t.Errorf("%s: no .go file has this snippet line for line; put it in an Example:\n%s", name, block[2])
			}
		}
	}
}

func TestRelativeLinksResolve(t *testing.T) {
	pages := files(t, ".md")
	for name, text := range pages {
		prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			written := strings.Join(match[1:], "")
			target, err := url.Parse(written)
			if err != nil {
				t.Errorf("%s: %v", name, err)
				continue
			}
			if target.IsAbs() {
				continue
			}
			file := name
			if target.Path != "" {
				file = path.Join(path.Dir(name), target.Path)
			}
			if _, err := os.Stat(path.Join(root, file)); err != nil || strings.HasPrefix(file, "../") {
				t.Errorf("%s links to %s, which is not in the repository", name, written)
			} else if page, ok := pages[file]; ok && target.Fragment != "" && !slices.Contains(anchors(page), target.Fragment) {
				t.Errorf("%s links to %s, but that page's headings are %q", name, written, anchors(page))
			}
		}
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
