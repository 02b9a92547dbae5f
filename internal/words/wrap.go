package words

import (
	"strings"
	"unicode/utf8"
)

// Width is the most columns that a table or a page of help takes.
const Width = 100

// Wrap breaks the lines of a text that are wider than width, at their spaces. A continuation is
// indented by two more than its line.
func Wrap(text string, width int) string {
	var wrapped strings.Builder
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(rest)]
		used, gap := 0, indent
		for i, word := range strings.Split(rest, " ") {
			length := utf8.RuneCountInString(strings.TrimSuffix(word, "\n"))
			if i > 0 && length > 0 && used+1+length > width {
				used, gap = -len("\n"), "\n  "+indent
			}
			wrapped.WriteString(gap + word)
			used, gap = used+len(gap)+length, " "
		}
	}
	return wrapped.String()
}
