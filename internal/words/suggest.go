package words

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Hint returns " (did you mean allreduce?)", or "" if no known name is near a misspelt one.
func Hint(name string, known []string) (hint string) {
	const maxLength = 40
	name = Fold(name)
	if len(name) > maxLength {
		return ""
	}
	var best float64
	for _, k := range known {
		folded := Fold(k)
		maxEdits := min(2+len(name)/4, min(len(name), len(folded))-2) // swapping two letters counts as two
		near := smetrics.WagnerFischer(name, folded, 1, 1, 1) <= maxEdits || len(name) > 2 && strings.HasPrefix(folded, name)
		if similarity := smetrics.JaroWinkler(name, folded, 0.7, 4); near && similarity > best {
			hint, best = fmt.Sprintf(" (did you mean %s?)", k), similarity
		}
	}
	return hint
}
