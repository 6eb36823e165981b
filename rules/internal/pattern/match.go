package pattern

import "strings"

func (p *Pattern) fitsMethod(method string) bool {
	return p.method == "" || p.method == method || p.method == "GET" && method == "HEAD"
}

// fitsPath is ServeMux's own strict test, on one reading.
func (p *Pattern) fitsPath(reading string) bool {
	for _, want := range p.segments {
		var got string
		if got, reading = nextSegment(reading); got == "" || !want.wild && got != want.text {
			return false
		}
	}
	return p.ending == nothing && reading == "" || p.ending == slash && reading == "/" || p.ending == subtree && reading != ""
}

// value returns what a wildcard stands for in a reading that matches.
func (p *Pattern) value(wildcard, reading string) string {
	for _, want := range p.segments {
		var got string
		if got, reading = nextSegment(reading); want.wild && want.text == wildcard {
			return got
		}
	}
	if p.rest != wildcard {
		return ""
	}
	return strings.Trim(reading, "/")
}

// nextSegment splits "/a/b" into "a" and "/b".
func nextSegment(path string) (segment, rest string) {
	if path == "" {
		return "", ""
	}
	end := 1
	for end < len(path) && path[end] != '/' {
		end++
	}
	return path[1:end], path[end:]
}

// HostName drops the case, the port and a final dot.
func HostName(host string) string { return strings.ToLower(strings.TrimSuffix(withoutPort(host), ".")) }

func withoutPort(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		return host[:colon]
	}
	return host
}
