package perflog

import (
	"regexp"
	"strings"
	"unicode"

	"gocomm/internal/input"
	"gocomm/internal/words"
)

// A launcher or a tool such as pdsh puts a prefix before each line. No list of them is needed: a job's
// prefix is whatever stands before the # of its first line, less any timestamp.

const maxPrefixBytes = 256

// openings are the lines that can be a job's first.
var openings = []struct {
	phrase string
	stage  stage
}{
	{"ccl-tests version ", versionStage},
	{osuTitle, versionStage},
	{imbBanner, versionStage},
	{imbTitle, versionStage},
	{"Collective test starting: ", nameStage},
	{"minBytes ", optionsStage},
	{"-place", headerStage},
	{"busbw", headerStage},
}

// readerOf returns the reader for a line's prefix. A line with an unknown one goes on with the latest
// job if it can, since other ranks have prefixes of their own, and so have numbered lines.
func (f *logFile) readerOf(line string) *reader {
	prefix, next := opening(line)
	switch t := f.readers[prefix]; {
	case next == 0:
		f.latest = f.continuedBy(line)
	case t != nil:
		f.latest = t
	case !f.latest.continuesWith(next, prefix):
		f.latest = f.newReader(prefix)
	}
	return f.latest
}

// continuesWith reports whether a line with another prefix goes on with the reader's job.
func (t *reader) continuesWith(next stage, prefix string) bool {
	if next == headerStage && t.run == nil && t.prefix != "" { // a pasted table whose lines are numbered
		return !strings.ContainsFunc(prefix, unicode.IsLetter) && !strings.Contains(prefix, ":")
	}
	return t.run.accepts(next)
}

func (f *logFile) newReader(prefix string) *reader {
	t := &reader{logFile: f, prefix: prefix}
	f.readers[prefix] = t
	f.keep(&f.prefixes)
	return t
}

// opening returns the prefix and stage of a line that can be a job's first, or stage 0.
func opening(line string) (prefix string, next stage) {
	if !strings.Contains(line, "#") {
		return "", 0
	}
	for _, o := range openings {
		at := strings.Index(line, o.phrase)
		if at < 0 {
			continue
		}
		mark := strings.LastIndexByte(line[:at+1], '#')
		if o.stage == headerStage { // #wrong can come before the phrase
			mark = strings.LastIndex(line[:at+1], "# ")
		}
		if 0 <= mark && mark <= maxPrefixBytes {
			return withoutSpaces(line[:mark]), o.stage
		}
	}
	return "", 0
}

// continuedBy returns the reader with the longest prefix that a line starts with.
func (f *logFile) continuedBy(line string) *reader {
	if len(f.readers) <= 1 {
		return f.latest
	}
	found := f.readers[""]
	if found == nil {
		found = f.latest
	}
	prefix := make([]byte, 0, maxPrefixBytes)
	for i := range min(len(line), maxPrefixBytes) {
		if line[i] <= ' ' {
			continue
		}
		prefix = append(prefix, line[i])
		endsWord := i+1 == len(line) || line[i+1] <= ' ' || line[i+1] == '#' || strings.IndexByte(":]|>", line[i]) >= 0
		if !endsWord {
			continue
		}
		if t := f.readers[string(prefix)]; t != nil {
			found = t
		}
	}
	return found
}

func withoutSpaces(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' }), "")
}

// prefixName makes "node01" of "node01:".
func prefixName(prefix string) string {
	name := strings.TrimSuffix(strings.TrimRight(prefix, ":|"), "<stdout>")
	return words.Printable(escaped(name), maxPrefixBytes)
}

func escaped(name string) string { return string(input.Escape([]byte(name))) }

const month = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`

var (
	// These surround a time of day: ctime's and syslog's dates, and numeric ones.
	dateBefore = regexp.MustCompile(`(?:(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?` + month + ` +\d\d? |(?:\d{4}[-/]\d\d[-/]\d\d|\d\d[/.]\d\d[/.]\d{4})[T _-])$`)
	afterClock = regexp.MustCompile(`^(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| [A-Z]{3,4} 20\d\d\b| 20\d\d[<\[:\]])?`)
)

// withoutTimestamps removes them anywhere in a line, since mpirun also puts one between the pieces of a row.
func withoutTimestamps(line string) string {
	const clock, maxDateBytes = len("12:34:56"), 12
	line = withoutEpoch(line)
	var kept strings.Builder
	copied := 0
	for from := 0; from+clock <= len(line); from++ {
		colon := strings.IndexByte(line[from+2:], ':')
		if colon < 0 {
			break
		}
		from += colon
		if !isClock(line[from:]) || from > 0 && isDigit(line[from-1]) { // as in a PCI address
			continue
		}
		start := from - len(dateBefore.FindString(line[max(from-maxDateBytes, copied):from]))
		if start == from && from > 0 && line[from-1] != ' ' && line[from-1] != '[' { // as in NCCL's node-10:41:42
			continue
		}
		end := from + clock + len(strings.TrimRight(afterClock.FindString(line[from+clock:]), "<[:]"))
		kept.WriteString(line[copied:start])
		kept.WriteByte(' ')
		copied, from = end, end-1
	}
	if copied == 0 {
		return line
	}
	return kept.String() + line[copied:]
}

// withoutEpoch removes the seconds since 1970, as date +%s.%N prints them.
func withoutEpoch(line string) string {
	const seconds = 10
	for dot := seconds; dot < min(len(line), maxPrefixBytes); dot++ {
		if line[dot] == '.' && isDigits(line[dot-seconds:dot]) {
			fraction := line[dot+1:]
			if rest := strings.TrimLeft(fraction, digits); len(fraction)-len(rest) > 2 { // a cell has two decimals at most
				return line[:dot-seconds] + rest
			}
		}
	}
	return line
}

func isClock(text string) bool {
	return len(text) >= 8 && text[2] == ':' && text[5] == ':' && isDigits(text[:2]) && isDigits(text[3:5]) && isDigits(text[6:8])
}

// withoutTags removes mpirun's [1,0]<stdout>:, which it also puts between the pieces of a row.
func withoutTags(line string) string {
	const tag = "<stdout>:"
	if !strings.Contains(line, tag) {
		return line
	}
	parts := strings.Split(line, tag)
	for i, part := range parts[:len(parts)-1] {
		if open := strings.LastIndexByte(part, '['); open >= 0 && strings.HasSuffix(part, "]") {
			parts[i] = part[:open]
		}
	}
	return strings.Join(parts, " ")
}
