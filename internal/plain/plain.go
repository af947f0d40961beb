// Package plain makes text from agents, repositories and users fit to print.
package plain

import (
	"fmt"
	"strings"
	"unicode"
)

// Text drops the characters that would steer a terminal or reorder what it shows. Newlines and tabs stay.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
}

// Line is Text on one line of at most limit characters.
func Line(s string, limit int) string {
	return Cut(strings.Join(strings.Fields(Text(s)), " "), limit)
}

// Cut shortens s to at most limit characters, the last being an ellipsis.
func Cut(s string, limit int) string {
	count, keep := 0, 0
	for offset := range s {
		if count++; count == limit {
			keep = offset
		} else if count > limit {
			return s[:keep] + "…"
		}
	}
	return s
}

// List joins the first limit names with commas, and counts the rest.
func List(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
