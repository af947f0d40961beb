package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const wildcards = `*?[]{}\`

// Overlap reports whether some file could match a glob of each list. A glob also covers what lies below it.
// Where that is hard to tell, they overlap.
func Overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool { return globsMeet(segments(a), segments(b)) })
	})
}

func segments(glob string) []string {
	// Some file systems ignore letter case.
	glob = strings.Trim(path.Clean("/"+strings.ToLower(glob)), "/")
	return strings.FieldsFunc(glob, func(r rune) bool { return r == '/' })
}

func globsMeet(a, b []string) bool {
	for i := range min(len(a), len(b)) {
		if spansSegments(a[i]) || spansSegments(b[i]) {
			// From here on only the files' names can tell them apart.
			lastA, lastB := a[len(a)-1], b[len(b)-1]
			return !namesFiles(lastA) || !namesFiles(lastB) || segmentsMeet(lastA, lastB)
		}
		if !segmentsMeet(a[i], b[i]) {
			return false
		}
	}
	return true
}

func spansSegments(segment string) bool {
	return segment == "**" || strings.Count(segment, "{") != strings.Count(segment, "}")
}

// namesFiles holds for a last segment such as *.go or main.go. One without an extension may be a directory.
func namesFiles(segment string) bool {
	return strings.LastIndexByte(segment, '.') > 0 && !spansSegments(segment)
}

func segmentsMeet(a, b string) bool {
	switch {
	case a == b:
		return true
	case !strings.ContainsAny(a, wildcards):
		return doublestar.MatchUnvalidated(b, a)
	case !strings.ContainsAny(b, wildcards):
		return doublestar.MatchUnvalidated(a, b)
	}
	startA, startB := a[:strings.IndexAny(a, wildcards)], b[:strings.IndexAny(b, wildcards)]
	endA, endB := a[strings.LastIndexAny(a, wildcards)+1:], b[strings.LastIndexAny(b, wildcards)+1:]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
